//! Finds out whose a certificate is, and which CAs verify it, from the cluster and the files together.

use super::link::{FILES, Gap, Link, Use};
use crate::model::rbac::NODE;
use crate::model::trust::{CertificateFile, ClusterTrust, InUse};
use crate::pki;

type Chain<'a> = Option<&'a [Vec<u8>]>;

/// What the API server presents, or else what it would present from its files.
pub(super) fn api_server_chain(in_use: &InUse) -> Chain<'_> {
    let presented = in_use
        .connection
        .as_ref()
        .and_then(|ours| ours.presented.chain());
    presented
        .map(Vec::as_slice)
        .or_else(|| api_server_file(in_use))
}

/// The files from which programs take their CAs, and that have a CA named like the chain's issuer.
/// Other files, such as `ca-new.crt`, may only be kept there for a rotation.
pub(super) fn authority_files<'a>(
    chain: &[Vec<u8>],
    in_use: &'a InUse,
) -> Vec<&'a CertificateFile> {
    let is_in_use =
        |file: &&CertificateFile| file.path.ends_with("ca.crt") || file.path.ends_with("ca.pem");
    let files = in_use.files.certificates.iter().filter(is_in_use);
    files
        .filter(|file| has_issuers_name(chain, &file.certificates))
        .collect()
}

/// A kubelet that asks for no serving certificate makes itself a CA, named `HOST-ca@TIME`.
pub(super) fn is_a_kubelets_own(chain: &[Vec<u8>]) -> bool {
    let leaf = chain.first().and_then(|der| pki::describe(der));
    leaf.is_some_and(|leaf| {
        leaf.issuer.contains("-ca@")
            && !leaf.common_name.starts_with(NODE)
            && leaf.common_name.contains('@')
    })
}

/// A client certificate, against the API server's client CA.
///
/// The API server only ever adds to the client CAs that it publishes, so one that it has dropped stays
/// among them. A control-plane node's files therefore go first. Without those, a certificate is left
/// unjudged if its CA seems to have been replaced.
pub(super) fn login<'a>(link: Link<'a>, chain: &'a [Vec<u8>], in_use: &'a InUse) -> Link<'a> {
    let files = authority_files(chain, in_use);
    let signing = files
        .iter()
        .find(|file| pki::descends_from(chain, &file.certificates));
    let in_files = signing
        .or(files.first())
        .map(|file| file.certificates.as_slice());
    let cluster = in_use.cluster.as_ref();
    let link = Link {
        chain: Some(chain),
        use_as: Use::Client,
        ..link
    };
    let (trusted, why) = match (
        in_files,
        cluster.and_then(|cluster| cluster.client_ca.as_deref()),
    ) {
        (Some(_), published) if published.is_none() || api_server_file(in_use).is_some() => {
            (in_files, "")
        }
        (_, Some(published))
            if pki::descends_from(chain, published)
                && cluster.is_some_and(|cluster| is_from_replaced_ca(chain, cluster)) =>
        {
            (
                None,
                "Pods have another CA of its issuer's name, and the API server goes on publishing a client CA that it has dropped.",
            )
        }
        (_, published) => (published, "The API server's client CA was not seen."),
    };
    Link {
        trusted,
        gap: Gap::new(why, FILES),
        ..link
    }
}

fn api_server_file(in_use: &InUse) -> Chain<'_> {
    let files = in_use.files.certificates.iter();
    let mut chains = files.map(|file| file.certificates.as_slice());
    chains.find(|chain| pki::is_api_servers_own(chain, &[]))
}

fn is_from_replaced_ca(chain: &[Vec<u8>], cluster: &ClusterTrust) -> bool {
    let current = cluster.pods_ca.as_deref().unwrap_or_default();
    !pki::descends_from(chain, current) && has_issuers_name(chain, current)
}

fn has_issuers_name(chain: &[Vec<u8>], authorities: &[Vec<u8>]) -> bool {
    let issuers: Vec<_> = chain
        .iter()
        .filter_map(|der| Some(pki::describe(der)?.issuer))
        .collect();
    let mut authorities = authorities.iter().filter_map(|der| pki::describe(der));
    authorities.any(|found| found.is_ca && issuers.contains(&found.subject))
}
