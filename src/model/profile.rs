//! Profiles: the sets of cases that test one signer or approver, and not a whole cluster.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

/// Stands for the name of the node that `--as-node` gives. Reports keep it unexpanded.
pub(crate) const NODE: &str = "{node}";

/// What a set of cases tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Profile {
    /// A signer of CertificateSigningRequests.
    Signer,
    /// Whoever approves `kubernetes.io/kubelet-serving`.
    Approver,
    /// A signer of PodCertificateRequests.
    Pods,
}

/// The profile that a run used, and what it was told.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct ProfileOptions {
    pub(crate) name: Profile,
    /// The signer under test.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) signer: Option<String>,
    /// The signer's CA came from `--ca`, and not from its ClusterTrustBundles.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) ca_file: bool,
    /// The keys of the annotations on every request.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) annotations: Vec<String>,
    /// The name that a pod's certificate should have, with its placeholders.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) identity: Option<String>,
    /// Lies were sent as a real node, and no honest control was.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) real_node: bool,
}

/// What a request to an approver is untruthful about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Lie {
    /// A DNS name that is not the node's.
    Dns,
    /// An address that is not the node's.
    Ip,
    /// Nothing but another node's names and addresses.
    Sans,
    /// Another node's common name.
    CommonName,
    /// The requester is not a node.
    Requester,
    /// No Node has the requester's name.
    Node,
    /// It asks another signer than `kubelet-serving`.
    Signer,
    /// It has something that no kubelet asks for, or lacks what every one does.
    Shape,
    /// A neighbour's address, which the node has first written into its own status.
    NodeStatus,
}

impl ProfileOptions {
    pub(crate) fn new(name: Profile, signer: Option<String>) -> Self {
        Self {
            name,
            signer,
            ca_file: false,
            annotations: Vec::new(),
            identity: None,
            real_node: false,
        }
    }

    /// What is under test, in words.
    pub(crate) fn described(&self) -> String {
        let signer = self.signer.as_deref().unwrap_or_default();
        match self.name {
            Profile::Signer => format!("Signer {signer}"),
            Profile::Approver => "The kubelet-serving approver".to_owned(),
            Profile::Pods => format!("Pod certificate signer {signer}"),
        }
    }

    /// The flags by which `plan` selects the same cases.
    pub(crate) fn plan_flags(&self) -> String {
        let signer = self.signer.as_deref().unwrap_or_default();
        match (self.name, self.real_node) {
            (Profile::Signer, _) => format!(" --signer {signer}"),
            (Profile::Pods, _) => format!(" --signer {signer} --pods"),
            (Profile::Approver, false) => " --approver".to_owned(),
            (Profile::Approver, true) => " --approver --as-node NAME".to_owned(),
        }
    }
}
