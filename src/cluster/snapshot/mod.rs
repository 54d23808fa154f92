//! Reads the requests that are in a cluster, and the evidence that their states call for.

pub(crate) mod approvers;
pub(super) mod evidence;
pub(crate) mod pods;

use std::collections::{BTreeSet, HashMap};

use super::csr::{self, Csr};
use super::{ApiError, Client, access, rbac, survey, trust};
use crate::model::existing::{Ambiguity, Existing, Issued, Named, Snapshot};
use crate::model::rbac::User;
use crate::model::{Api, Defect, Outcome, Requester, words};
use crate::pki::{self, Bundles, Pkcs10};

/// The requests that were named, and those of the nodes that were, or else all. It makes no review about a requester.
pub(crate) async fn read(client: &Client, api: Api, wanted: &Named) -> Result<Snapshot, ApiError> {
    let now = client.now().as_second();
    let mut named = Vec::new();
    for name in &wanted.requests {
        named.extend(csr::get(client, api, name).await?);
    }
    let bundles = if wanted.requests.is_empty()
        || !wanted.objects.is_empty()
        || named.iter().any(|csr| csr.outcome() == Outcome::Issued)
    {
        Some(survey::bundles(&client.optional()).await.0)
    } else {
        None
    };
    let examined = |csr: &Csr| existing(csr, api, now, bundles.as_ref());
    let mut snapshot = Snapshot {
        now,
        requests: named.iter().map(examined).collect(),
        host: survey::host(client),
        ..Snapshot::default()
    };
    let mut newest = HashMap::new();
    let each = |csr: Csr| {
        trust::note_issued(&mut snapshot.issued_to_kubelets, &csr);
        let read = existing(&csr, api, now, None);
        if wanted.is_all()
            || (wanted.node_of(&read).is_some() && !wanted.requests.contains(&read.name))
        {
            // Only the newest certificate for a subject is in use, so no other is examined.
            if read.outcome == Outcome::Issued {
                let subject = (
                    read.request.signer.clone(),
                    read.request.common_name.clone(),
                    read.request.sans.clone(),
                );
                let is_newest = newest
                    .get(&subject)
                    .is_none_or(|(index, _): &(usize, Csr)| {
                        read.waited <= snapshot.requests[*index].waited
                    });
                newest.extend(is_newest.then_some((subject, (snapshot.requests.len(), csr))));
            }
            snapshot.requests.push(read);
        } else if csr.outcome() != Outcome::Pending {
            snapshot.others.push(read);
        }
    };
    match csr::list_all(client, api, each).await {
        Ok(()) => {}
        Err(error) if wanted.is_all() => return Err(error),
        // Named requests can be explained without the others, which only show who is at work.
        Err(_) => snapshot.lacks_others = true,
    }
    for (index, csr) in newest.into_values() {
        snapshot.requests[index] = examined(&csr);
    }
    add_evidence(client, &mut snapshot, wanted.is_all()).await;
    Ok(snapshot)
}

fn existing(csr: &Csr, api: Api, now: i64, bundles: Option<&Bundles>) -> Existing {
    let (mut request, bytes) = csr.shape(api);
    // The API server has checked the signature.
    let read = Pkcs10::unverified(bytes);
    match &read {
        Ok(read) => read.describe(&mut request),
        Err(_) => request.defect = Some(Defect::NotPkcs10),
    }
    request.ca |= csr.asks_cert_manager_for_a_ca();
    let ambiguity = match &read {
        Ok(read) => read.ambiguity,
        Err(_) => Some(Ambiguity::Malformed),
    };
    request.requester = Requester::of(csr.username(), &request.common_name);
    let condition = csr.reason_and_message().map(|(reason, message)| {
        let parts = reason.into_iter().chain([message]);
        let parts: Vec<_> = parts.filter(|part| !part.is_empty()).collect();
        words::one_line(&parts.join(": "))
    });
    let bundles = bundles.filter(|_| csr.outcome() == Outcome::Issued);
    let issued = bundles.map(|bundles| {
        let (pem, read) = (csr.certificate(), read.unwrap_or_default());
        let asked = pki::Asked {
            request: &request,
            public_key: &read.public_key,
            extras: &read.extras,
            now,
        };
        let facts = pki::examine(pem, &asked, bundles).facts;
        let is_readable = facts.lifetime_seconds.is_some();
        let chain = pki::certificates_in(if is_readable { pem } else { &[] });
        let chain = chain.iter().map_while(|der| pki::read_issued(der));
        Box::new(Issued {
            chain: chain.collect(),
            facts,
        })
    });
    let since = csr.waiting_since().map_or(now, |since| since.as_second());
    Existing {
        name: csr.name().to_owned(),
        user: User::new(csr.username(), csr.groups()),
        request,
        ambiguity,
        outcome: csr.outcome(),
        waited: (now - since).max(0),
        by_approver: csr.is_by_approver(),
        condition: condition.filter(|text| !text.is_empty()),
        events: Vec::new(),
        issued,
    }
}

/// Asks for nothing that is not needed: a list of Secrets or of all Nodes is not free.
async fn add_evidence(client: &Client, snapshot: &mut Snapshot, is_all: bool) {
    let (requests, now) = (&snapshot.requests, snapshot.now);
    let has = |outcome| requests.iter().any(|csr| csr.outcome == outcome);
    let is_pending = has(Outcome::Pending);
    let has_names = requests.iter().any(Existing::is_pending_with_sans);
    let is_open = is_pending || has(Outcome::Stalled);
    let is_examined = requests.iter().any(|csr| csr.issued.is_some());
    let unissued = requests.iter().filter(|csr| csr.outcome != Outcome::Issued);
    let unissued: BTreeSet<_> = unissued.map(|csr| csr.name.as_str()).collect();

    // Each read has its own client and time limit, so that one which hangs does not fail the rest.
    let clients: [_; 9] = std::array::from_fn(|_| client.optional());
    let wanted = |name: &str| unissued.contains(name);
    let (events, rbac, nodes, api_server, tokens, rights, lease, services, front_proxy) = tokio::join!(
        read_if(!unissued.is_empty(), csr::events(&clients[0], wanted)),
        read_if(is_pending || is_all || is_examined, rbac::read(&clients[1])),
        read_if(is_open, evidence::nodes(&clients[2])),
        read_if(is_pending, evidence::api_server_addresses(&clients[3])),
        read_if(is_all, evidence::tokens(&clients[4])),
        read_if(is_open, access::controller_manager(&clients[5])),
        read_if(is_open, access::lease_lapsed(&clients[6], now)),
        read_if(has_names, evidence::services(&clients[7])),
        read_if(is_pending, evidence::front_proxy(&clients[8])),
    );
    (snapshot.services, snapshot.front_proxy) = (services, front_proxy);
    snapshot.lacks_controller_manager = is_open && (rights.is_none() || lease.is_none());
    snapshot.lacks_events = events.is_none() && !unissued.is_empty();
    let mut events = events.unwrap_or_default();
    for csr in &mut snapshot.requests {
        csr.events = events.remove(&csr.name).unwrap_or_default();
    }
    (snapshot.rbac, snapshot.nodes, snapshot.tokens) = (rbac, nodes, tokens);
    (snapshot.api_server_addresses, snapshot.controller_rights) = (api_server, rights);
    snapshot.lease_lapsed = lease.flatten();
}

/// `None` if it is not needed, or fails.
async fn read_if<T>(is_needed: bool, read: impl Future<Output = Result<T, ApiError>>) -> Option<T> {
    is_needed.then_some(read)?.await.ok()
}
