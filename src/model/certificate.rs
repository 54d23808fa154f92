//! What was found out about an issued certificate.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::is_default;

/// An issued certificate, compared with its request.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct CertificateFacts {
    /// The time from notBefore to notAfter. For a signer under test, at most five minutes of
    /// backdating are counted. Null if the certificate could not be read.
    pub(crate) lifetime_seconds: Option<i64>,
    /// Where the certificate is not what was asked for.
    pub(crate) mismatches: Vec<Mismatch>,
    /// Whether it chains to each bundle. Null: the bundle is absent or unreadable.
    pub(crate) chains_to: BTreeMap<Bundle, Option<bool>>,
    /// Why the chain is invalid, even for a verifier that has the CA which signed it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) chain_fault: Option<ChainFault>,
    /// Whether a client that trusts the pods' bundle completed a TLS handshake with it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) handshake: Option<bool>,
    /// It ends when its CA does, so its lifetime says nothing about the signer's cap.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) cut_to_ca_expiry: bool,
    /// The seconds that were left of the first CA in its chain to end. Only if that was under 30 days.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) ca_ends_in_seconds: Option<i64>,
    /// How many certificates came back after the first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) intermediates: usize,
    /// The mismatches and a failed handshake, in words.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) details: Vec<String>,
}

impl CertificateFacts {
    /// Signers date certificates back, so a lifetime may exceed the request by this much.
    pub(crate) const BACKDATING: i64 = 600;

    pub(crate) fn chains_to(&self, bundle: Bundle) -> Option<bool> {
        self.chains_to.get(&bundle).copied().flatten()
    }

    /// The mismatches that a rule's `mismatches` is compared with. The lifetime is judged as a range
    /// instead, and a signer is free to drop usages.
    pub(crate) fn content_mismatches(&self) -> Vec<Mismatch> {
        let mut kinds = self.mismatches.clone();
        kinds.retain(|kind| {
            !matches!(
                kind,
                Mismatch::LifetimeCapped | Mismatch::LifetimeIgnored | Mismatch::UsagesDropped
            )
        });
        kinds
    }
}

/// A way in which a certificate differs from its request.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Mismatch {
    Unparsable,
    Oversized,
    PublicKey,
    Subject,
    SansDropped,
    SansAdded,
    Usages,
    Ca,
    LifetimeCapped,
    LifetimeIgnored,
    /// It had expired before it was asked for, by the API server's clock.
    Expired,
    /// Its notBefore was still to come, by the API server's clock.
    NotYetValid,
    /// It has a usage that was not asked for. Only for a signer under test, in place of `usages`.
    UsagesAdded,
    /// It lacks a usage that was asked for. Only for a signer under test, in place of `usages`.
    UsagesDropped,
    /// It has the unknown extension that was asked for.
    ExtensionCopied,
    /// Another certificate of the run has its issuer and serial number.
    SerialRepeated,
    /// Another service account was given the same identity.
    IdentityShared,
    /// It lacks the name that `--identity` expects.
    Identity,
    /// A pod's certificate has neither a subject nor a SAN.
    Nameless,
    /// A pod's certificate also names another account, a privileged group, or another namespace's Service.
    IdentityForeign,
}

/// Why a verifier refuses a chain of certificates.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ChainFault {
    #[strum(to_string = "it is signed by none of the trusted CAs")]
    UnknownAuthority,
    #[strum(to_string = "it has expired")]
    Expired,
    #[strum(to_string = "it is not valid yet")]
    NotYetValid,
    #[strum(to_string = "a CA in its chain has expired")]
    CaExpired,
    #[strum(to_string = "a CA in its chain is not valid yet")]
    CaNotYetValid,
    #[strum(to_string = "an issuer in its chain is no CA, or may not sign certificates")]
    NotACa,
    #[strum(to_string = "its chain is longer than a CA in it allows")]
    PathTooLong,
    #[strum(to_string = "it has a name that a CA's name constraints forbid")]
    NameConstraint,
    #[strum(to_string = "its chain has a critical extension that verifiers do not know")]
    CriticalExtension,
    #[strum(to_string = "its chain has a SHA-1 signature")]
    Sha1,
    #[strum(to_string = "its extended key usages, or those of a CA, do not allow this use")]
    Usage,
    #[strum(to_string = "it has no SAN for this name or address")]
    Name,
    #[strum(to_string = "its chain is malformed")]
    Malformed,
}

/// A set of authorities that something in the cluster trusts.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, Display,
)]
#[serde(rename_all = "kebab-case")]
#[derive(strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Bundle {
    Kubeconfig,
    KubeRootCa,
    ClientCa,
    #[serde(rename = "cluster-trust-bundle")]
    #[strum(serialize = "cluster-trust-bundle")]
    ClusterTrust,
    /// What `--ca` gives, or else the ClusterTrustBundles of the signer under test.
    Signer,
}

impl Bundle {
    pub(crate) fn described(self) -> &'static str {
        match self {
            Self::Kubeconfig => "the kubeconfig's CA",
            Self::KubeRootCa => "the CA that pods trust (kube-root-ca.crt)",
            Self::ClientCa => "the API server's client CA",
            Self::ClusterTrust => "a ClusterTrustBundle",
            Self::Signer => "the signer's own CA",
        }
    }
}

/// Whether a bundle could be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum BundleState {
    Present,
    Absent,
    Unreadable,
}

/// What the API server made of a new connection that had only the certificate.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Login {
    Accepted,
    Refused,
    NotReceived,
}

/// What was seen of a login that was not accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum LoginFailure {
    /// The handshake never asked for a certificate.
    NotAsked,
    /// The handshake asked for one, and offered no signature scheme for its key.
    NoSignatureScheme,
    /// The certificate was sent, and the other side ended the handshake with an alert.
    TlsAlert,
    /// The certificate was sent, and the server took us for another user or for none.
    OtherUser,
    /// The certificate was sent, and the answer was 401.
    Unauthorized,
}

impl LoginFailure {
    pub(crate) fn login(self) -> Login {
        match self {
            Self::NotAsked | Self::NoSignatureScheme | Self::OtherUser => Login::NotReceived,
            Self::TlsAlert | Self::Unauthorized => Login::Refused,
        }
    }
}

/// What access reviews say of kube-controller-manager, which approves and signs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct ControllerRights {
    /// Its service account `certificate-controller` exists, and was reviewed. Otherwise the user
    /// `system:kube-controller-manager` was, without any group that its credentials may add.
    pub(crate) service_account: bool,
    pub(crate) may_approve: bool,
    pub(crate) may_sign: bool,
}
