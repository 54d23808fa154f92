//! The columns of documented distributions.

use std::collections::{BTreeMap, BTreeSet};

use super::cell::Cell;
use super::column::{CaseRow, Column, ELSEWHERE, Home, NO_DATA, Pools};
use super::overview::version_ranges;
use super::turns::Turns;
use crate::knowledge::{Answer, Known, Observation, diagnosis, fitness, lookup};
use crate::model::{Evidence, Minor, Outcome, Request};
use crate::rules::{Distribution, NEWEST, OLDEST, Rule, Scope};
use crate::suite::{Candidate, Catalog, Purpose};

/// A column for each distribution and each run of versions in which its rules say the same.
pub(super) fn columns(catalog: &Catalog, rows: &[CaseRow], pools: &mut Pools) -> Vec<Column> {
    let mut columns = Vec::<Column>::new();
    // Most rows are settled by the version alone, and so alike for every distribution.
    let by_version = settled(catalog, rows, pools);
    for distribution in &catalog.distributions {
        let starts = turning_points(distribution.rules.iter());
        let (mut cells, mut answers) = (Vec::new(), Vec::new());
        for (index, &first) in starts.iter().enumerate() {
            let end = starts.get(index + 1).map_or(NEWEST.0 + 1, |next| next.0);
            let minors = (first.0..end).map(Minor).collect();
            let settled = &by_version[&first];
            cells = cells_from(catalog, distribution, first, rows, settled, &cells, pools);
            // Nothing is known of the distribution then but its version.
            if cells == *settled {
                answers.clear();
                continue;
            }
            answers = answers_from(catalog, distribution, first, rows, &answers, pools);
            let next = column(
                catalog,
                distribution,
                minors,
                cells.clone(),
                answers.clone(),
            );
            match columns.last_mut() {
                Some(last)
                    if (&last.home, &last.cells, &last.answers)
                        == (&next.home, &next.cells, &next.answers) =>
                {
                    last.minors.extend(next.minors);
                }
                _ => columns.push(next),
            }
        }
    }
    for column in &mut columns {
        column.versions = version_ranges(&column.minors, Evidence::Documented);
    }
    columns
}

/// For each version, the cells that follow from it alone.
fn settled(catalog: &Catalog, rows: &[CaseRow], pools: &mut Pools) -> BTreeMap<Minor, Vec<usize>> {
    let is_universal = |rule: &&Rule| rule.holds_for == Some(Scope::EveryDistribution);
    let mut all = BTreeMap::<Minor, Vec<usize>>::new();
    for version in (OLDEST.0..=NEWEST.0).map(Minor) {
        let last = Minor(version.0 - 1);
        let turns = Turns::between(catalog.rules.iter().filter(is_universal), [last, version]);
        let cell = |(index, CaseRow { request, .. }): (usize, &CaseRow)| match all.get(&last) {
            Some(before) if !turns.touch(request) => before[index],
            _ => cell(catalog, None, request, version, pools),
        };
        let cells = rows.iter().enumerate().map(cell).collect();
        all.insert(version, cells);
    }
    all
}

/// The distribution's cells from the version `first` on. `before` are those of the version before,
/// if there is one.
fn cells_from(
    catalog: &Catalog,
    distribution: &Distribution,
    first: Minor,
    rows: &[CaseRow],
    settled: &[usize],
    before: &[usize],
    pools: &mut Pools,
) -> Vec<usize> {
    let turns = Turns::between(&distribution.rules, [Minor(first.0 - 1), first]);
    let cell = |(index, CaseRow { request, .. }): (usize, &CaseRow)| match (
        settled[index],
        before.get(index),
    ) {
        (NO_DATA, Some(kept)) if !turns.touch(request) => *kept,
        (NO_DATA, _) => cell(catalog, Some(distribution), request, first, pools),
        (settled, _) => settled,
    };
    rows.iter().enumerate().map(cell).collect()
}

/// The same for its answers.
fn answers_from(
    catalog: &Catalog,
    distribution: &Distribution,
    first: Minor,
    rows: &[CaseRow],
    before: &[usize],
    pools: &mut Pools,
) -> Vec<usize> {
    let turns = Turns::between(&distribution.rules, [Minor(first.0 - 1), first]);
    let asked = catalog.candidates().unwrap_or_default().iter();
    let touched: Vec<_> = asked.filter(|case| turns.touch(&case.request)).collect();
    let is_touched = |candidate: &Candidate| touched.iter().any(|case| case.id == candidate.id());
    let answer = |(index, purpose): (usize, &Purpose)| {
        if let Some(kept) = before.get(index)
            && !purpose.candidates.iter().any(is_touched)
        {
            return *kept;
        }
        let Some(answer) = Answer::documented(catalog, purpose, distribution, first) else {
            return NO_DATA;
        };
        let (case, fitness) = answer.deciding();
        let rules = fitness.rules.iter();
        let reasons = pools.reasons(rules.map(|rule| diagnosis::documented(rule, &case.request)));
        pools.answer(&answer, rows, reasons, Vec::new())
    };
    catalog.purposes.iter().enumerate().map(answer).collect()
}

/// The column for versions within which no rule starts or ends.
fn column(
    catalog: &Catalog,
    distribution: &Distribution,
    minors: Vec<Minor>,
    cells: Vec<usize>,
    answers: Vec<usize>,
) -> Column {
    let home = Home::Distribution(distribution.name.clone());
    Column {
        id: format!("{} documented {}", distribution.name, minors[0]),
        name: home.title(catalog),
        versions: String::new(),
        evidence: Evidence::Documented,
        server: None,
        date: None,
        gaps: Vec::new(),
        scope: None,
        origin: None,
        deviations: Vec::new(),
        target: ELSEWHERE.to_owned(),
        reproducible: false,
        answers,
        cells,
        home,
        minors,
    }
}

fn cell(
    catalog: &Catalog,
    distribution: Option<&Distribution>,
    request: &Request,
    version: Minor,
    pools: &mut Pools,
) -> usize {
    let known = &Known::Rules(lookup::documented(catalog, distribution, request, version));
    let (outcomes, Some(rule)) = known.outcomes() else {
        return NO_DATA;
    };
    let may_be_issued = outcomes.contains(&Outcome::Issued);
    let mut stated = if may_be_issued {
        known.certificate(request)
    } else {
        Vec::new()
    };
    stated.retain(|(fact, _)| *fact != Observation::Mismatches(Vec::new()));
    let cited = [rule]
        .into_iter()
        .chain(stated.iter().filter_map(|(_, rule)| *rule));
    let cell = Cell {
        evidence: Evidence::Documented,
        outcomes: outcomes.to_vec(),
        but: may_be_issued
            .then(|| fitness::caveat(known, request))
            .flatten(),
        facts: stated
            .iter()
            .map(|one| fitness::hedged(&fitness::described(one), one.1))
            .collect(),
        reasons: pools.reasons(cited.map(|rule| diagnosis::documented(rule, request))),
        ..Cell::default()
    };
    pools.cells.insert_full(cell).0
}

/// The oldest version, and each in which some rule starts or stops holding.
fn turning_points<'a>(rules: impl Iterator<Item = &'a Rule>) -> Vec<Minor> {
    let after = |until: Minor| Minor(until.0.saturating_add(1));
    let points = rules
        .flat_map(|rule| [rule.since, rule.until.map(after)])
        .flatten();
    let known = points.filter(|minor| (OLDEST..=NEWEST).contains(minor));
    known
        .chain([OLDEST])
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect()
}
