//! The objects that `explain` is asked about, written as for kubectl.

use super::failure::Failure;
use crate::model::existing::Named;

/// Each kind with its short name. The first three hold requests and bundles.
const KINDS: [(&str, &str); 8] = [
    ("certificatesigningrequest", "csr"),
    ("podcertificaterequest", "pcr"),
    ("clustertrustbundle", "ctb"),
    ("node", "no"),
    ("validatingwebhookconfiguration", "vwc"),
    ("mutatingwebhookconfiguration", "mwc"),
    ("apiservice", "apiservice"),
    ("customresourcedefinition", "crd"),
];

/// A name without a kind is a request's. A kind may be plural, and may be followed by its group.
pub(super) fn parse(arguments: &[String]) -> Result<Named, Failure> {
    let mut named = Named::default();
    for argument in arguments {
        let (kind, name) = argument.split_once('/').unwrap_or(("csr", argument));
        if matches!(name, "" | "." | "..") || name.contains(['/', '%']) {
            return Err(Failure::usage(
                "an object's name is not empty, `.` or `..`, and has no `/` or `%`",
            ));
        }
        let word = kind.split('.').next().unwrap_or_default().to_lowercase();
        let word = word.strip_suffix('s').unwrap_or(&word);
        match KINDS
            .iter()
            .position(|(long, short)| [*long, *short].contains(&word))
        {
            Some(..3) => _ = named.requests.insert(name.to_owned()),
            Some(index) => named.objects.push(format!("{}/{name}", KINDS[index].0)),
            None => {
                let kinds = KINDS.map(|(long, _)| long).join(", ");
                return Err(Failure::usage(format!(
                    "`{kind}` is none of the kinds that are explained: {kinds}"
                )));
            }
        }
    }
    Ok(named)
}
