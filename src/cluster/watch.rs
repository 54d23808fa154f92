//! Follows every request of one kind in the cluster, through expired watches and restarts.
//!
//! Other people's requests are followed too: they show when a signer is working through a queue.

use std::pin::pin;
use std::time::Duration;

use futures::TryStreamExt;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use super::client::WATCH_SECONDS;
use super::object::Object;
use super::request::{Resource, Stored};
use super::{ApiError, Client};

/// A watch that the server has not ended by then is taken for a dead connection.
const WATCH_DEADLINE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 15);
/// The pause between two watches. It doubles while they fail at once, since each costs a list.
const MIN_PAUSE: Duration = Duration::from_millis(250);
const MAX_PAUSE: Duration = Duration::from_secs(4);

/// One request as the watch last saw it.
#[derive(Clone)]
pub(crate) struct WatchEvent {
    pub(crate) request: Stored,
    pub(crate) deleted: bool,
}

/// A watch that has its starting point.
pub(crate) struct Watch {
    client: Client,
    resource: Resource,
    run: String,
    /// The resourceVersion to go on from; `None` when a new list is needed.
    version: Option<String>,
}

impl Watch {
    /// Fixes the starting point: [`Self::follow`] misses nothing that happens after this returns.
    pub(crate) async fn start(
        client: &Client,
        resource: Resource,
        run: &str,
    ) -> Result<Self, ApiError> {
        let (_, version) = resource.collection().list_ours(client, Some(run)).await?;
        Ok(Self {
            client: client.clone(),
            resource,
            run: run.to_owned(),
            version: Some(version),
        })
    }

    /// Reports changes until it is dropped. A notice on `stale` makes it list again.
    pub(crate) async fn follow(mut self, stale: &Notify, mut report: impl FnMut(WatchEvent)) {
        let mut pause = Duration::ZERO;
        loop {
            let started = Instant::now();
            let watched = timeout(WATCH_DEADLINE, self.watch_once(&mut report));
            let ended_well = tokio::select! {
                ended = watched => matches!(ended, Ok(Ok(()))),
                () = stale.notified() => false,
            };
            if !ended_well {
                self.version = None;
            }
            let lasted = started.elapsed() > MIN_PAUSE;
            pause = if lasted {
                MIN_PAUSE
            } else {
                (pause * 2).clamp(MIN_PAUSE, MAX_PAUSE)
            };
            sleep(pause).await;
        }
    }

    /// Follows one watch to its end, after a new list if one is needed.
    async fn watch_once(&mut self, report: &mut impl FnMut(WatchEvent)) -> Result<(), ApiError> {
        let collection = self.resource.collection();
        let version = match self.version.clone() {
            Some(version) => version,
            None => {
                let (objects, version) =
                    collection.list_ours(&self.client, Some(&self.run)).await?;
                for object in objects {
                    let request = self.resource.read(object)?;
                    report(WatchEvent {
                        request,
                        deleted: false,
                    });
                }
                version
            }
        };
        let changes = self
            .client
            .watch::<Object>(&collection.path(), None, &version)
            .await?;
        self.version = Some(version);
        let mut changes = pin!(changes);
        while let Some(change) = changes.try_next().await? {
            self.version
                .clone_from(&change.object.metadata.resource_version);
            let request = self.resource.read(change.object)?;
            report(WatchEvent {
                request,
                deleted: change.deleted,
            });
        }
        Ok(())
    }
}
