//! How a command ends, and the one place where that becomes an exit code.

use std::fmt::Display;
use std::process::ExitCode;

use super::{interrupt, output};
use crate::harness;
use crate::judge::Status;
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

pub(super) fn code(done: Done) -> ExitCode {
    if let Err(Failure::Usage(message) | Failure::Untested(message)) = &done {
        output::note(&format!("error: {}", super::as_typed(message)));
    }
    ExitCode::from(interrupt::exit_code().unwrap_or(match done {
        Ok(Status::AsExpected) => 0,
        Ok(Status::Differs) => 1,
        Err(Failure::Usage(_)) => 2,
        Ok(Status::Untested) | Err(Failure::Untested(_) | Failure::Interrupted) => 3,
    }))
}
