//! Does this chain verify against these CAs, for this use and name, at this time?
//!
//! The right answer is Go's, since that is what Kubernetes verifies with. It is reached in three steps:
//!
//! 1. Find the paths from the leaf to a CA. Signatures decide among CAs of one name, because two
//!    are often both called `kubernetes`. Libraries try only the first.
//! 2. Apply the rules of RFC 5280 to each path, with AWS-LC: basic constraints, path lengths, key
//!    usages, name constraints and critical extensions.
//! 3. Check what Go treats differently from AWS-LC: dates, SHA-1, extended key usages and the name.

use std::collections::BTreeMap;

use x509_parser::oid_registry::{OID_PKCS1_SHA1WITHRSA, OID_SHA1_WITH_RSA};
use x509_parser::prelude::{FromDer, X509Certificate};

use super::names::Names;
use super::{path_rules, signature};
use crate::model::{Bundle, ChainFault, SanKind};

const ECDSA_WITH_SHA1: &str = "1.2.840.10045.4.1";

/// The DER certificates of each bundle that could be read.
pub(crate) type Bundles = BTreeMap<Bundle, Vec<Vec<u8>>>;

/// What a verifier wants of a chain.
#[derive(Clone, Copy)]
pub(crate) struct Wanted<'a> {
    /// Seconds since the epoch.
    pub(crate) now: i64,
    pub(crate) role: Role<'a>,
}

/// What the leaf is presented as.
#[derive(Clone, Copy)]
pub(crate) enum Role<'a> {
    /// Only its CAs are in question. Its own dates, usages and names are judged elsewhere.
    Any,
    Client,
    /// A server, reached by this name or address if that is known.
    Server(Option<&'a str>),
}

/// Verifies DER certificates, the leaf first, and returns the index of the root that vouches for them.
pub(crate) fn verify(
    chain: &[Vec<u8>],
    roots: &[Vec<u8>],
    wanted: Wanted,
) -> Result<usize, ChainFault> {
    let chain = parse_all(chain);
    let (leaf, intermediates) = chain.split_first().ok_or(ChainFault::Malformed)?;
    let mut first_fault = None;
    for (index, root) in roots.iter().enumerate() {
        let Ok((_, root)) = X509Certificate::from_der(root) else {
            continue;
        };
        if let Some(path) = path_to(&root, leaf, intermediates) {
            match check(&path, wanted) {
                Ok(()) => return Ok(index),
                Err(fault) => first_fault = first_fault.or(Some(fault)),
            }
        }
    }
    Err(first_fault.unwrap_or(ChainFault::UnknownAuthority))
}

/// Whether one of `authorities` has signed the chain, or is its leaf. The chain need not be valid.
pub(crate) fn descends_from(chain: &[Vec<u8>], authorities: &[Vec<u8>]) -> bool {
    let chain = parse_all(chain);
    let leads_to = |root: &X509Certificate| {
        (chain.split_first()).is_some_and(|(leaf, rest)| path_to(root, leaf, rest).is_some())
    };
    parse_all(authorities).iter().any(leads_to)
}

/// The certificates from `leaf` to `root`, each signed by the next.
fn path_to<'a>(
    root: &'a X509Certificate<'a>,
    leaf: &'a X509Certificate<'a>,
    intermediates: &'a [X509Certificate<'a>],
) -> Option<Vec<&'a X509Certificate<'a>>> {
    // Go trusts a leaf that is itself among the roots, as a self-signed server's often is.
    if leaf.as_raw() == root.as_raw() {
        return Some(vec![leaf]);
    }
    let mut unused: Vec<_> = intermediates.iter().collect();
    let mut paths = vec![vec![leaf]];
    while let Some(path) = paths.pop() {
        let last = path[path.len() - 1];
        if signed(root, last) {
            return Some([&path[..], &[root]].concat());
        }
        let issuers = unused.extract_if(.., |issuer| signed(issuer, last));
        paths.extend(issuers.map(|issuer| [&path[..], &[issuer]].concat()));
    }
    None
}

fn check(path: &[&X509Certificate], Wanted { now, role }: Wanted) -> Result<(), ChainFault> {
    let (leaf, authorities) = (path[0], &path[1..]);
    let has_expired =
        |certificate: &&X509Certificate| certificate.validity().not_after.timestamp() < now;
    let is_early =
        |certificate: &&X509Certificate| certificate.validity().not_before.timestamp() > now;
    let is_in_use = !matches!(role, Role::Any);
    if is_in_use && has_expired(&leaf) {
        Err(ChainFault::Expired)
    } else if is_in_use && is_early(&leaf) {
        Err(ChainFault::NotYetValid)
    } else if authorities.iter().any(has_expired) {
        Err(ChainFault::CaExpired)
    } else if authorities.iter().any(is_early) {
        Err(ChainFault::CaNotYetValid)
    } else if path[..path.len() - 1]
        .iter()
        .any(|signed| uses_sha1(signed))
    {
        Err(ChainFault::Sha1)
    } else if !path.iter().all(|certificate| allows(certificate, role)) {
        Err(ChainFault::Usage)
    } else if matches!(role, Role::Server(Some(host)) if !is_for_host(leaf, host)) {
        Err(ChainFault::Name)
    } else {
        path_rules::check(path)
    }
}

fn uses_sha1(certificate: &X509Certificate) -> bool {
    let algorithm = &certificate.signature_algorithm.algorithm;
    [OID_PKCS1_SHA1WITHRSA, OID_SHA1_WITH_RSA].contains(algorithm)
        || algorithm.to_id_string() == ECDSA_WITH_SHA1
}

/// Go holds every certificate of a path to the usage, if it lists extended key usages at all.
fn allows(certificate: &X509Certificate, role: Role) -> bool {
    let Ok(Some(usages)) = certificate.extended_key_usage() else {
        return true;
    };
    usages.value.any
        || match role {
            Role::Any => true,
            Role::Client => usages.value.client_auth,
            Role::Server(_) => usages.value.server_auth,
        }
}

/// Go looks only at SANs, and never at the common name.
fn is_for_host(leaf: &X509Certificate, host: &str) -> bool {
    let sans = Names::of_certificate(leaf).sans;
    sans.iter().any(|san| SanKind::covers(san, host))
}

/// The certificates of a user's PEM file, if it has some and all can be read.
pub(crate) fn read_bundle(text: &str) -> Result<Vec<Vec<u8>>, String> {
    let all = super::encoding::certificates_in(text.as_bytes());
    let begun = text.matches("-----BEGIN CERTIFICATE-----").count();
    match parse_all(&all).len() {
        _ if begun == 0 => Err("it holds no PEM certificate".to_owned()),
        read if read < begun => Err(format!(
            "only {read} of its {begun} certificates can be read"
        )),
        _ => Ok(all),
    }
}

pub(super) fn parse_all(certificates: &[Vec<u8>]) -> Vec<X509Certificate<'_>> {
    certificates
        .iter()
        .filter_map(|der| Some(X509Certificate::from_der(der).ok()?.1))
        .collect()
}

pub(super) fn signed(issuer: &X509Certificate, certificate: &X509Certificate) -> bool {
    let X509Certificate {
        tbs_certificate,
        signature_algorithm,
        signature_value,
        ..
    } = certificate;
    issuer.subject().as_raw() == certificate.issuer().as_raw()
        && signature::verify(
            issuer.public_key(),
            signature_algorithm,
            signature_value,
            tbs_certificate.as_ref(),
        ) == Some(true)
}
