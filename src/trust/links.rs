//! Pairs each certificate that was seen with the CAs of whoever verifies it.

use super::link::{Gap, Link, Use};
use crate::causes::topics::trust::{LinkCause, LinkKind};
use crate::model::rbac::NODE;
use crate::model::signer;
use crate::model::trust::{
    Backend, BackendAddress, BackendKind, Called, CertificateFile, ClusterTrust, Handshake,
    IN_CLUSTER_NAME, InUse, Kubelet, OurConnection,
};
use crate::pki;

const API_SERVER: &str = "the API server";
const CONNECT: &str = "--connect makes a TLS handshake with each.";
const FILES: &str = "Run `csrprobe trust --files /etc/kubernetes` on a control-plane node.";

type Chain<'a> = Option<&'a [Vec<u8>]>;

pub(super) fn all(in_use: &InUse) -> Vec<Link<'_>> {
    let mut links = Vec::new();
    if let Some(connection) = &in_use.connection {
        links.extend(of_connection(connection, in_use));
    }
    if let Some(cluster) = &in_use.cluster {
        links.extend(of_control_plane(cluster));
        links.extend(
            cluster
                .kubelets
                .iter()
                .flat_map(|kubelet| of_kubelet(kubelet, cluster, in_use)),
        );
        links.extend(cluster.backends.iter().map(of_backend));
    }
    links.extend(of_kubeconfigs(in_use));
    links.extend(
        in_use
            .files
            .certificates
            .iter()
            .flat_map(|file| of_file(file, in_use)),
    );
    links
}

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

fn api_server_file(in_use: &InUse) -> Chain<'_> {
    let files = in_use.files.certificates.iter();
    let mut chains = files.map(|file| file.certificates.as_slice());
    chains.find(|chain| pki::is_api_servers_own(chain, &[]))
}

fn of_connection<'a>(ours: &'a OurConnection, in_use: &'a InUse) -> Vec<Link<'a>> {
    let mut links = vec![Link {
        trusted: ours.trusted.as_deref(),
        use_as: Use::Server(Some(ours.host.clone())),
        known: ours
            .trusted
            .is_none()
            .then_some(LinkCause::VerificationSkipped),
        ..presenting(
            Link::new(LinkKind::Kubeconfig, "this kubeconfig", API_SERVER),
            &ours.presented,
        )
    }];
    if let Some(chain) = &ours.client_certificate {
        links.push(login(
            Link::new(LinkKind::Login, API_SERVER, "this kubeconfig"),
            chain,
            in_use,
        ));
    }
    links
}

/// Adds what a handshake showed.
fn presenting<'a>(link: Link<'a>, handshake: &'a Handshake) -> Link<'a> {
    match handshake {
        Handshake::Presented(chain) => Link {
            chain: Some(chain),
            ..link
        },
        Handshake::NoCertificate => Link {
            known: Some(LinkCause::NoCertificate),
            ..link
        },
        Handshake::NotTried => Link {
            gap: Gap::new("No handshake was made.", CONNECT),
            ..link
        },
        Handshake::OutOfTime => Link {
            gap: Gap::new(
                "There was no time left for their handshakes.",
                "Run it where handshakes are answered, or name some to `explain --connect`.",
            ),
            ..link
        },
        Handshake::Failed(why) => {
            let how = match link.kind {
                LinkKind::Webhook | LinkKind::ApiService => {
                    "Run it where they can be reached. A Service takes `get` on services, `list` on pods, and `get` and `create` on pods/portforward."
                }
                _ => "Run it where they can be reached.",
            };
            Link {
                gap: Gap::new(format!("The first error was: {why}."), how),
                handshake_failed: true,
                ..link
            }
        }
    }
}

/// A client certificate, against the API server's client CA.
///
/// The API server only ever adds to the client CAs that it publishes, so one that it has dropped stays
/// among them. A control-plane node's files therefore go first. Without those, a certificate is left
/// unjudged if its CA seems to have been replaced.
fn login<'a>(link: Link<'a>, chain: &'a [Vec<u8>], in_use: &'a InUse) -> Link<'a> {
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

fn of_control_plane(cluster: &ClusterTrust) -> Vec<Link<'_>> {
    // What a load balancer presents says nothing of what pods and nodes get, who may not go through it.
    let own_cas: Vec<_> = cluster
        .pods_ca
        .iter()
        .chain(&cluster.client_ca)
        .flatten()
        .cloned()
        .collect();
    let presented = cluster.presented_to_pods.chain().map(Vec::as_slice);
    let api_server = presented.filter(|chain| pki::is_api_servers_own(chain, &own_cas));
    let unseen = || {
        Gap::new(
            format!("From here, no certificate for {IN_CLUSTER_NAME} is presented."),
            "Run it inside the cluster.",
        )
    };
    let mut links = Vec::new();
    if let Some(trusted) = &cluster.pods_ca {
        links.push(Link {
            chain: api_server,
            trusted: Some(trusted),
            // Pods connect to the Service's address, which the API server's flags decide.
            use_as: Use::Server(None),
            gap: unseen(),
            ..Link::new(LinkKind::Pods, "pods", API_SERVER)
        });
    }
    if let Some(info) = &cluster.cluster_info {
        links.push(Link {
            chain: api_server,
            trusted: Some(&info.authorities),
            use_as: Use::Server(None),
            gap: unseen(),
            ..Link::new(LinkKind::ClusterInfo, "joining nodes", API_SERVER)
        });
    }
    if let Some(trusted) = &cluster.client_ca {
        links.push(Link {
            trusted: Some(trusted),
            known: cluster
                .client_near_expiry
                .then_some(LinkCause::ClientNearExpiry),
            gap: Gap::new(
                "Other clients' certificates are not in the cluster, so only the CA was checked.",
                "Name their kubeconfigs in --files.",
            ),
            ..Link::new(LinkKind::Login, API_SERVER, "other clients")
        });
    }
    if let Some(proxy) = cluster
        .front_proxy
        .as_ref()
        .filter(|proxy| !proxy.authorities.is_empty())
    {
        let is_open = proxy.shares_client_ca && proxy.allowed_names.is_empty();
        links.push(Link {
            trusted: Some(&proxy.authorities),
            known: is_open.then_some(LinkCause::PassesForTheFrontProxy),
            gap: Gap::new(
                "Its certificate is only in a file, so only the CA was checked.",
                FILES,
            ),
            ..Link::new(
                LinkKind::FrontProxy,
                "extension API servers",
                "the front proxy",
            )
        });
    }
    links.extend(cluster.bundles.iter().map(|bundle| Link {
        object: Some(format!("clustertrustbundle/{}", bundle.name)),
        trusted: Some(&bundle.anchors),
        ..Link::new(
            LinkKind::TrustBundle,
            "pods",
            format!("ClusterTrustBundle {}", bundle.name),
        )
    }));
    links
}

fn of_kubelet<'a>(
    kubelet: &'a Kubelet,
    cluster: &'a ClusterTrust,
    in_use: &'a InUse,
) -> Vec<Link<'a>> {
    let new = |kind| Link {
        object: Some(format!("node/{}", kubelet.node)),
        ..Link::new(kind, API_SERVER, format!("kubelet {}", kubelet.node))
    };
    let issued = |signer: &str| {
        let (_, chain) = cluster
            .issued
            .get(&(signer.to_owned(), format!("{NODE}{}", kubelet.node)))?;
        Some(chain.as_slice())
    };
    let mut serving = presenting(new(LinkKind::Kubelet), &kubelet.presented);
    serving.chain = serving.chain.or(issued(signer::KUBELET_SERVING));
    let signs_for_itself = serving
        .chain
        .map_or(cluster.kubelets_sign_for_themselves, is_a_kubelets_own);
    let known = match kubelet.address {
        None => Some(LinkCause::NodeWithoutAddresses),
        Some(_) => serving
            .known
            .or(signs_for_itself.then_some(LinkCause::KubeletSelfSigned)),
    };
    let mut links = vec![Link {
        // The API server's own CA for kubelets is not published. It is nearly always this one.
        trusted: cluster.pods_ca.as_deref().filter(|_| !signs_for_itself),
        use_as: Use::Server(kubelet.address.clone()),
        // The API server may not verify kubelets, so its success does not speak for metrics-server.
        called: kubelet
            .called
            .as_ref()
            .filter(|called| !cluster.metrics_server_fails || matches!(called, Called::Refused(_))),
        known,
        ..serving
    }];
    links.extend(
        issued(signer::KUBELET_CLIENT)
            .map(|chain| login(new(LinkKind::KubeletLogin), chain, in_use)),
    );
    links
}

/// A kubelet that asks for no serving certificate makes itself a CA, named `HOST-ca@TIME`.
fn is_a_kubelets_own(chain: &[Vec<u8>]) -> bool {
    let leaf = chain.first().and_then(|der| pki::describe(der));
    leaf.is_some_and(|leaf| {
        leaf.issuer.contains("-ca@")
            && !leaf.common_name.starts_with(NODE)
            && leaf.common_name.contains('@')
    })
}

fn of_backend(backend: &Backend) -> Link<'_> {
    let (kind, presenter) = match (backend.kind, &backend.webhook) {
        (BackendKind::ApiService, _) => (
            LinkKind::ApiService,
            format!("APIService {}", backend.object),
        ),
        (_, Some(name)) => (
            LinkKind::Webhook,
            format!("webhook {name} in {}", backend.object),
        ),
        (_, None) => (
            LinkKind::Webhook,
            format!("conversion webhook of {}", backend.object),
        ),
    };
    let link = presenting(Link::new(kind, API_SERVER, presenter), &backend.presented);
    let (trusted, gap) = match (&backend.bundle, &backend.address) {
        _ if backend.skips_verification => (None, None),
        (Some(bundle), _) => (Some(&bundle[..]), link.gap.clone()),
        // No public CA certifies a Service's name.
        (None, BackendAddress::Service { .. }) => (Some(&[][..]), None),
        (None, BackendAddress::Url { .. }) => (
            None,
            Gap::new(
                "It has no caBundle, and the roots of the API server's machine cannot be seen.",
                "",
            ),
        ),
    };
    let known = if backend.skips_verification {
        Some(LinkCause::VerificationSkipped)
    } else {
        link.known
            .or((backend.has_failed_calls && link.chain.is_none())
                .then_some(LinkCause::WebhookCallsFailed))
    };
    Link {
        object: Some(format!("{}/{}", backend.kind, backend.object)),
        trusted,
        use_as: Use::Server(Some(backend.address.host())),
        // An Event may be older than a fix, but a handshake is not.
        called: backend
            .called
            .as_ref()
            .filter(|_| link.chain.is_none() || kind == LinkKind::ApiService),
        fails_silently: backend.fails_silently,
        known,
        gap,
        ..link
    }
}

fn of_kubeconfigs(in_use: &InUse) -> Vec<Link<'_>> {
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

fn mismatch(file: &CertificateFile) -> Option<LinkCause> {
    (file.key_fits == Some(false)).then_some(LinkCause::KeyMismatch)
}

fn of_file<'a>(file: &'a CertificateFile, in_use: &'a InUse) -> Vec<Link<'a>> {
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

/// The files from which programs take their CAs, and that have a CA named like the chain's issuer.
/// Other files, such as `ca-new.crt`, may only be kept there for a rotation.
fn authority_files<'a>(chain: &[Vec<u8>], in_use: &'a InUse) -> Vec<&'a CertificateFile> {
    let is_in_use =
        |file: &&CertificateFile| file.path.ends_with("ca.crt") || file.path.ends_with("ca.pem");
    let files = in_use.files.certificates.iter().filter(is_in_use);
    files
        .filter(|file| has_issuers_name(chain, &file.certificates))
        .collect()
}
