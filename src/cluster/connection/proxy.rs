//! Which proxy, if any, a request goes through. The rules are Go's, and so kubectl's.
//!
//! kube sends requests for loopback through the proxy, lets `NO_PROXY` override `proxy-url`, and
//! ignores `HTTP_PROXY`.

use std::net::IpAddr;

use http::HeaderValue;
use ipnet::IpNet;

use super::credentials::Secrets;
use super::environment::Environment;
use super::error::Problem;
use super::url::Url;

const SCHEMES: &[&str] = &["http", "https", "socks5", "socks5h"];

pub(super) struct Proxy {
    pub(super) url: Url,
    /// The `Proxy-Authorization` for the URL's user info.
    pub(super) authorization: Option<HeaderValue>,
}

impl Proxy {
    /// A `proxy-url` always applies. The environment's proxy applies unless the server is
    /// loopback or in `NO_PROXY`.
    pub(super) fn choose(
        proxy_url: Option<&str>,
        server: &Url,
        environment: &Environment,
        secrets: &Secrets,
    ) -> Result<Option<Self>, Problem> {
        if let Some(url) = proxy_url {
            return Self::parse("proxy-url", url, secrets).map(Some);
        }
        let variable = variable_for(server);
        match environment.either_case(variable) {
            Some(value) if !is_exempt(server, environment) => {
                Self::from_variable(variable, &value, secrets).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// Unlike `proxy-url`, a variable may leave out `http://`.
    pub(super) fn from_variable(
        variable: &'static str,
        value: &str,
        secrets: &Secrets,
    ) -> Result<Self, Problem> {
        if value.contains("://") {
            Self::parse(variable, value, secrets)
        } else {
            Self::parse(variable, &format!("http://{value}"), secrets)
        }
    }

    fn parse(field: &'static str, text: &str, secrets: &Secrets) -> Result<Self, Problem> {
        let url = Url::parse(text, SCHEMES).map_err(|source| Problem::Url { field, source })?;
        let authorization = url.authorization(secrets)?;
        Ok(Self { url, authorization })
    }

    pub(super) fn is_socks(&self) -> bool {
        self.url.scheme.starts_with("socks")
    }
}

/// The variable that names the proxy for this server.
pub(super) fn variable_for(server: &Url) -> &'static str {
    if server.is_tls() {
        "HTTPS_PROXY"
    } else {
        "HTTP_PROXY"
    }
}

/// Whether a server is reached directly, because it is loopback or `NO_PROXY` covers it.
pub(super) fn is_exempt(server: &Url, environment: &Environment) -> bool {
    let host = server.host.to_ascii_lowercase();
    let is_loopback = |address: IpAddr| address.to_canonical().is_loopback();
    if host == "localhost" || host.parse().is_ok_and(is_loopback) {
        return true;
    }
    let entries = no_proxy_entries(environment);
    entries
        .iter()
        .any(|entry| covers(entry, &host, server.port))
}

/// The entries of `NO_PROXY`, in lower case.
pub(super) fn no_proxy_entries(environment: &Environment) -> Vec<String> {
    let list = environment.either_case("NO_PROXY").unwrap_or_default();
    list.split(',')
        .map(|entry| entry.trim().to_lowercase())
        .collect()
}

/// Whether one entry of `NO_PROXY` covers a server. An entry that makes no sense covers nothing.
///
/// An entry is `*`, a network such as `10.0.0.0/8`, or an address or name with an optional port.
/// `example.com` covers that name and its subdomains, and `.example.com` only the subdomains.
fn covers(entry: &str, host: &str, port: u16) -> bool {
    let address = host.parse::<IpAddr>().ok();
    if entry == "*" {
        return true;
    }
    if let Ok(network) = entry.parse::<IpNet>() {
        return address.is_some_and(|address| network.contains(&address));
    }
    let name = match entry.rsplit_once(':') {
        Some(_) if entry.parse::<IpAddr>().is_ok() => entry,
        Some((name, entry_port)) if entry_port.is_empty() || entry_port.parse() == Ok(port) => name,
        Some(_) => return false,
        None => entry,
    };
    if address.is_some() {
        return name.trim_matches(['[', ']']).parse().ok() == address;
    }
    match name.strip_prefix("*.").or(name.strip_prefix('.')) {
        Some(parent) => host.ends_with(&format!(".{parent}")),
        None => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
    }
}
