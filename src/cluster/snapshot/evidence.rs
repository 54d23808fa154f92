//! Nodes, the API server's Service, bootstrap tokens and the controller manager's Lease.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{NodeAddress, Service};
use serde::Deserialize;

use crate::cluster::{ApiError, Client};
use crate::model::existing::{Node, Token};
use crate::model::rbac::{BOOTSTRAP_TOKEN, BOOTSTRAPPERS, User};

/// Seconds that are added to the Lease's duration, because another machine's clock has written it.
const LEASE_GRACE: i64 = 30;

pub(super) async fn nodes(client: &Client) -> Result<Vec<Node>, ApiError> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Part {
        name: String,
        labels: BTreeMap<String, String>,
        addresses: Vec<NodeAddress>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Stored {
        metadata: Part,
        status: Part,
    }

    let mut nodes = Vec::new();
    let each = |Stored { metadata, status }| {
        let has_role =
            |role| (metadata.labels).contains_key(&format!("node-role.kubernetes.io/{role}"));
        nodes.push(Node {
            is_control_plane: has_role("control-plane") || has_role("master"),
            name: metadata.name,
            addresses: status
                .addresses
                .into_iter()
                .map(|entry| entry.address)
                .collect(),
        });
    };
    client.list("/api/v1/nodes", "", each).await?;
    Ok(nodes)
}

pub(super) async fn service_addresses(client: &Client) -> Result<Vec<String>, ApiError> {
    let path = "/api/v1/namespaces/default/services/kubernetes";
    let spec = match client.get::<Service>(path).await {
        Err(error) if error.is(404) => None,
        reply => reply?.spec,
    };
    let spec = spec.unwrap_or_default();
    let addresses = spec.cluster_ips.into_iter().flatten();
    Ok(addresses.chain(spec.cluster_ip).collect())
}

/// A token's secret is skipped while the reply is parsed.
pub(super) async fn tokens(client: &Client) -> Result<Vec<Token>, ApiError> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "kebab-case")]
    struct Data {
        token_id: ByteString,
        expiration: ByteString,
        auth_extra_groups: ByteString,
        usage_bootstrap_authentication: ByteString,
    }
    #[derive(Deserialize)]
    struct Secret {
        #[serde(default)]
        data: Data,
    }

    let mut tokens = Vec::new();
    let each = |Secret { data }| {
        let text = |bytes: &ByteString| String::from_utf8_lossy(&bytes.0).into_owned();
        let groups = format!("{BOOTSTRAPPERS},{}", text(&data.auth_extra_groups));
        let groups = groups.split(',').filter(|group| !group.is_empty());
        let groups: Vec<_> = groups.map(str::to_owned).collect();
        // The API server takes a date that it cannot read for a past one.
        let expires = Some(text(&data.expiration)).filter(|date| !date.is_empty());
        let expires = expires.map(|date| date.parse().map_or(0, Timestamp::as_second));
        let user = User::new(
            &format!("{BOOTSTRAP_TOKEN}{}", text(&data.token_id)),
            &groups,
        );
        let authenticates = text(&data.usage_bootstrap_authentication) == "true";
        tokens.extend(authenticates.then_some(Token { user, expires }));
    };
    let query = "fieldSelector=type%3Dbootstrap.kubernetes.io%2Ftoken";
    let path = "/api/v1/namespaces/kube-system/secrets";
    client.list(path, query, each).await?;
    Ok(tokens)
}

/// Seconds since the controller manager renewed its Lease, if that has run out.
pub(super) async fn lease_lapsed(client: &Client, now: i64) -> Result<Option<i64>, ApiError> {
    let path = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kube-controller-manager";
    let spec = match client.get::<Lease>(path).await {
        // A controller manager that holds no election has no Lease.
        Err(error) if error.is(404) => return Ok(None),
        reply => reply?.spec.unwrap_or_default(),
    };
    let lasts = i64::from(spec.lease_duration_seconds.unwrap_or_default()) + LEASE_GRACE;
    let age = spec.renew_time.map(|time| now - time.0.as_second());
    Ok(age.filter(|age| *age > lasts))
}
