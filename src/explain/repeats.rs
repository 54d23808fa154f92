//! A requester that files the same request again and again.

use std::collections::{BTreeMap, BTreeSet};

use super::finding::{Details, weighted};
use super::view::ClusterView;
use crate::assessment::{Finding, Severity, Subject};
use crate::causes::Facts;
use crate::causes::topics::explain::{REPEATED, RepeatedFacts};
use crate::model::words::shorten;
use crate::model::{Outcome, RequestKind};

/// Open Cluster Management's agents stop asking at about this many.
const TOO_MANY: usize = 10;

/// One finding, about the request that is repeated most.
pub(super) fn finding(view: &ClusterView) -> Option<Finding<Details>> {
    let mut equal = BTreeMap::<_, Vec<_>>::new();
    for csr in &view.snapshot.requests {
        let request = &csr.request;
        let contents = (
            request.signer(),
            &request.common_name,
            &request.organizations,
            &request.sans,
            request.usages(),
        );
        equal
            .entry((&csr.user.name, contents))
            .or_default()
            .push(csr);
    }
    equal.retain(|_, requests| requests.len() >= TOO_MANY);
    let requesters: BTreeSet<_> = equal.keys().map(|(requester, _)| requester).collect();
    let most = equal.values().max_by_key(|requests| requests.len())?;
    let facts = Facts::new(RepeatedFacts {
        requester: shorten(&most[0].user.name, 200),
        common_name: shorten(&most[0].request.common_name, 200),
        count: most.len(),
        issued: most.iter().all(|csr| csr.outcome == Outcome::Issued),
        others: Some(requesters.len() - 1).filter(|others| *others > 0),
    });
    let cause = view.causes().choose(&REPEATED, &facts);
    Some(Finding {
        severity: weighted(Severity::Warning, &cause),
        cause,
        subject: Subject::Objects {
            kind: RequestKind::CertificateSigningRequest,
            names: most.iter().map(|csr| csr.name.clone()).collect(),
        },
        commands: Vec::new(),
        details: Details::Cluster,
    })
}
