//! The steps of a `bootstrap/` case.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

/// One step of a kubelet's life.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Step {
    #[serde(default)]
    pub(crate) id: StepId,
    /// The step in words, for people.
    pub(crate) name: String,
    pub(crate) ok: bool,
}

/// Which step it is. The first release wrote only names.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    VariantArray,
)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum StepId {
    #[strum(to_string = "log in with a bootstrap token")]
    TokenLogin,
    #[strum(to_string = "log in with a first certificate")]
    FirstLogin,
    #[strum(to_string = "impersonate the kubelet")]
    Impersonate,
    #[strum(to_string = "file the request")]
    Create,
    #[strum(to_string = "be approved")]
    Approve,
    #[strum(to_string = "be issued")]
    Issue,
    #[strum(to_string = "log in with the new certificate")]
    Login,
    #[strum(to_string = "get 401 on the kept-alive connection at expiry")]
    UnauthorizedAtExpiry,
    #[strum(to_string = "log in on a new connection with the renewed certificate")]
    Reconnect,
    #[strum(to_string = "access review for ")]
    AccessReview,
    #[default]
    #[serde(other)]
    Unknown,
}

impl Step {
    pub(crate) fn new(id: StepId, ok: bool) -> Self {
        let name = id.to_string();
        Self { id, name, ok }
    }

    /// Gives a step its id if it has none. The first release wrote only names, so the words of each
    /// [`StepId`] must stay as they are.
    pub(super) fn migrate(&mut self) {
        let named = |id: &&StepId| self.name.starts_with(&id.to_string());
        if let (StepId::Unknown, Some(id)) = (self.id, StepId::VARIANTS.iter().find(named)) {
            self.id = *id;
        }
    }
}
