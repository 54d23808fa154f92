//! What a run is held to instead of upstream's rules alone.

use std::collections::HashMap;

use crate::knowledge::diagnosis::ResultDiagnoser;
use crate::knowledge::{Direction, Observation};
use crate::model::{Outcome, Request};
use crate::report::Report;
use crate::rules::{MatchingRules, Rule};

/// An earlier report, or rules that say what is accepted and what is relied on.
pub(crate) enum Baseline {
    Report(Box<Report>),
    Rules(Vec<Rule>),
}

/// A baseline's rules, by the signer, common name and usages that they ask for. There may be
/// nearly as many as there are results.
pub(super) struct Accepted<'a> {
    pub(super) rules: &'a [Rule],
    places: HashMap<[Option<Vec<&'a str>>; 3], Vec<usize>>,
}

impl<'a> Accepted<'a> {
    pub(super) fn new(rules: &'a [Rule]) -> Self {
        let mut places = HashMap::<_, Vec<_>>::new();
        for (place, rule) in rules.iter().enumerate() {
            places.entry(rule.when.literals()).or_default().push(place);
        }
        Self { rules, places }
    }

    /// The places of the rules that speak of a result, in order. Where upstream's API server turns
    /// a request away and this one did too, only a rule that `overrides` upstream's does.
    pub(super) fn about(&self, subject: &ResultDiagnoser) -> Vec<usize> {
        let request = &subject.result.request;
        let speaks = |place: &usize| {
            let rule = &self.rules[*place];
            rule.matches(request, subject.report.minor())
                && match &rule.overrides {
                    Some(name) => subject.upstream.refusal() == Some(name),
                    None => !is_refused_as_upstream(subject),
                }
        };
        let listed = keys(request).filter_map(|key| self.places.get(&key).cloned());
        let mut places: Vec<_> = listed.flatten().filter(speaks).collect();
        places.sort_unstable();
        places
    }

    /// The first of `places` that speaks of `fact`, and what it expects instead, where upstream
    /// expects `usual`. A privileged request that is let through is accepted only by a rule that is
    /// about its privilege.
    pub(super) fn expected(
        &self,
        places: &[usize],
        subject: &ResultDiagnoser,
        fact: &Observation,
        usual: Option<&Observation>,
    ) -> Option<(usize, Option<Observation>)> {
        let (request, version) = (&subject.result.request, subject.report.minor());
        let change = usual.and_then(|usual| usual.direction_to(fact, subject.result));
        let is_let_through = change == Some(Direction::Regression)
            && request.is_privileged()
            && matches!(fact, Observation::Outcome(_));
        places.iter().find_map(|&place| {
            let rule = &self.rules[place];
            let expected =
                fact.expected_by(&MatchingRules::of([rule], request, version), request)?;
            let is_too_wide = is_let_through && rule.matches(&request.unprivileged(), version);
            // That a dry run was let in accepts nothing that a signer then does.
            let is_only_admitted = match (fact, rule.expect.outcome.as_deref()) {
                (Observation::Outcome(seen), Some(all)) => {
                    *seen != Outcome::Admitted && !all.contains(seen)
                }
                _ => false,
            };
            let is_silent = is_too_wide || (is_only_admitted && expected.instead.is_none());
            (!is_silent).then_some((place, expected.instead))
        })
    }
}

/// Whether the API server turned the request away just as upstream's does.
pub(super) fn is_refused_as_upstream(subject: &ResultDiagnoser) -> bool {
    let outcome = subject.result.outcome;
    let expected = subject.upstream.outcome();
    outcome.is_turned_away() && expected.is_some_and(|(outcomes, _)| outcomes.contains(&outcome))
}

/// Every key under which a rule that matches `request` can be listed.
fn keys(request: &Request) -> impl Iterator<Item = [Option<Vec<&str>>; 3]> {
    let mut usages: Vec<_> = request.usages().iter().map(String::as_str).collect();
    usages.sort_unstable();
    usages.dedup();
    let own = [vec![request.signer()], vec![&request.common_name], usages];
    (0..8).map(move |set| {
        std::array::from_fn(|place| (set >> place & 1 == 1).then(|| own[place].clone()))
    })
}
