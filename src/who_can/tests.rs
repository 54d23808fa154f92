//! What RBAC alone decides. `tests/e2e/who_can.rs` walks the paths on real servers.

use std::collections::BTreeSet;

use strum::VariantNames;

use super::*;
use crate::access::Access;
use crate::access::tests::rbac_of;
use crate::causes::tests::random_facts;
use crate::causes::topics::who_can::{HIDDEN_PATH, HiddenPath};
use crate::model::{Kubectl, Minor};
use crate::suite::Catalog;

const CREATE: &str = "create certificatesigningrequests";
const APPROVAL: &str = "update certificatesigningrequests/approval";
const APPROVE: &str = "approve signers kubernetes.io/kube-apiserver-client";
const JOIN: &str = "create certificatesigningrequests/nodeclient";
const RENEW: &str = "create certificatesigningrequests/selfnodeclient";

/// The grants are as for [`rbac_of`].
fn report_with(baseline: &Baseline, version: u32, grants: &[(&str, &str)]) -> PathReport {
    let rbac = rbac_of(grants);
    let access = Access::new(Some(&rbac));
    let search = Search::new(&rbac, &access, Minor(version), &[]);
    let setting = Setting {
        catalog: Catalog::built_in(),
        distribution: "upstream",
        kubectl: &Kubectl::default(),
        other_authorizer: None,
        nodes_are_restricted: None,
    };
    assess(&search, &access, &setting, baseline.for_target(""))
}

fn report_for(version: u32, grants: &[(&str, &str)]) -> PathReport {
    report_with(&Baseline::default(), version, grants)
}

fn unexpected(report: &PathReport) -> Vec<String> {
    let line = |path: &PathDetails| {
        let signer = path.signer.trim_start_matches("kubernetes.io/");
        let split = if path.split { " split" } else { "" };
        format!("{} {} {signer}{split}", path.holder.name, path.kind)
    };
    report
        .assessment
        .faults()
        .map(|finding| line(&finding.details))
        .collect()
}

#[track_caller]
fn finds(grants: &[(&str, &str)], expected: &[&str]) {
    assert_eq!(unexpected(&report_for(34, grants)), expected);
}

#[test]
fn only_a_name_or_its_domain_matches_a_signer() {
    let with = |rule| [("a", CREATE), ("a", APPROVAL), ("a", rule)];
    for useless in [
        "approve signers *",
        "approve signers */*",
        "approve signers kubernetes.io/kube-*",
        "approve signers kubernetes.io/legacy-unknown",
    ] {
        finds(&with(useless), &[]);
    }
    finds(&with("approve signers a.io/*"), &["a approve a.io/*"]);
    let built_in = [
        "a approve kube-apiserver-client",
        "a approve kube-apiserver-client-kubelet",
        "a approve kubelet-serving",
    ];
    finds(&with("approve signers kubernetes.io/*"), &built_in);
    let with_others = [&built_in[..], &["a approve *"]].concat();
    finds(&with("* signers"), &with_others);
}

#[test]
fn older_versions_ask_less_and_sign_more() {
    let grants = [("a", CREATE), ("a", APPROVAL)];
    assert_eq!(unexpected(&report_for(17, &grants)), ["a approve *"]);
    assert!(unexpected(&report_for(18, &grants)).is_empty());
    let legacy = ("a", "approve signers kubernetes.io/legacy-unknown");
    let report = report_for(21, &[grants[0], grants[1], legacy]);
    assert_eq!(unexpected(&report), ["a approve legacy-unknown"]);
    assert!(
        report.assessment.findings[0]
            .cause
            .meaning
            .contains("system:masters")
    );
}

#[test]
fn a_path_that_a_group_has_is_not_repeated_for_its_members() {
    let everyone = "@system:authenticated";
    finds(
        &[(everyone, CREATE), (everyone, JOIN), ("a", CREATE)],
        &["system:authenticated nodeclient kube-apiserver-client-kubelet"],
    );
    finds(
        &[(everyone, JOIN), ("a", CREATE)],
        // The Node authorizer lets nodes create requests too.
        &[
            "system:nodes nodeclient kube-apiserver-client-kubelet",
            "a nodeclient kube-apiserver-client-kubelet",
        ],
    );
}

#[test]
fn a_path_is_split_only_where_one_person_could_be_all_of_its_subjects() {
    let split = |name| format!("{name} approve kube-apiserver-client split");
    let over =
        |create, approval, approve| [(create, CREATE), (approval, APPROVAL), (approve, APPROVE)];
    finds(&over("@x", "@y", "@z"), &[&split("z")]);
    finds(&over("@x", "a", "a"), &[&split("a")]);
    finds(&over("a", "a", "@z"), &[&split("z")]);
    finds(&over("a", "b", "@z"), &[]);
    finds(&over("a", "b", "b"), &[]);
    finds(&over("@system:bootstrappers", "a", "a"), &[]);
    let account = "system:serviceaccount:n:a";
    finds(&over("@x", account, account), &[]);
}

#[test]
fn kubelets_are_stock_on_their_own_paths_alone() {
    let (nodes, tokens) = ("@system:nodes", "@system:bootstrappers:x");
    finds(&[(tokens, CREATE), (tokens, JOIN), (nodes, RENEW)], &[]);
    finds(
        &[(nodes, APPROVAL), (nodes, APPROVE)],
        &["system:nodes approve kube-apiserver-client"],
    );
    finds(&[("a", CREATE), ("a", RENEW)], &[]);
}

#[test]
fn an_administrator_is_expected_unless_everyone_is_one() {
    let report = report_for(34, &[("a", "* *"), ("a", CREATE), ("a", JOIN)]);
    assert!(report.assessment.findings.is_empty() && report.administrators.len() == 2);
    let report = report_for(34, &[("@system:serviceaccounts", "* *")]);
    assert_eq!(unexpected(&report).len(), 7);
}

#[test]
fn a_baseline_does_not_accept_a_path_that_has_grown() {
    let judged = |then: &[(&str, &str)], now: &[(&str, &str)]| {
        let paths = report_for(34, then).assessment.findings;
        let file = serde_json::json!({ "clusters": [{ "paths": paths }] });
        let report = report_with(&Baseline::from_json(&file.to_string()).unwrap(), 34, now);
        (unexpected(&report).len(), report.stale.len())
    };
    let (whole, split) = ([("a", JOIN), ("a", CREATE)], [("a", JOIN), ("@x", CREATE)]);
    assert_eq!(judged(&whole, &whole), (0, 0));
    assert_eq!(judged(&whole, &split), (0, 0));
    assert_eq!(judged(&whole, &[]), (0, 1));
    assert_eq!(judged(&split, &whole), (1, 0));
    assert_eq!(judged(&whole[..1], &whole), (1, 0));
}

#[test]
fn a_finding_does_not_repeat_all_that_is_bound_to_everyone() {
    let users: Vec<_> = (0..500).map(|number| format!("user-{number}")).collect();
    let mut grants = vec![("@system:authenticated", CREATE); 500];
    grants.extend(users.iter().map(|user| (user.as_str(), JOIN)));
    grants.extend([("user-0", JOIN); 20]);
    let report = report_for(34, &grants);
    assert_eq!(unexpected(&report).len(), 500);
    for finding in &report.assessment.findings {
        let create = &finding.details.steps[0];
        assert!(create.bindings.len() == 10 && create.more_bindings);
    }
    // Every binding that has to go is still named.
    assert_eq!(report.assessment.findings[0].commands.len(), 21);
}

#[test]
fn every_reason_for_a_missed_path_can_be_given() {
    let facts = random_facts(&HIDDEN_PATH, &["text"]).take(100);
    let gaps = facts.flat_map(|facts| assess::gaps(&facts));
    let given: BTreeSet<&str> = gaps.map(|(id, _)| id.into()).collect();
    assert_eq!(given, HiddenPath::VARIANTS.iter().copied().collect());
}
