//! The answers as marks on lines, which is how CI systems show them.

use super::wording::{self, Results};
use crate::check::{Checked, Reason};
use crate::judge::Status;
use crate::model::words;

#[derive(Clone, Copy)]
pub(super) enum Level {
    /// It would not be issued.
    Error,
    /// It could not be predicted, or has a flaw.
    Warning,
    /// It is well, if what is assumed holds.
    Note,
}

pub(super) struct Annotation<'a> {
    /// With `/`, and without a leading `./`.
    pub(super) file: String,
    pub(super) line: usize,
    pub(super) level: Level,
    pub(super) cause: &'a str,
    pub(super) title: String,
    /// The name, the reason and the fix, each on a line.
    pub(super) message: String,
    pub(super) source: Option<&'a str>,
}

/// A request that is simply issued gets none.
pub(super) fn all<'a>(results: &'a Results) -> Vec<Annotation<'a>> {
    results.checked.iter().flat_map(of_request).collect()
}

fn of_request<'a>(checked: &'a Checked) -> Vec<Annotation<'a>> {
    let file = checked.found.file.replace(std::path::MAIN_SEPARATOR, "/");
    let annotation = |level, title: String, reason: &'a Reason, source| {
        let subject = Some(wording::subject(checked.found)).filter(|it| !it.is_empty());
        let first = subject.map_or(title.clone(), |subject| format!("{subject}: {title}"));
        let fix = reason.fix.iter().map(|fix| format!("Fix: {fix}"));
        let lines = [first, reason.message.clone()].into_iter().chain(fix);
        Annotation {
            file: file.trim_start_matches("./").to_owned(),
            line: reason.line,
            level,
            cause: &reason.cause,
            title: words::one_line(&title),
            message: lines
                .map(|line| words::one_line(&line))
                .collect::<Vec<_>>()
                .join("\n"),
            source,
        }
    };
    let answers = wording::distinct(checked)
        .into_iter()
        .filter_map(|(names, answer)| {
            let level = match answer.status() {
                Status::Failed => Level::Error,
                Status::Unknown => Level::Warning,
                Status::Passed if answer.assumes.is_empty() => return None,
                Status::Passed => Level::Note,
            };
            let title = format!("{names}: {}", wording::headline(answer));
            Some(annotation(
                level,
                title,
                &answer.note,
                answer.source.as_deref(),
            ))
        });
    let warnings = wording::warnings(checked).into_iter();
    let warnings =
        warnings.map(|(title, warning)| annotation(Level::Warning, title, warning, None));
    answers.chain(warnings).collect()
}
