//! The URL of a server or proxy, with its user info split off so that it is never printed.
//!
//! `http::Uri` does the parsing. kube ignores a login in a server's URL, which kubectl sends, and
//! panics on a server without a scheme.

use http::{HeaderValue, Uri};
use percent_encoding::percent_decode_str;

use super::credentials::Secrets;
use super::error::{TokenError, UrlError};

pub(super) struct Url {
    pub(super) scheme: String,
    /// A name or an address, without the brackets of IPv6.
    pub(super) host: String,
    pub(super) port: u16,
    /// Scheme, host and port as written, and any path, without a trailing slash.
    pub(super) base: String,
    pub(super) uri: Uri,
    /// Scheme, host and port, the port always spelled out.
    pub(super) origin: Uri,
    /// The user name and password.
    pub(super) login: Option<(String, String)>,
}

impl Url {
    pub(super) fn parse(text: &str, schemes: &'static [&'static str]) -> Result<Self, UrlError> {
        let scheme = text
            .split_once("://")
            .map(|(scheme, _)| scheme.to_ascii_lowercase());
        let Some(scheme) = scheme.filter(|scheme| schemes.contains(&scheme.as_str())) else {
            return Err(UrlError::Scheme(schemes));
        };
        let uri: Uri = text.parse()?;
        let authority = uri.authority().ok_or(UrlError::NoHost)?;
        let (login, address) = match authority.as_str().rsplit_once('@') {
            Some((login, address)) => (Some(login), address),
            None => (None, authority.as_str()),
        };
        let host = authority.host();
        if host.is_empty() {
            return Err(UrlError::NoHost);
        }
        let port = match (
            address.strip_prefix(host).ok_or(UrlError::Port)?,
            scheme.as_str(),
        ) {
            ("" | ":", "https") => 443,
            ("" | ":", "http") => 80,
            ("" | ":", _) => 1080,
            _ => authority.port_u16().ok_or(UrlError::Port)?,
        };
        let decode = |part| percent_decode_str(part).decode_utf8_lossy().into_owned();
        let base = format!("{scheme}://{address}{}", uri.path().trim_end_matches('/'));
        let origin = format!("{scheme}://{host}:{port}");
        Ok(Self {
            host: host.trim_matches(['[', ']']).to_owned(),
            port,
            uri: base.parse()?,
            base,
            origin: origin.parse()?,
            login: login.map(|login| {
                let (user, password) = login.split_once(':').unwrap_or((login, ""));
                (decode(user), decode(password))
            }),
            scheme,
        })
    }

    /// The header for the login.
    pub(super) fn authorization(
        &self,
        secrets: &Secrets,
    ) -> Result<Option<HeaderValue>, TokenError> {
        let login = self.login.as_ref();
        login
            .map(|(user, password)| secrets.basic(user, password))
            .transpose()
    }

    pub(super) fn is_tls(&self) -> bool {
        self.scheme == "https"
    }
}
