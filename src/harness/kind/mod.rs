//! A cluster in containers, made by the `kind` program.
//!
//! Every call to kind names a cluster with a random name and a private kubeconfig, so the user's
//! clusters and kubeconfig are never touched.

#[cfg(all(test, unix))]
mod tests;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::background::{self, Background, PATIENCE};
use super::error::{Context, Error};
use super::process::{self, Folder, Watchdog};
use super::{Event, Launcher, Observer, Throwaway};
use crate::input;
use crate::model::words::quoted;
use crate::report::{Origin, OriginKind, ReproducedBy};

const MAX_CONFIG_BYTES: u64 = 1 << 20;

/// How kind's messages about an unreadable configuration begin.
const CONFIG_FAULTS: [&str; 4] = [
    "could not determine kind / apiVersion",
    "unable to decode config",
    "unknown apiVersion",
    "unknown kind",
];

/// A hung container engine must not hold up the caller's exit for ever.
const DELETION_LIMIT: Duration = Duration::from_secs(120);

/// After kind is killed, the engine may still create a container that kind had asked for. The
/// cluster is deleted a second time after this pause.
const SETTLING: Duration = Duration::from_secs(1);

/// No controller acts until all that are enabled have been started, so this account shows that
/// the signers are up, whichever of them there are.
const DEFAULT_ACCOUNT: &str = "/api/v1/namespaces/default/serviceaccounts/default";

/// The watchdog's script. It too deletes twice. It removes the kubeconfig's folder last, because
/// kind creates that again when it deletes a cluster.
const DELETE: &str = r#"
    export KUBECONFIG="$3"
    "$1" delete cluster --name "$2" --kubeconfig "$3"
    sleep 1
    "$1" delete cluster --name "$2" --kubeconfig "$3"
    rm -rf -- "$4"
"#;

/// Options for a [`KindCluster`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct KindBuilder {
    program: Option<PathBuf>,
    config: Option<PathBuf>,
    image: Option<String>,
    keep: bool,
    observer: Observer,
}

impl KindBuilder {
    /// Chooses every node's image, such as `kindest/node:v1.34.0`, over the configuration's.
    pub fn image(mut self, image: impl Into<String>) -> Self {
        self.image = Some(image.into());
        self
    }

    /// Gives kind a configuration file. A cluster name in it is ignored.
    pub fn config(mut self, path: impl Into<PathBuf>) -> Self {
        self.config = Some(path.into());
        self
    }

    /// Runs this program instead of the `kind` on PATH.
    pub fn program(mut self, path: impl Into<PathBuf>) -> Self {
        self.program = Some(path.into());
        self
    }

    /// Leaves the cluster and its kubeconfig in place, once kind has finished creating them.
    pub fn keep(mut self) -> Self {
        self.keep = true;
        self
    }

    /// Ends the start with [`Error::Cancelled`] soon after `cancelled` returns true.
    pub fn cancelled_by(mut self, cancelled: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        self.observer.cancelled = Arc::new(cancelled);
        self
    }

    /// Creates the cluster, and waits until kube-controller-manager is at work.
    pub fn start(self) -> Result<KindCluster, Error> {
        let config = self
            .config
            .as_deref()
            .map(|path| input::read_text(path, MAX_CONFIG_BYTES));
        let config = config
            .transpose()
            .map_err(|error| Error::KindConfig(error.to_string()))?;
        let kind = self.find_program()?;
        self.observer.check()?;
        let what = "a kind cluster".into();
        self.observer.emit(Event::Creating { what });
        let mut cluster = KindCluster::new(&kind)?;
        let created = cluster.create(self.image.as_deref(), config.as_deref(), &self.observer);
        created.map_err(|error| self.as_config_error(&error).unwrap_or(error))?;
        cluster.origin = self.origin();
        if self.keep {
            cluster.keep();
        }
        cluster.wait_for_controllers(PATIENCE, &self.observer)?;
        Ok(cluster)
    }

    /// Only kind's official images are named, because reports are published and another image's
    /// name may be private. With a configuration file, the image is not known.
    fn origin(&self) -> Origin {
        let image = self.image.as_deref();
        let (kind, name) = match (image, &self.config) {
            (Some(image), _) if image.starts_with("kindest/node:") => (OriginKind::Release, image),
            (None, None) => (OriginKind::Release, "of kind's default node image"),
            _ => (OriginKind::Unknown, "a node image"),
        };
        let configured = self
            .config
            .iter()
            .map(|_| "kind was given a configuration file.");
        let is_reproducible = kind == OriginKind::Release && self.config.is_none();
        Origin {
            kind,
            name: name.into(),
            deviations: configured.map(String::from).collect(),
            reproduced_by: is_reproducible.then_some(ReproducedBy::Kind),
        }
    }

    /// The path is absolute, so that deletion finds the program from any working directory.
    fn find_program(&self) -> Result<PathBuf, Error> {
        let name = self.program.as_deref().unwrap_or(Path::new("kind"));
        let found = which::which(name).map_err(|_| Error::NoKind(name.into()))?;
        std::path::absolute(found).cannot(format!("find {}", name.display()))
    }

    fn as_config_error(&self, error: &Error) -> Option<Error> {
        let Error::Exited { log, .. } = error else {
            return None;
        };
        let (_, words) = log.split_once("ERROR: failed to create cluster: ")?;
        let file = self.config.as_deref()?.display();
        let is_about_config = CONFIG_FAULTS.iter().any(|fault| words.starts_with(fault));
        is_about_config.then(|| Error::KindConfig(format!("{file}: {words}")))
    }
}

impl Launcher for KindBuilder {
    fn launch(&self, observer: Observer) -> Result<Box<dyn Throwaway>, Error> {
        let mut builder = self.clone();
        builder.observer = observer;
        Ok(Box::new(builder.start()?))
    }
}

/// A kind cluster with a name and a kubeconfig of its own.
///
/// Unless it is [kept](KindBuilder::keep), dropping it deletes the cluster and the
/// kubeconfig. On Unix, so does the death of this process, whatever its cause.
pub struct KindCluster {
    kind: PathBuf,
    name: String,
    kubeconfig: PathBuf,
    origin: Origin,
    /// Armed for as long as there may be something to delete.
    watchdog: Option<Watchdog>,
    folder: Folder,
}

impl KindCluster {
    /// Begins with the options for kind's default cluster.
    pub fn builder() -> KindBuilder {
        KindBuilder::default()
    }

    /// The name that kind knows it by, such as `csrprobe-5f0c1a9be277`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The kubeconfig that kind wrote, which holds this cluster alone.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// Deletes the cluster as dropping it does, but returns an error if that fails.
    pub fn stop(mut self) -> Result<(), Error> {
        self.end()
    }

    /// Chooses a name and arms the watchdog. Whatever kind creates under that name is deleted on drop.
    fn new(kind: &Path) -> Result<Self, Error> {
        // Not from `fastrand`, which a caller's tests may have seeded.
        let mut id = [0; 6];
        aws_lc_rs::rand::fill(&mut id).cannot("make up a name")?;
        let name = format!("csrprobe-{}", hex::encode(id));
        let folder = Folder::new()?;
        let kubeconfig = folder.path().join("kubeconfig");
        let args = [
            kind.as_ref(),
            name.as_ref(),
            kubeconfig.as_ref(),
            folder.path().as_ref(),
        ];
        let watchdog = Some(Watchdog::arm(DELETE, &args)?);
        Ok(Self {
            kind: kind.into(),
            name,
            kubeconfig,
            origin: Origin::default(),
            watchdog,
            folder,
        })
    }

    /// `config` is the text of a configuration, not its path, which may be a pipe that has been read.
    fn create(
        &self,
        image: Option<&str>,
        config: Option<&str>,
        observer: &Observer,
    ) -> Result<(), Error> {
        let mut create = self.command("create");
        if let Some(image) = image {
            create.args(["--image", image]);
        }
        if let Some(config) = config {
            create
                .arg("--config")
                .arg(self.folder.write("kind.yaml", config)?);
        }
        let created = process::run(&mut create, observer);
        if matches!(created, Err(Error::Cancelled)) {
            // Dropping deletes once more, which catches a container that is created late.
            let _ = self.delete();
            std::thread::sleep(SETTLING);
        }
        created.map(drop)
    }

    fn wait_for_controllers(&self, patience: Duration, observer: &Observer) -> Result<(), Error> {
        let (background, name) = (Background::start()?, &self.name);
        let client = background.within(|| background::client(&self.kubeconfig));
        client.cannot(format!("read the kubeconfig that kind wrote for {name}"))?;
        let exists = |client| background::exists(client, DEFAULT_ACCOUNT.into());
        let waited = background.wait(&self.kubeconfig, patience, || observer.check(), exists)?;
        waited.cannot(format!("see kube-controller-manager at work in {name}"))
    }

    /// Leaves the cluster and its kubeconfig to the user.
    fn keep(&mut self) {
        self.watchdog = None;
        self.folder.keep();
    }

    /// Deletes the cluster, unless it is kept or deleting it has been tried before.
    fn end(&mut self) -> Result<(), Error> {
        let Some(_armed_meanwhile) = self.watchdog.take() else {
            return Ok(());
        };
        let name = &self.name;
        self.delete().cannot(format!(
            "delete {name} (try `kind delete cluster --name {name}`)"
        ))
    }

    fn delete(&self) -> Result<(), Error> {
        let deadline = Instant::now() + DELETION_LIMIT;
        let cancelled = Arc::new(move || Instant::now() >= deadline);
        let observer = Observer {
            cancelled,
            ..Observer::default()
        };
        match process::run(&mut self.command("delete"), &observer) {
            Err(Error::Cancelled) => Err(Error::failed("wait for kind", "it takes too long")),
            ended => ended.map(drop),
        }
    }

    fn command(&self, verb: &str) -> Command {
        let mut kind = Command::new(&self.kind);
        kind.args([verb, "cluster", "--name", &self.name, "--kubeconfig"])
            .arg(&self.kubeconfig);
        kind.env("KUBECONFIG", &self.kubeconfig);
        kind
    }
}

impl Throwaway for KindCluster {
    fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    fn distribution(&self) -> String {
        "kind".into()
    }

    fn origin(&self) -> Origin {
        self.origin.clone()
    }

    fn delete_command(&self) -> Option<String> {
        let (name, kubeconfig) = (&self.name, quoted(&self.kubeconfig.to_string_lossy()));
        let command = format!("kind delete cluster --name {name} --kubeconfig {kubeconfig}");
        self.watchdog.is_none().then_some(command)
    }

    fn stop(mut self: Box<Self>) -> Result<(), Error> {
        self.end()
    }
}

impl std::fmt::Debug for KindCluster {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "KindCluster({} by {:?})", self.name, self.kubeconfig)
    }
}

impl Drop for KindCluster {
    fn drop(&mut self) {
        let _ = self.end();
    }
}
