//! Parses YAML and JSON into a tree, typed as kubectl types it (YAML 1.1).
//!
//! It is built from the parser's events, since serde keeps neither the line of a key nor whether a
//! scalar was quoted. An alias shares its node, so none is ever expanded.

use std::collections::HashMap;
use std::rc::Rc;

use serde::de::IgnoredAny;
use serde_saphyr::granit_parser::{Event, Options, Parser, ScalarStyle, Tag};

use super::error::{MAX_DEPTH, ParseError, ParseErrorKind};
use super::tree::{Entry, Node, UNKNOWN, Value};

/// Per document. What an alias stands for counts each time that it is used.
const MAX_NODES: usize = 5_000_000;
const MAX_TEXT: usize = 128 << 20;

/// Parses lines that were cut from a file, each with its number there.
pub(super) fn of_lines(lines: &[(usize, String)]) -> Option<Node> {
    let text: String = lines.iter().flat_map(|(_, text)| [text, "\n"]).collect();
    let last = lines.last()?;
    let number = |line: usize| lines.get(line.saturating_sub(1)).unwrap_or(last).0;
    let mut first = None;
    build(&text, &number, &mut |document| {
        first.get_or_insert_with(|| document.clone());
        Ok(())
    })
    .ok()?;
    first
}

/// Hands over each document of a YAML file, or each value of a stream of JSON.
pub(super) fn each_document(
    text: &str,
    mut each: impl FnMut(&Node) -> Result<(), ParseError>,
) -> Result<(), ParseError> {
    if !text.trim_start().starts_with('{') {
        return build(text, &|line| line, &mut each);
    }
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let (mut start, mut lines) = (0, 0);
    while let Some(value) = values.next() {
        if let Err(error) = value {
            // YAML's flow style starts the same way.
            let not_json = ParseError::new(error.line(), ParseErrorKind::Json(error));
            return build(&text[start..], &|line| lines + line, &mut each).map_err(|error| {
                if error.is_syntax_error() {
                    not_json
                } else {
                    error
                }
            });
        }
        let json = &text[start..values.byte_offset()];
        build(json, &|line| lines + line, &mut each)?;
        (start, lines) = (values.byte_offset(), lines + json.matches('\n').count());
    }
    Ok(())
}

fn build(
    text: &str,
    number: &dyn Fn(usize) -> usize,
    each: &mut impl FnMut(&Node) -> Result<(), ParseError>,
) -> Result<(), ParseError> {
    let mut options = Options::default();
    options.set_emit_comments(false);
    let mut builder = Builder::default();
    for event in Parser::new_from_str_with_options(text, options) {
        let (event, span) = event.map_err(|error| {
            ParseError::new(
                number(error.marker().line()),
                ParseErrorKind::Yaml(error.into()),
            )
        })?;
        let lines = (number(span.start.line()), number(span.end.line()));
        if let Some(document) = builder.take(event, lines)? {
            each(&document)?;
            builder = Builder::default();
        }
    }
    Ok(())
}

#[derive(Default)]
struct Builder {
    open: Vec<Open>,
    anchors: HashMap<usize, (Node, Size)>,
}

/// A list or map whose end has not come. A map's children are its keys and values in turn.
struct Open {
    line: usize,
    anchor: usize,
    children: Vec<Node>,
    size: Size,
}

/// How large a node would be with its aliases written out.
#[derive(Clone, Copy, Default)]
struct Size {
    nodes: usize,
    text: usize,
    depth: usize,
}

impl Builder {
    /// Returns a document when its last event has come.
    fn take(
        &mut self,
        event: Event,
        (line, last_line): (usize, usize),
    ) -> Result<Option<Node>, ParseError> {
        let too_deep = || ParseError::new(line, ParseErrorKind::TooDeep);
        let (node, size, anchor) = match event {
            Event::SequenceStart(_, anchor, _) | Event::MappingStart(_, anchor, _) => {
                self.open.push(Open {
                    line,
                    anchor,
                    children: Vec::new(),
                    size: Size::default(),
                });
                return if self.open.len() > MAX_DEPTH {
                    Err(too_deep())
                } else {
                    Ok(None)
                };
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let Some(Open {
                    line,
                    anchor,
                    children,
                    size,
                }) = self.open.pop()
                else {
                    return Ok(None);
                };
                let last_line = children.last().map_or(line, |last| last.last_line);
                let value = match event {
                    Event::MappingEnd => map(children),
                    _ => Value::List(children.into()),
                };
                (
                    Node {
                        line,
                        last_line,
                        value,
                    },
                    Size {
                        depth: size.depth + 1,
                        ..size
                    },
                    anchor,
                )
            }
            Event::Scalar(text, style, anchor, tag) => {
                let size = Size {
                    text: text.len(),
                    ..Size::default()
                };
                (
                    Node {
                        line,
                        last_line,
                        value: scalar(&text, style, tag.as_deref()),
                    },
                    size,
                    anchor,
                )
            }
            Event::Alias(anchor) => match self.anchors.get(&anchor) {
                Some((node, size)) => (
                    Node {
                        line,
                        last_line,
                        ..node.clone()
                    },
                    *size,
                    0,
                ),
                None => {
                    return Err(ParseError::new(line, ParseErrorKind::RecursiveAlias));
                }
            },
            _ => return Ok(None),
        };
        if anchor != 0 {
            self.anchors.insert(anchor, (node.clone(), size));
        }
        let Some(parent) = self.open.last_mut() else {
            return Ok(Some(node));
        };
        parent.children.push(node);
        parent.size.nodes += size.nodes + 1;
        parent.size.text += size.text;
        parent.size.depth = parent.size.depth.max(size.depth);
        if parent.size.nodes > MAX_NODES || parent.size.text > MAX_TEXT {
            return Err(ParseError::new(line, ParseErrorKind::TooLarge));
        }
        if size.depth > MAX_DEPTH {
            Err(too_deep())
        } else {
            Ok(None)
        }
    }
}

fn map(children: Vec<Node>) -> Value {
    let mut entries = Vec::new();
    let mut children = children.into_iter();
    while let (Some(key), Some(node)) = (children.next(), children.next()) {
        let name: Rc<str> = match key.value {
            Value::Text(name) | Value::Unknown(name) => name,
            Value::Number(number) => number.to_string().into(),
            Value::Bool => "true".into(),
            Value::Null => "null".into(),
            Value::List(_) | Value::Map(_) | Value::Template => return Value::Template,
        };
        if &*name == "<<" {
            let sources = node.items().unwrap_or(std::slice::from_ref(&node));
            let merged = sources.iter().rev().flat_map(Node::entries);
            entries.extend(merged.map(|entry| Entry {
                merged: true,
                ..entry.clone()
            }));
        } else {
            entries.push(Entry {
                key: name,
                node: Node {
                    line: key.line,
                    ..node
                },
                merged: false,
            });
        }
    }
    Value::Map(entries.into())
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Value {
    use base64::prelude::{BASE64_STANDARD, Engine};
    match tag.and_then(Tag::core_suffix) {
        _ if text.contains(UNKNOWN) => return Value::string(text),
        _ if tag.is_some_and(|tag| {
            tag.is_yaml_core_schema_tag("binary") || tag.suffix() == "binary"
        }) =>
        {
            let bytes = BASE64_STANDARD.decode(text.replace(char::is_whitespace, ""));
            return Value::Text(String::from_utf8_lossy(&bytes.unwrap_or_default()).into());
        }
        Some("str") => return Value::Text(text.into()),
        None if style != ScalarStyle::Plain => return Value::Text(text.into()),
        _ => {}
    }
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
            Value::Bool
        }
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            Value::Bool
        }
        _ => number(text).map_or_else(|| Value::Text(text.into()), Value::Number),
    }
}

/// With YAML 1.1's forms: `86_400`, `0x258`, and `0700`, which is octal.
fn number(text: &str) -> Option<f64> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    if !unsigned.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
        return None;
    }
    let digits = unsigned.replace('_', "");
    let whole = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8)]
        .into_iter()
        .find_map(|(prefix, radix)| u64::from_str_radix(digits.strip_prefix(prefix)?, radix).ok());
    let size = whole
        .map(|whole| whole as f64)
        .or_else(|| digits.parse().ok())?;
    size.is_finite()
        .then_some(if text.starts_with('-') { -size } else { size })
}
