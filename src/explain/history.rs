//! What a cluster's other requests show of each signer and of its approver.
//!
//! An approver that skips a request seldom says why. But if all that it has approved have something
//! in common, a request without that thing is probably skipped for it. For example, if every
//! approved serving request has `key encipherment` and the pending one has not, the approver may
//! know only the usages of older kubelets.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::model::Outcome;
use crate::model::existing::{Existing, Snapshot};
use crate::model::rbac::NODES;
use crate::model::words::shorten;

/// By the signer's name.
#[derive(Default)]
pub(super) struct History<'a> {
    /// Seconds since the approval of the latest request that the signer has answered.
    last_answered: HashMap<&'a str, i64>,
    approved: HashMap<&'a str, Approved>,
}

/// The requests to one signer that an approver has approved.
#[derive(Default)]
struct Approved {
    count: usize,
    /// How many of them have each feature.
    features: BTreeMap<String, usize>,
}

/// How a request differs from those that an approver has approved.
pub(super) struct Difference {
    /// What all of those have, and it lacks.
    pub(super) lacks: Vec<String>,
    /// What it has, and none of those.
    pub(super) adds: Vec<String>,
}

impl<'a> History<'a> {
    pub(super) fn new(snapshot: &'a Snapshot) -> Self {
        let mut history = Self::default();
        for csr in snapshot.requests.iter().chain(&snapshot.others) {
            let signer = csr.request.signer();
            if matches!(csr.outcome, Outcome::Issued | Outcome::Failed) {
                let latest = history.last_answered.entry(signer).or_insert(csr.waited);
                *latest = csr.waited.min(*latest);
            }
            if csr.by_approver && csr.outcome != Outcome::Failed {
                let approved = history.approved.entry(signer).or_default();
                approved.count += 1;
                for feature in features(csr) {
                    *approved.features.entry(feature).or_default() += 1;
                }
            }
        }
        history
    }

    /// `None` if the signer has answered nothing.
    pub(super) fn last_answered(&self, signer: &str) -> Option<i64> {
        self.last_answered.get(signer).copied()
    }

    /// `None` if no approver has been seen at work for the request's signer.
    pub(super) fn difference(&self, csr: &Existing) -> Option<Difference> {
        let approved = self.approved.get(csr.request.signer())?;
        let features = features(csr);
        let lacks = (approved.features.iter())
            .filter(|(feature, count)| **count == approved.count && !features.contains(*feature))
            .map(|(feature, _)| feature.clone())
            .collect();
        let is_new = |feature: &String| !approved.features.contains_key(feature);
        let adds = features.into_iter().filter(is_new).collect();
        Some(Difference { lacks, adds })
    }
}

/// What an approver may look at, other than the names themselves, each in words.
fn features(csr: &Existing) -> BTreeSet<String> {
    let request = &csr.request;
    let mut features = BTreeSet::from([format!("a key of the type {}", request.key)]);
    for usage in request.usages() {
        features.insert(format!("`{}`", shorten(usage, 40)));
    }
    for kind in request.san_kinds() {
        features.insert(format!("a SAN of the kind {kind}"));
    }
    let dns_names = request.sans.iter().filter(|san| san.starts_with("dns:"));
    let is_in_nodes = request.organizations.iter().any(|group| group == NODES);
    for (holds, feature) in [
        (is_in_nodes, "O=system:nodes"),
        (csr.user.is_node(), "a node as its requester"),
        (
            csr.user.name == request.common_name,
            "its requester's name as its CN",
        ),
        (request.lifetime_seconds.is_some(), "a requested lifetime"),
        (dns_names.count() > 1, "several DNS names"),
    ] {
        if holds {
            features.insert(feature.to_owned());
        }
    }
    features
}
