//! How to reach a cluster's server, whoever the user is: its address, proxy and trusted CAs.

use std::sync::Arc;

use kube::config::{Cluster, ExecAuthCluster};
use rustls::Error::AlertReceived;
use rustls::pki_types::ServerName;
use rustls::{AlertDescription, ClientConfig};
use tower::BoxError;

use super::credentials::Secrets;
use super::entry::Entry;
use super::environment::Environment;
use super::error::{Problem, SendError, causes};
use super::proxy::Proxy;
use super::tls;
use super::url::Url;
use crate::model::words::one_line;

/// The cluster extension that holds settings for an exec plugin.
const EXEC_EXTENSION: &str = "client.authentication.k8s.io/exec";

pub(super) struct Route {
    pub(super) server: Url,
    pub(super) server_name: ServerName<'static>,
    pub(super) proxy: Option<Proxy>,
    pub(super) tls: ClientConfig,
    pub(super) refused: tls::Refused,
    pub(super) authorities: Option<Vec<Vec<u8>>>,
    /// What an exec plugin with `provideClusterInfo` is told.
    pub(super) cluster: ExecAuthCluster,
}

impl Route {
    pub(super) fn new(
        entry: &Entry,
        environment: &Environment,
        secrets: &Secrets,
    ) -> Result<Self, Problem> {
        let cluster: Cluster = entry.read()?;
        let mut extensions = entry.fields["extensions"].as_array().into_iter().flatten();
        let config = extensions.find(|extension| extension["name"] == EXEC_EXTENSION);
        let cluster = ExecAuthCluster {
            server: cluster.server,
            insecure_skip_tls_verify: cluster.insecure_skip_tls_verify.filter(|&set| set),
            certificate_authority_data: entry.pem("certificate-authority")?,
            proxy_url: cluster.proxy_url,
            tls_server_name: cluster.tls_server_name,
            config: Some(config.map(|config| config["extension"].clone()).into()),
        };

        let server = cluster.server.as_deref().ok_or(Problem::NoServer)?;
        let server = Url::parse(server, &["https", "http"]).map_err(|source| Problem::Url {
            field: "server",
            source,
        })?;
        let name = cluster.tls_server_name.as_ref().unwrap_or(&server.host);
        let server_name =
            ServerName::try_from(name.clone()).map_err(|source| Problem::ServerName {
                name: name.clone(),
                source,
            })?;
        let pem = cluster.certificate_authority_data.as_deref();
        let authorities = pem.map(tls::certificates);
        let insecure = cluster.insecure_skip_tls_verify.is_some();
        let refused = tls::Refused::default();
        Ok(Self {
            proxy: Proxy::choose(cluster.proxy_url.as_deref(), &server, environment, secrets)?,
            tls: tls::config(authorities.clone(), insecure, environment, refused.clone())?,
            refused,
            server,
            server_name,
            authorities,
            cluster,
        })
    }

    /// The HTTP proxy of a plain HTTP server, which is sent whole requests instead of a CONNECT.
    pub(super) fn forwarding_proxy(&self) -> Option<&Proxy> {
        let proxy = self.proxy.as_ref();
        proxy.filter(|proxy| !proxy.is_socks() && !self.server.is_tls())
    }

    /// Tells a refused TLS handshake, which would be refused again, from a failure of the network.
    /// `stage` and `peer` begin the message, as in "cannot connect to" and "the server".
    pub(super) fn classify_failure(
        &self,
        stage: &'static str,
        peer: &'static str,
        error: BoxError,
    ) -> SendError {
        // The connector classifies its failures itself, and hyper and kube then wrap them.
        if let Some(classified) =
            causes(&*error).find_map(|cause| cause.downcast_ref::<SendError>())
        {
            return classified.clone();
        }
        let tls_error = causes(&*error).find_map(|cause| cause.downcast_ref::<rustls::Error>());
        match tls_error {
            // An internal error says that the server is unwell, not that it refuses us.
            None | Some(AlertReceived(AlertDescription::InternalError)) => SendError::Network {
                stage,
                peer,
                source: error.into(),
            },
            Some(tls_error) => SendError::Tls {
                peer,
                explanation: one_line(&tls::explain(tls_error, self.authorities.is_some())),
                source: Arc::new(tls_error.clone()),
            },
        }
    }
}
