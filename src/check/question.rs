//! Puts one whole request to rules, to a report, or to a run of its stand-in.

use super::against::Against;
use super::prediction::{Prediction, Reason, assumption};
use crate::knowledge::diagnosis::{self, ResultDiagnoser};
use crate::knowledge::fitness::{self, Shortfall};
use crate::knowledge::prediction::{
    Gap, Prediction as Predicted, Source, distribution_named, evidence_of, predict,
};
use crate::knowledge::{Cause, Observation};
use crate::model::{Evidence, Minor, Outcome, Request, Requester, words};
use crate::report::{CaseResult, Report};
use crate::rules::{Facts, Field, Rule};
use crate::scan::{FoundRequest, Property};
use crate::suite::{Catalog, Needs};

#[derive(Clone, Copy)]
pub(super) struct Question<'a> {
    pub(super) found: &'a FoundRequest,
    /// The sighting's request, with a value for whatever is unknown.
    pub(super) request: &'a Request,
    pub(super) catalog: &'a Catalog,
    pub(super) version: Minor,
}

impl Question<'_> {
    pub(super) fn put_to(&self, against: &Against) -> Prediction {
        let upstream = || {
            let source = Source::Upstream(self.catalog, self.version);
            let answer = self.by_rules(&predict(self.request, source));
            answer.expect("upstream's last rule matches anything")
        };
        let predicted = predict(self.request, against.source(self.catalog));
        match (&predicted, against) {
            (Predicted::Rules { .. }, Against::Distribution { distribution, .. }) => {
                self.by_rules(&predicted).unwrap_or_else(|| {
                    let facts = Facts::default()
                        .with("distribution", &distribution.title)
                        .with("version", self.version);
                    let mut unknown = self.unknown(facts, self.with_history(upstream()));
                    if unknown.likely() == Some(Outcome::Issued) {
                        unknown.warnings.extend(self.warnings(&predicted));
                    }
                    unknown
                })
            }
            (Predicted::Rules { .. }, Against::Version(_)) => self.with_history(upstream()),
            (Predicted::Rules { .. }, _) if predicted.outcomes().contains(&Outcome::Rejected) => {
                self.of_rule(
                    Outcome::Rejected,
                    predicted.rule().expect("it has an outcome"),
                )
            }
            (Predicted::Rules { .. }, _) => upstream(),
            (Predicted::Availability { is_served, .. }, _) => {
                let id = if *is_served {
                    "served-there"
                } else {
                    "not-served-there"
                };
                let cause = Cause::named(self.catalog, "sighting", id, &Facts::of(self.request));
                Prediction {
                    evidence: predicted.evidence(),
                    ..self.answer(predicted.outcome(), cause, Some(Field::Api))
                }
            }
            (Predicted::Result { report, result, .. }, Against::Live(..)) => {
                self.by_stand_in(report, result, upstream())
            }
            (
                Predicted::Result {
                    report,
                    result,
                    agreeing,
                },
                _,
            ) => {
                let results = [&[*result], &agreeing[..]].concat();
                let mut prediction = self.by_results(report, &results, upstream());
                if result.outcome != Outcome::Unavailable {
                    prediction.note.message += &format!(" (As {}.)", result.id);
                }
                prediction
            }
            (Predicted::Unknown(gap), _) => self.unknown(facts_of_gap(*gap), upstream()),
        }
    }

    /// Upstream runs no vendor's signer, but a dump shows that its own cluster does.
    fn with_history(&self, upstream: Prediction) -> Prediction {
        let is_a_vendors = self
            .request
            .signer
            .as_ref()
            .is_some_and(|name| !name.starts_with("kubernetes.io/"));
        if !(self.found.was_issued && is_a_vendors && upstream.outcome == Some(Outcome::Stalled)) {
            return upstream;
        }
        let cause = Cause::named(self.catalog, "sighting", "issued-before", &Facts::default());
        Prediction {
            assumes: vec![assumption(
                self.catalog,
                "controller",
                Facts::of(self.request),
            )],
            ..self.answer(Some(Outcome::Issued), cause, None)
        }
    }

    fn by_rules(&self, rules: &Predicted) -> Option<Prediction> {
        let (outcome, rule) = rules.explained()?;
        let mut prediction = self.of_rule(outcome, &rule);
        if let Some([_, others @ ..]) = rule.expect.outcome.as_deref().filter(|all| all.len() > 1) {
            let others: Vec<_> = others.iter().map(Outcome::to_string).collect();
            prediction.note.message += &format!(" It may also end up {}.", others.join(" or "));
        }
        if rule.conditional {
            (prediction.assumes).push(assumption(self.catalog, "condition", Facts::default()));
        }
        if outcome == Outcome::Issued {
            prediction.warnings.extend(self.warnings(rules));
        }
        Some(prediction)
    }

    fn by_stand_in(
        &self,
        report: &Report,
        result: &CaseResult,
        upstream: Prediction,
    ) -> Prediction {
        let sent = &result.request;
        let mut prediction = self.by_results(report, &[result], upstream);
        if result.outcome == Outcome::Issued
            && sent.lifetime_seconds != self.request.lifetime_seconds
        {
            // The stand-in's lifetime is not the manifest's, so only rules can speak of that.
            let own = distribution_named(self.catalog, &report.cluster.distribution);
            let mut all = own
                .iter()
                .map(|own| Source::Distribution(own, self.version))
                .chain([Source::Upstream(self.catalog, self.version)]);
            prediction
                .warnings
                .extend(all.find_map(|source| self.lifetime(&predict(self.request, source))));
        }
        if result.outcome == Outcome::Issued && sent.key != self.request.key {
            prediction.note.message +=
                " It had a P-256 key, since csrprobe cannot make one like yours.";
        }
        prediction
    }

    /// What happened to the first of `results`, in the server's words and those of its cause.
    fn by_results(
        &self,
        report: &Report,
        results: &[&CaseResult],
        upstream: Prediction,
    ) -> Prediction {
        let (catalog, result) = (self.catalog, results[0]);
        let (outcome, subject) = (
            result.outcome,
            ResultDiagnoser::new(catalog, report, result),
        );
        let plain = || {
            let facts = Facts::default()
                .with("outcome", outcome)
                .with("message", &result.message);
            self.answer(Some(outcome), Cause::of(catalog, "check", &facts), None)
        };
        let is_anothers = self.request.requester != Requester::Runner
            && result.request.requester == Requester::Runner;
        let mut prediction = match (
            outcome,
            subject.distribution_rule(&Observation::Outcome(outcome)),
        ) {
            (Outcome::Error | Outcome::Skipped, _) => {
                return Prediction {
                    evidence: Evidence::NoData,
                    ..plain()
                };
            }
            (Outcome::Issued, _) => plain(),
            (Outcome::Admitted, _) => plain().beside(upstream),
            _ if is_anothers
                && upstream.outcome != Some(outcome)
                && outcome != Outcome::Unavailable =>
            {
                let cause = Cause::named(catalog, "sighting", "other-requester", &Facts::default());
                return self.answer(None, cause, None).beside(upstream);
            }
            (_, Some((_, rule))) => self.of_rule(outcome, rule),
            _ if upstream.outcome == Some(outcome) => upstream,
            _ => {
                let cause = subject
                    .why(&Observation::Outcome(outcome))
                    .unwrap_or_default();
                let title = format!("A request of this shape was {outcome}. {}", cause.title);
                (self.answer(Some(outcome), Cause { title, ..cause }, None)).beside(upstream)
            }
        };
        let mut said = [&result.message].into_iter().chain(&result.events);
        if let Some(said) = said.find(|said| !said.is_empty() && outcome != Outcome::Unavailable) {
            let said = words::excerpt(said, 300);
            prediction.note.message +=
                &format!(" The cluster said: {}.", said.trim_end_matches('.'));
        }
        for warning in results
            .iter()
            .flat_map(|result| self.warnings_of(report, result))
        {
            let is_new = |other: &Reason| other.fix.is_none() || other.fix != warning.fix;
            if prediction.warnings.iter().all(is_new) {
                prediction.warnings.push(warning);
            }
        }
        prediction.evidence = evidence_of(report);
        prediction
    }

    /// What was wrong with a result's certificate, and would be with this one.
    fn warnings_of(&self, report: &Report, result: &CaseResult) -> Vec<Reason> {
        let subject = ResultDiagnoser::new(self.catalog, report, result);
        let warning = |(fact, _): Shortfall| {
            let field = match fact {
                Observation::Login(_) if result.request.key != self.request.key => return None,
                Observation::Lifetime(_) if subject.is_as_requested() || !self.knows_lifetime() => {
                    return None;
                }
                Observation::Lifetime(_) => Some(Field::Lifetime),
                _ => None,
            };
            let cause = subject.why(&fact).unwrap_or_default();
            let title = format!(
                "There, such a certificate fell short: {fact}. {}",
                cause.title
            );
            Some(self.reason(&Cause { title, ..cause }, field))
        };
        let shortfalls = self.shortfalls(&Predicted::of_result(report, result));
        shortfalls.into_iter().filter_map(warning).collect()
    }

    fn unknown(&self, facts: Facts, upstream: Prediction) -> Prediction {
        let cause = Cause::of(self.catalog, "check", &facts);
        self.answer(None, cause, None).beside(upstream)
    }

    fn of_rule(&self, outcome: Outcome, rule: &Rule) -> Prediction {
        // Unless a rule says otherwise, a stall is the signer's doing.
        let field = rule
            .field
            .or((outcome == Outcome::Stalled).then_some(Field::Signer));
        self.answer(
            Some(outcome),
            diagnosis::documented(rule, self.request),
            field,
        )
    }

    /// The cause's words, sharpened by what the reader noticed in the `field` that it is about.
    fn answer(&self, outcome: Option<Outcome>, cause: Cause, field: Option<Field>) -> Prediction {
        let mut answer = Prediction::of_cause(outcome, self.found.line_of(field), cause);
        if let Some(hint) = field.and_then(|field| self.found.hints.get(&field)) {
            let (hint, note) = (Reason::of_note(hint, self.catalog), &mut answer.note);
            note.message = format!("{} {}", hint.message, note.message);
            note.fix = hint
                .fix
                .or(note.fix.take())
                .filter(|_| outcome != Some(Outcome::Issued));
            note.line = hint.line;
        }
        answer
    }

    fn reason(&self, cause: &Cause, field: Option<Field>) -> Reason {
        Reason::new(self.found.line_of(field), cause)
    }

    fn shortfalls<'r>(&self, known: &Predicted<'r>) -> Vec<Shortfall<'r>> {
        fitness::shortfalls(known, self.request, &Needs::evident(self.request))
    }

    /// What rules say against the certificate, if there would be one.
    fn warnings(&self, rules: &Predicted) -> Vec<Reason> {
        let mut shortfalls = self.shortfalls(rules);
        shortfalls.retain(|(fact, _)| !matches!(fact, Observation::Lifetime(_)));
        let of_rule =
            |rule: &Rule| self.reason(&diagnosis::documented(rule, self.request), rule.field);
        let mut all: Vec<_> = shortfalls
            .iter()
            .filter_map(|(_, rule)| rule.map(of_rule))
            .collect();
        all.dedup();
        all.extend(self.lifetime(rules));
        all
    }

    /// A lifetime other than the one asked for, or a distribution's own default.
    fn lifetime(&self, rules: &Predicted) -> Option<Reason> {
        let Predicted::Rules {
            matching: rules, ..
        } = rules
        else {
            return None;
        };
        let (expected, rule) = rules.fact(|expect| expect.lifetime.as_ref())?;
        let (range, asked) = (expected.range(self.request), self.request.lifetime_seconds);
        if !self.knows_lifetime()
            || asked.map_or(rule.evidence.is_none(), |asked| range.contains(asked))
        {
            return None;
        }
        let cause = diagnosis::documented(rule, self.request);
        let asked = asked.map(|asked| format!(", not the {} asked for", words::span(asked)));
        let title = format!(
            "The certificate would last {}{}.",
            expected.described(),
            asked.unwrap_or_default()
        );
        Some(self.reason(&Cause { title, ..cause }, Some(Field::Lifetime)))
    }

    fn knows_lifetime(&self) -> bool {
        !self.found.unknown.contains(&Property::Lifetime)
    }
}

fn facts_of_gap(gap: Gap) -> Facts<'static> {
    let told = |result: &CaseResult| format!("{} was {}", result.id, result.outcome);
    let in_report = Facts::default().with("against", "report");
    match gap {
        Gap::NoRule => Facts::default(),
        Gap::NotSent => Facts::default().with("against", "cluster"),
        Gap::KindNotSent => Facts::default().with("against", "other-kind"),
        Gap::NoSuchShape => in_report,
        Gap::NoSuchKey { nearest } => in_report.with("nearest_result", told(nearest)),
        Gap::NoSuchLifetime { nearest } => in_report
            .with("nearest_result", told(nearest))
            .with("has_key", true),
        Gap::Disagreement(first, second) => in_report
            .with("nearest_result", told(first))
            .with("other_result", told(second)),
    }
}
