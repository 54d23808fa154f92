//! One answer about one request, placed in the user's file.

use crate::judge::Status;
use crate::knowledge::Cause;
use crate::model::{Evidence, Outcome};
use crate::rules::{Facts, Grade};
use crate::scan::Problem;
use crate::suite::Catalog;

/// One answer about one request.
#[derive(Clone, Debug)]
pub(crate) struct Prediction {
    /// `None`: unknown.
    pub(crate) outcome: Option<Outcome>,
    pub(crate) evidence: Evidence,
    /// The reason and the fix, at the line that is at fault.
    pub(crate) note: Reason,
    /// What must be so, of all that is known only at run time, for the outcome to hold.
    pub(crate) assumes: Vec<String>,
    pub(crate) source: Option<String>,
    /// How a distribution's rule is known.
    pub(crate) grade: Option<Grade>,
    pub(crate) warnings: Vec<Reason>,
    /// Upstream's answer, beside one that is unknown or only `admitted`.
    pub(crate) upstream: Option<Box<Self>>,
    /// Nothing would be sent: the client only reads, or the script takes another branch.
    pub(crate) is_moot: bool,
}

/// Something to tell the user about one line.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub(crate) struct Reason {
    pub(crate) line: usize,
    pub(crate) message: String,
    pub(crate) fix: Option<String>,
    /// The id of the cause, or the name of the rule.
    pub(crate) cause: String,
}

impl Prediction {
    pub(crate) fn status(&self) -> Status {
        match (self.outcome, &self.upstream) {
            _ if self.is_moot => Status::Passed,
            (None | Some(Outcome::Error | Outcome::Skipped), _) => Status::Unknown,
            (Some(Outcome::Issued), _) => Status::Passed,
            // A dry run shows that it is let in; upstream's rules say the rest.
            (Some(Outcome::Admitted), Some(upstream)) => upstream.status(),
            // Nothing more happens to a bundle.
            (Some(Outcome::Admitted), None) => Status::Passed,
            (Some(_), _) => Status::Failed,
        }
    }

    /// The outcome, or upstream's where it is not known.
    pub(super) fn likely(&self) -> Option<Outcome> {
        match (self.outcome, &self.upstream) {
            (None | Some(Outcome::Admitted), Some(upstream)) => upstream.outcome,
            _ => self.outcome,
        }
    }

    pub(super) fn new(outcome: Option<Outcome>, mut note: Reason) -> Self {
        note.fix = note.fix.filter(|_| outcome != Some(Outcome::Issued));
        Self {
            outcome,
            evidence: outcome.map_or(Evidence::NoData, |_| Evidence::Documented),
            note,
            assumes: Vec::new(),
            source: None,
            grade: None,
            warnings: Vec::new(),
            upstream: None,
            is_moot: false,
        }
    }

    pub(super) fn of_cause(outcome: Option<Outcome>, line: usize, cause: Cause) -> Self {
        let plain = Self::new(outcome, Reason::new(line, &cause));
        Self {
            source: cause.source,
            grade: cause.grade,
            ..plain
        }
    }

    pub(super) fn beside(self, upstream: Self) -> Self {
        let upstream = Some(Box::new(upstream));
        Self { upstream, ..self }
    }
}

impl Reason {
    pub(super) fn new(line: usize, cause: &Cause) -> Self {
        let hedge = if cause.conditional {
            "In some setups only: "
        } else {
            ""
        };
        Self {
            line,
            message: hedge.to_owned() + &cause.text(),
            fix: cause.fix.clone(),
            cause: cause.id.clone(),
        }
    }

    /// What a reader noticed, in words.
    pub(super) fn of_note(note: &Problem, catalog: &Catalog) -> Self {
        let values = note.values.iter();
        let facts = values.fold(Facts::default(), |facts, (name, value)| {
            facts.with(name, value)
        });
        Self::new(
            note.line,
            &Cause::named(catalog, "scan", note.cause, &facts),
        )
    }
}

/// One of the `assumption` causes, in words.
pub(super) fn assumption(catalog: &Catalog, about: &str, facts: Facts) -> String {
    Cause::of(catalog, "assumption", &facts.with("about", about)).title
}
