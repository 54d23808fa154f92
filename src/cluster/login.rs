//! Who the server takes a connection for, and what that says about a client certificate.

use serde_json::{Value, json};

use super::connection::{Identity, SendError};
use super::survey::is_absent;
use super::{ApiError, Client, csr};
use crate::model::LoginFailure::{self, *};
use crate::model::{Api, Request, signer};

const ANONYMOUS: &str = "system:anonymous";

/// Logs in with `client`, which holds a newly issued certificate. Returns `None` if the server
/// takes it for `user`, and otherwise the kind of failure and a description of what happened.
pub(crate) async fn try_login(
    client: &Client,
    api: Api,
    user: &str,
) -> Result<Option<(LoginFailure, String)>, ApiError> {
    let (answer, connection) = (who_am_i(client, api).await, client.connection());
    let alert = connection
        .alert()
        .filter(|_| matches!(answer, Err(ApiError::Send(SendError::Tls { .. }))));
    let seen = match &answer {
        Ok(name) if name == user => return Ok(None),
        Ok(name) if name == ANONYMOUS => format!("the server took us for {name}"),
        Ok(_) => "the server took us for another user, such as a proxy's own".to_owned(),
        Err(_) if let Some(alert) = &alert => {
            format!("the TLS handshake ended with the alert {alert}")
        }
        Err(error) if matches!(error.code(), Some(401 | 403)) => error.to_string(),
        Err(error) => return Err(error.clone()),
    };
    let was_asked = connection.asked_for_certificate() == Some(true);
    let (failure, more) = match (connection.sent_certificate(), answer) {
        (Some(false), _) => (
            NoSignatureScheme,
            "; the certificate was never sent, since the handshake offered no signature scheme for its key",
        ),
        // An alert that came before the server asked for a certificate cannot be about ours.
        (_, Err(error)) if alert.is_some() && !was_asked => return Err(error),
        _ if !was_asked => (
            NotAsked,
            ", and the TLS handshake never asked for a certificate",
        ),
        (_, Ok(_)) => (OtherUser, ""),
        _ if alert.is_some() => (TlsAlert, ""),
        // If anonymous requests get in, the 401 shows that the certificate arrived and was refused.
        (_, Err(error)) if error.is(401) => {
            match who_am_i(&client.acting_as(Identity::Anonymous)?, api).await {
                Ok(_) => (
                    Unauthorized,
                    ", while a connection without a certificate gets in",
                ),
                Err(_) => (
                    Unauthorized,
                    ", after the TLS handshake had asked for a certificate",
                ),
            }
        }
        (_, Err(error)) => return Err(error),
    };
    Ok(Some((failure, seen + more)))
}

/// The name that the server knows `client` by. It stores nothing.
pub(crate) async fn who_am_i(client: &Client, api: Api) -> Result<String, ApiError> {
    let review = json!({ "apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview" });
    let path = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
    let name = |name: &Value| name.as_str().unwrap_or(ANONYMOUS).to_owned();
    let answer = match client.post::<Value>(path, &review).await {
        Ok(review) => Ok(name(&review["status"]["userInfo"]["username"])),
        // Before 1.28 an ordinary user gets a 403 that names them, and an administrator a 404.
        Err(error) if is_absent(&error) => dry_run(client, api).await.map(|user| name(&user)),
        Err(error) => Err(error),
    };
    answer.or_else(|error| error.named_user().ok_or(error))
}

/// The server writes the caller's name into a request, even in a dry run.
async fn dry_run(client: &Client, api: Api) -> Result<Value, ApiError> {
    let (resource, name) = (csr::resource(api), "csrprobe-whoami");
    let request = Request {
        common_name: name.to_owned(),
        ..Request::new(api, signer::CLIENT, &["client auth"])
    };
    let built = crate::pki::build(&request, false);
    let built = built.map_err(ApiError::not_built)?;
    let manifest = csr::manifest(&request, &built.encoded, name, "none");
    Ok(resource.dry_run(client, &manifest).await?.object.spec["username"].take())
}
