//! The one place where the end of a command becomes an exit code.

use std::process::ExitCode;

pub(super) use super::failure::{Done, Failure};
use super::{interrupt, output};
use crate::assessment::Status;

/// Why the exit code will not be 0 whatever the command found: it failed, or was interrupted.
pub(super) fn failure_in<T>(done: &Result<T, Failure>) -> Option<&str> {
    let interrupted = interrupt::exit_code().map(|_| "interrupted");
    done.as_ref().err().map(Failure::message).or(interrupted)
}

pub(super) fn code(done: Done) -> ExitCode {
    if let Err(Failure::Usage(message) | Failure::Untested(message)) = &done {
        output::note(&format!("error: {}", super::as_typed(message)));
    }
    ExitCode::from(interrupt::exit_code().unwrap_or(match done {
        Ok(status) => status.exit_code(),
        Err(Failure::Usage(_)) => 2,
        Err(Failure::Untested(_) | Failure::Interrupted) => Status::Unknown.exit_code(),
    }))
}
