//! The conditions and the texts of a cause, as case files write them.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::facts::{Values, as_text};
use crate::rules::{WordOr, any_matches};

/// Tests on facts, which must all hold.
#[derive(Clone, Debug, Default, Deserialize)]
pub(super) struct Conditions(pub(super) BTreeMap<String, Test>);

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "true, false, a pattern or a list of patterns")]
pub(super) enum Test {
    /// `true` asks for a fact that is known, and is neither false nor an empty set. `false` asks
    /// for any other, so it also holds for an unknown fact.
    Holds(bool),
    Pattern(String),
    Patterns(Vec<String>),
}

impl Conditions {
    pub(super) fn hold(&self, values: &Values) -> bool {
        let mut tests = self.0.iter();
        tests.all(|(name, test)| test.passes(values.by_name.get(name)))
    }
}

impl Test {
    pub(super) fn patterns(&self) -> &[String] {
        match self {
            Self::Holds(_) => &[],
            Self::Pattern(pattern) => std::slice::from_ref(pattern),
            Self::Patterns(patterns) => patterns,
        }
    }

    pub(super) fn patterns_mut(&mut self) -> &mut [String] {
        match self {
            Self::Holds(_) => &mut [],
            Self::Pattern(pattern) => std::slice::from_mut(pattern),
            Self::Patterns(patterns) => patterns,
        }
    }

    pub(super) fn passes(&self, value: Option<&Value>) -> bool {
        let matches = |value: &Value| any_matches(self.patterns(), &as_text(value));
        match (self, value) {
            (Self::Holds(wanted), None | Some(Value::Bool(false))) => !wanted,
            (Self::Holds(wanted), Some(Value::Array(members))) => *wanted != members.is_empty(),
            (Self::Holds(wanted), Some(_)) => *wanted,
            (_, None) => false,
            (_, Some(set @ Value::Array(members))) => members.iter().any(matches) || matches(set),
            (_, Some(value)) => matches(value),
        }
    }
}

/// Words with `{name}` for a fact or a phrase. It may be a list of variants, of which the first
/// whose conditions hold is used.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "WordOr<String, Vec<Variant>>")]
pub(crate) struct Text(pub(super) Vec<Variant>);

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Variant {
    #[serde(default)]
    pub(super) when: Conditions,
    pub(super) text: String,
}

/// Words that several causes share, by name.
pub(crate) type Phrases = BTreeMap<String, Text>;

impl From<WordOr<String, Vec<Variant>>> for Text {
    fn from(written: WordOr<String, Vec<Variant>>) -> Self {
        match written {
            WordOr::Word(text) => Self(vec![Variant {
                when: Conditions::default(),
                text,
            }]),
            WordOr::Other(variants) => Self(variants),
        }
    }
}

impl Text {
    /// `None` if no variant fits or no words are left. A fact's value is never searched for
    /// placeholders, so a server's words stay text.
    pub(super) fn fill(&self, values: &Values, phrases: &Phrases) -> Option<String> {
        let mut text = String::new();
        for piece in pieces(self.chosen(values)?) {
            match piece {
                Piece::Plain(plain) => text += plain,
                Piece::Placeholder(name) => match phrases.get(name) {
                    Some(phrase) => text.extend(phrase.fill(values, &Phrases::new())),
                    None => text.extend(values.text(name)),
                },
            }
        }
        Some(text.trim().to_owned()).filter(|text| !text.is_empty())
    }

    /// The variant for these facts, with nothing filled in.
    pub(super) fn chosen(&self, values: &Values) -> Option<&str> {
        let variant = self.0.iter().find(|variant| variant.when.hold(values))?;
        Some(&variant.text)
    }

    pub(super) fn has_conditions(&self) -> bool {
        self.0.iter().any(|variant| !variant.when.0.is_empty())
    }

    /// The facts and phrases that its variants quote or test.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(|variant| {
            let tested = variant.when.0.keys().map(String::as_str);
            placeholders(&variant.text).chain(tested)
        })
    }
}

/// A stretch of a text.
pub(super) enum Piece<'a> {
    Plain(&'a str),
    Placeholder(&'a str),
}

/// Splits a text at each name of lower-case letters and `_` in braces. Other braces are plain text,
/// as in `system:node:{{EC2PrivateDNSName}}`.
pub(super) fn pieces(text: &str) -> impl Iterator<Item = Piece<'_>> {
    let is_name = |name: &str| {
        !name.is_empty() && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'_'))
    };
    text.split_inclusive('}').flat_map(move |stretch| {
        let braced = stretch.strip_suffix('}');
        match braced.and_then(|open| open.rsplit_once('{')) {
            Some((plain, name)) if is_name(name) => [Piece::Plain(plain), Piece::Placeholder(name)],
            _ => [Piece::Plain(stretch), Piece::Plain("")],
        }
    })
}

pub(super) fn placeholders(text: &str) -> impl Iterator<Item = &str> {
    pieces(text).filter_map(|piece| match piece {
        Piece::Placeholder(name) => Some(name),
        Piece::Plain(_) => None,
    })
}
