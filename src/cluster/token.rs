//! Bootstrap tokens, and the Secret that makes one.

use serde_json::{Value, json};

use super::object::{self, Collection, Object};
use super::{ApiError, Client};
use crate::model::Permission;
use crate::model::rbac::BOOTSTRAPPERS;

/// A bootstrap token. It has no `Debug`, so that it cannot end up in a log.
#[derive(Clone)]
pub(crate) struct Token {
    id: String,
    secret: String,
}

impl Token {
    pub(crate) fn random() -> Self {
        Self {
            id: crate::pki::random_word(6),
            secret: crate::pki::random_word(16),
        }
    }

    pub(crate) fn bearer(&self) -> String {
        format!("{}.{}", self.id, self.secret)
    }

    pub(crate) fn secret(&self) -> &str {
        &self.secret
    }

    pub(crate) fn permissions() -> [Permission; 2] {
        ["create", "delete"].map(|verb| Permission {
            namespace: Some("kube-system"),
            ..Permission::new(verb, "", "secrets")
        })
    }

    /// Its Secret, which expires in ten minutes even if nothing deletes it.
    pub(crate) fn manifest(&self, run: &str, groups: &[String], now: jiff::Timestamp) -> Value {
        let expires = now + jiff::SignedDuration::from_mins(10);
        let mut data = json!({
            "token-id": self.id,
            "token-secret": self.secret,
            "expiration": expires.strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
            "usage-bootstrap-authentication": "true",
        });
        let extra: Vec<&str> = groups
            .iter()
            .map(String::as_str)
            .filter(|group| *group != BOOTSTRAPPERS)
            .collect();
        if !extra.is_empty() {
            data["auth-extra-groups"] = json!(extra.join(","));
        }
        json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "type": "bootstrap.kubernetes.io/token",
            "metadata": object::metadata(&format!("bootstrap-token-{}", self.id), run),
            "stringData": data,
        })
    }
}

pub(crate) fn secrets() -> Collection {
    Collection {
        root: "/api/v1".to_owned(),
        plural: "secrets",
        namespace: Some("kube-system".to_owned()),
        field_selector: Some("type=bootstrap.kubernetes.io/token"),
    }
}

pub(crate) async fn create(
    client: &Client,
    run: &str,
    manifest: &Value,
) -> Result<Object, ApiError> {
    match client.post(&secrets().path(), manifest).await {
        // A reply was lost, and the repeat found the name taken. A run makes only one token.
        Err(conflict) if conflict.is(409) => {
            let listed = secrets().list_ours(client, Some(run)).await;
            listed.unwrap_or_default().0.pop().ok_or(conflict)
        }
        reply => Ok(secrets().adopt(reply?)),
    }
}
