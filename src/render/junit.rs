//! A judged report as JUnit XML: one test case a case, in a suite for each group.

use std::collections::BTreeMap;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::summary::Headline;
use crate::assessment::Status;
use crate::judge::{Judged, Judgement, Verdict};
use crate::model::words::{one_line, printable};

pub(crate) fn junit(judgement: &Judgement) -> Result<String, quick_junit::SerializeError> {
    let title = one_line(&judgement.report.title());
    let mut groups = BTreeMap::<&str, Vec<TestCase>>::new();
    for case in &judgement.cases {
        let group = case.result.id.split('/').next().unwrap_or_default();
        groups
            .entry(group)
            .or_default()
            .push(test_case(case, group));
    }
    // A run without a verdict, such as an interrupted one, must not be all green.
    if judgement.status() == Status::Unknown
        && judgement
            .cases
            .iter()
            .all(|case| case.verdict != Verdict::Inconclusive)
    {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_message(Headline::of(judgement).verdict());
        groups
            .entry("run")
            .or_default()
            .push(TestCase::new("run", status));
    }

    let mut report = Report::new(format!("csrprobe: {title}"));
    for (group, cases) in groups {
        let mut suite = TestSuite::new(format!("{group} on {title}"));
        suite.add_property(("evidence", judgement.report.evidence.to_string().as_str()));
        suite.add_test_cases(cases);
        report.add_test_suite(suite);
    }
    report.to_string()
}

fn test_case(
    Judged {
        result,
        verdict,
        cause,
        explanation,
    }: &Judged,
    group: &str,
) -> TestCase {
    let mut status = match verdict {
        Verdict::Inconclusive => TestCaseStatus::non_success(NonSuccessKind::Error),
        Verdict::Differs | Verdict::KnownDifference => {
            TestCaseStatus::non_success(NonSuccessKind::Failure)
        }
        _ if !result.outcome.is_tested() => TestCaseStatus::skipped(),
        _ => TestCaseStatus::success(),
    };
    status.set_type(verdict.to_string());
    status.set_message(one_line(explanation.lines().next().unwrap_or_default()));
    status.set_description(printable(explanation));
    let mut case = TestCase::new(result.id.as_str(), status);
    cause.iter().for_each(|cause| {
        case.add_property(("cause", cause.as_str()));
    });
    case.set_classname(format!("csrprobe.{group}"));
    case.set_system_out(one_line(&format!(
        "{} ({verdict}) {}",
        result.outcome, result.message
    )));
    case
}
