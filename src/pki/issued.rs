//! Reads a certificate that somebody else has asked for.

use jiff::Timestamp;
use x509_parser::prelude::{FromDer, X509Certificate};

use super::compare::usages_of;
use super::names::Names;
use crate::model::existing::Certificate;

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
