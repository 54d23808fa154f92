//! What Go's x509 package, and so an API server, minds in a request that is otherwise well formed.

use x509_parser::asn1_rs::Tag;
use x509_parser::oid_registry as oid;
use x509_parser::prelude::{AlgorithmIdentifier, SubjectPublicKeyInfo};
use x509_parser::public_key::PublicKey;
use x509_parser::signature_algorithm::SignatureAlgorithm;

/// Something unusual in someone's own request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flaw {
    /// A key that Go cannot read, in words.
    Key(&'static str),
    /// A signature that Go cannot verify, in words.
    Signature(&'static str),
    /// An RSA key under 2048 bits or over 8192.
    RsaBits(usize),
    P224,
    SanNotAscii,
    /// A URI SAN that Go cannot parse.
    Uri,
}

impl Flaw {
    /// Whether a signature that does not verify here may yet be sound.
    pub(super) fn hinders_verifying(&self) -> bool {
        matches!(self, Self::Key(_) | Self::Signature(_) | Self::P224 | Self::RsaBits(..1024 | 8193..))
    }
}

pub(super) fn of_algorithms(
    key: &SubjectPublicKeyInfo,
    signature: &AlgorithmIdentifier,
) -> Vec<Flaw> {
    let key = of_key(key);
    let signature = of_signature(signature).filter(|_| !matches!(key, Some(Flaw::Key(_))));
    key.into_iter()
        .chain(signature.map(Flaw::Signature))
        .collect()
}

fn of_key(key: &SubjectPublicKeyInfo) -> Option<Flaw> {
    const P224: &str = "1.3.132.0.33";
    let algorithm = &key.algorithm.algorithm;
    if *algorithm == oid::OID_PKCS1_RSAENCRYPTION {
        let Ok(PublicKey::RSA(rsa)) = key.parsed() else {
            return Some(Flaw::Key("this RSA key"));
        };
        let bits = rsa.modulus.iter().skip_while(|byte| **byte == 0).count() * 8;
        return (!(2048..=8192).contains(&bits)).then_some(Flaw::RsaBits(bits));
    }
    if *algorithm != oid::OID_KEY_TYPE_EC_PUBLIC_KEY {
        let other = "a key that is not RSA, ECDSA or Ed25519, such as DSA, Ed448 or RSA-PSS";
        return (*algorithm != oid::OID_SIG_ED25519).then_some(Flaw::Key(other));
    }
    let named = key
        .algorithm
        .parameters
        .as_ref()
        .filter(|curve| curve.tag() == Tag::Oid);
    match named.and_then(|curve| curve.as_oid().ok()) {
        None => Some(Flaw::Key("a key whose curve is spelt out instead of named")),
        Some(_) if key.subject_public_key.data.first() != Some(&4) => {
            Some(Flaw::Key("a compressed elliptic-curve key"))
        }
        Some(_) if super::signature::curve(key).is_some() => None,
        Some(curve) if curve.to_id_string() == P224 => Some(Flaw::P224),
        Some(_) => Some(Flaw::Key(
            "a key on a curve other than P-224, P-256, P-384 or P-521",
        )),
    }
}

fn of_signature(algorithm: &AlgorithmIdentifier) -> Option<&'static str> {
    const ECDSA_WITH_SHA1: &str = "1.2.840.10045.4.1";
    let known = [
        oid::OID_PKCS1_SHA1WITHRSA,
        oid::OID_SHA1_WITH_RSA,
        oid::OID_PKCS1_SHA256WITHRSA,
        oid::OID_PKCS1_SHA384WITHRSA,
        oid::OID_PKCS1_SHA512WITHRSA,
        oid::OID_SIG_ECDSA_WITH_SHA256,
        oid::OID_SIG_ECDSA_WITH_SHA384,
        oid::OID_SIG_ECDSA_WITH_SHA512,
        oid::OID_SIG_ED25519,
    ];
    let identifier = &algorithm.algorithm;
    if *identifier == oid::OID_PKCS1_RSASSAPSS
        && let Ok(SignatureAlgorithm::RSASSA_PSS(pss)) = SignatureAlgorithm::try_from(algorithm)
    {
        let usual = [
            (oid::OID_NIST_HASH_SHA256, 32),
            (oid::OID_NIST_HASH_SHA384, 48),
            (oid::OID_NIST_HASH_SHA512, 64),
        ];
        let is_usual = usual.contains(&(pss.hash_algorithm_oid().clone(), pss.salt_length()));
        (!is_usual).then_some("RSA-PSS, unless its salt is as long as its SHA-2 hash")
    } else if known.contains(identifier) || identifier.to_id_string() == ECDSA_WITH_SHA1 {
        None
    } else if *identifier == oid::OID_PKCS1_MD5WITHRSAENC {
        Some("MD5")
    } else {
        Some("a hash other than SHA-1, SHA-256, SHA-384 or SHA-512")
    }
}

pub(super) fn of_san(san: &str) -> Option<Flaw> {
    let has_bad_host = |uri: &str| {
        let host = uri
            .split_once("://")
            .and_then(|(_, rest)| rest.split(['/', '?', '#']).next());
        host.is_some_and(|host| host.contains(' ')) || uri.contains(char::is_control)
    };
    if san.strip_prefix("uri:").is_some_and(has_bad_host) {
        return Some(Flaw::Uri);
    }
    (!san.is_ascii()).then_some(Flaw::SanNotAscii)
}
