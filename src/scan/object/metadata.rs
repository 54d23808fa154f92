//! The object's name, labels and annotations.

use super::fields::{self, MAX_PROBLEMS, quoted};
use crate::causes::topics::scan::ProblemId;
use crate::model::words;
use crate::scan::found::{FoundRequest, Problem};
use crate::scan::tree::{Node, UNKNOWN};

pub(super) fn read(found: &mut FoundRequest, object: &Node) {
    let metadata = object.get("metadata");
    let field = |key| metadata.and_then(|metadata| metadata.get(key));
    let mut is_named = metadata.is_some_and(Node::is_open);
    for key in ["generateName", "name"] {
        let Some(node) = field(key).filter(|node| node.text() != Some("")) else {
            continue;
        };
        is_named = true;
        if let Some(name) = node.pattern() {
            read_name(found, key, &name.replace(UNKNOWN, "*"), node.line);
        }
    }
    let name = field("name").and_then(Node::text);
    found.exact_name = name.filter(|name| *name == found.name).map(str::to_owned);
    if !is_named {
        let line = object.written("metadata").unwrap_or(object).line;
        found.refuse(Problem::new(line, ProblemId::NameMissing));
    }
    for key in ["labels", "annotations"] {
        let entries = field(key).map(Node::entries).unwrap_or_default().iter();
        let known = entries.filter(|entry| !entry.key.contains(UNKNOWN));
        let problems = known.filter_map(|entry| bad_pair(key, &entry.key, &entry.node));
        problems
            .take(MAX_PROBLEMS)
            .for_each(|problem| found.refuse(problem));
    }
}

/// A request's name need not be a DNS name. It only has to fit in a URL's path.
fn read_name(found: &mut FoundRequest, key: &str, name: &str, line: usize) {
    found.name = words::excerpt(fields::shown(name), 253);
    found.request.name_prefix.clone_from(&found.name);
    let problem = |cause| Problem::new(line, cause).with_path(key);
    if name.contains(['/', '%']) || (key == "name" && matches!(name, "." | "..")) {
        found.refuse(problem(ProblemId::NameInvalid));
    } else if fields::unexpanded(line, key, name).is_some() {
        found.warnings.push(problem(ProblemId::NameUnexpanded));
    }
}

fn bad_pair(map: &str, key: &str, node: &Node) -> Option<Problem> {
    let path = || format!("{} in metadata.{map}", quoted(key));
    let invalid = |cause| Some(Problem::new(node.line, cause).with_path(path()));
    let is_label = map == "labels";
    let is_valid = if is_label {
        is_key(key)
    } else {
        is_key(&key.to_lowercase())
    };
    match node.text() {
        _ if !is_valid => invalid(ProblemId::KeyInvalid),
        Some(value) if is_label && !value.is_empty() && !is_word(value) => {
            invalid(ProblemId::LabelInvalid)
        }
        Some(_) => None,
        None => fields::not_text(&format!("The value of {}", path()), node),
    }
}

fn is_key(key: &str) -> bool {
    let is_part = |part: &str| is_made_of(part, |c| matches!(c, 'a'..='z' | '0'..='9' | '-'));
    match key.split_once('/') {
        Some((domain, name)) => {
            domain.len() <= 253 && domain.split('.').all(is_part) && is_word(name)
        }
        None => is_word(key),
    }
}

fn is_word(text: &str) -> bool {
    text.len() <= 63 && is_made_of(text, |c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

fn is_made_of(text: &str, allowed: impl Fn(char) -> bool) -> bool {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(alphanumeric) && text.ends_with(alphanumeric) && text.chars().all(allowed)
}
