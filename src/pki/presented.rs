//! What a TLS connection needs to know of a certificate that rustls will not read, such as an
//! X.509 v1 one.

use std::ops::RangeInclusive;

use x509_parser::prelude::{FromDer, SubjectPublicKeyInfo, X509Certificate};
use x509_parser::public_key::PublicKey;

/// A certificate that one side of a handshake shows.
pub(crate) struct Presented<'a>(X509Certificate<'a>);

impl<'a> Presented<'a> {
    pub(crate) fn from_der(der: &'a [u8]) -> Option<Self> {
        Some(Self(X509Certificate::from_der(der).ok()?.1))
    }

    pub(crate) fn common_name(&self) -> Option<&str> {
        self.0.subject().iter_common_name().last()?.as_str().ok()
    }

    /// In seconds since the epoch.
    pub(crate) fn validity(&self) -> RangeInclusive<i64> {
        self.0.validity().not_before.timestamp()..=self.0.validity().not_after.timestamp()
    }

    pub(crate) fn may_serve(&self) -> bool {
        let usages = self.0.extended_key_usage();
        usages.is_ok_and(|extension| {
            extension.is_none_or(|usages| usages.value.server_auth || usages.value.any)
        })
    }

    /// The size of its key, if that is an RSA key.
    pub(crate) fn rsa_bits(&self) -> Option<usize> {
        match self.0.public_key().parsed() {
            Ok(PublicKey::RSA(rsa)) => Some(rsa.key_size()),
            _ => None,
        }
    }

    /// Whether it certifies the key with this SubjectPublicKeyInfo.
    pub(crate) fn is_for(&self, public_key: &[u8]) -> bool {
        SubjectPublicKeyInfo::from_der(public_key).is_ok_and(|(_, key)| {
            key.subject_public_key.data == self.0.public_key().subject_public_key.data
        })
    }
}
