//! The first line: whether anything needs attention.

use crate::judge::{Judgement, Status, Verdict};
use crate::knowledge::Direction;
use crate::model::Outcome;
use crate::model::words::{count, one_line};
use crate::render::page::{Page, plain_title};
use crate::render::screen::{Screen, Tone};
use crate::report::Report;

const AS_EXPECTED: &str = "as expected";

/// How a run stands, as a first line puts it. The gravest is last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::render) enum Lead {
    /// It has no fault, but only because nothing was sent.
    NothingTested,
    Judged(Status),
}

impl Lead {
    pub(in crate::render) fn of(judgement: &Judgement) -> Self {
        match judgement.status() {
            Status::Passed if !has_sent(judgement.report) => Self::NothingTested,
            status => Self::Judged(status),
        }
    }

    pub(in crate::render) fn words(self) -> &'static str {
        match self {
            Self::NothingTested => "Nothing was tested",
            Self::Judged(Status::Passed) => "Nothing needs attention",
            Self::Judged(Status::Failed | Status::Unknown) => "Needs attention",
        }
    }

    pub(in crate::render) fn tone(self) -> Tone {
        match self {
            Self::NothingTested => Tone::Doubtful,
            Self::Judged(status) => status.into(),
        }
    }

    /// Whether the exit code is 0, for all that the cluster did.
    pub(in crate::render) fn is_calm(self) -> bool {
        self <= Self::Judged(Status::Passed)
    }
}

pub(super) struct Headline {
    lead: Lead,
    cluster: String,
    verdict: String,
    caveat: &'static str,
    /// The signer or approver under test.
    aim: Option<String>,
}

impl Headline {
    pub(super) fn of(judgement: &Judgement) -> Self {
        let report = judgement.report;
        Self {
            lead: Lead::of(judgement),
            cluster: cluster(report),
            verdict: verdict(judgement),
            caveat: caveat(report),
            aim: (report.run.profile.as_ref()).map(|aim| aim.described().to_string()),
        }
    }

    pub(super) fn screen(&self, mishap: Option<&str>) -> Screen {
        let (cluster, verdict, caveat) = (&self.cluster, &self.verdict, self.caveat);
        let (mut page, lead) = (Page::default(), self.lead.words());
        // Not wrapped, so that `head -1` gives all of it.
        let mut first = |lead: Lead, line: &str| page.cells(&[(lead.tone(), &one_line(line))]);
        if let Some(mishap) = mishap.filter(|_| self.lead.is_calm()) {
            let lead = Lead::Judged(Status::Unknown);
            first(lead, &format!("{}: {mishap}", lead.words()));
            page.wrapped(
                "",
                &format!("Apart from that, {cluster}: {verdict}{caveat}"),
            );
            return page.finish();
        }
        let line = match self.aim {
            Some(_) => format!("{lead}: {verdict}"),
            None if verdict == AS_EXPECTED => format!("{lead} on {cluster}{caveat}"),
            None if self.lead.is_calm() => format!("{lead} on {cluster}: {verdict}{caveat}"),
            None => format!("{lead} on {cluster}: {verdict}"),
        };
        first(self.lead, &line);
        if let Some(aim) = &self.aim {
            page.wrapped("", &format!("{aim}, on {cluster}"));
        }
        page.finish()
    }
}

/// The cluster's label, or else its distribution and version.
pub(in crate::render) fn cluster(report: &Report) -> String {
    match report.label {
        Some(_) => report.title(),
        None => plain_title(&report.title()),
    }
}

fn has_sent(report: &Report) -> bool {
    (report.results.iter()).any(|result| result.outcome.was_answered())
}

/// What keeps a run without faults from showing that anything works.
fn caveat(report: &Report) -> &'static str {
    let is_stored =
        |own: Outcome| own.was_approved() || [Outcome::Pending, Outcome::Denied].contains(&own);
    match has_sent(report) && !report.results.iter().any(|own| is_stored(own.outcome)) {
        true => ", but no signer was asked",
        false => "",
    }
}

/// The run in a few words.
pub(in crate::render) fn verdict(judgement: &Judgement) -> String {
    let run = &judgement.report.run;
    let untested = judgement
        .cases
        .iter()
        .filter(|case| case.verdict == Verdict::Inconclusive)
        .count();
    let regressions = judgement
        .diff
        .iter()
        .flat_map(|diff| diff.with(Direction::Regression))
        .count();
    let differences = judgement.with(Verdict::is_difference).len() + regressions;
    let mut parts = Vec::new();
    parts.extend((!run.complete).then(|| "the run is incomplete".to_owned()));
    let doubts = judgement.with(|verdict| verdict == Verdict::Inconclusive);
    parts.extend((untested > 0).then(
        || match doubts.iter().any(|own| own.cause.weight.is_some()) {
            true => "the test is inconclusive".to_owned(),
            false => format!("{} could not be tested", count(untested, "case")),
        },
    ));
    let held = match run.finalizers.as_slice() {
        [] => String::new(),
        all => format!(", held by {}", all.join(", ")),
    };
    parts.extend(
        (run.left_behind > 0)
            .then(|| format!("{} left behind{held}", count(run.left_behind, "object"))),
    );
    match (differences, judgement.has_baseline) {
        (0, _)
            if judgement
                .diff
                .as_ref()
                .is_some_and(|diff| diff.compared == 0) =>
        {
            parts.push("nothing can be compared with the baseline".to_owned());
        }
        (0, _) if !parts.is_empty() => {}
        (0, _) if !has_sent(judgement.report) => parts.push("no request was sent".to_owned()),
        (0, _) if run.profile.is_some() => parts.push("no fault".to_owned()),
        (_, _) if run.profile.is_some() => parts.push(count(differences, "fault")),
        (0, true) => parts.push("no regression from the baseline".to_owned()),
        (0, false) => parts.push(AS_EXPECTED.to_owned()),
        (_, true) => parts.push(format!(
            "{} from the baseline",
            count(differences, "regression")
        )),
        (_, false) => parts.push(format!(
            "{} from upstream",
            count(differences, "difference")
        )),
    }
    parts.join("; ")
}
