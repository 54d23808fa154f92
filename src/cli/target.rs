//! The clusters that a command works on: their flags, their names, and starting them.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use clap::builder::NonEmptyStringValueParser;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::failure::Failure;
use super::progress;
use crate::cluster::connection::{Connection, Contexts};
use crate::harness::{
    KindCluster, Launcher, LocalBuilder, LocalCluster, Observer, Simulation, Throwaway,
};
use crate::model::Kubectl;
use crate::model::words::quoted;

/// Existing clusters.
#[derive(clap::Args)]
#[command(next_help_heading = "Target")]
pub(super) struct ContextArgs {
    /// The kubeconfig [default: as kubectl finds it]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// A context in it; repeat for several [default: the current one]
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    context: Vec<String>,
    /// Every context in it
    #[arg(long, conflicts_with = "context")]
    all_contexts: bool,
}

/// Existing clusters, and throwaway ones.
#[derive(clap::Args)]
#[command(next_help_heading = "Target")]
pub(super) struct TargetArgs {
    #[command(flatten)]
    contexts: ContextArgs,
    /// A throwaway control plane of real Kubernetes programs, such as 1.34, or kubeadm, k3s or k0s,
    /// each with an optional @VERSION; repeat for several
    #[arg(long, value_name = "WHAT", num_args = 0..=1, default_missing_value = DEFAULT)]
    local: Vec<String>,
    /// Arrange the local control plane to fail in a known way
    #[arg(long, value_name = "NAME", requires = "local", value_parser = super::options::simulation())]
    simulate: Option<Simulation>,
    /// Take the control plane's programs from this folder
    #[arg(long, value_name = "DIR", requires = "local")]
    bin_dir: Option<PathBuf>,
    /// A throwaway kind cluster, from this node image; repeat for several
    #[arg(long, value_name = "IMAGE", num_args = 0..=1, default_missing_value = DEFAULT)]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    kind: Vec<String>,
    /// A configuration file for kind
    #[arg(long, value_name = "FILE", requires = "kind")]
    kind_config: Option<PathBuf>,
    /// Leave the kind cluster running afterwards
    #[arg(long, requires = "kind")]
    keep: bool,
}

/// What `--local` and `--kind` stand for without a value.
const DEFAULT: &str = "default";

/// One cluster to work on.
pub(super) struct Target {
    /// The context's name, or words such as `local-1.34`. No two targets have the same.
    pub(super) name: String,
    /// The flags that choose it, each after a space.
    pub(super) flags: String,
    pub(super) cluster: Cluster,
}

pub(super) enum Cluster {
    /// This holds an error if the context cannot be used, so that the other targets still run.
    Existing(Result<Connection, Failure>),
    Throwaway(Arc<dyn Launcher>),
}

impl Target {
    /// The connection to a cluster that exists already.
    pub(super) fn connection(&self) -> Result<Connection, Failure> {
        match &self.cluster {
            Cluster::Existing(connection) => connection.clone(),
            Cluster::Throwaway(_) => Err(Failure::usage("this command needs an existing cluster")),
        }
    }

    /// How a printed command names it. A throwaway cluster is gone by the time that one is read.
    pub(super) fn kubectl(&self) -> Kubectl {
        match &self.cluster {
            Cluster::Existing(Ok(connection)) => connection.kubectl().clone(),
            Cluster::Existing(Err(_)) | Cluster::Throwaway(_) => Kubectl::default(),
        }
    }

    /// For example, `local` with the word `1.34` and the flag `1.34` is named `local-1.34`, and is
    /// chosen by `--local 1.34`.
    fn throwaway(
        flag: &str,
        words: &[Option<&str>],
        flags: &[Option<String>],
        launcher: impl Launcher + 'static,
    ) -> Self {
        let words: Vec<_> = [flag]
            .into_iter()
            .chain(words.iter().flatten().copied())
            .collect();
        let flags: String = flags
            .iter()
            .flatten()
            .map(|flag| format!(" {flag}"))
            .collect();
        Self {
            name: words.join("-"),
            flags: format!(" --{flag}{flags}"),
            cluster: Cluster::Throwaway(Arc::new(launcher)),
        }
    }
}

impl ContextArgs {
    /// Reads the kubeconfig, and contacts nothing.
    pub(super) fn targets(&self) -> Result<Vec<Target>, Failure> {
        self.targets_beside(0)
    }

    /// `others` is the number of throwaway targets. A context that the kubeconfig lacks is a usage
    /// error. So is one that cannot be used, unless there are other targets to go on with.
    fn targets_beside(&self, others: usize) -> Result<Vec<Target>, Failure> {
        let kubeconfig = self.kubeconfig.as_deref();
        if self.context.is_empty() && !self.all_contexts {
            let connection = Connection::open(kubeconfig, None).map_err(Failure::usage)?;
            return Ok(vec![
                self.target(connection.context().to_owned(), Ok(connection)),
            ]);
        }
        let contexts = Contexts::load(kubeconfig).map_err(Failure::usage)?;
        let known = contexts.names();
        let mut names = if self.all_contexts {
            known.clone()
        } else {
            self.context.clone()
        };
        let mut seen = BTreeSet::new();
        names.retain(|name| seen.insert(name.clone()));
        if names.is_empty() {
            return Err(Failure::usage(
                "--all-contexts: the kubeconfig has no context",
            ));
        }
        let is_fleet = self.all_contexts || names.len() + others > 1;
        let target = |name: String| match contexts.open(&name) {
            Err(error) if !is_fleet || !known.contains(&name) => Err(Failure::usage(error)),
            opened => Ok(self.target(name, opened.map_err(Failure::untested))),
        };
        names.into_iter().map(target).collect()
    }

    fn target(&self, name: String, connection: Result<Connection, Failure>) -> Target {
        let file = path_flag("kubeconfig", &self.kubeconfig).map(|flag| format!(" {flag}"));
        // Even the current context is named, because it may have changed by the time that someone
        // pastes a command. A pod's service account has no context to name.
        let is_service_account = name == "in-cluster" && !self.is_given();
        let joint = if name.starts_with('-') { '=' } else { ' ' };
        let context = (!is_service_account).then(|| format!(" --context{joint}{}", quoted(&name)));
        let flags = file.into_iter().chain(context).collect();
        Target {
            name,
            flags,
            cluster: Cluster::Existing(connection),
        }
    }

    fn is_given(&self) -> bool {
        self.kubeconfig.is_some() || !self.context.is_empty() || self.all_contexts
    }
}

impl TargetArgs {
    /// Whether any flag names a cluster.
    pub(super) fn is_given(&self) -> bool {
        self.contexts.is_given() || !self.local.is_empty() || !self.kind.is_empty()
    }

    /// What the targets are called if their kubeconfig cannot be read.
    pub(super) fn names_as_given(&self) -> Vec<String> {
        match self.contexts.context.as_slice() {
            [] => vec!["unknown".to_owned()],
            names => names.to_vec(),
        }
    }

    /// Without a flag, the current context.
    pub(super) fn targets(&self) -> Result<Vec<Target>, Failure> {
        let mut targets = Vec::new();
        if self.contexts.is_given() || !self.is_given() {
            targets = self
                .contexts
                .targets_beside(self.local.len() + self.kind.len())?;
        }
        for version in &self.local {
            targets.push(self.local(Some(version.as_str()).filter(|version| *version != DEFAULT))?);
        }
        self.check_kind_config()?;
        for image in &self.kind {
            targets.push(self.kind(Some(image.as_str()).filter(|image| *image != DEFAULT)));
        }
        let mut taken = BTreeSet::new();
        for target in &mut targets {
            target.name = distinct(&target.name, &mut taken);
        }
        Ok(targets)
    }

    /// Finds a wrong path before any cluster is started. It reads nothing, since a pipe can be
    /// read only once.
    fn check_kind_config(&self) -> Result<(), Failure> {
        let Some(path) = &self.kind_config else {
            return Ok(());
        };
        let cause = match std::fs::metadata(path) {
            Err(error) => error.to_string(),
            Ok(found) if found.is_dir() => "it is a folder".to_owned(),
            Ok(found) if !found.is_file() && self.kind.len() > 1 => {
                "several clusters need it, so it must be a plain file".to_owned()
            }
            // Opening it keeps an output from replacing it.
            Ok(found) if found.is_file() => match crate::input::open(path) {
                Ok(_) => return Ok(()),
                Err(error) => error.to_string(),
            },
            Ok(_) => return Ok(()),
        };
        Err(Failure::usage(format!(
            "--kind-config: cannot read {}: {cause}",
            path.display()
        )))
    }

    fn local(&self, version: Option<&str>) -> Result<Target, Failure> {
        let simulation = self.simulate.map(|simulation| simulation.to_string());
        let flags = [
            version.map(quoted),
            simulation.as_ref().map(|name| format!("--simulate {name}")),
            path_flag("bin-dir", &self.bin_dir),
        ];
        let builder = local_builder(version, self.simulate, self.bin_dir.clone())?;
        let name = version.map(|what| what.replace('@', "-"));
        let words = [name.as_deref(), simulation.as_deref()];
        Ok(Target::throwaway("local", &words, &flags, builder))
    }

    fn kind(&self, image: Option<&str>) -> Target {
        let tag = image.and_then(|image| image.split('@').next()?.rsplit([':', '/']).next());
        let flags = [
            image.map(quoted),
            path_flag("kind-config", &self.kind_config),
        ];
        let mut builder = KindCluster::builder();
        if let Some(image) = image {
            builder = builder.image(image);
        }
        if let Some(path) = &self.kind_config {
            builder = builder.config(path);
        }
        if self.keep {
            builder = builder.keep();
        }
        Target::throwaway("kind", &[tag], &flags, builder)
    }
}

fn path_flag(name: &str, path: &Option<PathBuf>) -> Option<String> {
    Some(format!(
        "--{name} {}",
        quoted(&path.as_ref()?.to_string_lossy())
    ))
}

pub(super) fn local_builder(
    what: Option<&str>,
    simulation: Option<Simulation>,
    bin_dir: Option<PathBuf>,
) -> Result<LocalBuilder, Failure> {
    let mut builder = LocalCluster::builder();
    if let Some(what) = what {
        builder = builder.named(what)?;
    }
    if let Some(simulation) = simulation {
        builder = builder.simulate(simulation);
    }
    if let Some(dir) = bin_dir {
        builder = builder.bin_dir(dir);
    }
    builder.check()?;
    Ok(builder)
}

/// Starts a throwaway cluster, and reports its progress in lines that start with `prefix`.
pub(super) async fn launch(
    launcher: Arc<dyn Launcher>,
    prefix: &str,
    interrupt: &CancellationToken,
) -> Result<Box<dyn Throwaway>, Failure> {
    let interrupt = interrupt.clone();
    let observer = Observer {
        on_event: Arc::new(progress::launch(prefix.to_owned())),
        cancelled: Arc::new(move || interrupt.is_cancelled()),
    };
    let launched = spawn_blocking(move || launcher.launch(observer)).await;
    let cluster = launched.map_err(Failure::untested)??;
    if let Some(command) = cluster.delete_command() {
        super::output::note(&format!(
            "{prefix}The cluster is kept. To delete it: {command}"
        ));
    }
    Ok(cluster)
}

pub(super) async fn stop(cluster: Box<dyn Throwaway>) -> Result<(), Failure> {
    let stopped = spawn_blocking(|| cluster.stop()).await;
    Ok(stopped.map_err(Failure::untested)??)
}

/// `name`, or else the first of `name-2`, `name-3` and so on that is not yet taken.
pub(super) fn distinct(name: &str, taken: &mut BTreeSet<String>) -> String {
    let numbered = (2..).map(|number| format!("{name}-{number}"));
    let mut names = std::iter::once(name.to_owned()).chain(numbered);
    names
        .find(|name| taken.insert(name.clone()))
        .unwrap_or_default()
}
