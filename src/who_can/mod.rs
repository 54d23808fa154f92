//! Who can get which certificate through the certificates API. Pure.
//!
//! [`Search`] finds the paths that RBAC suggests, and says which access reviews would settle them.
//! Once those are made, [`assess`] classifies each path.

mod assess;
mod baseline;
mod closing;
mod commands;
mod finding;
mod narrowing;
mod search;

pub(crate) use assess::{Setting, assess};
pub(crate) use baseline::Baseline;
pub(crate) use finding::{
    Administrator, Classification, PathDetails, PathReport, Step, StepBinding,
};
pub(crate) use search::Search;

#[cfg(test)]
mod tests;
