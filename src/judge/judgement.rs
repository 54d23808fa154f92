//! A whole report, judged: a verdict for each case, and the assessment of the run.

use std::collections::{BTreeMap, BTreeSet};

use super::baseline::Baseline;
use super::case::{CaseJudge, Conclusion, add_faults_in_use, add_profile_checks};
use super::coverage;
use super::diff::{Diff, NotCompared};
use super::grouping::{CaseDetails, CaseFinding, Groups};
use super::verdict::Verdict;
use crate::assessment::{Assessment, Finding, NotChecked, Status};
use crate::causes::Cause;
use crate::causes::topics::run::Direction;
use crate::knowledge::diagnosis::ResultDiagnoser;
use crate::knowledge::{Answer, Usual};
use crate::model::Kubectl;
use crate::report::{CaseResult, Report};
use crate::rules::Rule;
use crate::suite::Catalog;

/// A report, judged.
pub(crate) struct Judgement<'a> {
    pub(crate) report: &'a Report,
    catalog: &'a Catalog,
    pub(crate) cases: Vec<Judged<'a>>,
    /// The regressions from a baseline report come first, and then the other findings by verdict.
    /// Those with the verdict `AsExpected` are notes.
    pub(crate) assessment: Assessment<CaseDetails<Verdict>>,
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
        Self::on_cluster(report, catalog, baseline, &Kubectl::default())
    }

    /// The same, where `kubectl` reaches the report's cluster.
    pub(crate) fn on_cluster(
        report: &'a Report,
        catalog: &'a Catalog,
        baseline: Option<&'a Baseline>,
        kubectl: &Kubectl,
    ) -> Self {
        let (baseline_rules, diff) = match baseline {
            Some(Baseline::Rules(rules)) => (Some(rules.as_slice()), None),
            Some(Baseline::Report(old)) => {
                (None, Some(Diff::on_cluster(old, report, catalog, kubectl)))
            }
            None => (None, None),
        };
        let baseline_report = diff.as_ref().map(BaselineReport::new);

        let mut judge = CaseJudge::new(baseline_rules);
        let (mut groups, mut cases, mut not_covered) = (Groups::new(), Vec::new(), Vec::new());
        for result in &report.results {
            let diagnoser = ResultDiagnoser::new(catalog, report, result);
            let mut conclusions = judge.conclusions(&diagnoser);
            let regression = (baseline_report.as_ref())
                .and_then(|baseline| baseline.overrule(result, &mut conclusions));
            add_profile_checks(&mut conclusions, &diagnoser);
            add_faults_in_use(&mut conclusions, &diagnoser);
            cases.push(Judged::of(result, regression.iter().chain(&conclusions)));
            for conclusion in conclusions {
                let gap = (conclusion.not_covered)
                    .map(|what| NotChecked::of_cause(what, &conclusion.cause));
                not_covered.extend(gap.filter(|gap| !not_covered.contains(gap)));
                groups.add(
                    conclusion.verdict,
                    conclusion.cause,
                    conclusion.seen,
                    result,
                );
            }
        }

        let regressions = diff.iter().flat_map(|diff| diff.assessment.faults());
        let mut findings: Vec<_> = regressions.map(as_difference).collect();
        findings.extend(groups.into_findings(&catalog.purposes, kubectl));
        let answers: Vec<_> = (catalog.purposes.iter())
            .filter_map(|purpose| Answer::measured(catalog, purpose, report))
            .collect();
        let mut not_checked = coverage::of_run(report, &findings, diff.as_ref());
        not_checked.extend(not_covered);
        not_checked.extend(coverage::unselected_purposes(report, &answers, catalog));
        not_checked.extend(coverage::unselected_profile_cases(report, catalog));
        Self {
            report,
            catalog,
            cases,
            assessment: Assessment {
                checked: coverage::checked(report),
                findings,
                not_checked,
            },
            answers,
            has_baseline: baseline.is_some(),
            stale: judge.stale_rules(),
            diff,
        }
    }

    pub(crate) fn status(&self) -> Status {
        self.assessment.status()
    }

    /// What is usual on the cluster's version.
    pub(crate) fn usual(&self) -> Usual<'a> {
        Usual {
            catalog: self.catalog,
            version: self.report.minor(),
        }
    }

    /// The findings with these verdicts, other than the regressions that `diff` has.
    pub(crate) fn with(&self, wanted: impl Fn(Verdict) -> bool) -> Vec<&CaseFinding<Verdict>> {
        let regressions = self
            .diff
            .as_ref()
            .map_or(0, |diff| diff.assessment.faults().count());
        let findings = self.assessment.findings.iter().skip(regressions);
        findings
            .filter(|finding| wanted(finding.details.kind))
            .collect()
    }
}

fn as_difference(regression: &CaseFinding<Direction>) -> CaseFinding<Verdict> {
    let regression = regression.clone();
    Finding {
        cause: worse_than_baseline(&regression.cause),
        severity: regression.severity,
        subject: regression.subject,
        commands: regression.commands,
        details: CaseDetails {
            kind: Verdict::Differs,
            seen: regression.details.seen,
            words: regression.details.words,
        },
    }
}

fn worse_than_baseline(cause: &Cause) -> Cause {
    Cause {
        title: format!("Worse than the baseline: {}", cause.title),
        ..cause.clone()
    }
}

impl<'a> Judged<'a> {
    /// The gravest conclusion decides. There is none only when a rule expects the result.
    fn of<'c>(result: &'a CaseResult, conclusions: impl Iterator<Item = &'c Conclusion>) -> Self {
        let gravest = conclusions.min_by_key(|conclusion| conclusion.verdict);
        Self {
            result,
            verdict: gravest.map_or(Verdict::AsExpected, |conclusion| conclusion.verdict),
            cause: gravest.map(|conclusion| conclusion.cause.id.clone()),
            explanation: gravest.map(Conclusion::explanation).unwrap_or_default(),
        }
    }
}

/// A diff from a baseline report, by case id.
struct BaselineReport<'a> {
    regressions: BTreeMap<&'a str, &'a Cause>,
    not_compared: BTreeSet<&'a str>,
}

impl<'a> BaselineReport<'a> {
    fn new(diff: &'a Diff) -> Self {
        let by_case = |change: &'a CaseFinding<Direction>| {
            let ids = change.subject.names().iter();
            ids.map(move |id| (id.as_str(), &change.cause))
        };
        Self {
            regressions: diff.assessment.faults().flat_map(by_case).collect(),
            not_compared: (diff.not_compared.iter())
                .filter(|(reason, _)| **reason != NotCompared::Unchecked)
                .flat_map(|(_, ids)| ids)
                .map(String::as_str)
                .collect(),
        }
    }

    /// Against a baseline report, a difference from upstream fails the run only if it is a
    /// regression. This changes the verdicts accordingly, and returns the case's regression.
    fn overrule(
        &self,
        result: &CaseResult,
        conclusions: &mut Vec<Conclusion>,
    ) -> Option<Conclusion> {
        if let Some(cause) = self.regressions.get(result.id.as_str()) {
            conclusions.retain(|conclusion| conclusion.verdict == Verdict::Inconclusive);
            return Some(Conclusion::new(
                Verdict::Differs,
                worse_than_baseline(cause),
            ));
        }
        let was_compared = !self.not_compared.contains(result.id.as_str());
        for difference in conclusions
            .iter_mut()
            .filter(|conclusion| conclusion.verdict.is_difference())
        {
            if was_compared {
                difference.verdict = Verdict::Accepted;
            } else if !difference.is_always_a_fault || result.is_racing() {
                difference.verdict = Verdict::Information;
            }
        }
        None
    }
}
