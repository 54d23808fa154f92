//! Entry points that [`super::prediction`] replaces, for callers that have yet to move to it.

pub(crate) use super::prediction::{distribution_named as distribution, judged_as};
use crate::model::{Minor, Outcome, Request};
use crate::rules::{MatchingRules, Rule};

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
