//! The requests that others have left in a cluster, and the evidence around them.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;

use super::certificate::{CertificateFacts, ControllerRights};
use super::outcome::Outcome;
use super::properties::Requester;
use super::rbac::{BOOTSTRAP_TOKEN, NODE, Rbac, User};
use super::request::Request;

/// What the user asked `explain` about. If both are empty, that is everything.
#[derive(Default)]
pub(crate) struct Named {
    /// The names of requests and bundles.
    pub(crate) requests: BTreeSet<String>,
    /// Nodes, webhook configurations and the like, each as in `node/a`.
    pub(crate) objects: Vec<String>,
}

impl Named {
    pub(crate) fn is_all(&self) -> bool {
        self.requests.is_empty() && self.objects.is_empty()
    }

    /// The named node that files this request, or that it is for.
    pub(crate) fn node_of(&self, csr: &Existing) -> Option<&String> {
        let nodes = [&csr.user.name, &csr.request.common_name].map(|name| name.strip_prefix(NODE));
        let mut objects = self.objects.iter();
        objects.find(|object| {
            object
                .strip_prefix("node/")
                .is_some_and(|name| nodes.contains(&Some(name)))
        })
    }
}

/// What was read. Evidence is `None` if it was not needed, or could not be had.
#[derive(Default)]
pub(crate) struct Snapshot {
    /// Seconds since the epoch, by the API server's clock.
    pub(crate) now: i64,
    /// Those that were asked about.
    pub(crate) requests: Vec<Existing>,
    /// The rest, which show what approvers and signers do.
    pub(crate) others: Vec<Existing>,
    /// Whether the rest could not be listed.
    pub(crate) lacks_others: bool,
    /// Whether the controller manager's rights or its Lease were needed and could not be read.
    pub(crate) lacks_controller_manager: bool,
    /// Whether Events were needed and could not be listed.
    pub(crate) lacks_events: bool,
    pub(crate) rbac: Option<Rbac>,
    pub(crate) nodes: Option<Vec<Node>>,
    /// The name or address by which we reach the API server.
    pub(crate) host: Option<String>,
    /// The addresses of the Service `kubernetes`, and of its endpoints.
    pub(crate) api_server_addresses: Option<Vec<String>>,
    pub(crate) services: Option<Vec<Service>>,
    pub(crate) front_proxy: Option<FrontProxy>,
    pub(crate) tokens: Option<Vec<Token>>,
    pub(crate) issued_to_kubelets: IssuedToKubelets,
    pub(crate) controller_rights: Option<ControllerRights>,
    /// Seconds since the controller manager renewed its Lease, if that has run out.
    pub(crate) lease_lapsed: Option<i64>,
}

/// The certificates that kubelets got last, while their requests exist. The key has the signer and the
/// CN, and the value the time of approval and the DER chain.
pub(crate) type IssuedToKubelets =
    HashMap<(String, String), (Option<jiff::Timestamp>, Vec<Vec<u8>>)>;

/// One request as it was read from the cluster.
pub(crate) struct Existing {
    pub(crate) name: String,
    pub(crate) user: User,
    /// It has a `defect`, and no subject, if `spec.request` could not be read.
    pub(crate) request: Request,
    /// Why `request` may not be all that a signer would read in `spec.request`.
    pub(crate) ambiguity: Option<Ambiguity>,
    /// `Stalled` for any that is approved and unanswered, however briefly.
    pub(crate) outcome: Outcome,
    /// Seconds since it was approved, or else created.
    pub(crate) waited: i64,
    /// Whether a program approved it, as opposed to kubectl or csrprobe.
    pub(crate) by_approver: bool,
    /// The reason and message of its Denied or Failed condition.
    pub(crate) condition: Option<String>,
    pub(crate) events: Vec<String>,
    /// Only for one that was asked about by name, or that is the newest for its subject.
    pub(crate) issued: Option<Box<Issued>>,
}

impl Existing {
    pub(crate) fn is_pending_with_sans(&self) -> bool {
        self.outcome == Outcome::Pending && !self.request.sans.is_empty()
    }
}

/// Why a PKCS#10 request was not understood whole. No ordinary tool writes most of these, and
/// signers differ in what they make of them. The words follow "It has".
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub(crate) enum Ambiguity {
    #[strum(to_string = "an encoding that cannot be parsed")]
    Malformed,
    #[strum(to_string = "more than one PEM block")]
    SeveralPemBlocks,
    #[strum(to_string = "an empty RDN in its subject")]
    EmptyRdn,
    #[strum(to_string = "more than one CN")]
    SeveralCommonNames,
    #[strum(to_string = "a value in its subject that Go cannot decode as a string")]
    UnknownStringType,
    #[strum(to_string = "a T61String that is not ASCII")]
    T61NotAscii,
    #[strum(to_string = "data after the end of a field")]
    TrailingData,
    #[strum(to_string = "an attribute or extension that Go skips or cannot parse")]
    UnreadableAttribute,
    #[strum(to_string = "more than one list of extensions")]
    SeveralExtensionLists,
    #[strum(to_string = "the same extension twice")]
    DuplicateExtension,
    #[strum(to_string = "a SAN that Go skips or may rewrite")]
    UnreadableSan,
}

/// A cluster's PodCertificateRequests and ClusterTrustBundles.
#[derive(Default)]
pub(crate) struct PodCertificates {
    pub(crate) requests: Vec<PodRequest>,
    pub(crate) bundles: Vec<TrustBundle>,
    /// Whether they are served and could not be listed.
    pub(crate) lacks_requests: bool,
    pub(crate) lacks_bundles: bool,
}

/// A PodCertificateRequest.
pub(crate) struct PodRequest {
    pub(crate) name: String,
    /// `namespace/name`.
    pub(crate) pod: String,
    pub(crate) signer: String,
    /// `Stalled` for any that is unanswered, however briefly.
    pub(crate) outcome: Outcome,
    /// Seconds since it was created.
    pub(crate) waited: i64,
    /// The reason of its Denied or Failed condition.
    pub(crate) reason: Option<String>,
    pub(crate) message: String,
    /// Whether it chains to its signer's bundles. Only for one that was asked about by name.
    pub(crate) is_trusted: Option<bool>,
}

/// A ClusterTrustBundle.
pub(crate) struct TrustBundle {
    pub(crate) name: String,
    pub(crate) signer: String,
    pub(crate) anchors: Vec<Vec<u8>>,
    /// When the last of them expires, in seconds since the epoch.
    pub(crate) expires: Option<i64>,
}

/// What is in `status.certificate`.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Issued {
    /// The leaf first. Empty if that cannot be read.
    pub(crate) chain: Vec<Certificate>,
    #[serde(flatten)]
    pub(crate) facts: CertificateFacts,
}

/// What can be seen in a certificate.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Certificate {
    pub(crate) common_name: String,
    pub(crate) organizations: Vec<String>,
    pub(crate) sans: Vec<String>,
    pub(crate) issuer: String,
    pub(crate) usages: Vec<String>,
    /// Without an extended key usage it is good for any.
    #[serde(skip)]
    pub(crate) has_extended_usages: bool,
    pub(crate) not_before: jiff::Timestamp,
    pub(crate) not_after: jiff::Timestamp,
}

impl Certificate {
    pub(crate) fn allows(&self, usage: &str) -> bool {
        !self.has_extended_usages
            || self
                .usages
                .iter()
                .any(|allowed| allowed == usage || allowed == "any")
    }
}

pub(crate) struct Node {
    pub(crate) name: String,
    /// Its kubelet reports these, so they prove nothing by themselves.
    pub(crate) addresses: Vec<String>,
    /// It has the label of a control-plane node, which a kubelet cannot give itself.
    pub(crate) is_control_plane: bool,
    /// Its labels or taints say that a virtual kubelet runs it.
    pub(crate) is_virtual: bool,
}

pub(crate) struct Service {
    pub(crate) namespace: String,
    pub(crate) name: String,
    pub(crate) cluster_addresses: Vec<String>,
    /// Its external IPs and those of its load balancer. They may well be nodes' addresses.
    pub(crate) external_addresses: Vec<String>,
}

impl Service {
    pub(crate) fn is_the_api_servers(&self) -> bool {
        (self.namespace.as_str(), self.name.as_str()) == ("default", "kubernetes")
    }
}

/// Whose client certificates the API server takes for a front proxy's. Such a proxy says in HTTP
/// headers who the user is, so it can be anyone.
pub(crate) struct FrontProxy {
    /// The requestheader CAs, as DER.
    pub(crate) authorities: Vec<Vec<u8>>,
    /// A client CA is also one of the requestheader CAs, or is signed by one.
    pub(crate) shares_client_ca: bool,
    /// If it is empty, every name is allowed.
    pub(crate) allowed_names: Vec<String>,
}

impl FrontProxy {
    /// Whether a client certificate of this name would pass for the proxy's.
    pub(crate) fn accepts(&self, common_name: &str) -> bool {
        let names = &self.allowed_names;
        self.shares_client_ca && (names.is_empty() || names.iter().any(|name| name == common_name))
    }
}

/// A bootstrap token that can authenticate, without its secret.
pub(crate) struct Token {
    pub(crate) user: User,
    /// Seconds since the epoch.
    pub(crate) expires: Option<i64>,
    /// It has `usage-bootstrap-signing`.
    pub(crate) may_sign: bool,
    /// When it was created, in seconds since the epoch.
    pub(crate) created: i64,
}

impl Token {
    pub(crate) fn id(&self) -> &str {
        self.user.name.trim_start_matches(BOOTSTRAP_TOKEN)
    }

    pub(crate) fn has_expired(&self, now: i64) -> bool {
        self.expires.is_some_and(|expires| expires <= now)
    }
}

/// A Deployment, StatefulSet or DaemonSet whose service account may approve for a signer.
pub(crate) struct IdleApprover {
    pub(crate) signer: String,
    pub(crate) namespace: String,
    /// Such as `deployment/approver`.
    pub(crate) workload: String,
}

impl Requester {
    /// The role in which `username` files a request for `common_name`.
    pub(crate) fn of(username: &str, common_name: &str) -> Requester {
        match username {
            _ if username.starts_with(BOOTSTRAP_TOKEN) => Requester::BootstrapToken,
            _ if !username.starts_with(NODE) => Requester::Runner,
            _ if username == common_name => Requester::Node,
            _ => Requester::OtherNode,
        }
    }
}
