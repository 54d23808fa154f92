//! The table at the end of a run on several clusters: one row a cluster, one column a purpose.

use super::page::Page;
use crate::judge::{Judgement, Works};
use crate::model::words::{one_line, shorten};
use crate::suite::Purpose;

/// What is kept of one cluster once its report is written.
pub(crate) struct Row {
    name: String,
    title: String,
    answers: Vec<(String, Works)>,
    verdict: String,
}

impl Row {
    pub(crate) fn of(name: &str, judgement: &Judgement) -> Self {
        Self {
            name: name.to_owned(),
            title: judgement.report.title(),
            answers: judgement
                .answers
                .iter()
                .map(|answer| (answer.purpose.name.clone(), answer.works))
                .collect(),
            verdict: super::summary::verdict(judgement),
        }
    }

    pub(crate) fn untested(name: &str, why: &str) -> Self {
        let verdict = format!("not tested: {}", shorten(&one_line(why), 80));
        Self { name: name.to_owned(), title: "-".to_owned(), answers: Vec::new(), verdict }
    }

    fn works(&self, purpose: &Purpose) -> Option<Works> {
        self.answers.iter().find(|(name, _)| *name == purpose.name).map(|(_, works)| *works)
    }
}

pub(crate) fn table(rows: &[Row], purposes: &[Purpose]) -> String {
    let asked = |purpose: &&Purpose| {
        !purpose.is_workload && rows.iter().any(|row| row.works(purpose).is_some())
    };
    let columns: Vec<_> = purposes.iter().filter(asked).collect();
    let line = |name: &str, title: &str, answers: Vec<String>, verdict: &str| {
        [one_line(name), one_line(title)]
            .into_iter()
            .chain(answers)
            .chain([verdict.to_owned()])
            .collect::<Vec<_>>()
    };
    let letters: Vec<_> = (1..=columns.len()).map(|number| format!("[{number}]")).collect();
    let mut lines = vec![line("Target", "Cluster", letters.clone(), "Verdict")];
    for row in rows {
        let answers = columns
            .iter()
            .map(|purpose| row.works(purpose).map_or("-".to_owned(), |works| works.to_string()));
        lines.push(line(&row.name, &row.title, answers.collect(), &row.verdict));
    }

    let width =
        |column: usize| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..lines[0].len()).map(width).collect();
    let mut page = Page::default();
    for line in &lines {
        page.line(
            &std::iter::zip(line, &widths)
                .map(|(cell, width)| format!("{cell:<width$}  "))
                .collect::<String>(),
        );
    }
    let legend: Vec<_> = std::iter::zip(letters, columns)
        .map(|(letter, purpose)| format!("{letter} {}", purpose.title))
        .collect();
    if !legend.is_empty() {
        page.heading(&legend.join("; "));
    }
    page.finish()
}
