//! The two signers of the `eks` simulation that kube-controller-manager cannot provide.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::{StreamExt, TryStreamExt, future, stream};
use http::Method;
use serde_json::{Value, json};

use crate::cluster::{ApiError, Client};
use crate::pki::authority::{Authority, Pkcs10, Terms};

const REQUESTS: &str = "/apis/certificates.k8s.io/v1/certificatesigningrequests";
const APP_SERVING: &str = "beta.eks.amazonaws.com/app-serving";
const KUBELET_SERVING: &str = "kubernetes.io/kubelet-serving";
const SERVING_USAGES: [&str; 3] = ["digital signature", "key encipherment", "server auth"];

/// How many status updates may be in flight at once. They are sent in order of approval.
const IN_FLIGHT: usize = 16;

/// 45 days, unless the caller wants less.
pub(in crate::harness) fn longest_lifetime(wanted: Option<Duration>) -> Duration {
    wanted
        .unwrap_or(Duration::MAX)
        .min(Duration::from_hours(45 * 24))
}

/// Signs for as long as it is polled, through restarts of the API server.
pub(in crate::harness) async fn serve(client: Client, ca: Arc<Authority>, longest: Duration) {
    let serve = async |name| {
        loop {
            let signer = Signer {
                client: client.optional(),
                ca: ca.clone(),
                longest,
            };
            // Whatever ended the watch, a new list finds the requests that are still unanswered.
            let _ = signer.list_and_watch(name).await;
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    future::join(serve(APP_SERVING), serve(KUBELET_SERVING)).await;
}

/// What a signer writes into a request's status.
enum Decision {
    Issue { certificate: String },
    Fail { message: String },
}

struct Signer {
    client: Client,
    ca: Arc<Authority>,
    longest: Duration,
}

impl Signer {
    async fn list_and_watch(&self, name: &str) -> Result<(), ApiError> {
        let selector = format!("spec.signerName={name}");
        let query = format!("fieldSelector=spec.signerName%3D{name}");
        let mut backlog: Vec<Value> = Vec::new();
        let version = self
            .client
            .list(REQUESTS, &query, |request| backlog.push(request))
            .await?;
        // Approval is the last change to a waiting request, and etcd numbers changes in order.
        backlog.sort_by_key(|request| {
            text(&request["metadata"]["resourceVersion"])
                .parse::<u64>()
                .ok()
        });

        let changes = self
            .client
            .watch(REQUESTS, Some(&selector), &version)
            .await?;
        let changes =
            changes.try_filter_map(|change| future::ok((!change.deleted).then_some(change.object)));
        stream::iter(backlog)
            .map(Ok)
            .chain(changes)
            .try_filter_map(|request| future::ok(self.answered(request)))
            .map_ok(|request| self.store(request))
            .try_buffered(IN_FLIGHT)
            .try_collect()
            .await
    }

    /// The request with its new status, or `None` to leave it as it is.
    fn answered(&self, mut request: Value) -> Option<Value> {
        let conditions = request["status"]["conditions"].as_array()?;
        let has = |kind: &str| conditions.iter().any(|condition| condition["type"] == kind);
        if !has("Approved") || has("Failed") || request["status"]["certificate"].is_string() {
            return None;
        }
        match self.decide(&request["spec"])? {
            Decision::Issue { certificate } => {
                request["status"]["certificate"] = BASE64_STANDARD.encode(certificate).into();
            }
            Decision::Fail { message } => {
                request["status"]["conditions"].as_array_mut()?.push(json!({
                    "type": "Failed", "status": "True",
                    "reason": "SignerValidationFailure", "message": message,
                }))
            }
        }
        Some(request)
    }

    /// `None` leaves the request unanswered, as EKS does.
    fn decide(&self, spec: &Value) -> Option<Decision> {
        let usages: Vec<&str> = spec["usages"].as_array()?.iter().map(text).collect();
        let only_serves = usages.iter().all(|usage| SERVING_USAGES.contains(usage));
        let request =
            Pkcs10::from_pem(&BASE64_STANDARD.decode(text(&spec["request"])).ok()?).ok()?;
        if spec["signerName"] == KUBELET_SERVING {
            if !(only_serves
                && usages.contains(&"server auth")
                && is_from_that_node(spec, &request))
            {
                return None;
            }
        } else if !only_serves {
            let usages = usages.join(" ");
            let message = format!("invalid usages for eks app serving certificate: [{usages}]");
            return Some(Decision::Fail { message });
        }
        let wanted = spec["expirationSeconds"]
            .as_u64()
            .map_or(Duration::MAX, Duration::from_secs);
        let terms = Terms {
            lifetime: wanted.min(self.longest),
            digital_signature: usages.contains(&"digital signature"),
            key_encipherment: usages.contains(&"key encipherment"),
        };
        Some(match self.ca.sign_serving(&request, &terms) {
            Ok(certificate) => Decision::Issue { certificate },
            Err(error) => Decision::Fail {
                message: error.to_string(),
            },
        })
    }

    async fn store(&self, request: Value) -> Result<(), ApiError> {
        let path = format!("{REQUESTS}/{}/status", text(&request["metadata"]["name"]));
        match self
            .client
            .call::<Value>(Method::PUT, &path, Some(&request))
            .await
        {
            // Deleted, changed since (its event is coming), or refused for good: go on to the rest.
            Err(error) if matches!(error.code(), Some(400..429)) => Ok(()),
            stored => stored.map(drop),
        }
    }
}

fn is_from_that_node(spec: &Value, request: &Pkcs10) -> bool {
    let in_nodes = |groups: &Vec<Value>| groups.iter().any(|group| group == "system:nodes");
    request.common_name.starts_with("system:node:")
        && request.organizations == ["system:nodes"]
        && spec["username"] == request.common_name
        && spec["groups"].as_array().is_some_and(in_nodes)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
