//! Checks the names and types of a request's fields, and quotes values without leaking a key.

use std::collections::HashSet;

use crate::causes::topics::scan::{ProblemId, ValueType};
use crate::model::words;
use crate::rules::Field;
use crate::scan::found::{FoundRequest, Problem};
use crate::scan::tree::{Node, UNKNOWN, Value};

/// How many mistakes of one kind are reported for one map, so that they cannot bury the answer.
pub(super) const MAX_PROBLEMS: usize = 10;

#[derive(Clone, Copy)]
enum Type {
    Text,
    Texts,
    Map,
    /// Checked where it is read, or not at all.
    Other,
}

/// The fields of one map, under the prefix of their paths.
type Schema = (&'static str, &'static [(&'static str, Type)]);

const TOP: Schema = (
    "",
    &[
        ("apiVersion", Type::Other),
        ("kind", Type::Other),
        ("metadata", Type::Map),
        ("spec", Type::Map),
        ("status", Type::Map),
    ],
);
const METADATA: Schema = (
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
const SPEC: Schema = (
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

/// Reports each field that is unknown, repeated or of the wrong type.
pub(super) fn check_object(found: &mut FoundRequest, object: &Node) {
    let maps = [
        (Some(object), TOP),
        (object.get("metadata"), METADATA),
        (object.get("spec"), SPEC),
    ];
    for (node, schema) in maps {
        node.into_iter()
            .for_each(|node| check_map(found, node, schema));
    }
}

fn check_map(found: &mut FoundRequest, map: &Node, (prefix, known): Schema) {
    for &(key, kind) in known {
        // 1.17 has no such field, so it drops whatever is there.
        let since = if key == "signerName" { 18 } else { 0 };
        if let Some(problem) = map
            .get(key)
            .and_then(|node| mistyped(&format!("{prefix}{key}"), node, kind))
        {
            found.refuse_since(since, problem);
        }
    }
    let is_known = |key: &str| known.iter().any(|(name, _)| *name == key);
    let entries = || (map.entries().iter()).filter(|entry| !entry.key.contains(UNKNOWN));
    for entry in entries()
        .filter(|entry| !is_known(&entry.key))
        .take(MAX_PROBLEMS)
    {
        unknown(found, (prefix, known), &entry.key, entry.node.line);
    }
    let mut seen = HashSet::new();
    let written = entries().filter(|entry| !entry.merged && is_known(&entry.key));
    for entry in written
        .filter(|entry| !seen.insert(&entry.key))
        .take(MAX_PROBLEMS)
    {
        let cause = match prefix {
            "" => ProblemId::ObjectsRunTogether,
            _ => ProblemId::FieldRepeated,
        };
        let problem =
            Problem::new(entry.node.line, cause).with_path(format!("{prefix}{}", entry.key));
        found.warnings.push(problem);
    }
}

fn mistyped(path: &str, node: &Node, kind: Type) -> Option<Problem> {
    match (kind, &node.value) {
        (Type::Other, _) | (_, Value::Unknown(_)) | (Type::Map, Value::Map(_)) => None,
        (Type::Text, _) => not_text(path, node),
        (Type::Texts, Value::List(items)) => items
            .iter()
            .find_map(|item| not_text(&format!("An entry of {path}"), item)),
        (Type::Texts, _) => Some(of_type(ProblemId::NotAList, path, node)),
        (Type::Map, _) => Some(of_type(ProblemId::NotAMap, path, node)),
    }
}

/// A problem if `node` is neither a string nor null.
pub(super) fn not_text(path: &str, node: &Node) -> Option<Problem> {
    match node.value {
        Value::Text(_) | Value::Unknown(_) | Value::Null => None,
        Value::Bool | Value::Number(_) => Some(of_type(ProblemId::NotQuoted, path, node)),
        _ => Some(of_type(ProblemId::NotAString, path, node)),
    }
}

/// A problem that names the field, and the type that it has.
pub(super) fn of_type(cause: ProblemId, path: &str, node: &Node) -> Problem {
    let has = match node.value {
        Value::Null => ValueType::Null,
        Value::Bool => ValueType::Bool,
        Value::Number(_) => ValueType::Number,
        Value::Text(_) | Value::Unknown(_) => ValueType::Text,
        Value::List(_) => ValueType::List,
        Value::Map(_) | Value::Template => ValueType::Map,
    };
    Problem::new(node.line, cause)
        .with_path(path)
        .with_type(has)
}

fn unknown(found: &mut FoundRequest, (prefix, known): Schema, key: &str, line: usize) {
    let elsewhere = [SPEC, METADATA, TOP]
        .into_iter()
        .find_map(|(prefix, known)| {
            known
                .iter()
                .find(|(name, _)| *name == key)
                .map(|(name, _)| (prefix, *name))
        });
    let lower = key.to_lowercase();
    let misspelt = match lower.as_str() {
        "duration" | "ttl" | "expiry" if prefix == SPEC.0 => Some("expirationSeconds"),
        _ => known.iter().map(|(name, _)| *name).find(|name| {
            let name = name.to_lowercase();
            strsim::osa_distance(&words::shorten(&lower, 40), &name) <= name.len() / 4
                || (lower.len() > 3 && name.starts_with(&lower))
        }),
    };
    let problem = |cause| Problem::new(line, cause).with_path(quoted(&format!("{prefix}{key}")));
    let (meant, problem) = match (elsewhere, misspelt) {
        (Some(("", name)), _) => (name, problem(ProblemId::FieldIndented)),
        (Some((home, name)), _) => (
            name,
            problem(ProblemId::FieldMisplaced).with_meant(home.trim_end_matches('.')),
        ),
        (None, Some(name)) => (name, problem(ProblemId::FieldMisspelt).with_meant(name)),
        (None, None) => ("", problem(ProblemId::FieldUnknown)),
    };
    found.warnings.push(problem.clone());
    let field = match meant {
        "request" => Field::Request,
        "signerName" => Field::Signer,
        "usages" => Field::Usages,
        _ => return,
    };
    found.hints.insert(field, problem);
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
    if text.contains("PRIVATE KEY") || text.split(|c| !in_base64(c)).any(encoded) {
        "(not shown)"
    } else {
        text
    }
}

/// A problem if `text` holds something that a shell or a template engine was meant to replace.
pub(super) fn unexpanded(line: usize, path: &str, text: &str) -> Option<Problem> {
    let text = text.trim_start();
    let cause = if text.contains("{{") {
        ProblemId::UnrenderedTemplate
    } else if text.contains(['$', '`']) || (text.starts_with('%') && text.ends_with('%')) {
        ProblemId::UnexpandedVariable
    } else if text.starts_with('<') && text.trim_end().ends_with('>') {
        ProblemId::Placeholder
    } else {
        return None;
    };
    Some(Problem::new(line, cause).with_path(path))
}
