//! The reasons for which a prediction can be unknown.

use crate::report::CaseResult;

/// Why a source has no answer.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Gap<'a> {
    /// No rule says what happens to the request once the API server has stored it.
    NoRule,
    /// The run did not send this case, or this stand-in.
    NotSent,
    /// The run sent no object of this kind and API version.
    KindNotSent,
    /// No result has this signer, these usages and this kind of subject.
    NoSuchShape,
    /// There are results of this shape, but none with this key type.
    NoSuchKey { nearest: &'a CaseResult },
    /// There are results of this shape and key type, but none with a similar lifetime.
    NoSuchLifetime { nearest: &'a CaseResult },
    /// Two results are like the request, and their outcomes differ.
    Disagreement(&'a CaseResult, &'a CaseResult),
}
