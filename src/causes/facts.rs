//! Topics, and the typed facts that their causes may test and quote.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::ops::Deref;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};
use strum::VariantNames;

use crate::model::{Api, Minor, Request, RequestKind, words};

/// The causes under one `[[cause.NAME]]`. `F` is the struct of their facts, and `Id` is the enum of
/// those causes that Rust picks by itself.
pub(crate) struct Topic<F, Id = NoIds> {
    pub(super) name: &'static str,
    pub(super) choice: Choice,
    /// What the topic's causes answer, for the reference.
    pub(super) about: &'static str,
    /// Its causes are pieces of other causes' sentences, so users never see their ids.
    pub(super) is_fragments: bool,
    types: PhantomData<fn(F, Id)>,
}

/// How a topic's causes are chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Choice {
    /// Exactly one applies: the one that Rust picks, or else the first whose conditions hold.
    One,
    /// The first whose conditions hold applies, and there may be none.
    AtMostOne,
    /// Every one that Rust picks applies, and so does every other whose conditions hold.
    All,
    /// Rust picks every one, so a team can reword a cause but cannot add one.
    ById,
}

/// For a topic in which Rust picks no cause.
#[derive(VariantNames)]
pub(crate) enum NoIds {}

impl<F, Id> Topic<F, Id> {
    pub(crate) const fn new(name: &'static str, choice: Choice, about: &'static str) -> Self {
        Self {
            name,
            choice,
            about,
            is_fragments: false,
            types: PhantomData,
        }
    }

    /// Marks a topic whose causes are pieces of other causes' sentences.
    pub(crate) const fn of_fragments(mut self) -> Self {
        self.is_fragments = true;
        self
    }
}

/// A topic's facts `F`, together with those that every topic has. It dereferences to `F`.
#[derive(Clone)]
pub(crate) struct Facts<'a, F> {
    typed: F,
    pub(super) values: Values<'a>,
}

impl<'a, F: Serialize> Facts<'a, F> {
    /// For something that is not a request.
    pub(crate) fn new(typed: F) -> Self {
        let mut values = Values::default();
        values.add(&typed);
        Self { typed, values }
    }

    /// For a request, so that causes can also test its properties.
    pub(crate) fn about(request: &'a Request, typed: F) -> Self {
        let mut values = Values::of(request);
        values.add(&typed);
        Self { typed, values }
    }

    /// Says in which way a lifetime misses the one that was wanted.
    pub(crate) fn with_direction(mut self, direction: Option<LifetimeDirection>) -> Self {
        if direction.is_some() {
            self.values.add(&DirectionFact { direction });
        }
        self
    }
}

impl<F> Deref for Facts<'_, F> {
    type Target = F;

    fn deref(&self) -> &F {
        &self.typed
    }
}

/// The facts that every topic has, where it is about a request.
#[derive(Serialize, JsonSchema)]
pub(super) struct RequestFacts<'a> {
    /// The request's API version.
    api: Api,
    /// Its kind, unless that is CertificateSigningRequest.
    other_kind: Option<RequestKind>,
    /// The signer's name, if there is one.
    signer: Option<&'a str>,
    /// What the request is evidently for.
    #[schemars(extend("enum" = ["serving", "client", null]))]
    purpose: Option<&'static str>,
    /// It asks for an administrator's or another node's identity, or nobody was to approve it.
    privileged: bool,
    /// Its subject is, or resembles, a node's.
    node_subject: bool,
}

/// The fact that every topic has, where it is about a lifetime.
#[derive(Serialize, JsonSchema)]
pub(super) struct DirectionFact {
    /// In which way a lifetime misses the one that was wanted.
    direction: Option<LifetimeDirection>,
}

/// The facts that every topic has, where a rule applies.
#[derive(Serialize, JsonSchema)]
pub(super) struct RuleFacts<'a> {
    /// The name of the rule that applies.
    pub(super) rule: &'a str,
    /// That rule's reason.
    pub(super) reason: &'a str,
    /// That rule's fix.
    pub(super) rule_fix: Option<&'a str>,
    /// That rule's source.
    pub(super) rule_source: Option<&'a str>,
}

/// In which way a lifetime misses the one that was wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum LifetimeDirection {
    Shorter,
    Longer,
}

impl LifetimeDirection {
    pub(crate) fn of(seconds: i64, wanted: i64) -> Self {
        if seconds < wanted {
            Self::Shorter
        } else {
            Self::Longer
        }
    }
}

/// A fact that is a number of seconds. Causes see it in its largest useful unit, such as `45 d`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span(pub(crate) i64);

impl Serialize for Span {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&words::span(self.0))
    }
}

impl JsonSchema for Span {
    fn schema_name() -> Cow<'static, str> {
        "Span".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "examples": ["90 s", "15 min", "24 h", "30 d"] })
    }
}

/// A fact that is a minor version. Causes see it as `1.34`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Version(pub(crate) Minor);

impl Serialize for Version {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

impl JsonSchema for Version {
    fn schema_name() -> Cow<'static, str> {
        "Version".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "examples": ["1.34"] })
    }
}

/// Facts by name, as a case file's conditions and placeholders see them. An unknown one is absent.
#[derive(Clone, Debug, Default)]
pub(super) struct Values<'a> {
    pub(super) request: Option<&'a Request>,
    pub(super) by_name: Map<String, Value>,
}

impl<'a> Values<'a> {
    fn of(request: &'a Request) -> Self {
        let mut values = Self {
            request: Some(request),
            by_name: Map::new(),
        };
        values.add(&RequestFacts {
            api: request.api,
            other_kind: Some(request.kind).filter(|kind| *kind != RequestKind::default()),
            signer: request.signer.as_deref(),
            purpose: request.purpose(),
            privileged: request.is_privileged(),
            node_subject: request.has_node_subject(),
        });
        values
    }

    /// Adds a struct of facts. They replace earlier ones of the same name, even if they are unknown.
    pub(super) fn add(&mut self, facts: &impl Serialize) {
        let fields = serde_json::to_value(facts).expect("facts are plain data");
        if let Value::Object(fields) = fields {
            for (name, value) in fields {
                match value {
                    Value::Null => self.by_name.remove(&name),
                    known => self.by_name.insert(name, known),
                };
            }
        }
    }

    /// A fact as a placeholder shows it. The members of a set are joined by commas.
    pub(super) fn text(&self, name: &str) -> Option<Cow<'_, str>> {
        self.by_name.get(name).map(as_text)
    }
}

pub(super) fn as_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        Value::Array(members) => Vec::from_iter(members.iter().map(as_text))
            .join(", ")
            .into(),
        other => other.to_string().into(),
    }
}
