//! Whether a request gets a certificate that does its job, by a report or by rules alike.

use serde::Serialize;

use super::observation::{Observation, faults, is_honoured};
use super::prediction::{Prediction, Source, predict};
use super::{Cause, Known};
use crate::model::{Evidence, Login, Mismatch, Outcome, Request, words};
use crate::rules::{Facts, Rule, Seconds, Trust};
use crate::suite::{Catalog, Needs};

/// Whether something works.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, strum::Display, strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Support {
    Yes,
    /// Only by a workaround or an older API.
    Partly,
    /// Not under a condition that a source gives.
    Depends,
    No,
    #[default]
    Unknown,
}

/// How one request stands for one set of needs.
#[derive(Clone, Debug, Default)]
pub(crate) struct Fitness<'a> {
    pub(crate) support: Support,
    pub(crate) evidence: Evidence,
    pub(crate) outcomes: &'a [Outcome],
    /// Why not; for one that works, what could not be checked.
    pub(crate) why: String,
    /// The rules that say so, the deciding one first.
    pub(crate) rules: Vec<&'a Rule>,
}

/// A fact that keeps a certificate from doing its job, and the rule that states it.
pub(crate) type Shortfall<'a> = (Observation, Option<&'a Rule>);

impl Needs {
    /// What a request shows that it needs.
    pub(crate) fn evident(request: &Request) -> Self {
        let serving = [Trust::KubeRootCa, Trust::Handshake];
        Self {
            login: request.has_usage("client auth"),
            trust: serving
                .into_iter()
                .filter(|_| request.has_usage("server auth"))
                .collect(),
            lifetime: request.lifetime_seconds.map(Seconds),
            expires_as_asked: true,
            as_requested: true,
        }
    }
}

/// Every way in which the certificate falls short of `needs`.
pub(crate) fn shortfalls<'a>(
    prediction: &Prediction<'a>,
    request: &Request,
    needs: &Needs,
) -> Vec<Shortfall<'a>> {
    let logs_in = needs.login || request.requester != crate::model::Requester::Runner;
    let unusable = [
        Mismatch::Unparsable,
        Mismatch::Oversized,
        Mismatch::PublicKey,
        Mismatch::Expired,
        Mismatch::NotYetValid,
    ];
    let asked = request.lifetime_seconds;
    let mut all = prediction.certificate(request);
    all.retain(|(fact, _)| match fact {
        Observation::Login(login) => logs_in && *login != Login::Accepted,
        Observation::Trust(trust, held) => !held && needs.trust.contains(trust),
        Observation::Mismatches(all) => {
            (needs.as_requested && !all.is_empty())
                || all.iter().any(|kind| unusable.contains(kind))
        }
        Observation::Lifetime(seconds) => match asked.filter(|_| !is_honoured(asked, *seconds)) {
            Some(asked) if *seconds < asked => needs.lifetime > Some(Seconds(*seconds)),
            missed => missed.is_some() && needs.expires_as_asked,
        },
        Observation::BindingMissing(_) | Observation::Outcome(_) => false,
    });
    all
}

pub(crate) fn caveat(known: &Known, request: &Request) -> Option<String> {
    caveat_of(&known.prediction(), request)
}

/// In a word or two, why a certificate may not do what its request is evidently for.
pub(crate) fn caveat_of(prediction: &Prediction, request: &Request) -> Option<String> {
    let label = |(fact, rule): Shortfall| {
        let label = match fact {
            Observation::Login(_) => "no login",
            Observation::Trust(..) => "untrusted",
            Observation::Mismatches(all) if !faults(&all, request).is_empty() => "altered",
            _ => return None,
        };
        Some(hedged(label, rule))
    };
    let Some(result) = prediction.result() else {
        return shortfalls(prediction, request, &Needs::evident(request))
            .into_iter()
            .find_map(label);
    };
    let lifetime = result
        .certificate
        .as_ref()
        .and_then(|facts| facts.lifetime_seconds);
    let lifetime = lifetime
        .filter(|_| request.is_about_lifetime())
        .map(Observation::Lifetime);
    (result
        .missing_bindings
        .first()
        .map(|_| "binding missing".to_owned()))
    .or_else(|| {
        shortfalls(prediction, request, &Needs::evident(request))
            .into_iter()
            .find_map(label)
    })
    .or(lifetime.map(|fact| fact.to_string()))
}

/// A fact in words. A rule's lifetime is a range.
pub(crate) fn described((fact, rule): &Shortfall) -> String {
    match (fact, rule.and_then(|rule| rule.expect.lifetime.as_ref())) {
        (Observation::Lifetime(_), Some(range)) => format!("lasts {}", range.described()),
        _ => fact.to_string(),
    }
}

/// `text`, with a warning if the rule that states it does not always hold.
pub(crate) fn hedged(text: &str, rule: Option<&Rule>) -> String {
    let is_conditional = rule.is_some_and(|rule| rule.conditional);
    format!(
        "{text}{}",
        if is_conditional {
            " in some setups"
        } else {
            ""
        }
    )
}

impl<'a> Fitness<'a> {
    /// Whether its API version is not served, so that it does not count against another that works.
    pub(crate) fn is_unavailable(&self) -> bool {
        self.outcomes == [Outcome::Unavailable]
    }

    pub(crate) fn of(
        catalog: &Catalog,
        prediction: &Prediction<'a>,
        request: &Request,
        needs: &Needs,
    ) -> Self {
        let (outcomes, rule) = (prediction.outcomes(), prediction.rule());
        let may_be_issued = outcomes.is_empty() || outcomes.contains(&Outcome::Issued);
        let shortfall = shortfalls(prediction, request, needs)
            .into_iter()
            .next()
            .filter(|_| may_be_issued);
        let stated = prediction.certificate(request);
        let wanted = (needs
            .login
            .then_some(Observation::Login(Login::Accepted))
            .into_iter())
        .chain(needs.expires_as_asked.then_some(Observation::Lifetime(0)))
        .chain(
            needs
                .trust
                .iter()
                .map(|trust| Observation::Trust(*trust, true)),
        );
        let statement = |need: &Observation| stated.iter().find(|(fact, _)| fact.is_like(need));
        let unchecked = wanted.clone().find(|need| statement(need).is_none());
        let deciding = shortfall.as_ref().map_or(rule, |(_, rule)| *rule);
        let (binding, joins_by_token) = match prediction {
            Prediction::Result { report, result, .. } => (
                result.missing_bindings.first(),
                report.cluster.token_bootstrap,
            ),
            _ => (None, false),
        };

        let is_conditional = deciding.is_some_and(|rule| rule.conditional);
        let fails = if is_conditional {
            Support::Depends
        } else {
            Support::No
        };
        let support = match (outcomes, &unchecked) {
            // Managed clusters join nodes in other ways.
            _ if binding.is_some() && !joins_by_token => Support::Unknown,
            _ if binding.is_some() || shortfall.is_some() => fails,
            ([] | [Outcome::Admitted | Outcome::Skipped | Outcome::Error], _) => Support::Unknown,
            ([Outcome::Issued], None | Some(Observation::Trust(..))) => Support::Yes,
            ([Outcome::Issued], Some(_)) => Support::Unknown,
            _ if may_be_issued => Support::Depends,
            _ => fails,
        };

        let outcome: Vec<_> = outcomes.iter().map(Outcome::to_string).collect();
        let mut facts = Facts::of(request)
            .with("support", support)
            .with("outcome", outcome.join(" or "))
            .with("documented", matches!(prediction, Prediction::Rules { .. }))
            .maybe(
                "binding",
                binding
                    .map(|binding| format!("{} is not bound to {}", binding.role, binding.group)),
            )
            .maybe("fact", shortfall.as_ref().map(|(fact, _)| fact.named().0))
            .maybe("seen", shortfall.as_ref().map(|(fact, _)| fact.named().1))
            .maybe("seen_text", shortfall.as_ref().map(described))
            .maybe("unchecked", unchecked.as_ref().map(|need| need.named().0));
        if let Some((Observation::Lifetime(seconds), _)) = shortfall {
            let asked = request.lifetime_seconds.unwrap_or_default();
            facts = facts.with("direction", super::diagnosis::direction(seconds, asked));
        }
        if let Some(Observation::Trust(trust, _)) = unchecked {
            facts = facts.with("bundle", trust.bundle().described());
        }
        let mut by_version = rule;
        if let Prediction::Result { report, result, .. } = prediction {
            let anywhere = predict(request, Source::AnyCluster(catalog, report.minor()));
            by_version = anywhere.rule().filter(|_| anywhere.outcomes() == outcomes);
            facts = facts
                .maybe("message", gist(&result.message))
                .with("reviewed", result.was_reviewed());
        }
        facts = facts.maybe("since", by_version.and_then(|rule| rule.since));

        let cited = wanted
            .filter_map(|need| statement(&need)?.1)
            .filter(|_| may_be_issued);
        Self {
            support,
            evidence: shortfall
                .as_ref()
                .and(deciding)
                .map_or(prediction.evidence(), |_| Evidence::Documented),
            outcomes,
            why: Cause::of(catalog, "fitness", &facts).title,
            rules: deciding.into_iter().chain(rule).chain(cited).collect(),
        }
    }
}

/// A refusal starts with the object's kind and name, which say nothing.
fn gist(message: &str) -> Option<String> {
    let after = |start| Some(message.split_once(start)?.1);
    let gist = after("\" is invalid: ")
        .or(after("\" is forbidden: "))
        .unwrap_or(message);
    (!gist.is_empty()).then(|| words::excerpt(gist, 160))
}
