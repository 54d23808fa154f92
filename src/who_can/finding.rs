//! What `who-can` found.

use serde::{Deserialize, Serialize};

use crate::assessment::{Assessment, Severity};
use crate::causes::topics::who_can::PathKind;
use crate::model::rbac::Subject;

/// Who can get what in one cluster.
#[derive(Debug)]
pub(crate) struct PathReport {
    /// Each finding is one subject's path to one signer.
    pub(crate) assessment: Assessment<PathDetails>,
    /// False if this cluster may have a path of the kinds that are followed, which was not seen.
    pub(crate) is_complete: bool,
    /// Those of `not_checked` that are particular to this cluster, each as one text.
    pub(crate) notes: Vec<String>,
    /// They hold every path, and have no findings.
    pub(crate) administrators: Vec<Administrator>,
    /// What the baseline accepts and nobody holds.
    pub(crate) stale: Vec<String>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Administrator {
    pub(crate) subject: Subject,
    pub(crate) bindings: Vec<String>,
}

#[derive(Debug, Serialize)]
pub(crate) struct PathDetails {
    /// JSON has it as the finding's `subject`.
    #[serde(skip)]
    pub(crate) holder: Subject,
    #[serde(rename = "path")]
    pub(crate) kind: PathKind,
    pub(crate) signer: String,
    #[serde(rename = "standing")]
    pub(crate) classification: Classification,
    /// It is held only by someone who is also one of the subjects in a step's `held_by`.
    pub(crate) split: bool,
    /// Whether access reviews allowed every step that the subject holds. `None` if some were not made.
    pub(crate) confirmed: Option<bool>,
    pub(crate) steps: Vec<Step>,
}

/// Whether a path is a problem. The most pressing comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Classification {
    Unexpected,
    /// It would be unexpected, but the baseline accepts it.
    Accepted,
    /// Kubernetes or the distribution gives exactly this subject this path to this signer.
    Stock,
    /// RBAC allows it, and an access review or admission does not.
    Refused,
    /// The subject has the path's last right, and lacks another.
    Incomplete,
}

impl Classification {
    pub(super) fn severity(self) -> Severity {
        match self {
            Self::Unexpected => Severity::Fault,
            Self::Accepted | Self::Stock | Self::Refused | Self::Incomplete => {
                Severity::Information
            }
        }
    }

    /// Whether it is a path that someone has to close or to accept.
    pub(super) fn needs_a_decision(self) -> bool {
        matches!(self, Self::Unexpected | Self::Accepted)
    }
}

/// One right on a path.
#[derive(Debug, Serialize)]
pub(crate) struct Step {
    pub(crate) right: String,
    pub(crate) held: bool,
    /// Empty if another authorizer gives the right.
    pub(crate) bindings: Vec<StepBinding>,
    /// Further bindings give the right too, and are not listed.
    pub(crate) more_bindings: bool,
    /// On a split path, some of those who hold the right.
    pub(crate) held_by: Vec<Subject>,
}

/// A binding that gives a right.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub(crate) struct StepBinding {
    pub(crate) name: String,
    /// `None` for a ClusterRoleBinding.
    pub(crate) namespace: Option<String>,
    pub(crate) role: String,
    /// The roles from which an aggregated role has the right.
    pub(crate) aggregated_from: Vec<String>,
    /// Whom it names: the path's subject, or a group that the subject is in.
    pub(crate) subject: Subject,
}
