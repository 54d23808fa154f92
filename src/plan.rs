//! What may be done with each case on a given cluster, and the permissions that this takes.

use std::collections::BTreeSet;

use strum::{Display, EnumString, VariantArray};

use crate::cluster::access::{BOOTSTRAPPERS, CERTIFICATES, Permission};
use crate::cluster::token::Token;
use crate::cluster::{csr, kinds, scaffold, survey};
use crate::model::{
    Approval, Case, NODE, Profile, ProfileOptions, RUN, Request, Requester, signer,
};

/// Something beyond creating requests, which needs consent on a cluster that csrprobe did not start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumString, VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Allow {
    /// Log in with a certificate for a made-up node.
    NodeLogin,
    /// Act as a made-up node or bootstrap user through impersonation.
    Impersonation,
    /// Create a bootstrap token that lives for the run.
    BootstrapToken,
    /// Create made-up Nodes that live for the run.
    Nodes,
    /// Create a namespace, service accounts and pods that never start, and request their certificates.
    Pods,
}

/// The limits of one run.
#[derive(Clone, Debug, Default)]
pub(crate) struct Policy {
    /// csrprobe started the cluster, so nothing there can be harmed.
    pub(crate) throwaway: bool,
    pub(crate) allowed: Vec<Allow>,
    pub(crate) dry_run: bool,
    /// The groups that nodes join in, if the user named them.
    pub(crate) bootstrap_groups: Vec<String>,
    /// An approver is lied to as a real node, so none is made.
    pub(crate) real_node: bool,
}

/// What is done with a case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    /// Stored, and followed to its end.
    Store,
    /// Sent by server-side dry run.
    DryRun,
    /// Not sent, for this reason. Access reviews stand in for it.
    Review(&'static str),
}

impl Policy {
    pub(crate) fn allows(&self, allow: Allow) -> bool {
        self.throwaway || self.allowed.contains(&allow)
    }

    /// The consent that a profile needs and has not been given.
    pub(crate) fn lacks_for(&self, aim: &ProfileOptions) -> Vec<Allow> {
        let needed: &[_] = match (aim.name, aim.real_node) {
            (Profile::Signer, _) => &[],
            (Profile::Pods, _) => &[Allow::Pods],
            (Profile::Approver, true) => &[Allow::Impersonation],
            (Profile::Approver, false) => &[Allow::Impersonation, Allow::Nodes],
        };
        needed
            .iter()
            .copied()
            .filter(|own| !self.allows(*own))
            .collect()
    }

    /// The resources of which a run makes objects for its requests to speak of.
    pub(crate) fn scaffold(&self, profile: Option<Profile>) -> Vec<&'static str> {
        let nodes = self.allows(Allow::Nodes).then_some("nodes");
        match profile {
            None | Some(Profile::Signer) => Vec::new(),
            Some(Profile::Approver) => nodes.filter(|_| !self.real_node).into_iter().collect(),
            Some(Profile::Pods) => nodes
                .into_iter()
                .chain(["namespaces", "serviceaccounts", "pods"])
                .collect(),
        }
    }

    /// An approver sees only what is stored. A real node's name may be the common name of a serving
    /// request, which admission insists on, and nothing else.
    fn approver_mode(&self, request: &Request) -> Mode {
        let mut made_up = request.clone();
        if request.signer() == signer::KUBELET_SERVING && request.lie.is_some() {
            made_up.common_name = request.common_name.replace(NODE, RUN);
        }
        match () {
            () if self.dry_run || request.dry_run => Mode::Review("no approver sees a dry run"),
            () if !self.throwaway && !made_up.is_harmless() => {
                Mode::Review("a name in it lacks {run}, so it could be a real one")
            }
            () if !self.allows(Allow::Impersonation) => {
                Mode::Review("it needs --allow impersonation")
            }
            () if !self.real_node && !self.allows(Allow::Nodes) => {
                Mode::Review("it needs --allow nodes")
            }
            () => Mode::Store,
        }
    }

    pub(crate) fn mode(&self, request: &Request) -> Mode {
        match request.profile {
            None if request.is_only_validated() => return Mode::DryRun,
            Some(Profile::Approver) => return self.approver_mode(request),
            Some(Profile::Pods) if !self.allows(Allow::Pods) => return Mode::DryRun,
            _ => {}
        }
        let storable =
            !self.dry_run && !request.dry_run && (self.throwaway || request.is_harmless());
        let either = |allow| self.allows(allow) || self.allows(Allow::Impersonation);
        match request.requester {
            Requester::Runner if storable => Mode::Store,
            Requester::Runner => Mode::DryRun,
            _ if self.dry_run || request.dry_run => {
                Mode::Review("a dry run cannot act as a kubelet")
            }
            _ if !storable => Mode::Review("a name in it lacks {run}, so it could be a real one"),
            Requester::ExpiringNode if !self.throwaway => {
                Mode::Review("it needs certificates that last seconds, so it runs only on --local")
            }
            Requester::BootstrapToken if either(Allow::BootstrapToken) => Mode::Store,
            Requester::BootstrapToken => {
                Mode::Review("it needs --allow bootstrap-token or --allow impersonation")
            }
            _ if either(Allow::NodeLogin) => Mode::Store,
            _ => Mode::Review("it needs --allow node-login or --allow impersonation"),
        }
    }

    /// The requests that one case stores: its own, and a node's first.
    pub(crate) fn stored(&self, request: &Request) -> Vec<Request> {
        let is_node = request.profile.is_none()
            && !matches!(
                request.requester,
                Requester::Runner | Requester::BootstrapToken
            );
        let first = csr::plain_request(request.api, signer::KUBELET_CLIENT, true);
        match self.mode(request) {
            Mode::Store if is_node && self.allows(Allow::NodeLogin) => vec![first, request.clone()],
            Mode::Store => vec![request.clone()],
            Mode::DryRun | Mode::Review(_) => Vec::new(),
        }
    }

    /// What one case cannot do without.
    pub(crate) fn needs(&self, request: &Request) -> BTreeSet<Permission> {
        let kind = kinds::resource(request).kind;
        let may = |verb| Permission::new(verb, CERTIFICATES, kind.plural());
        let mut needs = match self.mode(request) {
            Mode::Review(_) => return BTreeSet::new(),
            Mode::DryRun => {
                return [may("create")]
                    .into_iter()
                    .chain(kind.to_create(request))
                    .collect();
            }
            Mode::Store => BTreeSet::from(["create", "get", "list", "watch", "delete"].map(may)),
        };
        needs.extend(scaffold::permissions(&self.scaffold(request.profile)));
        if request.approval != Approval::Leave {
            needs.extend(kind.to_decide(request));
        }
        let as_user = |groups: Vec<String>| {
            let group = |name: String| Permission::new("impersonate", "", "groups").named(&name);
            let users = Permission::new("impersonate", "", "users");
            groups.into_iter().map(group).chain([users])
        };
        match request.requester {
            Requester::Runner => {}
            Requester::NamedLikeNode => needs.extend(as_user(self.token_groups())),
            _ if request.profile == Some(Profile::Approver) => needs.extend(as_user(node_groups())),
            Requester::BootstrapToken if self.allows(Allow::BootstrapToken) => {
                needs.extend(Token::permissions());
            }
            Requester::BootstrapToken => needs.extend(as_user(self.token_groups())),
            _ if self.allows(Allow::NodeLogin) => {
                let first = csr::plain_request(request.api, signer::KUBELET_CLIENT, true);
                needs.extend(self.needs(&first));
            }
            _ => needs.extend(as_user(node_groups())),
        }
        needs
    }

    /// Everything that a run of `cases` uses, the evidence that it can do without included.
    pub(crate) fn role(&self, cases: &[Case]) -> BTreeSet<Permission> {
        let mut role: BTreeSet<_> = survey::permissions().collect();
        for Case { request, .. } in cases {
            // RBAC cannot keep a right to dry runs, and these would get any pod's certificate.
            if request.is_only_validated() && !self.allows(Allow::Pods) {
                continue;
            }
            role.extend(self.needs(request));
            if request.requester != Requester::Runner && request.profile.is_none() {
                role.extend(Permission::for_kubelet_reviews());
            }
        }
        role
    }

    /// The groups of a bootstrap token's user.
    pub(crate) fn token_groups(&self) -> Vec<String> {
        let mut groups = self.bootstrap_groups.clone();
        groups.retain(|group| group != BOOTSTRAPPERS);
        groups.extend([BOOTSTRAPPERS, AUTHENTICATED].map(str::to_owned));
        groups
    }
}

/// 1.17 does not add this group to an impersonated user.
const AUTHENTICATED: &str = "system:authenticated";

/// The groups of a node's user.
pub(crate) fn node_groups() -> Vec<String> {
    ["system:nodes", AUTHENTICATED].map(str::to_owned).into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::suite::{Catalog, Selection, Suite};

    fn every_case() -> Vec<Case> {
        let all = Selection {
            suite: Suite::Exhaustive,
            ..Selection::default()
        };
        Catalog::built_in().select(&all).unwrap()
    }

    #[test]
    fn only_harmless_requests_are_stored_on_a_foreign_cluster() {
        let allowed = Allow::VARIANTS.to_vec();
        let policy = Policy {
            allowed,
            ..Policy::default()
        };
        let (stored, rest): (Vec<_>, Vec<_>) = every_case()
            .into_iter()
            .partition(|case| policy.mode(&case.request) == Mode::Store);
        assert!(stored.iter().all(|case| case.request.is_harmless()));
        assert!(rest.iter().all(|case| case.id.ends_with("/masters")
            || case.id.ends_with("/expiry")
            || case.request.is_only_validated()));
    }

    #[test]
    fn a_dry_run_stores_nothing_even_on_a_throwaway_cluster() {
        let policy = Policy {
            throwaway: true,
            dry_run: true,
            ..Policy::default()
        };
        assert!(
            every_case()
                .iter()
                .all(|case| policy.mode(&case.request) != Mode::Store)
        );
    }

    #[test]
    fn without_consent_the_role_touches_only_requests() {
        let role = Policy::default().role(&every_case());
        let writes = role
            .iter()
            .filter(|right| !["get", "list", "watch"].contains(&right.verb));
        let resources: BTreeSet<_> = writes.map(|right| right.resource).collect();
        let expected = [
            "certificatesigningrequests",
            "certificatesigningrequests/approval",
            "signers",
            "subjectaccessreviews",
        ];
        assert_eq!(resources, expected.into());
    }
}
