//! Answers "can I get this certificate?" and "will this software work?" from the cases that ask it.

use super::Support;
use super::fitness::Fitness;
use super::prediction::{Prediction, Source, evidence_of, predict};
use crate::model::{CaseRequest, Evidence, Minor, signer};
use crate::report::Report;
use crate::rules::Distribution;
use crate::suite::{Candidate, Catalog, Purpose};

/// The answer for one purpose on one cluster.
#[derive(Clone, Debug)]
pub(crate) struct Answer<'a> {
    pub(crate) purpose: &'a Purpose,
    pub(crate) support: Support,
    /// The deciding candidate's note if it works, or else why it does not. Empty for a plain yes.
    pub(crate) why: String,
    /// Every candidate that is open to the cluster, in order.
    pub(crate) candidates: Vec<(&'a CaseRequest, Fitness<'a>)>,
    deciding: usize,
}

impl<'a> Answer<'a> {
    /// `None` if the report says nothing of it. A case that was not tried is unknown, unless the
    /// version alone decides it.
    pub(crate) fn measured(
        catalog: &'a Catalog,
        purpose: &'a Purpose,
        report: &'a Report,
    ) -> Option<Self> {
        let known = |CaseRequest { id, request }: &'a CaseRequest| {
            Some(match predict(request, Source::Case(report, id)) {
                Prediction::Unknown(_) => {
                    predict(request, Source::AnyCluster(catalog, report.minor()))
                }
                measured => measured,
            })
        };
        let answer = Self::of(catalog, purpose, &report.cluster.distribution, known)?;
        let mut all = answer.candidates.iter();
        let is_tried = all.any(|(_, fitness)| fitness.evidence == evidence_of(report));
        is_tried.then_some(answer)
    }

    /// `None` if no rule of the distribution speaks of it.
    pub(crate) fn documented(
        catalog: &'a Catalog,
        purpose: &'a Purpose,
        distribution: &'a Distribution,
        version: Minor,
    ) -> Option<Self> {
        let known = |CaseRequest { request, .. }: &CaseRequest| {
            let prediction = predict(request, Source::Distribution(distribution, version));
            // Another vendor's signer is no candidate at all here, rather than an unknown one.
            let is_upstreams =
                request.signer.is_none() || signer::BUILT_IN.contains(&request.signer());
            (is_upstreams || prediction.outcome().is_some()).then_some(prediction)
        };
        Self::of(catalog, purpose, &distribution.name, known)
    }

    /// What upstream's rules expect on a version.
    pub(super) fn upstream(
        catalog: &'a Catalog,
        purpose: &'a Purpose,
        version: Minor,
    ) -> Option<Self> {
        let known =
            |case: &CaseRequest| Some(predict(&case.request, Source::Upstream(catalog, version)));
        Self::of(catalog, purpose, "upstream", known)
    }

    /// The case that decides it, and how that stands.
    pub(crate) fn deciding(&self) -> &(&'a CaseRequest, Fitness<'a>) {
        &self.candidates[self.deciding]
    }

    /// Whether the request that people try first decides it.
    pub(crate) fn is_by_the_first(&self) -> bool {
        self.deciding == 0
    }

    fn of(
        catalog: &'a Catalog,
        purpose: &'a Purpose,
        distribution: &str,
        known: impl Fn(&'a CaseRequest) -> Option<Prediction<'a>>,
    ) -> Option<Self> {
        let cases = catalog.candidates().ok()?;
        let weigh = |candidate: &'a Candidate| {
            let case = cases.iter().find(|case| case.id == candidate.id())?;
            let fitness = Fitness::of(catalog, &known(case)?, &case.request, &purpose.needs);
            Some((candidate.note.as_deref(), (case, fitness)))
        };
        let is_open = |candidate: &&Candidate| {
            candidate
                .distribution
                .as_deref()
                .is_none_or(|own| own == distribution)
        };
        let (notes, candidates): (Vec<_>, Vec<_>) = purpose
            .candidates
            .iter()
            .filter(is_open)
            .filter_map(weigh)
            .unzip();

        let first = |support: Support, has_evidence: bool| {
            candidates.iter().position(|(_, fitness)| {
                (fitness.support, fitness.evidence != Evidence::NoData) == (support, has_evidence)
                    && !fitness.is_unavailable()
            })
        };
        let [yes, depends, no, unknown] = [
            Support::Yes,
            Support::Depends,
            Support::No,
            Support::Unknown,
        ]
        .map(|support| first(support, true));
        let untried = first(Support::Unknown, false);
        let order = match purpose.all {
            true => [no, depends, unknown, yes],
            false => [yes, depends, unknown, no],
        };
        let is_unavailable = untried.is_none() && !candidates.is_empty();
        let deciding = order
            .into_iter()
            .flatten()
            .next()
            .or(is_unavailable.then_some(0))?;
        let fitness = &candidates[deciding].1;
        let is_after =
            |places: &[Option<usize>]| places.iter().flatten().any(|place| *place < deciding);
        let settles = fitness.support
            == if purpose.all {
                Support::No
            } else {
                Support::Yes
            };
        let note = notes[deciding].filter(|_| fitness.support == Support::Yes);
        let mut why: Vec<&str> = note.into_iter().chain([fitness.why.as_str()]).collect();
        why.retain(|part| !part.is_empty());
        let support = match fitness.support {
            Support::Yes | Support::No if !settles && untried.is_some() => {
                why.push(&candidates[untried?].1.why);
                Support::Unknown
            }
            Support::Yes if is_after(&[no, depends]) => Support::Partly,
            Support::Yes if is_after(&[unknown, untried]) && note.is_some() => Support::Partly,
            // A source that is silent on trust does not promise it.
            Support::Yes if fitness.evidence == Evidence::Documented && !fitness.why.is_empty() => {
                Support::Unknown
            }
            support => support,
        };
        let why = why.join("; ");
        Some(Self {
            purpose,
            support,
            why,
            candidates,
            deciding,
        })
    }
}
