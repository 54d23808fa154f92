//! Who can get which certificate through the certificates API. Pure.
//!
//! [`Search`] finds the paths that RBAC suggests, and says which access reviews would settle them.
//! Once those are made, [`assess`] classifies each path.

mod assess;
mod baseline;
mod commands;
mod finding;
mod search;

pub(crate) use assess::assess;
pub(crate) use baseline::Baseline;
pub(crate) use finding::{
    Administrator, Classification, PathDetails, PathReport, Step, StepBinding,
};
pub(crate) use search::Search;

#[cfg(test)]
mod tests;
