//! Pairs each certificate in `--files` with the CAs of whoever verifies it.

use super::link::{API_SERVER, Gap, Link, Use};
use super::lookup::{api_server_chain, authority_files, is_a_kubelets_own, login};
use crate::causes::topics::trust::{LinkCause, LinkKind};
use crate::model::rbac::NODE;
use crate::model::trust::{CertificateFile, InUse};
use crate::pki;

pub(super) fn of_kubeconfigs(in_use: &InUse) -> Vec<Link<'_>> {
    let (mut links, api_server) = (Vec::new(), api_server_chain(in_use));
    for kubeconfig in &in_use.files.kubeconfigs {
        let file = Some(kubeconfig.path.as_str());
        // Another name may lead to a load balancer, or to another API server with other SANs.
        let is_this_server = in_use
            .connection
            .as_ref()
            .is_none_or(|ours| ours.host == kubeconfig.host);
        let is_loopback = ["127.0.0.1", "localhost", "[::1]"].contains(&kubeconfig.host.as_str());
        links.push(Link {
            file,
            chain: api_server,
            trusted: kubeconfig.authorities.as_deref(),
            use_as: Use::Server(
                Some(kubeconfig.host.clone()).filter(|_| is_this_server && !is_loopback),
            ),
            gap: Gap::new(
                "The API server's certificate, or the kubeconfig's CA, was not seen.",
                "Name the cluster with --kubeconfig, or add a control-plane node's files.",
            ),
            ..Link::new(LinkKind::Kubeconfig, &kubeconfig.path, API_SERVER)
        });
        links.extend(kubeconfig.client.iter().map(|client| {
            let link = Link {
                file,
                known: mismatch(client),
                ..Link::new(LinkKind::Login, API_SERVER, &kubeconfig.path)
            };
            login(link, &client.certificates, in_use)
        }));
    }
    links
}

pub(super) fn of_file<'a>(file: &'a CertificateFile, in_use: &'a InUse) -> Vec<Link<'a>> {
    let (path, certificates) = (file.path.as_str(), file.certificates.as_slice());
    let Some(first) = pki::describe(&certificates[0]) else {
        return Vec::new();
    };
    let new = |kind, verifier: &str, presenter: &str| Link {
        file: Some(path),
        known: mismatch(file),
        ..Link::new(kind, verifier, presenter)
    };
    if first.is_ca {
        // A node's copy of the cluster's CA must vouch for what the running API server presents.
        let live = in_use
            .connection
            .as_ref()
            .and_then(|ours| ours.presented.chain());
        let is_its_issuer = |chain: &&Vec<Vec<u8>>| {
            authority_files(chain, in_use)
                .iter()
                .any(|found| found.path == path)
        };
        let chain = live.filter(is_its_issuer).map(Vec::as_slice);
        let presenter = if chain.is_some() {
            API_SERVER
        } else {
            "its CAs"
        };
        return vec![Link {
            chain,
            trusted: Some(certificates),
            ..new(LinkKind::File, path, presenter)
        }];
    }
    if is_a_kubelets_own(certificates) {
        // A kubelet that has since been issued a serving certificate leaves this file behind.
        let is_replaced = in_use
            .files
            .certificates
            .iter()
            .any(|other| other.path.ends_with("kubelet-server-current.pem"));
        let link = new(LinkKind::Kubelet, API_SERVER, path);
        let link = Link {
            chain: Some(certificates),
            known: link.known.or(Some(LinkCause::KubeletSelfSigned)),
            ..link
        };
        return Vec::from_iter((!is_replaced).then_some(link));
    }
    if first.common_name.starts_with(NODE) && !first.may_serve {
        return vec![login(
            new(LinkKind::KubeletLogin, API_SERVER, path),
            certificates,
            in_use,
        )];
    }

    let leaf = |verifier: &str, trusted| Link {
        chain: Some(certificates),
        trusted,
        ..new(LinkKind::File, verifier, path)
    };
    let authorities = authority_files(certificates, in_use);
    let mut links: Vec<_> = authorities
        .iter()
        .map(|authority| leaf(&authority.path, Some(&authority.certificates[..])))
        .collect();
    if links.is_empty() {
        links.push(Link {
            gap: Gap::new(
                "Its CA is not among the files, so only its dates were checked.",
                "Add the folder that has its CA.",
            ),
            ..leaf("its peers", None)
        });
    }
    links
}

fn mismatch(file: &CertificateFile) -> Option<LinkCause> {
    (file.key_fits == Some(false)).then_some(LinkCause::KeyMismatch)
}
