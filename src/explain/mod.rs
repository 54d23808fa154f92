//! Why a cluster's requests are where they are, and what approving them would grant. Pure.
//!
//! Make a [`ClusterView`] of what was read, have its [`wanted_reviews`] made, and call [`explain`].

mod approval;
mod assess;
mod certificate;
mod diagnose;
mod finding;
mod history;
mod host_names;
mod kubelets;
mod links;
mod pods;
mod repeats;
mod verdict;
mod view;

pub(crate) use assess::{explain, wanted_reviews};
pub(crate) use certificate::unauthorized;
pub(crate) use finding::{Details, Explanation, Requested, Requests, approve_command, has_lasted};
pub(crate) use view::{ClusterView, Options};

#[cfg(test)]
mod tests;
