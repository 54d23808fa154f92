//! The compatibility table: the one model that every format renders. It lays out what
//! `knowledge` says, and is pure.
//!
//! Most cells repeat, so each distinct cell, answer and reason is stored once and named by its index.

mod badge;
mod cell;
mod column;
mod controllers;
mod documented;
mod order;
mod overview;
mod reported;
mod results;
mod timeline;
mod turns;
pub(crate) mod verify;

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

pub(crate) use self::badge::Badge;
pub(crate) use self::cell::{AnswerCell, Cell};
pub(crate) use self::column::Column;
use self::column::{CaseRow, Pools, row_of, slug, unique};
pub(crate) use self::controllers::{Controller, Grid, Mark, Seen};
use self::order::Order;
pub(crate) use self::overview::{Section, Span};
pub(crate) use self::timeline::Change;
use crate::knowledge::Cause;
use crate::model::{CaseRequest, Request};
use crate::report::Report;
use crate::suite::{Catalog, Purpose, Standard};

/// What is known of every request and purpose, on every cluster.
#[derive(Debug, Serialize)]
pub(crate) struct Table {
    /// The version of the JSON form.
    schema: u32,
    /// Whether it shows the given reports alone.
    pub(crate) only_reports: bool,
    /// The rows of the first view: purposes, then workloads.
    pub(crate) purposes: Vec<PurposeRow>,
    /// The rows of the full matrix, by id.
    pub(crate) cases: Vec<CaseRow>,
    /// Upstream, the distributions by name, then simulations; within each, by version.
    pub(crate) columns: Vec<Column>,
    /// The same columns by distribution, with neighbours that answer alike merged.
    pub(crate) sections: Vec<Section>,
    pub(crate) order: Order,
    /// One for each column, those of signers and approvers too.
    #[serde(skip)]
    pub(crate) badges: Vec<Badge>,
    pub(crate) timeline: Vec<Change>,
    /// The reports of `signer` and `approver`, which have no part in the rest.
    pub(crate) controllers: Vec<Grid>,
    #[serde(flatten)]
    pub(crate) pools: Pools,
}

/// A purpose or a workload.
#[derive(Debug, Serialize)]
pub(crate) struct PurposeRow {
    pub(crate) name: String,
    pub(crate) title: String,
    pub(crate) workload: bool,
    pub(crate) source: Option<String>,
    pub(crate) fix: Option<String>,
    pub(crate) caveat: Option<String>,
    /// The cases that could serve it.
    pub(crate) cases: Vec<usize>,
}

/// How much of the table is worked out.
#[derive(Clone, Copy, PartialEq)]
enum Depth {
    Whole,
    /// No timeline, and only the cases that purposes name.
    FirstView,
}

impl Table {
    /// `standard` is the standard suite, which a whole report covers, and `asked` the cases that
    /// purposes name. The order of `reports` does not matter.
    pub(crate) fn of(
        reports: &[Report],
        standard: &Standard,
        asked: &[CaseRequest],
        catalog: &Catalog,
    ) -> Self {
        Self::build(reports, Some(standard), asked, Depth::Whole, catalog)
    }

    /// A team's own clusters: a column for each report, and no other. A finished run is whole here,
    /// whichever cases it selected.
    pub(crate) fn of_reports_alone(
        reports: &[Report],
        asked: &[CaseRequest],
        catalog: &Catalog,
    ) -> Self {
        Self::build(reports, None, asked, Depth::Whole, catalog)
    }

    /// As [`Self::of`], with no more than the first view needs.
    pub(crate) fn in_brief(
        reports: &[Report],
        standard: &Standard,
        asked: &[CaseRequest],
        catalog: &Catalog,
    ) -> Self {
        Self::build(reports, Some(standard), asked, Depth::FirstView, catalog)
    }

    fn build(
        reports: &[Report],
        standard: Option<&Standard>,
        asked: &[CaseRequest],
        depth: Depth,
        catalog: &Catalog,
    ) -> Self {
        let only_reports = standard.is_none();
        let mut reports = reported::in_order(reports);
        let controllers = controllers::grids(&reports, only_reports, catalog);
        reports.retain(|report| report.run.profile.is_none());
        let (cases, timeline) = match depth {
            Depth::Whole => (
                rows(&reports, if only_reports { &[] } else { asked }),
                timeline::changes(&reports, catalog),
            ),
            Depth::FirstView => (rows(&[], asked), Vec::new()),
        };
        let mut pools = Pools::new();
        let mut columns = match only_reports {
            true => Vec::new(),
            false => documented::columns(catalog, &cases, &mut pools),
        };
        columns.extend(reported::columns(
            &reports, standard, catalog, &cases, &mut pools,
        ));
        let row = |purpose: &Purpose| {
            let named = purpose
                .candidates
                .iter()
                .filter_map(|one| asked.iter().find(|case| case.id == one.id()));
            PurposeRow {
                name: purpose.name.clone(),
                title: purpose.title.clone(),
                workload: purpose.is_workload,
                source: purpose.source.clone(),
                fix: purpose.fix.clone(),
                caveat: purpose.caveat.clone(),
                cases: named.filter_map(|case| row_of(&cases, case)).collect(),
            }
        };
        columns.sort_by(|a, b| a.home.cmp(&b.home));
        let mut ids = HashSet::new();
        columns
            .iter_mut()
            .for_each(|column| column.id = unique(slug(&column.id), &mut ids));
        let mut sections = match only_reports {
            true => overview::of_each_report(&columns, catalog),
            false => overview::sections(&columns, &pools, catalog),
        };
        order::sort(&mut sections);
        if !only_reports {
            order::mark_older(&mut sections, &columns);
        }
        Self {
            schema: 1,
            only_reports,
            purposes: catalog.purposes.iter().map(row).collect(),
            order: Order::of(&sections, &columns),
            badges: badge::all(&columns, &controllers, &pools, asked, catalog),
            sections,
            timeline,
            controllers,
            columns,
            cases,
            pools,
        }
    }

    /// Whether every report is of a signer or an approver.
    pub(crate) fn has_only_controllers(&self) -> bool {
        let is_report = |column: &Column| column.server.is_some();
        !self.controllers.is_empty() && !self.columns.iter().any(is_report)
    }

    /// The titles of these rows, for a sentence. Workloads are only counted, if they are all there.
    pub(crate) fn titles(&self, rows: &[usize]) -> Vec<String> {
        let (workloads, purposes): (Vec<_>, Vec<_>) = (rows.iter())
            .map(|row| &self.purposes[*row])
            .partition(|row| row.workload);
        let title = |row: &PurposeRow| row.title.clone();
        let mut titles: Vec<_> = purposes.into_iter().map(title).collect();
        match workloads.len() {
            count @ 2.. if count == self.purposes.iter().filter(|row| row.workload).count() => {
                titles.push(format!("all {count} workloads"));
            }
            _ => titles.extend(workloads.into_iter().map(title)),
        }
        titles
    }

    /// The first view's columns from left to right, the older ones too.
    pub(crate) fn first_view(&self) -> impl Iterator<Item = (&Section, &Span)> {
        self.order.first_view.iter().map(|place| {
            let section = &self.sections[place.section];
            (section, &section.spans[place.span])
        })
    }

    /// The same for the full matrix.
    pub(crate) fn matrix(&self) -> impl Iterator<Item = (&Section, &Span)> {
        self.order.matrix.iter().map(|place| {
            let section = &self.sections[place.section];
            (section, &section.matrix[place.span])
        })
    }

    pub(crate) fn cell(&self, column: &Column, case: usize) -> &Cell {
        &self.pools.cells[column.cells[case]]
    }

    pub(crate) fn answer(&self, column: &Column, purpose: usize) -> &AnswerCell {
        &self.pools.answers[column.answers[purpose]]
    }

    pub(crate) fn reasons(&self, indexes: &[usize]) -> Vec<&Cause> {
        indexes
            .iter()
            .map(|index| &self.pools.reasons[*index])
            .collect()
    }
}

/// Every request of any report, and those that purposes ask about.
fn rows(reports: &[&Report], asked: &[CaseRequest]) -> Vec<CaseRow> {
    let results = reports.iter().flat_map(|report| &report.results);
    let all = asked
        .iter()
        .map(|case| (&case.id, &case.request))
        .chain(results.map(|result| (&result.id, &result.request)));
    let mut by_id = BTreeMap::<&String, Vec<Request>>::new();
    for (id, request) in all {
        let (requests, request) = (by_id.entry(id).or_default(), request.stored());
        if !requests.contains(&request) {
            requests.push(request);
        }
    }
    let rows = |(id, requests): (&String, Vec<Request>)| {
        let id = id.clone();
        requests.into_iter().map(move |request| CaseRow {
            id: id.clone(),
            request,
        })
    };
    by_id.into_iter().flat_map(rows).collect()
}
