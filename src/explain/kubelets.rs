//! The rights that kubelets need, and why one may have created no request at all.

use std::collections::BTreeSet;

use super::finding::{Details, listed, weighted};
use super::view::ClusterView;
use crate::access::WantedReviews;
use crate::assessment::{self, Finding, Severity};
use crate::causes::topics::explain::{
    AutoApproval, KUBELET_BINDING, KubeletBindingFacts, NO_REQUEST, NoRequestFacts, Tokens,
    UNSIGNED_TOKEN, UnsignedTokenFacts, WholeClusterFacts,
};
use crate::causes::{Cause, Facts, Span, Version};
use crate::model::existing::{Existing, Snapshot};
use crate::model::rbac::{BOOTSTRAPPERS, Kind, NODES, Subject, User};
use crate::model::trust::ClusterInfo;
use crate::model::{Binding, KubeletRight, Requester, is_bootstrap_group};

/// The group that is tried where neither tokens nor bindings can be read.
const KUBEADM_GROUP: &str = "system:bootstrappers:kubeadm:default-node-token";

/// A joining node needs both of these.
const TO_JOIN: [KubeletRight; 2] = [KubeletRight::Create, KubeletRight::Join];
/// A node that renews its own certificate needs either of these.
const TO_RENEW: [KubeletRight; 2] = [KubeletRight::Renew, KubeletRight::Join];

/// If the controller manager approves such requests, whether it may do so for this requester.
pub(super) fn auto_approval(csr: &Existing, view: &ClusterView) -> Option<AutoApproval> {
    let rights = rights_for_auto_approval(csr, view)?;
    let answers: Vec<_> = rights
        .iter()
        .map(|right| holds(&csr.user, *right, view))
        .collect();
    Some(if answers.contains(&Some(true)) {
        AutoApproval::Allowed
    } else if answers.contains(&None) {
        AutoApproval::Unknown
    } else {
        AutoApproval::Refused
    })
}

/// Adds the reviews that [`auto_approval`] consults.
pub(super) fn want_auto_approval(csr: &Existing, view: &ClusterView, wanted: &mut WantedReviews) {
    for right in rights_for_auto_approval(csr, view).unwrap_or_default() {
        wanted.add_right(&csr.user, (*right).into(), "");
    }
}

/// The rights of which the requester needs one. `None` if the controller manager never approves
/// such a request.
fn rights_for_auto_approval(csr: &Existing, view: &ClusterView) -> Option<&'static [KubeletRight]> {
    let rights: &[_] = match csr.request.requester {
        Requester::OtherNode => return None,
        Requester::Node => &TO_RENEW,
        _ => &[KubeletRight::Join],
    };
    view.is_auto_approved(&csr.request).then_some(rights)
}

/// The binding that a kubelet like this requester should have.
pub(super) fn approval_binding(csr: &Existing) -> Option<Binding> {
    match csr.request.requester {
        Requester::Node => Some(KubeletRight::Renew.binding(NODES)),
        Requester::BootstrapToken => Some(KubeletRight::Join.binding(narrowest_group(&csr.user))),
        _ => None,
    }
}

/// Why a kubelet may have created no request.
pub(super) fn absences(view: &ClusterView) -> Vec<Finding<Details>> {
    let cluster = WholeClusterFacts {
        distribution: view.options.distribution.to_owned(),
        version: Version(view.options.version),
        empty: view.snapshot.requests.is_empty(),
    };
    let finding = |cause: Cause, severity, commands| Finding {
        severity: weighted(severity, &cause),
        cause,
        subject: assessment::Subject::Cluster,
        commands,
        details: Details::Cluster,
    };
    let mut findings = Vec::new();
    // In reverse order, the role that lets a token create a request comes first.
    for binding in missing_bindings(view).iter().rev() {
        let facts = Facts::new(KubeletBindingFacts {
            cluster: cluster.clone(),
            role: binding.role.clone(),
            group: binding.group.clone(),
        });
        if let Some(cause) = view.causes().first(&KUBELET_BINDING, &facts) {
            findings.push(finding(
                cause,
                Severity::Warning,
                vec![binding.command(view.options.kubectl)],
            ));
        }
    }
    // These are only leads, since nobody may have tried to join.
    let facts = Facts::new(token_facts(view.snapshot, cluster));
    for cause in view.causes().all(&NO_REQUEST, &facts) {
        findings.push(finding(cause, Severity::Information, Vec::new()));
    }
    findings
}

/// The valid tokens with which a node cannot verify `cluster-info`.
pub(super) fn unsigned_tokens(info: &ClusterInfo, view: &ClusterView) -> Vec<Finding<Details>> {
    let finding = |may_sign| {
        let (tokens, now) = (view.snapshot.tokens.iter().flatten(), view.snapshot.now);
        let unsigned = tokens.filter(|token| {
            !token.has_expired(now)
                && token.may_sign == may_sign
                && info.will_not_be_signed_by(token, now)
        });
        let tokens = listed(unsigned.map(|token| token.id()))?;
        let cause = view.causes().choose(
            &UNSIGNED_TOKEN,
            &Facts::new(UnsignedTokenFacts { tokens, may_sign }),
        );
        Some(Finding {
            severity: weighted(Severity::Warning, &cause),
            cause,
            subject: assessment::Subject::Cluster,
            commands: Vec::new(),
            details: Details::Cluster,
        })
    };
    [false, true].into_iter().filter_map(finding).collect()
}

/// Adds the reviews that [`absences`] consults.
pub(super) fn want_absences(view: &ClusterView, wanted: &mut WantedReviews) {
    for right in TO_RENEW {
        wanted.add_right(&Subject::group(NODES).member(), right.into(), "");
    }
    let (Joiners::Tokens(users) | Joiners::Groups(users)) = joiners(view.snapshot);
    for user in &users {
        for right in TO_JOIN {
            wanted.add_right(user, right.into(), "");
        }
    }
}

/// The users as which a node might join.
enum Joiners {
    /// The users of the valid bootstrap tokens. Each of them must be able to join.
    Tokens(BTreeSet<User>),
    /// With no valid token, a member of each known bootstrap group. One that can join is enough.
    Groups(BTreeSet<User>),
}

fn joiners(snapshot: &Snapshot) -> Joiners {
    let tokens = snapshot.tokens.iter().flatten();
    let valid = tokens.filter(|token| !token.has_expired(snapshot.now));
    let users: BTreeSet<_> = valid.map(|token| token.user.clone()).collect();
    if !users.is_empty() {
        return Joiners::Tokens(users);
    }
    let mut groups = vec![BOOTSTRAPPERS];
    match &snapshot.rbac {
        Some(rbac) => {
            let bound = rbac
                .subjects()
                .filter(|subject| subject.kind == Kind::Group);
            let names = bound.map(|group| group.name.as_str());
            groups.extend(names.filter(|name| is_bootstrap_group(name)));
        }
        None => groups.push(KUBEADM_GROUP),
    }
    Joiners::Groups(
        groups
            .iter()
            .map(|group| Subject::group(group).member())
            .collect(),
    )
}

fn missing_bindings(view: &ClusterView) -> BTreeSet<Binding> {
    let lacks = |user: &User, right| holds(user, right, view) == Some(false);
    let (joiners, mut missing) = (joiners(view.snapshot), BTreeSet::new());
    for right in TO_JOIN {
        match &joiners {
            Joiners::Tokens(users) => {
                let unbound = users.iter().filter(|user| lacks(user, right));
                missing.extend(unbound.map(|user| right.binding(narrowest_group(user))));
            }
            Joiners::Groups(members) if members.iter().all(|member| lacks(member, right)) => {
                // Without RBAC, kubeadm's group was only a guess, so the advice does not name it.
                let member = members.last().filter(|_| view.snapshot.rbac.is_some());
                missing.insert(right.binding(member.map_or(BOOTSTRAPPERS, narrowest_group)));
            }
            Joiners::Groups(_) => {}
        }
    }
    let node = Subject::group(NODES).member();
    if TO_RENEW.into_iter().all(|right| lacks(&node, right)) {
        missing.insert(KubeletRight::Renew.binding(NODES));
    }
    missing
}

fn token_facts(snapshot: &Snapshot, cluster: WholeClusterFacts) -> NoRequestFacts {
    let tokens = snapshot.tokens.iter().flatten();
    let (expired, valid): (Vec<_>, Vec<_>) =
        tokens.partition(|token| token.has_expired(snapshot.now));
    let state = match (&snapshot.tokens, valid.len(), expired.len()) {
        (None, _, _) => Tokens::Unknown,
        (_, 0, 0) => Tokens::None,
        (_, 0, _) => Tokens::Expired,
        (_, _, 0) => Tokens::Valid,
        _ => Tokens::Mixed,
    };
    let latest = expired.iter().max_by_key(|token| token.expires);
    NoRequestFacts {
        cluster,
        tokens: state,
        expired_token: latest.map(|token| token.user.name.clone()),
        expired_ago: latest.and_then(|token| Some(Span(snapshot.now - token.expires?))),
    }
}

fn holds(user: &User, right: KubeletRight, view: &ClusterView) -> Option<bool> {
    view.access.may(user, right.into(), "")
}

/// Of a user's bootstrap groups, the one that a new binding should name.
fn narrowest_group(user: &User) -> &str {
    let groups = user.groups.iter().filter(|group| is_bootstrap_group(group));
    groups
        .max_by_key(|group| group.len())
        .map_or(BOOTSTRAPPERS, String::as_str)
}
