//! What a reply that is not a success means: the cluster's answer, or a fault on the way.

use std::error::Error;
use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde::Deserialize;

use super::connection::SendError;
use crate::model::words;

/// A call that did not succeed.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum ApiError {
    /// The API server said no, in a Status object.
    #[error("{message} (HTTP {code})")]
    Status { code: u16, message: String },
    /// Something answered, but not as an API server does.
    #[error("HTTP {code} with a body that is not from a Kubernetes API server: {excerpt}")]
    Foreign { code: u16, excerpt: String },
    /// No usable answer came, and no other error is behind that. A deadline is the usual reason.
    #[error("{0}")]
    Unreachable(String),
    /// The request could not be sent, or got no reply.
    #[error(transparent)]
    Send(#[from] SendError),
    /// A reply began, but could not be read to its end.
    #[error("the reply broke off: {0}")]
    BrokeOff(#[source] Arc<dyn Error + Send + Sync>),
    /// The request, or the identity to send it with, could not be made.
    #[error("{0}")]
    NotBuilt(#[source] Arc<dyn Error + Send + Sync>),
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Status {
                code: status.code,
                message: status.message,
            },
            // kube wraps the errors of the service that we gave it.
            kube::Error::Service(cause) => match cause.downcast::<Self>() {
                Ok(ours) => *ours,
                Err(other) => Self::BrokeOff(other.into()),
            },
            other => Self::BrokeOff(Arc::new(other)),
        }
    }
}

impl ApiError {
    pub(super) fn not_built(cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self::NotBuilt(cause.into().into())
    }

    pub(super) fn of(code: u16, body: &[u8]) -> Self {
        #[derive(Deserialize)]
        struct Status {
            kind: String,
            #[serde(default)]
            message: String,
        }

        match serde_json::from_slice::<Status>(body) {
            Ok(Status { kind, message }) if kind == "Status" => Self::Status { code, message },
            _ => {
                // Long enough that a secret is not cut in two before it is stripped.
                let start = String::from_utf8_lossy(&body[..body.len().min(8192)]);
                Self::Foreign {
                    code,
                    excerpt: words::one_line(&start),
                }
            }
        }
    }

    /// The HTTP status of a reply, whoever sent it.
    pub(crate) fn code(&self) -> Option<u16> {
        match self {
            Self::Status { code, .. } | Self::Foreign { code, .. } => Some(*code),
            _ => None,
        }
    }

    /// Whether the API server itself answered with this code.
    pub(crate) fn is(&self, wanted: u16) -> bool {
        matches!(self, Self::Status { code, .. } if *code == wanted)
    }

    /// The server's message, if validation or admission refused the object. A gateway and the
    /// authorizer use the same status codes, so the message must show who refused.
    pub(crate) fn refusal(&self) -> Option<&str> {
        // These messages name the object or its kind, which shows that the sender has parsed it.
        // A gateway does not parse what it refuses.
        static BY_SERVER: LazyLock<Regex> = LazyLock::new(|| {
            let pattern =
                r#"^[\w.]+ (".*" is (invalid|forbidden)|in version "\w+" cannot be handled as a)"#;
            Regex::new(pattern).expect("a valid pattern")
        });
        let Self::Status {
            code: ..500,
            message,
        } = self
        else {
            return None;
        };
        let refused = BY_SERVER.is_match(message) || self.is_by_policy();
        (refused && !self.is_missing_permission() && !self.is_transient()).then_some(message)
    }

    /// Whether it has the code of a refusal, and yet nothing shows that the API server sent it.
    pub(crate) fn is_unattributed(&self) -> bool {
        matches!(self, Self::Status { code: 400 | 403 | 422, message } if !message.starts_with("admission webhook"))
            && !self.is_missing_permission()
            && !self.is_transient()
            && self.refusal().is_none()
    }

    pub(crate) fn is_missing_permission(&self) -> bool {
        let Self::Status { code: 403, message } = self else {
            return false;
        };
        !self.is_by_policy()
            && (self.named_user().is_some() || message.contains("user not permitted to "))
    }

    /// The user that a 403 from the authorizer names.
    pub(super) fn named_user(&self) -> Option<String> {
        static USER: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"User ("(?:[^"\\]|\\.)*") cannot "#).expect("a valid pattern")
        });
        let Self::Status { code: 403, message } = self else {
            return None;
        };
        let quoted = USER.captures(message)?.get(1)?.as_str();
        let name: String =
            serde_json::from_str(quoted).unwrap_or_else(|_| quoted.trim_matches('"').to_owned());
        Some(
            name.replace("&lt;", "<")
                .replace("&gt;", ">")
                .replace("&amp;", "&"),
        )
    }

    /// Whether the same call may well succeed in a moment.
    pub(super) fn is_transient(&self) -> bool {
        match self {
            Self::Send(error) => error.is_transient(),
            Self::Unreachable(_) | Self::BrokeOff(_) | Self::Foreign { code: 200..300, .. } => true,
            Self::Status { message, .. } if message.contains("failed calling webhook") => false,
            Self::Status { code: 500.., .. } if self.is_by_policy() => false,
            _ => matches!(self.code(), Some(408 | 429 | 500..)) || self.is_starting(),
        }
    }

    /// Whether the server was unavailable. The call may have taken effect all the same, and a
    /// signer's calls may have failed too.
    pub(super) fn is_outage(&self) -> bool {
        self.is_transient() && !matches!(self.code(), Some(400..500))
    }

    /// Whether a webhook or an admission policy denied the request. They may use any status code.
    fn is_by_policy(&self) -> bool {
        static DENIAL: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r#"admission webhook "[^"]*" denied the request|[pP]olicy '[^']*'.* denied request"#;
            Regex::new(pattern).expect("a valid pattern")
        });
        matches!(self, Self::Status { message, .. } if DENIAL.is_match(message))
    }

    /// An admission plugin says this, with a 403, until its cache has filled.
    fn is_starting(&self) -> bool {
        matches!(self, Self::Status { message, .. } if message.contains("not yet ready to handle request"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn status(code: u16, message: &str) -> ApiError {
        ApiError::of(
            code,
            serde_json::json!({ "kind": "Status", "message": message })
                .to_string()
                .as_bytes(),
        )
    }

    #[test]
    fn a_missing_permission_is_no_refusal() {
        for message in [
            r#"certificatesigningrequests is forbidden: User "x" cannot create resource"#,
            r#"user not permitted to approve requests with signerName "a.b/c""#,
            "not yet ready to handle request",
        ] {
            assert_eq!(status(403, message).refusal(), None, "{message}");
        }
        let policy = r#"admission webhook "w" denied the request: User "x" cannot have this"#;
        assert_eq!(status(403, policy).refusal(), Some(policy));
    }

    #[test]
    fn a_webhook_may_refuse_with_any_code_that_blames_the_request() {
        let denial = r#"admission webhook "w" denied the request: no"#;
        for code in [400, 401, 403, 406, 409, 422] {
            assert_eq!(status(code, denial).refusal(), Some(denial), "{code}");
        }
        assert_eq!(status(429, denial).refusal(), None);
        assert_eq!(status(500, denial).refusal(), None);
        assert!(!status(500, denial).is_transient());
    }

    #[test]
    fn a_gateway_is_no_refusal() {
        assert_eq!(
            ApiError::of(403, br#"{"error":"denied by gateway"}"#).refusal(),
            None
        );
        assert_eq!(
            ApiError::of(400, b"<html>Bad Request</html>").refusal(),
            None
        );
    }

    #[test]
    fn a_status_is_a_refusal_only_if_its_words_show_whose() {
        let forbidden = "certificatesigningrequests.certificates.k8s.io is forbidden: blocked";
        for code in [400, 403, 422] {
            for words in ["", "Forbidden", "the gateway denied the request", forbidden] {
                let error = status(code, words);
                assert!(
                    error.refusal().is_none() && error.is_unattributed(),
                    "{words}"
                );
            }
        }
        for (code, words) in [
            (
                403,
                r#"certificatesigningrequests.certificates.k8s.io "a" is forbidden: use of"#,
            ),
            (
                422,
                r#"CertificateSigningRequest.certificates.k8s.io "a" is invalid: spec"#,
            ),
            (
                400,
                r#"CertificateSigningRequest in version "v1" cannot be handled as a Cert"#,
            ),
        ] {
            assert_eq!(status(code, words).refusal(), Some(words));
        }
    }

    #[test]
    fn a_user_name_is_unescaped() {
        let error = status(
            403,
            r#"forbidden: User "a\"b &lt;c&gt; é" cannot list resource"#,
        );
        assert_eq!(error.named_user().as_deref(), Some("a\"b <c> é"));
    }
}
