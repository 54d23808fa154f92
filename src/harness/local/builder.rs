//! What a caller may choose about a local control plane.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::cluster::LocalCluster;
use super::flags::Flags;
use super::options::Options;
use super::{k0s, k3s, kubeadm, ports, upstream};
use crate::harness::programs::{self, Programs, Wanted};
use crate::harness::{Distribution, Error, Event, Launcher, Observer, Simulation, Throwaway};
use crate::model::Minor;
use crate::report::{Origin, OriginKind, ReproducedBy};

const OLDEST: Minor = Minor(17);

/// Older distributions lack flags or files that their launchers use.
const OLDEST_DISTRIBUTION: Minor = Minor(30);

/// Options for a [`LocalCluster`]. Without any, it is healthy and set up like kubeadm's.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct LocalBuilder {
    options: Options,
}

impl LocalCluster {
    /// Begins with the options for a healthy control plane.
    pub fn builder() -> LocalBuilder {
        LocalBuilder::default()
    }
}

impl LocalBuilder {
    /// Lets a distribution's own program set the control plane up. The one on PATH is used if it
    /// has the wanted [`version`](Self::version). Otherwise it is found as upstream's programs are.
    pub fn distribution(mut self, distribution: Distribution) -> Self {
        self.options.distribution = distribution;
        self
    }

    /// Reads `VERSION`, `DISTRIBUTION` or `DISTRIBUTION@VERSION`.
    pub(crate) fn named(self, what: &str) -> Result<Self, Error> {
        Ok(match what.split_once('@') {
            Some((name, version)) => self.distribution(name.parse()?).version(version),
            None if what
                .trim_start_matches('v')
                .starts_with(|c: char| c.is_ascii_digit()) =>
            {
                self.version(what)
            }
            None => self.distribution(what.parse()?),
        })
    }

    /// Chooses the Kubernetes version: `1.34.3`, `v1.34.3`, or `1.34` for the newest patch of
    /// the first source that has one. The default is the newest minor that is available.
    pub fn version(mut self, version: impl Into<String>) -> Self {
        self.options.version = Some(version.into());
        self
    }

    /// Takes etcd, kube-apiserver and kube-controller-manager from this folder alone. For kubeadm
    /// it must also hold `kubeadm`. For k3s and k0s it need hold only `k3s` or `k0s`.
    pub fn bin_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.options.bin_dir = Some(dir.into());
        self
    }

    /// Arranges the control plane to fail in a known way.
    pub fn simulate(mut self, simulation: Simulation) -> Self {
        self.options.simulation = Some(simulation);
        self
    }

    /// Keeps the controller manager's own limit of 20 requests a second, instead of 1,000.
    pub fn stock_rate_limits(mut self) -> Self {
        self.options.stock_rate_limits = true;
        self
    }

    /// Makes certificates expire at most this long after they are issued. Seconds will do.
    pub fn certificate_lifetime(mut self, lifetime: Duration) -> Self {
        self.options.certificate_lifetime = Some(lifetime);
        self
    }

    /// Gives kube-apiserver a flag, written `--name` or `--name=value`.
    ///
    /// It replaces the default flag of that name, and `--name=` removes it. `{dir}` stands for
    /// [`LocalCluster::dir`], which is also the working directory.
    pub fn apiserver_arg(mut self, flag: impl Into<String>) -> Self {
        self.options.apiserver_args.push(flag.into());
        self
    }

    /// Gives kube-controller-manager a flag, as [`apiserver_arg`](Self::apiserver_arg) does.
    pub fn controller_manager_arg(mut self, flag: impl Into<String>) -> Self {
        self.options.controller_manager_args.push(flag.into());
        self
    }

    /// Reports progress, on the thread that calls [`start`](Self::start).
    pub fn on_event(mut self, on_event: impl Fn(Event) + Send + Sync + 'static) -> Self {
        self.options.observer.on_event = Arc::new(on_event);
        self
    }

    /// Ends any wait with [`Error::Cancelled`] soon after `cancelled` returns true.
    pub fn cancelled_by(mut self, cancelled: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        self.options.observer.cancelled = Arc::new(cancelled);
        self
    }

    /// Gets the programs, starts them, and waits until the control plane signs.
    pub fn start(self) -> Result<LocalCluster, Error> {
        self.check()?;
        let wanted = self.wanted()?;
        self.options.observer.check()?;
        let options = &self.options;
        let get = |distribution, wanted| {
            let bin_dir = options.bin_dir.as_deref();
            let found = programs::get(distribution, wanted, bin_dir, &options.observer)?;
            self.check_version(found.release.min(found.controller_manager).minor)?;
            Ok::<_, Error>(found)
        };
        let programs = get(options.distribution, wanted)?;
        let mut used = vec![(options.distribution, programs.clone())];
        // kubeadm only configures upstream's programs, so those are needed too.
        if options.distribution == Distribution::Kubeadm {
            let same_minor = Wanted::Minor(programs.release.minor);
            let wanted = if wanted == Wanted::Any {
                same_minor
            } else {
                wanted
            };
            used.push((Distribution::Upstream, get(Distribution::Upstream, wanted)?));
        }
        let mut cluster = ports::retrying(ports::free, |port| match options.distribution {
            Distribution::Upstream => upstream::start(options, &programs, port),
            Distribution::Kubeadm => kubeadm::start(options, &programs, &used[1].1, port),
            Distribution::K3s => k3s::start(options, &programs, port),
            Distribution::K0s => k0s::start(options, &programs, port),
        })?;
        cluster.origin = self.origin(&used);
        Ok(cluster)
    }

    /// What a report says about this cluster. The distribution's programs come first in `programs`.
    fn origin(&self, programs: &[(Distribution, Programs)]) -> Origin {
        let options = &self.options;
        let name = |(distribution, programs): &(Distribution, Programs)| {
            let release = programs.release;
            match (
                programs.origin,
                programs::packages(*distribution),
                distribution,
            ) {
                (OriginKind::Package, [name, ..], _) => format!("{name} {release} of conda-forge"),
                (.., Distribution::Upstream) => format!("Kubernetes {release}"),
                _ => format!("{distribution} {release}"),
            }
        };
        let usual = match options.distribution {
            Distribution::Upstream => upstream::DEVIATIONS,
            Distribution::Kubeadm => kubeadm::DEVIATIONS,
            Distribution::K3s => k3s::DEVIATIONS,
            Distribution::K0s => k0s::DEVIATIONS,
        };
        // A flag's value may be a secret or a path, and reports are published.
        let flags = options
            .apiserver_args
            .iter()
            .chain(&options.controller_manager_args);
        let lifetime = options
            .certificate_lifetime
            .map(|_| "--cluster-signing-duration");
        let flags = flags
            .filter_map(|flag| flag.split('=').next())
            .chain(lifetime);
        let chosen: Vec<_> = flags.map(|flag| format!("{flag} is changed.")).collect();
        let is_reproducible =
            chosen.is_empty() && programs.iter().all(|(_, found)| !found.are_user_supplied);
        Origin {
            kind: programs[0].1.origin,
            name: programs
                .iter()
                .map(name)
                .collect::<Vec<_>>()
                .join(", with "),
            deviations: usual
                .iter()
                .map(|&deviation| deviation.to_owned())
                .chain(chosen)
                .collect(),
            reproduced_by: is_reproducible.then_some(ReproducedBy::Local),
        }
    }

    /// Finds what is wrong with the options without getting or starting anything.
    pub(crate) fn check(&self) -> Result<(), Error> {
        if self.options.simulation.is_some() {
            self.require_upstream("as a simulation")?;
        }
        if !cfg!(target_os = "linux") {
            self.require_upstream("anywhere but on Linux")?;
        }
        #[cfg(unix)]
        if self.options.distribution == Distribution::K0s && !rustix::process::geteuid().is_root() {
            self.require_upstream("without root")?;
        }
        Flags::check(&self.options.apiserver_args)?;
        Flags::check(&self.options.controller_manager_args)?;
        self.wanted()?
            .minor()
            .map_or(Ok(()), |minor| self.check_version(minor))
    }

    fn require_upstream(&self, how: &str) -> Result<(), Error> {
        match self.options.distribution {
            Distribution::Upstream => Ok(()),
            distribution => Err(Error::Unsupported {
                distribution,
                how: how.into(),
            }),
        }
    }

    fn wanted(&self) -> Result<Wanted, Error> {
        self.options
            .version
            .as_deref()
            .map_or(Ok(Wanted::Any), str::parse)
    }

    fn check_version(&self, minor: Minor) -> Result<(), Error> {
        if minor < OLDEST_DISTRIBUTION {
            self.require_upstream(&format!("with a Kubernetes before {OLDEST_DISTRIBUTION}"))?;
        }
        if minor < OLDEST {
            return Err(Error::TooOld(minor.to_string()));
        }
        // Before 1.19, the controller manager cannot give each signer a CA of its own.
        let needs = Minor(19);
        match self.options.simulation {
            Some(simulation @ Simulation::Eks) if minor < needs => Err(Error::CannotSimulate {
                simulation,
                needs: needs.to_string(),
                version: minor.to_string(),
            }),
            _ => Ok(()),
        }
    }
}

impl Launcher for LocalBuilder {
    fn launch(&self, observer: Observer) -> Result<Box<dyn Throwaway>, Error> {
        let mut builder = self.clone();
        builder.options.observer = observer;
        Ok(Box::new(builder.start()?))
    }

    fn with_certificate_lifetime(&self, lifetime: Duration) -> Option<Box<dyn Launcher>> {
        Some(Box::new(self.clone().certificate_lifetime(lifetime)))
    }
}
