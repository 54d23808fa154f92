//! The rights on the certificates API, and the operations that give each.

use strum::VariantArray;

use crate::model::KubeletRight;
use crate::model::rbac::{Attributes, CERTIFICATES};

const REQUESTS: &str = "certificatesigningrequests";
const APPROVAL: &str = "certificatesigningrequests/approval";
const STATUS: &str = "certificatesigningrequests/status";
const POD_STATUS: &str = "podcertificaterequests/status";
const POD_REQUESTS: &str = "podcertificaterequests";
const BUNDLES: &str = "clustertrustbundles";

/// Something that a user may be allowed. Any one of its operations gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, VariantArray)]
pub(crate) enum Right {
    Create,
    /// Server-side apply, which can create a request by a patch.
    Apply,
    /// A plain update, which changes no condition.
    Update,
    WriteApproval,
    Approve,
    NodeClient,
    SelfNodeClient,
    WriteStatus,
    Sign,
    WriteBundles,
    Attest,
    /// Writing a ClusterTrustBundle that names no signer, which takes no right on signers.
    WriteBundlesWithoutSigner,
    CreatePodRequests,
}

/// A verb on a resource of `certificates.k8s.io`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Operation {
    pub(crate) verb: &'static str,
    pub(crate) resource: &'static str,
}

impl Operation {
    pub(super) const APPLY: Self = Self::new("patch", REQUESTS);

    const fn new(verb: &'static str, resource: &'static str) -> Self {
        Self { verb, resource }
    }

    /// This operation on the object of that name. An empty name stands for all.
    pub(crate) fn on(self, name: &str) -> Attributes {
        Attributes::new(self.verb, CERTIFICATES, self.resource, name)
    }

    pub(super) fn is_namespaced(self) -> bool {
        [POD_REQUESTS, POD_STATUS].contains(&self.resource)
    }
}

impl Right {
    /// The usual one comes first.
    pub(crate) fn operations(self) -> &'static [Operation] {
        const NODE_CLIENT: &str = "certificatesigningrequests/nodeclient";
        const SELF_NODE_CLIENT: &str = "certificatesigningrequests/selfnodeclient";
        match self {
            Self::Create => const { &[Operation::new("create", REQUESTS)] },
            Self::Apply => &[Operation::APPLY],
            Self::Update => const { &[Operation::new("update", REQUESTS)] },
            Self::WriteApproval => {
                const {
                    &[
                        Operation::new("update", APPROVAL),
                        Operation::new("patch", APPROVAL),
                    ]
                }
            }
            Self::Approve => const { &[Operation::new("approve", "signers")] },
            Self::NodeClient => const { &[Operation::new("create", NODE_CLIENT)] },
            Self::SelfNodeClient => const { &[Operation::new("create", SELF_NODE_CLIENT)] },
            Self::WriteStatus => {
                const {
                    &[
                        Operation::new("update", STATUS),
                        Operation::new("patch", STATUS),
                        Operation::new("update", POD_STATUS),
                        Operation::new("patch", POD_STATUS),
                    ]
                }
            }
            Self::Sign => const { &[Operation::new("sign", "signers")] },
            Self::CreatePodRequests => const { &[Operation::new("create", POD_REQUESTS)] },
            Self::WriteBundles | Self::WriteBundlesWithoutSigner => {
                const {
                    &[
                        Operation::new("create", BUNDLES),
                        Operation::new("update", BUNDLES),
                        Operation::new("patch", BUNDLES),
                    ]
                }
            }
            Self::Attest => const { &[Operation::new("attest", "signers")] },
        }
    }

    pub(crate) fn is_on_signers(self) -> bool {
        matches!(self, Self::Approve | Self::Sign | Self::Attest)
    }

    /// The operations and names of which any one gives this right.
    pub(super) fn checks(self, signer: &str) -> Vec<(Operation, String)> {
        let names = if self.is_on_signers() {
            signer_names(signer)
        } else {
            vec![String::new()]
        };
        let mut checks = Vec::new();
        for &operation in self.operations() {
            checks.extend(names.iter().map(|name| (operation, name.clone())));
        }
        checks
    }

    /// Whether a rule that is limited to this name gives the right at all.
    pub(super) fn works_with_name(self, operation: Operation, name: &str) -> bool {
        if self.is_on_signers() {
            // Admission knows no pattern but `DOMAIN/*`.
            let without_pattern = name.strip_suffix("/*").unwrap_or(name);
            return name.contains('/') && !without_pattern.contains('*');
        }
        // The name of a signer's bundle has a colon, and that of any other bundle has none.
        if self == Self::WriteBundlesWithoutSigner && name.contains(':') {
            return false;
        }
        // Whoever files a request also names it, so a limit on names stops nobody. But `create` is
        // checked with the empty name, unless the request is created by server-side apply.
        self == Self::Create || operation.verb != "create" || name.is_empty()
    }
}

impl From<KubeletRight> for Right {
    fn from(right: KubeletRight) -> Self {
        match right {
            KubeletRight::Create => Self::Create,
            KubeletRight::Join => Self::NodeClient,
            KubeletRight::Renew => Self::SelfNodeClient,
        }
    }
}

/// The name that stands for every signer of this one's domain, such as `example.com/*`.
pub(crate) fn signer_domain(signer: &str) -> Option<String> {
    let (domain, _) = signer.split_once('/')?;
    Some(format!("{domain}/*"))
}

/// The names under which admission looks for a right on a signer: its own, and its domain's.
pub(super) fn signer_names(signer: &str) -> Vec<String> {
    let mut names = vec![signer.to_owned()];
    names.extend(signer_domain(signer).filter(|domain| domain != signer));
    names
}
