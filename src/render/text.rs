//! Writes any command's assessment for a terminal: its first line, its findings, and what it did
//! not check. A command only chooses their order, and the fields that are its own.

use super::page::Page;
use crate::assessment::{Assessment, Finding, NotChecked, Status};
use crate::model::words::one_line;

/// The most things that were not checked that are shown. JSON has them all.
const MAX_NOT_CHECKED: usize = 12;

/// What a command shows of a finding, above the fix, the commands and the source.
#[derive(Default)]
pub(crate) struct Layout {
    /// What goes before the heading, such as a bullet or an indent.
    pub(crate) lead: &'static str,
    pub(crate) heading: String,
    /// Labels with their texts. One with an empty text is left out.
    pub(crate) fields: Vec<(&'static str, String)>,
    /// As much of the cause's words as the heading does not have.
    pub(crate) why: String,
}

/// What a first line may claim of an assessment.
#[derive(Clone, Copy)]
pub(crate) struct Claim {
    status: Status,
    is_partial: bool,
}

impl Claim {
    /// For a command that could not do its work.
    pub(crate) const UNKNOWN: Self = Self {
        status: Status::Unknown,
        is_partial: true,
    };

    pub(crate) fn of<D>(assessment: &Assessment<D>) -> Self {
        Self {
            status: assessment.status(),
            is_partial: !assessment.not_checked.is_empty(),
        }
    }

    /// What may be claimed of two assessments together.
    pub(crate) fn and(self, other: Self) -> Self {
        Self {
            status: self.status.max(other.status),
            is_partial: self.is_partial || other.is_partial,
        }
    }

    pub(crate) fn status(self) -> Status {
        self.status
    }

    /// The command's verdict in its own words. Good news says so if it rests on a partial check.
    pub(crate) fn line(self, verdict: &str) -> String {
        let verdict = one_line(verdict);
        match self.is_partial && self.status.has_passed() {
            true => format!(
                "{} (not everything was checked)",
                verdict.trim_end_matches('.')
            ),
            false => verdict,
        }
    }
}

impl Page {
    /// It is never wrapped, so that `head -1` gives all of it.
    pub(crate) fn first_line(&mut self, claim: Claim, verdict: &str) {
        self.cells(&[(claim.status.into(), &claim.line(verdict))]);
    }

    pub(crate) fn finding<D>(&mut self, finding: &Finding<D>, layout: &Layout) {
        self.toned(finding.severity.into(), layout.lead, &layout.heading);
        self.below_heading(finding, layout);
    }

    /// A finding's fields, its fix and its source.
    pub(crate) fn below_heading<D>(&mut self, finding: &Finding<D>, layout: &Layout) {
        for (label, text) in &layout.fields {
            self.field(label, text);
        }
        self.field("Why:", &layout.why);
        self.fix(finding);
        self.field(
            "Source:",
            finding.cause.source.as_deref().unwrap_or_default(),
        );
    }

    /// A finding's fix, and the commands that carry it out.
    pub(crate) fn fix<D>(&mut self, finding: &Finding<D>) {
        self.field("Fix:", finding.cause.fix.as_deref().unwrap_or_default());
        for command in &finding.commands {
            self.line(&format!("            {command}"));
        }
    }

    /// Nothing if everything was checked.
    pub(crate) fn not_checked(&mut self, not_checked: &[NotChecked]) {
        if !not_checked.is_empty() {
            self.heading("Not checked");
        }
        self.some(not_checked, MAX_NOT_CHECKED, |page, gap| {
            page.wrapped("  - ", &sentence(gap));
        });
    }
}

/// What was not checked, why not, and how to have it checked.
pub(super) fn sentence(gap: &NotChecked) -> String {
    let how = gap.how.as_deref().unwrap_or_default();
    one_line(&format!("{}: {} {how}", gap.what, gap.why))
}
