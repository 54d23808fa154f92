//! The known failures that a local control plane can be arranged to show, and their names.
//!
//! Most are a matter of flags. The parts that no flag provides are in the modules below.

pub(super) mod eks;
pub(super) mod proxy;

use super::Error;

/// A way in which real clusters fail, reproduced on real programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Simulation {
    /// `eks`: client certificates are never signed, nor kubelet serving certificates for anyone
    /// but that node, and `beta.eks.amazonaws.com/app-serving` is served.
    Eks,
    /// `split-ca`: the signer's CA is trusted for clients, but not by pods or the kubeconfig.
    SplitCa,
    /// `untrusted-signer`: nothing trusts the signer's CA.
    UntrustedSigner,
    /// `tls-proxy`: a proxy ends TLS, so client certificates never reach the API server.
    TlsProxy,
    /// `no-signer`: nothing signs.
    NoSigner,
    /// `no-auto-approval`: kubelets may file requests, but nothing lets them be approved.
    NoAutoApproval,
    /// `ca-rotation`: a rotation has begun. `new-ca.crt` is in every bundle but `cluster-info`, and
    /// `ca.crt`, which has the same name, still signs.
    CaRotation,
}

impl Simulation {
    /// Every simulation.
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;
}

impl std::str::FromStr for Simulation {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let is_named = |simulation: &Self| simulation.to_string() == name;
        let found = Self::ALL.iter().copied().find(is_named);
        found.ok_or_else(|| Error::UnknownSimulation(name.into()))
    }
}

#[cfg(test)]
mod tests;
