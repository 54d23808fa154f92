//! Every object that a run has asked to create, until it is known to be gone. Nothing that is not
//! in here is ever deleted.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::watch;

use crate::cluster::leftover::Remaining;
use crate::cluster::object::Object;
use crate::cluster::watch::WatchEvent;
use crate::cluster::{Client, leftover};

#[derive(Default)]
pub(super) struct CreatedObjects {
    entries: Mutex<BTreeMap<String, Entry>>,
    names_given: AtomicUsize,
}

struct Entry {
    /// It has no UID until a reply to the create has come.
    object: Object,
    watched: watch::Sender<Option<WatchEvent>>,
}

impl CreatedObjects {
    /// A name that no other object of this run has, such as `csrprobe-b7x2kq4m-007` for three `digits`.
    pub(super) fn new_name(&self, prefix: &str, run: &str, digits: usize) -> String {
        let number = self.names_given.fetch_add(1, Ordering::Relaxed) + 1;
        format!("{prefix}{run}-{number:0digits$}")
    }

    /// Records an object before it is sent, since the reply may be lost, and subscribes to its
    /// watch events.
    pub(super) fn expect(&self, object: &Object) -> watch::Receiver<Option<WatchEvent>> {
        let (name, (watched, receiver)) = (object.name().to_owned(), watch::channel(None));
        let object = object.reference();
        self.entries().insert(name, Entry { object, watched });
        receiver
    }

    /// Records the UID that the server gave an object.
    pub(super) fn confirm(&self, name: &str, object: &Object) {
        if let Some(entry) = self.entries().get_mut(name) {
            entry.object = object.reference();
        }
    }

    /// Forgets an object that is gone or was never stored.
    pub(super) fn forget(&self, name: &str) {
        self.entries().remove(name);
    }

    /// Passes a watch event on to the request that it is about. A restarted watch may repeat old
    /// events, so an event never replaces one with a later state.
    pub(super) fn pass_on(&self, mut event: WatchEvent) {
        let (entries, seen) = (self.entries(), &event.request.object);
        let is_same = |entry: &&Entry| entry.object.uid().is_none_or(|uid| seen.uid() == Some(uid));
        let Some(entry) = entries.get(seen.name()).filter(is_same) else {
            return;
        };
        entry.watched.send_modify(|watched| {
            if let Some(known) = watched.take() {
                event.deleted |= known.deleted;
                if known.request.status.state > event.request.status.state {
                    event.request = known.request;
                }
            }
            *watched = Some(event);
        });
    }

    /// Deletes all that is left, and says what may still be there. An object whose create got no
    /// reply has no UID, so it is looked for by the run's label and its name.
    pub(super) async fn delete_all(&self, client: &Client, run: &str) -> Remaining {
        let (mut stored, mut unconfirmed, mut unlisted) =
            (Vec::new(), BTreeMap::<_, Vec<_>>::new(), 0);
        let entries = std::mem::take(&mut *self.entries());
        for (name, Entry { object, .. }) in entries {
            match object.uid() {
                Some(_) => stored.push(object),
                None => unconfirmed.entry(object.collection).or_default().push(name),
            }
        }
        for (collection, names) in unconfirmed {
            let is_named = |object: &Object| names.iter().any(|name| name == object.name());
            match collection.list_ours(client, Some(run)).await {
                Ok((found, _)) => stored.extend(found.into_iter().filter(is_named)),
                Err(_) => unlisted += names.len(),
            }
        }
        let mut remaining = leftover::delete(client, &stored).await;
        remaining.count += unlisted;
        remaining
    }

    fn entries(&self) -> MutexGuard<'_, BTreeMap<String, Entry>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
