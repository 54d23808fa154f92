//! The one place where the end of a command becomes an exit code.

use std::process::ExitCode;

pub(super) use super::failure::{Done, Failure};
use super::{interrupt, output};
use crate::judge::Status;

/// What will make the exit code other than 0, whatever was found.
pub(super) fn mishap<T>(done: &Result<T, Failure>) -> Option<&str> {
    let interrupted = interrupt::exit_code().map(|_| "interrupted");
    done.as_ref().err().map(Failure::message).or(interrupted)
}

pub(super) fn code(done: Done) -> ExitCode {
    if let Err(Failure::Usage(message) | Failure::Untested(message)) = &done {
        output::note(&format!("error: {}", super::as_typed(message)));
    }
    ExitCode::from(interrupt::exit_code().unwrap_or(match done {
        Ok(Status::Passed) => 0,
        Ok(Status::Failed) => 1,
        Err(Failure::Usage(_)) => 2,
        Ok(Status::Unknown) | Err(Failure::Untested(_) | Failure::Interrupted) => 3,
    }))
}
