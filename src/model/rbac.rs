//! Roles, bindings and access reviews, and how the RBAC authorizer reads them.

use std::collections::HashMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) const AUTHENTICATED: &str = "system:authenticated";
pub(crate) const UNAUTHENTICATED: &str = "system:unauthenticated";
pub(crate) const ANONYMOUS: &str = "system:anonymous";
pub(crate) const MASTERS: &str = "system:masters";
pub(crate) const NODES: &str = "system:nodes";
pub(crate) const BOOTSTRAPPERS: &str = "system:bootstrappers";
pub(crate) const SERVICE_ACCOUNTS: &str = "system:serviceaccounts";
/// How the names of such users start.
pub(crate) const NODE: &str = "system:node:";
pub(crate) const BOOTSTRAP_TOKEN: &str = "system:bootstrap:";
pub(crate) const SERVICE_ACCOUNT: &str = "system:serviceaccount:";
/// The name of the made-up users about whom access reviews ask.
pub(crate) const MADE_UP_NAME: &str = "csrprobe-review";

pub(crate) const CERTIFICATES: &str = "certificates.k8s.io";

/// Whom a binding names.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Subject {
    pub(crate) kind: Kind,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) namespace: String,
    pub(crate) name: String,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display,
)]
pub(crate) enum Kind {
    Group,
    User,
    ServiceAccount,
}

impl Subject {
    pub(crate) fn group(name: &str) -> Self {
        Self::new(Kind::Group, "", name)
    }

    /// The user of that name, who may be a service account.
    pub(crate) fn user(name: &str) -> Self {
        let account = name.strip_prefix(SERVICE_ACCOUNT);
        match account.and_then(|rest| rest.split_once(':')) {
            Some((namespace, name)) => Self::new(Kind::ServiceAccount, namespace, name),
            None => Self::new(Kind::User, "", name),
        }
    }

    fn new(kind: Kind, namespace: &str, name: &str) -> Self {
        Self {
            kind,
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        }
    }

    /// The one spelling of a subject that is written in a binding in `namespace`.
    pub(crate) fn canonical(&self, namespace: &str) -> Self {
        match self.kind {
            Kind::Group => Self::group(&self.name),
            Kind::User => Self::user(&self.name),
            _ if self.namespace.is_empty() => Self::new(self.kind, namespace, &self.name),
            _ => self.clone(),
        }
    }

    /// This subject, or a made-up member of this group, with the groups that its name implies.
    pub(crate) fn member(&self) -> User {
        let within = |parent: &str| self.name.strip_prefix(parent)?.strip_prefix(':');
        let name = match self.kind {
            Kind::User => self.name.clone(),
            Kind::ServiceAccount => format!("{SERVICE_ACCOUNT}{}:{}", self.namespace, self.name),
            _ if self.name == UNAUTHENTICATED => ANONYMOUS.to_owned(),
            _ if self.name == NODES => format!("{NODE}{MADE_UP_NAME}"),
            _ if self.name == BOOTSTRAPPERS || within(BOOTSTRAPPERS).is_some() => {
                format!("{BOOTSTRAP_TOKEN}{MADE_UP_NAME}")
            }
            _ if self.name == SERVICE_ACCOUNTS || within(SERVICE_ACCOUNTS).is_some() => {
                let namespace = within(SERVICE_ACCOUNTS).unwrap_or(MADE_UP_NAME);
                format!("{SERVICE_ACCOUNT}{namespace}:{MADE_UP_NAME}")
            }
            _ => MADE_UP_NAME.to_owned(),
        };
        let account = Self::user(&name);
        let mut groups = match account.kind {
            Kind::ServiceAccount => vec![
                format!("{SERVICE_ACCOUNTS}:{}", account.namespace),
                SERVICE_ACCOUNTS.to_owned(),
            ],
            _ if name.starts_with(NODE) => vec![NODES.to_owned()],
            _ if name.starts_with(BOOTSTRAP_TOKEN) => vec![BOOTSTRAPPERS.to_owned()],
            _ => Vec::new(),
        };
        groups.extend((self.kind == Kind::Group).then(|| self.name.clone()));
        User::new(&name, &groups)
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Kind::ServiceAccount => write!(f, "{} {}/{}", self.kind, self.namespace, self.name),
            _ => write!(f, "{} {}", self.kind, self.name),
        }
    }
}

/// Whom an authorizer is asked about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct User {
    pub(crate) name: String,
    /// Sorted, each once.
    pub(crate) groups: Vec<String>,
}

impl User {
    /// With the group that the API server adds to everyone.
    pub(crate) fn new(name: &str, groups: &[String]) -> Self {
        let is_anonymous = name == ANONYMOUS || groups.iter().any(|group| group == UNAUTHENTICATED);
        let everyone = if is_anonymous {
            UNAUTHENTICATED
        } else {
            AUTHENTICATED
        };
        let mut groups = [groups, &[everyone.to_owned()]].concat();
        groups.sort();
        groups.dedup();
        Self {
            name: name.to_owned(),
            groups,
        }
    }

    /// A made-up user, who has only the rights that every authenticated user has.
    pub(crate) fn without_rights() -> Self {
        Self::new(MADE_UP_NAME, &[])
    }

    pub(crate) fn is_in(&self, group: &str) -> bool {
        self.groups
            .binary_search_by(|name| name.as_str().cmp(group))
            .is_ok()
    }

    /// Whether the Node authorizer takes it for a kubelet.
    pub(crate) fn is_node(&self) -> bool {
        self.name.starts_with(NODE) && self.is_in(NODES)
    }

    /// Every subject whose bindings apply to it.
    pub(crate) fn subjects(&self) -> impl Iterator<Item = Subject> {
        let groups = self.groups.iter().map(|group| Subject::group(group));
        std::iter::once(Subject::user(&self.name)).chain(groups)
    }
}

/// What an authorizer is asked. An empty namespace or name stands for all.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Attributes {
    pub(crate) verb: String,
    pub(crate) group: String,
    /// With its subresource, as in a role.
    pub(crate) resource: String,
    pub(crate) name: String,
    pub(crate) namespace: String,
}

impl Attributes {
    pub(crate) fn new(verb: &str, group: &str, resource: &str, name: &str) -> Self {
        Self {
            verb: verb.to_owned(),
            group: group.to_owned(),
            resource: resource.to_owned(),
            name: name.to_owned(),
            namespace: String::new(),
        }
    }

    /// What only a cluster administrator may do.
    pub(crate) fn everything() -> Self {
        Self::new("*", "*", "*", "")
    }
}

impl fmt::Display for Attributes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.verb, self.resource)?;
        if !self.name.is_empty() {
            write!(f, " {}", self.name)?;
        }
        if !self.namespace.is_empty() {
            write!(f, " in {}", self.namespace)?;
        }
        Ok(())
    }
}

/// A SubjectAccessReview to be made.
pub(crate) type Question = (User, Attributes);
/// Whether each was allowed. One that could not be had is absent.
pub(crate) type Reviews = HashMap<Question, bool>;

/// How many of the access reviews that were wanted have been made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ReviewsMade {
    None,
    Some,
    All,
}

/// One rule of a role. A rule for URLs alone has no resources.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PolicyRule {
    pub(crate) verbs: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) api_groups: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) resources: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) resource_names: Vec<String>,
    #[serde(rename = "nonResourceURLs", skip_serializing_if = "Vec::is_empty")]
    pub(crate) urls: Vec<String>,
}

impl PolicyRule {
    /// Whether it allows this for some name.
    pub(crate) fn concerns(&self, verb: &str, group: &str, resource: &str) -> bool {
        let has = |entries: &[String], wanted: &str| {
            entries.iter().any(|entry| entry == "*" || entry == wanted)
        };
        let in_any_resource = resource.split_once('/').is_some_and(|(_, subresource)| {
            let mut entries = self.resources.iter();
            entries.any(|entry| entry.strip_prefix("*/") == Some(subresource))
        });
        has(&self.verbs, verb)
            && has(&self.api_groups, group)
            && (has(&self.resources, resource) || in_any_resource)
    }

    /// Unlike verbs and resources, `resourceNames` has no wildcard.
    pub(crate) fn allows(&self, asked: &Attributes) -> bool {
        self.concerns(&asked.verb, &asked.group, &asked.resource)
            && (self.resource_names.is_empty() || self.resource_names.contains(&asked.name))
    }
}

/// A ClusterRole, or a Role.
#[derive(Clone, Debug, Default)]
pub(crate) struct Role {
    /// Those of an aggregated role included: a controller copies them here.
    pub(crate) rules: Vec<PolicyRule>,
    /// The ClusterRoles that it aggregates, each with the labels to remove to take it out. There
    /// are none if no removal would do.
    pub(crate) aggregates: Vec<(String, Vec<String>)>,
    /// Some other role aggregates it.
    pub(crate) is_aggregated: bool,
    pub(crate) manager: Option<Manager>,
}

/// Something that would undo a change to a role or a binding.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Manager {
    /// It restores Kubernetes' default roles and bindings when it starts.
    ApiServer,
    /// Its name, as in `the Helm release minio/operator`.
    Other(String),
}

impl fmt::Display for Manager {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ApiServer => f.write_str("the API server, whenever it starts"),
            Self::Other(name) => f.write_str(name),
        }
    }
}

/// A ClusterRoleBinding if it has no namespace, or else a RoleBinding.
#[derive(Clone, Debug, Default)]
pub(crate) struct RoleBinding {
    pub(crate) namespace: String,
    pub(crate) name: String,
    /// Empty for a ClusterRole.
    pub(crate) role_namespace: String,
    pub(crate) role: String,
    /// As they are written.
    pub(crate) subjects: Vec<Subject>,
    pub(crate) manager: Option<Manager>,
}

/// One subject of a binding whose role exists.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grant<'a> {
    pub(crate) binding: &'a RoleBinding,
    /// The subject's index in the binding.
    pub(crate) position: usize,
    pub(crate) role: &'a Role,
}

impl Grant<'_> {
    pub(crate) fn subject(&self) -> Subject {
        self.binding.subjects[self.position].canonical(&self.binding.namespace)
    }
}

/// Roles by namespace and name.
pub(crate) type Roles = HashMap<String, HashMap<String, Role>>;

/// A cluster's roles and bindings.
#[derive(Debug, Default)]
pub(crate) struct Rbac {
    roles: Roles,
    bindings: Vec<RoleBinding>,
    /// For each subject, the index of each of its bindings, and its own index in that binding.
    by_subject: HashMap<Subject, Vec<(usize, usize)>>,
    /// Whether Roles and RoleBindings could be read too.
    pub(crate) has_namespaced: bool,
}

impl Rbac {
    pub(crate) fn new(roles: Roles, bindings: Vec<RoleBinding>, has_namespaced: bool) -> Self {
        let mut by_subject = HashMap::<_, Vec<_>>::new();
        for (index, binding) in bindings.iter().enumerate() {
            for (position, subject) in binding.subjects.iter().enumerate() {
                let subject = subject.canonical(&binding.namespace);
                by_subject
                    .entry(subject)
                    .or_default()
                    .push((index, position));
            }
        }
        Self {
            roles,
            bindings,
            by_subject,
            has_namespaced,
        }
    }

    pub(crate) fn role(&self, namespace: &str, name: &str) -> Option<&Role> {
        self.roles.get(namespace)?.get(name)
    }

    pub(crate) fn bindings(&self) -> &[RoleBinding] {
        &self.bindings
    }

    /// Everyone whom a binding names, in no order.
    pub(crate) fn subjects(&self) -> impl Iterator<Item = &Subject> {
        self.by_subject.keys()
    }

    /// What is bound to this very subject.
    pub(crate) fn grants<'a>(
        &'a self,
        subject: &Subject,
    ) -> impl Iterator<Item = Grant<'a>> + use<'a> {
        let indexes = self.by_subject.get(subject).into_iter().flatten();
        indexes.filter_map(|&(index, position)| {
            let binding = &self.bindings[index];
            Some(Grant {
                binding,
                position,
                role: self.role(&binding.role_namespace, &binding.role)?,
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_has_wildcards_except_in_names() {
        let allows = |resource: &str, name: &str| {
            let rule = serde_json::json!({
                "verbs": ["*"], "apiGroups": ["g"], "resources": [resource], "resourceNames": [name],
            });
            let rule: PolicyRule = serde_json::from_value(rule).unwrap();
            rule.allows(&Attributes::new("update", "g", "things/approval", "a"))
        };
        for resource in ["things/approval", "*/approval", "*"] {
            assert!(allows(resource, "a"), "{resource}");
        }
        for resource in ["things", "things/*", "*/status", "*/*"] {
            assert!(!allows(resource, "a"), "{resource}");
        }
        assert!(!allows("*", "*"));
    }

    #[test]
    fn a_name_implies_groups() {
        let groups = |subject: Subject| subject.member().groups.join(" ");
        assert_eq!(
            groups(Subject::user("system:serviceaccount:a:b")),
            "system:authenticated system:serviceaccounts system:serviceaccounts:a"
        );
        assert_eq!(
            groups(Subject::group("system:bootstrappers:x")),
            "system:authenticated system:bootstrappers system:bootstrappers:x"
        );
        assert_eq!(
            groups(Subject::group("system:bootstrappersx")),
            "system:authenticated system:bootstrappersx"
        );
        assert_eq!(groups(Subject::user(ANONYMOUS)), UNAUTHENTICATED);
    }
}
