//! A cause in words: what happened, why, and what to do.

use super::entry::Weight;
use super::facts::{Facts, LifetimeDirection, RuleFacts, Values};
use crate::model::{Request, words};
use crate::rules::{Grade, Rule};

/// What happened, why, and what to do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Cause {
    /// One fault has the same id in every command. A rule that names no cause lends its name.
    pub(crate) id: String,
    /// The values that keep two findings of one id apart.
    pub(crate) instance: Vec<String>,
    /// Lower is shown first.
    pub(crate) rank: u8,
    /// The `weight` that a team has given its own cause. No built-in cause has one.
    pub(crate) weight: Option<Weight>,
    /// What happened. It is empty for a rule, which only says why.
    pub(crate) title: String,
    pub(crate) meaning: String,
    pub(crate) fix: Option<String>,
    pub(crate) source: Option<String>,
    /// The name of the rule whose words these are.
    pub(crate) rule: Option<String>,
    /// The kind of source, for a distribution's rule.
    pub(crate) grade: Option<Grade>,
    /// It holds only under the condition that its words give.
    pub(crate) conditional: bool,
}

impl Cause {
    /// A rule's own words, with the fix that suits the facts.
    pub(crate) fn of_rule<F>(rule: &Rule, facts: &Facts<F>) -> Self {
        Self::of_rule_and_values(rule, &facts.values)
    }

    /// A rule's own words about a request. If the rule says that the certificate would not last as
    /// long as was asked, or longer, the fix is the one for that direction.
    pub(crate) fn of_rule_for(rule: &Rule, request: &Request) -> Self {
        Self::of_rule_lazily(rule, || {
            let direction = request.lifetime_seconds.and_then(|asked| {
                let nearest = rule.expect.lifetime.as_ref()?.range(request).nearest(asked);
                (nearest != asked).then(|| LifetimeDirection::of(nearest, asked))
            });
            Facts::about(request, ()).with_direction(direction)
        })
    }

    /// Few fixes depend on any fact, and a table asks for thousands, so `facts` is called only then.
    pub(crate) fn of_rule_lazily<'a, F>(rule: &Rule, facts: impl FnOnce() -> Facts<'a, F>) -> Self {
        match &rule.fix {
            Some(fix) if fix.has_conditions() => Self::of_rule(rule, &facts()),
            _ => Self::of_rule_and_values(rule, &Values::default()),
        }
    }

    fn of_rule_and_values(rule: &Rule, values: &Values) -> Self {
        Self {
            id: rule.cause.as_ref().unwrap_or(&rule.name).clone(),
            meaning: rule.reason.clone(),
            fix: fix_of(rule, values).map(str::to_owned),
            source: rule.source.clone(),
            rule: Some(rule.name.clone()),
            grade: rule.evidence,
            conditional: rule.conditional,
            ..Self::default()
        }
    }

    /// Title and meaning as one paragraph.
    pub(crate) fn text(&self) -> String {
        words::one_line(&format!("{} {}", self.title, self.meaning))
    }
}

impl<F> Facts<'_, F> {
    /// Adds a rule's words, for a cause to quote. Its fix may depend on the facts that are there
    /// already, so this comes after `with_direction`.
    pub(crate) fn with_rule(mut self, rule: Option<&Rule>) -> Self {
        if let Some(rule) = rule {
            self.values.add(&RuleFacts {
                rule: &rule.name,
                reason: &rule.reason,
                rule_fix: fix_of(rule, &self.values),
                rule_source: rule.source.as_deref(),
            });
        }
        self
    }
}

/// A rule's fix has no placeholders, so braces in it are plain text.
fn fix_of<'r>(rule: &'r Rule, values: &Values) -> Option<&'r str> {
    rule.fix.as_ref()?.chosen(values)
}
