//! A running local control plane: its folder and its processes, whichever launcher starts them.

use std::collections::BTreeMap;
use std::net::UdpSocket;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{env, fmt};

use super::options::Options;
use super::setup;
use crate::harness::Distribution;
use crate::harness::background::{Attempt, Background, PATIENCE, exists};
use crate::harness::error::{Context, Error};
use crate::harness::launcher::{Observer, Throwaway};
use crate::harness::process::{Folder, Group, Process};
use crate::harness::programs::{APISERVER, CONTROLLER_MANAGER, ETCD, Release};
use crate::model::words::with_causes;
use crate::report::Origin;

/// The only variables that the programs inherit. Others, such as proxy settings, ETCD_* and a pod's
/// KUBERNETES_*, would change what they do.
const INHERITED: &str = "PATH HOME TMPDIR LD_LIBRARY_PATH SystemRoot GOGC";

/// Real etcd, kube-apiserver and kube-controller-manager, on loopback with a throwaway CA.
///
/// Dropping it stops the programs and removes their folder. On Unix, so does the death of this
/// process, whatever its cause.
pub struct LocalCluster {
    kubeconfig: PathBuf,
    /// The kubeconfig with which the harness itself calls the API server.
    pub(super) internal_kubeconfig: PathBuf,
    pub(super) server: String,
    version: String,
    distribution: Distribution,
    pub(super) origin: Origin,
    observer: Observer,
    // Dropped in this order: the folder goes once nothing can write to it.
    pub(super) background: Background,
    group: Group,
    processes: Mutex<BTreeMap<&'static str, (Command, Process)>>,
    pub(super) folder: Folder,
    /// A lock that keeps out other clusters that need the same fixed ports, as k0s does.
    pub(super) port_lock: Option<UdpSocket>,
}

impl LocalCluster {
    /// A self-contained kubeconfig for a member of `system:masters`, or for kubeadm's administrator.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// The folder that holds each program's log, `<program>.log`, and, unless k3s or k0s keeps
    /// them in a folder below, `ca.crt` and `ca.key`.
    pub fn dir(&self) -> &Path {
        self.folder.path()
    }

    /// The kubeconfig's server, such as `https://127.0.0.1:20443`.
    pub fn server(&self) -> &str {
        &self.server
    }

    /// The API server's version, such as `1.34.3`.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// Freezes kube-controller-manager, so that it neither signs nor approves. k3s and k0s
    /// run theirs by themselves, so there this fails.
    pub fn pause_signer(&self) -> Result<(), Error> {
        self.set_signer_paused(true)
    }

    /// Undoes [`pause_signer`](Self::pause_signer).
    pub fn resume_signer(&self) -> Result<(), Error> {
        self.set_signer_paused(false)
    }

    /// Kills the API server, starts it on the same port and etcd, and waits until it is ready.
    /// It fails on k3s and k0s.
    pub fn restart_apiserver(&self) -> Result<(), Error> {
        let running = self.processes().remove(APISERVER);
        let (command, process) = running
            .ok_or(self.why_not_controllable())
            .cannot("restart the API server")?;
        drop(process);
        self.spawn(APISERVER, command)?;
        self.wait(APISERVER, "/readyz", setup::is_ready)
    }

    /// An empty folder, and no process yet.
    pub(super) fn new(options: &Options, release: Release, port: u16) -> Result<Self, Error> {
        let folder = Folder::new()?;
        Ok(Self {
            kubeconfig: folder.path().join("kubeconfig"),
            internal_kubeconfig: folder.path().join("kubeconfig"),
            server: format!("https://127.0.0.1:{port}"),
            version: release.to_string(),
            distribution: options.distribution,
            origin: Origin::default(),
            observer: options.observer.clone(),
            background: Background::start()?,
            group: Group::new()?,
            processes: Mutex::default(),
            folder,
            port_lock: None,
        })
    }

    /// A command that runs in the cluster's folder, with only the inherited variables.
    pub(super) fn command(&self, program: &Path) -> Command {
        let inherited = INHERITED
            .split(' ')
            .filter_map(|name| Some((name, env::var_os(name)?)));
        let mut command = Command::new(program);
        command.current_dir(self.dir()).env_clear();
        // Collecting garbage less often makes the start faster, and the programs seldom run for long.
        command.env("GOGC", "300").envs(inherited);
        command
    }

    /// Starts a program, whose log is `<program>.log`.
    pub(super) fn spawn(&self, program: &'static str, mut command: Command) -> Result<(), Error> {
        if program == ETCD {
            // Unlike a flag, a variable does no harm to an etcd that does not know it.
            command.env("ETCD_UNSAFE_NO_FSYNC", "true");
            if cfg!(target_arch = "aarch64") {
                command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
            }
        }
        let log = self.dir().join(format!("{program}.log"));
        let mut process = self.group.spawn(&mut command, &log)?;
        process.name = program.into();
        self.processes().insert(program, (command, process));
        Ok(())
    }

    pub(super) fn wait_for_object(&self, program: &str, path: &str) -> Result<(), Error> {
        self.wait(program, path, |client| exists(client, path.to_owned()))
    }

    /// Repeats `attempt` until it says yes, unless a program dies or the caller cancels.
    pub(super) fn wait<F: Future<Output = Attempt> + Send + 'static>(
        &self,
        program: &str,
        what: &str,
        attempt: impl Fn(crate::cluster::Client) -> F,
    ) -> Result<(), Error> {
        let check = || {
            self.observer.check()?;
            let mut processes = self.processes();
            (processes.values_mut()).try_for_each(|(_, process)| process.check_running())
        };
        let waited = (self.background).wait(&self.internal_kubeconfig, PATIENCE, check, attempt)?;
        waited.map_err(|last| Error::NotReady {
            what: what.into(),
            last: with_causes(&last),
            program: program.into(),
            log: (self.processes().get(program))
                .map_or_else(String::new, |(_, process)| process.log_end()),
        })
    }

    fn set_signer_paused(&self, paused: bool) -> Result<(), Error> {
        let mut processes = self.processes();
        let signer = processes
            .get_mut(CONTROLLER_MANAGER)
            .ok_or(self.why_not_controllable());
        signer.cannot("signal the signer")?.1.set_paused(paused)
    }

    fn why_not_controllable(&self) -> String {
        format!("{} runs it by itself", self.distribution)
    }

    fn processes(&self) -> MutexGuard<'_, BTreeMap<&'static str, (Command, Process)>> {
        self.processes
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

impl Throwaway for LocalCluster {
    fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    fn distribution(&self) -> String {
        self.distribution.to_string()
    }

    fn origin(&self) -> Origin {
        self.origin.clone()
    }

    fn controllers_are_known(&self) -> bool {
        // k3s and k0s bring their own, and k0s's approver looks only every ten seconds.
        matches!(
            self.distribution,
            Distribution::Upstream | Distribution::Kubeadm
        )
    }
}

impl fmt::Debug for LocalCluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "LocalCluster({} in {:?})", self.version, self.dir())
    }
}
