//! Compares an issued certificate with its request.

use std::collections::{BTreeMap, BTreeSet};

use strum::VariantArray;
use x509_parser::oid_registry::OID_X509_EXT_EXTENDED_KEY_USAGE;
use x509_parser::prelude::{FromDer, X509Certificate};

use super::chain::{Bundles, Role, Wanted, parse_all, signed, verify};
use super::marks::Marks;
use super::names::{self, Extra, Names};
use super::request::UNKNOWN_EXTENSION;
use crate::model::Mismatch::{self, *};
use crate::model::trust::ENDS_SOON;
use crate::model::{Bundle, CertificateFacts, ChainFault, Request, words};

const LARGEST: usize = 128 << 10;
const LONGEST_CHAIN: usize = 16;

/// The key usage bits, in order.
const KEY_USAGES: [&str; 9] = [
    "digital signature",
    "content commitment",
    "key encipherment",
    "data encipherment",
    "key agreement",
    "cert sign",
    "crl sign",
    "encipher only",
    "decipher only",
];

const EXTENDED_USAGES: [(&str, &str); 12] = [
    ("2.5.29.37.0", "any"),
    ("1.3.6.1.5.5.7.3.1", "server auth"),
    ("1.3.6.1.5.5.7.3.2", "client auth"),
    ("1.3.6.1.5.5.7.3.3", "code signing"),
    ("1.3.6.1.5.5.7.3.4", "email protection"),
    ("1.3.6.1.5.5.7.3.5", "ipsec end system"),
    ("1.3.6.1.5.5.7.3.6", "ipsec tunnel"),
    ("1.3.6.1.5.5.7.3.7", "ipsec user"),
    ("1.3.6.1.5.5.7.3.8", "timestamping"),
    ("1.3.6.1.5.5.7.3.9", "ocsp signing"),
    ("1.3.6.1.4.1.311.10.3.3", "microsoft sgc"),
    ("2.16.840.1.113730.4.1", "netscape sgc"),
];

/// What came back for a request.
pub(crate) struct Issued {
    pub(crate) facts: CertificateFacts,
    /// The leaf and its intermediates, if the leaf is for our key and so can be used.
    pub(crate) chain: Option<Vec<Vec<u8>>>,
    /// From the leaf's notBefore to its notAfter, in seconds since the epoch.
    pub(crate) validity: Option<(i64, i64)>,
    pub(crate) marks: Option<Marks>,
}

/// What a certificate is compared with.
pub(crate) struct Asked<'a> {
    /// It has its `{run}` filled in.
    pub(crate) request: &'a Request,
    pub(crate) public_key: &'a [u8],
    /// What the request holds beside its common name, organizations and SANs. Ours hold nothing.
    pub(crate) extras: &'a [Extra],
    /// Seconds since the epoch, by the API server's clock.
    pub(crate) now: i64,
}

/// Examines the PEM in `status.certificate`. Bad data is a mismatch, never an error.
pub(crate) fn examine(pem: &[u8], asked: &Asked, bundles: &Bundles) -> Issued {
    let of_clusters = Bundle::VARIANTS
        .iter()
        .filter(|bundle| **bundle != Bundle::Signer);
    let mut facts = CertificateFacts {
        chains_to: of_clusters.map(|bundle| (*bundle, None)).collect(),
        ..Default::default()
    };
    let chain = super::certificates_in(if pem.len() > LARGEST { &[] } else { pem });
    let leaf = match chain.first().map(|der| X509Certificate::from_der(der)) {
        _ if pem.len() > LARGEST || chain.len() > LONGEST_CHAIN => Err((
            Oversized,
            format!("{} bytes of certificate data came back", pem.len()),
        )),
        None => Err((Unparsable, "what came back holds no PEM certificate".into())),
        Some(Err(error)) => Err((
            Unparsable,
            format!("the certificate cannot be parsed: {error}"),
        )),
        Some(Ok((_, leaf))) => Ok(leaf),
    };
    let leaf = match leaf {
        Ok(leaf) => leaf,
        Err((mismatch, detail)) => {
            (facts.mismatches, facts.details) = (vec![mismatch], vec![detail]);
            return Issued {
                facts,
                chain: None,
                validity: None,
                marks: None,
            };
        }
    };

    let expires = leaf.validity().not_after.timestamp();
    let starts = leaf.validity().not_before.timestamp();
    // A signer under test may date a certificate far back, and that adds nothing to its life.
    let earliest = asked.now - CertificateFacts::BACKDATING / 2;
    let lifetime = match asked.request.profile {
        Some(_) if earliest < expires => expires - starts.max(earliest),
        _ => expires - starts,
    };
    facts.lifetime_seconds = Some(lifetime);
    facts.intermediates = chain.len() - 1;
    (facts.mismatches, facts.details) = mismatches(&leaf, lifetime, asked).into_iter().unzip();

    let intermediates = parse_all(&chain[1..]);
    let ends_with = |issuers: &[X509Certificate]| {
        issuers.iter().any(|issuer| {
            issuer.validity().not_after.timestamp() == expires && signed(issuer, &leaf)
        })
    };
    facts.cut_to_ca_expiry = ends_with(&intermediates);
    let wanted = Wanted {
        now: asked.now,
        role: Role::Any,
    };
    let end_of = |authority: &X509Certificate| authority.validity().not_after.timestamp();
    let (mut root_end, mut verdicts) = (None, BTreeMap::new());
    for (bundle, roots) in bundles {
        // On most clusters the bundles are all the same.
        let verified = *verdicts
            .entry(roots)
            .or_insert_with(|| verify(&chain, roots, wanted));
        // A root that was renewed with its old key vouches for the chain too, and for longer.
        if let Some(root) = verified
            .ok()
            .and_then(|index| parse_all(&roots[index..=index]).pop())
        {
            let roots = parse_all(roots);
            let twins = roots
                .iter()
                .filter(|twin| twin.public_key() == root.public_key());
            root_end = root_end.max(twins.map(end_of).max());
        }
        let fault = verified.err();
        facts.chains_to.insert(*bundle, Some(fault.is_none()));
        facts.chain_fault = facts.chain_fault.or(fault.filter(is_whatever_is_trusted));
        facts.cut_to_ca_expiry |= ends_with(&parse_all(roots));
    }
    let first_end = intermediates.iter().map(end_of).chain(root_end).min();
    facts.ca_ends_in_seconds = first_end
        .map(|end| end - asked.now)
        .filter(|left| (0..ENDS_SOON).contains(left));
    // Where no CA is known, what came back can still be checked against its own last certificate.
    let by_itself = || verify(&chain, &chain[chain.len() - 1..], wanted).err();
    if facts.chains_to.values().any(|chains| *chains == Some(true))
        && !bundles.contains_key(&Bundle::Signer)
    {
        facts.chain_fault = None;
    } else {
        facts.chain_fault = facts
            .chain_fault
            .or_else(|| by_itself().filter(is_whatever_is_trusted));
    }
    facts
        .details
        .extend(facts.chain_fault.map(|fault| fault.to_string()));
    let usable = !facts.mismatches.contains(&PublicKey);
    Issued {
        facts,
        chain: usable.then(|| chain.clone()),
        validity: Some((starts, expires)),
        marks: Some(Marks::of(&leaf)),
    }
}

fn is_whatever_is_trusted(fault: &ChainFault) -> bool {
    *fault != ChainFault::UnknownAuthority
}

fn mismatches(leaf: &X509Certificate, lifetime: i64, asked: &Asked) -> Vec<(Mismatch, String)> {
    let (request, public_key) = (asked.request, asked.public_key);
    let mut found = Vec::new();
    if leaf.public_key().raw != public_key {
        found.push((PublicKey, "it is for another public key".to_owned()));
    }
    // A pod asks for no names or usages.
    if request.is_csr() {
        found.extend(of_names(leaf, request, asked.extras));
        found.extend(of_usages(leaf, request));
    }
    let is_ours = |oid: &x509_parser::der_parser::Oid| {
        oid.iter().is_some_and(|arcs| arcs.eq(UNKNOWN_EXTENSION))
    };
    if leaf
        .extensions()
        .iter()
        .any(|extension| is_ours(&extension.oid))
    {
        found.push((
            ExtensionCopied,
            "it has the request's unknown extension".to_owned(),
        ));
    }
    if leaf.is_ca() != request.ca {
        let detail = match request.ca {
            true => "the CA bit was asked for and left out",
            false => "it is a CA certificate",
        };
        found.push((Ca, detail.to_owned()));
    }

    if let Some(asked) = request.lifetime_seconds {
        let detail = format!(
            "it lasts {}; {} was asked for",
            words::span(lifetime),
            words::span(asked)
        );
        if lifetime < asked {
            found.push((LifetimeCapped, detail));
        } else if lifetime > asked + CertificateFacts::BACKDATING {
            found.push((LifetimeIgnored, detail));
        }
    }
    found
}

fn of_names(
    leaf: &X509Certificate,
    request: &Request,
    asked_extras: &[Extra],
) -> Vec<(Mismatch, String)> {
    let mut found = Vec::new();
    let Names {
        common_name,
        mut organizations,
        sans,
        mut extras,
        ..
    } = Names::of_certificate(leaf);
    extras.retain(|extra| !asked_extras.contains(extra));
    let other_sans = extras.iter().filter(|extra| **extra == Extra::San).count();
    let mut asked = request.organizations.clone();
    organizations.sort();
    asked.sort();
    if common_name != request.common_name || organizations != asked {
        let organizations = organizations.join("+");
        let detail = format!("its subject is CN={common_name}, O={organizations}");
        found.push((Subject, detail));
    } else if extras.len() > other_sans {
        found.push((
            Subject,
            format!(
                "its subject is {}",
                words::excerpt(&leaf.subject().to_string(), 200)
            ),
        ));
    } else if !names::can_go_decode(leaf) {
        let detail = "its subject has a value that Go cannot decode";
        found.push((Subject, detail.to_owned()));
    }

    let sans = BTreeSet::from_iter(&sans);
    let asked = BTreeSet::from_iter(&request.sans);
    if !asked.is_subset(&sans) {
        found.push((
            SansDropped,
            format!("it lacks {}", listed(asked.difference(&sans))),
        ));
    }
    // The added names may be the cluster's own, so they are counted and not quoted.
    let is_copy = |san: &str| {
        request.profile.is_some()
            && san
                .split_once(':')
                .is_some_and(|(_, name)| name == request.common_name)
    };
    let added = sans.difference(&asked).filter(|san| !is_copy(san)).count() + other_sans;
    if added > 0 {
        let added = words::count(added, "SAN");
        found.push((SansAdded, format!("it has {added} that nobody asked for")));
    }
    found
}

fn of_usages(leaf: &X509Certificate, request: &Request) -> Option<(Mismatch, String)> {
    let (usages, asked) = (usages_of(leaf), usages_asked(request));
    let has_purpose = |all: &BTreeSet<String>| {
        all.iter()
            .any(|usage| !KEY_USAGES.contains(&usage.as_str()))
    };
    let kind = if usages == asked {
        return None;
    } else if request.profile.is_none() {
        Usages
    } else if has_purpose(&asked) && !has_purpose(&usages) {
        let detail = "it has no extended key usage, so it is good for any";
        return Some((UsagesAdded, detail.to_owned()));
    } else if usages.is_subset(&asked) {
        UsagesDropped
    } else {
        UsagesAdded
    };
    Some((kind, format!("its usages are [{}]", listed(&usages))))
}

pub(super) fn usages_of(leaf: &X509Certificate) -> BTreeSet<String> {
    let bits = leaf.key_usage().ok().flatten();
    let bits = bits.map_or(0, |usage| usage.value.flags);
    let basic = (0..KEY_USAGES.len()).filter(|bit| bits >> bit & 1 == 1);
    let extension = leaf.get_extension_unique(&OID_X509_EXT_EXTENDED_KEY_USAGE);
    let oids = extension.ok().flatten().and_then(|extension| {
        let read = |der: yasna::BERReader| der.collect_sequence_of(|oid| oid.read_oid());
        yasna::parse_der(extension.value, read).ok()
    });
    let extended = oids.into_iter().flatten().map(|oid| {
        let oid = oid.to_string();
        let known = EXTENDED_USAGES.iter().find(|(known, _)| *known == oid);
        known.map_or(oid, |(_, name)| (*name).to_owned())
    });
    let basic = basic.map(|bit| KEY_USAGES[bit].to_owned());
    basic.chain(extended).collect()
}

fn usages_asked(request: &Request) -> BTreeSet<String> {
    let Some(usages) = &request.usages else {
        // What v1beta1 fills in.
        return ["digital signature", "key encipherment"]
            .map(String::from)
            .into();
    };
    let canonical = |usage: &String| match usage.as_str() {
        "signing" => "digital signature".to_owned(),
        "s/mime" => "email protection".to_owned(),
        _ => usage.clone(),
    };
    usages.iter().map(canonical).collect()
}

fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}
