//! Why a command could not do its work.

use std::fmt::Display;

use crate::assessment::Status;
use crate::harness;
use crate::model::words::with_causes;

pub(super) type Done = Result<Status, Failure>;

/// Why a command could not do its work.
#[derive(Clone, Debug)]
pub(super) enum Failure {
    /// The user's input is wrong.
    Usage(String),
    /// The input is fine, but something else is not.
    Untested(String),
    Interrupted,
}

impl Failure {
    pub(super) fn usage(cause: impl Display) -> Self {
        Self::Usage(cause.to_string())
    }

    pub(super) fn untested(cause: impl Display) -> Self {
        Self::Untested(cause.to_string())
    }

    /// For work that goes on after a failure, such as writing several files. It names every failure.
    pub(super) fn of_all(results: impl IntoIterator<Item = Result<(), Self>>) -> Result<(), Self> {
        let mut failures: Vec<_> = results.into_iter().filter_map(Result::err).collect();
        if failures.len() > 1 {
            let messages: Vec<_> = failures.iter().map(Self::message).collect();
            return Err(Self::untested(messages.join("; ")));
        }
        failures.pop().map_or(Ok(()), Err)
    }

    pub(super) fn message(&self) -> &str {
        match self {
            Self::Usage(message) | Self::Untested(message) => message,
            Self::Interrupted => "interrupted",
        }
    }
}

impl From<harness::Error> for Failure {
    fn from(error: harness::Error) -> Self {
        let message = with_causes(&error);
        match error {
            harness::Error::Cancelled => Self::Interrupted,
            _ if error.is_usage() => Self::Usage(message),
            _ => Self::Untested(message),
        }
    }
}
