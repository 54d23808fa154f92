//! Gathers results that share a cause, so that a thousand cases make a few findings.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Serialize, Serializer};

use crate::knowledge::Cause;
use crate::model::{Api, Binding, Outcome};
use crate::report::{CaseResult, Decider};
use crate::suite::{Candidate, Purpose};

/// The most different quotations that a finding keeps.
const MAX_WORDS: usize = 2;

/// One cause, and the cases that show it.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Finding<K> {
    pub(crate) kind: K,
    #[serde(flatten, serialize_with = "in_json")]
    pub(crate) cause: Cause,
    /// What was seen against what was expected or seen before, and in how many cases. The commonest first.
    pub(crate) seen: Vec<(String, usize)>,
    /// The server's own words.
    pub(crate) words: Vec<String>,
    /// Commands that carry the fix out.
    pub(crate) commands: Vec<String>,
    /// The most telling case first.
    pub(crate) cases: Vec<String>,
}

fn in_json<S: Serializer>(cause: &Cause, serializer: S) -> Result<S::Ok, S::Error> {
    let Cause {
        id,
        title,
        meaning,
        fix,
        source,
        ..
    } = cause;
    serde_json::json!({ "cause": id, "headline": title, "meaning": meaning, "fix": fix, "source": source })
        .serialize(serializer)
}

/// Findings in the making, of kinds that sort in the order they are shown.
pub(super) struct Findings<'a, K>(BTreeMap<(K, u8, String, Vec<String>), Group<'a>>);

struct Group<'a> {
    cause: Cause,
    seen: BTreeMap<String, usize>,
    results: Vec<&'a CaseResult>,
}

impl<'a, K: Ord> Findings<'a, K> {
    pub(super) fn new() -> Self {
        Self(BTreeMap::new())
    }

    /// Results must be added in order. One counts once for a cause, by the first thing seen.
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
        if group.results.last().is_none_or(|last| last.id != result.id) {
            group.results.push(result);
            seen.into_iter()
                .for_each(|seen| *group.seen.entry(seen).or_default() += 1);
        }
    }

    pub(super) fn finish(self, purposes: &[Purpose]) -> Vec<Finding<K>> {
        let asked_for: Vec<&str> = purposes
            .iter()
            .flat_map(|purpose| &purpose.candidates)
            .map(Candidate::id)
            .collect();
        let finish = |(
            (kind, ..),
            Group {
                cause,
                seen,
                mut results,
            },
        ): ((K, _, _, _), Group)| {
            results.sort_by_cached_key(|result| {
                let place = asked_for
                    .iter()
                    .position(|id| *id == result.id)
                    .unwrap_or(usize::MAX);
                (
                    place,
                    result.request.api != Api::V1,
                    !result.id.starts_with("matrix/"),
                    result.id.len(),
                )
            });
            let mut seen: Vec<_> = seen.into_iter().collect();
            seen.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
            let bindings: BTreeSet<_> = results
                .iter()
                .flat_map(|result| &result.missing_bindings)
                .collect();
            Finding {
                kind,
                cause,
                seen,
                words: quotations(&results),
                commands: bindings.into_iter().map(Binding::command).collect(),
                cases: results.iter().map(|result| result.id.clone()).collect(),
            }
        };
        self.0.into_iter().map(finish).collect()
    }
}

fn quotations(results: &[&CaseResult]) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    for result in results {
        let ours = matches!(
            result.outcome,
            Outcome::Skipped | Outcome::Error | Outcome::Unavailable
        ) || (result.outcome == Outcome::Denied
            && result.decided_by == Some(Decider::Csrprobe));
        let details = result.certificate.iter().flat_map(|facts| &facts.details);
        let said = (!ours)
            .then_some(&result.message)
            .into_iter()
            .chain(&result.events)
            .chain(&result.login_message)
            .chain(details);
        if let Some(new) = said
            .into_iter()
            .find(|text| !text.is_empty())
            .filter(|text| !words.contains(text))
        {
            words.push(new.clone());
        }
        if words.len() == MAX_WORDS {
            break;
        }
    }
    words
}
