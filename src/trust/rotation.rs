//! What would break at the second and third step of rotating a CA.
//!
//! A rotation adds the new CA to every bundle, then signs with it, and then removes the old one.
//! Signing needs every verifier to hold the new CA. Removing needs every certificate to come from it.

use std::slice;

use super::link::Link;
use crate::causes::topics::trust::{LinkCause, LinkKind};
use crate::model::trust::Certificates;
use crate::pki;

/// The step that the user is about to take.
pub(crate) enum Rotation {
    /// Sign with this CA.
    Activate(Certificates),
    /// Remove these CAs from every bundle.
    Retire(Certificates),
}

/// How one link would fare.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Forecast {
    Unaffected,
    Breaks(LinkCause),
    Unknown,
}

impl Rotation {
    pub(super) fn certificates(&self) -> &Certificates {
        let (Self::Activate(certificates) | Self::Retire(certificates)) = self;
        certificates
    }

    /// A forecast for each link. `api_server` is the API server's chain, if that was seen.
    pub(super) fn forecast(&self, links: &[Link], api_server: Option<&[Vec<u8>]>) -> Vec<Forecast> {
        match self {
            Self::Activate(new) => {
                let outgoing = outgoing(new, links, api_server);
                links
                    .iter()
                    .map(|link| on_activation(link, new, &outgoing))
                    .collect()
            }
            Self::Retire(old) => links.iter().map(|link| on_retirement(link, old)).collect(),
        }
    }
}

/// The CAs whose work `new` takes over: those of its name, or else the one that signs for the API server.
fn outgoing(new: &[Vec<u8>], links: &[Link], api_server: Option<&[Vec<u8>]>) -> Certificates {
    let mut all: Vec<_> = links
        .iter()
        .filter_map(|link| link.trusted)
        .flatten()
        .filter(|der| !new.contains(der))
        .collect();
    all.sort();
    all.dedup();
    let name = |der: &[u8]| pki::describe(der).map(|found| found.subject);
    let namesakes: Vec<_> = all
        .iter()
        .filter(|der| name(der) == name(&new[0]))
        .map(|der| (*der).clone())
        .collect();
    if !namesakes.is_empty() {
        return namesakes;
    }
    let signs = |der: &&Vec<u8>| {
        api_server.is_none_or(|chain| pki::descends_from(chain, slice::from_ref(der)))
    };
    all.into_iter().filter(signs).cloned().collect()
}

fn on_activation(link: &Link, new: &[Vec<u8>], outgoing: &[Vec<u8>]) -> Forecast {
    // A kubelet's link only borrows the pods' CA, which has a link of its own.
    let Some(trusted) = link.trusted.filter(|_| link.kind != LinkKind::Kubelet) else {
        // A client keeps the certificate that it has, so only the server's side is in question.
        let is_of_cluster = link.kind == LinkKind::Kubeconfig && link.known.is_none();
        return if is_of_cluster {
            Forecast::Unknown
        } else {
            Forecast::Unaffected
        };
    };
    let is_a_spare_file =
        link.kind == LinkKind::File && link.chain.is_none() && !link.verifier.ends_with("ca.crt");
    if trusted.iter().any(|der| outgoing.contains(der))
        && !pki::descends_from(new, trusted)
        && !is_a_spare_file
    {
        Forecast::Breaks(LinkCause::WouldNotTrustNewCa)
    } else {
        Forecast::Unaffected
    }
}

fn on_retirement(link: &Link, old: &[Vec<u8>]) -> Forecast {
    let remaining = link
        .trusted
        .map(|trusted| Vec::from_iter(trusted.iter().filter(|der| !old.contains(der)).cloned()));
    let holds_old = remaining.as_ref().map(Vec::len) != link.trusted.map(<[_]>::len);
    match link.chain {
        Some(chain) => {
            // A CA that was renewed with the same key goes on vouching for what the old one signed.
            let has_other_voucher =
                remaining.is_some_and(|remaining| pki::descends_from(chain, &remaining));
            if pki::descends_from(chain, old) && !has_other_voucher {
                Forecast::Breaks(LinkCause::DependsOnOldCa)
            } else {
                Forecast::Unaffected
            }
        }
        // These stand for many certificates, which are seen one by one in files or not at all.
        None if link.object.is_none()
            && link.kind != LinkKind::Pods
            && link.kind != LinkKind::Kubeconfig =>
        {
            Forecast::Unaffected
        }
        None if holds_old
            && remaining.is_some_and(|remaining| remaining.is_empty())
            && link.kind != LinkKind::Kubelet =>
        {
            Forecast::Breaks(LinkCause::DependsOnOldCa)
        }
        None if holds_old || (link.trusted.is_none() && link.kind == LinkKind::Kubeconfig) => {
            Forecast::Unknown
        }
        None => Forecast::Unaffected,
    }
}
