//! The topics of `who-can`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray, VariantNames};

use crate::causes::facts::{Choice, Topic, Version};
use crate::causes::schema::TopicSchema;
use crate::model::rbac::ReviewsMade;

pub(crate) const PATH: Topic<PathFacts> = Topic::new(
    "path",
    Choice::One,
    "What a path of RBAC rights lets its holder get.",
);

pub(crate) const CLOSING: Topic<ClosingFacts> = Topic::new(
    "closing",
    Choice::All,
    "What else the commands that close a path change, and what would undo them.",
)
.of_fragments();

pub(crate) const HIDDEN_PATH: Topic<HiddenPathFacts, HiddenPath> = Topic::new(
    "hidden-path",
    Choice::ById,
    "Why a path may have been missed, or was not confirmed.",
);

pub(super) fn schemas() -> Vec<TopicSchema> {
    vec![PATH.schema(), CLOSING.schema(), HIDDEN_PATH.schema()]
}

/// The ways from RBAC rights to a certificate.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum PathKind {
    Approve,
    NodeClient,
    SelfNodeClient,
    Sign,
    Attest,
    /// Writing a ClusterTrustBundle that has no signer.
    Bundle,
    /// Creating PodCertificateRequests.
    PodCertificate,
    /// Being a cluster administrator whom the baseline does not list.
    Administrator,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct PathFacts {
    /// The kind of path.
    pub(crate) path: PathKind,
    /// The signer that it leads to, or `*` for any.
    pub(crate) signer: String,
    /// The server's minor version.
    pub(crate) version: Version,
    /// A binding gives the path's last right.
    pub(crate) by_rbac: bool,
    /// The subject is a node, or the group of all nodes.
    pub(crate) by_node: bool,
    /// For a node's path to other nodes, whether admission closes it, if that could be found out.
    pub(crate) restricted: Option<bool>,
    /// The signer is a single one that is not built in.
    pub(crate) vendor: bool,
    /// The distribution on which this subject has this path by default, if the cluster's is not known.
    pub(crate) stock_on: Option<String>,
}

/// What the commands that close one subject's paths would do.
#[derive(Default, Serialize, JsonSchema)]
pub(crate) struct ClosingFacts {
    /// The group that loses the right, if the subject has it through a group.
    pub(crate) group: Option<String>,
    /// A role that others are bound to as well, so that the subject gets a copy without the right.
    pub(crate) copied_role: Option<String>,
    /// A role that is changed, and that other roles aggregate.
    pub(crate) aggregated_role: Option<String>,
    /// A role that is taken out of an aggregated one, together with its other rights.
    pub(crate) unlabelled_role: Option<String>,
    /// A rule names no single signer, so the right goes for all the signers that it covers.
    pub(crate) all_signers: bool,
    /// A `*` in a rule is replaced by a list.
    pub(crate) spelt_out: bool,
    /// A role from which no command can take only this right.
    pub(crate) uneditable_role: Option<String>,
    /// What manages the objects that are changed.
    pub(crate) managers: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum HiddenPath {
    AnotherAuthorizer,
    ReviewsContradictRbac,
    NoReviews,
    SomeReviews,
    NoRoleBindings,
    AdministratorsNotCompared,
    IndirectPaths,
}

#[derive(Serialize, JsonSchema)]
#[cfg_attr(test, derive(Deserialize))]
pub(crate) struct HiddenPathFacts {
    /// The words of an authorizer that cannot list its rules.
    pub(crate) other_authorizer: Option<String>,
    /// An access review went against RBAC.
    pub(crate) contradicted: bool,
    /// How many of the wanted access reviews were made.
    pub(crate) reviews: ReviewsMade,
    /// Roles and RoleBindings could be listed.
    pub(crate) namespaced: bool,
    /// There is a baseline, and it does not list the cluster's administrators.
    pub(crate) baseline_lacks_administrators: bool,
}
