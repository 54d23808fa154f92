//! The API calls that turn running programs into a ready cluster. Each may be repeated.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use serde_json::{Value, json};

use crate::cluster::{ApiError, Client};
use crate::harness::Simulation;
use crate::harness::background::Attempt;
use crate::pki::authority;

const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";
const MARKER: &str = "csrprobe-simulation";
const PROBE: &str = "csrprobe-readiness";

/// Readiness includes the creation of the default RBAC roles.
pub(super) async fn is_ready(client: Client) -> Attempt {
    match client.stream("/readyz").await {
        Err(error) if error.code().is_some() => Ok(false),
        reply => reply.map(|_| true),
    }
}

/// Lets nodes join and renew as kubeadm does, and marks a simulation as one.
pub(super) async fn populate(client: Client, simulation: Option<Simulation>) -> Attempt {
    let grant = async |name: &str, role: &str, group: &str| {
        let (name, role) = (format!("local:{name}"), format!("system:{role}"));
        let binding = binding(&name, "ClusterRole", &role, &format!("system:{group}"));
        ensure(&client, &format!("{RBAC}/clusterrolebindings"), &binding).await
    };
    grant("kubelet-bootstrap", "node-bootstrapper", "bootstrappers").await?;
    if simulation != Some(Simulation::NoAutoApproval) {
        let role = |name| format!("certificates.k8s.io:certificatesigningrequests:{name}");
        grant("approve-bootstrap", &role("nodeclient"), "bootstrappers").await?;
        grant("approve-renewal", &role("selfnodeclient"), "nodes").await?;
    }

    if let Some(simulation) = simulation {
        let marker =
            json!({"metadata": {"name": MARKER}, "data": {"name": simulation.to_string()}});
        let role = json!({"metadata": {"name": MARKER}, "rules": [{
            "apiGroups": [""], "resources": ["configmaps"], "resourceNames": [MARKER], "verbs": ["get"],
        }]});
        let binding = binding(MARKER, "Role", MARKER, "system:authenticated");
        for (api, resource, object) in [
            ("/api/v1", "configmaps", marker),
            (RBAC, "roles", role),
            (RBAC, "rolebindings", binding),
        ] {
            let collection = format!("{api}/namespaces/kube-public/{resource}");
            ensure(&client, &collection, &object).await?;
        }
    }
    Ok(true)
}

/// Binds a group to cluster-admin, under the group's own name.
pub(super) async fn make_admins(client: Client, group: &str) -> Attempt {
    let binding = binding(group, "ClusterRole", "cluster-admin", group);
    ensure(&client, &format!("{RBAC}/clusterrolebindings"), &binding).await?;
    Ok(true)
}

/// The PKCS#10 request with which [`signs`] tests the signer.
pub(super) fn first_request() -> Result<String, authority::Error> {
    authority::keyless_request(&format!("system:node:{PROBE}"), Some("system:nodes"))
}

/// Whether the signer has issued a certificate. The first call creates and approves a kubelet's
/// client request, and the call that finds it issued deletes it.
pub(super) async fn signs(client: Client, request_pem: String) -> Attempt {
    // Calling v1beta1 where v1 is served would show up in the deprecation metrics.
    let group: Value = match client.get("/apis/certificates.k8s.io").await {
        Err(error) if error.code() == Some(404) => return Ok(true),
        group => group?,
    };
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let api = text(&group["preferredVersion"]["groupVersion"]);
    let collection = format!("/apis/{api}/certificatesigningrequests");
    let path = format!("{collection}/{PROBE}");

    let mut request: Value = match client.get(&path).await {
        Err(error) if error.is(404) => {
            let request = json!({"metadata": {"name": PROBE}, "spec": {
                "request": BASE64_STANDARD.encode(request_pem),
                "signerName": "kubernetes.io/kube-apiserver-client-kubelet",
                "usages": ["digital signature", "key encipherment", "client auth"],
            }});
            client.post(&collection, &request).await?
        }
        request => request?,
    };
    if request["status"]["certificate"].is_string() {
        let deleted = client.call::<Value>(Method::DELETE, &path, None).await;
        return deleted.map(|_| true);
    }
    if request["status"]["conditions"].is_null() {
        request["status"] = json!({"conditions": [{"type": "Approved", "status": "True"}]});
        let path = format!("{path}/approval");
        let _: Value = client.call(Method::PUT, &path, Some(&request)).await?;
    }
    Ok(false)
}

/// Publishes the server's address and CA for joining nodes, as kubeadm does.
pub(super) async fn publish_cluster_info(client: Client, server: String, ca: String) -> Attempt {
    let ca = BASE64_STANDARD.encode(ca);
    let kubeconfig = format!(
        "apiVersion: v1\nkind: Config\nclusters:\n- name: \"\"\n  cluster:\n    server: {server}\n    certificate-authority-data: {ca}\n"
    );
    let map = json!({"metadata": {"name": "cluster-info"}, "data": {"kubeconfig": kubeconfig}});
    ensure(&client, "/api/v1/namespaces/kube-public/configmaps", &map)
        .await
        .map(|()| true)
}

fn binding(name: &str, kind: &str, role: &str, group: &str) -> Value {
    let api = "rbac.authorization.k8s.io";
    json!({
        "metadata": {"name": name},
        "roleRef": {"apiGroup": api, "kind": kind, "name": role},
        "subjects": [{"apiGroup": api, "kind": "Group", "name": group}],
    })
}

async fn ensure(client: &Client, collection: &str, object: &Value) -> Result<(), ApiError> {
    match client.post::<Value>(collection, object).await {
        Err(error) if !error.is(409) => Err(error),
        _ => Ok(()),
    }
}
