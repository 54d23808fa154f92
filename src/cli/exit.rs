//! The one place where the end of a command becomes an exit code.

use std::process::ExitCode;

use super::failure::{Done, Failure};
use super::program::as_typed;
use super::{interrupt, output};
use crate::assessment::Status;

/// Why the exit code will not be 0 whatever the command found: it failed, or was interrupted.
pub(super) fn failure_in<T>(done: &Result<T, Failure>) -> Option<&str> {
    let interrupted = interrupt::exit_code().map(|_| "interrupted");
    done.as_ref().err().map(Failure::message).or(interrupted)
}

/// For a command that judges.
pub(super) fn judged(done: Done) -> ExitCode {
    code(done.map(Status::exit_code))
}

/// For a command that only makes, prints or deletes something.
pub(super) fn worked(done: Result<(), Failure>) -> ExitCode {
    code(done.map(|()| 0))
}

fn code(done: Result<u8, Failure>) -> ExitCode {
    if let Err(Failure::Usage(message) | Failure::Untested(message)) = &done {
        output::note(&format!("error: {}", as_typed(message)));
    }
    ExitCode::from(interrupt::exit_code().unwrap_or(match done {
        Ok(code) => code,
        Err(Failure::Usage(_)) => 2,
        Err(Failure::Untested(_) | Failure::Interrupted) => Status::Unknown.exit_code(),
    }))
}
