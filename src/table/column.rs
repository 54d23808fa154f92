//! The table's rows and columns, and the pools that their cells are kept in.

use std::collections::HashSet;

use indexmap::IndexSet;
use serde::Serialize;

use super::cell::{AnswerCell, Cell};
use crate::knowledge::{Answer, Cause, lookup};
use crate::model::{CaseRequest, Evidence, Minor, Request, words};
use crate::report::Report;
use crate::suite::Catalog;

/// The target of a cluster that csrprobe cannot start.
pub(super) const ELSEWHERE: &str = "--context YOUR-CONTEXT";
const LONGEST_NAME: usize = 80;
const LONGEST_QUOTATION: usize = 1000;

/// A request. Two reports that disagree on an id's request get a row each.
#[derive(Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct CaseRow {
    pub(crate) id: String,
    pub(crate) request: Request,
}

/// One report, or a distribution's rules over versions in which they say the same.
#[derive(Debug, Serialize)]
pub(crate) struct Column {
    /// Unique, and safe in an address.
    pub(crate) id: String,
    /// The label, or else the distribution or simulation.
    pub(crate) name: String,
    /// As short as tells it from others of that name: `1.34`, `v1.34.3`, `1.22+`.
    pub(crate) versions: String,
    pub(crate) evidence: Evidence,
    /// The server's own version, and the day of the run.
    pub(crate) server: Option<String>,
    pub(crate) date: Option<String>,
    /// Why a report is not whole.
    pub(crate) gaps: Vec<String>,
    /// What a report without gaps holds: `the whole standard suite`, `24 cases`.
    pub(crate) scope: Option<String>,
    /// Where a report's programs came from, and what differed from a default installation.
    pub(crate) origin: Option<String>,
    pub(crate) deviations: Vec<String>,
    /// The flags by which `run` starts this cluster, or else reaches one of the reader's own.
    pub(crate) target: String,
    /// Whether `target` starts this cluster.
    pub(crate) reproducible: bool,
    /// For each purpose, an index into `answers`.
    pub(crate) answers: Vec<usize>,
    /// For each case, an index into `cells`.
    pub(crate) cells: Vec<usize>,
    /// Null for a simulation.
    #[serde(rename = "distribution")]
    pub(crate) home: Home,
    #[serde(skip)]
    pub(super) minors: Vec<Minor>,
}

/// The section that a column belongs to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Home {
    Upstream,
    Distribution(String),
    Simulations,
}

impl Serialize for Home {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (*self != Self::Simulations)
            .then(|| self.name())
            .serialize(serializer)
    }
}

/// Distinct values. The first cell and the first answer are "no data".
#[derive(Debug, Serialize)]
pub(crate) struct Pools {
    pub(crate) answers: IndexSet<AnswerCell>,
    pub(crate) cells: IndexSet<Cell>,
    pub(crate) reasons: IndexSet<Cause>,
}

/// The index of "no data" among cells and among answers.
pub(crate) const NO_DATA: usize = 0;

impl Home {
    /// Any trace of a simulation keeps a report out of every provider's section.
    pub(super) fn of(report: &Report) -> Self {
        match (
            lookup::evidence(report),
            report.cluster.distribution.as_str(),
        ) {
            (Evidence::Measured, "upstream") => Self::Upstream,
            (Evidence::Measured, name) => Self::Distribution(name.to_owned()),
            _ => Self::Simulations,
        }
    }

    pub(super) fn name(&self) -> String {
        match self {
            Self::Upstream => "upstream".to_owned(),
            Self::Distribution(name) => tidy(name),
            Self::Simulations => "simulated".to_owned(),
        }
    }

    pub(super) fn title(&self, catalog: &Catalog) -> String {
        match self {
            Self::Upstream => "Kubernetes".to_owned(),
            Self::Distribution(name) => {
                tidy(lookup::distribution(catalog, name).map_or(name, |known| &known.title))
            }
            Self::Simulations => "Simulations".to_owned(),
        }
    }
}

/// The row of a case that a purpose names.
pub(super) fn row_of(rows: &[CaseRow], case: &CaseRequest) -> Option<usize> {
    let first = rows.partition_point(|row| row.id < case.id);
    let mut same = (first..rows.len()).take_while(|row| rows[*row].id == case.id);
    same.find(|row| rows[*row].request == case.request.stored())
}

impl Pools {
    pub(super) fn new() -> Self {
        Self {
            answers: [AnswerCell::default()].into(),
            cells: [Cell::default()].into(),
            reasons: IndexSet::new(),
        }
    }

    pub(super) fn reasons(&mut self, reasons: impl IntoIterator<Item = Cause>) -> Vec<usize> {
        let indexes = reasons
            .into_iter()
            .map(|reason| self.reasons.insert_full(reason).0);
        indexes.collect::<IndexSet<_>>().into_iter().collect()
    }

    pub(super) fn answer(
        &mut self,
        answer: &Answer,
        rows: &[CaseRow],
        reasons: Vec<usize>,
        contradicts: Vec<usize>,
    ) -> usize {
        let (case, fitness) = answer.deciding();
        let (evidence, support, why) = (
            fitness.evidence,
            answer.support,
            words::one_line(&answer.why),
        );
        let cell = AnswerCell {
            evidence,
            support,
            why,
            case: row_of(rows, case),
            reasons,
            contradicts,
        };
        self.answers.insert_full(cell).0
    }
}

/// Lower-case letters, digits and dots, joined by hyphens. As a file's name it is never hidden.
pub(super) fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '.');
    let slug = words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("-");
    let slug = slug.trim_start_matches(['.', '-']);
    if slug.is_empty() {
        "other".to_owned()
    } else {
        slug.to_ascii_lowercase()
    }
}

/// `id`, with a number after it if it is taken.
pub(super) fn unique(id: String, taken: &mut HashSet<String>) -> String {
    let mut candidates = [id.clone()]
        .into_iter()
        .chain((2_usize..).map(|n| format!("{id}-{n}")));
    candidates
        .find(|candidate| taken.insert(candidate.clone()))
        .unwrap_or_default()
}

pub(super) fn tidy(name: &str) -> String {
    words::excerpt(name, LONGEST_NAME)
}

pub(super) fn quotation(text: &str) -> String {
    words::excerpt(text, LONGEST_QUOTATION)
}
