//! Subjects and SANs, of requests and certificates alike, read as Go reads them.
//!
//! Kubernetes signs and authenticates with Go's `crypto/x509`, so Go's reading decides whom a
//! certificate names. x509-parser reads unusual names differently: it stops without an error at an
//! empty RDN, and it gives up on all SANs if one is bad. So the DER is walked here. Whatever is
//! skipped, or could be read in two ways, is recorded as an [`Ambiguity`].

use std::net::IpAddr;

use x509_parser::oid_registry::OID_X509_EXT_SUBJECT_ALT_NAME;
use x509_parser::prelude::X509Certificate;

use super::encoding::{Element, tag};
use crate::model::existing::Ambiguity;

/// The contents of the object identifiers 2.5.4.3 and 2.5.4.10.
const COMMON_NAME: &[u8] = &[0x55, 4, 3];
const ORGANIZATION: &[u8] = &[0x55, 4, 10];

/// The tags of the four kinds of SAN that Go reads.
const EMAIL: u8 = 0x81;
const DNS: u8 = 0x82;
const URI: u8 = 0x86;
const IP: u8 = 0x87;

/// Whom a request or a certificate names.
#[derive(Debug, Default)]
pub(super) struct Names {
    pub(super) common_name: String,
    pub(super) organizations: Vec<String>,
    /// Each with its kind, as in `dns:example.com`.
    pub(super) sans: Vec<String>,
    /// What it holds beside the fields above, such as an OU.
    pub(super) extras: Vec<Extra>,
    /// Why the fields above may not be the whole story, in the order in which it was found.
    pub(super) ambiguities: Vec<Ambiguity>,
}

/// A part of a subject, or a SAN, that Kubernetes ignores and another verifier may believe.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Extra {
    /// An attribute of the subject, by the contents of its object identifier.
    Attribute(Vec<u8>),
    /// A common name before the last one.
    CommonName,
    /// A SAN of another kind, such as a Windows user's principal name.
    San,
}

impl Names {
    pub(super) fn of_certificate(certificate: &X509Certificate) -> Self {
        let mut names = Self::default();
        names.read_subject(subject_of(certificate).unwrap_or_default());
        for extension in certificate.extensions() {
            if extension.oid == OID_X509_EXT_SUBJECT_ALT_NAME {
                names.read_sans(extension.value);
            }
        }
        names
    }

    pub(super) fn note(&mut self, ambiguity: Ambiguity) {
        if !self.ambiguities.contains(&ambiguity) {
            self.ambiguities.push(ambiguity);
        }
    }

    /// Reads a subject: a sequence of RDNs, each a set of attributes. Every organization counts,
    /// and so does the last common name that is in a string type which Go knows.
    pub(super) fn read_subject(&mut self, der: &[u8]) {
        let Some(rdns) = Element::only(der).and_then(|name| name.children(tag::SEQUENCE)) else {
            return self.note(Ambiguity::Malformed);
        };
        let mut has_common_name = false;
        for rdn in rdns {
            let Some(attributes) = rdn.children(tag::SET) else {
                return self.note(Ambiguity::Malformed);
            };
            if attributes.is_empty() {
                self.note(Ambiguity::EmptyRdn);
            }
            for attribute in attributes {
                match self.read_attribute(attribute) {
                    Some((COMMON_NAME, name)) => {
                        if has_common_name {
                            self.note(Ambiguity::SeveralCommonNames);
                            self.extras.push(Extra::CommonName);
                        }
                        has_common_name = true;
                        self.common_name = name;
                    }
                    Some((ORGANIZATION, name)) => self.organizations.push(name),
                    Some((oid, _)) => self.extras.push(Extra::Attribute(oid.to_vec())),
                    None => {}
                }
            }
        }
    }

    /// The object identifier and the text of one attribute of a subject.
    fn read_attribute<'a>(&mut self, attribute: Element<'a>) -> Option<(&'a [u8], String)> {
        let fields = (attribute.tag == tag::SEQUENCE).then(|| {
            let (oid, rest) = Element::first(attribute.contents)?;
            let (value, trailing) = Element::first(rest)?;
            (oid.tag == tag::OID).then_some((oid, value, trailing))
        });
        let Some((oid, value, trailing)) = fields.flatten() else {
            self.note(Ambiguity::Malformed);
            return None;
        };
        if !trailing.is_empty() {
            self.note(Ambiguity::TrailingData);
        }
        Some((oid.contents, self.read_string(value)?))
    }

    /// Go decodes six string types, and silently skips a value of any other type.
    fn read_string(&mut self, value: Element) -> Option<String> {
        let bytes = value.contents;
        let is_printable =
            |byte: &u8| byte.is_ascii_alphanumeric() || b" '()+,-./:=?*&".contains(byte);
        let is_numeric = |byte: &u8| byte.is_ascii_digit() || *byte == b' ';
        let is_valid = match value.tag {
            tag::UTF8_STRING => str::from_utf8(bytes).is_ok(),
            tag::PRINTABLE_STRING => bytes.iter().all(is_printable),
            tag::NUMERIC_STRING => bytes.iter().all(is_numeric),
            tag::IA5_STRING => bytes.is_ascii(),
            tag::T61_STRING => {
                // Newer releases of Go take it for Latin-1, and older ones for UTF-8.
                if !bytes.is_ascii() {
                    self.note(Ambiguity::T61NotAscii);
                }
                return Some(bytes.iter().copied().map(char::from).collect());
            }
            tag::BMP_STRING => return self.read_bmp_string(bytes),
            _ => {
                self.note(Ambiguity::UnknownStringType);
                return None;
            }
        };
        if !is_valid {
            self.note(Ambiguity::Malformed);
        }
        Some(String::from_utf8_lossy(bytes).into_owned())
    }

    /// A BMPString has two bytes for each character. Go drops one zero at its end.
    fn read_bmp_string(&mut self, bytes: &[u8]) -> Option<String> {
        let (pairs, odd_byte) = bytes.as_chunks::<2>();
        let pairs = pairs.strip_suffix(&[[0, 0]]).unwrap_or(pairs);
        let decode = |pair: &[u8; 2]| char::from_u32(u16::from_be_bytes(*pair).into());
        let text: Option<String> = pairs.iter().map(decode).collect();
        if text.is_none() || !odd_byte.is_empty() {
            self.note(Ambiguity::UnknownStringType);
        }
        text
    }

    /// Reads the value of a subjectAltName extension. One bad entry does not hide the others.
    pub(super) fn read_sans(&mut self, der: &[u8]) {
        let Some((list, trailing)) = Element::first(der) else {
            return self.note(Ambiguity::Malformed);
        };
        let Some(entries) = list.children(tag::SEQUENCE) else {
            return self.note(Ambiguity::Malformed);
        };
        if !trailing.is_empty() {
            self.note(Ambiguity::TrailingData);
        }
        for entry in entries {
            let san = self.read_san(entry);
            self.sans.extend(san);
        }
    }

    fn read_san(&mut self, entry: Element) -> Option<String> {
        let kind = match entry.tag {
            DNS => "dns",
            EMAIL => "email",
            URI => "uri",
            IP => return self.read_address(entry.contents),
            // Go leaves these out, such as a Windows user's name. Another signer may copy them.
            _ => {
                self.note(Ambiguity::UnreadableSan);
                self.extras.push(Extra::San);
                return None;
            }
        };
        let name = String::from_utf8_lossy(entry.contents);
        if !name.is_ascii() || (entry.tag == URI && !is_plain_uri(&name)) {
            self.note(Ambiguity::UnreadableSan);
        }
        Some(format!("{kind}:{name}"))
    }

    fn read_address(&mut self, bytes: &[u8]) -> Option<String> {
        let address = if let Ok(v4) = <[u8; 4]>::try_from(bytes) {
            IpAddr::from(v4)
        } else if let Ok(v6) = <[u8; 16]>::try_from(bytes) {
            // Go signs ::ffff:192.0.2.1 as 192.0.2.1.
            IpAddr::from(v6).to_canonical()
        } else {
            self.note(Ambiguity::Malformed);
            return None;
        };
        Some(format!("ip:{address}"))
    }
}

/// The DER of a certificate's subject. x509-parser's copy of it ends at the first empty RDN.
fn subject_of<'a>(certificate: &'a X509Certificate) -> Option<&'a [u8]> {
    let fields = Element::only(certificate.tbs_certificate.as_ref())?.children(tag::SEQUENCE)?;
    let has_version = fields.first()?.tag == tag::FIELD_0;
    // It follows the serial number, the algorithm, the issuer and the validity.
    Some(fields.get(4 + usize::from(has_version))?.der)
}

/// Whether Go can decode every value in a subject. It skips such a value in a request, but it
/// refuses a certificate that has one.
pub(super) fn can_go_decode(certificate: &X509Certificate) -> bool {
    let mut names = Names::default();
    names.read_subject(subject_of(certificate).unwrap_or_default());
    let found = |ambiguity| names.ambiguities.contains(&ambiguity);
    !found(Ambiguity::Malformed) && !found(Ambiguity::UnknownStringType)
}

/// Whether Go would sign this URI as it is written. Go parses a URI and prints it again, which
/// lowers the case of its scheme, changes escapes, and drops empty parts.
fn is_plain_uri(uri: &str) -> bool {
    let Some((scheme, rest)) = uri.split_once(':') else {
        return false;
    };
    let is_for_scheme = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "+-.".contains(c);
    let is_unescaped = |c: char| c.is_ascii_alphanumeric() || "-._~:/?=&".contains(c);
    let has_empty_host = rest == "//" || rest.starts_with("//?");
    scheme.starts_with(|c: char| c.is_ascii_lowercase())
        && scheme.chars().all(is_for_scheme)
        && rest.chars().all(is_unescaped)
        && !has_empty_host
}
