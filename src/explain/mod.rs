//! Why a cluster's existing requests are where they are, and what approving them would grant. Pure.

mod approval;
mod certificate;
mod diagnose;
mod finding;
mod kubelets;
mod names;
pub(crate) mod pods;
mod report;
mod rights;
mod setting;
mod verdict;
mod witnesses;

pub(crate) use certificate::unauthorized;
pub(crate) use finding::{Ask, Explanation, Finding, Stage};
pub(crate) use report::explain;
pub(crate) use setting::Setting;
pub(crate) use verdict::Verdict;
