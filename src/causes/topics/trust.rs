//! The topic of `trust`.

use schemars::JsonSchema;
use serde::Serialize;
use strum::{Display, IntoStaticStr, VariantNames};

use crate::causes::facts::{Choice, Span, Topic};
use crate::causes::schema::TopicSchema;
use crate::model::ChainFault;

pub(crate) const LINK: Topic<LinkFacts, LinkCause> = Topic::new(
    "link",
    Choice::ById,
    "What is wrong between something that presents a certificate and something that verifies it.",
);

pub(super) fn schemas() -> Vec<TopicSchema> {
    vec![LINK.schema()]
}

/// Who verifies whom.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    JsonSchema,
    Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum LinkKind {
    /// A kubeconfig's user verifies the API server.
    #[default]
    Kubeconfig,
    /// Pods verify the API server.
    Pods,
    /// A joining node verifies the API server.
    ClusterInfo,
    /// The API server verifies a user or a program.
    Login,
    /// The API server verifies a kubelet's client certificate.
    KubeletLogin,
    /// The API server and metrics-server verify a kubelet.
    Kubelet,
    Webhook,
    ApiService,
    /// Extension API servers verify the front proxy.
    FrontProxy,
    /// Pods verify each other.
    TrustBundle,
    /// Any other certificate or CA in `--files`.
    File,
}

#[derive(Default, Serialize, JsonSchema)]
pub(crate) struct LinkFacts {
    /// Who verifies whom.
    pub(crate) link: LinkKind,
    /// The distribution's name.
    pub(crate) distribution: String,
    /// Who verifies.
    pub(crate) verifier: String,
    /// Whose certificate it is.
    pub(crate) presenter: String,
    /// The file that holds the certificate, or else the CAs.
    pub(crate) file: Option<String>,
    /// The certificate's subject and fingerprint.
    pub(crate) certificate: Option<String>,
    /// Its CN.
    pub(crate) user: Option<String>,
    /// Its issuer's name.
    pub(crate) issuer: Option<String>,
    /// Its SANs.
    pub(crate) sans: Option<String>,
    /// When it becomes valid.
    pub(crate) not_before: Option<String>,
    /// The name or address that it must have.
    pub(crate) host: Option<String>,
    /// The CAs that the verifier trusts, with their fingerprints.
    pub(crate) trusted: Option<String>,
    /// One of those has its issuer's name, and another key.
    pub(crate) same_name: bool,
    /// Why it does not verify.
    pub(crate) chain_fault: Option<ChainFault>,
    /// The same in words, or what strict clients object to.
    pub(crate) chain_fault_text: Option<String>,
    /// The certificate or CA that ends first, with its fingerprint.
    pub(crate) ending: Option<String>,
    /// When that ends.
    pub(crate) not_after: Option<String>,
    /// The time until then, or since then.
    pub(crate) left: Option<Span>,
    /// The API server's own words about its connection.
    pub(crate) error: Option<String>,
    /// It is a webhook whose failurePolicy is Ignore.
    pub(crate) fails_silently: bool,
    /// metrics-server is unavailable, and is set to verify kubelets.
    pub(crate) metrics_server_fails: bool,
    /// The CA of `--activate` or `--retire`, with its fingerprint.
    pub(crate) rotated: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum LinkCause {
    KeyMismatch,
    BundleEmpty,
    WrongCa,
    SignerNotAClientCa,
    CertificateExpired,
    CertificateNotYetValid,
    CaExpired,
    TrustBundleExpired,
    CertificateLacksName,
    ChainInvalid,
    NoCertificate,
    ApiServerCannotConnect,
    NodeWithoutAddresses,
    CertificateEndsSoon,
    CaEndsSoon,
    PassesForTheFrontProxy,
    KubeletSelfSigned,
    PodsDoNotTrustSigner,
    StrictClientsRefuse,
    VerificationSkipped,
    WebhookCallsFailed,
    ClientNearExpiry,
    WouldNotTrustNewCa,
    DependsOnOldCa,
}
