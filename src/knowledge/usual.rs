//! Recognises the answers that say nothing about one cluster in particular, because upstream or
//! every cluster of its version gives them too. A brief summary leaves those out.
//!
//! An answer for a purpose from the user's own case files is always shown.

use super::fitness::Fitness;
use super::prediction::{Source, predict};
use super::{Answer, Support};
use crate::model::{CaseRequest, Minor, Request};
use crate::suite::{Catalog, Purpose};

/// The answers that are to be expected on one version of Kubernetes.
#[derive(Clone, Copy)]
pub(crate) struct Usual<'a> {
    pub(crate) catalog: &'a Catalog,
    pub(crate) version: Minor,
}

impl Usual<'_> {
    /// Whether no cluster of this version can serve the purpose.
    pub(crate) fn rules_out(self, answer: &Answer) -> bool {
        let mut candidates = answer.candidates.iter();
        answer.support == Support::No
            && candidates.all(|(case, _)| self.rules_out_case(answer.purpose, case))
    }

    /// Whether no cluster of this version can serve the purpose with this request.
    pub(crate) fn rules_out_case(
        self,
        purpose: &Purpose,
        CaseRequest { request, .. }: &CaseRequest,
    ) -> bool {
        let prediction = predict(request, Source::AnyCluster(self.catalog, self.version));
        Fitness::of(self.catalog, &prediction, request, &purpose.needs).support == Support::No
            && self.catalog.is_built_in(purpose)
    }

    /// Whether upstream's rules give the same answer, and by the same request if it works at all.
    pub(crate) fn is_as_upstream(self, answer: &Answer) -> bool {
        let is_same = |upstream: Answer| {
            upstream.support == answer.support
                && (answer.support == Support::No || upstream.deciding().0 == answer.deciding().0)
        };
        Answer::upstream(self.catalog, answer.purpose, self.version).is_some_and(is_same)
            && self.catalog.is_built_in(answer.purpose)
    }
}

/// Whether the built-in cases try this signer on every cluster, whether it is there or not.
pub(super) fn is_always_tried(catalog: &Catalog, request: &Request) -> bool {
    let name = request.signer();
    name.starts_with("csrprobe.invalid/") || catalog.built_in_signers().any(|signer| signer == name)
}
