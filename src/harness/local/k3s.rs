//! Launches `k3s server` without its agent. It needs no root, and writes only to its folder.

use super::cluster::LocalCluster;
use super::flags::Flags;
use super::options::Options;
use super::{ports, setup, upstream};
use crate::harness::Error;
use crate::harness::programs::Programs;

pub(super) const DEVIATIONS: &[&str] = &[
    "k3s server runs with --disable-agent and --rootless, on loopback.",
    "There is no node, scheduler, cloud controller, Helm controller or packaged add-on.",
];

const FLAGS: &[&str] = &[
    "--data-dir={dir}/k3s",
    "--write-kubeconfig={dir}/kubeconfig",
    "--bind-address=127.0.0.1",
    "--node-ip=127.0.0.1",
    "--node-name=csrprobe",
    "--disable-agent",
    // Without an agent, this only keeps the node's password out of /etc.
    "--rootless",
    "--flannel-backend=none",
    "--egress-selector-mode=disabled",
    "--disable-scheduler",
    "--disable-cloud-controller",
    "--disable-helm-controller",
    "--disable=coredns,servicelb,traefik,local-storage,metrics-server",
];

pub(super) fn start(options: &Options, k3s: &Programs, port: u16) -> Result<LocalCluster, Error> {
    let cluster = LocalCluster::new(options, k3s.release, port)?;
    let (dir, minor) = (cluster.dir(), k3s.release.minor);
    let controller_manager = Flags::controller_manager_changes(options, minor);

    let mut command = cluster.command(&k3s.path("k3s"));
    // It would read this machine's configuration, and link its kubeconfig into ~/.kube.
    let config = cluster.folder.write("k3s.yaml", "{}\n")?;
    command.env("K3S_CONFIG_FILE", config).env("HOME", dir);
    command.env("K3S_APISERVER_PORT", ports::free()?.to_string());
    command
        .arg("server")
        .args(Flags::new(FLAGS.iter().copied()).args(dir));
    command.arg(format!("--https-listen-port={port}"));
    for (flag, changes) in [
        ("kube-apiserver-arg", &Flags::apiserver_changes(options)),
        ("kube-controller-manager-arg", &controller_manager),
    ] {
        let pairs = changes.pairs(dir).into_iter();
        command.args(pairs.map(|(name, value)| format!("--{flag}={name}={value}")));
    }
    cluster.spawn("k3s", command)?;
    cluster.wait("k3s", "/readyz", setup::is_ready)?;
    upstream::wait_for_controllers(&cluster, "k3s", &controller_manager.signing(), minor)?;
    Ok(cluster)
}
