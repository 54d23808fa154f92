//! Reads the certificates that are in use in a cluster. It writes nothing, and reads no Secret.

mod backends;
mod depth;
mod kubelets;

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::core::v1::ConfigMap;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::snapshot::{evidence, pods};
use super::survey::Server;
use super::{ApiError, Client, csr};
use crate::model::existing::IssuedToKubelets;
use crate::model::trust::{
    Called, Certificates, ClusterInfo, ClusterTrust, DiscoveryFault, IN_CLUSTER_NAME,
    OurConnection, Unread,
};
use crate::model::words::excerpt;
use crate::pki;

pub(crate) use depth::Depth;
pub(crate) use kubelets::note_issued;

/// What our own connection shows, even if the API server could not be read for this `failure`.
pub(crate) async fn our_connection(
    client: &Client,
    failure: Option<String>,
) -> Option<OurConnection> {
    let connection = client.connection();
    let host = connection.server_name()?;
    Some(OurConnection {
        presented: connection.peek(&host).await,
        host,
        trusted: connection.trusted(),
        client_certificate: connection.client_chain(),
        failure,
    })
}

/// All that `trust` judges of a cluster.
pub(crate) async fn read(client: &Client, server: &Server, depth: Depth<'_>) -> ClusterTrust {
    let (names, mut issued) = (BTreeSet::new(), IssuedToKubelets::new());
    let list_requests = async {
        match server.apis.first() {
            Some(&api) => {
                csr::list_all(&client.optional(), api, |csr| {
                    note_issued(&mut issued, &csr)
                })
                .await
            }
            None => Ok(()),
        }
    };
    let (mut cluster, pod_objects, listed) = tokio::join!(
        read_beside_requests(client, depth),
        pods::read(client, server, &names),
        list_requests
    );
    if let Err(error) = listed {
        cluster.unread.push(Unread::new(
            "What was issued to kubelets",
            "`list` on certificatesigningrequests",
            &error,
        ));
    }
    if pod_objects.lacks_bundles {
        cluster.unread.push(Unread {
            what: "ClusterTrustBundles",
            error: "they could not be listed".to_owned(),
            permission: "`list` on clustertrustbundles",
        });
    }
    ClusterTrust {
        issued,
        bundles: pod_objects.bundles,
        ..cluster
    }
}

/// The same without the objects of the certificates API, which `explain` reads anyway.
pub(crate) async fn read_beside_requests(client: &Client, depth: Depth<'_>) -> ClusterTrust {
    let (
        presented_to_pods,
        pods_ca,
        authentication,
        cluster_info,
        kubelet_config,
        kubelets,
        backends,
        metrics,
    ) = tokio::join!(
        client.connection().peek(IN_CLUSTER_NAME),
        pods_ca(client),
        config_map(client, "kube-system", "extension-apiserver-authentication"),
        cluster_info(client),
        config_map(client, "kube-system", "kubelet-config"),
        kubelets::read(client, depth),
        backends::read(client, depth),
        // They only ever give warnings.
        async {
            client
                .optional()
                .get_text("/metrics")
                .await
                .unwrap_or_default()
        },
    );
    let ((kubelets, mut unread), (mut backends, more_unread)) = (kubelets, backends);
    unread.extend(more_unread);
    let mut note =
        |what, permission, error: &ApiError| unread.push(Unread::new(what, permission, error));
    let pods_ca = pods_ca.inspect_err(|error| {
        note(
            "The CA that pods trust",
            "`get` on the ConfigMap kube-root-ca.crt",
            error,
        )
    });
    let permission = "`get` on the ConfigMap extension-apiserver-authentication in kube-system";
    let authentication =
        authentication.inspect_err(|error| note("The API server's client CAs", permission, error));
    let cluster_info = cluster_info.inspect_err(|error| {
        note(
            "Joining nodes' CA",
            "`get` on the ConfigMap cluster-info in kube-public",
            error,
        )
    });

    backends::note_failed_calls(&mut backends, &metrics);
    let authentication = authentication.ok().flatten();
    let kubelet_config = kubelet_config
        .ok()
        .flatten()
        .and_then(|map| yaml_in::<Value>(&map, "kubelet"));
    ClusterTrust {
        presented_to_pods,
        lacks_pods_ca: matches!(pods_ca, Ok(None)),
        pods_ca: pods_ca.ok().flatten(),
        client_ca: authentication
            .as_ref()
            .and_then(|map| certificates_in(map, "client-ca-file")),
        front_proxy: authentication.as_ref().map(evidence::front_proxy_in),
        cluster_info: cluster_info.ok().flatten(),
        kubelets,
        kubelets_sign_for_themselves: kubelet_config.is_some_and(|config| {
            config["serverTLSBootstrap"] != true && config["tlsCertFile"].is_null()
        }),
        metrics_server_fails: backends::metrics_server_fails(client, &backends).await,
        backends,
        issued: IssuedToKubelets::new(),
        bundles: Vec::new(),
        client_near_expiry: has_client_near_expiry(&metrics),
        unread,
    }
}

impl Unread {
    fn new(what: &'static str, permission: &'static str, error: &ApiError) -> Self {
        let error = match error.code() {
            Some(403) => "it is forbidden".to_owned(),
            _ => excerpt(&error.to_string(), 200),
        };
        Self {
            what,
            error,
            permission,
        }
    }
}

impl Called {
    /// What an error of the API server's says of its TLS connection. `None` if it is about something else.
    fn of_error(message: &str) -> Option<Self> {
        let is_about_tls = [
            "x509: ",
            "tls: ",
            "asked for the client to provide credentials",
        ]
        .iter()
        .any(|words| message.contains(words));
        is_about_tls.then(|| Self::Refused(excerpt(message, 400)))
    }
}

async fn pods_ca(client: &Client) -> Result<Option<Certificates>, ApiError> {
    let map = config_map(client, "default", "kube-root-ca.crt").await?;
    Ok(map.map(|map| certificates_in(&map, "ca.crt").unwrap_or_default()))
}

/// Why token discovery would fail, if it is in use. `own_cas` are the CAs that the cluster publishes.
pub(crate) async fn discovery_fault(
    client: &Client,
    own_cas: &[Vec<u8>],
) -> Option<DiscoveryFault> {
    let info = cluster_info(client).await.ok()??;
    let presented = client.connection().peek(IN_CLUSTER_NAME).await;
    let chain = presented
        .chain()
        .filter(|chain| pki::is_api_servers_own(chain, own_cas));
    if chain.is_some_and(|chain| !pki::descends_from(chain, &info.authorities)) {
        return Some(DiscoveryFault::WrongCa);
    }
    // Without a signature there may only be no token at the moment, which is usual.
    let tokens = info.signed_by.is_empty().then_some(client.optional())?;
    let (tokens, now) = (
        evidence::tokens(&tokens).await.ok()?,
        client.now().as_second(),
    );
    let valid: Vec<_> = tokens
        .iter()
        .filter(|token| !token.has_expired(now))
        .collect();
    (!valid.is_empty()
        && valid
            .iter()
            .all(|token| info.will_not_be_signed_by(token, now)))
    .then_some(DiscoveryFault::Unsigned)
}

async fn cluster_info(client: &Client) -> Result<Option<ClusterInfo>, ApiError> {
    let Some(map) = config_map(client, "kube-public", "cluster-info").await? else {
        return Ok(None);
    };
    let kubeconfig: Value = yaml_in(&map, "kubeconfig").unwrap_or_default();
    let encoded = kubeconfig["clusters"][0]["cluster"]["certificate-authority-data"].as_str();
    let pem = encoded.and_then(|encoded| BASE64_STANDARD.decode(encoded).ok());
    let keys = map.data.iter().flat_map(|data| data.keys());
    Ok(Some(ClusterInfo {
        authorities: pki::certificates_in(&pem.unwrap_or_default()),
        signed_by: keys
            .filter_map(|key| Some(key.strip_prefix("jws-kubeconfig-")?.to_owned()))
            .collect(),
    }))
}

async fn config_map(
    client: &Client,
    namespace: &str,
    name: &str,
) -> Result<Option<ConfigMap>, ApiError> {
    let path = format!("/api/v1/namespaces/{namespace}/configmaps/{name}");
    match client.optional().get(&path).await {
        Err(error) if error.is(404) => Ok(None),
        reply => reply.map(Some),
    }
}

fn certificates_in(map: &ConfigMap, key: &str) -> Option<Certificates> {
    Some(pki::certificates_in(
        map.data.as_ref()?.get(key)?.as_bytes(),
    ))
}

fn yaml_in<T: DeserializeOwned>(map: &ConfigMap, key: &str) -> Option<T> {
    serde_saphyr::from_str(map.data.as_ref()?.get(key)?).ok()
}

fn has_client_near_expiry(metrics: &str) -> bool {
    let week = r#"apiserver_client_certificate_expiration_seconds_bucket{le="604800"} "#;
    metrics
        .lines()
        .filter_map(|line| line.strip_prefix(week))
        .any(|count| count != "0")
}
