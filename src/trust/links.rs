//! Pairs each certificate that was seen in a cluster with the CAs of whoever verifies it.

use super::file_links::{of_file, of_kubeconfigs};
use super::link::{API_SERVER, FILES, Gap, Link, Use};
use super::lookup::{is_a_kubelets_own, login};
use crate::causes::topics::trust::{LinkCause, LinkKind};
use crate::model::rbac::NODE;
use crate::model::signer;
use crate::model::trust::{
    Backend, BackendAddress, BackendKind, Called, ClusterTrust, Handshake, IN_CLUSTER_NAME, InUse,
    Kubelet, OurConnection,
};
use crate::pki;

const CONNECT: &str = "--connect makes a TLS handshake with each.";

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
    if cluster.lacks_pods_ca {
        links.push(Link {
            gap: Gap::new("The namespace default has no kube-root-ca.crt, which the controller manager publishes from 1.20.", ""),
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
