use proptest::prelude::*;

use super::*;
use crate::model::Signals;
use crate::model::arbitrary::{request, seeded};
use crate::model::{Api, Login, Minor, Outcome, Request, signer};
use crate::suite::{Catalog, read_rules};

fn detected(fill: impl Fn(&mut Signals)) -> &'static str {
    let mut seen = Signals {
        version: vec!["v1.30.4".into()],
        ..Signals::default()
    };
    fill(&mut seen);
    detect(&Catalog::built_in().distributions, &seen)
}

#[test]
fn each_fact_comes_from_the_first_rule_that_states_it() {
    let text = r#"rule = [
        { since = "1.22", expect = { outcome = "stalled" }, reason = "new" },
        { expect = { outcome = "issued", login = "refused" }, reason = "any" },
    ]"#;
    let rules = read_rules("test".into(), text.into()).unwrap();
    let request = Request::new(Api::V1, signer::CLIENT, &["client auth"]);
    let at = |minor| MatchingRules::of(&rules, &request, Minor(minor));
    assert_eq!(at(21).outcome().unwrap().0, [Outcome::Issued]);
    assert_eq!(at(22).outcome().unwrap().0, [Outcome::Stalled]);
    assert_eq!(
        at(22).fact(|expect| expect.login).unwrap().0,
        Login::Refused
    );
}

#[test]
fn every_built_in_rule_says_why_and_cites_a_source() {
    let catalog = Catalog::built_in();
    let of_distributions = catalog
        .distributions
        .iter()
        .flat_map(|distribution| &distribution.rules);
    for rule in catalog.rules.iter().chain(of_distributions) {
        assert!(rule.reason.len() > 20, "{}", rule.name);
        assert!(
            rule.source
                .as_ref()
                .is_some_and(|source| source.starts_with("https://")),
            "{}",
            rule.name
        );
    }
}

#[test]
fn distributions_are_told_from_what_a_cluster_shows() {
    let version = |version: &'static str| detected(|seen| seen.version = vec![version.into()]);
    assert_eq!(version("v1.30.4"), "unrecognised");
    assert_eq!(version("v1.30.4+vendor.1"), "unrecognised");
    assert_eq!(version("v1.30.4-eks-a737599"), "eks");
    assert_eq!(version("v1.30.4-gke.1348000"), "gke");
    assert_eq!(version("v1.30.4+k3s1"), "k3s");
    assert_eq!(version("v1.30.4+rke2r1"), "rke2");
    assert_eq!(version("v1.30.4+k0s"), "k0s");
    assert_eq!(
        detected(|seen| seen.api_groups = vec!["apps.openshift.io".into()]),
        "openshift"
    );
    assert_eq!(
        detected(|seen| seen.provider_id = vec!["kind://docker/a/a-control-plane".into()]),
        "kind"
    );
    assert_eq!(
        detected(|seen| seen.provider_id = vec!["aws:///eu-west-1a/i-1".into()]),
        "unrecognised"
    );
    let ca = |name: &'static str| detected(|seen| seen.ca_names = vec![name.into()]);
    assert_eq!(
        (ca(Signals::OUR_CA), ca("kubernetes")),
        ("upstream", "unrecognised")
    );
}

#[test]
fn kubeadms_config_map_counts_only_where_nothing_is_built_on_it() {
    let with = |fill: fn(&mut Signals)| {
        detected(|seen| {
            seen.config_maps = vec!["kube-system/kubeadm-config".into()];
            fill(seen);
        })
    };
    assert_eq!(with(|_| {}), "kubeadm");
    assert_eq!(
        with(|seen| seen.provider_id = vec!["kind://docker/a/a".into()]),
        "kind"
    );
    assert_eq!(
        with(|seen| seen.ca_names = vec!["minikubeCA".into()]),
        "minikube"
    );
    assert_eq!(
        with(|seen| seen.version = vec!["v1.30.4+vmware.1".into()]),
        "unrecognised"
    );
    // EKS Anywhere: Amazon's build of Kubernetes, set up by kubeadm.
    assert_eq!(
        with(|seen| seen.version = vec!["v1.30.4-eks-a737599".into()]),
        "unrecognised"
    );
}

#[test]
fn no_node_is_needed_for_the_distributions_that_run_without() {
    let microshift = |seen: &mut Signals| {
        seen.api_groups = vec!["route.openshift.io".into(), "security.openshift.io".into()];
        seen.config_maps = vec!["kube-public/microshift-version".into()];
    };
    assert_eq!(detected(microshift), "microshift");
    assert_eq!(
        detected(|seen| seen.api_groups = vec!["etcd.k0sproject.io".into()]),
        "k0s"
    );
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn patterns_agree_with_regular_expressions(pattern in "[ab*]{0,6}", text in "[ab]{0,6}") {
        let oracle = regex::Regex::new(&format!("^{}$", pattern.replace('*', ".*"))).unwrap();
        prop_assert_eq!(pattern::matches(&pattern, &text), oracle.is_match(&text));
    }

    #[test]
    fn upstream_has_an_outcome_for_every_request(request in request(), minor in OLDEST.0..=NEWEST.0) {
        prop_assert!(MatchingRules::of(&Catalog::built_in().rules, &request, Minor(minor)).outcome().is_some());
    }

    #[test]
    fn order_within_a_request_never_matters(request in request(), minor in OLDEST.0..=NEWEST.0) {
        let mut reversed = request.clone();
        reversed.usages.iter_mut().chain([&mut reversed.organizations, &mut reversed.sans]).for_each(|list| list.reverse());
        for rule in &Catalog::built_in().rules {
            prop_assert_eq!(rule.matches(&request, Minor(minor)), rule.matches(&reversed, Minor(minor)));
        }
    }

}
