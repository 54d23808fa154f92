//! Finds out which certificate signing requests work on a Kubernetes cluster.

mod cluster;
pub mod harness;
mod input;
mod model;
mod pki;
mod plan;
mod report;
mod rules;
mod runner;
mod suite;

pub use model::Outcome;
pub use suite::Suite;
