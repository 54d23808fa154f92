//! What every way to start a throwaway cluster has in common: the traits that callers use, and
//! how a slow start reports progress and is cancelled.

use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use super::{Distribution, Error};
use crate::report::Origin;

/// How often a wait checks its condition, and whether it has been cancelled.
pub(super) const POLL: Duration = Duration::from_millis(25);

/// The options of a throwaway cluster, from which any number can be started.
pub(crate) trait Launcher: Send + Sync {
    /// Starts a cluster, and waits until it is ready.
    fn launch(&self, observer: Observer) -> Result<Box<dyn Throwaway>, Error>;

    /// The same options with certificates that last only this long, or `None` if this
    /// launcher cannot set their lifetime.
    fn with_certificate_lifetime(&self, _: Duration) -> Option<Box<dyn Launcher>> {
        None
    }
}

/// A cluster that lasts until it is stopped or dropped.
pub(crate) trait Throwaway: Send {
    fn kubeconfig(&self) -> &Path;

    /// The name that reports give to its distribution.
    fn distribution(&self) -> String;

    fn origin(&self) -> Origin;

    /// Whether csrprobe chose every signer and approver on it, and so knows that each reacts to a
    /// watch at once instead of polling.
    fn controllers_are_known(&self) -> bool {
        false
    }

    /// The command that deletes it, if it was asked to outlast this process.
    fn delete_command(&self) -> Option<String> {
        None
    }

    /// Stops the cluster as dropping it does, but returns an error if something is left.
    fn stop(self: Box<Self>) -> Result<(), Error> {
        Ok(())
    }
}

/// Progress in starting a cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// An installation has begun, or another process's is awaited.
    Installing {
        /// What is being installed, and how.
        what: String,
    },
    /// More of a file has arrived.
    Downloading {
        /// The file's name.
        what: String,
        /// Bytes so far.
        done: u64,
        /// Its size, if the server told it.
        total: Option<u64>,
    },
    /// Another program has begun to make the cluster.
    Creating {
        /// What it makes, such as `a kind cluster`.
        what: String,
    },
    /// The programs have been found.
    Found {
        /// Their Kubernetes version, such as `1.34.3`.
        version: String,
        /// Where they came from, in words that follow "from".
        source: String,
    },
    /// A distribution's program has been found.
    FoundDistribution {
        /// Whose it is.
        distribution: Distribution,
        /// Its Kubernetes version.
        version: String,
        /// Where it came from, in words that follow "from".
        source: String,
    },
    /// No version was named, and the one that was found gets no more fixes.
    OutOfSupport {
        /// Its minor, such as `1.34`.
        version: String,
    },
}

/// The caller's callbacks: one is told of progress, and the other says whether to give up.
#[derive(Clone)]
pub(crate) struct Observer {
    pub(crate) on_event: Arc<dyn Fn(Event) + Send + Sync>,
    pub(crate) cancelled: Arc<dyn Fn() -> bool + Send + Sync>,
}

impl Observer {
    pub(super) fn emit(&self, event: Event) {
        (self.on_event)(event);
    }

    /// Fails once the caller has cancelled.
    pub(super) fn check(&self) -> Result<(), Error> {
        if (self.cancelled)() {
            Err(Error::Cancelled)
        } else {
            Ok(())
        }
    }

    /// Sleeps between two checks of a condition, and fails if the caller has cancelled.
    pub(super) fn pause(&self) -> Result<(), Error> {
        std::thread::sleep(POLL);
        self.check()
    }

    /// The next message, or `None` once the sender is gone.
    pub(super) fn receive<T>(&self, receiver: &Receiver<T>) -> Result<Option<T>, Error> {
        loop {
            self.check()?;
            match receiver.recv_timeout(POLL) {
                Ok(message) => return Ok(Some(message)),
                Err(RecvTimeoutError::Disconnected) => return Ok(None),
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
    }
}

impl std::fmt::Debug for Observer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Observer")
    }
}

impl Default for Observer {
    fn default() -> Self {
        Self {
            on_event: Arc::new(drop),
            cancelled: Arc::new(|| false),
        }
    }
}
