//! Parsing YAML that holds secrets.
//!
//! kube's parse errors print the neighbouring lines, which may hold a token. kube also refuses
//! duplicate keys, where kubectl takes the last one.

use serde::de::DeserializeOwned;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::granit_parser::ErrorKind::RecursionLimitExceeded;
use serde_saphyr::{DuplicateKeyPolicy, Error};

use super::error::{ConfigError, without_controls};

const MAX_DEPTH: usize = 64;
const MAX_NODES: usize = 150_000;
const MAX_EXPANDED_BYTES: usize = 32 << 20;

/// Why YAML cannot be read. The parser's error is not kept, because it may quote the text.
#[derive(Debug, thiserror::Error)]
pub(crate) enum YamlError {
    #[error("remove the Markdown code fence around it")]
    CodeFence,
    #[error("a comment starts with `#`, not `//`")]
    SlashComment,
    /// Holds one of the scanner's fixed phrases, with at most the one offending character.
    #[error("not valid YAML: {0}")]
    Syntax(String),
    #[error("the file ends too early")]
    Truncated,
    #[error("an alias names no anchor")]
    UnknownAnchor,
    #[error("an alias stands within its own anchor")]
    RecursiveAlias,
    #[error("expected a {0}")]
    Expected(&'static str),
    #[error("`<<` needs a mapping")]
    MergeWithoutMapping,
    #[error("nested past the limit of {MAX_DEPTH} levels")]
    TooDeep,
    #[error("past the limit of {MAX_NODES} YAML nodes")]
    TooManyNodes,
    #[error("anchors and aliases expand past the size limit")]
    TooLargeExpanded,
    #[error("this value does not fit a kubeconfig")]
    Other,
}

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
