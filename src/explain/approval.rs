//! Compares a pending request with its requester, the Nodes and RBAC, and so gathers the facts on
//! which [`verdict`] decides.

use super::finding::listed;
use super::verdict::{self, Verdict};
use super::view::ClusterView;
use crate::access::{Gain, WantedReviews};
use crate::causes::topics::explain::{
    APPROVAL, ApprovalFacts, NodeObject, Platform, RequesterKind,
};
use crate::causes::{Cause, Facts};
use crate::model::existing::{Existing, Node};
use crate::model::rbac::{
    AUTHENTICATED, BOOTSTRAP_TOKEN, BOOTSTRAPPERS, MADE_UP_NAME, NODE, NODES, SERVICE_ACCOUNT,
    Subject, User,
};
use crate::model::{Request, signer};

/// OpenShift's nodes join as this service account.
const OPENSHIFT_BOOTSTRAPPER: &str =
    "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper";

/// The start of the user name, and the group, of a node's OVN-Kubernetes pod and of its Multus pod.
const NETWORK_IDENTITIES: [(&str, &str); 2] = [
    ("system:ovn-node:", "system:ovn-nodes"),
    ("system:multus:", "system:multus"),
];

/// Whether a request may be approved, and why.
pub(super) struct Judged {
    pub(super) verdict: Verdict,
    pub(super) cause: Cause,
    /// Some of what the certificate's holder could do, if that is another identity.
    pub(super) grants: Vec<String>,
}

pub(super) fn judge(csr: &Existing, view: &ClusterView) -> Judged {
    let (facts, gains) = gather_facts(csr, view);
    let (verdict, reason) = verdict::decide(&facts);
    let cause = view
        .causes()
        .named(&APPROVAL, reason, &Facts::about(&csr.request, facts));
    Judged {
        verdict: verdict.at_least(cause.weight),
        cause,
        grants: gains.iter().map(Gain::to_string).collect(),
    }
}

/// Adds the reviews that [`judge`] consults. None has been made yet, so a requester that RBAC does
/// not show to be an administrator may still turn out to be one.
pub(super) fn want_reviews(csr: &Existing, view: &ClusterView, wanted: &mut WantedReviews) {
    let (user, identity, access) = (&csr.user, identity_of(csr), &view.access);
    let claims_identity = claims_identity(csr, &identity);
    let may_be_administrator = !user.is_node() && !is_bootstrapper_by_name(user);
    if may_be_administrator {
        wanted.add_administrator(user);
    }
    if claims_identity || !user.is_node() {
        wanted.add_administrator(&identity);
    }
    if !claims_identity {
        return;
    }
    if requester_kind(user, view) != RequesterKind::Administrator {
        access.want_gains(wanted, &identity, user);
    }
    if may_be_administrator {
        access.want_gains(wanted, &identity, &User::without_rights());
    }
    if identity.is_node() && !user.is_node() {
        access.want_gains(wanted, &identity, &any_node());
    }
}

fn gather_facts<'a>(csr: &Existing, view: &ClusterView<'a>) -> (ApprovalFacts, Vec<Gain<'a>>) {
    let (request, user, identity) = (&csr.request, &csr.user, identity_of(csr));
    let requester = requester_kind(user, view);
    let cn_is_requester = identity.name == user.name;
    let claims_identity = claims_identity(csr, &identity);
    let joins = requester == RequesterKind::Bootstrapper && view.is_auto_approved(request);

    // An administrator gains nothing, but should see what it is giving to someone else.
    let gains = if !claims_identity {
        Vec::new()
    } else if requester == RequesterKind::Administrator {
        view.access.gains(&identity, &User::without_rights())
    } else {
        view.access.gains(&identity, user)
    };
    let gains_rights = if joins {
        // A bootstrap token exists to make nodes. It must only not get more than any node has.
        let beyond_any_node = view.access.gains(&identity, &any_node());
        beyond_any_node
            .iter()
            .any(|gain| !matches!(gain, Gain::Node(_)))
    } else {
        requester != RequesterKind::Administrator && !gains.is_empty()
    };
    // A node that asks for no other identity is vouched for by its Node, and not by its rights.
    let needs_rights = claims_identity || requester != RequesterKind::Node;
    let is_administrator = view.access.is_administrator(&identity);

    let host_names = &view.host_names;
    let node = host_names.node(&identity.name);
    let platform = platform_of(csr, node, view);
    let speaks_for_node = platform == Some(Platform::VirtualKubelet)
        || (cn_is_requester && requester == RequesterKind::Node);
    let asking_node = node.filter(|_| speaks_for_node);
    let is_doubtful =
        |san: &&String| asking_node.is_some_and(|node| host_names.is_doubtful(node, san));
    let snapshot = view.snapshot;
    // An administrator may ask for a Service's name, so only a node's request needs the Services.
    let needs_services = requester == RequesterKind::Node && !request.sans.is_empty();
    let front_proxy = if may_log_in(request) {
        snapshot
            .front_proxy
            .as_ref()
            .map(|proxy| proxy.accepts(&identity.name))
    } else {
        Some(false)
    };
    let taken_names = request.sans.iter().filter_map(|san| {
        let owner = host_names.owner(san, asking_node)?;
        Some(format!("{san}, which stands for {owner}"))
    });
    let is_unlisted =
        |san: &&String| asking_node.is_none_or(|node| !host_names.is_listed_by(node, san));
    let node_object = match (&view.snapshot.nodes, node) {
        (None, _) => NodeObject::Unknown,
        (Some(_), None) => NodeObject::Absent,
        (Some(_), Some(_)) => NodeObject::Present,
    };

    let who = view.requester_facts(csr);
    let facts = ApprovalFacts {
        readable: csr.ambiguity.is_none(),
        ambiguity: csr.ambiguity.map(|ambiguity| ambiguity.to_string()),
        has_plain_name: is_plain_name(&csr.name),
        requester,
        requester_has_token: user.name.starts_with(BOOTSTRAP_TOKEN)
            || user.name.starts_with(SERVICE_ACCOUNT),
        cn_is_requester,
        cn_is_reserved: identity.name.starts_with("system:"),
        is_misnamed_eks_kubelet: who.misnamed_kubelet
            && who.distribution == "eks"
            && request.signer() == signer::KUBELET_SERVING,
        other_groups: listed(identity.groups.iter().filter(|group| !user.is_in(group))),
        joins,
        claims_identity,
        gains_rights,
        rights_known: !needs_rights || is_administrator.is_some(),
        becomes_administrator: claims_identity && is_administrator == Some(true),
        serves: !request.sans.is_empty() || may_serve(request),
        is_ca: request.ca || request.has_usage("cert sign"),
        names_known: snapshot.nodes.is_some()
            && snapshot.api_server_addresses.is_some()
            && (snapshot.services.is_some() || !needs_services),
        front_proxy,
        platform,
        openshift_bootstrapper: user.name == OPENSHIFT_BOOTSTRAPPER,
        doubtful_names: listed(request.sans.iter().filter(is_doubtful)),
        node_object: identity.name.starts_with(NODE).then_some(node_object),
        taken_names: listed(taken_names),
        unlisted_names: listed(request.sans.iter().filter(is_unlisted)),
        who,
    };
    (facts, gains)
}

/// Whether the request has exactly the shape of one that a platform's own programs file. `node` is
/// the Node that its common name stands for.
fn platform_of(csr: &Existing, node: Option<&Node>, view: &ClusterView) -> Option<Platform> {
    let (request, user) = (&csr.request, &csr.user);
    let is_network_identity = |(prefix, group): (&str, &str)| {
        let asking = user.name.strip_prefix(NODE).filter(|_| user.is_node());
        asking.is_some_and(|name| request.common_name == format!("{prefix}{name}"))
            && request.organizations == [group]
    };
    if request.signer() == signer::CLIENT
        && request.sans.is_empty()
        && view.host_names.node(&user.name).is_some()
        && NETWORK_IDENTITIES.into_iter().any(is_network_identity)
    {
        Some(Platform::NetworkIdentity)
    } else if user.name.starts_with(SERVICE_ACCOUNT)
        && node.is_some_and(|node| node.is_virtual)
        && !may_log_in(request)
    {
        Some(Platform::VirtualKubelet)
    } else {
        None
    }
}

/// Whom the API server would take the certificate's holder for.
fn identity_of(csr: &Existing) -> User {
    User::new(&csr.request.common_name, &csr.request.organizations)
}

/// Whether the certificate could log in as another user, or in a group that the requester is not in.
fn claims_identity(csr: &Existing, identity: &User) -> bool {
    let is_requester =
        identity.name == csr.user.name && identity.groups.iter().all(|group| csr.user.is_in(group));
    may_log_in(&csr.request) && !is_requester
}

fn any_node() -> User {
    User::new(&format!("{NODE}{MADE_UP_NAME}"), &[NODES.to_owned()])
}

fn requester_kind(user: &User, view: &ClusterView) -> RequesterKind {
    if user.is_node() {
        RequesterKind::Node
    } else if is_bootstrapper_by_name(user) {
        RequesterKind::Bootstrapper
    } else if view.access.is_administrator(user) == Some(true) {
        RequesterKind::Administrator
    } else if is_bootstrapper_by_role(user, view) {
        RequesterKind::Bootstrapper
    } else {
        RequesterKind::Other
    }
}

fn is_bootstrapper_by_name(user: &User) -> bool {
    user.is_in(BOOTSTRAPPERS) || user.name == OPENSHIFT_BOOTSTRAPPER
}

/// If every user has the bootstrapper's role, having it says nothing about this user.
fn is_bootstrapper_by_role(user: &User, view: &ClusterView) -> bool {
    let has_role = |subject: Subject| view.bootstrappers.contains(&subject);
    user.subjects().any(has_role) && !has_role(Subject::group(AUTHENTICATED))
}

fn is_plain_name(name: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.:@".contains(&byte);
    name.bytes().all(is_plain) && !name.starts_with('-')
}

/// A certificate without an extended key usage is good for both ends of a connection.
fn may_log_in(request: &Request) -> bool {
    request.has_usage("client auth")
        || request.has_usage("any")
        || !request.has_usage("server auth")
}

fn may_serve(request: &Request) -> bool {
    request.has_usage("server auth")
        || request.has_usage("any")
        || !request.has_usage("client auth")
}
