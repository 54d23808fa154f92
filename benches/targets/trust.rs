//! `trust` on a large cluster, against kubectl listing the same objects. It needs kubectl.

use std::net::TcpListener;

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use serde_json::json;

use crate::Table;
use crate::api::Api;
use crate::program::{Desk, naming, plane};
use crate::reading::{compare, side_by_side};

/// Every kubelet and webhook is a port on loopback that never answers.
pub fn large(table: &mut Table) {
    let cluster = plane("1.34").start().unwrap();
    let admin = Api::new(cluster.kubeconfig());
    let silent: Vec<_> = (0..200)
        .map(|_| TcpListener::bind("127.0.0.1:0").unwrap())
        .collect();
    let port = |number: usize| silent[number % silent.len()].local_addr().unwrap().port();
    side_by_side(5000, |number| {
        let status = json!({
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": port(number)}},
        });
        admin.post(
            "/api/v1/nodes",
            &json!({"metadata": {"name": format!("node-{number}")}, "status": status}),
        );
    });
    side_by_side(200, |number| {
        let mut ca = CertificateParams::default();
        ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let ca = ca.self_signed(&KeyPair::generate().unwrap()).unwrap().pem();
        let webhook = json!({
            "name": format!("hook-{number}.example.com"), "sideEffects": "None", "admissionReviewVersions": ["v1"],
            "clientConfig": {"url": format!("https://127.0.0.1:{}", port(number)), "caBundle": BASE64_STANDARD.encode(ca)},
        });
        let path = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
        admin.post(
            path,
            &json!({"metadata": {"name": format!("hook-{number}")}, "webhooks": [webhook]}),
        );
    });
    compare(
        table,
        &cluster,
        "trust",
        0,
        "nodes,validatingwebhookconfigurations",
        "5,000 nodes and 200 webhooks",
    );

    let desk = Desk::new();
    let run = desk.run(
        &format!("trust --connect {}", naming(cluster.kubeconfig())),
        &[0],
    );
    let text = std::fs::read_to_string(desk.path("stdout")).unwrap();
    assert!(
        text.contains("kubelets: A handshake was tried with "),
        "{text}"
    );
    table.at_most(
        "With `--connect`, where none answers",
        run.seconds,
        30.0,
        " s",
    );
    table.memory("Its peak memory", &run, 256.0);
}
