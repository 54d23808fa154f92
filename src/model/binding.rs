//! A ClusterRoleBinding that a kubelet depends on.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::kubectl::Kubectl;
use super::rbac::BOOTSTRAPPERS;
use super::words::quoted;

/// A ClusterRole granted to a group.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub(crate) struct Binding {
    pub(crate) role: String,
    pub(crate) group: String,
}

impl Binding {
    /// The command that creates it.
    pub(crate) fn command(&self, kubectl: &Kubectl) -> String {
        let name = format!(
            "kubelet-{}",
            self.role.rsplit(':').next().unwrap_or_default()
        );
        let (name, role, group) = (quoted(&name), quoted(&self.role), quoted(&self.group));
        kubectl.command(&format!(
            "create clusterrolebinding {name} --clusterrole={role} --group={group}"
        ))
    }
}

/// Something that a kubelet must be allowed, and the stock role that allows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum KubeletRight {
    Create,
    Join,
    Renew,
}

impl KubeletRight {
    /// The binding of this right's role to `group`.
    pub(crate) fn binding(self, group: &str) -> Binding {
        let role = match self {
            Self::Create => "system:node-bootstrapper",
            Self::Join => "system:certificates.k8s.io:certificatesigningrequests:nodeclient",
            Self::Renew => "system:certificates.k8s.io:certificatesigningrequests:selfnodeclient",
        };
        Binding {
            role: role.to_owned(),
            group: group.to_owned(),
        }
    }

    /// The resource on which it takes the verb `create`.
    pub(crate) fn resource(self) -> &'static str {
        match self {
            Self::Create => "certificatesigningrequests",
            Self::Join => "certificatesigningrequests/nodeclient",
            Self::Renew => "certificatesigningrequests/selfnodeclient",
        }
    }
}

/// Whether a bootstrap token can be in this group.
pub(crate) fn is_bootstrap_group(group: &str) -> bool {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || matches!(c, ':' | '-');
    group
        .strip_prefix(BOOTSTRAPPERS)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with(':'))
        && group.chars().all(allowed)
        && !group.ends_with([':', '-'])
}
