//! Entry points that [`super::prediction`] replaces, for callers that have yet to move to it.

use super::Observation;
use super::prediction::{Prediction, Source, predict};
pub(crate) use super::prediction::{distribution_named as distribution, judged_as};
use crate::model::{Evidence, Minor, Outcome, Request};
use crate::report::{CaseResult, Report};
use crate::rules::{Distribution, MatchingRules, Rule};
use crate::suite::Catalog;

#[derive(Clone)]
pub(crate) enum Known<'a> {
    Rules(MatchingRules<'a>),
    Result(&'a Report, &'a CaseResult),
}

impl<'a> Known<'a> {
    pub(crate) fn in_report(report: &'a Report, id: &'a str, request: &Request) -> Option<Self> {
        let result = predict(request, Source::Case(report, id)).result()?;
        Some(Self::Result(report, result))
    }

    pub(crate) fn prediction(&self) -> Prediction<'a> {
        match self {
            Self::Result(report, result) => Prediction::of_result(report, result),
            Self::Rules(rules) => Prediction::Rules {
                matching: rules.clone(),
                broken_requirement: None,
            },
        }
    }

    pub(crate) fn evidence(&self) -> Evidence {
        self.prediction().evidence()
    }

    pub(crate) fn outcomes(&self) -> (&'a [Outcome], Option<&'a Rule>) {
        let prediction = self.prediction();
        (prediction.outcomes(), prediction.rule())
    }

    pub(crate) fn certificate(&self, request: &Request) -> Vec<(Observation, Option<&'a Rule>)> {
        self.prediction().certificate(request)
    }
}

pub(crate) fn upstream<'a>(
    catalog: &'a Catalog,
    request: &Request,
    version: Minor,
) -> MatchingRules<'a> {
    Source::Upstream(catalog, version).rules_for(request)
}

pub(crate) fn documented<'a>(
    catalog: &'a Catalog,
    distribution: Option<&'a Distribution>,
    request: &Request,
    version: Minor,
) -> MatchingRules<'a> {
    Source::documented(catalog, distribution, version).rules_for(request)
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
