//! An object as a tree that knows its lines, whatever syntax it was written in.

use std::rc::Rc;

/// Stands for text that is filled in at run time. It is a private-use character.
pub(super) const UNKNOWN: char = '\u{f8f0}';

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub(super) line: usize,
    pub(super) last_line: usize,
    pub(super) value: Value,
}

#[derive(Clone, Debug)]
pub(super) enum Value {
    Null,
    Bool,
    Number(f64),
    Text(Rc<str>),
    /// A scalar with [`UNKNOWN`] in it, which may turn out to be of any type.
    Unknown(Rc<str>),
    List(Rc<[Node]>),
    Map(Rc<[Entry]>),
    /// `{{ ... }}`, which YAML reads as a map whose key is a map.
    Template,
}

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub(super) key: Rc<str>,
    /// Its `line` is the key's.
    pub(super) node: Node,
    /// It came in through `<<`.
    pub(super) merged: bool,
}

impl Node {
    pub(super) fn new(line: usize, value: Value) -> Self {
        let last_line = line;
        Self {
            line,
            last_line,
            value,
        }
    }

    pub(super) fn map<'a>(line: usize, entries: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        let entry = |(key, node): (&str, Self)| Entry {
            key: key.into(),
            node,
            merged: false,
        };
        Self::new(line, Value::Map(entries.into_iter().map(entry).collect()))
    }

    pub(super) fn entries(&self) -> &[Entry] {
        match &self.value {
            Value::Map(entries) => entries,
            _ => &[],
        }
    }

    /// The last of that key counts, and null is the same as absent.
    pub(super) fn get(&self, key: &str) -> Option<&Self> {
        self.written(key)
            .filter(|node| !matches!(node.value, Value::Null))
    }

    /// Like [`Self::get`], null included.
    pub(super) fn written(&self, key: &str) -> Option<&Self> {
        self.entries()
            .iter()
            .rfind(|entry| &*entry.key == key)
            .map(|entry| &entry.node)
    }

    pub(super) fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    pub(super) fn items(&self) -> Option<&[Self]> {
        match &self.value {
            Value::List(items) => Some(items),
            _ => None,
        }
    }

    pub(super) fn is_unknown(&self) -> bool {
        matches!(self.value, Value::Unknown(_))
    }

    /// Whether it may be given further fields at run time.
    pub(super) fn is_open(&self) -> bool {
        self.is_unknown() || (self.entries().iter()).any(|entry| entry.key.contains(UNKNOWN))
    }

    /// Its text, known or not.
    pub(super) fn pattern(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) | Value::Unknown(text) => Some(text),
            _ => None,
        }
    }

    /// Whether there is a template action in it.
    pub(super) fn is_template(&self) -> bool {
        let values = self.entries().iter().map(|entry| &entry.node);
        let mut children = values.chain(self.items().unwrap_or_default());
        matches!(self.value, Value::Template) || children.any(Self::is_template)
    }
}

impl Value {
    pub(super) fn string(text: &str) -> Self {
        if text.contains(UNKNOWN) {
            Self::Unknown(text.into())
        } else {
            Self::Text(text.into())
        }
    }
}
