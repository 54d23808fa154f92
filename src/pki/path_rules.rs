//! Has AWS-LC apply the rules of RFC 5280 to one path of certificates.
//!
//! rustls already builds this library, but has no safe interface to its X.509 verifier. webpki
//! would be one, but it ignores all that a root says of itself, refuses leaves that Go accepts, and
//! cannot check constraints on URIs, which pod certificates use.

use std::ffi::{c_int, c_long};
use std::ptr::{NonNull, null_mut};

use aws_lc_sys as lc;
use x509_parser::oid_registry::OID_X509_EXT_NAME_CONSTRAINTS;
use x509_parser::prelude::{X509Certificate, X509Version};

use crate::model::ChainFault;

/// `path` starts with the leaf and ends with a trusted CA, and each has signed the one before it.
/// Dates are left to the caller.
pub(super) fn check(path: &[&X509Certificate]) -> Result<(), ChainFault> {
    check_issuers(path)?;
    let ders: Vec<_> = path
        .iter()
        .map(|certificate| certificate.as_raw())
        .collect();
    match verification_code(&ders).ok_or(ChainFault::Malformed)? {
        lc::X509_V_OK => Ok(()),
        lc::X509_V_ERR_PERMITTED_VIOLATION | lc::X509_V_ERR_EXCLUDED_VIOLATION => {
            Err(ChainFault::NameConstraint)
        }
        lc::X509_V_ERR_UNHANDLED_CRITICAL_EXTENSION => Err(ChainFault::CriticalExtension),
        lc::X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY
        | lc::X509_V_ERR_CERT_SIGNATURE_FAILURE
        | lc::X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT
        | lc::X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN => check_unlinked(path),
        _ => Err(ChainFault::Malformed),
    }
}

/// AWS-LC takes a trusted CA on trust, but Go holds it to these limits like any other issuer.
fn check_issuers(path: &[&X509Certificate]) -> Result<(), ChainFault> {
    for (below, issuer) in path[1..].iter().enumerate() {
        // A version 1 certificate cannot say that it is a CA, and can only be a root.
        let is_old_root = issuer.version() == X509Version::V1 && below == path.len() - 2;
        let usage = issuer.key_usage().ok().flatten();
        let may_sign = usage.is_none_or(|usage| usage.value.key_cert_sign());
        if !(may_sign && (issuer.is_ca() || is_old_root)) {
            return Err(ChainFault::NotACa);
        }
        let limit = issuer.basic_constraints().ok().flatten();
        let limit = limit.and_then(|limit| limit.value.path_len_constraint);
        if limit.is_some_and(|limit| below > limit as usize) {
            return Err(ChainFault::PathTooLong);
        }
    }
    Ok(())
}

/// AWS-LC could not put the path together. It does not link a certificate to a CA whose key
/// identifier differs, and it confuses certificates of one name. Go minds neither. So each
/// certificate is checked alone, which is enough unless a CA constrains names.
fn check_unlinked(path: &[&X509Certificate]) -> Result<(), ChainFault> {
    let mut extensions = path.iter().flat_map(|certificate| certificate.extensions());
    if path.len() == 1 || extensions.any(|extension| extension.oid == OID_X509_EXT_NAME_CONSTRAINTS)
    {
        return Err(ChainFault::Malformed);
    }
    path.iter()
        .try_for_each(|certificate| check(&[certificate]))
}

/// One of AWS-LC's `X509_V_` codes. `None` if it cannot parse a certificate.
fn verification_code(path: &[&[u8]]) -> Option<c_int> {
    // SAFETY: every pointer is one that AWS-LC has just returned, is checked for null, and is freed
    // once by its `Owned`. Locals are dropped in reverse order, so the context goes before the store,
    // the stack and the certificates that it refers to. The stack does not own its members.
    unsafe {
        let parse = |der: &&[u8]| {
            let (mut start, length) = (der.as_ptr(), c_long::try_from(der.len()).ok()?);
            Owned::new(
                lc::d2i_X509(null_mut(), &raw mut start, length),
                lc::X509_free,
            )
        };
        let certificates: Vec<_> = path.iter().map(parse).collect::<Option<_>>()?;
        let (root, below) = certificates.split_last()?;
        let store = Owned::new(lc::X509_STORE_new(), lc::X509_STORE_free)?;
        lc::X509_STORE_add_cert(store.pointer(), root.pointer());
        let untrusted = Owned::new(lc::OPENSSL_sk_new_null(), lc::OPENSSL_sk_free)?;
        for intermediate in below.iter().skip(1) {
            lc::OPENSSL_sk_push(untrusted.pointer(), intermediate.pointer().cast());
        }

        let context = Owned::new(lc::X509_STORE_CTX_new(), lc::X509_STORE_CTX_free)?;
        let (leaf, untrusted) = (certificates[0].pointer(), untrusted.pointer().cast());
        if lc::X509_STORE_CTX_init(context.pointer(), store.pointer(), leaf, untrusted) != 1 {
            return None;
        }
        // As in Go, a trusted certificate need not be self-signed.
        let flags = lc::X509_V_FLAG_PARTIAL_CHAIN | lc::X509_V_FLAG_NO_CHECK_TIME;
        lc::X509_STORE_CTX_set_flags(context.pointer(), flags.try_into().ok()?);
        let is_valid = lc::X509_verify_cert(context.pointer()) == 1;
        let code = lc::X509_STORE_CTX_get_error(context.pointer());
        lc::ERR_clear_error();
        (is_valid == (code == lc::X509_V_OK)).then_some(code)
    }
}

/// An object of AWS-LC's, and the function that frees it.
struct Owned<T>(NonNull<T>, unsafe extern "C" fn(*mut T));

impl<T> Owned<T> {
    fn new(pointer: *mut T, free: unsafe extern "C" fn(*mut T)) -> Option<Self> {
        Some(Self(NonNull::new(pointer)?, free))
    }

    fn pointer(&self) -> *mut T {
        self.0.as_ptr()
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: `new` was given this pointer together with the function that frees it.
        unsafe { (self.1)(self.pointer()) }
    }
}
