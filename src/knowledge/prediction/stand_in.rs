//! Requests of the same shape as the user's, which are harmless if issued.
//!
//! The user's request is never sent: it would mint a credential for whoever holds its key.

use crate::model::{KeyType, RUN, Request, RequestKind};

/// A request that rules and signers treat like `original`, but with made-up names and a short
/// lifetime. If a reserved name has to stay, it is sent by dry run.
pub(crate) fn stand_in(original: &Request) -> Request {
    if !original.is_csr() {
        // A dry run of a valid object shows whether the API is served. Rules decide the rest.
        let is_for_a_pod = original.kind == RequestKind::PodCertificateRequest;
        let signer = if is_for_a_pod {
            "csrprobe.invalid/unserved"
        } else {
            ""
        };
        return Request {
            kind: original.kind,
            usages: None,
            lifetime_seconds: is_for_a_pod.then_some(3600),
            dry_run: true,
            ..Request::new(original.api, signer, &[""; 0])
        };
    }
    let made_up = format!("csrprobe-{RUN}");
    let common_name = match original.common_name.as_str() {
        name if name.starts_with("system:node:") => format!("system:node:{made_up}"),
        name if name.starts_with("system:serviceaccount:") => {
            format!("system:serviceaccount:{made_up}:{made_up}")
        }
        name if name.is_empty() || is_reserved(name) => name.to_owned(),
        _ => made_up.clone(),
    };
    let mut organizations: Vec<_> = original
        .organizations
        .iter()
        .filter(|group| is_reserved(group))
        .cloned()
        .collect();
    if organizations.len() < original.organizations.len() {
        organizations.push(made_up.clone());
    }
    let san = |kind: String| match kind.as_str() {
        "ip" => "ip:192.0.2.1".to_owned(),
        "email" => format!("email:{made_up}@{RUN}.invalid"),
        "uri" => format!("uri:spiffe://{RUN}.invalid/{made_up}"),
        _ => format!("dns:{made_up}.invalid"),
    };
    let plain = Request::new(original.api, original.signer(), original.usages());
    let mut request = Request {
        usages: original.usages.clone(),
        common_name,
        organizations,
        sans: original.san_kinds().into_iter().map(san).collect(),
        key: if original.key == KeyType::Other {
            plain.key
        } else {
            original.key
        },
        lifetime_seconds: original
            .lifetime_seconds
            .into_iter()
            .chain(plain.lifetime_seconds)
            .min(),
        ca: original.ca,
        name_prefix: if has_node_prefix(original) {
            "csr-".to_owned()
        } else {
            plain.name_prefix.clone()
        },
        ..plain
    };
    request.dry_run = !request.is_harmless();
    request
}

/// Whether Kubernetes or an installer may give the name a meaning, which a made-up one would lose.
pub(super) fn is_reserved(name: &str) -> bool {
    ["system:", "kubeadm:", "eks:"]
        .iter()
        .any(|prefix| name.starts_with(prefix))
}

/// Whether the object is named as kubelets name theirs, which some signers look at.
fn has_node_prefix(request: &Request) -> bool {
    request.name_prefix.starts_with("csr-")
}
