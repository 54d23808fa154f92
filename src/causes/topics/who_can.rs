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

pub(crate) const HIDDEN_PATH: Topic<HiddenPathFacts, HiddenPath> = Topic::new(
    "hidden-path",
    Choice::ById,
    "Why a path may have been missed, or was not confirmed.",
);

pub(super) fn schemas() -> Vec<TopicSchema> {
    vec![PATH.schema(), HIDDEN_PATH.schema()]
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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum HiddenPath {
    AnotherAuthorizer,
    ReviewsContradictRbac,
    NoReviews,
    SomeReviews,
    NoRoleBindings,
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
}
