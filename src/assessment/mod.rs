//! What every command that judges returns: its findings, what it checked, and what it did not.

mod finding;

pub(crate) use finding::{Finding, Severity, Subject};
use serde::{Serialize, Serializer};

use crate::causes::Cause;

/// The findings about one cluster, report or set of files. `D` is what the command adds to each.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Assessment<D> {
    pub(crate) checked: Checked,
    /// In the order in which they are shown.
    pub(crate) findings: Vec<Finding<D>>,
    pub(crate) not_checked: Vec<NotChecked>,
}

/// The evidence for a pass: what was really looked at.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Checked {
    count: usize,
    what: &'static str,
    /// Whether finding none of them is an answer too.
    #[serde(skip)]
    may_be_none: bool,
}

impl Checked {
    /// `count` things were tested, such as "cases". If that is 0, nothing can pass.
    pub(crate) fn tested(count: usize, what: &'static str) -> Self {
        Self {
            count,
            what,
            may_be_none: false,
        }
    }

    /// A list was read to its end, and had `count` things, such as "requests". An empty list is
    /// evidence too.
    pub(crate) fn listed(count: usize, what: &'static str) -> Self {
        Self {
            count,
            what,
            may_be_none: true,
        }
    }

    pub(crate) fn is_nothing(self) -> bool {
        self.count == 0 && !self.may_be_none
    }
}

/// Something that the command did not check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct NotChecked {
    /// A noun phrase, such as "Events" or "3 cases".
    pub(crate) what: String,
    /// A sentence.
    pub(crate) why: String,
    /// A sentence with the flag or the permission that would cover it, if there is one.
    pub(crate) how: Option<String>,
    /// The id of the cause whose words these are, if they are a cause's.
    pub(crate) cause: Option<String>,
    /// Whether the verdict that the user asked for depends on it, and so cannot be given.
    pub(crate) required: bool,
}

impl NotChecked {
    /// Without it there is no verdict, and the command exits 3.
    pub(crate) fn required(what: impl Into<String>, why: impl Into<String>) -> Self {
        Self {
            required: true,
            ..Self::optional(what, why)
        }
    }

    /// It narrows what the first line claims, and leaves the exit code alone.
    pub(crate) fn optional(what: impl Into<String>, why: impl Into<String>) -> Self {
        Self {
            what: what.into(),
            why: why.into(),
            how: None,
            cause: None,
            required: false,
        }
    }

    /// An optional one, for which a cause says why, and its fix says how.
    pub(crate) fn of_cause(what: impl Into<String>, cause: &Cause) -> Self {
        Self {
            how: cause.fix.clone(),
            cause: Some(cause.id.clone()),
            ..Self::optional(what, cause.text())
        }
    }

    pub(crate) fn how(self, how: impl Into<String>) -> Self {
        Self {
            how: Some(how.into()),
            ..self
        }
    }
}

/// How an assessment ends. Of several, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Status {
    Passed(Earned),
    /// It has a fault.
    Failed,
    /// The verdict that the user asked for cannot be given.
    Unknown,
}

/// Only an assessment can make one, so no command can pass without saying what it checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Earned(());

impl Status {
    #[cfg(test)]
    pub(crate) const PASSED: Self = Self::Passed(Earned(()));

    pub(crate) fn has_passed(self) -> bool {
        matches!(self, Self::Passed(_))
    }

    pub(crate) fn exit_code(self) -> u8 {
        match self {
            Self::Passed(_) => 0,
            Self::Failed => 1,
            Self::Unknown => 3,
        }
    }
}

impl Serialize for Status {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.into())
    }
}

impl<D> Assessment<D> {
    /// It fails for any fault.
    pub(crate) fn status(&self) -> Status {
        self.status_failing_on(|finding| finding.severity == Severity::Fault)
    }

    /// For a command that lets the user say which findings fail it.
    pub(crate) fn status_failing_on(&self, fails: impl Fn(&Finding<D>) -> bool) -> Status {
        let lacks_evidence = self.not_checked.iter().any(|gap| gap.required);
        if lacks_evidence || self.checked.is_nothing() {
            Status::Unknown
        } else if self.findings.iter().any(fails) {
            Status::Failed
        } else {
            Status::Passed(Earned(()))
        }
    }

    pub(crate) fn faults(&self) -> impl Iterator<Item = &Finding<D>> {
        let findings = self.findings.iter();
        findings.filter(|finding| finding.severity == Severity::Fault)
    }
}
