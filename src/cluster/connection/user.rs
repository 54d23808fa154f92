//! Which of a user's credentials are sent, by kubectl's precedence, and the headers for them.
//!
//! Unlike kubectl, kube prefers `token` to `tokenFile`, runs an exec plugin even if the user has a
//! certificate, and sends credentials over plain HTTP.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::{HeaderMap, HeaderName, HeaderValue};
use jiff::Timestamp;
use kube::config::{AuthInfo, AuthProviderConfig};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::ExposeSecret;
use serde_json::Value;

use super::credentials::{Credentials, Secrets};
use super::entry::{self, Entry, MAX_REFERENCED_BYTES};
use super::environment::Environment;
use super::error::{Problem, SendError, without_controls};
use super::plugin::Plugin;
use super::route::Route;
use super::tls::{self, Certificate};

/// Where each request's credentials come from.
pub(super) enum CredentialSource {
    Fixed(Arc<Credentials>),
    /// The file is read for every request, and trimmed. kube fails on its final line break.
    TokenFile {
        path: PathBuf,
        secrets: Secrets,
        last: Mutex<Arc<Credentials>>,
    },
    Plugin(Arc<Plugin>),
}

impl CredentialSource {
    /// The `Authorization` header comes from the first of: a login in the server's URL,
    /// `tokenFile`, `token`, `username` and `auth-provider`. A client certificate is sent as well.
    /// The exec plugin runs only if there is neither a header nor a certificate.
    pub(super) fn new(
        entry: Option<&Entry>,
        route: &Route,
        environment: &Environment,
        secrets: &Secrets,
    ) -> Result<Self, Problem> {
        let entry = entry.filter(|_| route.server.is_tls());
        let certificate = entry.map(certificate).transpose()?.flatten();
        let login = route.server.authorization(secrets)?;
        let (Some(entry), None) = (entry, &login) else {
            return Ok(Self::Fixed(Credentials::new(login, certificate)));
        };
        let user: AuthInfo = entry.read()?;
        let has_password = user.username.is_some() || user.password.is_some();
        if has_password && (user.token.is_some() || user.token_file.is_some()) {
            return Err(Problem::BothSet("a token", "a username or password"));
        }
        if user.exec.is_some() && user.auth_provider.is_some() {
            return Err(Problem::BothSet("exec", "auth-provider"));
        }

        let header = if let Some(path) = &user.token_file {
            let path = token_path(entry, path)?;
            let first = Credentials::new(Some(read_token(&path, secrets)?), certificate);
            return Ok(Self::TokenFile {
                path,
                secrets: secrets.clone(),
                last: first.into(),
            });
        } else if let Some(token) = &user.token {
            Some(secrets.bearer(token.expose_secret())?)
        } else if let Some(name) = &user.username {
            Some(secrets.basic(name, user.password.unwrap_or_default().expose_secret())?)
        } else if let Some(provider) = &user.auth_provider {
            Some(secrets.bearer(provider_token(provider)?)?)
        } else {
            None
        };
        if header.is_some() || certificate.is_some() {
            return Ok(Self::Fixed(Credentials::new(header, certificate)));
        }
        // kubectl asks for a user name here. kube goes on as anonymous without saying so.
        let exec = user.exec.ok_or(Problem::NoCredentials)?;
        Plugin::new(exec, entry, &route.cluster, environment, secrets).map(Self::Plugin)
    }

    pub(super) async fn credentials(&self) -> Result<Arc<Credentials>, SendError> {
        match self {
            Self::Fixed(credentials) => Ok(credentials.clone()),
            Self::Plugin(plugin) => plugin.credentials().await,
            Self::TokenFile {
                path,
                secrets,
                last,
            } => {
                let mut last = last.lock().unwrap_or_else(PoisonError::into_inner);
                match read_token(path, secrets) {
                    Ok(header) => *last = Credentials::new(Some(header), last.certificate.clone()),
                    // The file may be missing or empty for a moment while it is rewritten, so the
                    // last token is used until the server refuses it.
                    Err(_) if last.refused.get().is_none() => {}
                    Err(problem) => return Err(SendError::TokenFile(problem.into())),
                }
                Ok(last.clone())
            }
        }
    }
}

fn read_token(path: &Path, secrets: &Secrets) -> Result<HeaderValue, Problem> {
    let token =
        entry::read(path, MAX_REFERENCED_BYTES).map_err(|source| Problem::UnreadableFile {
            field: "token file",
            source,
        })?;
    secrets
        .bearer(token.trim())
        .map_err(|source| Problem::TokenInFile {
            path: without_controls(path.display()),
            source,
        })
}

/// A missing file is named in the error, unless the "name" could be the token itself.
fn token_path(entry: &Entry, written: &str) -> Result<PathBuf, Problem> {
    const SHORTEST_TOKEN: usize = 12;
    let path = entry.path("tokenFile", written)?;
    let is_a_path = written.starts_with(['/', '.', '~']) || Path::new(written).is_absolute();
    if !is_a_path && written.len() >= SHORTEST_TOKEN && !path.exists() {
        return Err(Problem::TokenInsteadOfPath);
    }
    Ok(path)
}

fn certificate(entry: &Entry) -> Result<Option<Certificate>, Problem> {
    let Some(chain) = entry.pem("client-certificate")? else {
        return Ok(None);
    };
    let key = entry.pem("client-key")?;
    let key = key.ok_or(Problem::NoClientKey)?;
    Ok(Some(tls::certificate_from_pem(&chain, &key)?))
}

/// Refreshing an OIDC token rotates the refresh token, and so means rewriting the user's
/// kubeconfig. That is left to kubectl. kube would send an expired token.
fn provider_token(provider: &AuthProviderConfig) -> Result<&str, Problem> {
    if provider.name != "oidc" {
        return Err(Problem::UnsupportedProvider(provider.name.clone()));
    }
    let token = provider.config.get("id-token").ok_or(Problem::NoIdToken)?;
    let expires = token.split('.').nth(1).and_then(|claims| {
        let claims = BASE64_URL_SAFE_NO_PAD.decode(claims).ok()?;
        serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()
    });
    match expires {
        Some(expires) if expires > Timestamp::now().as_second() as f64 => Ok(token),
        Some(_) => Err(Problem::ExpiredIdToken),
        None => Err(Problem::MalformedIdToken),
    }
}

/// The headers for a user's `as` fields. kube refuses a name that is not ASCII.
pub(super) fn impersonation_headers(user: &AuthInfo) -> Result<HeaderMap, Problem> {
    let mut fields = Vec::new();
    let mut add = |field: &str, values: &[String]| {
        fields.extend(values.iter().map(|value| (field.to_owned(), value.clone())));
    };
    add("user", user.impersonate.as_slice());
    add("uid", user.impersonate_uid.as_slice());
    add("group", user.impersonate_groups.as_deref().unwrap_or(&[]));
    for (key, values) in user.impersonate_user_extra.iter().flatten() {
        let key = utf8_percent_encode(key, NON_ALPHANUMERIC);
        add(&format!("extra-{key}"), values);
    }
    // The server would ignore an empty name, and the request would act as the real user.
    if !fields.is_empty() && user.impersonate.iter().all(|name| name.trim().is_empty()) {
        return Err(Problem::ImpersonationWithoutUser);
    }
    let mut headers = HeaderMap::new();
    for (field, value) in fields {
        append_header(&mut headers, &format!("impersonate-{field}"), &value)
            .map_err(|source| Problem::ImpersonationHeader { field, source })?;
    }
    Ok(headers)
}

fn append_header(headers: &mut HeaderMap, name: &str, value: &str) -> Result<(), http::Error> {
    let value = HeaderValue::from_bytes(value.as_bytes())?;
    headers.try_append(HeaderName::try_from(name)?, value)?;
    Ok(())
}
