//! What can go wrong before and while sending a request.
//!
//! Every message here is one complete line that is safe to print. A cause is kept as the error's
//! source unless it could quote a secret, as the errors of the YAML and JSON parsers do.

use std::error::Error;
use std::fmt::{self, Display};
use std::io;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use http::uri::InvalidUri;
use rustls::AlertDescription;

use crate::input::InputError;
use crate::model::words::one_line;

/// A kubeconfig cannot be used: where the fault is, and what it is.
#[derive(Debug, thiserror::Error)]
pub(crate) struct ConfigError {
    /// Such as `/home/pat/.kube/config: user "admin"`. `None` if the problem names the file.
    location: Option<String>,
    #[source]
    problem: Box<Problem>,
    likely_cause: Option<String>,
}

impl ConfigError {
    pub(super) fn new(location: impl Display, problem: impl Into<Problem>) -> Self {
        Self {
            location: Some(without_controls(location)),
            problem: Box::new(problem.into()),
            likely_cause: None,
        }
    }

    pub(super) fn unreadable(error: Arc<InputError>) -> Self {
        Self {
            location: None,
            problem: Box::new(Problem::UnreadableKubeconfig(error)),
            likely_cause: None,
        }
    }

    pub(super) fn with_likely_cause(self, likely_cause: Option<&str>) -> Self {
        Self {
            likely_cause: likely_cause.map(without_controls),
            ..self
        }
    }
}

impl Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(location) = &self.location {
            write!(f, "{location}: ")?;
        }
        write!(f, "{}", self.problem)?;
        if let Some(likely_cause) = &self.likely_cause {
            write!(f, ". A likely cause: {likely_cause}")?;
        }
        Ok(())
    }
}

/// What is wrong with a kubeconfig, or with one of its entries.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Problem {
    // Finding and reading the files.
    #[error("{path} does not exist; name one with --kubeconfig or KUBECONFIG")]
    NoDefaultFile { path: String },
    #[error("none of its files exists ({list})")]
    NoListedFile { list: String },
    #[error("must be a path, but holds a file's content")]
    ContentInsteadOfKubeconfig,
    #[error("{0}")]
    UnreadableKubeconfig(#[source] Arc<InputError>),
    #[error(transparent)]
    Yaml(#[from] YamlError),
    #[error("not a kubeconfig: its kind is not exactly `Config`")]
    WrongKind,
    #[error("defined twice in this file")]
    DefinedTwice,

    // Choosing a context.
    #[error("no current-context is set; {choices}")]
    NoCurrentContext { choices: String },
    #[error("no context is named {name:?}; {choices}")]
    UnknownContext { name: String, choices: String },
    #[error("its {kind} {name:?} is not defined; {choices}")]
    UndefinedEntry {
        kind: &'static str,
        name: String,
        choices: String,
    },

    // The fields of any entry.
    /// Holds serde's message without the value that it quotes.
    #[error("{0}")]
    WrongShape(String),
    #[error("{0} and {1} are both set; keep one")]
    BothSet(&'static str, &'static str),
    #[error("{field} and {field}-data are both set; keep one")]
    BothFileAndData { field: &'static str },
    #[error("{field} must be a path, but holds data")]
    DataInsteadOfPath { field: &'static str },
    #[error("{field}: {source}")]
    UnreadableFile {
        field: &'static str,
        source: Arc<InputError>,
    },
    #[error("{field}-data is not valid base64")]
    NotBase64 { field: &'static str },

    // A cluster.
    #[error("it has no server")]
    NoServer,
    #[error("{field} {source}")]
    Url {
        field: &'static str,
        source: UrlError,
    },
    #[error("{name:?} is not a valid server name")]
    ServerName {
        name: String,
        source: rustls::pki_types::InvalidDnsNameError,
    },
    #[error("certificate-authority holds no readable PEM certificate")]
    NoAuthority,
    #[error("{0}")]
    TlsSetup(#[source] Box<kube::Error>),

    // A user.
    #[error(
        "it has no token, tokenFile, client-certificate, username, exec or auth-provider; \
         to be anonymous, remove the user from the context"
    )]
    NoCredentials,
    #[error("the server's URL is http://, which carries no credentials")]
    CredentialsWithoutTls,
    #[error(transparent)]
    Token(#[from] TokenError),
    #[error("{path}: {source}")]
    TokenInFile { path: String, source: TokenError },
    #[error("tokenFile names no file; a token itself goes in `token`")]
    TokenInsteadOfPath,
    #[error("client-certificate needs a client-key")]
    NoClientKey,
    #[error(transparent)]
    Key(#[from] KeyError),
    #[error("impersonation needs a user name (`as`)")]
    ImpersonationWithoutUser,
    #[error("the {field} to impersonate does not fit in a header")]
    ImpersonationHeader { field: String, source: http::Error },
    #[error(
        "auth-provider {0:?} is not supported; use an exec plugin, such as \
         gke-gcloud-auth-plugin or kubelogin"
    )]
    UnsupportedProvider(String),
    #[error("auth-provider oidc has no id-token, and {NO_REFRESH}")]
    NoIdToken,
    #[error("the oidc id-token has expired, and {NO_REFRESH}")]
    ExpiredIdToken,
    #[error("the oidc id-token is not a JWT with an expiry")]
    MalformedIdToken,
    #[error("exec has no command")]
    NoExecCommand,
    #[error("exec needs interactiveMode: Never, IfAvailable or Always")]
    NoInteractiveMode,
    #[error(
        "exec apiVersion {0:?} is not supported; use client.authentication.k8s.io/v1 or \
         client.authentication.k8s.io/v1beta1"
    )]
    UnsupportedExecVersion(String),
    #[error("an exec env entry has no name")]
    UnnamedExecVariable,
}

const NO_REFRESH: &str = "refreshing it is not supported; run any kubectl command first";

/// The limits on a kubeconfig's YAML.
pub(super) const MAX_DEPTH: usize = 64;
pub(super) const MAX_NODES: usize = 150_000;
pub(super) const MAX_EXPANDED_BYTES: usize = 32 << 20;

/// Why YAML cannot be read. The parser's error is not kept, because it may quote the text.
#[derive(Debug, thiserror::Error)]
pub(crate) enum YamlError {
    #[error("remove the Markdown code fence around it")]
    CodeFence,
    #[error("a comment starts with `#`, not `//`")]
    SlashComment,
    /// Holds one of the scanner's fixed phrases, with at most the one offending character.
    #[error("not valid YAML: {0}")]
    Syntax(String),
    #[error("the file ends too early")]
    Truncated,
    #[error("an alias names no anchor")]
    UnknownAnchor,
    #[error("an alias stands within its own anchor")]
    RecursiveAlias,
    #[error("expected a {0}")]
    Expected(&'static str),
    #[error("`<<` needs a mapping")]
    MergeWithoutMapping,
    #[error("nested past the limit of {MAX_DEPTH} levels")]
    TooDeep,
    #[error("past the limit of {MAX_NODES} YAML nodes")]
    TooManyNodes,
    #[error("anchors and aliases expand past the size limit")]
    TooLargeExpanded,
    #[error("this value does not fit a kubeconfig")]
    Other,
}

/// Completes a sentence that starts with the field's name. It never quotes the URL.
#[derive(Debug, thiserror::Error)]
pub(crate) enum UrlError {
    #[error("must start with {}://", .0.join(":// or "))]
    Scheme(&'static [&'static str]),
    #[error("is not a valid URL")]
    Invalid(#[from] InvalidUri),
    #[error("has no host")]
    NoHost,
    #[error("has an invalid port")]
    Port,
}

const SUPPORTED_KEYS: &str = "RSA of 2048 to 8192 bits, P-256, P-384, P-521 or Ed25519";

/// Why a client certificate and its key cannot be used.
#[derive(Debug, thiserror::Error)]
pub(crate) enum KeyError {
    #[error("the client certificate is not a readable certificate")]
    UnreadableCertificate,
    #[error("the client key is encrypted, which is not supported")]
    Encrypted,
    /// The PEM parser's error is not kept, because it may quote a line of the key.
    #[error("the client key is not a PEM private key")]
    NotPem,
    #[error("the client key is RSA-{0}, which is not supported; use {SUPPORTED_KEYS}")]
    TooShort(usize),
    #[error("the client key is damaged or of an unsupported type; use {SUPPORTED_KEYS}")]
    Unsupported(#[source] Box<rustls::Error>),
    #[error("the client key does not belong to the client certificate")]
    Mismatch,
}

/// Why a plugin gave no credentials. It completes a sentence that starts with the plugin's name.
/// The errors of parsing its output are not kept, because they may quote the output.
#[derive(Debug, thiserror::Error)]
pub(crate) enum PluginError {
    #[error("has interactiveMode: Always, and there is no terminal")]
    NoTerminal,
    #[error("was not found")]
    NotFound,
    #[error("was not found: {0}")]
    NotFoundWithHint(String),
    #[error("could not be started: {0}")]
    Start(#[source] io::Error),
    #[error("failed: {0}")]
    Read(#[source] InputError),
    #[error("could not be waited for: {0}")]
    Wait(#[source] io::Error),
    #[error("failed ({0})")]
    Exited(ExitStatus),
    #[error("did not finish within {}", humantime::format_duration(*.0))]
    TimedOut(Duration),
    #[error("was stopped")]
    Stopped(#[source] tokio::task::JoinError),
    #[error("printed nothing")]
    NoOutput,
    #[error("printed something that is not text")]
    NotText,
    #[error("printed something that is not an ExecCredential")]
    NotAnExecCredential,
    #[error("did not answer with apiVersion {0}")]
    WrongVersion(String),
    #[error("returned neither a token nor a certificate")]
    NoCredentials,
    #[error("returned a certificate or a key, but not both")]
    HalfAKeyPair,
    #[error("returned unusable credentials: {0}")]
    Token(#[from] TokenError),
    #[error("returned unusable credentials: {0}")]
    Key(#[from] KeyError),
    #[error("returned an expirationTimestamp that is not RFC 3339")]
    BadExpiry,
}

/// Why a token cannot be sent.
#[derive(Debug, thiserror::Error)]
pub(crate) enum TokenError {
    #[error("the token is empty")]
    Empty,
    #[error("the token holds a no-break space")]
    NoBreakSpace,
    #[error("the token holds a line break or another control character")]
    ControlCharacter(#[source] http::header::InvalidHeaderValue),
}

/// A request got no reply. Causes are shared, because several requests may wait for one plugin.
#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum SendError {
    /// The token file gave no token, so nothing was sent.
    #[error("{0}")]
    TokenFile(#[source] Arc<Problem>),
    /// The exec plugin gave no credentials, so nothing was sent.
    #[error("credential plugin {command:?} {source}")]
    Plugin {
        command: String,
        source: Arc<PluginError>,
    },
    /// One side refused the other's certificate or handshake.
    #[error("TLS with {peer} failed: {explanation}")]
    Tls {
        peer: &'static str,
        explanation: String,
        source: Arc<rustls::Error>,
    },
    /// The network failed, perhaps after the server had acted on the request.
    #[error("{stage} {peer}: {}", root_cause(&**source))]
    Network {
        stage: &'static str,
        peer: &'static str,
        source: Arc<dyn Error + Send + Sync>,
    },
    #[error(
        "cannot connect to the server{}: timed out after {} s",
        if *through_proxy { " through the proxy" } else { "" },
        deadline.as_secs()
    )]
    ConnectTimeout {
        through_proxy: bool,
        deadline: Duration,
    },
}

impl SendError {
    /// Whether sending the request again could help.
    pub(crate) fn is_transient(&self) -> bool {
        matches!(self, Self::Network { .. } | Self::ConnectTimeout { .. })
    }

    /// The TLS alert with which the other side ended the handshake, if it did.
    pub(super) fn alert(&self) -> Option<AlertDescription> {
        match self {
            Self::Tls { source, .. } => match **source {
                rustls::Error::AlertReceived(alert) => Some(alert),
                _ => None,
            },
            _ => None,
        }
    }
}

/// `error` and each of its causes, outermost first.
pub(super) fn causes<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| {
        // `io::Error::source` would skip the error that it wraps.
        match error.downcast_ref::<std::io::Error>() {
            Some(io) => io.get_ref().map(|inner| inner as _),
            None => error.source(),
        }
    })
}

/// The outer errors of hyper and kube say only "client error", so users get the innermost one.
fn root_cause(error: &(dyn Error + 'static)) -> String {
    one_line(&causes(error).last().unwrap_or(error).to_string())
}

/// Text from a kubeconfig, such as a path, without anything that a terminal would act on.
pub(super) fn without_controls(text: impl Display) -> String {
    text.to_string().replace(char::is_control, "\u{fffd}")
}
