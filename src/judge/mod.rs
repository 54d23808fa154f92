//! Judges reports by rules and baselines. It is pure, so a corrected rule needs no new run.

mod baseline;
mod case;
mod coverage;
mod diff;
mod grouping;
mod judgement;
mod record;
mod verdict;

pub(crate) use baseline::Baseline;
pub(crate) use coverage::has_asked_no_signer;
pub(crate) use diff::{Diff, PurposeChange};
pub(crate) use grouping::{CaseDetails, CaseFinding};
pub(crate) use judgement::{Judged, Judgement};
pub(crate) use record::record;
pub use verdict::Verdict;

#[cfg(test)]
mod tests;
