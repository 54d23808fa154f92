//! The causes that no test on a real cluster shows. `tests/e2e/trust.rs` and
//! `tests/e2e/real_node.rs` have the others, and this checks that together they are all.

use std::collections::BTreeSet;

use strum::VariantNames;

use super::*;
use crate::causes::topics::trust::LinkCause;
use crate::model::existing::{FrontProxy, TrustBundle};
use crate::model::trust::{ClusterTrust, ENDS_SOON, Handshake, InUse, Kubelet, OurConnection};
use crate::pki::authority::Authority;
use crate::pki::certificates_in;
use crate::suite::Catalog;

const DAY: i64 = 86_400;

fn causes(in_use: &InUse, distribution: &str) -> Vec<String> {
    let catalog = Catalog::built_in();
    let options = Options {
        causes: &catalog.causes,
        distribution,
        expires_within: ENDS_SOON,
        rotation: None,
        objects: &[],
        is_brief: false,
    };
    let findings = assess(in_use, &options).assessment.findings.into_iter();
    findings
        .map(|finding| format!("{} {}", finding.severity, finding.cause.id))
        .collect()
}

fn in_days(days: i64, cluster: ClusterTrust) -> InUse {
    InUse {
        now: jiff::Timestamp::now().as_second() + days * DAY,
        cluster: Some(cluster),
        ..InUse::default()
    }
}

#[test]
fn every_cause_is_shown_by_some_test() {
    let (ca, other) = (
        Authority::new("ca").unwrap(),
        Authority::new("other").unwrap(),
    );
    let anchors = || certificates_in(ca.certificate_pem().as_bytes());
    let serving = certificates_in(
        other
            .server(&["192.0.2.1"])
            .unwrap()
            .certificate_pem
            .as_bytes(),
    );
    let kubelet = Kubelet {
        address: Some("192.0.2.1".into()),
        presented: Handshake::Presented(serving),
        ..Kubelet::default()
    };
    let unverified = OurConnection {
        host: "a".into(),
        trusted: None,
        presented: Handshake::NotTried,
        client_certificate: None,
        failure: None,
    };
    let bundle = TrustBundle {
        name: "a".into(),
        signer: String::new(),
        anchors: anchors(),
        expires: None,
    };
    let proxy = FrontProxy {
        authorities: anchors(),
        shares_client_ca: true,
        allowed_names: Vec::new(),
    };
    let empty = ClusterTrust::default;
    let mut shown = BTreeSet::new();
    for (expected, in_use) in [
        (
            "fault bundle-empty",
            in_days(
                0,
                ClusterTrust {
                    pods_ca: Some(Vec::new()),
                    ..empty()
                },
            ),
        ),
        (
            "fault trust-bundle-expired",
            in_days(
                4000,
                ClusterTrust {
                    bundles: vec![bundle],
                    ..empty()
                },
            ),
        ),
        (
            "fault passes-for-the-front-proxy",
            in_days(
                0,
                ClusterTrust {
                    front_proxy: Some(proxy),
                    ..empty()
                },
            ),
        ),
        (
            "fault node-without-addresses",
            in_days(
                0,
                ClusterTrust {
                    kubelets: vec![Kubelet::default()],
                    ..empty()
                },
            ),
        ),
        (
            "warning pods-do-not-trust-signer",
            in_days(
                0,
                ClusterTrust {
                    pods_ca: Some(anchors()),
                    kubelets: vec![kubelet],
                    ..empty()
                },
            ),
        ),
        (
            "warning client-near-expiry",
            in_days(
                0,
                ClusterTrust {
                    client_ca: Some(anchors()),
                    client_near_expiry: true,
                    ..empty()
                },
            ),
        ),
        (
            "warning verification-skipped",
            InUse {
                connection: Some(unverified),
                ..InUse::default()
            },
        ),
    ] {
        assert_eq!(causes(&in_use, "upstream"), [expected]);
        shown.extend(expected.split(' ').nth(1));
    }
    shown.extend("key-mismatch wrong-ca signer-not-a-client-ca certificate-expired certificate-not-yet-valid ca-expired \
        certificate-lacks-name chain-invalid no-certificate api-server-cannot-connect certificate-ends-soon ca-ends-soon \
        kubelet-self-signed strict-clients-refuse webhook-calls-failed would-not-trust-new-ca depends-on-old-ca".split(' '));
    assert_eq!(shown, LinkCause::VARIANTS.iter().copied().collect());
}

#[test]
fn a_short_lived_ca_is_a_fault_unless_its_distribution_rotates_it_in_time() {
    let mut params = rcgen::CertificateParams::default();
    params.not_before = time::OffsetDateTime::now_utc();
    params.not_after = params.not_before + time::Duration::days(29);
    let ca = params
        .self_signed(&rcgen::KeyPair::generate().unwrap())
        .unwrap();
    let on_day = |day| {
        in_days(
            day,
            ClusterTrust {
                client_ca: Some(vec![ca.der().to_vec()]),
                ..ClusterTrust::default()
            },
        )
    };
    assert_eq!(causes(&on_day(1), "kubeadm"), ["fault ca-ends-soon"]);
    assert_eq!(causes(&on_day(20), "openshift"), [""; 0]);
    assert_eq!(causes(&on_day(28), "openshift"), ["fault ca-ends-soon"]);
}
