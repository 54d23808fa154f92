//! What a user may do: by an access review where there is one, and otherwise by RBAC.

use std::cell::RefCell;

use indexmap::IndexSet;

use crate::model::existing::Snapshot;
use crate::model::rbac::{Attributes, CERTIFICATES, Grant, MASTERS, NODE, Question, Subject, User};
use crate::model::words::shorten;

/// Keeps the time that the reviews take from growing with the number of requests.
const MAX_REVIEWS: usize = 300;
const MAX_GRANTS: usize = 4;
/// Asked of every authorizer, since only RBAC can list what it allows.
const TELLING: [(&str, &str, &str); 5] = [
    ("list", "", "secrets"),
    ("create", "", "pods"),
    ("list", "", "pods"),
    ("impersonate", "", "users"),
    ("create", "rbac.authorization.k8s.io", "clusterrolebindings"),
];

/// Notes each review that it would have liked, so that a second pass can have them.
pub(super) struct Rights<'a> {
    snapshot: &'a Snapshot,
    wanted: RefCell<IndexSet<Question>>,
}

impl<'a> Rights<'a> {
    pub(super) fn new(snapshot: &'a Snapshot) -> Self {
        Self {
            snapshot,
            wanted: RefCell::default(),
        }
    }

    pub(super) fn questions(&self) -> Vec<Question> {
        self.wanted.borrow().iter().cloned().collect()
    }

    /// `None` if there is no telling.
    pub(super) fn may(&self, user: &User, asked: &Attributes) -> Option<bool> {
        let by_rbac = || {
            let rbac = self.snapshot.rbac.as_ref();
            rbac.map(|_| self.grants(user).any(|grant| grant.allows(asked)))
        };
        self.review(user, asked).or_else(by_rbac)
    }

    pub(super) fn may_here(&self, user: &User, verb: &str, resource: &str) -> Option<bool> {
        self.may(user, &Attributes::new(verb, CERTIFICATES, resource, ""))
    }

    /// Admission takes the signer's own name, or `domain/*`.
    pub(super) fn may_approve(&self, user: &User, signer: &str) -> Option<bool> {
        let domain = format!("{}/*", signer.split('/').next().unwrap_or_default());
        let [exact, wide] = [signer, &domain].map(|name| {
            self.may(
                user,
                &Attributes::new("approve", CERTIFICATES, "signers", name),
            )
        });
        Some(exact? || wide?)
    }

    pub(super) fn is_administrator(&self, user: &User) -> Option<bool> {
        match user.is_in(MASTERS) {
            true => Some(true),
            false => self.may(user, &Attributes::everything()),
        }
    }

    /// Whether RBAC binds it to this role.
    pub(super) fn has_role(&self, user: &User, role: &str) -> bool {
        self.grants(user).any(|grant| grant.binding.role == role)
    }

    /// Some of what `identity` has and `beyond` has not, the gravest first.
    pub(super) fn gains(&self, identity: &User, beyond: &User) -> Vec<String> {
        let shared: Vec<Subject> = beyond.subjects().collect();
        let own = identity.subjects().filter(|own| !shared.contains(own));
        let rbac = self.snapshot.rbac.as_ref();
        let grants = own.flat_map(|own| rbac.into_iter().flat_map(move |rbac| rbac.grants(&own)));
        let (mut grants, everything): (Vec<_>, _) = (grants.collect(), Attributes::everything());
        grants.sort_by_cached_key(|one| {
            (!one.allows(&everything), !one.binding.namespace.is_empty())
        });

        let mut gains = Vec::new();
        let by_review = |asked: &Attributes| {
            let (then, now) = (self.review(identity, asked), self.review(beyond, asked));
            then == Some(true) && now == Some(false)
        };
        if identity.is_in(MASTERS)
            || by_review(&everything)
            || grants.first().is_some_and(|one| one.allows(&everything))
        {
            gains.push("everything, as a cluster administrator".to_owned());
        }
        if identity.is_node() && !(beyond.is_node() && beyond.name == identity.name) {
            gains.push(format!(
                "what node {} may",
                shorten(&identity.name[NODE.len()..], 120)
            ));
        }
        gains.extend(grants.iter().take(MAX_GRANTS).map(described));
        if grants.len() > MAX_GRANTS {
            gains.push(format!("{} more roles", grants.len() - MAX_GRANTS));
        }
        let telling =
            TELLING.map(|(verb, group, resource)| Attributes::new(verb, group, resource, ""));
        let reviewed: Vec<_> = telling.iter().filter(|asked| by_review(asked)).collect();
        if gains.is_empty() {
            gains.extend(
                reviewed
                    .iter()
                    .map(|asked| format!("{asked}, by an access review")),
            );
        }
        gains
    }

    fn review(&self, user: &User, asked: &Attributes) -> Option<bool> {
        let question = (user.clone(), asked.clone());
        let answer = self.snapshot.reviews.get(&question).copied();
        if answer.is_none() && self.wanted.borrow().len() < MAX_REVIEWS {
            self.wanted.borrow_mut().insert(question);
        }
        answer
    }

    fn grants(&self, user: &User) -> impl Iterator<Item = Grant<'a>> {
        let rbac = self.snapshot.rbac.as_ref();
        let of = move |own| rbac.into_iter().flat_map(move |rbac| rbac.grants(&own));
        user.subjects().flat_map(of)
    }
}

fn described(grant: &Grant) -> String {
    let [role, name] = [&grant.binding.role, &grant.binding.name].map(|own| shorten(own, 120));
    match grant.binding.namespace.as_str() {
        "" => format!("the role {role} (ClusterRoleBinding {name})"),
        namespace => format!("the role {role} in {namespace} (RoleBinding {name})"),
    }
}
