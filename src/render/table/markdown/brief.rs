//! One small table for a README, in Markdown that also reads well as text.

use textwrap::core::display_width;

use crate::knowledge::Support;
use crate::model::{Evidence, words};
use crate::render::markdown::escaped;
use crate::table::{AnswerCell, Section, Span, Table};

/// The purposes that it has room for, each with a heading that is shorter than its title.
const PURPOSES: [(&str, &str); 4] = [
    ("user", "User login"),
    ("webhook", "Webhook TLS"),
    ("short-lifetime", "Short-lived"),
    ("bootstrap", "Node join"),
];
const MAX_ROWS: usize = 14;
const LONGEST_NAME: usize = 32;
const WIDTH: usize = 100;

/// A row for each report, and for each common distribution that has none. It links to the `whole` table.
pub(crate) fn brief(table: &Table, whole: &str) -> String {
    let row_of = |name| table.purposes.iter().position(|row| row.name == name);
    let purposes = PURPOSES.iter();
    let (purposes, headings): (Vec<usize>, Vec<&str>) = purposes
        .filter_map(|(name, heading)| Some((row_of(*name)?, *heading)))
        .unzip();
    let answers = |span: &Span| {
        let column = span.newest(&table.columns);
        let all = purposes.iter().map(|row| table.answer(column, *row));
        all.collect::<Vec<_>>()
    };
    let (spans, left_out) = chosen(table);

    let header = ["Cluster", "Evidence"].into_iter().chain(headings);
    let mut rows = vec![Vec::from_iter(header.map(str::to_owned))];
    for span in &spans {
        let name = words::shorten(&span.name, LONGEST_NAME);
        let warning = if span.partial { " ⚠" } else { "" };
        let mut row = vec![
            escaped(&format!("{name} {}", span.versions)),
            format!("{}{warning}", span.evidence),
        ];
        row.extend(answers(span).into_iter().map(word));
        rows.push(row);
    }

    let shown: Vec<_> = spans.iter().flat_map(|span| answers(span)).collect();
    let has = |support| shown.iter().any(|answer| answer.support == support);
    let rests_on = |evidence| spans.iter().any(|span| span.evidence == evidence);
    let more = format!("{} left out.", words::count(left_out, "more cluster"));
    let link = format!("[The whole table]({whole}) has the rest, and the reason for each answer.");
    let legend = [
        (
            true,
            "Yes: the cluster's certificates API issues a certificate that works for this.",
        ),
        (
            rests_on(Evidence::Documented),
            "Documented: from public sources, not measured.",
        ),
        (
            rests_on(Evidence::Simulated),
            "Simulated: a local imitation, not the real product.",
        ),
        (has(Support::Partly), "Partly: only by a workaround."),
        (has(Support::Depends), "Depends: not in every setup."),
        (has(Support::Unknown), "?: unknown."),
        (
            shown.iter().any(|answer| !answer.contradicts.is_empty()),
            "≠: the documentation says otherwise.",
        ),
        (
            spans.iter().any(|span| span.partial),
            "⚠ incomplete: only part of a run.",
        ),
        (left_out > 0, &more),
    ];
    let legend = legend.into_iter().filter(|(applies, _)| *applies);
    let legend: Vec<_> = legend.map(|(_, sentence)| sentence).collect();
    let legend = textwrap::fill(&legend.join(" "), WIDTH);
    format!("{}\n{legend}\n{link}\n", aligned(&rows))
}

/// The spans that get a row, and how many reports there was no room for.
fn chosen(table: &Table) -> (Vec<&Span>, usize) {
    let is_documented = |span: &Span| span.evidence == Evidence::Documented;
    let is_wanted = |(section, span): &(&Section, &Span)| match is_documented(span) {
        true => span.current && section.is_common() && !section.is_measured(),
        false => !span.older,
    };
    let wanted = table.first_view().filter(is_wanted);
    let mut spans: Vec<_> = wanted.map(|(_, span)| span).collect();
    let left_out = spans.len().saturating_sub(MAX_ROWS);
    for _ in 0..left_out {
        if let Some(last) = spans.iter().rposition(|span| !is_documented(span)) {
            spans.remove(last);
        }
    }
    (spans, left_out)
}

fn word(answer: &AnswerCell) -> String {
    let word = match answer.support {
        Support::Unknown => "?".to_owned(),
        support => support.to_string(),
    };
    match answer.contradicts.is_empty() {
        true => word,
        false => word + " ≠",
    }
}

/// The first of `rows` is the header.
fn aligned(rows: &[Vec<String>]) -> String {
    let width = |column: usize| rows.iter().map(|row| display_width(&row[column])).max();
    let widths: Vec<_> = (0..rows[0].len()).filter_map(width).collect();
    let rule = widths.iter().map(|width| "-".repeat(*width)).collect();
    let line = |row: &Vec<String>| {
        let padded = std::iter::zip(row, &widths)
            .map(|(cell, width)| format!("| {cell}{} ", " ".repeat(width - display_width(cell))));
        padded.collect::<String>() + "|\n"
    };
    let all = [&rows[0], &rule].into_iter().chain(&rows[1..]);
    all.map(line).collect()
}
