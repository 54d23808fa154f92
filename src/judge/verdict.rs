//! The verdict on one result.

use crate::assessment::Severity;

/// What a result means. The gravest comes first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Verdict {
    /// It could not be tested, through a fault on our side.
    Inconclusive,
    /// It differs from upstream's rules, or is worse than the baseline.
    Differs,
    /// It differs, as this distribution is documented to.
    KnownDifference,
    /// It differs from upstream, and is no worse than the baseline.
    Accepted,
    /// It is unlike upstream in a matter on which upstream has no opinion.
    Information,
    /// It was not attempted.
    Skipped,
    /// It agrees with the rules.
    AsExpected,
}

impl Verdict {
    /// Whether it makes a run exit 1.
    pub fn is_difference(self) -> bool {
        matches!(self, Self::Differs | Self::KnownDifference)
    }
}

impl From<Verdict> for Severity {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Differs | Verdict::KnownDifference => Self::Fault,
            Verdict::Inconclusive | Verdict::Skipped => Self::Warning,
            Verdict::Accepted | Verdict::Information | Verdict::AsExpected => Self::Information,
        }
    }
}
