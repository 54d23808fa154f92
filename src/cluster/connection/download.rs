//! A GET from a web server, such as a mirror of Kubernetes' releases.
//!
//! ureq does the work. This module only gives it the same roots and proxy that a cluster without
//! a `certificate-authority` or `proxy-url` would get, which is why it lives beside the kubeconfigs.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Body, ProxyProtocol};

use super::credentials::Secrets;
use super::environment::Environment;
use super::error::UrlError;
use super::error::{Problem, causes};
use super::proxy::{self, Proxy};
use super::url::Url;
use super::{DEFAULT_USER_AGENT, tls};

const MAX_REDIRECTS: u32 = 10;
const CONNECT_DEADLINE: Duration = Duration::from_secs(8);
/// How long a server may send nothing. A slow download as a whole has no deadline.
const MAX_SILENCE: Duration = Duration::from_secs(30);

/// Why a download failed. No message holds a URL, because a URL may hold a password.
#[derive(Debug, thiserror::Error)]
pub(crate) enum DownloadError {
    #[error("it {0}")]
    Url(UrlError),
    #[error(transparent)]
    Proxy(Problem),
    #[error("the server answered {0}")]
    Status(StatusCode),
    #[error("it is redirected more than {MAX_REDIRECTS} times")]
    TooManyRedirects,
    #[error("it is redirected from https:// to http://")]
    RedirectedToHttp,
    #[error("it is redirected to something that is not a URL")]
    BadRedirect,
    #[error("cannot connect through the proxy")]
    ProxyRefused(#[source] ureq::Error),
    #[error("TLS with the server failed")]
    Tls(#[source] ureq::Error),
    #[error("no reply from the server")]
    Network(#[source] ureq::Error),
    #[error("the transfer broke off")]
    BrokeOff(#[source] io::Error),
}

impl DownloadError {
    /// Whether trying again could help.
    pub(crate) fn is_transient(&self) -> bool {
        match self {
            Self::Status(status) => matches!(status.as_u16(), 408 | 429 | 500 | 502..=504),
            Self::ProxyRefused(_) | Self::Network(_) | Self::BrokeOff(_) => true,
            _ => false,
        }
    }
}

impl From<ureq::Error> for DownloadError {
    fn from(error: ureq::Error) -> Self {
        match &error {
            ureq::Error::TooManyRedirects => Self::TooManyRedirects,
            // These three quote the URL, so they are not kept as a cause.
            ureq::Error::RequireHttpsOnly(_) => Self::RedirectedToHttp,
            ureq::Error::BadUri(_) => Self::BadRedirect,
            ureq::Error::Protocol(cause) if cause.to_string().contains("location") => {
                Self::BadRedirect
            }
            ureq::Error::ConnectProxyFailed(_) => Self::ProxyRefused(error),
            ureq::Error::Rustls(_) | ureq::Error::Tls(_) => Self::Tls(error),
            ureq::Error::Io(io) if causes(io).any(|cause| cause.is::<rustls::Error>()) => {
                Self::Tls(error)
            }
            _ => Self::Network(error),
        }
    }
}

/// The body of the successful reply at the end of any redirects. This blocks. A login in `url` is
/// sent only to the host that it is written with.
pub(crate) fn get(url: &str) -> Result<Body, DownloadError> {
    get_in(&Environment::of_process(), url)
}

pub(super) fn get_in(environment: &Environment, url: &str) -> Result<Body, DownloadError> {
    let server = Url::parse(url, &["https", "http"]).map_err(DownloadError::Url)?;
    let roots = tls::system_roots(environment);
    let roots = roots
        .iter()
        .map(|der| Certificate::from_der(der).to_owned());
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(provider)
        .root_certs(RootCerts::from(roots))
        .build();
    let agent = Agent::config_builder()
        .tls_config(tls)
        .proxy(choose_proxy(&server, environment)?)
        .https_only(server.is_tls())
        .max_redirects(MAX_REDIRECTS)
        .http_status_as_error(false)
        .user_agent(DEFAULT_USER_AGENT)
        .timeout_resolve(Some(CONNECT_DEADLINE))
        .timeout_connect(Some(CONNECT_DEADLINE))
        .timeout_per_read(Some(MAX_SILENCE))
        .build()
        .new_agent();
    let response = agent.get(url).call()?;
    match response.status() {
        StatusCode::OK => Ok(response.into_body()),
        status => Err(DownloadError::Status(status)),
    }
}

/// The one proxy that ureq uses for a URL and its redirects, with the hosts that bypass it.
///
/// ureq could read the variables itself, but it prefers `ALL_PROXY` to the others, ignores the
/// URL's scheme, and knows neither networks nor ports in `NO_PROXY`.
fn choose_proxy(
    server: &Url,
    environment: &Environment,
) -> Result<Option<ureq::Proxy>, DownloadError> {
    let lookup = |variable| Some((variable, environment.either_case(variable)?));
    // As with curl, `ALL_PROXY` applies only if the scheme's variable is not set.
    let for_server = lookup(proxy::variable_for(server)).or_else(|| lookup("ALL_PROXY"));
    let is_direct = for_server.is_none() || proxy::is_exempt(server, environment);
    // A server that is reached directly may still redirect to one that is not.
    let Some((variable, value)) = for_server.or_else(|| lookup("HTTPS_PROXY")) else {
        return Ok(None);
    };
    let url = match Proxy::from_variable(variable, &value, &Secrets::default()) {
        Ok(proxy) => proxy.url,
        Err(_) if is_direct => return Ok(None),
        Err(problem) => return Err(DownloadError::Proxy(problem)),
    };

    let protocol = match url.scheme.as_str() {
        "http" => ProxyProtocol::Http,
        "https" => ProxyProtocol::Https,
        // As with Go, the proxy resolves names whether it is written socks5 or socks5h.
        _ => ProxyProtocol::Socks5h,
    };
    let host = url.origin.host().unwrap_or_default();
    let mut builder = ureq::Proxy::builder(protocol).host(host).port(url.port);
    if let Some((user, password)) = &url.login {
        builder = builder.username(user).password(password);
    }
    if is_direct {
        builder = builder.no_proxy(&server.host);
    }
    for loopback in ["localhost", "127.0.0.1", "::1"] {
        builder = builder.no_proxy(loopback);
    }
    let entries = proxy::no_proxy_entries(environment);
    for entry in entries.iter().filter(|entry| !entry.is_empty()) {
        // For Go a name covers its subdomains too, and for ureq only `.name` does.
        builder = builder.no_proxy(entry).no_proxy(&format!(".{entry}"));
    }
    builder
        .build()
        .map(Some)
        .map_err(DownloadError::ProxyRefused)
}
