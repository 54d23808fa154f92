//! One `[[cause.TOPIC]]` of a case file.

use serde::Deserialize;

use super::facts::Values;
use super::text::{Conditions, Text};
use crate::rules::When;

/// One `[[cause.TOPIC]]`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Entry {
    pub(super) id: String,
    /// Lower is shown first: what is dangerous, then what breaks most.
    #[serde(default)]
    pub(super) rank: u8,
    #[serde(default)]
    pub(super) when: Conditions,
    pub(super) request: Option<When>,
    pub(super) weight: Option<Weight>,
    /// Facts that keep two findings apart, beside those in the title.
    #[serde(default)]
    pub(super) group_by: Vec<String>,
    /// What the reference says in place of a title that makes no sense without its facts.
    pub(super) summary: Option<String>,
    pub(super) title: Text,
    pub(super) meaning: Option<Text>,
    pub(super) fix: Option<Text>,
    pub(super) source: Option<Text>,
    #[serde(skip)]
    pub(super) is_built_in: bool,
}

/// How a result counts, whatever upstream's rules make of it. Rust gives the built-in causes
/// theirs, and a team may give its own causes one with the key `weight`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Weight {
    /// A difference, whoever the signer is.
    Fault,
    /// Never a difference.
    Information,
    /// It leaves the case untested.
    Inconclusive,
}

impl Entry {
    pub(super) fn fits(&self, values: &Values) -> bool {
        let holds = |when: &When| values.request.is_some_and(|request| when.holds(request));
        self.when.hold(values) && self.request.as_ref().is_none_or(holds)
    }

    pub(super) fn is_unconditional(&self) -> bool {
        self.when.0.is_empty() && self.request.is_none()
    }

    pub(super) fn texts(&self) -> impl Iterator<Item = &Text> {
        let optional = [&self.meaning, &self.fix, &self.source];
        std::iter::once(&self.title).chain(optional.into_iter().flatten())
    }

    /// Brings an entry of a stored case file up to date.
    pub(super) fn migrate(&mut self) {
        migrate_conditions(&mut self.when);
        let optional = [&mut self.meaning, &mut self.fix, &mut self.source];
        let texts = std::iter::once(&mut self.title).chain(optional.into_iter().flatten());
        texts.for_each(migrate_text);
    }
}

/// Brings a text or a phrase of a stored case file up to date.
pub(super) fn migrate_text(text: &mut Text) {
    for variant in &mut text.0 {
        migrate_conditions(&mut variant.when);
    }
}

/// Files written for 0.1.0 test the set `mismatch_kinds` as the text `[a][b]`, with patterns such
/// as `*[a]*`.
fn migrate_conditions(conditions: &mut Conditions) {
    let Some(test) = conditions.0.get_mut("mismatch_kinds") else {
        return;
    };
    for pattern in test.patterns_mut() {
        let inner = pattern
            .strip_prefix("*[")
            .and_then(|rest| rest.strip_suffix("]*"));
        *pattern = match inner.filter(|member| !member.contains('[')) {
            Some(member) => member.to_owned(),
            None => pattern.replace("][", ", ").replace(['[', ']'], ""),
        };
    }
}
