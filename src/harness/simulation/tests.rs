//! What each simulation shows to a client.

use std::time::Duration;

use futures::{StreamExt, stream};

use super::Simulation;
use crate::harness::LocalCluster;
use crate::harness::test_support::{
    APP_SERVING, CLIENT, Client, KUBELET_CLIENT, KUBELET_SERVING, NODE, Purpose, USER, issued,
    plane,
};

const MARKER: &str = "/api/v1/namespaces/kube-public/configmaps/csrprobe-simulation";
const PODS_CA: &str = "/api/v1/namespaces/default/configmaps/kube-root-ca.crt";
const DAYS_45: Duration = Duration::from_hours(45 * 24);

async fn start(simulation: Simulation) -> (LocalCluster, Client) {
    let cluster = plane().simulate(simulation).start().unwrap();
    let admin = Client::admin(&cluster);
    assert_eq!(
        admin.get(MARKER).await["data"]["name"],
        simulation.to_string()
    );
    assert_eq!(admin.request_names().await, [""; 0]);
    (cluster, admin)
}

async fn pods_ca(admin: &Client) -> String {
    admin.get(PODS_CA).await["data"]["ca.crt"]
        .as_str()
        .unwrap()
        .into()
}

#[test]
fn names_round_trip_and_a_wrong_one_lists_them() {
    for &simulation in Simulation::ALL {
        assert_eq!(
            simulation.to_string().parse::<Simulation>().unwrap(),
            simulation
        );
    }
    let error = "gke".parse::<Simulation>().unwrap_err();
    assert!(
        error.is_usage() && error.to_string().contains("eks, split-ca"),
        "{error}"
    );
}

#[tokio::test]
async fn eks_signs_for_nodes_and_app_serving_only() {
    let (cluster, admin) = start(Simulation::Eks).await;
    let ca = pods_ca(&admin).await;
    let node = Client::with_certificate(&cluster, NODE.user, NODE.group);

    admin.approved("client", CLIENT, USER).await;
    admin.approved("pretender", KUBELET_SERVING, NODE).await;
    admin.create("unapproved", APP_SERVING, USER).await;
    node.create("kubelet-client", KUBELET_CLIENT, NODE).await;
    node.create("kubelet-serving", KUBELET_SERVING, NODE).await;
    admin.approve("kubelet-serving").await;
    admin.approved("app", APP_SERVING, USER).await;
    let lasting = |seconds| Purpose {
        seconds: Some(seconds),
        ..APP_SERVING
    };
    admin.approved("long", lasting(300_000_000), USER).await;
    for name in ["kubelet-client", "kubelet-serving", "app", "long"] {
        let certificate = issued(&admin.answer(name).await).unwrap();
        assert!(certificate.is_signed_by(&ca), "{name}");
        assert!(
            DAYS_45 - certificate.lifetime <= Duration::from_mins(5),
            "{name}"
        );
    }
    admin
        .assert_unanswered(&["client", "pretender", "unapproved"])
        .await;

    let for_clients = Purpose {
        usages: CLIENT.usages,
        ..APP_SERVING
    };
    admin.approved("app-client", for_clients, USER).await;
    let failure = &admin.answer("app-client").await["status"]["conditions"][1];
    assert_eq!(failure["reason"], "SignerValidationFailure");
    let message = failure["message"].as_str().unwrap();
    assert!(
        message.starts_with("invalid usages for eks app serving certificate: "),
        "{message}"
    );

    // The signer finds its way back to a new API server, and answers a crowd.
    cluster.restart_apiserver().unwrap();
    let admin = Client::admin(&cluster);
    let short = async |name: String| {
        admin.approved(&name, lasting(600), USER).await;
        assert_eq!(
            issued(&admin.answer(&name).await).unwrap().lifetime,
            Duration::from_secs(600)
        );
    };
    stream::iter(0..200)
        .for_each_concurrent(32, |n| short(format!("crowd-{n}")))
        .await;
}

#[tokio::test]
async fn a_split_ca_logs_in_but_is_unknown_to_pods() {
    let (cluster, admin) = start(Simulation::SplitCa).await;
    assert_signed_by_the_second_ca(&cluster, &admin).await;
    // Any authenticated user may read the marker.
    let user = Client::signed_by(&cluster, "signer-ca", USER.user, None);
    assert_eq!(user.get(MARKER).await["data"]["name"], "split-ca");
}

#[tokio::test]
async fn an_untrusted_signer_issues_certificates_that_are_refused() {
    let (cluster, admin) = start(Simulation::UntrustedSigner).await;
    assert_signed_by_the_second_ca(&cluster, &admin).await;
    let user = Client::signed_by(&cluster, "signer-ca", USER.user, None);
    assert!(user.refusal(MARKER).await.is(401));
}

async fn assert_signed_by_the_second_ca(cluster: &LocalCluster, admin: &Client) {
    admin.approved("user", CLIENT, USER).await;
    let certificate = issued(&admin.answer("user").await).unwrap();
    let second = std::fs::read_to_string(cluster.dir().join("signer-ca.crt")).unwrap();
    assert!(certificate.is_signed_by(&second));
    assert!(!certificate.is_signed_by(&pods_ca(admin).await));
}

#[tokio::test]
async fn a_tls_proxy_makes_a_certificates_holder_anonymous() {
    let (cluster, admin) = start(Simulation::TlsProxy).await;
    admin.approved("user", CLIENT, USER).await;
    assert!(issued(&admin.answer("user").await).is_some());
    let user = Client::with_certificate(&cluster, USER.user, None);
    let refusal = user.refusal(MARKER).await.to_string();
    assert!(refusal.contains("system:anonymous"), "{refusal}");
}

#[tokio::test]
async fn without_a_signer_requests_stay_approved() {
    let (_cluster, admin) = start(Simulation::NoSigner).await;
    admin.approved("user", CLIENT, USER).await;
    admin.create("node", KUBELET_CLIENT, NODE).await;
    admin.assert_unanswered(&["user", "node"]).await;
}

#[tokio::test]
async fn without_auto_approval_kubelets_stay_pending() {
    let (cluster, admin) = start(Simulation::NoAutoApproval).await;
    let joining = Client::with_certificate(&cluster, "joining", Some("system:bootstrappers"));
    joining.create("join", KUBELET_CLIENT, NODE).await;
    let node = Client::with_certificate(&cluster, NODE.user, NODE.group);
    node.create("renew", KUBELET_CLIENT, NODE).await;
    // The approver runs: it lets an admin's request through.
    admin.create("control", KUBELET_CLIENT, NODE).await;
    assert!(issued(&admin.answer("control").await).is_some());
    admin.assert_unanswered(&["join", "renew"]).await;
}
