//! The paths to a certificate that Kubernetes or a distribution comes with.

use serde::Deserialize;

use super::pattern::any_matches;
use crate::causes::topics::who_can::PathKind;
use crate::model::Minor;
use crate::model::rbac::Subject;

/// One `[[stock_path]]`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct StockPath {
    /// If there are none, every cluster has it.
    #[serde(default)]
    pub(crate) distributions: Vec<String>,
    /// The last version that has it.
    until: Option<Minor>,
    /// Patterns, such as `ServiceAccount kube-system/certificate-controller`.
    subjects: Vec<String>,
    paths: Vec<PathKind>,
    /// Exact names. `*` is a rule that names no signer, and is no pattern.
    signers: Vec<String>,
}

impl StockPath {
    pub(crate) fn covers(
        &self,
        subject: &Subject,
        kind: PathKind,
        signer: &str,
        version: Minor,
    ) -> bool {
        self.until.is_none_or(|last| version <= last)
            && self.paths.contains(&kind)
            && self.signers.iter().any(|name| name == signer)
            && any_matches(&self.subjects, &subject.to_string())
    }

    pub(crate) fn holds_on(&self, distribution: &str) -> bool {
        self.distributions.is_empty() || self.distributions.iter().any(|name| name == distribution)
    }
}
