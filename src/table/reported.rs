//! The columns of reports, measured or simulated.

use std::collections::{BTreeSet, HashSet};

use jiff::Timestamp;

use super::column::{CaseRow, Column, ELSEWHERE, Home, NO_DATA, Pools, quotation, row_of, tidy};
use super::results;
use crate::knowledge::{Answer, Known, lookup};
use crate::model::{CaseRequest, Lie, Outcome, Requester, words};
use crate::report::{CaseResult, Report};
use crate::suite::{Catalog, Standard};

/// By section and version, and then by content, so that the order of arguments leaves no trace.
pub(super) fn in_order(reports: &[Report]) -> Vec<&Report> {
    let key = |report: &Report| {
        let version = &report.cluster.version;
        let numbers: Vec<Option<u64>> = version
            .split(['.', '-', '+'])
            .map(|part| part.parse().ok())
            .collect();
        let kind = (Home::of(report), report.cluster.simulation.clone());
        (
            kind,
            report.minor(),
            numbers,
            report.label.clone(),
            report.run.started.clone(),
        )
    };
    let mut sorted: Vec<_> = reports.iter().collect();
    sorted.sort_by(|a, b| {
        key(a)
            .cmp(&key(b))
            .then_with(|| a.to_json().cmp(&b.to_json()))
    });
    sorted
}

/// One column a report, each with a heading of its own.
pub(super) fn columns(
    reports: &[&Report],
    standard: Option<&Standard>,
    catalog: &Catalog,
    rows: &[CaseRow],
    pools: &mut Pools,
) -> Vec<Column> {
    let mut columns = Vec::<Column>::new();
    for (index, report) in reports.iter().enumerate() {
        let before = columns
            .last()
            .map(|last| (reports[index - 1], &last.cells[..]));
        let cells = results::cells(report, before, catalog, rows, pools);
        columns.push(column(report, standard, catalog, rows, cells, pools));
    }
    let heading = |column: &Column| (column.name.clone(), column.versions.clone());
    let short: Vec<_> = columns.iter().map(heading).collect();
    let mut taken = HashSet::new();
    for (column, own) in columns.iter_mut().zip(&short) {
        if short.iter().filter(|other| *other == own).count() > 1 {
            column.versions = column.server.clone().unwrap_or_default();
        }
        let mut number = 1;
        while !taken.insert(heading(column)) {
            number += 1;
            column.name = format!("{} ({number})", own.0);
        }
    }
    columns
}

fn column(
    report: &Report,
    standard: Option<&Standard>,
    catalog: &Catalog,
    rows: &[CaseRow],
    cells: Vec<usize>,
    pools: &mut Pools,
) -> Column {
    let (home, minor) = (Home::of(report), report.minor());
    let label = report
        .label
        .as_deref()
        .map(tidy)
        .filter(|label| !label.is_empty());
    let (kind, name) = match &home {
        Home::Simulations => {
            let kind = tidy(&format!(
                "simulated {}",
                report.cluster.simulation.as_deref().unwrap_or_default()
            ));
            let name = label
                .as_ref()
                .map_or(kind.clone(), |label| format!("{label} ({kind})"));
            (kind, name)
        }
        _ => (
            home.name(),
            label.clone().unwrap_or_else(|| home.title(catalog)),
        ),
    };
    let answer = |purpose| {
        let Some(answer) = Answer::measured(catalog, purpose, report) else {
            return NO_DATA;
        };
        let cell =
            |case: &CaseRequest| &pools.cells[row_of(rows, case).map_or(NO_DATA, |row| cells[row])];
        let all = answer
            .candidates
            .iter()
            .flat_map(|(case, _)| cell(case).contradicts.clone());
        let contradicts = Vec::from_iter(all.collect::<BTreeSet<_>>());
        pools.answer(
            &answer,
            rows,
            cell(answer.deciding().0).reasons.clone(),
            contradicts,
        )
    };
    let (origin, target) = (report.cluster.origin.as_ref(), lookup::target(report));
    let deviations = origin.iter().flat_map(|origin| &origin.deviations);
    let gaps = gaps(report, standard);
    let scope = gaps.is_empty().then(|| match standard {
        Some(_) => "the whole standard suite".to_owned(),
        None => words::count(report.results.len(), "case"),
    });
    Column {
        answers: catalog.purposes.iter().map(answer).collect(),
        id: format!("{kind} {minor} {}", label.unwrap_or_default()),
        name,
        versions: minor.to_string(),
        evidence: lookup::evidence(report),
        server: Some(tidy(&report.cluster.version)),
        date: Some(date(report).unwrap_or_else(|| "undated".to_owned())),
        gaps,
        scope,
        origin: origin.map(|origin| quotation(&origin.to_string())),
        deviations: deviations.map(|text| quotation(text)).collect(),
        reproducible: target.is_some(),
        target: target.unwrap_or_else(|| ELSEWHERE.to_owned()),
        cells,
        home,
        minors: vec![minor],
    }
}

/// The day of the run, in UTC.
pub(super) fn date(report: &Report) -> Option<String> {
    let started: Timestamp = report.run.started.parse().ok()?;
    Some(started.strftime("%Y-%m-%d").to_string())
}

/// Each way in which a report falls short of a finished run of the `standard` suite, in the
/// revision that it ran. Without a suite, any selection will do.
pub(super) fn gaps(report: &Report, standard: Option<&Standard>) -> Vec<String> {
    let standard = standard.map_or(Vec::new(), |suite| suite.at(report.run.suite_revision));
    let cases = |test: fn(&CaseResult) -> bool, what: &str| {
        let count = report.results.iter().filter(|result| test(result)).count();
        (count > 0).then(|| format!("{} {what}", words::count(count, "case")))
    };
    let is_held =
        |case: &&&CaseRequest| Known::in_report(report, &case.id, &case.request).is_some();
    let held = standard.iter().filter(is_held).count();
    [
        (!report.run.complete).then(|| "the run did not finish".to_owned()),
        (held < standard.len())
            .then(|| format!("it holds {held} of the {} standard cases", standard.len())),
        cases(
            |result| result.outcome == Outcome::Error,
            "ended in an error",
        ),
        cases(
            |result| result.outcome == Outcome::Skipped && is_routine(result),
            "got skipped",
        ),
        cases(
            |result| result.outcome == Outcome::Admitted && is_routine(result),
            "had only a dry run",
        ),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// Whether a whole run stores the request on any cluster. `run` needs no further consent for it;
/// a profile lacks only a lie that the cluster keeps a node from preparing.
fn is_routine(CaseResult { request, .. }: &CaseResult) -> bool {
    match request.profile {
        Some(_) => request.lie != Some(Lie::NodeStatus),
        None => {
            request.requester == Requester::Runner
                && request.is_harmless()
                && !request.is_only_validated()
        }
    }
}
