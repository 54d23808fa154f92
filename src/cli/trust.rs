//! `csrprobe trust`. It only reads.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::failure::{Done, Failure, without_secrets};
use super::options::{self, CaseFiles};
use super::output::{print, show};
use super::read_clusters::{Clusters, read_each};
use super::target::TargetArgs;
use crate::cluster::trust::{self as gather, Depth};
use crate::cluster::{ApiError, Client, signals, survey};
use crate::model::trust::{Certificates, Files, InUse};
use crate::model::{Evidence, Kubectl};
use crate::render::prometheus::Metrics;
use crate::render::trust::{self as render, Trusted};
use crate::suite::Catalog;
use crate::trust::{self, Options, Rotation};
use crate::{input, pem_files, pki, rules};

const LARGEST_CA_FILE: u64 = 1 << 20;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Also make a TLS handshake with each kubelet and webhook; it sends no credential and no request
    #[arg(long)]
    connect: bool,
    /// Check the certificates and kubeconfigs in this file or folder; without a target, only those
    #[arg(long, value_name = "PATH")]
    files: Vec<PathBuf>,
    /// A certificate or CA that ends this soon is a fault
    #[arg(long, value_name = "DURATION", default_value = "30d", value_parser = expires_within)]
    expires_within: Duration,
    /// Say who would not trust what this CA signs
    #[arg(long, value_name = "CA_FILE", conflicts_with = "retire")]
    activate: Option<PathBuf>,
    /// Say what still depends on this CA
    #[arg(long, value_name = "CA_FILE")]
    retire: Option<PathBuf>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Take the cluster for this distribution, such as eks, instead of detecting it
    #[arg(long, value_name = "NAME")]
    distribution: Option<String>,
    #[command(flatten)]
    cases: CaseFiles,
    #[command(flatten)]
    targets: TargetArgs,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Prometheus,
}

fn expires_within(text: &str) -> Result<Duration, String> {
    humantime::parse_duration(text).map_err(|error| format!("{error}; write it as 30d or 12h"))
}

pub(super) async fn main(args: Args) -> Done {
    let catalog = &args.cases.catalog()?;
    let distribution = options::distribution(args.distribution.as_deref(), catalog)?;
    let rotation = match (&args.activate, &args.retire) {
        (Some(path), _) => Some(Rotation::Activate(read_ca(path)?)),
        (_, Some(path)) => Some(Rotation::Retire(read_ca(path)?)),
        (None, None) => None,
    };
    let files = pem_files::read(&args.files).map_err(Failure::usage)?;
    let question = Question {
        args: &args,
        catalog,
        distribution,
        rotation: rotation.as_ref(),
        files,
    };

    let is_of_files = !args.targets.is_given() && !args.files.is_empty();
    let clusters = if is_of_files {
        let in_use = InUse {
            now: now(),
            files: question.files.clone(),
            ..InUse::default()
        };
        Clusters {
            read: vec![question.answer("files", &in_use, "unrecognised")],
            unread: Vec::new(),
        }
    } else {
        let targets = args.targets.targets();
        if targets.is_err() && args.format == Format::Prometheus {
            print(&metrics(&Clusters::all_unread(&args.targets), false))?;
        }
        let read = async |target: &str, client: &Client, _: &Kubectl| {
            question.of_cluster(target, client).await
        };
        read_each(&targets?, read).await?
    };
    match args.format {
        Format::Text => show(&render::text(&clusters.read, rotation.as_ref()))?,
        Format::Json => print(&render::json(&clusters.read))?,
        Format::Prometheus => print(&metrics(&clusters, is_of_files))?,
    }
    Ok(clusters.status(|cluster| cluster.report.assessment.status()))
}

fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

fn metrics(clusters: &Clusters<Trusted>, is_of_files: bool) -> String {
    let mut metrics = Metrics::default();
    for cluster in &clusters.read {
        metrics.trusted(&cluster.target, &cluster.report);
        metrics.trust_ended(
            &cluster.target,
            cluster.version.is_some() || is_of_files,
            now(),
        );
    }
    for target in &clusters.unread {
        metrics.trust_ended(target, false, now());
    }
    metrics.text()
}

fn read_ca(path: &Path) -> Result<Certificates, Failure> {
    let text = input::read_text(path, LARGEST_CA_FILE).map_err(Failure::usage)?;
    let refuse = |why: &str| Failure::usage(format!("{}: {why}", path.display()));
    let certificates = pki::read_bundle(&text).map_err(|why| refuse(&why))?;
    match certificates
        .iter()
        .filter_map(|der| pki::describe(der))
        .find(|found| !found.is_ca)
    {
        Some(leaf) => Err(refuse(&format!("{leaf} is no CA"))),
        // Which of a bundle's CAs is meant cannot be told, and the answer for one is not that for another.
        None if !pki::descends_from(&certificates, &certificates[certificates.len() - 1..]) => Err(
            refuse("it holds several CAs; give a file with only the one that is meant"),
        ),
        None => Ok(certificates),
    }
}

struct Question<'a> {
    args: &'a Args,
    catalog: &'a Catalog,
    distribution: Option<String>,
    rotation: Option<&'a Rotation>,
    files: Files,
}

impl Question<'_> {
    /// A cluster that cannot be read still has an answer, since its handshake may show why.
    async fn of_cluster(&self, target: &str, client: &Client) -> Result<Trusted, ApiError> {
        let mut in_use = InUse {
            files: self.files.clone(),
            ..InUse::default()
        };
        let server = match survey::contact(client).await {
            Ok(server) => server,
            Err(error) => {
                let failure = without_secrets(client.connection(), &error);
                in_use.connection = Some(
                    gather::our_connection(client, Some(failure))
                        .await
                        .ok_or(error)?,
                );
                in_use.now = client.now().as_second();
                return Ok(self.answer(target, &in_use, "unrecognised"));
            }
        };
        let depth = Depth {
            connect: self.args.connect,
            objects: &[],
        };
        let (config_maps, optional) = (
            rules::config_maps(&self.catalog.distributions),
            client.optional(),
        );
        let (connection, cluster, signals, simulation) = tokio::join!(
            gather::our_connection(client, None),
            gather::read(client, &server, depth),
            signals::read(&optional, &server, &config_maps),
            survey::simulation(client),
        );
        (in_use.connection, in_use.cluster, in_use.now) =
            (connection, Some(cluster), client.now().as_second());
        Ok(Trusted {
            version: Some(server.version),
            evidence: simulation?.map_or(Evidence::Measured, |_| Evidence::Simulated),
            ..self.answer(
                target,
                &in_use,
                rules::detect(&self.catalog.distributions, &signals),
            )
        })
    }

    fn answer(&self, target: &str, in_use: &InUse, detected: &str) -> Trusted {
        let options = Options {
            causes: &self.catalog.causes,
            distribution: self.distribution.as_deref().unwrap_or(detected),
            expires_within: self
                .args
                .expires_within
                .as_secs()
                .try_into()
                .unwrap_or(i64::MAX),
            rotation: self.rotation,
            objects: &[],
            is_brief: false,
        };
        Trusted {
            target: target.to_owned(),
            version: None,
            distribution: options.distribution.to_owned(),
            evidence: Evidence::Measured,
            report: trust::assess(in_use, &options),
        }
    }
}
