//! The `expect` of a rule: what it expects of a result.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::values::{OneOrMany, Range, Seconds, WordOr};
use crate::model::{
    Bundle, CertificateFacts, Login, Mismatch, Outcome, Request, is_default, words,
};

/// What a rule expects. Later rules decide whatever it leaves out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Expect {
    pub(crate) outcome: Option<OneOrMany<Outcome>>,
    pub(crate) information: Option<bool>,
    pub(crate) login: Option<Login>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) trust: BTreeMap<Trust, bool>,
    pub(crate) mismatches: Option<Vec<Mismatch>>,
    pub(crate) lifetime: Option<Lifetime>,
    pub(crate) binding_missing: Option<bool>,
}

/// A way in which a certificate can be trusted.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Trust {
    KubeRootCa,
    Handshake,
    Kubeconfig,
    ClientCa,
    ClusterTrustBundle,
    Signer,
}

impl Trust {
    /// The bundle that it depends on.
    pub(crate) fn bundle(self) -> Bundle {
        match self {
            Self::KubeRootCa | Self::Handshake => Bundle::KubeRootCa,
            Self::Kubeconfig => Bundle::Kubeconfig,
            Self::ClientCa => Bundle::ClientCa,
            Self::ClusterTrustBundle => Bundle::ClusterTrust,
            Self::Signer => Bundle::Signer,
        }
    }

    /// Whether the certificate is trusted in this way. `None` if that could not be tried.
    pub(crate) fn of(self, certificate: &CertificateFacts) -> Option<bool> {
        match self {
            Self::Handshake => certificate.handshake,
            _ => certificate.chains_to(self.bundle()),
        }
    }

    /// What it means for a certificate to have or lack it.
    pub(crate) fn described(self, held: bool) -> String {
        match (self, held) {
            (Self::Handshake, true) => "passes a TLS handshake with the pods' bundle".to_owned(),
            (Self::Handshake, false) => "fails a TLS handshake with the pods' bundle".to_owned(),
            (_, true) => format!("chains to {}", self.bundle().described()),
            (_, false) => format!("does not chain to {}", self.bundle().described()),
        }
    }
}

/// An expected lifetime: the requested one, or a range.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Lifetime(WordOr<Requested, Range>);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Requested {
    Requested,
    /// The signer's default, which is longer than the requested lifetime.
    Default,
}

impl Lifetime {
    pub(crate) const REQUESTED: Self = Self(WordOr::Word(Requested::Requested));

    /// The lifetimes that agree, for one request, before any room for backdating.
    pub(crate) fn range(&self, request: &Request) -> Range {
        let asked = request.lifetime_seconds.map(Seconds);
        let beyond =
            |asked: Seconds| Seconds(asked.0.saturating_add(CertificateFacts::BACKDATING + 1));
        match self.0 {
            WordOr::Other(range) => range,
            WordOr::Word(Requested::Requested) => Range {
                min: asked,
                max: asked,
            },
            WordOr::Word(Requested::Default) => Range {
                min: asked.map(beyond),
                max: None,
            },
        }
    }

    pub(crate) fn described(&self) -> String {
        match self.0 {
            WordOr::Word(Requested::Requested) => "the requested lifetime".to_owned(),
            WordOr::Word(Requested::Default) => "the signer's default".to_owned(),
            WordOr::Other(Range { min, max }) => {
                match (min.map(|s| words::span(s.0)), max.map(|s| words::span(s.0))) {
                    (Some(min), Some(max)) if min == max => min,
                    (Some(min), Some(max)) => format!("{min} to {max}"),
                    (Some(min), None) => format!("at least {min}"),
                    (None, Some(max)) => format!("at most {max}"),
                    (None, None) => "any lifetime".to_owned(),
                }
            }
        }
    }
}

impl From<Range> for Lifetime {
    fn from(range: Range) -> Self {
        Self(WordOr::Other(range))
    }
}
