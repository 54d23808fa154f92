//! Requests whose DER is written by hand, to see that `explain` reads them as the signer does.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;
use rcgen::{KeyPair, PublicKeyData, SigningKey};
use serde_json::{Value, json};
use x509_parser::prelude::{FromDer, GeneralName, X509Certificate};

use super::finding;
use crate::support::{Api, REQUESTS, eventually, plane};
use crate::who_can::scene::{CLIENT, Scene, decide};

const CN: u8 = 3;
const O: u8 = 10;
const OU: u8 = 11;

const UTF8: u8 = 0x0c;
const NUMERIC: u8 = 0x12;
const PRINTABLE: u8 = 0x13;
const T61: u8 = 0x14;
const IA5: u8 = 0x16;
const VISIBLE: u8 = 0x1a;
const GENERAL: u8 = 0x1b;
const UNIVERSAL: u8 = 0x1c;
const BMP: u8 = 0x1e;
const NULL: [u8; 2] = [5, 0];

type Der = Vec<u8>;

fn element(tag: u8, contents: &[u8]) -> Der {
    let [high, low] = u16::try_from(contents.len()).unwrap().to_be_bytes();
    let header = match contents.len() {
        ..0x80 => vec![tag, low],
        0x80..0x100 => vec![tag, 0x81, low],
        _ => vec![tag, 0x82, high, low],
    };
    [&header, contents].concat()
}

fn sequence(children: &[Der]) -> Der {
    element(0x30, &children.concat())
}

fn set(children: &[Der]) -> Der {
    element(0x31, &children.concat())
}

/// The two fields of an attribute of a subject.
fn attribute_fields(kind: u8, string_type: u8, text: &str) -> Vec<Der> {
    let encoded: Vec<u8> = match string_type {
        BMP => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        UNIVERSAL => text
            .chars()
            .flat_map(|c| u32::from(c).to_be_bytes())
            .collect(),
        _ => text.into(),
    };
    vec![element(6, &[0x55, 4, kind]), element(string_type, &encoded)]
}

fn rdn(kind: u8, string_type: u8, text: &str) -> Der {
    set(&[sequence(&attribute_fields(kind, string_type, text))])
}

fn san_extension(value: &[u8]) -> Der {
    sequence(&[element(6, &[0x55, 29, 17]), element(4, value)])
}

/// An extensionRequest attribute, each of whose values is a list of extensions.
fn extension_request(lists: &[Der]) -> Der {
    let oid = element(6, &[0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 1, 9, 14]);
    sequence(&[oid, set(lists)])
}

fn asking_for(sans: &[Der]) -> Der {
    extension_request(&[sequence(&[san_extension(&sequence(sans))])])
}

/// A request for a client certificate, signed by `key`.
fn object(name: &str, key: &KeyPair, rdns: &[Der], attributes: &[Der]) -> Value {
    let info = sequence(&[
        element(2, &[0]),
        sequence(rdns),
        key.subject_public_key_info(),
        element(0xa0, &attributes.concat()),
    ]);
    let ecdsa_with_sha256 = sequence(&[element(6, &[0x2a, 0x86, 0x48, 0xce, 0x3d, 4, 3, 2])]);
    let signature = element(3, &[vec![0], key.sign(&info).unwrap()].concat());
    let der = sequence(&[info, ecdsa_with_sha256, signature]);
    let pem = pem::encode(&pem::Pem::new("CERTIFICATE REQUEST", der));
    let spec = json!({
        "request": BASE64_STANDARD.encode(pem), "signerName": CLIENT, "usages": ["client auth"],
    });
    json!({"metadata": {"name": name}, "spec": spec})
}

fn new_key() -> KeyPair {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap()
}

/// The user and groups as which the server lets the holder of a certificate in.
fn login(scene: &Scene, certificate: &str, key: &KeyPair) -> (String, BTreeSet<String>) {
    let api = Api::new(&scene.kubeconfig_with(certificate, key));
    let path = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
    let user = &api.post(path, &json!({}))["status"]["userInfo"];
    let mut groups = strings(&user["groups"]);
    groups.remove("system:authenticated");
    (user["username"].as_str().unwrap().to_owned(), groups)
}

fn strings(list: &Value) -> BTreeSet<String> {
    serde_json::from_value(list.clone()).unwrap()
}

#[test]
fn a_request_that_hides_a_name_is_unsafe_and_shows_what_the_signer_reads() {
    let scene = Scene::new(plane().start().unwrap());
    scene.grant("file", &["create csr"], &["mallory"]);
    scene.bind("admins", "cluster-admin", &["@kubeadm:cluster-admins"]);
    let mallory = rdn(CN, UTF8, "mallory");
    let controller = "system:kube-controller-manager";
    let behind = |string_type| vec![rdn(CN, UTF8, controller), rdn(CN, string_type, "mallory")];
    let group = rdn(O, UTF8, "kubeadm:cluster-admins");
    let sans = asking_for(&[
        element(0x88, &[0x80]),
        element(0x89, b"?"),
        element(0x82, b"kubernetes"),
    ]);
    let requests = [
        ("empty-rdn", vec![mallory.clone(), set(&[]), group], vec![]),
        ("universal", behind(UNIVERSAL), vec![]),
        ("visible", behind(VISIBLE), vec![]),
        ("bad-san", vec![mallory.clone()], vec![sans]),
        ("honest", vec![mallory], vec![]),
    ];
    let (api, key) = (scene.api_of("mallory"), new_key());
    for (name, rdns, attributes) in &requests {
        let object = object(name, &key, rdns, attributes);
        eventually(|| api.call("POST", REQUESTS, &object).ok());
    }

    let ran = scene.run("explain --format json").exits(0);
    assert_eq!(finding(&ran, "honest")["approval"]["verdict"], "checks-out");
    for (name, field, shown) in [
        (
            "empty-rdn",
            "organizations",
            json!(["kubeadm:cluster-admins"]),
        ),
        ("universal", "common_name", json!(controller)),
        ("visible", "common_name", json!(controller)),
        ("bad-san", "sans", json!(["dns:kubernetes"])),
    ] {
        let found = finding(&ran, name);
        assert_eq!(found["approval"]["verdict"], "unsafe", "{found:#}");
        assert_eq!(found["asks"][0][field], shown, "{found:#}");
        assert!(!found.to_string().contains("certificate approve"));
    }
    let ran = scene.run("explain empty-rdn").exits(0);
    ran.says("Grants: everything").says("an empty RDN");

    decide(&scene.admin, &scene.request("visible"), "Approved").unwrap();
    assert_eq!(
        login(&scene, &scene.certificate("visible"), &key).0,
        controller
    );
}

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

/// Each oddity is rare, so that many requests have none and many have just one.
fn rarely(rng: &mut Rng) -> bool {
    rng.u8(..14) == 0
}

fn random_attribute(rng: &mut Rng, kind: u8) -> Der {
    let text = pick(rng, &["alice", "system:bob", "a b", "42", "zoë", "ops"]);
    let string_type = if rarely(rng) {
        pick(rng, &[VISIBLE, UNIVERSAL, GENERAL, NUMERIC, PRINTABLE, T61])
    } else if text == "42" {
        NUMERIC
    } else if text.is_ascii() {
        pick(rng, &[UTF8, PRINTABLE, IA5, T61, BMP])
    } else {
        pick(rng, &[UTF8, BMP])
    };
    let terminator = if string_type == BMP && rng.bool() {
        "\0"
    } else {
        ""
    };
    let mut fields = attribute_fields(kind, string_type, &format!("{text}{terminator}"));
    if rarely(rng) && rng.bool() {
        fields.push(NULL.into());
    }
    sequence(&fields)
}

fn random_subject(rng: &mut Rng) -> Vec<Der> {
    let mut kinds = vec![CN];
    kinds.extend((0..rng.u8(..4)).map(|_| pick(rng, &[O, O, OU])));
    kinds.extend(rarely(rng).then_some(CN));
    rng.shuffle(&mut kinds);
    let attributes: Vec<_> = kinds
        .iter()
        .map(|kind| random_attribute(rng, *kind))
        .collect();
    let mut rdns: Vec<_> = attributes.chunks(rng.usize(1..=2)).map(set).collect();
    if rarely(rng) {
        rdns.insert(rng.usize(..=rdns.len()), set(&[]));
    }
    rdns
}

fn random_san_extension(rng: &mut Rng) -> Der {
    let mapped: std::net::Ipv6Addr = "::ffff:192.0.2.7".parse().unwrap();
    let usual = [
        element(0x82, b"a.invalid"),
        element(0x82, b"*.B.invalid"),
        element(0x81, b"a@b.invalid"),
        element(0x86, b"spiffe://a.invalid/ns/b?c=d"),
        element(0x87, &[192, 0, 2, 1]),
        element(0x87, &mapped.octets()),
    ];
    let odd = [
        element(0xa0, &NULL),
        element(0x89, b"?"),
        element(0xa2, &element(IA5, b"c.invalid")),
        element(0x02, b"d.invalid"),
        element(0x86, b"SPIFFE://a.invalid/b c#"),
        element(0x87, &[192, 0, 2]),
    ];
    let mut entries: Vec<_> = (0..rng.u8(1..4)).map(|_| pick(rng, &usual)).collect();
    if rarely(rng) || rarely(rng) {
        entries.insert(rng.usize(..=entries.len()), pick(rng, &odd));
    }
    let mut value = sequence(&entries);
    if rarely(rng) {
        value.extend(element(0x82, b"e.invalid"));
    }
    san_extension(&value)
}

fn random_attributes(rng: &mut Rng) -> Vec<Der> {
    let [first, second] = [(); 2].map(|()| random_san_extension(rng));
    let list = |extension: &Der| sequence(std::slice::from_ref(extension));
    let empty = extension_request(&[sequence(&[])]);
    match rng.u8(..24) {
        0 => vec![empty, extension_request(&[list(&first)])],
        1 => vec![extension_request(&[list(&first), list(&second)])],
        2 => vec![extension_request(&[sequence(&[first, second])])],
        3 => vec![NULL.into(), extension_request(&[list(&first)])],
        4..10 => Vec::new(),
        _ => vec![extension_request(&[list(&first)])],
    }
}

/// Go has written this certificate, so an ordinary parser reads it rightly.
fn sans_in(certificate: &str) -> BTreeSet<String> {
    let der = pem::parse(certificate).unwrap().into_contents();
    let (_, certificate) = X509Certificate::from_der(&der).unwrap();
    let Some(extension) = certificate.subject_alternative_name().unwrap() else {
        return BTreeSet::new();
    };
    let spelt = |name: &GeneralName| match name {
        GeneralName::DNSName(name) => format!("dns:{name}"),
        GeneralName::RFC822Name(name) => format!("email:{name}"),
        GeneralName::URI(name) => format!("uri:{name}"),
        GeneralName::IPAddress([a, b, c, d]) => format!("ip:{a}.{b}.{c}.{d}"),
        other => panic!("the signer wrote {other:?}"),
    };
    extension.value.general_names.iter().map(spelt).collect()
}

#[test]
fn what_is_shown_is_what_the_signer_issues_or_the_request_is_unsafe() {
    let plane = plane().controller_manager_arg("--kube-api-qps=500");
    let scene = Scene::new(plane.start().unwrap());
    let (mut rng, key) = (Rng::with_seed(19), new_key());
    // An administrator files them, so that a name which is read rightly is no reason for `unsafe`.
    let mut stored = BTreeMap::new();
    for number in 0..150 {
        let name = format!("generated-{number}");
        let (rdns, attributes) = (random_subject(&mut rng), random_attributes(&mut rng));
        match scene
            .admin
            .call("POST", REQUESTS, &object(&name, &key, &rdns, &attributes))
        {
            Ok(object) => drop(stored.insert(name, object)),
            Err(refusal) => assert!(refusal.contains("spec.request"), "{refusal}"),
        }
    }
    let ran = scene.run("explain --format json").exits(0);
    for object in stored.values() {
        decide(&scene.admin, object, "Approved").unwrap();
    }

    let (mut compared, mut with_sans, mut called_unsafe) = (0, 0, 0);
    for name in stored.keys() {
        let found = finding(&ran, name);
        if found["approval"]["verdict"] == "unsafe" {
            assert_eq!(found["approval"]["cause"], "request-unreadable");
            called_unsafe += 1;
            continue;
        }
        let mut asks = found["asks"].as_array().unwrap().iter();
        let shown = asks
            .find(|ask| strings(&ask["names"]).contains(name))
            .unwrap();
        let certificate = scene.certificate(name);
        let (user, groups) = login(&scene, &certificate, &key);
        assert_eq!(shown["common_name"], user, "{name}");
        assert_eq!(strings(&shown["organizations"]), groups, "{name}");
        assert_eq!(strings(&shown["sans"]), sans_in(&certificate), "{name}");
        compared += 1;
        with_sans += usize::from(shown["sans"] != json!([]));
    }
    assert!(
        compared >= 45 && with_sans >= 20 && called_unsafe >= 30,
        "{compared} were compared, {with_sans} of them with SANs, and {called_unsafe} were unsafe"
    );
}
