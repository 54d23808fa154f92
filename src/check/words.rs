//! Looks up the words for what `check` has decided, and places them in the user's file.

use super::answer::PlacedCause;
use crate::causes::topics::check::{
    ASSUMPTION, Assumed, Assumption, AssumptionFacts, CHECK, CheckFacts, CheckId, REMARK, Remark,
    RemarkFacts, SPECIAL_CASE, SpecialCase, SpecialCaseFacts,
};
use crate::causes::topics::scan::SCAN;
use crate::causes::{Cause, Causes, Facts};
use crate::model::Request;
use crate::rules::Field;
use crate::scan::{FoundRequest, Problem};

/// The words about one request.
#[derive(Clone, Copy)]
pub(super) struct Words<'a> {
    pub(super) causes: &'a Causes,
    pub(super) found: &'a FoundRequest,
}

impl Words<'_> {
    /// Places `cause` at the line of `field`, or else at the start of the object.
    pub(super) fn place(self, cause: Cause, field: Option<Field>) -> PlacedCause {
        let mut placed = PlacedCause {
            line: self.found.line_of(field),
            cause,
        };
        if placed.cause.conditional {
            placed.prepend(&self.remark(Remark::InSomeSetups, RemarkFacts::default()));
        }
        placed
    }

    /// A problem that was noticed while the file was read.
    pub(super) fn problem(self, problem: &Problem) -> PlacedCause {
        let facts = Facts::new((*problem.facts).clone());
        PlacedCause {
            line: problem.line,
            cause: self.causes.named(&SCAN, problem.cause, &facts),
        }
    }

    pub(super) fn special_case(self, id: SpecialCase, field: Option<Field>) -> PlacedCause {
        let facts = SpecialCaseFacts {
            name: self.found.name.clone(),
            key_known: self.found.public_key.is_some(),
        };
        let facts = Facts::about(&self.found.request, facts);
        self.place(self.causes.named(&SPECIAL_CASE, id, &facts), field)
    }

    pub(super) fn check(self, id: CheckId, facts: CheckFacts) -> Cause {
        self.causes.named(&CHECK, id, &Facts::new(facts))
    }

    pub(super) fn remark(self, id: Remark, facts: RemarkFacts) -> String {
        self.causes.named(&REMARK, id, &Facts::new(facts)).title
    }

    /// The assumption that something is as it is in `request`.
    pub(super) fn assumption(self, about: Assumed, request: &Request) -> Cause {
        self.assumption_at(about, request, &[], None)
    }

    /// An assumption about the conditions on `lines`. `other_line` is the line of the request that
    /// would be sent if it does not hold.
    pub(super) fn assumption_at(
        self,
        about: Assumed,
        request: &Request,
        lines: &[usize],
        other_line: Option<usize>,
    ) -> Cause {
        let numbers: Vec<_> = lines.iter().map(usize::to_string).collect();
        let facts = AssumptionFacts {
            about,
            usages: request.usages().join(", "),
            line: (!lines.is_empty()).then(|| numbers.join(", ")),
            several: lines.len() > 1,
            other_line,
        };
        let id = assumption_id(about, request);
        self.causes
            .named(&ASSUMPTION, id, &Facts::about(request, facts))
    }
}

pub(super) fn assumption_id(about: Assumed, request: &Request) -> Assumption {
    match about {
        Assumed::Api => Assumption::Api,
        Assumed::Signer => Assumption::Signer,
        Assumed::Usages => Assumption::Usages,
        Assumed::Lifetime => Assumption::Lifetime,
        Assumed::Organizations if request.organizations == ["system:nodes"] => {
            Assumption::NodeGroup
        }
        Assumed::Organizations => Assumption::OrdinaryGroups,
        Assumed::CommonName if request.common_name.starts_with("system:node:") => {
            Assumption::NodeName
        }
        Assumed::CommonName => Assumption::OrdinaryName,
        Assumed::Sans if request.sans.is_empty() => Assumption::NoSan,
        Assumed::Sans => Assumption::San,
        Assumed::Key => Assumption::Key,
        Assumed::Branches => Assumption::Branches,
        Assumed::Guard => Assumption::Guard,
        Assumed::Condition => Assumption::Condition,
        Assumed::Controller => Assumption::Controller,
    }
}
