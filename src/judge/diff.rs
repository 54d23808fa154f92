//! Compares two reports by consequence. Timings and wording never count.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::finding::{Finding, Findings};
use crate::assessment::Status;
use crate::knowledge::diagnosis::ResultDiagnoser;
use crate::knowledge::{Answer, Direction, Observation, Support};
use crate::model::{Outcome, Requester};
use crate::report::{CaseResult, Report};
use crate::suite::{Catalog, Purpose};

/// What changed from one report to another.
#[derive(Debug, Serialize)]
pub(crate) struct Diff {
    pub(crate) old: String,
    pub(crate) new: String,
    /// How many cases could be compared.
    pub(crate) compared: usize,
    /// Whether both runs finished without errors.
    pub(crate) complete: bool,
    pub(crate) purposes: Vec<PurposeChange>,
    /// Regressions, then improvements, then the rest.
    pub(crate) changes: Vec<Finding<Direction>>,
    /// Ids, by the reason that they were not compared.
    pub(crate) not_compared: BTreeMap<Gap, Vec<String>>,
}

/// Why a case was not compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Gap {
    #[strum(serialize = "only in the old report")]
    OnlyInOld,
    #[strum(serialize = "only in the new report")]
    OnlyInNew,
    #[strum(serialize = "another request under the same id")]
    OtherRequest,
    #[strum(serialize = "skipped or in error on one side or both")]
    Untested,
    #[strum(serialize = "sent only by dry run on one side")]
    DryRun,
    #[strum(serialize = "decided by the cluster's own approver before csrprobe could")]
    Racing,
    #[strum(
        serialize = "issued on both sides, but its login or trust was checked only on the old one"
    )]
    Unchecked,
}

/// A purpose or workload whose answer changed.
#[derive(Debug, Serialize)]
pub(crate) struct PurposeChange {
    pub(crate) direction: Direction,
    pub(crate) name: String,
    pub(crate) title: String,
    pub(crate) workload: bool,
    pub(crate) old: Support,
    pub(crate) new: Support,
    pub(crate) why: String,
    pub(crate) fix: Option<String>,
}

impl Diff {
    pub(crate) fn of(old: &Report, new: &Report, catalog: &Catalog) -> Self {
        let (mut changes, mut compared) = (Findings::new(), 0);
        let mut not_compared = BTreeMap::<Gap, Vec<String>>::new();
        let ids: BTreeSet<&str> = old
            .results
            .iter()
            .chain(&new.results)
            .map(|result| result.id.as_str())
            .collect();
        let joins_by_token = old.cluster.token_bootstrap || new.cluster.token_bootstrap;
        for id in ids {
            let (Some(before), Some(after)) = (old.result(id), new.result(id)) else {
                let gap = if old.result(id).is_some() {
                    Gap::OnlyInOld
                } else {
                    Gap::OnlyInNew
                };
                not_compared.entry(gap).or_default().push(id.to_owned());
                continue;
            };
            let gap = gap(before, after);
            gap.into_iter()
                .for_each(|gap| not_compared.entry(gap).or_default().push(id.to_owned()));
            compared += usize::from(matches!(gap, None | Some(Gap::Unchecked)));
            if matches!(gap, Some(Gap::OtherRequest | Gap::Racing)) {
                continue;
            }
            for (was, is) in pairs(before, after) {
                let Some(mut direction) = was.direction_to(&is, after) else {
                    continue;
                };
                // Managed clusters join nodes in other ways.
                let request = &after.request;
                let is_unused = request.requester != Requester::Runner
                    && request.profile.is_none()
                    && !joins_by_token;
                if is_unused && !request.is_privileged() && !was.is_newly_approved(&is, request) {
                    direction = Direction::Sideways;
                }
                let cause = ResultDiagnoser::new(catalog, new, after).change(&was, &is, direction);
                changes.add(direction, cause, Some(format!("{was} -> {is}")), after);
            }
        }
        let mut purposes: Vec<_> = catalog
            .purposes
            .iter()
            .filter_map(|purpose| PurposeChange::of(catalog, purpose, old, new))
            .collect();
        purposes.sort_by_key(|change| change.direction);
        Self {
            old: old.title(),
            new: new.title(),
            compared,
            complete: old.is_whole() && new.is_whole(),
            purposes,
            changes: changes.finish(&catalog.purposes),
            not_compared,
        }
    }

    pub(crate) fn with(&self, direction: Direction) -> impl Iterator<Item = &Finding<Direction>> {
        self.changes
            .iter()
            .filter(move |change| change.kind == direction)
    }

    pub(crate) fn status(&self) -> Status {
        match self.with(Direction::Regression).next() {
            _ if self.compared == 0 || !self.complete => Status::Unknown,
            Some(_) => Status::Failed,
            None => Status::Passed,
        }
    }
}

impl PurposeChange {
    fn of(catalog: &Catalog, purpose: &Purpose, old: &Report, new: &Report) -> Option<Self> {
        use Support::{No, Partly, Yes};
        let before = Answer::measured(catalog, purpose, old)?;
        let after = Answer::measured(catalog, purpose, new)?;
        let unknown = |answer: &Answer| -> Vec<_> {
            let all = answer.candidates.iter();
            all.map(|(_, fitness)| fitness.support == Support::Unknown)
                .collect()
        };
        let used = before.deciding().0;
        let direction = match (before.support, after.support) {
            (Yes | Partly, No) => Direction::Regression,
            (No, Yes | Partly) => Direction::Improvement,
            // Which candidate works may then differ only because another was not tried.
            _ if unknown(&before) != unknown(&after) => return None,
            (Yes, Partly) => Direction::Regression,
            (Partly, Yes) => Direction::Improvement,
            (Partly, Partly) if used != after.deciding().0 => Direction::Regression,
            _ => return None,
        };
        // What broke is the candidate that used to work.
        let broke = after
            .candidates
            .iter()
            .find(|(case, _)| *case == used && after.support == No);
        let why = broke
            .map_or(&after.why, |(_, fitness)| &fitness.why)
            .clone();
        Some(Self {
            direction,
            name: purpose.name.clone(),
            title: purpose.title.clone(),
            workload: purpose.is_workload,
            old: before.support,
            new: after.support,
            why,
            fix: purpose
                .fix
                .clone()
                .filter(|_| direction == Direction::Regression),
        })
    }
}

fn gap(before: &CaseResult, after: &CaseResult) -> Option<Gap> {
    let admitted = |result: &CaseResult| result.outcome == Outcome::Admitted;
    let lost_sight = || {
        let now = Observation::all(after);
        let checked =
            |fact: &Observation| matches!(fact, Observation::Login(_) | Observation::Trust(..));
        Observation::all(before)
            .iter()
            .any(|was| checked(was) && !now.iter().any(|is| is.is_like(was)))
    };
    match (before.outcome, after.outcome) {
        _ if before.request.stored() != after.request.stored() => Some(Gap::OtherRequest),
        (old, new) if !old.is_tested() || !new.is_tested() => Some(Gap::Untested),
        _ if before.is_racing() || after.is_racing() => Some(Gap::Racing),
        (old, new) if admitted(before) != admitted(after) && old.agrees_with(new) => {
            Some(Gap::DryRun)
        }
        (Outcome::Issued, Outcome::Issued) if lost_sight() => Some(Gap::Unchecked),
        _ => None,
    }
}

/// Each property that both results have a value for.
fn pairs(before: &CaseResult, after: &CaseResult) -> Vec<(Observation, Observation)> {
    let now = Observation::all(after);
    let pair =
        |was: Observation| Some((was.clone(), now.iter().find(|is| is.is_like(&was))?.clone()));
    Observation::all(before)
        .into_iter()
        .filter_map(pair)
        .collect()
}
