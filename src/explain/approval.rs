//! Holds a pending request against its requester, the Nodes and RBAC.

use super::names::Names;
use super::rights::Rights;
use super::setting::Setting;
use super::verdict::{self, NodeObject, Observed, RequesterKind, Verdict};
use crate::knowledge::Cause;
use crate::model::existing::{Existing, Snapshot};
use crate::model::rbac::{BOOTSTRAP_TOKEN, BOOTSTRAPPERS, NODE, NODES, User};
use crate::model::words::shorten;
use crate::model::{KubeletRight, Request, signer};
use crate::rules::Facts;

const MAX_LISTED: usize = 5;
/// OpenShift's nodes join as this service account.
const OPENSHIFT_BOOTSTRAPPER: &str =
    "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper";

pub(super) struct Vetted {
    pub(super) verdict: Verdict,
    pub(super) cause: Cause,
    pub(super) grants: Vec<String>,
}

pub(super) fn vet(
    one: &Existing,
    snapshot: &Snapshot,
    setting: &Setting,
    names: &Names,
    rights: &Rights,
) -> Vetted {
    let (request, user) = (&one.request, &one.user);
    let identity = User::new(&request.common_name, &request.organizations);
    let is_own = identity.name == user.name;
    let role = role_of(user, rights);
    let joins = role == RequesterKind::Bootstrapper && setting.is_auto_approved(request);
    let other_groups = identity.groups.iter().filter(|group| !user.is_in(group));
    let other_groups = listed(other_groups.cloned());

    let claims = logs_in(request) && !(is_own && other_groups.is_none());
    let beyond = match role {
        RequesterKind::Administrator => User::new("csrprobe-review", &[]),
        _ => user.clone(),
    };
    let grants = match claims {
        true => rights.gains(&identity, &beyond),
        false => Vec::new(),
    };
    // A token is there to make nodes. What it must not get is more than any node has.
    let any_node = User::new(&format!("{NODE}csrprobe-review"), &[NODES.to_owned()]);
    let gains = match joins {
        true => rights.gains(&identity, &any_node).len() > 1,
        false => role != RequesterKind::Administrator && !grants.is_empty(),
    };
    // Nodes are vouched for by their Node objects.
    let may_everything =
        (role != RequesterKind::Node || claims).then(|| rights.is_administrator(&identity));

    let node = names.node(&identity.name);
    let asking = node.filter(|_| is_own && role == RequesterKind::Node);
    let taken = request.sans.iter().filter_map(|san| {
        Some(format!(
            "{san}, which stands for {}",
            names.owner(san, asking)?
        ))
    });
    let is_unlisted = |san: &&String| asking.is_none_or(|node| !names.is_of(node, san));
    let node_object = match (&snapshot.nodes, node) {
        _ if !identity.name.starts_with(NODE) => None,
        (None, _) => Some(NodeObject::Unknown),
        (_, None) => Some(NodeObject::Absent),
        (_, Some(_)) => Some(NodeObject::Present),
    };
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.:@".contains(&byte);
    let taken_names = listed(taken);
    let unlisted_names = listed(request.sans.iter().filter(is_unlisted).cloned());
    let observed = Observed {
        ambiguity: one.ambiguity,
        has_plain_name: one.name.bytes().all(is_plain) && !one.name.starts_with('-'),
        requester: role,
        requester_has_token: user.name.starts_with(BOOTSTRAP_TOKEN)
            || user.name.starts_with("system:serviceaccount:"),
        cn_is_requester: is_own,
        cn_is_reserved: identity.name.starts_with("system:"),
        is_misnamed_eks_kubelet: setting.distribution == "eks"
            && request.signer() == signer::KUBELET_SERVING
            && is_misnamed_kubelet(one, names),
        joins,
        claims_identity: claims,
        gains_rights: gains,
        rights_known: may_everything != Some(None),
        becomes_administrator: claims && may_everything == Some(Some(true)),
        serves: !request.sans.is_empty() || may_serve(request),
        is_ca: request.ca || request.has_usage("cert sign"),
        nodes_known: snapshot.nodes.is_some(),
        node_object,
        has_taken_names: taken_names.is_some(),
        has_unlisted_names: unlisted_names.is_some(),
    };
    let (verdict, reason) = verdict::decide(&observed);
    let facts = of_kubelet(one, setting, names, Facts::of(request))
        .with("reason", reason)
        .with("readable", observed.ambiguity.is_none())
        .maybe("ambiguity", observed.ambiguity)
        .with("plain_name", observed.has_plain_name)
        .with("requester_is", role)
        .with("own_name", is_own)
        .with("joins", joins)
        .with("claims", claims)
        .with("gains", gains)
        .with("serves", observed.serves)
        .with("ca", observed.is_ca)
        .with("rights_known", observed.rights_known)
        .with("becomes_administrator", observed.becomes_administrator)
        .with("names_known", observed.nodes_known)
        .maybe("node_object", node_object)
        .maybe("other_groups", other_groups)
        .maybe("taken_names", taken_names)
        .maybe("unlisted_names", unlisted_names);
    let cause = Cause::of(setting.catalog, "approval", &facts);
    let verdict = verdict.at_least(cause.weight);
    Vetted {
        verdict,
        cause,
        grants,
    }
}

/// Adds who asks for whom, and whether it looks like a real kubelet's whoever that is.
pub(super) fn of_kubelet<'a>(
    one: &Existing,
    setting: &Setting,
    names: &Names,
    facts: Facts<'a>,
) -> Facts<'a> {
    let (user, common_name) = (&one.user, &one.request.common_name);
    let node = common_name.strip_prefix(NODE);
    facts
        .with("distribution", setting.distribution)
        .with("requester", shorten(&user.name, 200))
        .with("common_name", shorten(common_name, 200))
        .maybe("node", node.map(|name| shorten(name, 200)))
        .with("misnamed_kubelet", is_misnamed_kubelet(one, names))
}

fn is_misnamed_kubelet(one: &Existing, names: &Names) -> bool {
    let (user, common_name) = (&one.user, &one.request.common_name);
    // Webhooks borrow a node's subject too, but not the name of a machine.
    let is_machine = common_name.strip_prefix(NODE).is_some_and(|name| {
        names.node(common_name).is_some() || user.is_in(NODES) || name.starts_with("ip-")
    });
    is_machine && !user.name.starts_with(NODE)
}

fn role_of(user: &User, rights: &Rights) -> RequesterKind {
    let bootstrapping = KubeletRight::Create.binding(BOOTSTRAPPERS).role;
    // A role that everyone has marks nobody out.
    let has_alone =
        |role: &str| rights.has_role(user, role) && !rights.has_role(&User::new("", &[]), role);
    match () {
        () if user.is_node() => RequesterKind::Node,
        () if user.is_in(BOOTSTRAPPERS) || user.name == OPENSHIFT_BOOTSTRAPPER => {
            RequesterKind::Bootstrapper
        }
        () if rights.is_administrator(user) == Some(true) => RequesterKind::Administrator,
        () if has_alone(&bootstrapping) => RequesterKind::Bootstrapper,
        () => RequesterKind::Other,
    }
}

/// A certificate without an extended key usage is good for both ends of a connection.
fn logs_in(request: &Request) -> bool {
    request.has_usage("client auth")
        || request.has_usage("any")
        || !request.has_usage("server auth")
}

fn may_serve(request: &Request) -> bool {
    request.has_usage("server auth")
        || request.has_usage("any")
        || !request.has_usage("client auth")
}

pub(super) fn listed(all: impl Iterator<Item = String>) -> Option<String> {
    let mut some: Vec<_> = all
        .take(MAX_LISTED + 1)
        .map(|own| shorten(&own, 320))
        .collect();
    if let Some(last) = some.get_mut(MAX_LISTED) {
        *last = "more".to_owned();
    }
    (!some.is_empty()).then(|| some.join(" and "))
}
