//! Writes any command's result as JSON.

use serde::Serialize;

/// An assessment, or a value that holds some. Findings serialize themselves, so they have the same
/// fields in every command.
pub(crate) fn json(result: &impl Serialize) -> String {
    serde_json::to_string_pretty(result).expect("results are plain data with text for keys") + "\n"
}
