//! Reads a certificate that somebody else has asked for.

use jiff::Timestamp;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use x509_parser::der_parser::Oid;
use x509_parser::oid_registry::{
    OID_X509_EXT_AUTHORITY_KEY_IDENTIFIER, OID_X509_EXT_KEY_USAGE,
    OID_X509_EXT_SUBJECT_KEY_IDENTIFIER,
};
use x509_parser::prelude::{FromDer, X509Certificate, X509Version};

use super::chain::{descends_from, parse_all};
use super::compare::usages_of;
use super::names::Names;
use super::presented::Presented;
use crate::model::existing::Certificate;
use crate::model::trust::Described;

pub(crate) fn read_issued(der: &[u8]) -> Option<Certificate> {
    let (_, parsed) = X509Certificate::from_der(der).ok()?;
    let names = Names::of_certificate(&parsed);
    let validity = parsed.validity();
    // 9999-12-31, which stands for no end, is a day past what a Timestamp holds.
    let [not_before, not_after] = [validity.not_before, validity.not_after]
        .map(|time| Timestamp::from_second(time.timestamp()).unwrap_or(Timestamp::MAX));
    Some(Certificate {
        common_name: names.common_name,
        organizations: names.organizations,
        sans: names.sans,
        issuer: parsed.issuer().to_string(),
        usages: usages_of(&parsed).into_iter().collect(),
        has_extended_usages: !matches!(parsed.extended_key_usage(), Ok(None)),
        not_before,
        not_after,
    })
}

pub(crate) fn describe(der: &[u8]) -> Option<Described> {
    let (read, (_, parsed)) = (read_issued(der)?, X509Certificate::from_der(der).ok()?);
    Some(Described {
        subject: parsed.subject().to_string(),
        sha256: hex::encode_upper(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, der)),
        is_ca: parsed.is_ca()
            || (parsed.version() == X509Version::V1 && parsed.subject() == parsed.issuer()),
        may_serve: read.allows("server auth"),
        issuer: read.issuer,
        not_before: read.not_before,
        not_after: read.not_after,
        sans: read.sans,
        common_name: read.common_name,
    })
}

/// Whether a chain that came from the API server's address is the API server's own, and not a load
/// balancer's or a proxy's. `own_cas` are the CAs that the cluster publishes.
pub(crate) fn is_api_servers_own(chain: &[Vec<u8>], own_cas: &[Vec<u8>]) -> bool {
    let leaf = chain.first().and_then(|der| read_issued(der));
    let names_service =
        |san: &String| san == "dns:kubernetes" || san.starts_with("dns:kubernetes.default");
    leaf.is_some_and(|leaf| leaf.sans.iter().any(names_service)) || descends_from(chain, own_cas)
}

/// Whether the private key in `pem` belongs to the certificate. `None` if it holds no key that can
/// be loaded, such as an encrypted one.
pub(crate) fn key_fits(certificate: &[u8], pem: &[u8]) -> Option<bool> {
    let key = PrivateKeyDer::from_pem_slice(pem).ok()?;
    let key = rustls::crypto::aws_lc_rs::sign::any_supported_type(&key).ok()?;
    Some(Presented::from_der(certificate)?.is_for(&key.public_key()?))
}

/// What a verifier with OpenSSL's `X509_V_FLAG_X509_STRICT`, such as Python 3.13, would refuse in a
/// chain that ends in `root`.
pub(crate) fn strict_objection(chain: &[Vec<u8>], root: &[u8]) -> Option<&'static str> {
    let (chain, (_, root)) = (parse_all(chain), X509Certificate::from_der(root).ok()?);
    let has = |certificate: &X509Certificate, oid: &Oid| {
        certificate
            .extensions()
            .iter()
            .any(|found| found.oid == *oid)
    };
    let below: Vec<_> = chain
        .iter()
        .filter(|certificate| certificate.as_raw() != root.as_raw())
        .collect();
    // OpenSSL applies these rules only to a chain of more than one certificate.
    let authorities: Vec<_> = below.get(1..)?.iter().copied().chain([&root]).collect();
    let is_lax = |authority: &&X509Certificate| {
        authority
            .basic_constraints()
            .ok()
            .flatten()
            .is_none_or(|found| !found.critical)
    };
    if below
        .iter()
        .any(|certificate| !has(certificate, &OID_X509_EXT_AUTHORITY_KEY_IDENTIFIER))
    {
        Some("a certificate has no authority key identifier")
    } else if authorities
        .iter()
        .any(|authority| !has(authority, &OID_X509_EXT_SUBJECT_KEY_IDENTIFIER))
    {
        Some("a CA has no subject key identifier")
    } else if authorities
        .iter()
        .any(|authority| !has(authority, &OID_X509_EXT_KEY_USAGE))
    {
        Some("a CA has no key usage")
    } else if authorities.iter().any(is_lax) {
        Some("a CA's basic constraints are not critical")
    } else {
        None
    }
}
