//! What rules or reports say of a request, and on what evidence.

mod alike;
mod stand_in;

pub(crate) use alike::witnesses;
pub(crate) use stand_in::stand_in;
use strum::VariantArray;

use super::Observation;
use crate::model::{Evidence, Minor, Outcome, Request, is_name};
use crate::report::{CaseResult, Report, ReproducedBy};
use crate::rules::{Distribution, MatchingRules, NEWEST, OLDEST, Rule, Scope, Trust};
use crate::suite::Catalog;

/// What one source says of one request.
#[derive(Clone)]
pub(crate) enum Known<'a> {
    Rules(MatchingRules<'a>),
    Result(&'a Report, &'a CaseResult),
}

impl<'a> Known<'a> {
    /// The report's result for an id, if it sent that very request.
    pub(crate) fn in_report(report: &'a Report, id: &str, request: &Request) -> Option<Self> {
        let result = report.result(id)?;
        (result.request.stored() == request.stored()).then_some(Self::Result(report, result))
    }

    pub(crate) fn evidence(&self) -> Evidence {
        match self {
            Self::Result(report, _) => evidence(report),
            Self::Rules(rules) => rules
                .outcome()
                .map_or(Evidence::NoData, |_| Evidence::Documented),
        }
    }

    /// A report has one. A rule may allow several, the usual one first.
    pub(crate) fn outcomes(&self) -> (&'a [Outcome], Option<&'a Rule>) {
        match self {
            Self::Result(_, result) => (std::slice::from_ref(&result.outcome), None),
            Self::Rules(rules) => rules
                .outcome()
                .map_or((&[], None), |(all, rule)| (all, Some(rule))),
        }
    }

    /// What is known of the certificate, each fact with the rule that states it.
    pub(crate) fn certificate(&self, request: &Request) -> Vec<(Observation, Option<&'a Rule>)> {
        let rules = match self {
            Self::Rules(rules) => rules,
            Self::Result(_, result) => {
                return Observation::of_certificate(result)
                    .map(|fact| (fact, None))
                    .collect();
            }
        };
        // Each asks what the rules make of a certificate that is all that was hoped for.
        let trusts = Trust::VARIANTS
            .iter()
            .map(|trust| Observation::Trust(*trust, true));
        let lifetime = Observation::Lifetime(request.lifetime_seconds.unwrap_or(i64::MAX));
        let hoped = [Observation::Login(crate::model::Login::Accepted)]
            .into_iter()
            .chain(trusts);
        let stated = |fact: Observation| {
            let expected = fact.expected_by(rules, request)?;
            Some((expected.instead.unwrap_or(fact), Some(expected.rule)))
        };
        let all = hoped.chain([Observation::Mismatches(Vec::new()), lifetime]);
        all.filter_map(stated).collect()
    }
}

/// Any trace of a simulation keeps a report from counting as a measurement.
pub(crate) fn evidence(report: &Report) -> Evidence {
    match report.cluster.simulation {
        Some(_) => Evidence::Simulated,
        None => report.evidence,
    }
}

/// The version whose rules a server is judged by.
pub(crate) fn judged_as(version: Minor) -> Minor {
    version.clamp(OLDEST, NEWEST)
}

/// The distribution of that name, if anything is known of it.
pub(crate) fn distribution<'a>(catalog: &'a Catalog, name: &str) -> Option<&'a Distribution> {
    catalog.distributions.iter().find(|own| own.name == name)
}

/// The user's rules and upstream's.
pub(crate) fn upstream<'a>(
    catalog: &'a Catalog,
    request: &Request,
    version: Minor,
) -> MatchingRules<'a> {
    MatchingRules::of(&catalog.rules, request, judged_as(version))
}

/// A distribution's rules. With none, what follows from the version alone.
pub(crate) fn documented<'a>(
    catalog: &'a Catalog,
    distribution: Option<&'a Distribution>,
    request: &Request,
    version: Minor,
) -> MatchingRules<'a> {
    let is_universal = |rule: &&Rule| rule.holds_for == Some(Scope::EveryDistribution);
    match distribution {
        Some(distribution) => MatchingRules::of(&distribution.rules, request, version),
        None => MatchingRules::of(catalog.rules.iter().filter(is_universal), request, version),
    }
}

/// The usual outcome by `rules`, and the rule for it. Where 1.18 is silent about a broken
/// requirement, the rule by which 1.19 fails the request says which it is.
pub(crate) fn usual(rules: &[Rule], request: &Request, version: Minor) -> Option<(Outcome, Rule)> {
    let on = |version| MatchingRules::of(rules, request, version).outcome();
    let (outcomes, rule) = on(version)?;
    let rule = match (outcomes, version) {
        ([Outcome::Stalled], Minor(18)) if let Some(([Outcome::Failed], later)) = on(Minor(19)) => {
            let mut both = later.clone();
            both.reason = format!("{} {}", later.reason, rule.reason);
            both
        }
        _ => rule.clone(),
    };
    Some((*outcomes.first()?, rule))
}

/// The rule that the report's distribution has of its own, and that foretells `fact`.
pub(crate) fn distribution_rule<'a>(
    catalog: &'a Catalog,
    report: &Report,
    request: &Request,
    fact: &Observation,
) -> Option<(&'a Distribution, &'a Rule)> {
    let distribution = distribution(catalog, &report.cluster.distribution)?;
    let rules = documented(catalog, Some(distribution), request, report.minor());
    let expected = fact.expected_by(&rules, request)?;
    (expected.instead.is_none() && expected.rule.holds_for.is_none())
        .then_some((distribution, expected.rule))
}

/// The flags by which `run` starts the report's cluster, if there are any. A report is foreign
/// text, so they are put together here and never copied from it.
pub(crate) fn target(report: &Report) -> Option<String> {
    let (cluster, minor) = (&report.cluster, report.minor());
    let launcher = cluster.origin.as_ref().map(|origin| origin.reproduced_by);
    if evidence(report) != Evidence::Measured {
        let name = cluster.simulation.as_ref().filter(|name| is_name(name))?;
        return (launcher != Some(None)).then(|| format!("--local {minor} --simulate {name}"));
    }
    let patch = cluster.version.split(['.', '+', '-']).nth(2);
    let release = || Some(format!("{minor}.{}", patch?.parse::<u32>().ok()?));
    match (launcher??, cluster.distribution.as_str()) {
        (ReproducedBy::Local, "upstream") => Some(format!("--local {minor}")),
        (ReproducedBy::Local, name) if is_name(name) => {
            Some(format!("--local {name}@{}", release()?))
        }
        (ReproducedBy::Local, _) => None,
        (ReproducedBy::Kind, _) => Some(format!("--kind kindest/node:v{}", release()?)),
    }
}
