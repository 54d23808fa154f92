//! Credentials that are ready to be sent, and the secrets that went into them.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderValue, StatusCode};

use super::error::TokenError;
use super::tls::Certificate;

/// One set of credentials, and whether the server has accepted or refused them so far.
#[derive(Default)]
pub(super) struct Credentials {
    pub(super) authorization: Option<HeaderValue>,
    pub(super) certificate: Option<Certificate>,
    pub(super) accepted: OnceLock<()>,
    pub(super) refused: OnceLock<()>,
}

impl Credentials {
    pub(super) fn new(header: Option<HeaderValue>, certificate: Option<Certificate>) -> Arc<Self> {
        Arc::new(Self {
            authorization: header,
            certificate,
            ..Self::default()
        })
    }

    pub(super) fn note_reply(&self, status: StatusCode) {
        match status.as_u16() {
            401 => _ = self.refused.set(()),
            200..300 => _ = self.accepted.set(()),
            _ => {}
        }
    }
}

/// Makes authorization headers, and remembers what went into them, so that reports can leave it
/// out. Clones share the list. kube's `auth_layer` panics on a token with a line break.
#[derive(Clone, Default)]
pub(super) struct Secrets(Arc<Mutex<BTreeSet<String>>>);

impl Secrets {
    pub(super) fn bearer(&self, token: &str) -> Result<HeaderValue, TokenError> {
        match token.trim_matches([' ', '\t']) {
            "" => Err(TokenError::Empty),
            token if token.contains('\u{a0}') => Err(TokenError::NoBreakSpace),
            token => self.header("Bearer", token),
        }
    }

    pub(super) fn basic(&self, user: &str, password: &str) -> Result<HeaderValue, TokenError> {
        self.remember(password);
        self.header("Basic", &BASE64_STANDARD.encode([user, password].join(":")))
    }

    pub(super) fn all(&self) -> Vec<String> {
        let known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut secrets = Vec::from_iter(known.iter().filter(|secret| !secret.is_empty()).cloned());
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets
    }

    fn header(&self, scheme: &str, secret: &str) -> Result<HeaderValue, TokenError> {
        self.remember(secret);
        let mut value = HeaderValue::from_bytes(format!("{scheme} {secret}").as_bytes())
            .map_err(TokenError::ControlCharacter)?;
        value.set_sensitive(true);
        Ok(value)
    }

    fn remember(&self, secret: &str) {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        known.insert(secret.to_owned());
    }
}
