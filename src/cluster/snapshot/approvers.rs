//! Finds approvers that are installed, and are not running.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::cluster::{Client, escaped};
use crate::model::existing::IdleApprover;
use crate::model::rbac::Subject;

/// The workloads of at most this many namespaces are listed.
const MAX_NAMESPACES: usize = 10;

/// The workloads that run as one of these service accounts, each of which approves for a signer. What
/// cannot be listed is left out, since this only adds a reason.
pub(crate) async fn idle(client: &Client, approvers: &[(&Subject, &str)]) -> Vec<IdleApprover> {
    let mut by_namespace = BTreeMap::<_, Vec<_>>::new();
    for (account, signer) in approvers {
        by_namespace
            .entry(account.namespace.as_str())
            .or_default()
            .push((account.name.as_str(), *signer));
    }

    let (client, mut idle) = (client.optional(), Vec::new());
    for (namespace, accounts) in by_namespace.iter().take(MAX_NAMESPACES) {
        for (kind, ready) in [
            ("deployment", "readyReplicas"),
            ("statefulset", "readyReplicas"),
            ("daemonset", "numberReady"),
        ] {
            let each = |workload: Value| {
                let account = workload["spec"]["template"]["spec"]["serviceAccountName"]
                    .as_str()
                    .unwrap_or("default");
                let is_idle = workload["status"][ready].as_u64().unwrap_or_default() == 0;
                let of_account = accounts
                    .iter()
                    .filter(|(name, _)| is_idle && *name == account);
                idle.extend(of_account.map(|(_, signer)| IdleApprover {
                    signer: (*signer).to_owned(),
                    namespace: (*namespace).to_owned(),
                    workload: format!(
                        "{kind}/{}",
                        workload["metadata"]["name"].as_str().unwrap_or_default()
                    ),
                }));
            };
            _ = client
                .list(
                    &format!("/apis/apps/v1/namespaces/{}/{kind}s", escaped(namespace)),
                    "",
                    each,
                )
                .await;
        }
    }
    idle
}
