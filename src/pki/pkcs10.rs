//! The one reader of PKCS#10 requests. It reads them as Go, and so an API server, does.

use std::collections::HashSet;

use x509_parser::oid_registry as oid;
use x509_parser::prelude::{
    BasicConstraints, FromDer, SubjectPublicKeyInfo, X509CertificationRequest,
};
use x509_parser::public_key::PublicKey;

use super::encoding::{self, Element, tag};
use super::flaws::{self, Flaw};
use super::names::{Extra, Names};
use super::signature;
use crate::model::existing::Ambiguity;
use crate::model::{Defect, KeyType, Request};

pub(super) const LABEL: &str = "CERTIFICATE REQUEST";

/// The contents of the object identifiers of two attributes: PKCS#9's extensionRequest, and
/// Microsoft's older one, which OpenSSL reads and Go does not.
const EXTENSION_REQUEST: &[u8] = &[0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 1, 9, 14];
const MICROSOFT_EXTENSION_REQUEST: &[u8] = &[0x2b, 6, 1, 4, 1, 0x82, 0x37, 2, 1, 14];
/// The same for the extensions 2.5.29.17 and 2.5.29.19.
const SUBJECT_ALT_NAME: &[u8] = &[0x55, 29, 17];
const BASIC_CONSTRAINTS: &[u8] = &[0x55, 29, 19];

/// What a request holds.
#[derive(Clone, Debug, Default)]
pub(crate) struct Pkcs10 {
    pub(crate) common_name: String,
    pub(crate) organizations: Vec<String>,
    sans: Vec<String>,
    key: KeyType,
    ca: bool,
    /// A wrong label or signature, which leaves the rest readable.
    defect: Option<Defect>,
    pub(crate) flaws: Vec<Flaw>,
    /// Why it was not understood whole, so that a signer may issue more than the fields above say.
    pub(crate) ambiguity: Option<Ambiguity>,
    /// This and the next two are DER, for a signer to copy.
    pub(crate) public_key: Vec<u8>,
    pub(crate) extras: Vec<Extra>,
    pub(super) subject: Vec<u8>,
    pub(super) san_extension: Option<Vec<u8>>,
}

/// Reads the decoded bytes of a `spec.request` into `request`, with the `defect` for which an API
/// server would refuse them.
pub(crate) fn read_request(bytes: &[u8], request: &mut Request) -> Option<Pkcs10> {
    let read = Pkcs10::from_pem(bytes);
    request.defect = read
        .as_ref()
        .map_or_else(|defect| Some(*defect), |parsed| parsed.defect);
    read.inspect(|parsed| parsed.describe(request)).ok()
}

impl Pkcs10 {
    pub(crate) fn from_pem(bytes: &[u8]) -> Result<Self, Defect> {
        Self::read_pem(bytes, true)
    }

    /// Spares the check of the signature, which takes most of the time.
    pub(crate) fn unverified(bytes: &[u8]) -> Result<Self, Defect> {
        Self::read_pem(bytes, false)
    }

    pub(crate) fn from_der(der: &[u8]) -> Option<Self> {
        Self::read_der(der, true)
    }

    fn read_pem(bytes: &[u8], verify: bool) -> Result<Self, Defect> {
        let block = encoding::first_pem_block(bytes).ok_or(match bytes {
            [] => Defect::Empty,
            _ => Defect::NotPem,
        })?;
        let mislabelled = (block.tag() != LABEL).then_some(Defect::PemLabel);
        let mut read = Self::read_der(block.contents(), verify)
            .ok_or(mislabelled.unwrap_or(Defect::NotPkcs10))?;
        read.defect = mislabelled.or(read.defect);
        // Releases of Go disagree on which damaged blocks they skip.
        if memchr::memmem::find_iter(bytes, "-----BEGIN").count() > 1 {
            read.ambiguity.get_or_insert(Ambiguity::SeveralPemBlocks);
        }
        Ok(read)
    }

    fn read_der(der: &[u8], verify: bool) -> Option<Self> {
        let Ok(([], parsed)) = X509CertificationRequest::from_der(der) else {
            return None;
        };
        let (info, algorithm) = (
            &parsed.certification_request_info,
            &parsed.signature_algorithm,
        );
        let fields = Element::only(info.raw)?.children(tag::SEQUENCE)?;
        let [_version, subject, _key, attributes, trailing @ ..] = fields.as_slice() else {
            return None;
        };
        let key = &info.subject_pki;
        let mut read = Self {
            key: key_type(key),
            flaws: flaws::of_algorithms(key, algorithm),
            public_key: key.raw.to_vec(),
            subject: subject.der.to_vec(),
            ..Self::default()
        };
        // An algorithm that cannot be used is the cause, whatever became of verifying.
        if verify
            && !read.flaws.iter().any(Flaw::hinders_verifying)
            && signature::verify(key, algorithm, &parsed.signature_value, info.raw) == Some(false)
        {
            read.defect = Some(Defect::BadSignature);
        }

        let mut names = Names::default();
        names.read_subject(&read.subject);
        if !trailing.is_empty() {
            names.note(Ambiguity::TrailingData);
        }
        for extension in requested_extensions(*attributes, &mut names) {
            match extension.oid {
                SUBJECT_ALT_NAME => {
                    // Releases of Go that allow this extension twice keep the last.
                    names.sans.clear();
                    names.read_sans(extension.value);
                    read.san_extension = Some(extension.value.to_vec());
                }
                BASIC_CONSTRAINTS => match BasicConstraints::from_der(extension.value) {
                    Ok(([], constraints)) => read.ca |= constraints.ca,
                    _ => names.note(Ambiguity::UnreadableAttribute),
                },
                _ => {}
            }
        }
        // Go refuses such a request outright.
        if names.ambiguities.contains(&Ambiguity::Malformed) {
            return None;
        }
        let san_flaw = names.sans.iter().find_map(|san| flaws::of_san(san));
        read.flaws.extend(san_flaw);
        Some(Self {
            common_name: names.common_name,
            organizations: names.organizations,
            sans: names.sans,
            extras: names.extras,
            ambiguity: names.ambiguities.first().copied(),
            ..read
        })
    }

    /// Fills in the subject, SANs, key type and CA bit of `request`.
    pub(crate) fn describe(&self, request: &mut Request) {
        request.common_name.clone_from(&self.common_name);
        request.organizations.clone_from(&self.organizations);
        request.sans.clone_from(&self.sans);
        (request.key, request.ca) = (self.key, self.ca);
    }
}

/// An extension that a request asks for.
struct Extension<'a> {
    oid: &'a [u8],
    value: &'a [u8],
}

/// The extensions that Go finds in a request's attributes: those in the first value of every
/// extensionRequest attribute. Whatever Go would pass over is noted in `names`.
fn requested_extensions<'a>(attributes: Element<'a>, names: &mut Names) -> Vec<Extension<'a>> {
    let Some(attributes) = attributes.children(tag::FIELD_0) else {
        names.note(Ambiguity::UnreadableAttribute);
        return Vec::new();
    };
    let lists: Vec<_> = attributes
        .into_iter()
        .filter_map(|attribute| extension_list(attribute, names))
        .collect();
    if lists.len() > 1 {
        names.note(Ambiguity::SeveralExtensionLists);
    }

    let mut extensions = Vec::new();
    let mut seen = HashSet::new();
    for element in lists.into_iter().flatten() {
        let Some(extension) = read_extension(element, names) else {
            names.note(Ambiguity::UnreadableAttribute);
            continue;
        };
        if !seen.insert(extension.oid) {
            names.note(Ambiguity::DuplicateExtension);
        }
        extensions.push(extension);
    }
    extensions
}

/// The extensions in one attribute, if it is an extensionRequest.
fn extension_list<'a>(attribute: Element<'a>, names: &mut Names) -> Option<Vec<Element<'a>>> {
    let fields = attribute.children(tag::SEQUENCE);
    let (oid, values) = match fields.as_deref() {
        Some([oid, values, trailing @ ..]) if oid.tag == tag::OID => {
            if !trailing.is_empty() {
                names.note(Ambiguity::TrailingData);
            }
            (oid.contents, values.children(tag::SET).unwrap_or_default())
        }
        _ => {
            names.note(Ambiguity::UnreadableAttribute);
            return None;
        }
    };
    if oid == MICROSOFT_EXTENSION_REQUEST {
        names.note(Ambiguity::UnreadableAttribute);
    }
    if oid != EXTENSION_REQUEST {
        return None;
    }
    if values.len() > 1 {
        names.note(Ambiguity::SeveralExtensionLists);
    }
    let list = values.first().and_then(|list| list.children(tag::SEQUENCE));
    if list.is_none() {
        names.note(Ambiguity::UnreadableAttribute);
    }
    list
}

fn read_extension<'a>(element: Element<'a>, names: &mut Names) -> Option<Extension<'a>> {
    let fields = element.children(tag::SEQUENCE)?;
    let (oid, value, trailing) = match fields.as_slice() {
        [oid, critical, value, trailing @ ..] if critical.tag == tag::BOOLEAN => {
            (oid, value, trailing)
        }
        [oid, value, trailing @ ..] => (oid, value, trailing),
        _ => return None,
    };
    if !trailing.is_empty() {
        names.note(Ambiguity::TrailingData);
    }
    (oid.tag == tag::OID && value.tag == tag::OCTET_STRING).then_some(Extension {
        oid: oid.contents,
        value: value.contents,
    })
}

fn key_type(key: &SubjectPublicKeyInfo) -> KeyType {
    match (key.parsed(), signature::curve(key)) {
        _ if key.algorithm.algorithm == oid::OID_SIG_ED25519 => KeyType::Ed25519,
        (Ok(PublicKey::RSA(rsa)), _) => match rsa.key_size() {
            2048 => KeyType::Rsa2048,
            3072 => KeyType::Rsa3072,
            4096 => KeyType::Rsa4096,
            _ => KeyType::Other,
        },
        (_, curve) => curve.unwrap_or(KeyType::Other),
    }
}
