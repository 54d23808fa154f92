//! Requests that look harmless and are not, and requests that look harmful and are a platform's own.

use serde_json::{Value, json};

use super::{NODE_A, finding};
use crate::support::{REQUESTS, Ran, eventually, plane};
use crate::who_can::scene::{CLIENT, KUBELET_CLIENT, RBAC, SERVING, Scene, Wish};

/// Such as `unsafe claims-taken-names`.
fn approval(ran: &Ran, name: &str) -> String {
    let approval = &finding(ran, name)["approval"];
    format!("{} {}", approval["verdict"], approval["cause"]).replace('"', "")
}

#[test]
fn a_node_checks_out_only_for_names_that_are_its_own() {
    let scene = Scene::new(plane().start().unwrap());
    let endpoints = json!({"metadata": {"name": "kubernetes"}, "subsets": [{"addresses": [{"ip": "192.0.2.200"}], "ports": [{"port": 443}]}]});
    let create = |resource: &str, object: &Value| {
        let path = format!("/api/v1/namespaces/default/{resource}");
        eventually(|| scene.admin.call("POST", &path, object).ok())
    };
    create("endpoints", &endpoints);
    let spec =
        json!({"clusterIP": "10.96.0.77", "externalIPs": ["192.0.2.77"], "ports": [{"port": 443}]});
    create(
        "services",
        &json!({"metadata": {"name": "vault"}, "spec": spec}),
    );
    let claims = [
        ("192.0.2.1", "checks-out nodes-own"),
        ("a.internal", "checks-out nodes-own"),
        ("ip-192-0-2-1.ec2.internal", "checks-out nodes-own"),
        ("192.0.2.200", "unsafe claims-taken-names"),
        ("10.96.0.77", "unsafe claims-taken-names"),
        ("vault", "unsafe claims-taken-names"),
        ("vault.default", "unsafe claims-taken-names"),
        ("192.0.2.77", "unverified node-lists-unrelated-names"),
        ("bank.invalid", "unverified node-lists-unrelated-names"),
    ];
    scene.node("a", &claims.map(|(host, _)| host));
    for (host, _) in claims {
        scene.file(NODE_A, host, SERVING, &format!("system:node:a {host}"));
    }
    let ran = scene.run("explain --format json").exits(0);
    for (host, expected) in claims {
        assert_eq!(approval(&ran, host), expected, "{host}");
    }

    let rule = |groups: &[&str], resources: &[&str]| json!({"apiGroups": groups, "resources": resources, "verbs": ["get", "list"]});
    let rules = [
        rule(
            &["certificates.k8s.io", "rbac.authorization.k8s.io"],
            &["*"],
        ),
        rule(&[""], &["nodes"]),
    ];
    scene.admin.post(
        &format!("{RBAC}/clusterroles"),
        &json!({"metadata": {"name": "some"}, "rules": rules}),
    );
    scene.bind("some", "some", &["reader"]);
    let reader = scene.kubeconfig_of("reader");
    let ran = eventually(|| {
        Some(scene.desk.run_on(&reader, "explain --format json")).filter(|ran| ran.code == Some(0))
    });
    assert_eq!(approval(&ran, "192.0.2.1"), "unverified names-unknown");

    let mut request = json!({"metadata": {"name": "ca"}, "spec": Wish::new("issuers.cert-manager.io/default.ca", "hook").spec});
    request["metadata"]["annotations"] =
        json!({"experimental.cert-manager.io/request-is-ca": "true"});
    scene.admin.post(REQUESTS, &request);
    assert_eq!(
        approval(&scene.run("explain ca --format json"), "ca"),
        "unsafe asks-for-a-ca"
    );
}

#[test]
fn no_client_certificate_checks_out_where_it_would_pass_for_the_front_proxy() {
    let plane = plane()
        .apiserver_arg("--requestheader-client-ca-file={dir}/ca.crt")
        .apiserver_arg("--requestheader-username-headers=X-Remote-User");
    let scene = Scene::new(plane.start().unwrap());
    scene.grant("file", &["create csr"], &["mallory"]);
    scene.file("mallory", "own", CLIENT, "mallory");
    scene.file("root system:masters", "hire", CLIENT, "alice");
    let ran = scene.run("explain --format json").exits(0);
    assert_eq!(approval(&ran, "own"), "unsafe passes-for-the-front-proxy");
    assert_eq!(approval(&ran, "hire"), "unverified makes-an-administrator");
}

#[test]
fn a_platforms_own_request_is_named_with_its_approver() {
    let scene = Scene::new(plane().start().unwrap());
    let (kubelet, bootstrapper) = (
        "system:serviceaccount:liqo:virtual-kubelet",
        "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper",
    );
    scene.grant(
        "file",
        &["create csr"],
        &[
            "liqo/virtual-kubelet",
            "openshift-machine-config-operator/node-bootstrapper",
        ],
    );
    scene.bind("network", "view", &["@system:multus", "@system:ovn-nodes"]);
    scene.node("a", &["192.0.2.1"]);
    let status = json!({"addresses": [{"type": "InternalIP", "address": "192.0.2.9"}]});
    let metadata = json!({"name": "virtual", "labels": {"type": "virtual-kubelet"}});
    scene.admin.post(
        "/api/v1/nodes",
        &json!({"metadata": metadata, "status": status}),
    );
    let requests = [
        (
            "multus",
            NODE_A,
            CLIENT,
            "system:multus:a O=system:multus",
            "unverified network-identity",
            "network-node-identity",
        ),
        (
            "ovn",
            NODE_A,
            CLIENT,
            "system:ovn-node:a O=system:ovn-nodes",
            "unverified network-identity",
            "network-node-identity",
        ),
        (
            "neighbours",
            NODE_A,
            CLIENT,
            "system:ovn-node:b O=system:ovn-nodes",
            "unsafe gains-rights",
            "Do not approve",
        ),
        (
            "virtual",
            kubelet,
            SERVING,
            "system:node:virtual 192.0.2.9",
            "unverified virtual-kubelet",
            "",
        ),
        (
            "greedy",
            kubelet,
            SERVING,
            "system:node:virtual 192.0.2.1",
            "unsafe claims-taken-names",
            "Do not approve",
        ),
        (
            "real",
            kubelet,
            SERVING,
            "system:node:a 192.0.2.9",
            "unsafe claims-taken-names",
            "Do not approve",
        ),
        (
            "joins",
            bootstrapper,
            KUBELET_CLIENT,
            "system:node:new",
            "unverified new-node",
            "openshift-cluster-machine-approver",
        ),
    ];
    for (name, who, signer, names, ..) in requests {
        scene.file(who, name, signer, names);
    }
    let ran = scene
        .run("explain --format json --distribution openshift")
        .exits(0);
    for (name, .., expected, fix) in requests {
        assert_eq!(approval(&ran, name), expected, "{name}");
        assert!(
            finding(&ran, name)["fix"].as_str().unwrap().contains(fix),
            "{name}"
        );
    }
    let on_eks = scene
        .run("explain virtual --distribution eks")
        .exits(0)
        .says("virtual node");
    assert!(
        !on_eks.stdout.contains("aws-auth") && !on_eks.stdout.contains("UNSAFE"),
        "{}",
        on_eks.stdout
    );
}
