//! Verifies one signature, on every curve and hash that Go accepts.

use aws_lc_rs::signature as aws;
use x509_parser::asn1_rs::BitString;
use x509_parser::error::X509Error;
use x509_parser::oid_registry as oid;
use x509_parser::prelude::{AlgorithmIdentifier, SubjectPublicKeyInfo};
use x509_parser::public_key::PublicKey;

use crate::model::KeyType;

/// Whether `key` signed `message`; `None` if the algorithm is one that cannot be checked here.
pub(super) fn verify(
    key: &SubjectPublicKeyInfo,
    algorithm: &AlgorithmIdentifier,
    signature: &BitString,
    message: &[u8],
) -> Option<bool> {
    let small_rsa = matches!(key.parsed(), Ok(PublicKey::RSA(rsa)) if rsa.key_size() < 2048);
    let is = |own| algorithm.algorithm == own;
    // x509-parser lacks P-521, ECDSA with SHA-512 and RSA keys under 2048 bits.
    let lacking: &dyn aws::VerificationAlgorithm = match curve(key) {
        Some(KeyType::P521) if is(oid::OID_SIG_ECDSA_WITH_SHA256) => &aws::ECDSA_P521_SHA256_ASN1,
        Some(KeyType::P521) if is(oid::OID_SIG_ECDSA_WITH_SHA384) => &aws::ECDSA_P521_SHA384_ASN1,
        Some(KeyType::P521) if is(oid::OID_SIG_ECDSA_WITH_SHA512) => &aws::ECDSA_P521_SHA512_ASN1,
        Some(KeyType::P384) if is(oid::OID_SIG_ECDSA_WITH_SHA512) => &aws::ECDSA_P384_SHA512_ASN1,
        Some(KeyType::P256) if is(oid::OID_SIG_ECDSA_WITH_SHA512) => &aws::ECDSA_P256_SHA512_ASN1,
        _ if small_rsa && is(oid::OID_PKCS1_SHA256WITHRSA) => {
            &aws::RSA_PKCS1_1024_8192_SHA256_FOR_LEGACY_USE_ONLY
        }
        _ if small_rsa && is(oid::OID_PKCS1_SHA512WITHRSA) => {
            &aws::RSA_PKCS1_1024_8192_SHA512_FOR_LEGACY_USE_ONLY
        }
        _ if small_rsa => return None,
        _ => {
            return match x509_parser::verify::verify_signature(key, algorithm, signature, message) {
                Err(X509Error::SignatureUnsupportedAlgorithm) => None,
                verified => Some(verified.is_ok()),
            };
        }
    };
    let key = aws::UnparsedPublicKey::new(lacking, &key.subject_public_key.data);
    Some(key.verify(message, &signature.data).is_ok())
}

pub(super) fn curve(key: &SubjectPublicKeyInfo) -> Option<KeyType> {
    let curve = key.algorithm.parameters.as_ref()?.as_oid().ok()?;
    [
        (oid::OID_EC_P256, KeyType::P256),
        (oid::OID_NIST_EC_P384, KeyType::P384),
        (oid::OID_NIST_EC_P521, KeyType::P521),
    ]
    .into_iter()
    .find_map(|(own, key)| (own == curve).then_some(key))
}
