//! Creates the objects that a profile's requests name: Nodes for an approver, and pods for a signer
//! of pod certificates.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tokio::time::sleep;

use super::run::Run;
use super::sender::Sender;
use crate::cluster::ApiError;
use crate::cluster::request::{Pod, Reference};
use crate::cluster::scaffold::{self, Draft, NODES};
use crate::model::{Case, Object, Profile};
use crate::plan::Allow;

const SHORTEST_CACHE_WAIT: Duration = Duration::from_millis(200);
const LONGEST_CACHE_WAIT: Duration = Duration::from_secs(5);

/// Why a profile's cases cannot be sent.
#[derive(Debug, thiserror::Error)]
pub(super) enum SetUpError {
    #[error("no Node has the name that --as-node gives")]
    NoSuchNode,
    #[error("cannot create {name}: {source}")]
    Create { name: String, source: ApiError },
}

/// Creates what the `stored` cases need.
pub(super) async fn set_up(run: &Run, stored: &[&Case]) -> Result<(), SetUpError> {
    let sender = &run.sender;
    let Some(profile) = &sender.profile.options else {
        return Ok(());
    };
    if stored.is_empty() {
        return Ok(());
    }
    match (profile.name, &sender.profile.node) {
        (Profile::Signer, _) => return Ok(()),
        (Profile::Approver, Some(real_node)) => {
            // Reading Nodes is optional, so only a clear "not found" stops the run.
            return match scaffold::node(&sender.client.optional(), real_node).await {
                Err(error) if error.is(404) => Err(SetUpError::NoSuchNode),
                _ => Ok(()),
            };
        }
        (Profile::Approver, None) => {
            for node in NODES {
                create(sender, Draft::node(node, &sender.run_id)).await?;
            }
        }
        (Profile::Pods, _) => {
            let signer = profile.signer.as_deref().unwrap_or_default();
            create_pods(run, signer, stored).await?;
        }
    }
    await_caches(run.waiter.stall_after).await;
    Ok(())
}

/// Gives controllers a moment to see a new or changed object, since they read from caches.
pub(super) async fn await_caches(stall_after: Duration) {
    sleep((stall_after / 20).clamp(SHORTEST_CACHE_WAIT, LONGEST_CACHE_WAIT)).await;
}

/// Creates a namespace, and in it a service account and a pod for each account that a case names.
async fn create_pods(run: &Run, signer: &str, stored: &[&Case]) -> Result<(), SetUpError> {
    let (sender, run_id) = (&run.sender, &run.sender.run_id);
    let node = if run.policy.allows(Allow::Nodes) {
        create(sender, Draft::node(NODES[0], run_id)).await?
    } else {
        Pod::invented(run_id).node
    };
    let namespace = create(sender, Draft::namespace(run_id)).await?;

    let mut accounts = BTreeSet::new();
    for case in stored {
        if let Object::PodCertificateRequest(request) = case.object() {
            accounts.extend(request.service_account.as_deref());
        }
    }
    let mut pods = BTreeMap::new();
    for account in accounts {
        let service_account = create(sender, Draft::service_account(account, run_id)).await?;
        let draft = Draft::pod(&service_account.name, &node.name, signer, run_id);
        let pod = Pod {
            namespace: namespace.name.clone(),
            pod: create(sender, draft).await?,
            service_account,
            node: node.clone(),
        };
        pods.insert(account.clone(), pod);
    }
    sender.pods.get_or_init(|| pods);
    Ok(())
}

async fn create(sender: &Sender, draft: Draft) -> Result<Reference, SetUpError> {
    let (planned, client) = (draft.planned.reference(), sender.client.clone());
    let name = planned.name().to_owned();
    let call = async move { draft.create(&client).await };
    match sender.create_object(&planned, call).await {
        Ok(object) => {
            let uid = object.uid().unwrap_or_default().to_owned();
            Ok(Reference { name, uid })
        }
        Err(source) => Err(SetUpError::Create { name, source }),
    }
}
