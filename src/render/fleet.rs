//! The table at the end of a run on several clusters: one row a cluster, one column a purpose.

use super::page::{Detail, Page};
use super::screen::{Screen, Tone};
use super::summary::{Headline, opening};
use super::text::Claim;
use crate::assessment::Status;
use crate::judge::Judgement;
use crate::knowledge::{Answer, Support};
use crate::model::words::{count, excerpt, one_line};
use crate::suite::Purpose;

/// What is kept of one cluster once its report is written.
pub(crate) struct Row {
    name: String,
    title: String,
    answers: Vec<(String, Support)>,
    /// The purposes for which this cluster needs a column.
    shown: Vec<String>,
    verdict: String,
    claim: Claim,
    has_sent: bool,
    /// What went wrong on our side, if anything did.
    failure: Option<String>,
}

impl Row {
    pub(crate) fn of(name: &str, judgement: &Judgement, detail: Detail) -> Self {
        let is_shown =
            |answer: &&Answer| detail == Detail::Full || !judgement.usual().rules_out(answer);
        let headline = Headline::of(judgement);
        Self {
            name: name.to_owned(),
            title: headline.cluster.clone(),
            answers: judgement
                .answers
                .iter()
                .map(|answer| (answer.purpose.name.clone(), answer.support))
                .collect(),
            shown: (judgement.answers.iter().filter(is_shown))
                .map(|answer| answer.purpose.name.clone())
                .collect(),
            verdict: headline.verdict(),
            claim: headline.claim,
            has_sent: headline.has_sent,
            failure: None,
        }
    }

    /// A cluster that gave no report.
    pub(crate) fn untested(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            title: "-".to_owned(),
            answers: Vec::new(),
            shown: Vec::new(),
            verdict: "not tested".to_owned(),
            claim: Claim::UNKNOWN,
            has_sent: false,
            failure: None,
        }
    }

    /// Adds why the cluster was not tested, or why its results were not delivered.
    pub(crate) fn failed(self, why: &str) -> Self {
        Self {
            claim: Claim::UNKNOWN,
            failure: Some(excerpt(why, 400)),
            ..self
        }
    }

    fn works(&self, purpose: &Purpose) -> Option<Support> {
        self.answers
            .iter()
            .find(|(name, _)| *name == purpose.name)
            .map(|(_, works)| *works)
    }
}

/// `failure` is what fails the command though no cluster is to blame.
pub(crate) fn table(rows: &[Row], purposes: &[Purpose], failure: Option<&str>) -> Screen {
    let asked = |purpose: &&Purpose| {
        !purpose.is_workload && rows.iter().any(|row| row.shown.contains(&purpose.name))
    };
    let columns: Vec<_> = purposes.iter().filter(asked).collect();
    let numbers = (1..=columns.len()).map(|number| format!("[{number}]"));
    let head = ["Target".to_owned(), "Cluster".to_owned()].into_iter();
    let head = head.chain(numbers.clone()).chain(["Verdict".to_owned()]);
    let mut lines = vec![Vec::from_iter(head.map(|cell| (Tone::Strong, cell)))];
    for row in rows {
        let answers = columns.iter().map(|purpose| match row.works(purpose) {
            Some(works) => (works.into(), works.to_string()),
            None => (Tone::Plain, "-".to_owned()),
        });
        let names = [&row.name, &row.title].map(|name| (Tone::Plain, one_line(name)));
        let verdict = (row.claim.status().into(), row.verdict.clone());
        lines.push(names.into_iter().chain(answers).chain([verdict]).collect());
    }
    for column in 0..lines[0].len() {
        let widths = lines.iter().map(|line| line[column].1.chars().count());
        let width = widths.max().unwrap_or(0);
        for (_, cell) in lines.iter_mut().map(|line| &mut line[column]) {
            *cell = format!("{cell:<width$}  ");
        }
    }

    let mut page = Page::default();
    let claims = rows.iter().map(|row| row.claim).reduce(Claim::and);
    let claim = claims
        .filter(|_| failure.is_none())
        .unwrap_or(Claim::UNKNOWN);
    let opening = opening(claim.status(), rows.iter().any(|row| row.has_sent));
    page.first_line(claim, &format!("{opening}. {}", totals(rows)));
    failure.iter().for_each(|why| page.wrapped("  - ", why));
    for row in rows {
        row.failure
            .iter()
            .for_each(|why| page.wrapped("  - ", &format!("{}: {why}", row.name)));
    }
    page.line("");
    for line in &lines {
        let cells = line.iter().map(|(tone, cell)| (*tone, cell.as_str()));
        page.cells(&Vec::from_iter(cells));
    }
    if !columns.is_empty() {
        page.line("");
    }
    for (number, purpose) in numbers.zip(columns) {
        page.wrapped(&format!("{number} "), &purpose.title);
    }
    page.finish()
}

fn totals(rows: &[Row]) -> String {
    let kinds = [
        "as expected",
        "not as expected",
        "not fully tested",
        "with nothing to send",
    ];
    let kind = |row: &Row| match row.claim.status() {
        Status::Passed(_) if row.has_sent => kinds[0],
        Status::Failed => kinds[1],
        Status::Unknown => kinds[2],
        Status::Passed(_) => kinds[3],
    };
    let counted = kinds.into_iter().filter_map(|words| {
        let number = rows.iter().filter(|row| kind(row) == words).count();
        (number > 0).then(|| format!("{number} {words}"))
    });
    format!(
        "{}: {}",
        count(rows.len(), "target"),
        counted.collect::<Vec<_>>().join(", ")
    )
}
