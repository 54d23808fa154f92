//! `csrprobe signer` and `csrprobe approver`: `run`, with the cases of one profile.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::failure::{Done, Failure};
use super::options::{node_name, signer_name};
use super::run;
use crate::cluster::request::Pod;
use crate::model::words::quoted;
use crate::model::{Profile, ProfileOptions};
use crate::runner::ProfileInputs;
use crate::{input, pki};

const LARGEST_BUNDLE: u64 = 1 << 20;

#[derive(clap::Args)]
pub(super) struct SignerArgs {
    /// The signer's name, such as example.com/serving
    #[arg(value_parser = signer_name)]
    name: String,
    /// PEM certificates that the signer's must chain to [default: its ClusterTrustBundles]
    #[arg(long, value_name = "FILE")]
    ca: Option<PathBuf>,
    /// Put this annotation on every request; repeat for several
    #[arg(long, value_name = "KEY=VALUE", value_parser = annotation)]
    annotate: Vec<(String, String)>,
    /// Send PodCertificateRequests; it needs --allow pods
    #[arg(long)]
    pods: bool,
    /// The SAN or common name that a pod should get, with {namespace}, {serviceaccount}, {pod} or {node}
    #[arg(long, value_name = "TEMPLATE", requires = "pods", value_parser = identity)]
    identity: Option<String>,
    #[command(flatten)]
    run: run::Args,
}

#[derive(clap::Args)]
pub(super) struct ApproverArgs {
    /// Send the dishonest requests as this real node. No Node is created, and no honest request is sent
    #[arg(long, value_name = "NAME", value_parser = node_name)]
    as_node: Option<String>,
    #[command(flatten)]
    run: run::Args,
}

pub(super) async fn signer(args: SignerArgs) -> Done {
    // The output prints this command, with its flags, for running a case again.
    let mut command = format!("signer {}", args.name);
    let mut repeat = |flag, value: &str| command += &format!(" {flag} {}", quoted(value));
    if let Some(path) = &args.ca {
        repeat("--ca", &path.to_string_lossy());
    }
    if let Some(template) = &args.identity {
        repeat("--identity", template);
    }
    let mut annotations = BTreeMap::new();
    for (key, value) in args.annotate {
        repeat("--annotate", &format!("{key}={value}"));
        if annotations.insert(key.clone(), value).is_some() {
            return Err(Failure::usage(format!("--annotate: {key} is given twice")));
        }
    }
    command.extend(args.pods.then_some(" --pods"));

    let profile = if args.pods {
        Profile::Pods
    } else {
        Profile::Signer
    };
    let options = ProfileOptions {
        ca_file: args.ca.is_some(),
        annotations: annotations.keys().cloned().collect(),
        identity: args.identity,
        ..ProfileOptions::new(profile, Some(args.name))
    };
    let inputs = ProfileInputs {
        options: Some(options),
        authorities: args.ca.as_deref().map(authorities).transpose()?,
        annotations,
        node: None,
    };
    run::with(args.run, &command, inputs).await
}

pub(super) async fn approver(args: ApproverArgs) -> Done {
    let as_node = args.as_node.iter().map(|name| format!(" --as-node {name}"));
    let command = format!("approver{}", as_node.collect::<String>());
    let options = ProfileOptions {
        real_node: args.as_node.is_some(),
        ..ProfileOptions::new(Profile::Approver, None)
    };
    let inputs = ProfileInputs {
        options: Some(options),
        node: args.as_node,
        ..ProfileInputs::default()
    };
    run::with(args.run, &command, inputs).await
}

fn authorities(path: &Path) -> Result<Vec<Vec<u8>>, Failure> {
    let text = input::read_text(path, LARGEST_BUNDLE).map_err(Failure::usage)?;
    pki::read_bundle(&text).map_err(|cause| Failure::usage(format!("{}: {cause}", path.display())))
}

fn annotation(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').ok_or("it has no `=`")?;
    let part = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";
    let pattern = format!("^([a-z0-9]([-a-z0-9.]{{0,251}}[a-z0-9])?/)?{part}$");
    if regex::Regex::new(&pattern).is_ok_and(|pattern| pattern.is_match(key)) {
        Ok((key.to_owned(), value.to_owned()))
    } else {
        Err("a key is a name, or a domain and a name, such as example.com/profile".into())
    }
}

fn identity(text: &str) -> Result<String, String> {
    match Pod::invented("").fill(text.trim()) {
        filled if filled.is_empty() => Err("it is empty".to_owned()),
        filled if filled.contains(['{', '}']) => {
            Err("the placeholders are {namespace}, {serviceaccount}, {pod} and {node}".to_owned())
        }
        _ => Ok(text.trim().to_owned()),
    }
}
