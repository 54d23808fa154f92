//! Checks a case file's causes against a schema that is derived from the types of their facts.

use indexmap::IndexMap;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;
use strum::VariantNames;

use super::entry::Entry;
use super::facts::{Choice, DirectionFact, RequestFacts, RuleFacts, Topic};
use super::text::{Conditions, Phrases, Piece, Test, Text, pieces};
use crate::model::{is_name, words};
use crate::rules::matches;

/// All that is known of a topic without its Rust types.
pub(crate) struct TopicSchema {
    pub(super) name: &'static str,
    pub(super) choice: Choice,
    pub(super) about: &'static str,
    pub(super) is_fragments: bool,
    /// The ids of the causes that Rust picks.
    #[cfg(test)]
    pub(super) picked: &'static [&'static str],
    /// Its own facts, and then those that every topic has.
    pub(super) facts: IndexMap<String, FactSchema>,
}

/// The values that one fact can have.
#[derive(Clone, Default, PartialEq)]
pub(super) struct FactSchema {
    pub(super) description: String,
    /// Each value of an enum or a boolean.
    pub(super) values: Vec<Value>,
    /// Samples of values with numbers in them, such as `30 d`.
    pub(super) examples: Vec<String>,
    pub(super) is_any_text: bool,
    pub(super) is_set: bool,
    pub(super) is_optional: bool,
}

/// Why a cause cannot be used.
#[derive(Debug, thiserror::Error)]
pub(crate) enum InvalidCause {
    #[error("a cause's id is lower-case letters, digits, `-` and `.`")]
    Id,
    #[error("`{0}` is already another cause")]
    Duplicate(String),
    #[error("unknown {kind} `{name}`; the nearest is `{nearest}`")]
    Unknown {
        kind: &'static str,
        name: String,
        nearest: String,
    },
    #[error("the fact `{fact}` is never `{pattern}`; {hint}")]
    Value {
        fact: String,
        pattern: String,
        hint: String,
    },
}

impl InvalidCause {
    pub(super) fn unknown<'a>(
        kind: &'static str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        Self::Unknown {
            kind,
            name: name.to_owned(),
            nearest: words::nearest(name, known).unwrap_or_default().to_owned(),
        }
    }
}

impl<F: JsonSchema, Id: VariantNames> Topic<F, Id> {
    pub(crate) fn schema(&self) -> TopicSchema {
        let mut facts = facts_of::<F>();
        for (name, fact) in common_facts() {
            facts.entry(name).or_insert(fact);
        }
        TopicSchema {
            name: self.name,
            choice: self.choice,
            about: self.about,
            is_fragments: self.is_fragments,
            #[cfg(test)]
            picked: Id::VARIANTS,
            facts,
        }
    }
}

/// The facts that every topic has. Each is unknown where there is no request, lifetime or rule.
pub(super) fn common_facts() -> IndexMap<String, FactSchema> {
    let mut facts = facts_of::<RequestFacts>();
    facts.extend(facts_of::<DirectionFact>());
    facts.extend(facts_of::<RuleFacts>());
    facts.values_mut().for_each(|fact| fact.is_optional = true);
    facts
}

fn facts_of<F: JsonSchema>() -> IndexMap<String, FactSchema> {
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    let schema = settings.into_generator().into_root_schema_for::<F>();
    let required = schema.get("required").and_then(Value::as_array);
    let properties = schema.get("properties").and_then(Value::as_object);
    let fact = |(name, property): (&String, &Value)| {
        let description = property["description"].as_str().unwrap_or_default();
        let mut fact = FactSchema {
            description: words::one_line(description),
            is_optional: !required.is_some_and(|names| names.contains(&name.as_str().into())),
            ..FactSchema::default()
        };
        fact.allow(property);
        (name.clone(), fact)
    };
    properties.into_iter().flatten().map(fact).collect()
}

impl FactSchema {
    /// Adds the values that a JSON Schema allows.
    fn allow(&mut self, schema: &Value) {
        let list = |key: &str| schema[key].as_array().into_iter().flatten();
        let has_type = |name: &str| schema["type"] == name || list("type").any(|kind| kind == name);
        for alternative in list("anyOf").chain(list("oneOf")) {
            self.allow(alternative);
        }
        let mut listed = list("enum").chain(schema.get("const")).peekable();
        if listed.peek().is_some() {
            self.values
                .extend(listed.filter(|value| !value.is_null()).cloned());
        } else if schema.get("examples").is_some() {
            let examples = list("examples").filter_map(Value::as_str);
            self.examples.extend(examples.map(str::to_owned));
        } else if has_type("boolean") {
            self.values.extend([Value::Bool(true), Value::Bool(false)]);
        } else if has_type("integer") {
            self.examples.push("0".to_owned());
        } else if has_type("array") {
            self.is_set = true;
            self.allow(&schema["items"]);
        } else if has_type("string") {
            self.is_any_text = true;
        }
    }

    pub(super) fn value_names(&self) -> Vec<String> {
        let name = |value| super::facts::as_text(value).into_owned();
        self.values.iter().map(name).collect()
    }

    /// Whether the fact can have a value that `pattern` matches.
    fn can_match(&self, pattern: &str) -> bool {
        let names = self.value_names();
        let is_value = |pattern: &str| names.iter().any(|name| matches(pattern, name));
        // A pattern such as `*subject*sans-dropped*` is about a whole set, joined by commas.
        let is_set_of_values = || {
            let mut members = pattern
                .split(['*', ',', ' '])
                .filter(|member| !member.is_empty());
            self.is_set && members.all(is_value)
        };
        // Any digits will do, so `3* d` is compared as `0* d` with `0 d` and `00 d`.
        let is_like = |example: &String| {
            let (pattern, example) = (with_zeros(pattern), with_zeros(example));
            matches(&pattern, &example) || matches(&pattern, &example.replace('0', "00"))
        };
        self.is_any_text
            || is_value(pattern)
            || is_set_of_values()
            || self.examples.iter().any(is_like)
    }

    fn check(&self, name: &str, test: &Test) -> Result<(), InvalidCause> {
        match test
            .patterns()
            .iter()
            .find(|pattern| !self.can_match(pattern))
        {
            Some(pattern) => Err(InvalidCause::Value {
                fact: name.to_owned(),
                pattern: pattern.clone(),
                hint: self.hint(pattern),
            }),
            None => Ok(()),
        }
    }

    fn hint(&self, pattern: &str) -> String {
        let names = self.value_names();
        match words::nearest(pattern.trim_matches('*'), names.iter().map(String::as_str)) {
            Some(nearest) => format!("the nearest is `{nearest}`"),
            None => format!("it looks like `{}`", self.examples.join("` or `")),
        }
    }
}

/// `text` with a single `0` for each run of digits.
fn with_zeros(text: &str) -> String {
    let zeroed = text
        .chars()
        .map(|c| if c.is_ascii_digit() { '0' } else { c });
    let mut characters: Vec<char> = zeroed.collect();
    characters.dedup_by(|a, b| (*a, *b) == ('0', '0'));
    characters.into_iter().collect()
}

/// Refuses a rule's fix that tests one of the facts of every topic for a value which it never has.
pub(crate) fn check_fix_of_rule(fix: &Text) -> Result<(), InvalidCause> {
    let common = common_facts();
    let mut tests = fix.0.iter().flat_map(|variant| &variant.when.0);
    tests.try_for_each(|(name, test)| {
        common
            .get(name)
            .map_or(Ok(()), |fact| fact.check(name, test))
    })
}

impl TopicSchema {
    /// Refuses a cause that names a fact which the topic lacks, or a value which no fact has.
    pub(super) fn check(&self, entry: &Entry, phrases: &Phrases) -> Result<(), InvalidCause> {
        if !is_name(&entry.id) {
            return Err(InvalidCause::Id);
        }
        self.check_conditions(&entry.when)?;
        for name in &entry.group_by {
            self.fact(name)?;
        }
        entry
            .texts()
            .try_for_each(|text| self.check_text(text, phrases))
    }

    fn check_text(&self, text: &Text, phrases: &Phrases) -> Result<(), InvalidCause> {
        for variant in &text.0 {
            self.check_conditions(&variant.when)?;
            for piece in pieces(&variant.text) {
                match piece {
                    Piece::Plain(plain) => self.check_braces(plain, phrases)?,
                    // One phrase cannot quote another.
                    Piece::Placeholder(name) => match phrases.get(name) {
                        Some(phrase) => self.check_text(phrase, &Phrases::new())?,
                        None => drop(self.fact(name)?),
                    },
                }
            }
        }
        Ok(())
    }

    /// `{Signer}` and `{lifetime2}` would be printed as they are, and were surely meant as
    /// placeholders. `${HOME}`, `{{Name}}` and `{.items}` were not.
    fn check_braces(&self, plain: &str, phrases: &Phrases) -> Result<(), InvalidCause> {
        let braced = plain
            .strip_suffix('}')
            .and_then(|open| open.rsplit_once('{'));
        let Some((_, name)) = braced.filter(|(before, _)| !before.ends_with(['{', '$'])) else {
            return Ok(());
        };
        let letters = |name: &str| {
            name.replace(|c: char| !c.is_alphabetic(), "")
                .to_lowercase()
        };
        let mut known = self.facts.keys().chain(phrases.keys());
        match known.find(|known| !name.starts_with('.') && letters(known) == letters(name)) {
            Some(meant) => Err(InvalidCause::unknown("placeholder", name, [meant.as_str()])),
            None => Ok(()),
        }
    }

    fn check_conditions(&self, conditions: &Conditions) -> Result<(), InvalidCause> {
        let mut tests = conditions.0.iter();
        tests.try_for_each(|(name, test)| self.fact(name)?.check(name, test))
    }

    fn fact(&self, name: &str) -> Result<&FactSchema, InvalidCause> {
        let unknown = || InvalidCause::unknown("fact", name, self.facts.keys().map(String::as_str));
        self.facts.get(name).ok_or_else(unknown)
    }
}
