//! What typed facts alone decide. `tests/e2e/explain.rs` gathers the facts from real servers.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use strum::VariantNames;

use super::*;
use crate::access::tests::rbac_of;
use crate::causes::tests::random_facts;
use crate::causes::topics::explain::{
    APPROVAL, ISSUED, PENDING, POD_REQUEST, RequesterKind, UNREAD,
};
use crate::model::existing::{Existing, PodCertificates, Snapshot};
use crate::model::rbac::User;
use crate::model::{Api, Minor, Outcome, Request, signer};
use crate::suite::Catalog;

#[track_caller]
fn assert_every_id<Id: VariantNames + Into<&'static str>>(picked: impl Iterator<Item = Id>) {
    let picked: BTreeSet<&str> = picked.map(Into::into).collect();
    assert_eq!(picked, Id::VARIANTS.iter().copied().collect());
}

#[test]
fn every_cause_that_rust_picks_can_be_picked() {
    let approvals = random_facts(&APPROVAL, &["text"]).take(2000);
    // Nearly all random facts are unsafe, so each is tried again without the commonest harms.
    assert_every_id(approvals.flat_map(|mut facts| {
        let mut reasons = vec![verdict::decide(&facts).1];
        (facts.readable, facts.is_misnamed_eks_kubelet) = (true, false);
        (facts.gains_rights, facts.is_ca, facts.taken_names) = (false, false, None);
        reasons.push(verdict::decide(&facts).1);
        (facts.joins, facts.becomes_administrator, facts.rights_known) = (false, false, true);
        facts.unlisted_names = None;
        reasons.push(verdict::decide(&facts).1);
        reasons
    }));
    let pending = random_facts(&PENDING, &["text"]).take(300);
    assert_every_id(pending.flat_map(|facts| diagnose::pick_clues(&facts)));
    assert_every_id(signer::BUILT_IN.into_iter().map(diagnose::signer_off));
    let conditions = ["UnsupportedKeyType", "InvalidUnverifiedUserAnnotations"];
    let pods = random_facts(&POD_REQUEST, &conditions).take(300);
    assert_every_id(pods.map(|facts| pods::pick_cause(&facts).0));
    let unread = random_facts(&UNREAD, &[]).take(300);
    assert_every_id(
        unread
            .flat_map(|facts| assess::pick_unread(&facts))
            .map(|(id, _)| id),
    );

    let purposes = [Some("client"), Some("serving"), None].into_iter().cycle();
    let issued = random_facts(&ISSUED, &["text"]).take(2000).zip(purposes);
    assert_every_id(issued.flat_map(|(mut facts, purpose)| {
        let mut causes = certificate::pick_causes(&facts, purpose);
        (facts.certificate.expired, facts.certificate.early) = (None, None);
        causes.extend(certificate::pick_causes(&facts, purpose));
        causes.into_iter().map(|(id, _)| id)
    }));
}

#[test]
fn nothing_checks_out_without_every_proof() {
    let mut checked_out = 0;
    for (index, mut facts) in random_facts(&APPROVAL, &["text"]).take(6000).enumerate() {
        // Each of these facts stays random in one request of seven, and is harmless in the others.
        let stays_random = |number| index % 7 == number;
        facts.readable |= !stays_random(0);
        facts.has_plain_name |= !stays_random(1);
        facts.rights_known |= !stays_random(2);
        facts.gains_rights &= stays_random(3);
        facts.is_ca &= stays_random(4);
        facts.becomes_administrator &= stays_random(5);
        facts.taken_names.take_if(|_| !stays_random(6));
        if verdict::decide(&facts).0.checks_out() {
            checked_out += 1;
            assert!(facts.readable && facts.has_plain_name && facts.rights_known);
            assert!(!facts.gains_rights && !facts.is_ca && !facts.becomes_administrator);
            assert!(facts.taken_names.is_none() && (facts.nodes_known || !facts.serves));
            let is_requesters = facts.cn_is_requester && !facts.claims_identity;
            assert!(is_requesters || facts.requester == RequesterKind::Administrator);
        }
    }
    assert!(checked_out > 50, "{checked_out}");
}

/// How long it takes to explain 300 requests for a group that has this many bindings.
fn time_with_bindings(bindings: usize) -> Duration {
    let csr = |number: usize| Existing {
        name: format!("csr-{number}"),
        user: User::new(&format!("user-{number}"), &["staff".to_owned()]),
        request: Request {
            common_name: format!("user-{number}"),
            organizations: vec!["ops".to_owned()],
            ..Request::new(Api::V1, signer::CLIENT, &["client auth"])
        },
        ambiguity: None,
        outcome: Outcome::Pending,
        waited: 60,
        by_approver: false,
        condition: None,
        events: Vec::new(),
        issued: None,
    };
    let grants = [("@ops", "get pods"), ("@staff", "get pods")].repeat(bindings);
    let snapshot = Snapshot {
        requests: (0..300).map(csr).collect(),
        rbac: Some(rbac_of(&grants)),
        ..Snapshot::default()
    };
    let options = Options {
        catalog: Catalog::built_in(),
        distribution: "upstream",
        version: Minor(34),
        api_groups: &[],
        stall_after: 10,
        names: &BTreeSet::new(),
    };
    let started = Instant::now();
    let view = ClusterView::new(&snapshot, options);
    assert_eq!(wanted_reviews(&view).questions().count(), 300);
    let explanation = explain(&view, &PodCertificates::default());
    assert_eq!(explanation.assessment.faults().count(), 300);
    started.elapsed()
}

#[test]
fn the_time_for_a_request_does_not_grow_with_the_bindings_of_its_groups() {
    // Scanning the bindings for each request would take about a hundred times as long.
    let is_flat = || time_with_bindings(5000) < 5 * time_with_bindings(10);
    assert!(is_flat() || is_flat() || is_flat());
}
