//! What typed facts alone decide. `tests/e2e/explain.rs` gathers the facts from real servers.

use std::collections::BTreeSet;

use strum::VariantNames;

use super::*;
use crate::causes::tests::random_facts;
use crate::causes::topics::explain::{
    APPROVAL, ISSUED, PENDING, POD_REQUEST, RequesterKind, UNREAD,
};
use crate::model::signer;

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
        (facts.platform, facts.front_proxy) = (None, facts.front_proxy.map(|_| false));
        (facts.joins, facts.becomes_administrator, facts.rights_known) = (false, false, true);
        facts.unlisted_names = None;
        reasons.push(verdict::decide(&facts).1);
        (facts.doubtful_names, facts.names_known) = (None, true);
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
        facts.platform = None;
        facts.doubtful_names.take_if(|_| !stays_random(1));
        if !stays_random(0) {
            facts.front_proxy = Some(false);
        }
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
            assert!(facts.taken_names.is_none() && (facts.names_known || !facts.serves));
            assert!(facts.front_proxy == Some(false) && facts.doubtful_names.is_none());
            let is_requesters = facts.cn_is_requester && !facts.claims_identity;
            assert!(is_requesters || facts.requester == RequesterKind::Administrator);
        }
    }
    assert!(checked_out > 50, "{checked_out}");
}
