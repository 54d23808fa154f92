//! The first line of a run: whether anything needs attention.

use crate::assessment::Status;
use crate::judge::{Judgement, Verdict, has_asked_no_signer};
use crate::model::Outcome;
use crate::model::words::count;
use crate::render::page::{Page, plain_title};
use crate::render::screen::Screen;
use crate::render::text::Claim;
use crate::report::Report;

/// How a run ended, in words.
pub(in crate::render) struct Headline {
    pub(in crate::render) claim: Claim,
    /// Whether the API server answered any request. A run may also pass on access reviews alone, or
    /// because no API that it needs is served, as expected.
    pub(in crate::render) has_sent: bool,
    has_asked_no_signer: bool,
    pub(in crate::render) cluster: String,
    /// What sets the run apart from one that is simply as expected.
    remarks: Vec<String>,
    /// The signer or approver under test.
    tested: Option<String>,
}

impl Headline {
    pub(in crate::render) fn of(judgement: &Judgement) -> Self {
        let report = judgement.report;
        Self {
            claim: Claim::of(&judgement.assessment),
            has_sent: has_sent(report),
            has_asked_no_signer: has_asked_no_signer(report),
            cluster: match report.label {
                Some(_) => report.title(),
                None => plain_title(&report.title()),
            },
            remarks: remarks(judgement),
            tested: report
                .run
                .profile
                .as_ref()
                .map(|profile| profile.described()),
        }
    }

    /// The run in a few words.
    pub(in crate::render) fn verdict(&self) -> String {
        match self.remarks.is_empty() {
            true => "as expected".to_owned(),
            false => self.remarks.join("; "),
        }
    }

    /// `failure` is what fails the command though the cluster is not to blame, such as a full disk.
    pub(super) fn screen(&self, failure: Option<&str>) -> Screen {
        let (cluster, verdict, mut page) = (&self.cluster, self.verdict(), Page::default());
        if let Some(failure) = failure.filter(|_| self.claim.status().has_passed()) {
            let opening = opening(Status::Unknown, self.has_sent);
            page.first_line(Claim::UNKNOWN, &format!("{opening}: {failure}"));
            page.wrapped(
                "",
                &self
                    .claim
                    .line(&format!("Apart from that, {cluster}: {verdict}")),
            );
            return page.finish();
        }
        let opening = opening(self.claim.status(), self.has_sent);
        let line = match self.tested {
            Some(_) => format!("{opening}: {verdict}"),
            None if self.remarks.is_empty() && self.has_asked_no_signer => {
                format!("{opening} on {cluster}, but no signer was asked")
            }
            None if self.remarks.is_empty() => format!("{opening} on {cluster}"),
            None => format!("{opening} on {cluster}: {verdict}"),
        };
        page.first_line(self.claim, &line);
        if let Some(tested) = &self.tested {
            page.wrapped("", &format!("{tested}, on {cluster}"));
        }
        page.finish()
    }
}

/// The words that a first line starts with.
pub(in crate::render) fn opening(status: Status, has_sent: bool) -> &'static str {
    match status {
        Status::Passed(_) if has_sent => "Nothing needs attention",
        Status::Passed(_) => "Nothing was tested",
        Status::Failed | Status::Unknown => "Needs attention",
    }
}

fn has_sent(report: &Report) -> bool {
    report
        .results
        .iter()
        .any(|result| result.outcome.was_answered())
}

fn remarks(judgement: &Judgement) -> Vec<String> {
    let run = &judgement.report.run;
    let mut remarks = Vec::new();
    if !run.complete {
        remarks.push("the run is incomplete".to_owned());
    }
    let cases = judgement.cases.iter();
    let untested: Vec<_> = cases
        .filter(|case| case.verdict == Verdict::Inconclusive)
        .collect();
    if run.profile.is_some()
        && untested
            .iter()
            .any(|case| case.result.outcome != Outcome::Error)
    {
        remarks.push("the test is inconclusive".to_owned());
    } else if !untested.is_empty() {
        remarks.push(format!(
            "{} could not be tested",
            count(untested.len(), "case")
        ));
    }
    if run.left_behind > 0 {
        let held = match run.finalizers.as_slice() {
            [] => String::new(),
            finalizers => format!(", held by {}", finalizers.join(", ")),
        };
        remarks.push(format!(
            "{} left behind{held}",
            count(run.left_behind, "object")
        ));
    }

    let faults = judgement.assessment.faults().count();
    if faults > 0 {
        remarks.push(match (&run.profile, judgement.has_baseline) {
            (Some(_), _) => count(faults, "fault"),
            (None, true) => format!("{} from the baseline", count(faults, "regression")),
            (None, false) => format!("{} from upstream", count(faults, "difference")),
        });
    } else if judgement
        .diff
        .as_ref()
        .is_some_and(|diff| diff.compared == 0)
    {
        remarks.push("nothing can be compared with the baseline".to_owned());
    } else if remarks.is_empty() && !has_sent(judgement.report) {
        remarks.push("no request was sent".to_owned());
    } else if judgement.status().has_passed() && run.profile.is_some() {
        remarks.push("no fault".to_owned());
    } else if judgement.status().has_passed() && judgement.has_baseline {
        remarks.push("no regression from the baseline".to_owned());
    }
    remarks
}
