//! A diff as text, and as Markdown for a pull request comment.

use std::fmt::Write;

use super::markdown::escaped;
use super::page::{Detail, Page, plain_title, seen, title_says_what_changed};
use super::screen::{Screen, Tone};
use crate::judge::{Diff, Finding, PurposeChange};
use crate::knowledge::Direction;
use crate::model::words::{count, one_line};

/// The most causes that are shown under one heading. JSON has them all.
const MAX_SHOWN: usize = 8;

const HEADINGS: [(Direction, &str); 3] = [
    (Direction::Regression, "Stopped working"),
    (Direction::Improvement, "Started working"),
    (Direction::Sideways, "Changed, for neither better nor worse"),
];

const UNPAIRED: &str = "Not compared: only one folder has it.";

/// A file's name, the diff of its two reports, and the command that runs a case again.
type Pair<'a> = (&'a str, &'a Diff, Option<&'a str>);

pub(crate) fn text(diff: &Diff, rerun: Option<&str>) -> Screen {
    let mut page = Page::default();
    whole(&mut page, diff, rerun);
    page.finish()
}

pub(crate) fn folders_text<'a>(
    pairs: impl Iterator<Item = Pair<'a>>,
    unpaired: &[String],
) -> Screen {
    let mut page = Page::default();
    for (name, diff, rerun) in pairs {
        page.toned(Tone::Strong, "== ", name);
        whole(&mut page, diff, rerun);
        page.line("");
    }
    for name in unpaired {
        page.toned(Tone::Strong, "== ", name);
        page.toned(Tone::Doubtful, "", UNPAIRED);
        page.line("");
    }
    page.finish()
}

pub(crate) fn folders_markdown<'a>(
    pairs: impl Iterator<Item = Pair<'a>>,
    unpaired: &[String],
) -> String {
    let pairs = pairs.map(|(name, diff, rerun)| (name, markdown(diff, rerun)));
    let alone = unpaired
        .iter()
        .map(|name| (name.as_str(), format!("{UNPAIRED}\n")));
    let section = |(name, body): (&str, String)| format!("## {}\n\n{body}\n", escaped(name));
    pairs.map(section).chain(alone.map(section)).collect()
}

fn whole(page: &mut Page, diff: &Diff, rerun: Option<&str>) {
    let (old, new) = (plain_title(&diff.old), plain_title(&diff.new));
    let headline = one_line(&format!("{old} -> {new}: {}", verdict(diff)));
    page.cells(&[(diff.status().into(), &headline)]);
    changes(page, diff, rerun);
}

/// Everything below the first line.
pub(super) fn changes(page: &mut Page, diff: &Diff, rerun: Option<&str>) {
    for (direction, heading) in HEADINGS {
        let causes: Vec<_> = diff.with(direction).collect();
        let purposes: Vec<_> = diff
            .purposes
            .iter()
            .filter(|change| change.direction == direction)
            .collect();
        if causes.is_empty() && purposes.is_empty() {
            continue;
        }
        page.heading(heading);
        page.some(&causes, MAX_SHOWN, |page, cause| match direction {
            Direction::Regression => page.old_finding(Tone::Bad, cause, "", rerun, Detail::Full),
            _ if title_says_what_changed(cause) => page.brief(cause, ""),
            _ => page.brief(cause, &format!(": {}", seen(cause))),
        });
        for change in purposes {
            page.wrapped("  > ", &purpose(change));
            page.field("Fix:", change.fix.as_deref().unwrap_or_default());
        }
    }
    if !diff.not_compared.is_empty() {
        page.heading("Not compared");
        gaps(diff).for_each(|gap| page.wrapped("  - ", &gap));
    }
}

pub(crate) fn markdown(diff: &Diff, rerun: Option<&str>) -> String {
    let mut text = format!(
        "### csrprobe: {} → {}\n\n**{}.**\n",
        escaped(&plain_title(&diff.old)),
        escaped(&plain_title(&diff.new)),
        escaped(&verdict(diff))
    );
    for (direction, heading) in HEADINGS {
        let purposes = diff
            .purposes
            .iter()
            .filter(|change| change.direction == direction)
            .map(|change| {
                let fix = change
                    .fix
                    .as_ref()
                    .map(|fix| format!("  - Fix: {}\n", escaped(fix)))
                    .unwrap_or_default();
                format!("- {}\n{fix}", escaped(&purpose(change)))
            });
        let more = diff
            .with(direction)
            .count()
            .checked_sub(MAX_SHOWN * 2)
            .filter(|more| *more > 0);
        let causes = diff
            .with(direction)
            .take(MAX_SHOWN * 2)
            .map(|finding| cause(finding, rerun))
            .chain(more.map(|more| format!("- and {more} more\n")));
        let list: String = causes.chain(purposes).collect();
        match direction {
            _ if list.is_empty() => Ok(()),
            Direction::Sideways => {
                write!(
                    text,
                    "\n<details><summary>{heading}</summary>\n\n{list}\n</details>\n"
                )
            }
            _ => write!(text, "\n#### {heading}\n\n{list}"),
        }
        .ok();
    }
    if !diff.not_compared.is_empty() {
        text += "\n#### Not compared\n\n";
        text.extend(gaps(diff).map(|gap| format!("- {}\n", escaped(&gap))));
    }
    text
}

fn cause(finding: &Finding<Direction>, rerun: Option<&str>) -> String {
    let (headline, cases) = (
        escaped(&finding.cause.title),
        count(finding.cases.len(), "case"),
    );
    if finding.kind != Direction::Regression {
        return format!("- {headline} ({cases}: {})\n", escaped(&seen(finding)));
    }
    let words = finding.words.iter().map(|words| ("Detail", words));
    let fixes = finding
        .cause
        .fix
        .iter()
        .chain(&finding.commands)
        .map(|fix| ("Fix", fix));
    let fields = words
        .chain([("Why", &finding.cause.meaning)])
        .chain(fixes)
        .filter(|(_, text)| !text.is_empty());
    let fields: String = fields
        .map(|(label, text)| format!("  - {label}: {}\n", escaped(text)))
        .collect();
    let source = finding
        .cause
        .source
        .iter()
        .map(|source| format!("  - Source: {}\n", super::markdown::link("link", source)));
    let rerun = finding.cases.iter().take(1).map(|id| {
        match rerun.filter(|rerun| !rerun.contains(['`', '\n'])) {
            Some(rerun) => format!("  - Rerun: `{rerun} --only {id}`\n"),
            None => format!("  - Case: `{id}`\n"),
        }
    });
    format!(
        "- **{headline}** ({cases}: {})\n{fields}{}",
        escaped(&seen(finding)),
        source.chain(rerun).collect::<String>()
    )
}

fn verdict(diff: &Diff) -> String {
    let regressions = diff.with(Direction::Regression).count();
    let found = match regressions {
        _ if diff.compared == 0 => return "nothing can be compared".to_owned(),
        0 if diff.changes.is_empty() => "no change".to_owned(),
        0 => "no regression".to_owned(),
        _ => count(regressions, "regression"),
    };
    let caveat = if diff.complete {
        ""
    } else {
        "; a run is incomplete or has errors"
    };
    format!(
        "{found} in the {} compared{caveat}",
        count(diff.compared, "case")
    )
}

fn purpose(change: &PurposeChange) -> String {
    let PurposeChange {
        title,
        old,
        new,
        why,
        ..
    } = change;
    let why = if why.is_empty() {
        String::new()
    } else {
        format!(" ({why})")
    };
    if old == new {
        format!("{title}: now works another way{why}")
    } else {
        format!("{title}: {old} -> {new}{why}")
    }
}

fn gaps(diff: &Diff) -> impl Iterator<Item = String> {
    diff.not_compared.iter().map(|(gap, ids)| {
        let more = if ids.len() > 3 { ", ..." } else { "" };
        format!(
            "{}, {gap}: {}{more}",
            count(ids.len(), "case"),
            ids[..ids.len().min(3)].join(", ")
        )
    })
}
