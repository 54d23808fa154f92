//! One party that verifies another's certificate.

use crate::causes::topics::trust::{LinkCause, LinkKind};
use crate::model::trust::Called;

pub(super) const API_SERVER: &str = "the API server";
pub(super) const FILES: &str =
    "Run `csrprobe trust --files /etc/kubernetes` on a control-plane node.";

#[derive(Clone, Default)]
pub(super) struct Link<'a> {
    pub(super) kind: LinkKind,
    pub(super) verifier: String,
    pub(super) presenter: String,
    /// The object that it belongs to, such as `node/a`.
    pub(super) object: Option<String>,
    /// The file that holds the certificate, or else the CAs.
    pub(super) file: Option<&'a str>,
    /// `None` if what is presented was not seen.
    pub(super) chain: Option<&'a [Vec<u8>]>,
    /// `None` if the verifier's CAs were not seen.
    pub(super) trusted: Option<&'a [Vec<u8>]>,
    pub(super) use_as: Use,
    /// What the API server itself made of the certificate.
    pub(super) called: Option<&'a Called>,
    /// What is wrong, if that is known without verifying anything.
    pub(super) known: Option<LinkCause>,
    pub(super) fails_silently: bool,
    pub(super) handshake_failed: bool,
    /// Why the link may not be checked whole. `None` if there is no more to it than its CAs' dates.
    pub(super) gap: Option<Gap>,
}

#[derive(Clone, Default)]
pub(super) enum Use {
    /// With the name or address that clients connect to, if that is known.
    Server(Option<String>),
    Client,
    /// Either, as with a file whose purpose is not known.
    #[default]
    Unknown,
}

/// Why something was not seen, and how to see it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Gap {
    pub(super) why: String,
    pub(super) how: &'static str,
}

impl Gap {
    pub(super) fn new(why: impl Into<String>, how: &'static str) -> Option<Self> {
        let why = why.into();
        Some(Self { why, how })
    }
}

impl Link<'_> {
    pub(super) fn new(
        kind: LinkKind,
        verifier: impl Into<String>,
        presenter: impl Into<String>,
    ) -> Self {
        Self {
            kind,
            verifier: verifier.into(),
            presenter: presenter.into(),
            ..Self::default()
        }
    }
}
