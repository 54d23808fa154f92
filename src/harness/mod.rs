//! Throwaway clusters.
//!
//! [`LocalCluster`] runs real etcd, kube-apiserver and kube-controller-manager on loopback,
//! set up by csrprobe or by a [`Distribution`].
//! [`KindCluster`] has the `kind` program make a whole cluster in containers.
//! Every function here blocks, prints nothing, and may be called from any thread, inside or
//! outside a tokio runtime.
//!
//! ```no_run
//! use csrprobe::harness::{LocalCluster, Simulation};
//!
//! let cluster = LocalCluster::builder().version("1.34").simulate(Simulation::Eks).start()?;
//! println!("kubectl --kubeconfig {} get csr", cluster.kubeconfig().display());
//! # Ok::<(), csrprobe::harness::Error>(())
//! ```

mod background;
mod error;
mod kind;
mod launcher;
mod local;
mod process;
mod programs;
mod simulation;
#[cfg(test)]
mod test_support;

pub use error::Error;
pub use kind::{KindBuilder, KindCluster};
pub use launcher::Event;
pub(crate) use launcher::{Launcher, Observer, Throwaway};
pub use local::{LocalBuilder, LocalCluster};
pub use simulation::Simulation;

/// Whose code sets up a [`LocalCluster`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Distribution {
    /// `upstream`: Kubernetes' own programs, with csrprobe's certificates and flags.
    #[default]
    Upstream,
    /// `kubeadm`: the same programs, with the certificates, flags and roles that kubeadm writes.
    Kubeadm,
    /// `k3s`: `k3s server`, without its agent.
    K3s,
    /// `k0s`: `k0s controller`, without a worker. It needs root, and a second one waits for
    /// the first to end.
    K0s,
}

impl Distribution {
    /// Every distribution.
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;
}

impl std::str::FromStr for Distribution {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let is_named = |distribution: &Self| distribution.to_string().eq_ignore_ascii_case(name);
        let found = Self::ALL.iter().copied().find(is_named);
        found.ok_or_else(|| Error::UnknownDistribution(name.into()))
    }
}
