//! Plain YAML and JSON, which kubectl would take as they stand.

use super::object::{self, KIND};
use super::other_kinds;
use super::text::Text;
use super::tree::Node;
use super::yaml::{self, INVALID, ParseError};

pub(super) const MAX_REQUESTS: usize = 50_000;

/// Adds the requests among the documents and their lists. One with a template action in it is
/// left for `embedded`.
pub(super) fn read(text: &mut Text) -> Result<(), ParseError> {
    let whole = text.text;
    yaml::each_document(whole, |document| collect(text, document, None))
}

fn collect(text: &mut Text, node: &Node, list: Option<&Node>) -> Result<(), ParseError> {
    if let Some(items) = node.get("items").unwrap_or(node).items() {
        let kind = node.get("kind").and_then(Node::text);
        let list = (kind == Some("CertificateSigningRequestList")).then_some(node);
        return items.iter().try_for_each(|item| collect(text, item, list));
    }
    let other_kind = other_kinds::read(text.file, node);
    if other_kind.is_none() && !object::is_request(node, list) {
        return hidden_request(node).map_or(Ok(()), Err);
    }
    if text.sightings.len() == MAX_REQUESTS {
        let cause = format!("more than {MAX_REQUESTS} requests");
        return Err(ParseError::new(node.line, cause));
    }
    if !node.is_template() {
        text.add(
            other_kind.unwrap_or_else(|| object::read(text.file, node, list)),
            node.line..=node.last_line,
        );
    }
    Ok(())
}

/// A request that a slip has made into something else, which must not pass for another object.
fn hidden_request(node: &Node) -> Option<ParseError> {
    let is_kind = |text: &str| text.contains("kind:") && text.contains(KIND);
    let entries = node.entries().iter();
    let mut kinds = entries.filter(|entry| &*entry.key == "kind" && !entry.merged);
    let last = node.get("kind").filter(|last| last.text() != Some(KIND));
    if node.text().is_some_and(is_kind) {
        let cause = format!("{INVALID}YAML for an object: put a space after each colon");
        Some(ParseError::new(node.line, cause))
    } else if let Some(last) = last
        && kinds.any(|entry| entry.node.text() == Some(KIND))
    {
        let cause = "a second `kind` replaces the request; put `---` between two objects";
        Some(ParseError::new(last.line, cause))
    } else {
        None
    }
}

/// A parser's message is seldom the cause when the text was pasted from somewhere.
pub(super) fn with_likely_cause(text: &str, error: ParseError) -> ParseError {
    let explain = |(index, line): (usize, &str)| {
        let line = line.trim_start_matches([' ', '\t']);
        let cause = if line.starts_with('#') {
            return None;
        } else if line.starts_with("//") || line.starts_with("/*") {
            "neither JSON nor YAML has comments of this kind; remove it"
        } else if line.starts_with('\u{a0}') || line.contains(":\u{a0}") {
            "this line has a no-break space, as web pages do; replace it with a plain space"
        } else {
            return None;
        };
        Some(ParseError::new(index + 1, cause))
    };
    if !error.cause.starts_with(INVALID) {
        return error;
    }
    // Only the document at fault counts: an earlier one may quote anything.
    let before: Vec<_> = text.lines().enumerate().take(error.line + 1).collect();
    let opens = |(index, line): &(usize, &str)| index + 1 < error.line && line.starts_with("---");
    let start = before.iter().rposition(opens).unwrap_or(0);
    (before.into_iter().skip(start).find_map(explain)).unwrap_or(error)
}
