//! What the tasks of one run share.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use tokio::sync::{Notify, OnceCell, Semaphore};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::ledger::Ledger;
use super::pacer::Pacer;
use crate::cluster::object::Object;
use crate::cluster::request::Pod;
use crate::cluster::token::Token;
use crate::cluster::{ApiError, Client};
use crate::model::{Api, Minor, NODE, ProfileOptions, Request};
use crate::pki::{Bundles, Keys, Marks};
use crate::plan::Policy;

/// What a profile was told. Only `aim` goes into the report.
#[derive(Clone, Debug, Default)]
pub(crate) struct Setting {
    pub(crate) aim: Option<ProfileOptions>,
    /// The certificates of `--ca`.
    pub(crate) authorities: Option<Vec<Vec<u8>>>,
    pub(crate) annotations: BTreeMap<String, String>,
    /// The real node to act as.
    pub(crate) node: Option<String>,
}

pub(super) struct Run {
    pub(super) id: String,
    pub(super) client: Client,
    /// The API version in which an older server is asked who we are.
    pub(super) api: Api,
    pub(super) minor: Minor,
    pub(super) setting: Setting,
    /// The pods that were made, by the service account that cases name.
    pub(super) pods: OnceLock<BTreeMap<String, Pod>>,
    /// Of a profile's certificates, by case.
    pub(super) marks: Mutex<BTreeMap<String, Marks>>,
    pub(super) policy: Policy,
    pub(super) stall_after: Duration,
    pub(super) keys: Arc<Keys>,
    pub(super) bundles: Bundles,
    pub(super) pacer: Mutex<Pacer>,
    pub(super) pacer_changed: Notify,
    /// Many deadlines pass together, and their calls must not crowd out the others.
    pub(super) settling: Semaphore,
    /// Rung when a watch is seen to have missed something.
    pub(super) stale_watch: Notify,
    pub(super) ledger: Ledger,
    /// Stored only if a case needs it.
    pub(super) token: Token,
    pub(super) token_client: OnceCell<Result<Client, ApiError>>,
    /// Work that must end before the cleanup: creates in flight, and controls.
    pub(super) tasks: TaskTracker,
    pub(super) ended: CancellationToken,
}

impl Run {
    /// The request with its placeholders filled in.
    pub(super) fn filled(&self, request: &Request) -> Request {
        let mut filled = request.for_run(&self.id);
        if let Some(node) = &self.setting.node {
            for name in filled.sans.iter_mut().chain([&mut filled.common_name]) {
                *name = name.replace(NODE, node);
            }
        }
        filled
    }

    pub(super) fn pod(&self, request: &Request) -> Option<&Pod> {
        self.pods.get()?.get(request.service_account.as_ref()?)
    }

    /// Starts a task that is dropped when the run ends.
    pub(super) fn spawn<F>(self: &Arc<Self>, task: impl FnOnce(Arc<Self>) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let task = Box::pin(task(self.clone()));
        self.tasks
            .spawn(self.ended.clone().run_until_cancelled_owned(task));
    }

    pub(super) fn pacer(&self) -> MutexGuard<'_, Pacer> {
        let mut pacer = self.pacer.lock().unwrap_or_else(PoisonError::into_inner);
        pacer.last_outage = self.client.last_outage();
        pacer
    }

    /// Makes the call that creates `name`, which is open in the ledger. The call goes on if the
    /// run ends meanwhile, so that the cleanup knows what came of it.
    pub(super) async fn record_create<T: Send + 'static>(
        self: &Arc<Self>,
        name: String,
        call: impl Future<Output = Result<T, ApiError>> + Send + 'static,
        object: fn(&T) -> &Object,
    ) -> Result<T, ApiError> {
        let (run, sent) = (self.clone(), Instant::now());
        let create = self.tasks.spawn(async move {
            let reply = call.await;
            // After an outage, an earlier attempt may have been stored whatever the last one says.
            let sure = run.client.last_outage().is_none_or(|outage| outage < sent);
            match reply.as_ref().map_err(ApiError::code) {
                Ok(created) => run.ledger.created(&name, object(created)),
                Err(Some(400..500)) if sure => run.ledger.close(&name),
                Err(_) => {}
            }
            reply
        });
        create
            .await
            .map_err(|error| ApiError::Unreachable(error.to_string()))?
    }
}
