//! Nodes, Services, the front proxy and bootstrap tokens.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;
use serde_json::Value;

use crate::cluster::{ApiError, Client};
use crate::model::existing::{FrontProxy, Node, Service, Token};
use crate::model::rbac::{BOOTSTRAP_TOKEN, BOOTSTRAPPERS, User};
use crate::pki;

pub(super) async fn nodes(client: &Client) -> Result<Vec<Node>, ApiError> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Part {
        name: String,
        labels: BTreeMap<String, String>,
        addresses: Vec<core::NodeAddress>,
        taints: Vec<core::Taint>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Stored {
        metadata: Part,
        spec: Part,
        status: Part,
    }

    let mut nodes = Vec::new();
    let each = |Stored {
                    metadata,
                    spec,
                    status,
                }| {
        let has_role =
            |role| (metadata.labels).contains_key(&format!("node-role.kubernetes.io/{role}"));
        let has_label =
            |key: &str, value| metadata.labels.get(key).is_some_and(|found| found == value);
        let mut taints = spec.taints.iter();
        nodes.push(Node {
            is_virtual: has_label("type", "virtual-kubelet")
                || has_label("liqo.io/type", "virtual-node")
                || taints.any(|taint| taint.key.starts_with("virtual-kubelet.io/")),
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

/// The addresses of the Service `kubernetes`, and of the API servers behind it.
pub(super) async fn api_server_addresses(client: &Client) -> Result<Vec<String>, ApiError> {
    let path = "/api/v1/namespaces/default/services/kubernetes";
    let spec = match client.get::<core::Service>(path).await {
        Err(error) if error.is(404) => None,
        reply => reply?.spec,
    };
    let mut addresses = cluster_addresses(spec.unwrap_or_default());
    addresses.extend(api_server_endpoints(client).await?);
    Ok(addresses)
}

/// Endpoints are deprecated, so they are read only where no EndpointSlice has the answer.
async fn api_server_endpoints(client: &Client) -> Result<Vec<String>, ApiError> {
    let path = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/kubernetes";
    if let Ok(slice) = client.get::<Value>(path).await {
        let endpoints = slice["endpoints"].as_array().into_iter().flatten();
        let addresses = endpoints
            .flat_map(|endpoint| endpoint["addresses"].as_array())
            .flatten();
        return Ok(addresses
            .filter_map(Value::as_str)
            .map(str::to_owned)
            .collect());
    }
    let path = "/api/v1/namespaces/default/endpoints/kubernetes";
    let subsets = match client.get::<core::Endpoints>(path).await {
        Err(error) if error.is(404) => None,
        reply => reply?.subsets,
    };
    let addresses = subsets
        .into_iter()
        .flatten()
        .flat_map(|subset| subset.addresses);
    Ok(addresses.flatten().map(|address| address.ip).collect())
}

pub(super) async fn services(client: &Client) -> Result<Vec<Service>, ApiError> {
    let mut services = Vec::new();
    let each = |service: core::Service| {
        let mut spec = service.spec.unwrap_or_default();
        let balancer = service
            .status
            .and_then(|status| status.load_balancer?.ingress);
        let balancer = balancer
            .into_iter()
            .flatten()
            .flat_map(|ingress| [ingress.ip, ingress.hostname]);
        let external = spec.external_ips.take().into_iter().flatten();
        services.push(Service {
            namespace: service.metadata.namespace.unwrap_or_default(),
            name: service.metadata.name.unwrap_or_default(),
            external_addresses: external.chain(balancer.flatten()).collect(),
            cluster_addresses: cluster_addresses(spec),
        });
    };
    client.list("/api/v1/services", "", each).await?;
    Ok(services)
}

fn cluster_addresses(spec: core::ServiceSpec) -> Vec<String> {
    let addresses = spec
        .cluster_ips
        .into_iter()
        .flatten()
        .chain(spec.cluster_ip);
    addresses.filter(|address| address != "None").collect()
}

pub(super) async fn front_proxy(client: &Client) -> Result<FrontProxy, ApiError> {
    let path = "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication";
    Ok(front_proxy_in(&client.get(path).await?))
}

pub(crate) fn front_proxy_in(authentication: &core::ConfigMap) -> FrontProxy {
    let text = |key: &str| {
        authentication
            .data
            .as_ref()
            .and_then(|data| data.get(key))
            .map_or("", String::as_str)
    };
    let authorities = pki::certificates_in(text("requestheader-client-ca-file").as_bytes());
    let mut of_clients = pki::certificates_in(text("client-ca-file").as_bytes()).into_iter();
    FrontProxy {
        shares_client_ca: of_clients
            .any(|authority| pki::descends_from(&[authority], &authorities)),
        allowed_names: serde_json::from_str(text("requestheader-allowed-names"))
            .unwrap_or_default(),
        authorities,
    }
}

/// A token's secret is skipped while the reply is parsed.
pub(crate) async fn tokens(client: &Client) -> Result<Vec<Token>, ApiError> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "kebab-case")]
    struct Data {
        token_id: ByteString,
        expiration: ByteString,
        auth_extra_groups: ByteString,
        usage_bootstrap_authentication: ByteString,
        usage_bootstrap_signing: ByteString,
    }
    #[derive(Deserialize)]
    struct Secret {
        metadata: ObjectMeta,
        #[serde(default)]
        data: Data,
    }

    let mut tokens = Vec::new();
    let each = |Secret { metadata, data }| {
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
        tokens.extend(
            authenticates.then_some(Token {
                user,
                expires,
                may_sign: text(&data.usage_bootstrap_signing) == "true",
                created: metadata
                    .creation_timestamp
                    .map_or(0, |time| time.0.as_second()),
            }),
        );
    };
    let query = "fieldSelector=type%3Dbootstrap.kubernetes.io%2Ftoken";
    let path = "/api/v1/namespaces/kube-system/secrets";
    client.list(path, query, each).await?;
    Ok(tokens)
}
