//! The commands that only read, against kubectl listing the same objects. It needs kubectl.

use std::process::{Command, Stdio};
use std::time::Instant;

use base64::prelude::{BASE64_STANDARD, Engine};
use csrprobe::harness::LocalCluster;
use rcgen::{CertificateParams, DnType, KeyPair, PKCS_ECDSA_P256_SHA256};
use serde_json::{Value, json};

use crate::Table;
use crate::api::{Api, REQUESTS};
use crate::program::{Desk, naming, plane};

const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";
const ROUNDS: usize = 5;

/// 100 nodes wait for their serving certificates, and every tenth request is for a different user.
pub fn explain(table: &mut Table) {
    let cluster = plane("1.34").start().unwrap();
    let (admin, key) = (
        Api::new(cluster.kubeconfig()),
        KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).unwrap(),
    );
    let request = |signer: &str, user: &str, sans: &[String]| {
        let mut params = CertificateParams::new(sans).unwrap();
        params.distinguished_name.push(DnType::CommonName, user);
        let group = if sans.is_empty() {
            "devs"
        } else {
            "system:nodes"
        };
        params
            .distinguished_name
            .push(DnType::OrganizationName, group);
        let pem = params.serialize_request(&key).unwrap().pem().unwrap();
        let usage = if sans.is_empty() {
            "client auth"
        } else {
            "server auth"
        };
        json!({"metadata": {"generateName": "request-number-"}, "spec": {
            "request": BASE64_STANDARD.encode(pem), "signerName": format!("kubernetes.io/{signer}"),
            "usages": ["digital signature", usage],
        }})
    };
    side_by_side(100, |number| {
        let (name, address) = (format!("node-{number}"), format!("192.0.2.{number}"));
        let status = json!({"addresses": [{"type": "InternalIP", "address": address}]});
        admin.post(
            "/api/v1/nodes",
            &json!({"metadata": {"name": name}, "status": status}),
        );
        let user = format!("system:node:{name}");
        let node = Api::acting_as(cluster.kubeconfig(), &user, "system:nodes");
        let serving = request("kubelet-serving", &user, &[name, address]);
        (0..90).for_each(|_| drop(node.post(REQUESTS, &serving)));
        for user in (0..10).map(|index| format!("user-{number}-{index}")) {
            admin.post(REQUESTS, &request("kube-apiserver-client", &user, &[]));
        }
    });
    compare(table, &cluster, "explain", 0, "csr", "10,000 requests");
}

/// Each binding has a subject of its own, and every fiftieth gives a path.
pub fn who_can(table: &mut Table) {
    let cluster = plane("1.34").start().unwrap();
    let admin = Api::new(cluster.kubeconfig());
    let rule = json!({"apiGroups": ["certificates.k8s.io"], "resources": ["*"], "verbs": ["*"]});
    let role: Value = json!({"metadata": {"name": "certifier"}, "rules": [rule]});
    admin.post(&format!("{RBAC}/clusterroles"), &role);
    side_by_side(5000, |number| {
        let role = match number % 50 {
            0 => "certifier",
            1..10 => "system:node-bootstrapper",
            _ => "view",
        };
        let kind = ["User", "Group", "User"][number % 3];
        let binding = json!({
            "metadata": {"name": format!("binding-{number}")},
            "roleRef": {"kind": "ClusterRole", "name": role},
            "subjects": [{"kind": kind, "name": format!("subject-{number}")}],
        });
        admin.post(&format!("{RBAC}/clusterrolebindings"), &binding);
    });
    compare(
        table,
        &cluster,
        "who-can",
        1,
        "clusterrolebindings",
        "5,000 bindings",
    );
}

/// Requests for a group that has many RoleBindings, and many subjects beside many bindings of
/// `system:authenticated`: first 400 requests and 200 of each binding, and then ten times as many.
pub fn growth(table: &mut Table) {
    let cluster = plane("1.34").start().unwrap();
    let (admin, desk) = (Api::new(cluster.kubeconfig()), Desk::new());
    let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).unwrap();
    let bind = |path: &str, role: &str, kind: &str, name: &str| {
        let binding = json!({
            "metadata": {"generateName": "binding-number-"}, "roleRef": {"kind": "ClusterRole", "name": role},
            "subjects": [{"kind": kind, "name": name}],
        });
        admin.post(&format!("{RBAC}/{path}"), &binding);
    };
    let add = |number: usize| {
        let joins = "system:certificates.k8s.io:certificatesigningrequests:nodeclient";
        bind("namespaces/default/rolebindings", "view", "Group", "devs");
        bind(
            "clusterrolebindings",
            "system:node-bootstrapper",
            "Group",
            "system:authenticated",
        );
        bind(
            "clusterrolebindings",
            joins,
            "User",
            &format!("user-{number}"),
        );
        for user in ["a", "b"] {
            let mut params = CertificateParams::default();
            params
                .distinguished_name
                .push(DnType::CommonName, format!("{user}-{number}"));
            params
                .distinguished_name
                .push(DnType::OrganizationName, "devs");
            let pem = params.serialize_request(&key).unwrap().pem().unwrap();
            let spec = json!({
                "request": BASE64_STANDARD.encode(pem), "usages": ["client auth"],
                "signerName": "kubernetes.io/kube-apiserver-client",
            });
            admin.post(
                REQUESTS,
                &json!({"metadata": {"generateName": "request-number-"}, "spec": spec}),
            );
        }
    };
    let measure = || {
        ["explain", "who-can"].map(|command| {
            let line = format!("{command} {}", naming(cluster.kubeconfig()));
            let runs = (0..ROUNDS).map(|_| desk.run(&line, &[0, 1]));
            (
                command,
                runs.min_by(|a, b| a.seconds.total_cmp(&b.seconds)).unwrap(),
            )
        })
    };
    side_by_side(200, add);
    let small = measure();
    side_by_side(1800, |number| add(200 + number));
    for ((command, small), (_, large)) in small.into_iter().zip(measure()) {
        let figure = format!(
            "`{command}` at ten times the size: {:.2} s against {:.2} s",
            large.seconds, small.seconds
        );
        table.at_most(&figure, large.seconds / small.seconds, 12.0, "×");
        let [small, large] = [small, large].map(|run| run.megabytes.unwrap());
        let figure = format!("its memory: {large:.0} MB against {small:.0} MB");
        table.at_most(&figure, large / small, 10.0, "×");
    }
}

pub fn side_by_side(count: usize, work: impl Fn(usize) + Sync) {
    std::thread::scope(|scope| {
        for first in 0..8 {
            let work = &work;
            scope.spawn(move || (first..count).step_by(8).for_each(work));
        }
    });
}

/// The medians of runs that take turns.
pub fn compare(
    table: &mut Table,
    cluster: &LocalCluster,
    command: &str,
    code: i32,
    resource: &str,
    what: &str,
) {
    let (desk, mut ours, mut theirs) = (Desk::new(), Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let mut kubectl = Command::new("kubectl");
        kubectl
            .args(["get", resource, "--kubeconfig"])
            .arg(cluster.kubeconfig());
        kubectl
            .arg("--cache-dir")
            .arg(desk.path("cache"))
            .stdout(Stdio::null());
        let started = Instant::now();
        assert!(kubectl.status().unwrap().success());
        theirs.push(started.elapsed().as_secs_f64());
        ours.push(
            desk.run(
                &format!("{command} {}", naming(cluster.kubeconfig())),
                &[code],
            )
            .seconds,
        );
    }
    let [ours, theirs] = [ours, theirs].map(|mut all| {
        all.sort_by(f64::total_cmp);
        all[ROUNDS / 2]
    });
    let figure =
        format!("{what} in {ours:.2} s, against {theirs:.2} s for `kubectl get {resource}`");
    table.at_most(&figure, ours / theirs, 2.0, "×");
}
