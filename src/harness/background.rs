//! A cluster's own tokio runtime, so that it depends on no thread or runtime of its caller.

use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Handle, Runtime};

use super::error::{Context, Error};
use super::launcher::POLL;
use crate::cluster::connection::Connection;
use crate::cluster::{ApiError, Client, Limits};

/// How long one step of a start may take. Many clusters may be starting on few cores.
pub(super) const PATIENCE: Duration = Duration::from_secs(240);

/// Whether what was awaited has happened.
pub(super) type Attempt = Result<bool, ApiError>;

/// Why the last attempt of a wait did not succeed.
#[derive(Debug, thiserror::Error)]
pub(super) enum NotYet {
    #[error("it has not happened")]
    NotHappened,
    #[error(transparent)]
    NoClient(Error),
    #[error(transparent)]
    CallFailed(ApiError),
}

/// Runs tasks until it is dropped.
pub(super) struct Background {
    handle: Handle,
    runtime: Option<Runtime>,
}

impl Background {
    pub(super) fn start() -> Result<Self, Error> {
        let runtime = Builder::new_multi_thread()
            .worker_threads(2)
            .thread_name("csrprobe-harness")
            .enable_all()
            .build()
            .cannot("start threads")?;
        Ok(Self {
            handle: runtime.handle().clone(),
            runtime: Some(runtime),
        })
    }

    /// Starts a task. Unlike `block_on`, waiting for its result is allowed inside a runtime.
    pub(super) fn spawn<T: Send + 'static>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
    ) -> Receiver<T> {
        let (sender, receiver) = mpsc::channel();
        self.handle
            .spawn(async move { sender.send(task.await).is_ok() });
        receiver
    }

    /// Calls `make` inside this runtime, for things such as sockets that belong to a runtime.
    pub(super) fn within<T>(&self, make: impl FnOnce() -> T) -> T {
        let _entered = self.handle.enter();
        make()
    }

    /// Repeats `attempt` until it says yes or `check` fails. If `patience` ends first, it returns
    /// what the last attempt found. The kubeconfig need not exist yet.
    pub(super) fn wait<F: Future<Output = Attempt> + Send + 'static>(
        &self,
        kubeconfig: &Path,
        patience: Duration,
        check: impl Fn() -> Result<(), Error>,
        attempt: impl Fn(Client) -> F,
    ) -> Result<Result<(), NotYet>, Error> {
        let begin = || {
            let attempt = self.within(|| client(kubeconfig)).map(&attempt);
            self.spawn(async move {
                let attempt = attempt.map_err(NotYet::NoClient)?;
                attempt.await.map_err(NotYet::CallFailed)
            })
        };
        let deadline = Instant::now() + patience;
        let (mut pending, mut last) = (begin(), None);
        while Instant::now() < deadline || last.is_none() {
            check()?;
            last = Some(match pending.recv_timeout(POLL) {
                Ok(Ok(true)) => return Ok(Ok(())),
                Ok(Ok(false)) | Err(RecvTimeoutError::Disconnected) => NotYet::NotHappened,
                Ok(Err(fault)) => fault,
                Err(RecvTimeoutError::Timeout) => continue,
            });
            std::thread::sleep(3 * POLL);
            pending = begin();
        }
        Ok(Err(last.unwrap_or(NotYet::NotHappened)))
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        // A plain drop would panic inside the caller's runtime.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// A client for a throwaway cluster, which needs no low rate limit. Call it inside a runtime.
pub(super) fn client(kubeconfig: &Path) -> Result<Client, Error> {
    let connection = Connection::open(Some(kubeconfig), None).cannot("read the kubeconfig")?;
    let limits = Limits {
        qps: 2000.0,
        ..Limits::default()
    };
    Ok(Client::new(connection, limits, None))
}

pub(super) async fn exists(client: Client, path: String) -> Attempt {
    client.get::<serde_json::Value>(&path).await.map(|_| true)
}
