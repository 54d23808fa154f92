//! The table as CSV: a record for each cell, which says all that is known of it.

use std::iter::zip;
use std::rc::Rc;

use serde::Serialize;

use super::json::mark;
use crate::causes::Cause;
use crate::model::{Evidence, Request, words};
use crate::table::{AnswerCell, Cell, CellStore, Column, Grid, NO_DATA, Table};

/// The fields, in the order of the header.
#[derive(Clone, Default, Serialize)]
struct Record<'a> {
    kind: &'a str,
    row: &'a str,
    column: &'a str,
    name: Text,
    version: Text,
    evidence: Evidence,
    date: Option<&'a str>,
    incomplete: Text,
    result: String,
    detail: Text,
    api: Text,
    signer: Text,
    usages: Text,
    subject: Text,
    message: Text,
    reason: Text,
    fix: Text,
    source: Text,
    contradicts: Text,
    origin: Text,
    deviations: Text,
}

/// Text from a report or a case file, which a spreadsheet must not take for a formula.
#[derive(Clone, Default)]
struct Text(Rc<str>);

/// Purposes and workloads, then cases, then signers and approvers.
pub(crate) fn records(table: &Table) -> String {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for grid in table.grids() {
        for_each_record(grid, |record| {
            let written = writer.serialize(record);
            written.expect("a record has only plain fields");
        });
    }
    let bytes = writer.into_inner().expect("memory can be written");
    String::from_utf8(bytes).expect("every field is text")
}

fn for_each_record<'a>(grid: &'a Grid, mut write: impl FnMut(Record<'a>)) {
    // Each column, request and cell occurs many times, so its fields are prepared once.
    let store = &grid.store;
    let columns: Vec<_> = grid.columns.iter().map(Record::of_column).collect();
    let requests = grid.cases.iter().map(|row| &row.request);
    let requests: Vec<_> = requests.map(Record::of_request).collect();
    let cells = store.cells.iter();
    let cells: Vec<_> = cells.map(|cell| Record::of_cell(store, cell)).collect();

    let no_request = Record::default();
    for (row, purpose) in grid.purposes.iter().enumerate() {
        let kind = if purpose.workload {
            "workload"
        } else {
            "purpose"
        };
        for (column, column_fields) in zip(&grid.columns, &columns) {
            let answer = grid.answer(column, row);
            let request = answer.case.map_or(&no_request, |case| &requests[case]);
            write(Record {
                kind,
                row: &purpose.name,
                ..Record::of_answer(store, answer).with(column_fields, request)
            });
        }
    }
    for (row, case) in grid.cases.iter().enumerate() {
        for (column, column_fields) in zip(&grid.columns, &columns) {
            // Only a cluster's report has a record for a case that it says nothing of.
            let index = column.cells[row];
            let is_cluster_report =
                column.evidence != Evidence::Documented && column.controller.is_none();
            if index == NO_DATA && !is_cluster_report {
                continue;
            }
            let (kind, request) = match &store.cells[index].judged {
                Some(judged) => ("controller", &Record::of_request(&judged.request)),
                None => ("case", &requests[row]),
            };
            write(Record {
                kind,
                row: &case.id,
                ..cells[index].clone().with(column_fields, request)
            });
        }
    }
}

impl<'a> Record<'a> {
    /// Adds the fields of a column and of a request to those of an answer or a cell.
    fn with(self, column: &Self, request: &Self) -> Self {
        Self {
            column: column.column,
            name: column.name.clone(),
            version: column.version.clone(),
            date: column.date,
            incomplete: column.incomplete.clone(),
            origin: column.origin.clone(),
            deviations: column.deviations.clone(),
            api: request.api.clone(),
            signer: request.signer.clone(),
            usages: request.usages.clone(),
            subject: request.subject.clone(),
            ..self
        }
    }

    fn of_column(column: &'a Column) -> Self {
        Self {
            column: &column.id,
            name: Text::new(&column.name),
            version: Text::new(column.server.as_ref().unwrap_or(&column.versions)),
            date: column.date.as_deref(),
            incomplete: Text::new(column.gaps.join("; ")),
            origin: Text::new(column.origin.clone().unwrap_or_default()),
            deviations: Text::new(column.deviations.join(" ")),
            ..Self::default()
        }
    }

    fn of_answer(store: &CellStore, answer: &AnswerCell) -> Self {
        Self {
            evidence: answer.evidence,
            result: match answer.evidence {
                Evidence::NoData => String::new(),
                _ => answer.support.to_string(),
            },
            detail: Text::new(&answer.why),
            ..Self::of_reasons(store, &answer.reasons, &answer.contradicts)
        }
    }

    fn of_cell(store: &CellStore, cell: &Cell) -> Self {
        Self {
            evidence: cell.evidence,
            result: cell.result(),
            detail: Text::new(match &cell.judged {
                Some(judged) => mark(judged.verdict),
                None => cell.caveat.as_deref().unwrap_or_default(),
            }),
            message: Text::new(cell.messages.join(" ")),
            ..Self::of_reasons(store, &cell.reasons, &cell.contradicts)
        }
    }

    fn of_reasons(store: &CellStore, reasons: &[usize], contradicts: &[usize]) -> Self {
        let joined = |indexes: &[usize], field: fn(&Cause) -> Option<String>| {
            let causes = indexes.iter().map(|index| store.cause(*index));
            let mut texts: Vec<_> = causes.filter_map(field).collect();
            texts.dedup();
            Text::new(texts.join(" "))
        };
        Self {
            reason: joined(reasons, |cause| Some(cause.text())),
            fix: joined(reasons, |cause| cause.fix.clone()),
            source: joined(reasons, |cause| cause.source.clone()),
            contradicts: joined(contradicts, |cause| {
                let source = cause.source.as_deref().unwrap_or_default();
                Some(format!("{} {source}", cause.text()))
            }),
            ..Self::default()
        }
    }

    fn of_request(request: &Request) -> Self {
        Self {
            api: Text::new(request.api.to_string()),
            signer: Text::new(request.signer()),
            usages: Text::new(request.usages().join(", ")),
            subject: Text::new(subject(request)),
            ..Self::default()
        }
    }
}

fn subject(request: &Request) -> String {
    let groups = request
        .organizations
        .iter()
        .map(|group| format!("O={group}"));
    let name = [format!("CN={}", request.common_name)];
    name.into_iter()
        .chain(groups)
        .chain(request.sans.clone())
        .collect::<Vec<_>>()
        .join(", ")
}

impl Text {
    fn new(text: impl AsRef<str>) -> Self {
        Self(defused(text.as_ref()).into())
    }
}

impl Serialize for Text {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0)
    }
}

/// Puts an apostrophe wherever a formula could start. Some spreadsheets split at semicolons.
fn defused(text: &str) -> String {
    let text = words::one_line(text);
    let formula = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
    let defuse = |part: &str| {
        if part.trim_start_matches([' ', '"']).starts_with(formula) {
            format!("'{part}")
        } else {
            part.to_owned()
        }
    };
    text.split(';').map(defuse).collect::<Vec<_>>().join(";")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_formula_survives() {
        assert_eq!(defused("\t=1+1"), "'=1+1");
        assert_eq!(defused("a;@SUM(A1); b"), "a;'@SUM(A1); b");
        assert_eq!(defused("CN=a-b"), "CN=a-b");
    }
}
