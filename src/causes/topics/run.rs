//! The topics of `run`, `show`, `diff`, `signer` and `approver`.

use schemars::JsonSchema;
use serde::Serialize;
use strum::{IntoStaticStr, VariantNames};

use crate::causes::facts::{Choice, Topic};
use crate::causes::schema::TopicSchema;
use crate::model::Outcome;

pub(crate) const UNTESTED: Topic<UntestedFacts, Untested> = Topic::new(
    "untested",
    Choice::One,
    "Why a result says nothing of the cluster.",
);

pub(super) fn schemas() -> Vec<TopicSchema> {
    vec![UNTESTED.schema()]
}

#[derive(Clone, Copy, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Untested {
    Skipped,
    LoginNotTested,
    NotTested,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct UntestedFacts {
    /// The result's outcome.
    pub(crate) outcome: Outcome,
    /// Why it was not tested.
    pub(crate) message: String,
}
