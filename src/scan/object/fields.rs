//! Which fields a request has, where and of what type; and how a value may be shown.

use std::collections::HashSet;

use crate::model::words;
use crate::rules::Field;
use crate::scan::sighting::{Note, Sighting};
use crate::scan::tree::{Node, UNKNOWN, Value};

/// Of each kind of mistake in one map, so that a wrong file cannot bury the answer.
pub(super) const MAX_NOTES: usize = 10;

#[derive(Clone, Copy)]
enum Type {
    Text,
    Texts,
    Map,
    /// Checked where it is read, or not at all.
    Other,
}

/// The fields of one map, under the prefix of their paths.
type Place = (&'static str, &'static [(&'static str, Type)]);

const TOP: Place = (
    "",
    &[
        ("apiVersion", Type::Other),
        ("kind", Type::Other),
        ("metadata", Type::Map),
        ("spec", Type::Map),
        ("status", Type::Map),
    ],
);
const METADATA: Place = (
    "metadata.",
    &[
        ("name", Type::Text),
        ("generateName", Type::Text),
        ("namespace", Type::Text),
        ("labels", Type::Map),
        ("annotations", Type::Map),
        ("uid", Type::Text),
        ("resourceVersion", Type::Text),
        ("finalizers", Type::Texts),
        ("selfLink", Type::Other),
        ("generation", Type::Other),
        ("creationTimestamp", Type::Other),
        ("deletionTimestamp", Type::Other),
        ("deletionGracePeriodSeconds", Type::Other),
        ("ownerReferences", Type::Other),
        ("managedFields", Type::Other),
    ],
);
const SPEC: Place = (
    "spec.",
    &[
        ("request", Type::Other),
        ("signerName", Type::Text),
        ("usages", Type::Texts),
        ("expirationSeconds", Type::Other),
        ("username", Type::Text),
        ("uid", Type::Text),
        ("groups", Type::Texts),
        ("extra", Type::Map),
    ],
);

/// Notes each field that is unknown, repeated or of the wrong type.
pub(super) fn check_object(sighting: &mut Sighting, object: &Node) {
    let maps = [
        (Some(object), TOP),
        (object.get("metadata"), METADATA),
        (object.get("spec"), SPEC),
    ];
    for (node, place) in maps {
        node.into_iter()
            .for_each(|node| check_map(sighting, node, place));
    }
}

fn check_map(sighting: &mut Sighting, map: &Node, (prefix, known): Place) {
    for &(key, kind) in known {
        // 1.17 has no such field, so it drops whatever is there.
        let since = if key == "signerName" { 18 } else { 0 };
        if let Some(note) = map
            .get(key)
            .and_then(|node| mistyped(&format!("{prefix}{key}"), node, kind))
        {
            sighting.refuse_since(since, note);
        }
    }
    let is_known = |key: &str| known.iter().any(|(own, _)| *own == key);
    let entries = || (map.entries().iter()).filter(|entry| !entry.key.contains(UNKNOWN));
    for entry in entries()
        .filter(|entry| !is_known(&entry.key))
        .take(MAX_NOTES)
    {
        unknown(sighting, (prefix, known), &entry.key, entry.node.line);
    }
    let mut seen = HashSet::new();
    let own = entries().filter(|entry| !entry.merged && is_known(&entry.key));
    for entry in own.filter(|entry| !seen.insert(&entry.key)).take(MAX_NOTES) {
        let cause = match prefix {
            "" => "manifest.objects-run-together",
            _ => "manifest.field-repeated",
        };
        let note = Note::new(entry.node.line, cause).with("path", format!("{prefix}{}", entry.key));
        sighting.warnings.push(note);
    }
}

fn mistyped(path: &str, node: &Node, kind: Type) -> Option<Note> {
    match (kind, &node.value) {
        (Type::Other, _) | (_, Value::Unknown(_)) | (Type::Map, Value::Map(_)) => None,
        (Type::Text, _) => not_text(path, node),
        (Type::Texts, Value::List(items)) => items
            .iter()
            .find_map(|item| not_text(&format!("An entry of {path}"), item)),
        (Type::Texts, _) => Some(of_type("manifest.not-a-list", path, node)),
        (Type::Map, _) => Some(of_type("manifest.not-a-map", path, node)),
    }
}

/// A note if `node` is neither a string nor null.
pub(super) fn not_text(path: &str, node: &Node) -> Option<Note> {
    match node.value {
        Value::Text(_) | Value::Unknown(_) | Value::Null => None,
        Value::Bool | Value::Number(_) => Some(of_type("manifest.not-quoted", path, node)),
        _ => Some(of_type("manifest.not-a-string", path, node)),
    }
}

/// A note that names the field, and the type that it has.
pub(super) fn of_type(cause: &'static str, path: &str, node: &Node) -> Note {
    let has = match node.value {
        Value::Null => "empty",
        Value::Bool => "what YAML takes for true or false",
        Value::Number(_) => "a number",
        Value::Text(_) | Value::Unknown(_) => "a string",
        Value::List(_) => "a list",
        Value::Map(_) | Value::Template => "a map",
    };
    Note::new(node.line, cause)
        .with("path", path)
        .with("type", has)
}

fn unknown(sighting: &mut Sighting, (prefix, known): Place, key: &str, line: usize) {
    let elsewhere = [SPEC, METADATA, TOP]
        .into_iter()
        .find_map(|(prefix, known)| {
            known
                .iter()
                .find(|(own, _)| *own == key)
                .map(|(own, _)| (prefix, *own))
        });
    let lower = key.to_lowercase();
    let misspelt = match lower.as_str() {
        "duration" | "ttl" | "expiry" if prefix == SPEC.0 => Some("expirationSeconds"),
        _ => known.iter().map(|(own, _)| *own).find(|own| {
            let own = own.to_lowercase();
            strsim::osa_distance(&words::shorten(&lower, 40), &own) <= own.len() / 4
                || (lower.len() > 3 && own.starts_with(&lower))
        }),
    };
    let note = |cause| Note::new(line, cause).with("path", quoted(&format!("{prefix}{key}")));
    let (meant, note) = match (elsewhere, misspelt) {
        (Some(("", own)), _) => (own, note("manifest.field-indented")),
        (Some((home, own)), _) => (
            own,
            note("manifest.field-misplaced").with("meant", home.trim_end_matches('.')),
        ),
        (None, Some(own)) => (own, note("manifest.field-misspelt").with("meant", own)),
        (None, None) => ("", note("manifest.field-unknown")),
    };
    sighting.warnings.push(note.clone());
    let field = match meant {
        "request" => Field::Request,
        "signerName" => Field::Signer,
        "usages" => Field::Usages,
        _ => return,
    };
    sighting.hints.insert(field, note);
}

/// A value in backticks, short and on one line.
pub(super) fn quoted(text: &str) -> String {
    format!(
        "`{}`",
        words::shorten(
            &words::printable(shown(text)).replace(['\n', '\t'], " "),
            80
        )
    )
}

/// `text`, unless it could be a key that was pasted in the wrong place.
pub(crate) fn shown(text: &str) -> &str {
    let in_base64 = |c: char| c.is_ascii_alphanumeric() || matches!(c, '+' | '/');
    // A line of PEM has 64 characters; the digest in a kubelet's `node-csr-` name has 43.
    let encoded = |run: &str| run.len() >= 60 && run.contains(char::is_uppercase);
    match text.contains("PRIVATE KEY") || text.split(|c| !in_base64(c)).any(encoded) {
        true => "(not shown)",
        false => text,
    }
}

/// A note if `text` holds something that a shell or a template engine was meant to replace.
pub(super) fn unexpanded(line: usize, path: &str, text: &str) -> Option<Note> {
    let text = text.trim_start();
    let cause = if text.contains("{{") {
        "manifest.unrendered-template"
    } else if text.contains(['$', '`']) || (text.starts_with('%') && text.ends_with('%')) {
        "manifest.unexpanded-variable"
    } else if text.starts_with('<') && text.trim_end().ends_with('>') {
        "manifest.placeholder"
    } else {
        return None;
    };
    Some(Note::new(line, cause).with("path", path))
}
