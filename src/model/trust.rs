//! The certificates that are in use, as they were read from a cluster and from files.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::existing::{FrontProxy, IssuedToKubelets, Token, TrustBundle};

/// DER certificates: a chain with its leaf first, or a bundle of CAs.
pub(crate) type Certificates = Vec<Vec<u8>>;

/// The name by which pods reach the API server.
pub(crate) const IN_CLUSTER_NAME: &str = "kubernetes.default.svc";

/// A certificate or CA that ends within this many seconds is a fault, unless the user says otherwise.
pub(crate) const ENDS_SOON: i64 = 30 * 86_400;

/// Whether a distribution gives its CAs short lives, and rotates them by itself.
pub(crate) fn rotates_its_cas(distribution: &str) -> bool {
    ["openshift", "microshift"].contains(&distribution)
}

/// All that `trust` judges.
#[derive(Default)]
pub(crate) struct InUse {
    /// Seconds since the epoch, by the API server's clock if it answered.
    pub(crate) now: i64,
    pub(crate) connection: Option<OurConnection>,
    /// `None` if there is no target, or it could not be read.
    pub(crate) cluster: Option<ClusterTrust>,
    pub(crate) files: Files,
}

/// What csrprobe's own connection to the API server shows.
pub(crate) struct OurConnection {
    /// The name or address that the server's certificate must have.
    pub(crate) host: String,
    /// `None` if the kubeconfig skips verification.
    pub(crate) trusted: Option<Certificates>,
    pub(crate) presented: Handshake,
    pub(crate) client_certificate: Option<Certificates>,
    /// Why the API server could not be read, if it could not.
    pub(crate) failure: Option<String>,
}

/// What a server showed in a TLS handshake.
#[derive(Clone, Default)]
pub(crate) enum Handshake {
    #[default]
    NotTried,
    /// Earlier handshakes had used up the time.
    OutOfTime,
    Presented(Certificates),
    /// It was reached, and has no certificate to show.
    NoCertificate,
    /// Why it could not be reached.
    Failed(String),
}

impl Handshake {
    pub(crate) fn chain(&self) -> Option<&Certificates> {
        match self {
            Self::Presented(chain) => Some(chain),
            Self::NotTried | Self::OutOfTime | Self::NoCertificate | Self::Failed(_) => None,
        }
    }
}

/// What the API server holds. A field is empty or `None` if that is absent, or is in `unread`.
#[derive(Default)]
pub(crate) struct ClusterTrust {
    /// What the API server presents to a client that asks for `kubernetes.default.svc`.
    pub(crate) presented_to_pods: Handshake,
    pub(crate) pods_ca: Option<Certificates>,
    /// Its ConfigMap was asked for, and does not exist.
    pub(crate) lacks_pods_ca: bool,
    pub(crate) client_ca: Option<Certificates>,
    pub(crate) front_proxy: Option<FrontProxy>,
    pub(crate) cluster_info: Option<ClusterInfo>,
    pub(crate) kubelets: Vec<Kubelet>,
    pub(crate) issued: IssuedToKubelets,
    /// kubeadm's configuration does not have kubelets ask for serving certificates.
    pub(crate) kubelets_sign_for_themselves: bool,
    /// metrics-server is unavailable, and is set to verify kubelets.
    pub(crate) metrics_server_fails: bool,
    pub(crate) backends: Vec<Backend>,
    pub(crate) bundles: Vec<TrustBundle>,
    /// Since the API server started, some client has shown it a certificate with under a week left.
    pub(crate) client_near_expiry: bool,
    pub(crate) unread: Vec<Unread>,
}

/// Something that could not be read.
pub(crate) struct Unread {
    pub(crate) what: &'static str,
    pub(crate) error: String,
    pub(crate) permission: &'static str,
}

/// The ConfigMap from which a joining node learns the cluster's CA.
pub(crate) struct ClusterInfo {
    pub(crate) authorities: Certificates,
    /// The ids of the bootstrap tokens with which it is signed.
    pub(crate) signed_by: Vec<String>,
}

impl ClusterInfo {
    /// The controller manager signs with a new token within moments, if the token allows that.
    pub(crate) fn will_not_be_signed_by(&self, token: &Token, now: i64) -> bool {
        let is_signed = self.signed_by.iter().any(|id| id == token.id());
        !token.may_sign || (!is_signed && now - token.created > 60)
    }
}

#[derive(Default)]
pub(crate) struct Kubelet {
    pub(crate) node: String,
    /// The address by which the API server most likely reaches it.
    pub(crate) address: Option<String>,
    pub(crate) port: u16,
    pub(crate) called: Option<Called>,
    pub(crate) presented: Handshake,
}

/// Why a node that has only a token and the server's address cannot join, as with `kubeadm join`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum DiscoveryFault {
    /// The CA in `cluster-info` does not vouch for the API server.
    #[strum(to_string = "the CA in cluster-info is not the API server's")]
    WrongCa,
    /// There are valid bootstrap tokens, and `cluster-info` is signed with none of them.
    #[strum(to_string = "cluster-info is signed with none of the valid tokens")]
    Unsigned,
}

/// How the API server's own TLS connection to something went.
#[derive(Clone)]
pub(crate) enum Called {
    Connected,
    /// The API server's words.
    Refused(String),
}

/// A webhook, or the server behind an APIService.
pub(crate) struct Backend {
    pub(crate) kind: BackendKind,
    /// The name of the object that configures it.
    pub(crate) object: String,
    /// An admission webhook's own name.
    pub(crate) webhook: Option<String>,
    pub(crate) address: BackendAddress,
    /// `None` if it has no `caBundle`.
    pub(crate) bundle: Option<Certificates>,
    pub(crate) skips_verification: bool,
    /// Its failurePolicy is Ignore.
    pub(crate) fails_silently: bool,
    /// The API server's metrics count calls to it that failed, for whatever reason.
    pub(crate) has_failed_calls: bool,
    pub(crate) called: Option<Called>,
    pub(crate) presented: Handshake,
}

/// As kubectl names the object's kind.
#[derive(Clone, Copy, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum BackendKind {
    ValidatingWebhookConfiguration,
    MutatingWebhookConfiguration,
    CustomResourceDefinition,
    ApiService,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum BackendAddress {
    Service {
        namespace: String,
        name: String,
        port: u16,
    },
    Url {
        host: String,
        port: u16,
    },
}

impl BackendAddress {
    /// The name that the API server wants in its certificate.
    pub(crate) fn host(&self) -> String {
        match self {
            Self::Service {
                namespace, name, ..
            } => format!("{name}.{namespace}.svc"),
            Self::Url { host, .. } => host.clone(),
        }
    }
}

/// What `--files` holds. No private key is kept.
#[derive(Clone, Default)]
pub(crate) struct Files {
    pub(crate) certificates: Vec<CertificateFile>,
    pub(crate) kubeconfigs: Vec<KubeconfigFile>,
    /// Each file that could not be read, and why.
    pub(crate) unread: Vec<(String, String)>,
}

#[derive(Clone)]
pub(crate) struct CertificateFile {
    pub(crate) path: String,
    pub(crate) certificates: Certificates,
    /// Whether the key in it, or in the `.key` file beside it, belongs to the first certificate.
    pub(crate) key_fits: Option<bool>,
}

/// A kubeconfig's current context.
#[derive(Clone)]
pub(crate) struct KubeconfigFile {
    pub(crate) path: String,
    pub(crate) host: String,
    pub(crate) authorities: Option<Certificates>,
    pub(crate) client: Option<CertificateFile>,
}

/// What people need to recognise a certificate.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Described {
    pub(crate) subject: String,
    pub(crate) issuer: String,
    /// In hexadecimal, as `openssl x509 -fingerprint -sha256` prints it.
    pub(crate) sha256: String,
    pub(crate) not_before: Timestamp,
    pub(crate) not_after: Timestamp,
    pub(crate) sans: Vec<String>,
    #[serde(skip)]
    pub(crate) common_name: String,
    #[serde(skip)]
    pub(crate) is_ca: bool,
    #[serde(skip)]
    pub(crate) may_serve: bool,
}

/// Two CAs often have one name, so the start of the fingerprint follows it.
impl std::fmt::Display for Described {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let subject = super::words::excerpt(&self.subject, 120);
        write!(f, "{subject} (SHA-256 {})", &self.sha256[..8])
    }
}
