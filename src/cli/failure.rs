//! Why a command could not do its work.

use std::error::Error;

use crate::assessment::Status;
use crate::cluster::ApiError;
use crate::cluster::connection::Connection;
use crate::model::Redactor;
use crate::model::trust::{Handshake, OurConnection};
use crate::model::words::{excerpt, with_causes};
use crate::suite::Catalog;
use crate::{harness, trust};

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
    /// `error` is a message, or an error, whose causes are then told too.
    pub(super) fn usage(error: impl Into<Box<dyn Error>>) -> Self {
        Self::Usage(with_causes(&*error.into()))
    }

    pub(super) fn untested(error: impl Into<Box<dyn Error>>) -> Self {
        Self::Untested(with_causes(&*error.into()))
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
        match error {
            harness::Error::Cancelled => Self::Interrupted,
            _ if error.is_usage() => Self::usage(error),
            _ => Self::untested(error),
        }
    }
}

/// A failed call to an API server. If we refused its certificate, this says what it presented, what
/// we trust, and what to do.
pub(super) fn unreachable(connection: &Connection, error: &ApiError) -> Failure {
    let (server, context) = (connection.server(), connection.context());
    let mut message = format!(
        "cannot use {server} (context {context}): {}",
        without_secrets(connection, error)
    );
    if let (Some(chain), Some(host)) = (connection.refused_chain(), connection.server_name()) {
        let ours = OurConnection {
            host,
            trusted: connection.trusted(),
            presented: Handshake::Presented(chain),
            client_certificate: None,
            failure: None,
        };
        let now = jiff::Timestamp::now().as_second();
        message.extend(
            trust::refusal(ours, now, &Catalog::built_in().causes)
                .map(|words| format!("\n{words}")),
        );
    }
    Failure::untested(message)
}

pub(super) fn without_secrets(connection: &Connection, error: &ApiError) -> String {
    let redactor = Redactor::new("", connection.secrets(), Vec::new());
    excerpt(&redactor.without_secrets(&error.to_string()), 600)
}
