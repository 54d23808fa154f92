//! Findings about PodCertificateRequests and ClusterTrustBundles.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::finding::{Details, Requests, quotes, weighted};
use super::view::ClusterView;
use crate::assessment::{Finding, Severity, Subject};
use crate::causes::topics::explain::{
    POD_REQUEST, PodRequestCause, PodRequestFacts, RequestState, TRUST_BUNDLE, TrustBundleCause,
    TrustBundleFacts,
};
use crate::causes::{Cause, Facts, Span};
use crate::model::existing::{PodCertificates, PodRequest, TrustBundle};
use crate::model::{Outcome, RequestKind, words};

/// The findings about the objects that were named or, if none was, about those that are amiss.
/// Each request that was asked about is added to `counts`.
pub(super) fn findings(
    objects: &PodCertificates,
    view: &ClusterView,
    counts: &mut BTreeMap<RequestState, usize>,
) -> Vec<Finding<Details>> {
    let is_asked_about =
        |name: &str| !view.is_by_name() || view.options.named.requests.contains(name);
    let answered = objects
        .requests
        .iter()
        .filter(|request| request.outcome != Outcome::Stalled);
    let answering_signers: HashSet<_> = answered.map(|request| &request.signer).collect();
    let signers_with_bundles: HashSet<_> = objects
        .bundles
        .iter()
        .map(|bundle| &bundle.signer)
        .collect();

    let mut groups = BTreeMap::new();
    for request in objects
        .requests
        .iter()
        .filter(|request| is_asked_about(&request.name))
    {
        let state = match request.outcome {
            Outcome::Issued => RequestState::Issued,
            Outcome::Denied => RequestState::Denied,
            Outcome::Failed => RequestState::Failed,
            _ if request.waited < view.options.stall_after => RequestState::Approved,
            _ => RequestState::Stalled,
        };
        *counts.entry(state).or_default() += 1;
        if state == RequestState::Issued && !view.is_by_name() {
            continue;
        }
        let facts = Facts::new(PodRequestFacts {
            signer: request.signer.clone(),
            state,
            condition: request.reason.clone(),
            answering: answering_signers.contains(&request.signer),
            bundles_known: !objects.lacks_bundles,
            has_bundle: signers_with_bundles.contains(&request.signer),
            trusted: request.is_trusted == Some(true),
        });
        let (id, severity) = pick_cause(&facts);
        let cause = view.causes().named(&POD_REQUEST, id, &facts);
        let group = groups.entry((state, &request.signer, cause.id.clone()));
        let (_, _, members) = group.or_insert((cause, severity, Vec::new()));
        members.push(request);
    }

    let mut findings = Vec::new();
    for ((state, ..), (cause, severity, members)) in groups {
        findings.push(request_finding(state, cause, severity, members));
    }
    let bundles = objects
        .bundles
        .iter()
        .filter(|bundle| is_asked_about(&bundle.name));
    findings.extend(bundles.filter_map(|bundle| bundle_finding(bundle, view)));
    findings
}

pub(super) fn pick_cause(facts: &PodRequestFacts) -> (PodRequestCause, Severity) {
    use PodRequestCause::*;
    use Severity::{Fault, Information};

    match facts.state {
        RequestState::Pending | RequestState::Approved => (PodRequestYoung, Information),
        RequestState::Stalled if facts.answering => (SignerIgnoresSome, Fault),
        RequestState::Stalled => (SignerAbsent, Fault),
        RequestState::Denied | RequestState::Failed => match facts.condition.as_deref() {
            Some("UnsupportedKeyType") => (PodKeyTypeUnsupported, Fault),
            Some("InvalidUnverifiedUserAnnotations") => (PodAnnotationsInvalid, Fault),
            _ => (PodRequestRefused, Fault),
        },
        RequestState::Issued if facts.trusted => (PodCertificateTrusted, Information),
        RequestState::Issued if facts.bundles_known && facts.has_bundle => {
            (OutsideSignersCa, Fault)
        }
        RequestState::Issued => (PodCertificateTrustUnknown, Information),
    }
}

fn request_finding(
    state: RequestState,
    cause: Cause,
    severity: Severity,
    mut members: Vec<&PodRequest>,
) -> Finding<Details> {
    members.sort_by_key(|request| (Reverse(request.waited), &request.name));
    let (kind, oldest) = (RequestKind::PodCertificateRequest, members[0]);
    let pods: BTreeSet<_> = members.iter().map(|request| &request.pod).collect();
    let conditions = members.iter().filter_map(|request| {
        let condition = format!("{}: {}", request.reason.as_ref()?, request.message);
        Some(condition.trim_end_matches([':', ' ']).to_owned())
    });
    Finding {
        severity: weighted(severity, &cause),
        cause,
        subject: Subject::Objects {
            kind,
            names: members.iter().map(|request| request.name.clone()).collect(),
        },
        commands: Vec::new(),
        details: Details::from(Requests {
            count: members.len(),
            oldest_seconds: oldest.waited,
            requesters: pods.len(),
            requester: oldest.pod.clone(),
            conditions: quotes(conditions),
            ..Requests::new(kind, state, &oldest.signer)
        }),
    }
}

/// A bundle that is still valid has a finding only if it was named.
fn bundle_finding(bundle: &TrustBundle, view: &ClusterView) -> Option<Finding<Details>> {
    let seconds_left = bundle
        .expires
        .map_or(0, |expires| expires - view.snapshot.now);
    let (id, state, severity) = if seconds_left <= 0 {
        (
            TrustBundleCause::TrustBundleExpired,
            RequestState::Failed,
            Severity::Fault,
        )
    } else if view.is_by_name() {
        (
            TrustBundleCause::TrustBundleValid,
            RequestState::Issued,
            Severity::Information,
        )
    } else {
        return None;
    };
    let facts = Facts::new(TrustBundleFacts {
        expired: seconds_left <= 0,
        span: Span(seconds_left.abs()),
        anchors: words::count(bundle.anchors.len(), "certificate"),
    });
    let (kind, cause) = (
        RequestKind::ClusterTrustBundle,
        view.causes().named(&TRUST_BUNDLE, id, &facts),
    );
    Some(Finding {
        severity: weighted(severity, &cause),
        cause,
        subject: Subject::Objects {
            kind,
            names: vec![bundle.name.clone()],
        },
        commands: Vec::new(),
        details: Details::from(Requests::new(kind, state, &bundle.signer)),
    })
}
