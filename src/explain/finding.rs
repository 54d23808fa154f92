//! What `explain` found. Its JSON is these types.

use std::collections::BTreeMap;

use serde::Serialize;

use super::verdict::Verdict;
use crate::model::RequestKind;
use crate::model::existing::Issued;
use crate::model::rbac::Question;

/// What was found in one cluster.
#[derive(Debug, Serialize)]
pub(crate) struct Explanation {
    /// Of all the requests that were asked about, those without a finding included.
    pub(crate) counts: BTreeMap<Stage, usize>,
    pub(crate) findings: Vec<Finding>,
    /// Why a request may be missing.
    pub(crate) absences: Vec<Absence>,
    /// Evidence that could not be had.
    pub(crate) notes: Vec<String>,
    /// The access reviews that were wanted, and that the snapshot lacks.
    #[serde(skip)]
    pub(crate) questions: Vec<Question>,
}

/// Requests that are in one state for one reason, and that approval would treat alike.
#[derive(Debug, Serialize)]
pub(crate) struct Finding {
    pub(crate) kind: RequestKind,
    pub(crate) state: Stage,
    pub(crate) signer: String,
    /// The id of the cause.
    pub(crate) cause: String,
    pub(crate) message: String,
    pub(crate) fix: Option<String>,
    /// A command that is the fix.
    pub(crate) command: Option<String>,
    pub(crate) source: Option<String>,
    /// For pending requests.
    pub(crate) approval: Option<Approval>,
    pub(crate) count: usize,
    pub(crate) oldest_seconds: i64,
    /// The longest waiting first.
    pub(crate) names: Vec<String>,
    /// How many different users filed them, and the first of those.
    pub(crate) requesters: usize,
    pub(crate) requester: String,
    pub(crate) asks: Vec<Ask>,
    pub(crate) conditions: Vec<String>,
    pub(crate) events: Vec<String>,
    pub(crate) certificate: Option<Box<Issued>>,
}

/// Where a request is, the most pressing first.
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
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Stage {
    Stalled,
    Pending,
    Failed,
    Denied,
    /// Approved too recently to be called stalled.
    Approved,
    Issued,
}

impl Stage {
    /// Whether it waits for an approver or a signer.
    pub(crate) fn is_waiting(self) -> bool {
        matches!(self, Self::Stalled | Self::Pending | Self::Approved)
    }
}

/// Whether pending requests may be approved.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Approval {
    pub(crate) verdict: Verdict,
    pub(crate) cause: String,
    /// Only if they check out, and approval would get them issued.
    pub(crate) command: Option<String>,
}

/// What one requester asks for, in one request or in several alike.
#[derive(Debug, Serialize)]
pub(crate) struct Ask {
    /// The newest first.
    pub(crate) names: Vec<String>,
    pub(crate) requester: String,
    pub(crate) common_name: String,
    pub(crate) organizations: Vec<String>,
    pub(crate) sans: Vec<String>,
    pub(crate) usages: Vec<String>,
    /// Null: the signer chooses.
    pub(crate) lifetime_seconds: Option<i64>,
    /// Some of what the certificate's holder could do, if it is pending and for someone else.
    pub(crate) grants: Vec<String>,
}

impl Ask {
    /// The command that approves these requests. Only plain names check out, so none needs quotes.
    pub(crate) fn command<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
        let start = "kubectl certificate approve".to_owned();
        (names.into_iter()).fold(start, |command, name| command + " " + name)
    }
}

/// One reason for which a request may never have been created.
#[derive(Debug, Serialize)]
pub(crate) struct Absence {
    pub(crate) cause: String,
    pub(crate) message: String,
    pub(crate) fix: Option<String>,
    pub(crate) command: Option<String>,
}
