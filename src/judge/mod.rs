//! Verdicts from reports, rules and baselines. Pure: a corrected rule needs no new run.

mod assess;
mod baseline;
mod diff;
mod finding;
mod judgement;
mod record;
mod verdict;

pub(crate) use baseline::Baseline;
pub(crate) use diff::{Diff, PurposeChange};
pub(crate) use finding::Finding;
pub(crate) use judgement::{Judged, Judgement};
pub(crate) use record::record;
// TRANSITION
pub(crate) use crate::assessment::Status;
pub use verdict::Verdict;

#[cfg(test)]
mod tests;
