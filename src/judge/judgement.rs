//! A whole report, judged: a verdict for each case, the findings, and how things stand.

use std::collections::{BTreeMap, BTreeSet};

use super::assess::{Assessment, Assessor};
use super::diff::Gap;
use super::finding::{Finding, Findings};
use super::{Baseline, Diff, Status, Verdict};
use crate::knowledge::diagnosis::ResultDiagnoser;
use crate::knowledge::{Answer, Cause, Direction, Usual};
use crate::report::{CaseResult, Report};
use crate::rules::{Rule, Weight};
use crate::suite::{Catalog, Purpose};

/// A report, judged.
pub(crate) struct Judgement<'a> {
    pub(crate) report: &'a Report,
    catalog: &'a Catalog,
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
    /// The id of its cause, if there is anything to say.
    pub(crate) cause: Option<String>,
    /// Why, in a few lines; empty if there is nothing to say.
    pub(crate) explanation: String,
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
        let against_report = diff.as_ref().map(Comparison::of);

        let mut assessor = Assessor::new(accepted);
        let (mut findings, mut cases) = (Findings::new(), Vec::new());
        for result in &report.results {
            let subject = ResultDiagnoser::new(catalog, report, result);
            let mut assessments = assessor.assess(&subject);
            let regression = against_report
                .as_ref()
                .and_then(|comparison| comparison.overrule(result, &mut assessments));
            Assessment::add_checks(&mut assessments, &subject);
            cases.push(Judged::of(result, regression.iter().chain(&assessments)));
            for Assessment {
                verdict,
                cause,
                seen,
            } in assessments
            {
                findings.add(verdict, cause, seen, result);
            }
        }
        Self {
            report,
            catalog,
            cases,
            findings: findings.finish(&catalog.purposes),
            answers: catalog
                .purposes
                .iter()
                .filter_map(|purpose| Answer::measured(catalog, purpose, report))
                .collect(),
            has_baseline: baseline.is_some(),
            stale: assessor.stale(),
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
            Status::Unknown
        } else if verdicts.iter().any(|verdict| verdict.is_difference()) {
            Status::Failed
        } else {
            Status::Passed
        }
    }

    /// The purposes that the run has no answer for.
    pub(crate) fn unanswered(&self) -> impl Iterator<Item = &'a Purpose> {
        let is_answered = |name: &str| self.answers.iter().any(|own| own.purpose.name == name);
        (self.catalog.purposes.iter()).filter(move |purpose| !is_answered(&purpose.name))
    }

    /// What is usual on the cluster's version.
    pub(crate) fn usual(&self) -> Usual<'a> {
        Usual {
            catalog: self.catalog,
            version: self.report.minor(),
        }
    }

    pub(crate) fn with(&self, wanted: impl Fn(Verdict) -> bool) -> Vec<&Finding<Verdict>> {
        self.findings
            .iter()
            .filter(|finding| wanted(finding.kind))
            .collect()
    }
}

impl<'a> Judged<'a> {
    /// The gravest assessment decides.
    fn of<'r>(result: &'a CaseResult, assessments: impl Iterator<Item = &'r Assessment>) -> Self {
        let gravest = assessments.min_by_key(|assessment| assessment.verdict);
        let verdict = gravest.map_or(Verdict::AsExpected, |assessment| assessment.verdict);
        Self {
            result,
            verdict,
            cause: gravest.map(|assessment| assessment.cause.id.clone()),
            explanation: gravest.map(Assessment::explanation).unwrap_or_default(),
        }
    }
}

/// A diff against a baseline report, by case.
struct Comparison<'a> {
    regressions: BTreeMap<&'a str, &'a Finding<Direction>>,
    not_compared: BTreeSet<&'a str>,
}

impl<'a> Comparison<'a> {
    fn of(diff: &'a Diff) -> Self {
        let by_case = |change: &'a Finding<Direction>| {
            change.cases.iter().map(move |id| (id.as_str(), change))
        };
        Self {
            regressions: diff.with(Direction::Regression).flat_map(by_case).collect(),
            not_compared: (diff.not_compared.iter())
                .filter(|(gap, _)| **gap != Gap::Unchecked)
                .flat_map(|(_, ids)| ids)
                .map(String::as_str)
                .collect(),
        }
    }

    /// Takes the weight off differences from upstream, and returns the case's regression, if any.
    fn overrule(
        &self,
        result: &CaseResult,
        assessments: &mut Vec<Assessment>,
    ) -> Option<Assessment> {
        let Some(change) = self.regressions.get(result.id.as_str()) else {
            let compared = !self.not_compared.contains(result.id.as_str());
            for assessment in assessments
                .iter_mut()
                .filter(|assessment| assessment.verdict.is_difference())
            {
                assessment.verdict = match compared {
                    true => Verdict::Accepted,
                    false
                        if assessment.cause.weight == Some(Weight::Fault)
                            && !result.is_racing() =>
                    {
                        assessment.verdict
                    }
                    false => Verdict::Information,
                };
            }
            return None;
        };
        // The diff itself shows the cause.
        assessments.retain(|assessment| assessment.verdict == Verdict::Inconclusive);
        let title = format!("Worse than the baseline: {}", change.cause.title);
        let cause = Cause {
            title,
            ..change.cause.clone()
        };
        Some(Assessment {
            verdict: Verdict::Differs,
            cause,
            seen: None,
        })
    }
}
