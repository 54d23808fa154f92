//! What a run is held to instead of upstream's rules alone.

use std::collections::HashMap;

use crate::causes::topics::run::Direction;
use crate::knowledge::Observation;
use crate::knowledge::diagnosis::ResultDiagnoser;
use crate::model::{Outcome, Request};
use crate::report::Report;
use crate::rules::{MatchingRules, Rule};

/// An earlier report, or rules that say what is accepted and what is relied on.
pub(crate) enum Baseline {
    Report(Box<Report>),
    Rules(Vec<Rule>),
}

/// The signer, the common name and the usages that a rule asks for. Each is `None` if the rule does
/// not ask for one exact value.
type IndexKey<'a> = [Option<Vec<&'a str>>; 3];

/// A baseline's rules. There may be nearly as many as there are results, so they are indexed.
pub(super) struct BaselineRules<'a> {
    pub(super) rules: &'a [Rule],
    indexes: HashMap<IndexKey<'a>, Vec<usize>>,
}

impl<'a> BaselineRules<'a> {
    pub(super) fn new(rules: &'a [Rule]) -> Self {
        let mut indexes = HashMap::<_, Vec<_>>::new();
        for (index, rule) in rules.iter().enumerate() {
            indexes.entry(rule.when.literals()).or_default().push(index);
        }
        Self { rules, indexes }
    }

    /// The indexes of the rules that apply to a result, in order.
    ///
    /// A rule such as "this signer stalls" also matches malformed requests, which no signer ever
    /// sees. So when the API server refuses a request just as upstream's does, only a rule that
    /// names upstream's in `overrides` applies.
    pub(super) fn applying_to(&self, diagnoser: &ResultDiagnoser) -> Vec<usize> {
        let request = &diagnoser.result.request;
        let applies = |index: &usize| {
            let rule = &self.rules[*index];
            rule.matches(request, diagnoser.report.minor())
                && match &rule.overrides {
                    Some(name) => diagnoser.upstream.refusal() == Some(name),
                    None => !is_refused_as_upstream(diagnoser),
                }
        };
        let candidates = index_keys(request).filter_map(|key| self.indexes.get(&key).cloned());
        let mut indexes: Vec<_> = candidates.flatten().filter(applies).collect();
        indexes.sort_unstable();
        indexes
    }

    /// The first of the `applying` rules that is about the same property as `seen`, and what it
    /// expects instead, if it disagrees. `by_upstream` is what upstream's rules expect instead.
    pub(super) fn expected(
        &self,
        applying: &[usize],
        diagnoser: &ResultDiagnoser,
        seen: &Observation,
        by_upstream: Option<&Observation>,
    ) -> Option<(usize, Option<Observation>)> {
        let (request, version) = (&diagnoser.result.request, diagnoser.report.minor());
        let change = by_upstream.and_then(|expected| expected.direction_to(seen, diagnoser.result));
        let is_privilege_let_through = change == Some(Direction::Regression)
            && request.is_privileged()
            && matches!(seen, Observation::Outcome(_));
        applying.iter().find_map(|&index| {
            let rule = &self.rules[index];
            let comparison =
                seen.expected_by(&MatchingRules::of([rule], request, version), request)?;
            // "This signer issues" must not accept a certificate for system:masters. Only a rule
            // that singles out the privilege does.
            if is_privilege_let_through && rule.matches(&request.unprivileged(), version) {
                return None;
            }
            // `admitted` agrees with every outcome of a stored request, but a rule that only
            // records a dry run accepts nothing that a signer then does.
            if let (Observation::Outcome(outcome), Some(accepted)) =
                (seen, rule.expect.outcome.as_deref())
                && *outcome != Outcome::Admitted
                && !accepted.contains(outcome)
                && comparison.instead.is_none()
            {
                return None;
            }
            Some((index, comparison.instead))
        })
    }
}

/// Whether the API server turned the request away just as upstream's does.
pub(super) fn is_refused_as_upstream(diagnoser: &ResultDiagnoser) -> bool {
    let outcome = diagnoser.result.outcome;
    let expected = diagnoser.upstream.outcome();
    outcome.is_turned_away() && expected.is_some_and(|(outcomes, _)| outcomes.contains(&outcome))
}

/// The eight keys under which a rule that matches `request` can be indexed: such a rule either asks
/// for the request's own signer or for none, and likewise for its common name and its usages.
fn index_keys(request: &Request) -> impl Iterator<Item = IndexKey<'_>> {
    let mut usages: Vec<_> = request.usages().iter().map(String::as_str).collect();
    usages.sort_unstable();
    usages.dedup();
    let values = [vec![request.signer()], vec![&request.common_name], usages];
    (0..8).map(move |bits| {
        std::array::from_fn(|part| (bits >> part & 1 == 1).then(|| values[part].clone()))
    })
}
