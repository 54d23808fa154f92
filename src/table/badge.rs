//! What a column's badge says. It counts answers and names their evidence; it gives no grade.

use std::collections::HashSet;

use strum::VariantArray;

use super::column::{Column, Pools, slug, unique};
use super::controllers::{Controller, Grid};
use crate::knowledge::{Support, lookup};
use crate::model::{CaseRequest, Evidence, Outcome, Profile, words};
use crate::suite::{Candidate, Catalog, Purpose};

/// The words of one column's badge.
#[derive(Debug)]
pub(crate) struct Badge {
    /// The id of its column.
    pub(crate) column: String,
    /// Unlike every other's. It has only `a-z`, digits, dots and hyphens.
    pub(crate) file: String,
    /// `k3s 1.35 certificates`.
    pub(crate) subject: String,
    /// `6 yes, 1 partly`, or the verdict on a signer or an approver.
    pub(crate) tally: String,
    /// `measured 2026-12-26`, and whether the report is incomplete.
    pub(crate) basis: String,
    pub(crate) evidence: Evidence,
    pub(crate) incomplete: bool,
    /// What is counted, or which program was tested and how; a line each.
    pub(crate) details: Vec<String>,
}

/// One for each column of either table. `asked` are the cases that purposes name.
pub(super) fn all(
    columns: &[Column],
    grids: &[Grid],
    pools: &Pools,
    asked: &[CaseRequest],
    catalog: &Catalog,
) -> Vec<Badge> {
    let of_cluster = |column| Badge::of_cluster(column, pools, asked, catalog);
    let mut badges: Vec<_> = columns.iter().map(of_cluster).collect();
    let mut taken: HashSet<_> = columns.iter().map(|column| column.id.clone()).collect();
    for grid in grids {
        let of_controller = |column| Badge::of_controller(column, grid.profile, &mut taken);
        badges.extend(grid.columns.iter().map(of_controller));
    }
    badges
}

impl Badge {
    fn of_cluster(
        column: &Column,
        pools: &Pools,
        asked: &[CaseRequest],
        catalog: &Catalog,
    ) -> Self {
        let counts =
            |purpose: &Purpose| !purpose.is_workload && !is_gone(purpose, column, asked, catalog);
        let answer = |(purpose, index): (&Purpose, &usize)| {
            let answer = &pools.answers[*index];
            // The badge names one kind of evidence, and must not lend it to another.
            let support = match answer.evidence == column.evidence {
                true => answer.support,
                false => Support::Unknown,
            };
            counts(purpose).then(|| (words::one_line(&purpose.title), support))
        };
        let answers: Vec<_> = std::iter::zip(&catalog.purposes, &column.answers)
            .filter_map(answer)
            .collect();
        let tally = Support::VARIANTS.iter().filter_map(|support| {
            let count = answers.iter().filter(|(_, own)| own == support).count();
            (count > 0).then(|| format!("{count} {support}"))
        });
        let line = |(title, support): &(String, Support)| format!("{title}: {support}");
        Self {
            column: column.id.clone(),
            file: format!("{}.svg", column.id),
            subject: format!("{} {} certificates", column.name, column.versions),
            tally: tally.collect::<Vec<_>>().join(", "),
            basis: basis(column.evidence, column.date.as_deref(), &column.gaps),
            evidence: column.evidence,
            incomplete: !column.gaps.is_empty(),
            details: answers.iter().map(line).collect(),
        }
    }

    /// Its file goes by its name, since its id changes when another report is added.
    fn of_controller(column: &Controller, profile: Profile, taken: &mut HashSet<String>) -> Self {
        let role = match profile {
            Profile::Approver => "approver",
            Profile::Signer => "signer",
            Profile::Pods => "pod signer",
        };
        let stem = unique(slug(&format!("{role} {}", column.name)), taken);
        Self {
            column: column.id.clone(),
            file: format!("{stem}.svg"),
            subject: format!("{} as {role}", column.name),
            tally: column.verdict.clone(),
            basis: basis(column.evidence, Some(&column.date), &column.gaps),
            evidence: column.evidence,
            incomplete: !column.gaps.is_empty(),
            details: column
                .origin
                .iter()
                .chain(&column.deviations)
                .cloned()
                .collect(),
        }
    }

    /// All that its picture says, as text.
    pub(crate) fn text(&self) -> String {
        format!("{}: {} ({})", self.subject, self.tally, self.basis)
    }
}

fn basis(evidence: Evidence, date: Option<&str>, gaps: &[String]) -> String {
    match (date, gaps) {
        (None, _) => format!("{evidence}, not measured"),
        (Some(date), []) => format!("{evidence} {date}"),
        (Some(date), _) => format!("{evidence} {date}, incomplete"),
    }
}

/// Whether no cluster of the column's version serves the API that the purpose needs.
fn is_gone(purpose: &Purpose, column: &Column, asked: &[CaseRequest], catalog: &Catalog) -> bool {
    let case = |candidate: &Candidate| asked.iter().find(|case| case.id == candidate.id());
    purpose.candidates.iter().filter_map(case).all(|case| {
        let rules = lookup::documented(catalog, None, &case.request, column.minors[0]);
        matches!(rules.outcome(), Some(([Outcome::Unavailable], _)))
    })
}
