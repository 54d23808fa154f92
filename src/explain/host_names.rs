//! Whom a DNS name or an address stands for: a node, a Service, or the API server.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::net::IpAddr;

use crate::model::SanKind;
use crate::model::existing::{Node, Service, Snapshot};
use crate::model::rbac::NODE;

const API_SERVER: &str = "the API server";

pub(super) struct HostNames<'a> {
    nodes: HashMap<&'a str, &'a Node>,
    /// The names of the nodes that list each host name or address.
    listed_by: HashMap<String, BTreeSet<&'a str>>,
    /// The names and addresses by which the API server is reached, also by csrprobe.
    api_server: HashSet<String>,
    /// The Service that has each cluster address, or that a pod reaches by each short name.
    services: HashMap<String, &'a Service>,
    /// The Services' external addresses.
    external: HashSet<String>,
}

impl<'a> HostNames<'a> {
    pub(super) fn new(snapshot: &'a Snapshot) -> Self {
        let mut nodes = HashMap::new();
        let mut listed_by = HashMap::<_, BTreeSet<_>>::new();
        for node in snapshot.nodes.iter().flatten() {
            nodes.insert(node.name.as_str(), node);
            for host in node.addresses.iter().chain([&node.name]) {
                listed_by
                    .entry(canonical(host))
                    .or_default()
                    .insert(node.name.as_str());
            }
        }
        let (mut services, mut external) = (HashMap::new(), HashSet::new());
        for service in snapshot.services.iter().flatten() {
            let Service {
                name, namespace, ..
            } = service;
            let short_names = [name.clone(), format!("{name}.{namespace}")];
            let addresses = service
                .cluster_addresses
                .iter()
                .map(|address| canonical(address));
            services.extend(addresses.chain(short_names).map(|host| (host, service)));
            external.extend(
                service
                    .external_addresses
                    .iter()
                    .map(|address| canonical(address)),
            );
        }
        let api_server = snapshot
            .api_server_addresses
            .iter()
            .flatten()
            .chain(&snapshot.host);
        Self {
            nodes,
            listed_by,
            api_server: api_server.map(|host| canonical(host)).collect(),
            services,
            external,
        }
    }

    /// The Node of the user of that name.
    pub(super) fn node(&self, user: &str) -> Option<&'a Node> {
        self.nodes.get(user.strip_prefix(NODE)?).copied()
    }

    /// Whether the SAN is the node's name, or one of its addresses.
    pub(super) fn is_listed_by(&self, node: &Node, san: &str) -> bool {
        let nodes = host_of(san).and_then(|host| self.listed_by.get(&host));
        nodes.is_some_and(|nodes| nodes.contains(node.name.as_str()))
    }

    /// Whether only the node's own word says that the SAN is its: a DNS name that has nothing to do
    /// with the node's name, or an address that a Service has outside the cluster.
    pub(super) fn is_doubtful(&self, node: &Node, san: &str) -> bool {
        let Some(host) = host_of(san) else {
            return false;
        };
        let is_name = host.parse::<IpAddr>().is_err() && host != "localhost";
        self.external.contains(&host) || (is_name && !is_named_after(node, &host))
    }

    /// Whom the SAN stands for, other than the node that asks for it. A kubelet writes its own
    /// Node's addresses, so an address that it lists may still be someone else's.
    pub(super) fn owner(&self, san: &str, asking_node: Option<&Node>) -> Option<String> {
        let host = host_of(san)?;
        if host == "localhost"
            || host
                .parse()
                .is_ok_and(|address: IpAddr| address.is_loopback())
        {
            return None;
        }
        let labels: Vec<_> = host.split('.').collect();
        let names_the_service = matches!(
            labels[..],
            ["kubernetes"]
                | ["kubernetes" | "*", "default"]
                | ["kubernetes" | "*", "default", "svc", ..]
        );
        let service = self.services.get(&host);
        let is_its_address = service.is_some_and(|service| service.is_the_api_servers());
        // A control-plane node may well have the address of an API server.
        let is_endpoint = self.api_server.contains(&host)
            && !asking_node.is_some_and(|node| node.is_control_plane);
        if names_the_service || is_its_address || is_endpoint {
            return Some(API_SERVER.to_owned());
        }
        // A node may be named like a Service by chance, but it cannot have chosen that name itself.
        if let (
            Some(node),
            Some(Service {
                namespace, name, ..
            }),
        ) = (asking_node, service)
            && (host.contains('.') || host.contains(':') || !is_named_after(node, &host))
            && host != node.name
        {
            return Some(format!("the Service {namespace}/{name}"));
        }
        if asking_node.is_some() && labels.get(2) == Some(&"svc") {
            return Some("a Service".to_owned());
        }
        if asking_node.is_some() && host.contains('*') {
            return Some("many hosts".to_owned());
        }
        let mut nodes = self.listed_by.get(&host)?.iter();
        let other = nodes.find(|name| asking_node.is_none_or(|node| node.name != **name))?;
        Some(format!("node {other}"))
    }
}

/// Whether a host name is the node's name with more or fewer domains, or spells one of its
/// addresses, as `ip-10-0-0-1.ec2.internal` does.
fn is_named_after(node: &Node, host: &str) -> bool {
    let is_below = |long: &str, short: &str| {
        (long.strip_prefix(short)).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    let first_label = host.split('.').next().unwrap_or_default();
    let spells = |address: &String| {
        address.parse::<IpAddr>().is_ok()
            && first_label.ends_with(&format!("-{}", address.replace('.', "-")))
    };
    is_below(host, &node.name) || is_below(&node.name, host) || node.addresses.iter().any(spells)
}

fn host_of(san: &str) -> Option<String> {
    match SanKind::split(san)? {
        (SanKind::Dns | SanKind::Ip, host) => Some(canonical(host)),
        _ => None,
    }
}

/// A host has many spellings that a TLS client takes for the same. This gives one of them.
fn canonical(host: &str) -> String {
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.to_canonical().to_string(),
        Err(_) => host.trim_end_matches('.').to_ascii_lowercase(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_recognised_however_it_is_spelt() {
        let node = |name: &str, addresses: &[&str]| Node {
            name: name.to_owned(),
            addresses: addresses
                .iter()
                .map(|address| (*address).to_owned())
                .collect(),
            is_control_plane: name == "master",
            is_virtual: false,
        };
        let snapshot = Snapshot {
            nodes: Some(vec![
                node("a", &["2001:DB8:0::1"]),
                node("master", &["192.0.2.1"]),
            ]),
            host: Some("192.0.2.1".to_owned()),
            api_server_addresses: Some(vec!["10.96.0.1".to_owned()]),
            ..Snapshot::default()
        };
        let names = HostNames::new(&snapshot);
        let (a, master) = (
            names.node("system:node:a"),
            names.node("system:node:master"),
        );
        for san in [
            "dns:KUBERNETES.default.svc.cluster.local.",
            "dns:*.default.svc",
            "ip:::ffff:10.96.0.1",
            "ip:192.0.2.1",
        ] {
            assert_eq!(names.owner(san, a).unwrap(), API_SERVER, "{san}");
        }
        assert_eq!(names.owner("ip:192.0.2.1", master), None);
        assert_eq!(names.owner("ip:2001:db8::1", master).unwrap(), "node a");
        assert_eq!(names.owner("dns:hook.apps.svc", a).unwrap(), "a Service");
        assert_eq!(names.owner("dns:hook.apps.svc", None), None);
        assert!(
            names.is_listed_by(a.unwrap(), "ip:2001:db8::1")
                && !names.is_listed_by(a.unwrap(), "email:a")
        );
    }
}
