//! The topics of `explain`.

use schemars::JsonSchema;
use serde::Serialize;
use strum::{Display, IntoStaticStr, VariantArray, VariantNames};

use crate::causes::facts::{Choice, Span, Topic, Version};
use crate::causes::schema::TopicSchema;
use crate::model::ChainFault;

pub(crate) const EXPLAIN: Topic<StateFacts, SignerOff> = Topic::new(
    "explain",
    Choice::AtMostOne,
    "Why a request is pending, stalled, failed or denied. If a rule predicts that and no cause says more, the finding has the rule's id and words.",
);

pub(crate) const EXPLAINED_BY_RULE: Topic<StateFacts> = Topic::new(
    "explained-by-rule",
    Choice::One,
    "The sentences around a rule's words, when the rule explains a request's state.",
)
.of_fragments();

pub(crate) const PENDING: Topic<PendingFacts, PendingClue> = Topic::new(
    "pending",
    Choice::All,
    "What other requests and the requester's rights show about a pending request.",
);

pub(crate) const APPROVAL: Topic<ApprovalFacts, ApprovalReason> = Topic::new(
    "approval",
    Choice::One,
    "Why a pending request is unsafe to approve, is unverified, or checks out.",
);

pub(crate) const ISSUED: Topic<IssuedFacts, CertificateCause> = Topic::new(
    "issued",
    Choice::All,
    "What is wrong with an issued certificate, or worth knowing about it.",
);

pub(crate) const UNAUTHORIZED: Topic<CertificateFacts> = Topic::new(
    "unauthorized",
    Choice::One,
    "Why the API server answered 401 to the kubeconfig's client certificate.",
);

pub(crate) const KUBELET_BINDING: Topic<KubeletBindingFacts> = Topic::new(
    "kubelet-binding",
    Choice::AtMostOne,
    "What a missing binding would do to a kubelet that has no request waiting.",
);

pub(crate) const NO_REQUEST: Topic<NoRequestFacts> = Topic::new(
    "no-request",
    Choice::All,
    "Why a request may never have been created.",
);

pub(crate) const UNSIGNED_TOKEN: Topic<UnsignedTokenFacts> = Topic::new(
    "unsigned-token",
    Choice::One,
    "Why a node cannot join with a valid bootstrap token and the server's address alone.",
);

pub(crate) const REPEATED: Topic<RepeatedFacts> = Topic::new(
    "repeated",
    Choice::One,
    "What it means that one requester has filed the same request many times.",
);

pub(crate) const POD_REQUEST: Topic<PodRequestFacts, PodRequestCause> = Topic::new(
    "pod-request",
    Choice::One,
    "Why a PodCertificateRequest is in its state.",
);

pub(crate) const TRUST_BUNDLE: Topic<TrustBundleFacts, TrustBundleCause> = Topic::new(
    "trust-bundle",
    Choice::One,
    "Whether a ClusterTrustBundle is still of use.",
);

pub(crate) const UNREAD: Topic<UnreadFacts, Unread> = Topic::new(
    "unread",
    Choice::All,
    "What `explain` needed and could not read.",
);

pub(crate) const PODS_UNREAD: Topic<PodsUnreadFacts, PodsUnread> = Topic::new(
    "pods-unread",
    Choice::All,
    "Which of PodCertificateRequests and ClusterTrustBundles could not be listed.",
);

pub(super) fn schemas() -> Vec<TopicSchema> {
    vec![
        EXPLAIN.schema(),
        EXPLAINED_BY_RULE.schema(),
        PENDING.schema(),
        APPROVAL.schema(),
        ISSUED.schema(),
        UNAUTHORIZED.schema(),
        KUBELET_BINDING.schema(),
        NO_REQUEST.schema(),
        UNSIGNED_TOKEN.schema(),
        REPEATED.schema(),
        POD_REQUEST.schema(),
        TRUST_BUNDLE.schema(),
        UNREAD.schema(),
        PODS_UNREAD.schema(),
    ]
}

/// Where a request is. The most pressing state comes first.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    JsonSchema,
    Display,
    VariantArray,
)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum RequestState {
    Stalled,
    Pending,
    Failed,
    Denied,
    /// It was approved too recently to be called stalled.
    Approved,
    Issued,
}

impl RequestState {
    /// Whether it waits for an approver or a signer.
    pub(crate) fn is_waiting(self) -> bool {
        matches!(self, Self::Stalled | Self::Pending | Self::Approved)
    }
}

/// Who asks for whom.
#[derive(Clone, Serialize, JsonSchema)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub(crate) struct RequesterFacts {
    /// The distribution's name.
    pub(crate) distribution: String,
    /// The user who filed the request.
    pub(crate) requester: String,
    /// The CN that the request asks for.
    pub(crate) common_name: String,
    /// The node that this CN names.
    pub(crate) node: Option<String>,
    /// The CN is a real machine's, and the requester does not have a node's name.
    pub(crate) misnamed_kubelet: bool,
}

#[derive(Clone, Serialize, JsonSchema)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub(crate) struct StateFacts {
    #[serde(flatten)]
    pub(crate) who: RequesterFacts,
    /// Where the request is.
    pub(crate) state: RequestState,
    /// If this is known, the request is pending, and these are its facts if it were approved.
    pub(crate) would: Option<AfterApproval>,
    /// If the controller manager approves such requests, whether it may do so for this requester.
    pub(crate) review: Option<AutoApproval>,
    /// The role that the requester lacks.
    pub(crate) role: Option<String>,
    /// The known signer whose name this one's resembles.
    pub(crate) meant_signer: Option<String>,
    /// Its signer has answered some request.
    pub(crate) answering: bool,
    /// Its signer has answered a request that was approved later.
    pub(crate) overtaken: bool,
    /// The signer is not one of upstream's.
    pub(crate) vendor: bool,
    /// The signer is one of cert-manager's issuers.
    pub(crate) cert_manager: bool,
    /// The request has Events.
    pub(crate) has_events: bool,
    /// Events could be listed.
    pub(crate) events_known: bool,
    /// The cluster does not serve cert-manager.io.
    pub(crate) cert_manager_absent: bool,
    /// How long ago the controller manager renewed its Lease, if that has run out.
    pub(crate) lease_lapsed: Option<Span>,
    /// The identity of the controller manager, if it may not take the request's next step.
    pub(crate) controller_lacks: Option<ControllerIdentity>,
}

/// What a request is expected to do once it is approved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[serde(rename_all = "kebab-case")]
pub(crate) enum AfterApproval {
    Fail,
    Stall,
}

/// Whether a requester has the right for which the controller manager approves its request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[serde(rename_all = "kebab-case")]
pub(crate) enum AutoApproval {
    Allowed,
    Refused,
    Unknown,
}

/// As whom the controller manager approves and signs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ControllerIdentity {
    /// The service account `certificate-controller`.
    Account,
    /// The user `system:kube-controller-manager`.
    User,
}

/// A built-in signer has not answered, and nothing shows why.
#[allow(clippy::enum_variant_names, reason = "they are the causes' ids")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum SignerOff {
    ClientSignerOff,
    KubeletClientSignerOff,
    KubeletServingSignerOff,
    LegacySignerOff,
}

#[derive(Serialize, JsonSchema)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub(crate) struct PendingFacts {
    #[serde(flatten)]
    pub(crate) request: StateFacts,
    /// Approving it would be unsafe.
    #[serde(rename = "unsafe")]
    pub(crate) is_unsafe: bool,
    /// An approver has approved other requests to this signer, and this one differs from all.
    pub(crate) differs: bool,
    /// An approver has approved other requests to this signer, and has had time for this one.
    pub(crate) approver_waits: bool,
    /// What all of those requests have, and this one lacks.
    pub(crate) lacks: Option<String>,
    /// What this request has, and none of those.
    pub(crate) adds: Option<String>,
    /// The requester may write the approval subresource.
    pub(crate) may_decide: bool,
    /// The requester may update requests.
    pub(crate) may_update: bool,
    /// The requester lacks `approve` on this signer.
    pub(crate) lacks_approve: bool,
    /// A workload that may approve for this signer, and has no pod that is ready.
    pub(crate) idle_approver: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum PendingClue {
    ApproverNotRunning,
    ApproverPassesOver,
    ApproverLeavesIt,
    RequesterLacksApprove,
    PlainUpdate,
    SignerUnseen,
}

/// All that the verdict on approval depends on.
#[derive(Serialize, JsonSchema)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub(crate) struct ApprovalFacts {
    #[serde(flatten)]
    pub(crate) who: RequesterFacts,
    /// csrprobe understood the whole of spec.request.
    pub(crate) readable: bool,
    /// What spec.request has that was not understood.
    pub(crate) ambiguity: Option<String>,
    /// In a command, the object's name cannot be taken for a flag or for another name.
    #[serde(rename = "plain_name")]
    pub(crate) has_plain_name: bool,
    /// What kind of user filed it.
    #[serde(rename = "requester_is")]
    pub(crate) requester: RequesterKind,
    /// The requester logs in with a bootstrap token or as a service account.
    pub(crate) requester_has_token: bool,
    /// The CN is the requester's own name.
    #[serde(rename = "own_name")]
    pub(crate) cn_is_requester: bool,
    /// The CN starts with `system:`.
    pub(crate) cn_is_reserved: bool,
    /// It is a kubelet's serving request that EKS received under a name that is no node's.
    #[serde(rename = "misnamed_on_eks")]
    pub(crate) is_misnamed_eks_kubelet: bool,
    /// The groups that it asks for, and that the requester is not in.
    pub(crate) other_groups: Option<String>,
    /// A bootstrapper asks for a kubelet's client certificate.
    pub(crate) joins: bool,
    /// The certificate could log in as another user, or in a group that the requester is not in.
    #[serde(rename = "claims")]
    pub(crate) claims_identity: bool,
    /// That identity has rights that the requester lacks; for a joining node, that other nodes lack.
    #[serde(rename = "gains")]
    pub(crate) gains_rights: bool,
    /// RBAC or an access review says what the certificate's holder may do.
    pub(crate) rights_known: bool,
    /// It asks for another identity, which is a cluster administrator.
    pub(crate) becomes_administrator: bool,
    /// The certificate could name a server.
    pub(crate) serves: bool,
    /// It asks for a CA certificate.
    #[serde(rename = "ca")]
    pub(crate) is_ca: bool,
    /// Nodes, Services and the API server's addresses could be read, as far as they are needed.
    pub(crate) names_known: bool,
    /// Whether the API server would take the certificate for its front proxy's, and so let it be anyone.
    pub(crate) front_proxy: Option<bool>,
    /// It is one of the requests with which a platform gives its own programs an identity.
    pub(crate) platform: Option<Platform>,
    /// The requester is the service account as which OpenShift's nodes join.
    pub(crate) openshift_bootstrapper: bool,
    /// The SANs that the requester's Node lists, and that nothing else ties to that node.
    pub(crate) doubtful_names: Option<String>,
    /// If the CN is a node's, whether that Node exists.
    pub(crate) node_object: Option<NodeObject>,
    /// The SANs that stand for the API server or for another node.
    pub(crate) taken_names: Option<String>,
    /// The SANs that are not in the requester's own Node.
    pub(crate) unlisted_names: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[serde(rename_all = "kebab-case")]
pub(crate) enum RequesterKind {
    Node,
    Bootstrapper,
    Administrator,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[serde(rename_all = "kebab-case")]
pub(crate) enum NodeObject {
    Present,
    Absent,
    /// Nodes could not be listed.
    Unknown,
}

/// A request that looks like an escalation, and is how a platform works.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Platform {
    /// A node asks for the identity of its own OVN-Kubernetes or Multus pod.
    NetworkIdentity,
    /// A service account asks for the serving certificate of a virtual node.
    VirtualKubelet,
}

/// Why a request has its verdict: first the unsafe ones, then the unverified, then those that
/// check out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum ApprovalReason {
    RequestUnreadable,
    EksNodeMapping,
    NodeAsksInAnotherName,
    GainsRights,
    ClaimsTakenNames,
    AsksForACa,
    PassesForTheFrontProxy,
    NodeClaimsUnlistedNames,
    JoinsAsAnExistingNode,
    ClaimsAnotherIdentity,
    ClaimsANode,

    NetworkIdentity,
    VirtualKubelet,
    NewNode,
    MakesAnAdministrator,
    MakesASystemUser,
    RightsUnknown,
    NodeUnknown,
    NodeAbsent,
    NamesUnknown,
    NodeListsUnrelatedNames,
    FrontProxyUnknown,
    OddName,
    OutlivesItsToken,
    NamesUnverified,

    NodesOwn,
    FiledByAnAdministrator,
    ServerFiledByAnAdministrator,
    RequestersOwn,
}

#[derive(Default, Serialize, JsonSchema)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub(crate) struct CertificateFacts {
    /// The certificate's CN, if it has one.
    pub(crate) user: Option<String>,
    /// Its issuer's name.
    pub(crate) issuer: String,
    /// Its usages.
    pub(crate) usages: String,
    /// When it becomes valid.
    pub(crate) not_before: String,
    /// When it expires.
    pub(crate) not_after: String,
    /// How long ago it expired, by the API server's clock.
    pub(crate) expired: Option<Span>,
    /// How long it is until it becomes valid.
    pub(crate) early: Option<Span>,
    /// A client may use it.
    pub(crate) client_auth: bool,
    /// A server may use it.
    pub(crate) server_auth: bool,
}

#[derive(Default, Serialize, JsonSchema)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub(crate) struct IssuedFacts {
    #[serde(flatten)]
    pub(crate) certificate: CertificateFacts,
    /// status.certificate could be parsed.
    pub(crate) readable: bool,
    /// It certifies another key than the request's.
    pub(crate) other_key: bool,
    /// Its subject is not the request's.
    pub(crate) other_subject: bool,
    /// It lacks a SAN that was asked for.
    pub(crate) sans_dropped: bool,
    /// It has a SAN.
    pub(crate) has_sans: bool,
    /// Its lifetime is shorter than was asked for.
    pub(crate) capped: bool,
    /// It expires when its CA does.
    pub(crate) cut_to_ca: bool,
    /// How long it lasts.
    pub(crate) lifetime: Option<Span>,
    /// The lifetime that was asked for.
    pub(crate) asked: Option<Span>,
    /// A node asked for it.
    pub(crate) by_node: bool,
    /// No right was found for its user or its groups.
    pub(crate) unbound: bool,
    /// Why its chain is invalid, even for a verifier that has the CA which signed it.
    pub(crate) chain_fault: Option<ChainFault>,
    /// The same, in words.
    pub(crate) chain_fault_text: Option<String>,
    /// An intermediate came with it.
    pub(crate) intermediate: bool,
    /// Whether it chains to the API server's client CA.
    pub(crate) client_ca: Option<Chains>,
    /// Whether it chains to the CA that pods trust.
    pub(crate) pods_ca: Option<Chains>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Chains {
    Yes,
    No,
    /// The CA could not be read.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum CertificateCause {
    CertificateUnusable,
    CertificateExpired,
    CertificateNotYetValid,
    CertificateLacksServerAuth,
    CertificateLacksClientAuth,
    CertificateLacksSans,
    CertificateAltered,
    ChainInvalid,
    CertificateNamesNobody,
    SignerNotAClientCa,
    PodsDoNotTrustSigner,
    LifetimeCutToCa,
    LifetimeCapped,
    IntermediatesReturned,
    ClientCaUnknown,
    PodsCaUnknown,
    NothingBound,
    Issued,
}

/// The cluster as a whole.
#[derive(Clone, Serialize, JsonSchema)]
pub(crate) struct WholeClusterFacts {
    /// The distribution's name.
    pub(crate) distribution: String,
    /// The server's minor version.
    pub(crate) version: Version,
    /// The cluster has no request at all.
    pub(crate) empty: bool,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct KubeletBindingFacts {
    #[serde(flatten)]
    pub(crate) cluster: WholeClusterFacts,
    /// The role that is not bound.
    pub(crate) role: String,
    /// The group that needs it.
    pub(crate) group: String,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct UnsignedTokenFacts {
    /// The ids of the tokens with which `cluster-info` is not signed.
    pub(crate) tokens: String,
    /// They have `usage-bootstrap-signing`.
    pub(crate) may_sign: bool,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct RepeatedFacts {
    /// The user who has filed the most equal requests.
    pub(crate) requester: String,
    /// The CN that they ask for.
    pub(crate) common_name: String,
    /// How many there are.
    pub(crate) count: usize,
    /// Every one of them is issued.
    pub(crate) issued: bool,
    /// How many other requesters repeat a request too, if any does.
    pub(crate) others: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct NoRequestFacts {
    #[serde(flatten)]
    pub(crate) cluster: WholeClusterFacts,
    /// The state of the cluster's bootstrap tokens.
    pub(crate) tokens: Tokens,
    /// The user of the token that expired last.
    pub(crate) expired_token: Option<String>,
    /// How long ago that token expired.
    pub(crate) expired_ago: Option<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Tokens {
    Valid,
    Expired,
    Mixed,
    None,
    Unknown,
}

#[derive(Serialize, JsonSchema)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub(crate) struct PodRequestFacts {
    /// The signer's name.
    pub(crate) signer: String,
    /// Where the request is. It is `approved` while it is too young to be called stalled.
    pub(crate) state: RequestState,
    /// The reason of its Denied or Failed condition.
    pub(crate) condition: Option<String>,
    /// Its signer has answered another request.
    pub(crate) answering: bool,
    /// ClusterTrustBundles could be listed, or are not served.
    pub(crate) bundles_known: bool,
    /// Its signer has a ClusterTrustBundle.
    pub(crate) has_bundle: bool,
    /// Its certificate chains to one of those bundles.
    pub(crate) trusted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum PodRequestCause {
    PodRequestYoung,
    SignerIgnoresSome,
    SignerAbsent,
    PodKeyTypeUnsupported,
    PodAnnotationsInvalid,
    PodRequestRefused,
    PodCertificateTrusted,
    OutsideSignersCa,
    PodCertificateTrustUnknown,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct TrustBundleFacts {
    /// Every certificate in it has expired.
    pub(crate) expired: bool,
    /// The time since, or until, the last one's expiry.
    pub(crate) span: Span,
    /// How many certificates it has, as in `2 certificates`.
    pub(crate) anchors: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum TrustBundleCause {
    TrustBundleExpired,
    TrustBundleValid,
}

#[derive(Serialize, JsonSchema)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub(crate) struct UnreadFacts {
    /// Some request is pending.
    pub(crate) pending: bool,
    /// All requests were asked about, and none waits.
    pub(crate) quiet: bool,
    /// All requests were asked about.
    pub(crate) all: bool,
    /// The cluster has no request.
    pub(crate) empty: bool,
    /// Events could be listed, or were not needed.
    pub(crate) events: bool,
    /// Some access reviews could be made, or none was needed.
    pub(crate) reviews: bool,
    /// Every access review that was needed was made.
    pub(crate) all_reviews: bool,
    /// ClusterRoles and ClusterRoleBindings could be listed.
    pub(crate) rbac: bool,
    /// Roles and RoleBindings could be listed.
    pub(crate) namespaced: bool,
    /// Nodes could be listed.
    pub(crate) nodes: bool,
    /// The Service `kubernetes` and its endpoints could be read.
    pub(crate) service: bool,
    /// Services could be listed, or were not needed.
    pub(crate) services: bool,
    /// The API server's client CAs could be read.
    pub(crate) client_cas: bool,
    /// Bootstrap tokens could be listed.
    pub(crate) tokens: bool,
    /// The controller manager's Lease and rights could be read, or were not needed.
    pub(crate) controller_manager: bool,
    /// The requests other than the named ones could be listed, or were not needed.
    pub(crate) other_requests: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Unread {
    NoEvents,
    NoRights,
    NoBootstrapRights,
    NoReviews,
    SomeReviews,
    NoRbac,
    NoRoleBindings,
    NoNodes,
    NoService,
    NoServices,
    NoClientCas,
    TokensUnknown,
    NoControllerManager,
    NoOtherRequests,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct PodsUnreadFacts {
    /// PodCertificateRequests could be listed, or are not served.
    pub(crate) requests: bool,
    /// ClusterTrustBundles could be listed, or are not served.
    pub(crate) bundles: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum PodsUnread {
    NoPodRequests,
    NoTrustBundles,
}
