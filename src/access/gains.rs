//! What one identity may do that another may not.

use std::fmt;

use super::reviews::WantedReviews;
use super::{Access, Reach};
use crate::model::rbac::{Attributes, Grant, Kind, MASTERS, NODE, Subject, User};
use crate::model::words::shorten;

const MAX_ROLES: usize = 4;

/// Only RBAC can list what it allows, so other authorizers are asked about these few operations,
/// each of which leads to much more. Each is a verb, an API group and a resource.
const SENSITIVE_OPERATIONS: [(&str, &str, &str); 5] = [
    ("list", "", "secrets"),
    ("create", "", "pods"),
    ("list", "", "pods"),
    ("impersonate", "", "users"),
    ("create", "rbac.authorization.k8s.io", "clusterrolebindings"),
];

/// Something that one identity has and another lacks.
pub(crate) enum Gain<'a> {
    Everything,
    /// What the Node authorizer allows the kubelet of that name.
    Node(String),
    Role(Grant<'a>),
    /// The number of further roles.
    MoreRoles(usize),
    /// An operation that an access review allowed.
    Reviewed(Attributes),
}

impl<'a> Access<'a> {
    /// Some of what `identity` has and `baseline` lacks, the gravest first.
    pub(crate) fn gains(&self, identity: &User, baseline: &User) -> Vec<Gain<'a>> {
        let is_shared = |subject: &Subject| match subject.kind {
            Kind::Group => baseline.is_in(&subject.name),
            Kind::User | Kind::ServiceAccount => identity.name == baseline.name,
        };
        // Each subject's grants are sorted, so the widest of all are among the first few of each.
        let (mut widest, mut role_count) = (Vec::new(), 0);
        for subject in identity.subjects().filter(|subject| !is_shared(subject)) {
            let grants = self.grants(&subject);
            widest.extend(grants.iter().take(MAX_ROLES).copied());
            role_count += grants.len();
        }
        widest.sort_by_key(|(reach, _)| *reach);
        widest.truncate(MAX_ROLES);

        let is_gained_by_review = |attributes: &Attributes| {
            let review = |user: &User| self.review(&(user.clone(), attributes.clone()));
            review(identity) == Some(true) && review(baseline) == Some(false)
        };
        let mut gains = Vec::new();
        if identity.is_in(MASTERS)
            || matches!(widest.first(), Some((Reach::Everything, _)))
            || is_gained_by_review(&Attributes::everything())
        {
            gains.push(Gain::Everything);
        }
        if identity.is_node() && !(baseline.is_node() && baseline.name == identity.name) {
            gains.push(Gain::Node(identity.name[NODE.len()..].to_owned()));
        }
        gains.extend(widest.into_iter().map(|(_, grant)| Gain::Role(grant)));
        if role_count > MAX_ROLES {
            gains.push(Gain::MoreRoles(role_count - MAX_ROLES));
        }
        if gains.is_empty() {
            let gained = sensitive_operations().filter(is_gained_by_review);
            gains.extend(gained.map(Gain::Reviewed));
        }
        gains
    }

    /// Adds the reviews that [`Self::gains`] consults.
    pub(crate) fn want_gains(&self, wanted: &mut WantedReviews, identity: &User, baseline: &User) {
        let mut operations = vec![Attributes::everything()];
        if self.gains(identity, baseline).is_empty() {
            operations.extend(sensitive_operations());
        }
        for attributes in operations {
            wanted.add(identity, attributes.clone());
            wanted.add(baseline, attributes);
        }
    }
}

fn sensitive_operations() -> impl Iterator<Item = Attributes> {
    let operations = SENSITIVE_OPERATIONS.into_iter();
    operations.map(|(verb, group, resource)| Attributes::new(verb, group, resource, ""))
}

impl fmt::Display for Gain<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Everything => f.write_str("everything, as a cluster administrator"),
            Self::Node(name) => write!(f, "what node {} may", shorten(name, 120)),
            Self::Role(Grant { binding, .. }) => {
                let (role, name) = (shorten(&binding.role, 120), shorten(&binding.name, 120));
                match binding.namespace.as_str() {
                    "" => write!(f, "the role {role} (ClusterRoleBinding {name})"),
                    namespace => write!(f, "the role {role} in {namespace} (RoleBinding {name})"),
                }
            }
            Self::MoreRoles(count) => write!(f, "{count} more roles"),
            Self::Reviewed(attributes) => write!(f, "{attributes}, by an access review"),
        }
    }
}
