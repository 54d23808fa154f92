//! Holds one result against upstream's rules, and against the rules of a baseline.

use std::collections::BTreeMap;

use super::baseline::{Accepted, is_refused_as_upstream};
use super::verdict::Verdict;
use crate::causes::topics::run::{UNTESTED, Untested, UntestedFacts};
use crate::causes::{Facts, Weight};
use crate::knowledge::diagnosis::ResultDiagnoser;
use crate::knowledge::{Cause, Direction, Observation};
use crate::model::{Outcome, Requester};
use crate::report::CaseResult;
use crate::rules::Rule;

/// One thing to say of a result.
pub(super) struct Assessment {
    pub(super) verdict: Verdict,
    pub(super) cause: Cause,
    pub(super) seen: Option<String>,
}

/// A fact that upstream's rules do not expect.
pub(super) struct Departure {
    pub(super) instead: Observation,
    pub(super) cause: Cause,
    /// Whether the cluster is held to the rule.
    pub(super) is_difference: bool,
}

impl Departure {
    pub(super) fn of(subject: &ResultDiagnoser, fact: &Observation) -> Option<Self> {
        let request = &subject.result.request;
        let expected = fact.expected_by(&subject.upstream, request)?;
        let instead = expected.instead?;
        let cause = subject.difference(fact, &instead, expected.rule);
        // Managed clusters join nodes in other ways.
        let is_held = fact
            .expected_by(&subject.upstream.mandatory(), request)
            .is_some()
            && (request.requester == Requester::Runner || subject.report.cluster.token_bootstrap);
        let is_difference = cause
            .weight
            .map_or(is_held, |weight| weight == Weight::Fault);
        Some(Self {
            instead,
            cause,
            is_difference,
        })
    }
}

/// Whether a change in the fact could be a regression that upstream's rules would let pass.
pub(super) fn is_relied_on(subject: &ResultDiagnoser, fact: &Observation) -> bool {
    // Next time no login may be tried, and then the client CA stands in for it.
    let result = &CaseResult {
        login: None,
        ..subject.result.clone()
    };
    let (request, rules) = (&result.request, subject.upstream.mandatory());
    let mut passing = fact.alternatives().into_iter().filter(|other| {
        let instead = other
            .expected_by(&rules, request)
            .and_then(|expected| expected.instead);
        let is_caught = instead.is_some_and(|instead| {
            instead.direction_to(other, result) == Some(Direction::Regression)
        });
        // The signs of token bootstrap may go, along with what is lost.
        !is_caught || request.requester != Requester::Runner
    });
    let matters = request.requester == Requester::Runner
        || subject.report.cluster.token_bootstrap
        || result.outcome == Outcome::Issued;
    passing.any(|other| {
        fact.direction_to(&other, result) == Some(Direction::Regression)
            && (matters || request.is_privileged() || fact.is_newly_approved(&other, request))
    })
}

/// The state of judging one report.
pub(super) struct Assessor<'a> {
    accepted: Option<Accepted<'a>>,
    /// The place of each rule of the baseline that applied to a result, and whether it was needed.
    needed: BTreeMap<usize, bool>,
}

impl<'a> Assessor<'a> {
    pub(super) fn new(baseline: Option<&'a [Rule]>) -> Self {
        Self {
            accepted: baseline.map(Accepted::new),
            needed: BTreeMap::new(),
        }
    }

    /// The baseline's rules that applied to some result, and were never needed.
    pub(super) fn stale(&self) -> Vec<&'a Rule> {
        let unneeded = self.needed.iter().filter(|(_, needed)| !**needed);
        unneeded
            .filter_map(|(place, _)| self.accepted.as_ref()?.rules.get(*place))
            .collect()
    }

    pub(super) fn assess(&mut self, subject: &ResultDiagnoser) -> Vec<Assessment> {
        let result = subject.result;
        let plain = |verdict, cause| Assessment {
            verdict,
            cause,
            seen: None,
        };
        let untested = |verdict, message: &str| {
            let id = match result.outcome {
                Outcome::Skipped => Untested::Skipped,
                Outcome::Issued => Untested::LoginNotTested,
                _ => Untested::NotTested,
            };
            let outcome = result.outcome;
            let facts = Facts::new(UntestedFacts {
                outcome,
                message: message.to_owned(),
            });
            plain(verdict, subject.catalog.causes.named(&UNTESTED, id, &facts))
        };
        if result.outcome == Outcome::Error {
            return vec![untested(Verdict::Inconclusive, &result.message)];
        }
        let places = self
            .accepted
            .as_ref()
            .map(|accepted| accepted.about(subject))
            .unwrap_or_default();
        if places.is_empty() && is_refused_as_upstream(subject) {
            return Vec::new();
        }
        let facts = Observation::all(result);
        let mut all: Vec<_> = facts
            .iter()
            .filter_map(|fact| self.fact(subject, fact, &places))
            .collect();
        let departs = !all.is_empty();
        if let (None, Some(why)) = (result.login, &result.login_message) {
            all.push(untested(Verdict::Inconclusive, why));
        }
        if result.outcome == Outcome::Skipped && !departs {
            all.push(untested(Verdict::Skipped, &result.message));
        }
        // A note adds nothing to a difference, or to what has been said of the lifetime.
        let is_said = |note: &Cause| {
            let is_lifetime = |cause: &Cause| cause.id.starts_with("lifetime-");
            let says = |own: &Assessment| {
                own.verdict < Verdict::Information || (is_lifetime(&own.cause) && is_lifetime(note))
            };
            departs && note.rank > 0 && all.iter().any(says)
        };
        let mut notes = subject.notes();
        notes.retain(|note| !is_said(note));
        let notes = notes.into_iter();
        all.extend(notes.map(|cause| plain(Verdict::AsExpected, cause)));
        all
    }

    /// `None` if the fact is as upstream has it, and no worse than the baseline.
    fn fact(
        &mut self,
        subject: &ResultDiagnoser,
        fact: &Observation,
        places: &[usize],
    ) -> Option<Assessment> {
        let result = subject.result;
        let departure = Departure::of(subject, fact);
        let usual = departure.as_ref().map(|departure| &departure.instead);
        let is_worse_than =
            |before: &Observation| before.direction_to(fact, result) == Some(Direction::Regression);
        // Who wins a race is chance, so a baseline of either kind leaves it out.
        let accepted = self.accepted.as_ref().filter(|_| !result.is_racing());
        let recorded =
            accepted.and_then(|accepted| accepted.expected(places, subject, fact, usual));

        if let Some((place, instead)) = &recorded {
            if *fact != Observation::Outcome(Outcome::Admitted) {
                let needed = self.needed.entry(*place).or_default();
                *needed = *needed
                    || (instead.is_none() && (departure.is_some() || is_relied_on(subject, fact)));
            }
            if let Some(before) = instead.as_ref().filter(|before| is_worse_than(before)) {
                let cause = subject.change(before, fact, Direction::Regression);
                let seen = Some(format!("{fact} (baseline: {before})"));
                return Some(Assessment {
                    verdict: Verdict::Differs,
                    cause,
                    seen,
                });
            }
        }
        let Departure {
            instead,
            cause,
            is_difference,
        } = departure?;
        let is_harmless = result.is_racing() || !is_worse_than(&instead);
        let verdict = match () {
            () if recorded.is_some() => Verdict::Accepted,
            () if !is_difference || (self.accepted.is_some() && is_harmless) => {
                Verdict::Information
            }
            () if subject.distribution_rule(fact).is_some() => Verdict::KnownDifference,
            () => Verdict::Differs,
        };
        let by = result.request.profile.map_or("upstream", |_| "expected");
        let seen = Some(format!("{fact} ({by}: {instead})"));
        Some(Assessment {
            verdict,
            cause,
            seen,
        })
    }
}

impl Assessment {
    /// Adds what a profile's checks find. A fault or a doubt replaces all that is less grave.
    pub(super) fn add_checks(all: &mut Vec<Self>, subject: &ResultDiagnoser) {
        let checks = subject.checks().into_iter().map(|cause| {
            let verdict = match cause.weight {
                Some(Weight::Fault) => Verdict::Differs,
                Some(Weight::Inconclusive) => Verdict::Inconclusive,
                Some(Weight::Information) => Verdict::Information,
                None => Verdict::AsExpected,
            };
            let seen = None;
            Self {
                verdict,
                cause,
                seen,
            }
        });
        let checks: Vec<_> = checks.collect();
        if checks.iter().any(|own| own.verdict <= Verdict::Differs) {
            all.retain(|own| matches!(own.verdict, Verdict::Inconclusive | Verdict::Skipped));
        }
        all.extend(checks);
    }

    pub(super) fn explanation(&self) -> String {
        let Cause {
            title,
            meaning,
            fix,
            ..
        } = self.cause.clone();
        let seen = self.seen.as_ref().map(|seen| format!("Seen: {seen}"));
        let lines = [
            Some(title),
            seen,
            Some(meaning),
            fix.map(|fix| format!("Fix: {fix}")),
        ];
        lines
            .into_iter()
            .flatten()
            .filter(|line| !line.is_empty())
            .collect::<Vec<_>>()
            .join("\n")
    }
}
