//! The screen at the end of a run: whether anything needs attention, each fault, and what works.

mod headline;
mod notes;
mod totals;
mod works;

pub(super) use headline::{Lead, cluster, verdict};
pub(crate) use notes::beyond_the_rules;

use self::headline::Headline;
use super::page::{Detail, Page};
use super::screen::{Screen, Tone};
use crate::judge::{Judgement, Verdict};

/// The most findings of one kind that are shown.
const MAX_SHOWN: usize = 8;

/// The whole screen, but for what may yet go wrong around the run.
pub(crate) struct Summary {
    headline: Headline,
    below: Screen,
}

impl Summary {
    /// `rerun` is the command that would run on the same target, if that is known.
    pub(crate) fn of(judgement: &Judgement, rerun: Option<&str>, detail: Detail) -> Self {
        let mut page = Page::default();
        notes::foremost(&mut page, judgement);
        faults(&mut page, judgement, rerun, detail);
        works::purposes(&mut page, judgement, detail);
        works::workloads(&mut page, judgement, detail);
        baseline(&mut page, judgement);
        notes::others(&mut page, judgement, detail);
        totals::totals(&mut page, judgement);
        Self {
            headline: Headline::of(judgement),
            below: page.finish(),
        }
    }

    /// `mishap` is what fails the command though the cluster is not to blame, such as a full disk.
    pub(crate) fn screen(self, mishap: Option<&str>) -> Screen {
        self.headline.screen(mishap).then(self.below)
    }
}

/// The screen without `--verbose`, as plain text.
pub(crate) fn summary(judgement: &Judgement, rerun: Option<&str>) -> String {
    let summary = Summary::of(judgement, rerun, Detail::Brief);
    summary.screen(None).to_string()
}

/// What a fleet's table does not show of one cluster, if there is anything.
pub(crate) fn member(
    judgement: &Judgement,
    name: &str,
    rerun: Option<&str>,
    detail: Detail,
) -> Screen {
    let mut page = Page::default();
    notes::foremost(&mut page, judgement);
    faults(&mut page, judgement, rerun, detail);
    if detail == Detail::Full {
        works::workloads(&mut page, judgement, detail);
        notes::others(&mut page, judgement, detail);
    }
    baseline(&mut page, judgement);
    if page.is_empty() {
        return page.finish();
    }
    page.line("");
    let (cluster, verdict) = (cluster(judgement.report), verdict(judgement));
    let mut title = Page::default();
    let tone = Lead::of(judgement).tone();
    title.toned(tone, "", &format!("== {name}, {cluster}: {verdict}"));
    title.finish().then(page.finish())
}

/// All that the first line counts, the gravest first.
fn faults(page: &mut Page, judgement: &Judgement, rerun: Option<&str>, detail: Detail) {
    // Against a baseline, what a case used to show is news.
    let detail = match judgement.has_baseline {
        true => Detail::Full,
        false => detail,
    };
    let mut differences = judgement.with(Verdict::is_difference);
    differences.sort_by_key(|finding| finding.cause.rank);
    if judgement.has_baseline && !differences.is_empty() {
        page.heading("Not accepted by the baseline");
    }
    page.some(&differences, MAX_SHOWN, |page, finding| {
        if !judgement.has_baseline {
            page.line("");
        }
        let mark = match finding.kind {
            Verdict::KnownDifference => ", known difference",
            _ => "",
        };
        page.old_finding(Tone::Bad, finding, mark, rerun, detail);
    });

    let untested = judgement.with(|verdict| verdict == Verdict::Inconclusive);
    if !untested.is_empty() {
        page.heading("Could not be tested");
    }
    page.some(&untested, 4, |page, finding| {
        match finding.cause.meaning.is_empty() {
            true => page.brief(finding, ""),
            false => page.old_finding(Tone::Doubtful, finding, "", None, detail),
        }
    });
    if let Some(diff) = &judgement.diff {
        super::diff::changes(page, diff, rerun);
    }
}

/// What a baseline accepts, and what it no longer needs to.
fn baseline(page: &mut Page, judgement: &Judgement) {
    let accepted = judgement.with(|verdict| verdict == Verdict::Accepted);
    if !accepted.is_empty() {
        page.heading("Accepted by the baseline");
        page.some(&accepted, MAX_SHOWN, |page, finding| {
            page.brief(finding, "")
        });
    }
    if !judgement.stale.is_empty() {
        page.heading("Stale in the baseline: these differences no longer occur");
        page.some(&judgement.stale, MAX_SHOWN, |page, rule| {
            page.wrapped("  - ", &format!("{}: {}", rule.name, rule.reason))
        });
    }
}
