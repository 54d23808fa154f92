//! What a cause means in general, without the facts of any one finding. The reference page and
//! SARIF's rules both use this text.

use super::entry::Entry;
use super::text::{Phrases, Piece, Text, pieces};
use crate::model::words::one_line;
use crate::rules::Rule;
use crate::suite::Catalog;

/// A cause in general.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Description {
    /// What it means, in a paragraph.
    pub(crate) text: String,
    pub(crate) fix: Option<String>,
    pub(crate) source: Option<String>,
}

impl Description {
    /// The text and the fix together.
    pub(crate) fn help(&self) -> String {
        match &self.fix {
            Some(fix) => format!("{} Fix: {fix}", self.text),
            None => self.text.clone(),
        }
    }
}

/// Describes the cause with this id, or else the rule with this name.
pub(crate) fn describe(catalog: &Catalog, id: &str) -> Option<Description> {
    let causes = &catalog.causes;
    let mut entries = causes.by_topic.values().flatten();
    if let Some(entry) = entries.rfind(|entry| entry.id == id) {
        return Some(of_entry(entry, &causes.phrases));
    }
    let of_distributions = catalog
        .distributions
        .iter()
        .flat_map(|distribution| &distribution.rules);
    let mut rules = catalog.rules.iter().chain(of_distributions);
    rules.find(|rule| rule.name == id).map(of_rule)
}

fn of_entry(entry: &Entry, phrases: &Phrases) -> Description {
    let general = |text: &Option<Text>| in_general(text.as_ref()?, phrases);
    let text = entry.summary.clone().unwrap_or_else(|| {
        let parts = [in_general(&entry.title, phrases), general(&entry.meaning)];
        Vec::from_iter(parts.into_iter().flatten()).join(" ")
    });
    Description {
        text,
        fix: general(&entry.fix),
        source: general(&entry.source),
    }
}

fn of_rule(rule: &Rule) -> Description {
    let variants = rule.fix.iter().flat_map(|fix| &fix.0);
    Description {
        text: one_line(&rule.reason),
        fix: variants.last().map(|variant| variant.text.clone()),
        source: rule.source.clone(),
    }
}

/// The variant that holds when no other does, with each fact's name in capitals for its value. A
/// rule's words differ from one finding to the next, so they are left out.
fn in_general(text: &Text, phrases: &Phrases) -> Option<String> {
    let variant = text.0.iter().find(|variant| variant.when.0.is_empty())?;
    let mut general = String::new();
    for piece in pieces(&variant.text) {
        match piece {
            Piece::Plain(plain) => general += plain,
            Piece::Placeholder("reason" | "rule_fix" | "rule_source") => {}
            Piece::Placeholder(name) => match phrases.get(name) {
                Some(phrase) => general.extend(in_general(phrase, &Phrases::new())),
                None => general += &name.to_uppercase(),
            },
        }
    }
    Some(one_line(&general)).filter(|general| !general.is_empty())
}
