//! What sets one certificate apart from the others of its signer.

use x509_parser::prelude::X509Certificate;

use super::names::Names;

pub(crate) struct Marks {
    /// Its issuer and serial number.
    pub(crate) serial: [Vec<u8>; 2],
    pub(crate) subject: String,
    pub(crate) common_name: String,
    pub(crate) organizations: Vec<String>,
    /// Sorted.
    pub(crate) sans: Vec<String>,
}

impl Marks {
    pub(super) fn of(leaf: &X509Certificate) -> Self {
        let mut names = Names::of_certificate(leaf);
        names.sans.sort();
        Self {
            serial: [leaf.issuer().as_raw(), leaf.raw_serial()].map(<[u8]>::to_vec),
            subject: leaf.subject().to_string(),
            common_name: names.common_name,
            organizations: names.organizations,
            sans: names.sans,
        }
    }

    /// Whether `name` is its common name or one of its SANs, with or without the SAN's kind.
    pub(crate) fn names(&self, name: &str) -> bool {
        let is_it = |san: &String| {
            san == name || san.split_once(':').is_some_and(|(_, value)| value == name)
        };
        self.common_name == name || self.sans.iter().any(is_it)
    }

    /// Whether a peer would take both for the same: by a URI, or else by all their names.
    pub(crate) fn shares_identity(&self, other: &Self) -> bool {
        if self.uris().is_empty() {
            (&self.subject, &self.sans) == (&other.subject, &other.sans)
        } else {
            self.uris().iter().any(|uri| other.sans.contains(uri))
        }
    }

    fn uris(&self) -> Vec<&String> {
        let sans = self.sans.iter();
        sans.filter(|san| san.starts_with("uri:")).collect()
    }
}
