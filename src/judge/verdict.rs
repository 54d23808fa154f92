//! Holds each result of a report against upstream's rules, or against a baseline.

use std::collections::{BTreeMap, BTreeSet};

use super::cause::Cause;
use super::fact::{Direction, Fact, Opinion};
use super::finding::{Finding, Findings};
use super::notes::notes;
use super::{Answer, Baseline, Diff, Status, baseline, judged_as, known, upstream_turns_away};
use crate::model::{Outcome, Requester};
use crate::report::{CaseResult, Report};
use crate::rules::{Expectation, Rule};
use crate::suite::Catalog;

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

/// A report, judged.
pub(crate) struct Judgement<'a> {
    pub(crate) report: &'a Report,
    pub(crate) cases: Vec<Judged<'a>>,
    /// The gravest first. Those of kind `AsExpected` are notes.
    pub(crate) findings: Vec<Finding<Verdict>>,
    pub(crate) answers: Vec<Answer<'a>>,
    pub(crate) has_baseline: bool,
    /// The comparison with a baseline that is a report.
    pub(crate) diff: Option<Diff>,
    /// The rules of a baseline whose difference no longer occurs.
    pub(crate) stale: Vec<&'a Rule>,
}

/// One result, judged.
pub(crate) struct Judged<'a> {
    pub(crate) result: &'a CaseResult,
    pub(crate) verdict: Verdict,
    /// Why, in a few lines; empty if there is nothing to say.
    pub(crate) explanation: String,
}

/// One thing to say of a result.
struct Remark {
    verdict: Verdict,
    cause: Cause,
    seen: Option<String>,
}

/// The state of judging one report.
struct Judge<'a> {
    report: &'a Report,
    catalog: &'a Catalog,
    accepted: Option<&'a [Rule]>,
    /// Each rule of the baseline that applied to a result, and whether it was ever needed.
    needed: BTreeMap<*const Rule, bool>,
}

impl<'a> Judgement<'a> {
    pub(crate) fn of(
        report: &'a Report,
        catalog: &'a Catalog,
        baseline: Option<&'a Baseline>,
    ) -> Self {
        let (accepted, diff) = match baseline {
            Some(Baseline::Rules(rules)) => (Some(rules.as_slice()), None),
            Some(Baseline::Report(old)) => (None, Some(Diff::of(old, report, catalog))),
            None => (None, None),
        };
        let mut regressions = BTreeMap::new();
        for change in diff.iter().flat_map(|diff| diff.with(Direction::Regression)) {
            regressions.extend(change.cases.iter().map(|id| (id.as_str(), change)));
        }

        let mut judge = Judge { report, catalog, accepted, needed: BTreeMap::new() };
        let (mut findings, mut cases) = (Findings::new(), Vec::new());
        for result in &report.results {
            let mut remarks = judge.remarks(result);
            for remark in
                remarks.iter_mut().filter(|remark| diff.is_some() && remark.verdict.is_difference())
            {
                remark.verdict = Verdict::Accepted;
            }
            let untried = (result.outcome == Outcome::Skipped).then_some(Verdict::Skipped);
            let mut verdict = remarks
                .iter()
                .map(|remark| remark.verdict)
                .chain(untried)
                .min()
                .unwrap_or(Verdict::AsExpected);
            let mut explanation = remarks
                .iter()
                .find(|remark| remark.verdict == verdict)
                .map(Remark::explanation)
                .unwrap_or_default();
            match regressions.get(result.id.as_str()) {
                Some(change) => {
                    verdict = verdict.min(Verdict::Differs);
                    explanation = format!(
                        "Worse than the baseline: {}\n{}",
                        change.headline,
                        change.fix.as_deref().unwrap_or_default()
                    );
                }
                None => remarks.into_iter().for_each(|Remark { verdict, cause, seen }| {
                    findings.add(verdict, cause, seen, result)
                }),
            }
            cases.push(Judged { result, verdict, explanation });
        }
        let is_stale = |rule: &&Rule| judge.needed.get(&std::ptr::from_ref(*rule)) == Some(&false);
        Self {
            report,
            cases,
            findings: findings.finish(&catalog.purposes),
            answers: catalog
                .purposes
                .iter()
                .filter_map(|purpose| Answer::measured(purpose, report))
                .collect(),
            has_baseline: baseline.is_some(),
            stale: accepted.into_iter().flatten().filter(is_stale).collect(),
            diff,
        }
    }

    pub(crate) fn status(&self) -> Status {
        let verdicts: BTreeSet<_> = self.cases.iter().map(|case| case.verdict).collect();
        let run = &self.report.run;
        let nothing_comparable = self.diff.as_ref().is_some_and(|diff| diff.compared == 0);
        if !run.complete
            || run.left_behind > 0
            || nothing_comparable
            || verdicts.contains(&Verdict::Inconclusive)
        {
            Status::Untested
        } else if verdicts.iter().any(|verdict| verdict.is_difference()) {
            Status::Differs
        } else {
            Status::AsExpected
        }
    }

    pub(crate) fn with(&self, wanted: impl Fn(Verdict) -> bool) -> Vec<&Finding<Verdict>> {
        self.findings.iter().filter(|finding| wanted(finding.kind)).collect()
    }
}

impl Verdict {
    /// Whether it makes a run exit 1.
    pub fn is_difference(self) -> bool {
        matches!(self, Self::Differs | Self::KnownDifference)
    }
}

impl Judge<'_> {
    fn remarks(&mut self, result: &CaseResult) -> Vec<Remark> {
        let plain = |verdict, headline: &str| Remark {
            verdict,
            cause: Cause { headline: headline.to_owned(), ..Cause::default() },
            seen: None,
        };
        if result.outcome == Outcome::Error {
            return vec![plain(Verdict::Inconclusive, &result.message)];
        }
        let upstream =
            Expectation::of(&self.catalog.rules, &result.request, judged_as(self.report));
        if upstream_turns_away(result, &upstream) {
            return Vec::new();
        }
        let mut remarks: Vec<_> = Fact::all(result)
            .iter()
            .filter_map(|fact| self.remark(fact, result, &upstream))
            .collect();
        let departs = !remarks.is_empty();
        if let (None, Some(why)) = (result.login, &result.login_message) {
            remarks.push(plain(Verdict::Inconclusive, why));
        }
        if result.outcome == Outcome::Skipped && !departs {
            remarks.push(plain(Verdict::Skipped, &result.message));
        }
        let notes =
            notes(result, self.report).into_iter().filter(|note| !departs || note.rank == 0);
        remarks.extend(notes.map(|cause| Remark {
            verdict: Verdict::AsExpected,
            cause,
            seen: None,
        }));
        remarks
    }

    /// `None` if the fact is as upstream has it, and no worse than the baseline.
    fn remark(
        &mut self,
        fact: &Fact,
        result: &CaseResult,
        upstream: &Expectation,
    ) -> Option<Remark> {
        let request = &result.request;
        let opinion = fact.opinion(upstream, request);
        let departure =
            opinion.as_ref().and_then(|Opinion { rule, instead }| Some((*rule, instead.as_ref()?)));
        let accepted = self.accepted.and_then(|rules| {
            baseline::opinion(
                rules,
                fact,
                departure.map(|(_, instead)| instead),
                result,
                self.report.minor(),
            )
        });
        if let Some(Opinion { rule, instead }) = &accepted
            && *fact != Fact::Outcome(Outcome::Admitted)
        {
            *self.needed.entry(std::ptr::from_ref(*rule)).or_default() |=
                instead.is_none() && departure.is_some();
        }
        let is_worse_than =
            |before: &Fact| before.direction_to(fact, result) == Some(Direction::Regression);
        let worse = accepted.as_ref().and_then(|Opinion { rule, instead }| {
            Some((*rule, instead.as_ref().filter(|before| is_worse_than(before))?))
        });

        let (rule, instead) = worse.or(departure)?;
        let known = known(fact, result, self.report, self.catalog);
        // Managed clusters join nodes in other ways.
        let held_to_it = fact.opinion(&upstream.binding(), request).is_some()
            && (request.requester == Requester::Runner
                || self.report.cluster.token_bootstrap
                || (request.is_privileged() && is_worse_than(instead)));
        let verdict = match () {
            () if worse.is_some() => Verdict::Differs,
            () if accepted.is_some() => Verdict::Accepted,
            () if !held_to_it => Verdict::Information,
            () if self.accepted.is_some() && !is_worse_than(instead) => Verdict::Information,
            () if known.is_some() => Verdict::KnownDifference,
            () => Verdict::Differs,
        };
        let mut cause =
            Cause::of(fact, instead, departure.map_or(rule, |(rule, _)| rule), result, self.report);
        if let Some((distribution, known)) = known {
            cause.add_knowledge(distribution, known);
        }
        let against = if worse.is_some() { "baseline" } else { "upstream" };
        Some(Remark { verdict, cause, seen: Some(format!("{fact} ({against}: {instead})")) })
    }
}

impl Remark {
    fn explanation(&self) -> String {
        let Cause { headline, meaning, fix, .. } = &self.cause;
        let seen = self.seen.iter().map(|seen| format!("Seen: {seen}"));
        let lines = [headline.clone()]
            .into_iter()
            .chain(seen)
            .chain([meaning.clone()])
            .chain(fix.iter().map(|fix| format!("Fix: {fix}")));
        lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
    }
}
