//! Finds out which certificate signing requests work on a Kubernetes cluster.

mod cluster;
pub mod harness;
mod input;
mod model;
mod pki;
