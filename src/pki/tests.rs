use base64::prelude::{BASE64_STANDARD, Engine};
use proptest::prelude::*;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, PublicKeyData,
};

use super::*;
use crate::model::arbitrary::seeded;
use crate::model::{Api, Bundle, CertificateFacts, Defect, KeyType, Mismatch, Request, signer};

type Ca = CertifiedIssuer<'static, KeyPair>;

const HOST: &str = "a.invalid";

/// Every CA has the same name, as in many real clusters.
fn ca(parent: Option<&Ca>) -> Ca {
    let mut params = CertificateParams::default();
    params
        .distinguished_name
        .push(DnType::CommonName, "kubernetes");
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let key = KeyPair::generate().unwrap();
    match parent {
        Some(parent) => CertifiedIssuer::signed_by(params, key, parent),
        None => CertifiedIssuer::self_signed(params, key),
    }
    .unwrap()
}

fn serving() -> Request {
    let sans = vec![format!("dns:{HOST}")];
    Request {
        common_name: "a".into(),
        sans,
        ..Request::new(Api::V1, signer::LEGACY, &["server auth"])
    }
}

/// What a faithful signer makes of [`serving`], after `change`.
fn leaf(key: &KeyPair, ca: &Ca, change: impl Fn(&mut CertificateParams)) -> String {
    let mut params = CertificateParams::new([HOST.to_owned()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, "a");
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    params.not_before = time::OffsetDateTime::now_utc() - time::Duration::minutes(5);
    params.not_after = params.not_before + time::Duration::minutes(15);
    change(&mut params);
    params.signed_by(key, ca).unwrap().pem()
}

fn facts(pem: &str, key: &KeyPair, trusted: &Ca) -> CertificateFacts {
    let bundles = [(Bundle::KubeRootCa, vec![trusted.der().to_vec()])].into();
    let asked = Asked {
        request: &serving(),
        public_key: &key.subject_public_key_info(),
        extras: &[],
        now: jiff::Timestamp::now().as_second(),
    };
    examine(pem.as_bytes(), &asked, &bundles).facts
}

#[test]
fn a_built_request_reads_back_as_it_was_asked_for() {
    for key in [
        KeyType::P256,
        KeyType::P384,
        KeyType::P521,
        KeyType::Ed25519,
        KeyType::Rsa2048,
    ] {
        let sans = [
            "dns:*.a.invalid",
            "ip:2001:db8::1",
            "email:a@b.invalid",
            "uri:spiffe://a.invalid/b",
        ];
        let organizations = ["b", "a", "b"].map(str::to_owned).into();
        let asked = Request {
            key,
            ca: true,
            organizations,
            sans: sans.map(str::to_owned).into(),
            ..serving()
        };
        let built = build(&asked, false).unwrap();
        assert!(built.key.is_none());
        let mut read = Request::new(Api::V1, signer::LEGACY, &["server auth"]);
        read_request(&BASE64_STANDARD.decode(built.encoded).unwrap(), &mut read);
        assert_eq!(read, asked);
    }
}

#[test]
fn the_last_common_name_counts() {
    let mut params = CertificateParams::default();
    let names = &mut params.distinguished_name;
    names.push(DnType::CommonName, "system:node:first");
    names.push(DnType::CustomDnType(vec![2, 5, 4, 3]), "last");
    let request = params.serialize_request(&KeyPair::generate().unwrap());
    let read = Pkcs10::from_pem(request.unwrap().pem().unwrap().as_bytes());
    assert_eq!(read.unwrap().common_name, "last");
}

#[test]
fn a_san_in_a_second_attribute_is_read() {
    let extensions = yasna::construct_der(|der| {
        der.write_set(|values| values.next().write_sequence(|_| ()));
    });
    let empty = rcgen::Attribute {
        oid: &[1, 2, 840, 113_549, 1, 9, 14],
        values: extensions,
    };
    let params = CertificateParams::new([HOST.to_owned()]).unwrap();
    let request =
        params.serialize_request_with_attributes(&KeyPair::generate().unwrap(), vec![empty]);
    let mut read = Request::new(Api::V1, signer::LEGACY, &["server auth"]);
    // DER sorts the shorter attribute first.
    read_request(request.unwrap().pem().unwrap().as_bytes(), &mut read);
    assert_eq!((read.defect, read.sans), (None, serving().sans));
}

#[test]
fn a_deliberate_defect_is_really_there() {
    for defect in [
        Defect::PemLabel,
        Defect::BadSignature,
        Defect::NotPem,
        Defect::NotPkcs10,
        Defect::Empty,
    ] {
        let built = build(
            &Request {
                defect: Some(defect),
                ..serving()
            },
            false,
        )
        .unwrap();
        let mut read = serving();
        read_request(&BASE64_STANDARD.decode(built.encoded).unwrap(), &mut read);
        assert_eq!(read.defect, Some(defect));
    }
}

#[test]
fn each_change_by_a_signer_is_one_mismatch() {
    let (key, ca) = (KeyPair::generate().unwrap(), ca(None));
    let found =
        |change: fn(&mut CertificateParams)| facts(&leaf(&key, &ca, change), &key, &ca).mismatches;
    assert_eq!(found(|_| ()), []);
    assert_eq!(
        found(|leaf| leaf.subject_alt_names.clear()),
        [Mismatch::SansDropped]
    );
    assert_eq!(
        found(|leaf| leaf
            .subject_alt_names
            .push(rcgen::SanType::IpAddress([10, 0, 0, 1].into()))),
        [Mismatch::SansAdded]
    );
    assert_eq!(
        found(|leaf| leaf.distinguished_name.push(DnType::OrganizationName, "x")),
        [Mismatch::Subject]
    );
    assert_eq!(
        found(|leaf| leaf
            .extended_key_usages
            .push(ExtendedKeyUsagePurpose::ClientAuth)),
        [Mismatch::Usages]
    );
    assert_eq!(
        found(|leaf| leaf.is_ca = IsCa::Ca(BasicConstraints::Unconstrained)),
        [Mismatch::Ca]
    );
    assert_eq!(
        found(|leaf| leaf.not_after -= time::Duration::minutes(8)),
        [Mismatch::LifetimeCapped]
    );
    assert_eq!(
        found(|leaf| leaf.not_after += time::Duration::days(1)),
        [Mismatch::LifetimeIgnored]
    );
    let other = KeyPair::generate().unwrap();
    assert_eq!(
        facts(&leaf(&other, &ca, |_| ()), &key, &ca).mismatches,
        [Mismatch::PublicKey]
    );
}

#[test]
fn chains_follow_signatures_and_never_names() {
    let (key, root) = (KeyPair::generate().unwrap(), ca(None));
    let (namesake, intermediate) = (ca(None), ca(Some(&root)));
    let chains = |pem: String| facts(&pem, &key, &root).chains_to(Bundle::KubeRootCa);
    assert_eq!(chains(leaf(&key, &root, |_| ())), Some(true));
    assert_eq!(
        chains(leaf(&key, &namesake, |_| ()) + &namesake.pem()),
        Some(false)
    );
    assert_eq!(chains(leaf(&key, &intermediate, |_| ())), Some(false));
    assert_eq!(
        chains(leaf(&key, &intermediate, |_| ()) + &intermediate.pem()),
        Some(true)
    );
    assert_eq!(
        facts(&leaf(&key, &root, |_| ()), &key, &root).chains_to(Bundle::ClientCa),
        None
    );
}

#[test]
fn an_expired_root_vouches_for_nothing() {
    let (key, mut params) = (KeyPair::generate().unwrap(), CertificateParams::default());
    params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    params.not_after = time::OffsetDateTime::now_utc() - time::Duration::days(1);
    let root = Ca::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let facts = facts(&leaf(&key, &root, |_| ()), &key, &root);
    assert_eq!(facts.chains_to(Bundle::KubeRootCa), Some(false));
    assert_eq!(facts.chain_fault, Some(crate::model::ChainFault::CaExpired));
}

#[test]
fn a_lifetime_that_ends_with_the_ca_is_marked() {
    let (key, ca) = (KeyPair::generate().unwrap(), ca(None));
    let cut = leaf(&key, &ca, |leaf| {
        leaf.not_after = CertificateParams::default().not_after
    });
    assert!(facts(&cut, &key, &ca).cut_to_ca_expiry);
    assert!(!facts(&leaf(&key, &ca, |_| ()), &key, &ca).cut_to_ca_expiry);
}

#[test]
fn bad_data_is_a_finding() {
    let (key, ca) = (KeyPair::generate().unwrap(), ca(None));
    let garbage = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    assert_eq!(facts(garbage, &key, &ca).mismatches, [Mismatch::Unparsable]);
    assert_eq!(facts("text", &key, &ca).mismatches, [Mismatch::Unparsable]);
    assert_eq!(
        facts(&ca.pem().repeat(2000), &key, &ca).mismatches,
        [Mismatch::Oversized]
    );
}

#[tokio::test]
async fn a_handshake_needs_trust_and_the_name() {
    let (key, ca, other) = (KeyPair::generate().unwrap(), ca(None), ca(None));
    let (chain, key) = (
        certificates_in(leaf(&key, &ca, |_| ()).as_bytes()),
        PrivateKey(key.serialize_der()),
    );
    let passes = async |host, root: &Ca| {
        handshake(
            &chain,
            &key,
            host,
            &[root.der().to_vec()],
            jiff::Timestamp::now().as_second(),
        )
        .await
        .unwrap()
        .is_ok()
    };
    assert!(passes(HOST, &ca).await);
    assert!(!passes(HOST, &other).await);
    assert!(!passes("b.invalid", &ca).await);
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_damaged_certificate_is_never_taken_for_a_good_one(at: proptest::sample::Index, flip in 1..=255_u8) {
        let (key, ca) = (KeyPair::generate().unwrap(), ca(None));
        let mut der = certificates_in(leaf(&key, &ca, |_| ()).as_bytes()).remove(0);
        // Within the signed part: the parser is lenient about the wrapping.
        let at = 8 + at.index(der.len() - 140);
        der[at] ^= flip;
        let facts = facts(&pem::encode(&pem::Pem::new("CERTIFICATE", der)), &key, &ca);
        prop_assert_ne!(facts.chains_to(Bundle::KubeRootCa), Some(true));
    }
}

#[test]
fn a_subject_that_go_refuses_is_not_a_request() {
    let key = KeyPair::generate().unwrap();
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, "a_b");
    let mut der = params.serialize_request(&key).unwrap().der().to_vec();
    assert_eq!(Pkcs10::from_der(&der).unwrap().ambiguity, None);

    // A PrintableString cannot hold an underscore.
    let utf8_string = memchr::memmem::find(&der, b"\x0c\x03a_b").unwrap();
    der[utf8_string] = 0x13;
    assert!(Pkcs10::from_der(&der).is_none());
}
