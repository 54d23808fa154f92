//! For a terminal.

use super::wording::{self, Results};
use crate::check::{Checked, Prediction, Reason};
use crate::judge::Status;
use crate::model::Outcome;
use crate::render::page::Page;
use crate::render::screen::{Screen, Tone};

const MAX_LINES: usize = 10;

pub(crate) fn text(results: &Results) -> Screen {
    let mut page = Page::default();
    results.notes.iter().for_each(|note| page.wrapped("", note));
    for checked in results.checked {
        request(&mut page, checked);
        page.line("");
    }
    let answers = results.checked.iter().flat_map(|one| &one.answers);
    let status = answers.map(|(_, answer)| answer.status()).max();
    page.toned(
        status.map_or(Tone::Plain, Tone::from),
        "",
        &results.verdict(),
    );
    page.line(&format!("{}.", results.files));
    page.finish()
}

fn request(page: &mut Page, checked: &Checked) {
    let found = checked.found;
    let mut subject = wording::subject(found);
    if let others @ [_, ..] = &found.other_lines[..] {
        let lines: Vec<_> = others
            .iter()
            .take(MAX_LINES)
            .map(usize::to_string)
            .collect();
        let more = if others.len() > MAX_LINES {
            " and more"
        } else {
            ""
        };
        subject = format!(
            "also on line{} {}{more}",
            if others.len() > 1 { "s" } else { "" },
            lines.join(", ")
        );
    }
    let place = format!("{}:{}: {subject}", found.file, found.line);
    page.cells(&[(Tone::Strong, &place)]);
    let mut told = Vec::new();
    for (names, answer) in wording::distinct(checked) {
        page.toned(
            answer.status().into(),
            &format!("  {names}: "),
            &wording::headline(answer),
        );
        // Nobody needs to be told why it works.
        if !answer.is_moot && (answer.outcome != Some(Outcome::Issued) || answer.grade.is_some()) {
            reason(page, answer, &mut told);
        }
    }
    for (title, warning) in wording::warnings(checked) {
        page.toned(Tone::Doubtful, "  ", &title);
        page.field(
            "Why:",
            &format!("Line {}: {}", warning.line, warning.message),
        );
        page.field("Fix:", warning.fix.as_deref().unwrap_or_default());
    }
}

/// `told` holds the reasons that are already on the page.
fn reason<'a>(page: &mut Page, answer: &'a Prediction, told: &mut Vec<&'a Reason>) {
    let at_fault =
        |answer: &Prediction| answer.status() == Status::Failed && answer.upstream.is_none();
    let placed = |answer: &Prediction| match at_fault(answer) {
        true => format!("Line {}: {}", answer.note.line, answer.note.message),
        false => answer.note.message.clone(),
    };
    page.field("Why:", &placed(answer));
    // What upstream objects to is the likelier cause, and has the likelier fix.
    let objection = (answer.upstream.as_deref())
        .filter(|upstream| at_fault(upstream) && !told.contains(&&upstream.note));
    let note = &objection.unwrap_or(answer).note;
    told.push(note);
    if let Some(upstream) = objection {
        page.field("", &format!("Upstream: {}", placed(upstream)));
    }
    page.field("Fix:", note.fix.as_deref().unwrap_or_default());
    if answer.grade.is_some() {
        page.field("Source:", answer.source.as_deref().unwrap_or_default());
    }
}
