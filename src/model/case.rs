//! Cases and their ids.

use std::sync::Arc;

use super::Request;

/// A request under the id that it keeps in every release.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Case {
    pub(crate) id: String,
    /// Shared with its result, and between the clusters that it runs on.
    pub(crate) request: Arc<Request>,
}

impl Case {
    /// The case that sends `request`.
    pub(crate) fn from_request(id: String, request: Request) -> Self {
        let request = Arc::new(request);
        Self { id, request }
    }
}

/// A case as rules and reports see it: its id and the properties of its request.
pub(crate) type CaseRequest = Case;

/// Whether `text` can be one segment of an id.
pub(crate) fn is_name(text: &str) -> bool {
    let allowed = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.');
    text.len() <= 100
        && text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.bytes().all(allowed)
}

/// Whether `text` is names joined by `/`. An id is therefore safe in a shell and is never a glob.
pub(crate) fn is_id(text: &str) -> bool {
    text.len() <= 500 && text.split('/').all(is_name)
}

/// Whether the case is one that its profile's others prove nothing without.
pub(crate) fn is_control(id: &str) -> bool {
    id.split('/').any(|name| name == "control")
}
