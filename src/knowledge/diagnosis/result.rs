//! The facts of one result of a run, and the causes that they show.

mod facts;
mod profile;

use super::cause::{direction, with_rule};
use crate::causes::Cause;
use crate::knowledge::observation::{is_honoured, matters};
use crate::knowledge::usual::is_always_tried;
use crate::knowledge::{Direction, Observation, RuleComparison, lookup};
use crate::model::{Evidence, Login, Outcome};
use crate::report::{CaseResult, Report};
use crate::rules::{Facts, MatchingRules, Rule};
use crate::suite::Catalog;

/// One result, with all that bears on it.
pub(crate) struct ResultDiagnoser<'a> {
    pub(crate) catalog: &'a Catalog,
    pub(crate) report: &'a Report,
    pub(crate) result: &'a CaseResult,
    /// Upstream's rules for its request.
    pub(crate) upstream: MatchingRules<'a>,
}

/// What can be said of one result.
#[derive(Debug, Default)]
pub(crate) struct Account {
    /// Of the outcome first, then of whatever is wrong with the certificate.
    pub(crate) reasons: Vec<Cause>,
    /// What is documented otherwise.
    pub(crate) contradictions: Vec<Cause>,
}

impl<'a> ResultDiagnoser<'a> {
    pub(crate) fn new(catalog: &'a Catalog, report: &'a Report, result: &'a CaseResult) -> Self {
        let upstream = lookup::upstream(catalog, &result.request, report.minor());
        Self {
            catalog,
            report,
            result,
            upstream,
        }
    }

    /// Why the result shows `fact` where `rule` expects `instead`, with what is publicly known.
    pub(crate) fn difference(
        &self,
        fact: &Observation,
        instead: &Observation,
        rule: &Rule,
    ) -> Cause {
        let facts = self.against(fact, instead);
        let mut cause = Cause::of(
            self.catalog,
            "result",
            &with_rule(Some(rule), facts.clone()),
        );
        if let Some((distribution, known)) = self.distribution_rule(fact) {
            let known = Cause::of_rule_and_values(known, &facts);
            let grade = known
                .grade
                .map(|grade| format!(", from {}", grade.described()))
                .unwrap_or_default();
            cause.meaning += &format!(
                " This is known of {}{grade}: {}",
                distribution.title, known.meaning
            );
            (cause.fix, cause.source) = (known.fix.or(cause.fix), known.source);
        }
        cause
    }

    /// Why the result shows `fact`: by its distribution's rule, upstream's, or what the run shows.
    pub(crate) fn why(&self, fact: &Observation) -> Option<Cause> {
        let upstream = fact.expected_by(&self.upstream, &self.result.request);
        match (self.distribution_rule(fact), upstream) {
            (Some((_, rule)), _)
            | (
                _,
                Some(RuleComparison {
                    rule,
                    instead: None,
                }),
            ) => Some(Cause::of_rule_and_values(rule, &self.facts_of(fact))),
            (
                _,
                Some(RuleComparison {
                    rule,
                    instead: Some(instead),
                }),
            ) => Some(self.difference(fact, &instead, rule)),
            (None, None) => None,
        }
    }

    /// Why `was` has become `is`: upstream's rule if that explains it, or else what the run shows.
    pub(crate) fn change(
        &self,
        was: &Observation,
        is: &Observation,
        direction: Direction,
    ) -> Cause {
        let request = &self.result.request;
        let expected = is.expected_by(&self.upstream, request);
        let departure = expected
            .as_ref()
            .and_then(|expected| Some((expected.rule, expected.instead.as_ref()?)));
        let facts = self
            .against(is, was)
            .with("change", direction)
            .with("newly_approved", was.is_newly_approved(is, request))
            .with("departs", departure.is_some());
        let facts = with_rule(expected.as_ref().map(|expected| expected.rule), facts);
        let own = Cause::all(self.catalog, "change", &facts).next();
        own.or_else(|| departure.map(|(rule, instead)| self.difference(is, instead, rule)))
            .unwrap_or_default()
    }

    /// Whether its certificate lasts as long as its own request asked.
    pub(crate) fn is_as_requested(&self) -> bool {
        let seconds = self
            .result
            .certificate
            .as_ref()
            .and_then(|facts| facts.lifetime_seconds);
        seconds.is_some_and(|seconds| is_honoured(self.result.request.lifetime_seconds, seconds))
    }

    /// What its profile's checks find, whatever a rule or a baseline accepts.
    pub(crate) fn checks(&self) -> Vec<Cause> {
        if self.result.request.profile.is_none() || self.result.outcome == Outcome::Error {
            return Vec::new();
        }
        let facts = self.facts_of(&Observation::Outcome(self.result.outcome));
        Cause::all(self.catalog, "profile", &facts).collect()
    }

    /// What is worth knowing of a result, whether or not it is as expected.
    pub(crate) fn notes(&self) -> Vec<Cause> {
        let result = self.result;
        if result.certificate.is_none()
            && result.steps.is_empty()
            && result.outcome != Outcome::Stalled
        {
            return Vec::new();
        }
        let facts = self.facts_of(&Observation::Outcome(result.outcome));
        let mut notes: Vec<_> = Cause::all(self.catalog, "note", &facts).collect();
        if result.outcome == Outcome::Stalled && result.request.profile.is_none() {
            let stall = Cause::of(self.catalog, "result", &facts);
            // That nothing answers for a signer of the user's own is news, though upstream expects it.
            let is_news = !is_always_tried(self.catalog, &result.request);
            notes.push(Cause {
                rank: Cause::ROUTINE - u8::from(is_news),
                meaning: String::new(),
                fix: None,
                ..stall
            });
        }
        notes
    }

    /// Why it is as it is, and where it contradicts what is documented of its cluster.
    pub(crate) fn account(&self) -> Account {
        let (report, result, request) = (self.report, self.result, &self.result.request);
        let name = report.cluster.distribution.as_str();
        let own = match lookup::distribution(self.catalog, name) {
            None if name == "upstream" => self.upstream.mandatory(),
            own => lookup::documented(self.catalog, own, request, report.minor()),
        };
        let can_contradict = lookup::evidence(report) == Evidence::Measured && !result.is_racing();
        let mut account = Account::default();
        for fact in Observation::all(result) {
            if let Some(RuleComparison {
                rule,
                instead: Some(instead),
            }) = fact.expected_by(&own, request)
                && can_contradict
                && !rule.conditional
            {
                let title = format!("Measured: {fact}. Documented: {instead}.");
                let cause = Cause::of_rule_and_values(rule, &Facts::default());
                account.contradictions.push(Cause {
                    title,
                    fix: None,
                    ..cause
                });
            }
            let expected = fact.expected_by(&self.upstream, request);
            if is_notable(&fact, result)
                || expected.is_some_and(|expected| expected.instead.is_some())
            {
                let reason = self
                    .why(&fact)
                    .filter(|reason| !account.reasons.contains(reason));
                account.reasons.extend(reason);
            }
        }
        account
    }

    /// The rule that the cluster's distribution has of its own, and that foretells `fact`.
    pub(crate) fn distribution_rule(
        &self,
        fact: &Observation,
    ) -> Option<(&'a crate::rules::Distribution, &'a Rule)> {
        lookup::distribution_rule(self.catalog, self.report, &self.result.request, fact)
    }

    /// The facts of the result, with `fact` held against `other`.
    fn against(&self, fact: &Observation, other: &Observation) -> Facts<'a> {
        let facts = self
            .facts_of(fact)
            .with("expected", other.named().1)
            .with("expected_text", other);
        match (fact, other) {
            (Observation::Lifetime(seen), Observation::Lifetime(other)) => {
                facts.with("direction", direction(*seen, *other))
            }
            _ => facts,
        }
    }

    /// The facts of the result, with `fact` as the one in question.
    fn facts_of(&self, fact: &Observation) -> Facts<'a> {
        let (property, seen) = fact.named();
        let facts = facts::of(self.catalog, self.report, self.result);
        profile::with_profile(facts, self.report, self.result)
            .with("fact", property)
            .with("seen", seen)
            .with("seen_text", fact)
            .with("lifetime_honoured", self.is_as_requested())
    }
}

/// Whether a fact wants a reason even when it is expected.
fn is_notable(fact: &Observation, result: &CaseResult) -> bool {
    match fact {
        Observation::Outcome(_) => true,
        Observation::BindingMissing(missing) => *missing,
        Observation::Login(login) => *login != Login::Accepted,
        Observation::Trust(trust, held) => !held && matters(*trust, result),
        Observation::Mismatches(all) => !all.is_empty(),
        Observation::Lifetime(_) => result.request.is_about_lifetime(),
    }
}
