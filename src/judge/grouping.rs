//! Gathers results that share a cause, so that a thousand cases make a few findings.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::assessment::{Finding, Severity, Subject};
use crate::causes::Cause;
use crate::model::{Api, Kubectl, Outcome};
use crate::report::{CaseResult, Decider};
use crate::suite::{Candidate, Purpose};

/// The most different quotations that a finding keeps.
const MAX_QUOTATIONS: usize = 2;

/// What a finding about cases has, beside what every finding has.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct CaseDetails<K> {
    /// The cases' verdict or, in a diff, the direction of their change.
    pub(crate) kind: K,
    /// What was seen beside what was expected, and in how many cases. The commonest comes first.
    pub(crate) seen: Vec<(String, usize)>,
    /// The server's own words.
    pub(crate) words: Vec<String>,
}

pub(crate) type CaseFinding<K> = Finding<CaseDetails<K>>;

/// Findings in the making, sorted by kind, rank and cause.
pub(super) struct Groups<'a, K>(BTreeMap<(K, u8, String, Vec<String>), Group<'a>>);

struct Group<'a> {
    cause: Cause,
    seen: BTreeMap<String, usize>,
    results: Vec<&'a CaseResult>,
}

impl<'a, K: Copy + Ord + Into<Severity>> Groups<'a, K> {
    pub(super) fn new() -> Self {
        Self(BTreeMap::new())
    }

    /// All that is said of one result must be added before the next result. A result counts once
    /// for each cause, with the first thing that was seen.
    pub(super) fn add(
        &mut self,
        kind: K,
        cause: Cause,
        seen: Option<String>,
        result: &'a CaseResult,
    ) {
        let key = (kind, cause.rank, cause.id.clone(), cause.instance.clone());
        let group = self.0.entry(key).or_insert(Group {
            cause,
            seen: BTreeMap::new(),
            results: Vec::new(),
        });
        if group
            .results
            .last()
            .is_some_and(|last| last.id == result.id)
        {
            return;
        }
        group.results.push(result);
        if let Some(seen) = seen {
            *group.seen.entry(seen).or_default() += 1;
        }
    }

    pub(super) fn into_findings(
        self,
        purposes: &[Purpose],
        kubectl: &Kubectl,
    ) -> Vec<CaseFinding<K>> {
        let candidates = purposes.iter().flat_map(|purpose| &purpose.candidates);
        let common_requests: Vec<&str> = candidates.map(Candidate::id).collect();
        let groups = self.0.into_iter();
        groups
            .map(|((kind, ..), group)| group.into_finding(kind, &common_requests, kubectl))
            .collect()
    }
}

impl Group<'_> {
    /// The first case is the one to rerun, so a request that people really send goes first.
    fn into_finding<K: Copy + Into<Severity>>(
        mut self,
        kind: K,
        common_requests: &[&str],
        kubectl: &Kubectl,
    ) -> CaseFinding<K> {
        self.results.sort_by_cached_key(|result| {
            let index = common_requests.iter().position(|id| *id == result.id);
            (
                index.unwrap_or(usize::MAX),
                result.request.api != Api::V1,
                !result.id.starts_with("matrix/"),
                result.id.len(),
            )
        });
        let mut seen: Vec<_> = self.seen.into_iter().collect();
        seen.sort_by_key(|(_, count)| Reverse(*count));
        let results = self.results.iter();
        let bindings: BTreeSet<_> = results
            .clone()
            .flat_map(|result| &result.missing_bindings)
            .collect();
        Finding {
            cause: self.cause,
            severity: kind.into(),
            subject: Subject::Cases {
                ids: results.map(|result| result.id.clone()).collect(),
            },
            commands: bindings
                .into_iter()
                .map(|binding| binding.command(kubectl))
                .collect(),
            details: CaseDetails {
                kind,
                seen,
                words: quotations(&self.results),
            },
        }
    }
}

fn quotations(results: &[&CaseResult]) -> Vec<String> {
    let mut quotations: Vec<String> = Vec::new();
    for text in results.iter().filter_map(|result| quotation(result)) {
        if !quotations.contains(text) {
            quotations.push(text.clone());
        }
        if quotations.len() == MAX_QUOTATIONS {
            break;
        }
    }
    quotations
}

/// The first thing that the cluster said of the result, or that was seen in its certificate.
fn quotation(result: &CaseResult) -> Option<&String> {
    let is_message_ours = match result.outcome {
        Outcome::Skipped | Outcome::Error | Outcome::Unavailable => true,
        Outcome::Denied => result.decided_by == Some(Decider::Csrprobe),
        _ => false,
    };
    let details = result
        .certificate
        .iter()
        .flat_map(|certificate| &certificate.details);
    ((!is_message_ours).then_some(&result.message).into_iter())
        .chain(&result.events)
        .chain(&result.login_message)
        .chain(details)
        .find(|text| !text.is_empty())
}
