//! One thing that a command has found.

use serde::{Serialize, Serializer};

use crate::causes::Cause;
use crate::model::{RequestKind, rbac};

/// A cause, what it is about, and how much it matters. `D` is what the command adds.
#[derive(Clone, Debug)]
pub(crate) struct Finding<D> {
    pub(crate) cause: Cause,
    pub(crate) severity: Severity,
    pub(crate) subject: Subject,
    /// Commands that carry the fix out.
    pub(crate) commands: Vec<String>,
    pub(crate) details: D,
}

/// How much a finding matters. The gravest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Severity {
    /// Something is broken or unsafe.
    Fault,
    /// Something may be, or will be.
    Warning,
    Information,
}

/// What a finding is about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind")]
pub(crate) enum Subject {
    /// Cases of a run, the most telling first.
    Cases { ids: Vec<String> },
    /// A line of a user's file.
    Place { file: String, line: usize },
    /// The certificates that some parties present to one verifier.
    Certificates {
        verifier: String,
        presenters: Vec<String>,
    },
    /// The cluster or the report as a whole.
    Cluster,
    /// Objects in a cluster.
    #[serde(untagged)]
    Objects {
        kind: RequestKind,
        names: Vec<String>,
    },
    /// A user, a group or a service account.
    #[serde(untagged)]
    User(rbac::Subject),
}

impl Subject {
    /// The ids of its cases, or the names of its objects or presenters.
    pub(crate) fn names(&self) -> &[String] {
        match self {
            Self::Cases { ids: names }
            | Self::Certificates {
                presenters: names, ..
            }
            | Self::Objects { names, .. } => names,
            Self::Place { .. } | Self::Cluster | Self::User(_) => &[],
        }
    }
}

/// In JSON, the fields that all commands share come first, and those of `D` follow beside them.
impl<D: Serialize> Serialize for Finding<D> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Json<'a, D> {
            cause: &'a str,
            severity: Severity,
            subject: &'a Subject,
            message: String,
            fix: &'a Option<String>,
            commands: &'a [String],
            source: &'a Option<String>,
            #[serde(flatten)]
            details: &'a D,
        }

        Json {
            cause: &self.cause.id,
            severity: self.severity,
            subject: &self.subject,
            message: self.cause.text(),
            fix: &self.cause.fix,
            commands: &self.commands,
            source: &self.cause.source,
            details: &self.details,
        }
        .serialize(serializer)
    }
}
