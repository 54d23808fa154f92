//! Parsing YAML that holds secrets.
//!
//! kube's parse errors print the neighbouring lines, which may hold a token. kube also refuses
//! duplicate keys, where kubectl takes the last one.

use serde::de::DeserializeOwned;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::granit_parser::ErrorKind::RecursionLimitExceeded;
use serde_saphyr::{DuplicateKeyPolicy, Error};

use super::error::{
    ConfigError, MAX_DEPTH, MAX_EXPANDED_BYTES, MAX_NODES, YamlError, without_controls,
};

/// The first document, or `None` if it is empty.
pub(super) fn parse<T: DeserializeOwned>(text: &str, name: &str) -> Result<Option<T>, ConfigError> {
    let options = serde_saphyr::options! {
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        with_snippet: false,
        // Otherwise the parser refuses more than 32 comment lines before an entry.
        emit_comments: false,
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: MAX_NODES,
            max_total_scalar_bytes: MAX_EXPANDED_BYTES,
            enforce_alias_anchor_ratio: false,
        },
    };
    let mut first = None;
    let whole = serde_saphyr::with_deserializer_from_str_with_options(text, options, |yaml| {
        serde::Deserialize::deserialize(yaml).map(|document| first = Some(document))
    });
    // As for kubectl, whatever follows the first document does not matter.
    let (None, Err(error)) = (&first, whole) else {
        return Ok(first.flatten());
    };
    let problem = match text.trim_start() {
        text if text.starts_with("```") => YamlError::CodeFence,
        text if text.starts_with("//") => YamlError::SlashComment,
        _ => classify(&error),
    };
    let place = match error.location() {
        Some(at) => format!("{name}:{}:{}", at.line(), at.column()),
        None => name.to_owned(),
    };
    Err(ConfigError::new(place, problem))
}

fn classify(error: &Error) -> YamlError {
    match error.without_snippet() {
        Error::AliasError { error, .. } => classify(error),
        // The scanner looks ahead, and so may reach its built-in depth limit before ours applies.
        Error::ExternalMessage { msg, .. } if *msg == RecursionLimitExceeded.to_string() => {
            YamlError::TooDeep
        }
        Error::ExternalMessage { msg, .. } => YamlError::Syntax(without_controls(msg)),
        Error::Eof { .. } => YamlError::Truncated,
        Error::UnknownAnchor { .. } => YamlError::UnknownAnchor,
        Error::RecursiveReferencesRequireWeakTypes { .. } => YamlError::RecursiveAlias,
        Error::Unexpected { expected, .. } => {
            YamlError::Expected(expected.trim_end_matches(" start"))
        }
        Error::MergeValueNotMapOrSeqOfMaps { .. } => YamlError::MergeWithoutMapping,
        Error::Budget { breach, .. } => match breach {
            BudgetBreach::Depth { .. } => YamlError::TooDeep,
            BudgetBreach::Nodes { .. } => YamlError::TooManyNodes,
            _ => YamlError::TooLargeExpanded,
        },
        Error::AliasReplayLimitExceeded { .. } | Error::AliasReplayStackDepthExceeded { .. } => {
            YamlError::TooLargeExpanded
        }
        _ => YamlError::Other,
    }
}
