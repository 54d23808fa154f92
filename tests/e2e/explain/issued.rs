//! Certificates that were issued and do not work, and our own after a 401.

use base64::prelude::{BASE64_STANDARD, Engine};
use csrprobe::harness::Simulation;
use rcgen::ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, IsCa, Issuer, KeyPair,
};
use serde_json::json;
use time::{Duration, OffsetDateTime};

use super::finding;
use crate::support::{Api, REQUESTS, plane};
use crate::who_can::scene::{CLIENT, SERVING, Scene, Wish};

/// Valid between those hours from now.
pub fn params(name: &str, hours: [i64; 2]) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    let now = OffsetDateTime::now_utc();
    [params.not_before, params.not_after] = hours.map(|hours| now + Duration::hours(hours));
    params.extended_key_usages = vec![ClientAuth];
    params
}

#[test]
fn looks_at_chain_usages_dates_and_lifetime() {
    let plane = plane()
        .simulate(Simulation::UntrustedSigner)
        .certificate_lifetime(std::time::Duration::from_secs(86_400));
    let scene = Scene::new(plane.start().unwrap());
    let explain = |name: &str| {
        scene.certificate(name);
        scene.run(&format!("explain {name}")).exits(0)
    };
    let week = Wish::new(CLIENT, "alice").with("expirationSeconds", json!(604_800));
    scene.approved("user", &week);
    explain("user")
        .says("Issuer: CN=csrprobe-signer-ca")
        .says("to the API server's client CA: no")
        .says("so a login gets 401")
        .says("cut to 24 h; 7 d was asked for");
    scene.approved(
        "hook",
        &Wish::new(SERVING, "system:node:hook hook.apps.svc"),
    );
    explain("hook").says("does not chain to the CA that pods trust");
    scene.approved("wrong", &Wish::new(CLIENT, "hook hook.apps.svc"));
    explain("wrong").says("lacks `server auth`");

    // A signer of our own, below the CA that the API server trusts.
    let key = std::fs::read_to_string(scene.cluster.dir().join("ca.key")).unwrap();
    let root = Issuer::new(
        params("csrprobe-ca", [0, 0]),
        KeyPair::from_pem(&key).unwrap(),
    );
    let (mut middle, middle_key) = (params("middle", [-9, 48]), KeyPair::generate().unwrap());
    (middle.is_ca, middle.extended_key_usages) =
        (IsCa::Ca(BasicConstraints::Unconstrained), vec![]);
    let (middle_pem, middle_end) = (
        middle.signed_by(&middle_key, &root).unwrap().pem(),
        middle.not_after,
    );
    let middle = Issuer::new(middle, middle_key);
    let issue = |name: &str, leaf: CertificateParams, chain: &str| {
        let wish = Wish::new("example.com/client", "alice");
        scene.approved(name, &wish);
        let pem = leaf.signed_by(&wish.key, &middle).unwrap().pem() + chain;
        let mut object = scene.request(name);
        object["status"]["certificate"] = json!(BASE64_STANDARD.encode(&pem));
        scene
            .admin
            .call("PUT", &format!("{REQUESTS}/{name}/status"), &object)
            .unwrap();
        let ran = scene.run(&format!("explain {name} --format json")).exits(0);
        (
            finding(&ran, name)["cause"].take(),
            scene.kubeconfig_with(&pem, &wish.key),
        )
    };

    let (cause, kubeconfig) = issue("chained", params("alice", [-1, 1]), &middle_pem);
    assert_eq!(cause, "issued");
    Api::new(&kubeconfig).post(
        "/apis/authentication.k8s.io/v1/selfsubjectreviews",
        &json!({}),
    );
    explain("chained")
        .says("Issuer: CN=middle, a returned intermediate from CN=csrprobe-ca")
        .says("client CA: yes")
        .says("Use all of status.certificate")
        .says("expect 403");
    let mut cut = params("alice", [-1, 1]);
    cut.not_after = middle_end;
    assert_eq!(issue("cut", cut, &middle_pem).0, "lifetime-cut-to-ca");

    // Nothing but its name says that this is a person's, and that it needs `client auth`.
    let wish = Wish::new("example.com/any", "alice");
    scene.approved("person", &wish);
    let (mut request, mut leaf) = (scene.request("person"), params("alice", [-1, 1]));
    leaf.extended_key_usages = vec![ServerAuth];
    let pem = leaf.signed_by(&wish.key, &middle).unwrap().pem() + &middle_pem;
    request["status"]["certificate"] = json!(BASE64_STANDARD.encode(pem));
    scene
        .admin
        .call("PUT", &format!("{REQUESTS}/person/status"), &request)
        .unwrap();
    explain("person").says("It lacks `client auth`");

    let key = KeyPair::generate().unwrap();
    let kubelets = params("system:node:a", [-5, -3])
        .signed_by(&key, &root)
        .unwrap();
    let ran = scene
        .desk
        .run_on(&scene.kubeconfig_with(&kubelets.pem(), &key), "explain");
    assert!(
        !ran.exits(3)
            .complains("bootstrap kubeconfig")
            .stderr
            .contains("admin.conf")
    );

    let mut serving = params("alice", [-1, 1]);
    serving.extended_key_usages = vec![ServerAuth];
    for (leaf, chain, cause, words) in [
        (
            params("alice", [-5, -3]),
            &middle_pem[..],
            "certificate-expired",
            "It expired 3 h ago",
        ),
        (
            params("alice", [3, 5]),
            &middle_pem,
            "certificate-not-yet-valid",
            "valid only in 3 h",
        ),
        (
            serving,
            &middle_pem,
            "certificate-lacks-client-auth",
            "usages server auth. It lacks",
        ),
        (
            params("alice", [-1, 1]),
            "",
            "signer-not-a-client-ca",
            "any intermediate is sent",
        ),
    ] {
        let (found, kubeconfig) = issue(cause, leaf, chain);
        assert_eq!(found, cause);
        (scene.desk.run_on(&kubeconfig, "explain").exits(3))
            .complains("HTTP 401")
            .complains("is for \"alice\", was issued by CN=middle, is valid from 20")
            .complains(words);
    }
}
