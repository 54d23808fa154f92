//! Launches upstream's etcd, kube-apiserver and kube-controller-manager, with flags of our own.

use std::sync::Arc;

use super::cluster::LocalCluster;
use super::files::{Files, LOOPBACK, made};
use super::flags::{ETCD_SOCKET, Flags};
use super::options::Options;
use super::setup;
use crate::harness::programs::{APISERVER, CONTROLLER_MANAGER, ETCD, Programs};
use crate::harness::simulation::{eks, proxy};
use crate::harness::{Error, Simulation, background};
use crate::model::{Minor, Signals};
use crate::pki::authority::Authority;

pub(super) const DEVIATIONS: &[&str] = &[
    "Only etcd, the API server and the controller manager run, with csrprobe's certificates, flags and role bindings.",
];

pub(super) fn start(
    options: &Options,
    programs: &Programs,
    port: u16,
) -> Result<LocalCluster, Error> {
    let apiserver = Flags::apiserver(options, programs.release.minor, port);
    let chosen_port = apiserver
        .get("secure-port")
        .and_then(|port| port.parse().ok());
    let port = chosen_port.unwrap_or(port);
    let mut cluster = LocalCluster::new(options, programs.release, port)?;
    let ca = Arc::new(made(Authority::new(Signals::OUR_CA))?);
    let is_rotating = options.simulation == Some(Simulation::CaRotation);
    let successor = made(
        is_rotating
            .then(|| Authority::new(Signals::OUR_CA))
            .transpose(),
    )?;
    let files = Files {
        successor: successor.as_ref(),
        folder: &cluster.folder,
        ca: &ca,
    };
    files.write_pki(options.simulation)?;
    cluster.internal_kubeconfig = files.write_internal_kubeconfig(&cluster.server)?;
    if options.simulation == Some(Simulation::TlsProxy) {
        let port = proxy::start(&cluster.background, port, &ca, &made(ca.server(LOOPBACK))?)?;
        cluster.server = format!("https://127.0.0.1:{port}");
        files.write_token_kubeconfig(&cluster.server)?;
    } else {
        files.write_admin_kubeconfig(&cluster.server)?;
    }

    start_etcd(&cluster, programs)?;
    spawn(&cluster, programs, APISERVER, &apiserver)?;
    cluster.wait(APISERVER, "/readyz", setup::is_ready)?;
    let populate = |client| setup::populate(client, options.simulation);
    cluster.wait(APISERVER, "the cluster's role bindings", populate)?;

    if is_rotating {
        let publish = |client| {
            setup::publish_cluster_info(client, cluster.server.clone(), ca.certificate_pem())
        };
        cluster.wait(APISERVER, "cluster-info", publish)?;
    }

    let minor = programs.controller_manager.minor;
    let flags = Flags::controller_manager(options, minor);
    spawn(&cluster, programs, CONTROLLER_MANAGER, &flags)?;
    if options.simulation == Some(Simulation::Eks) {
        let client =
            (cluster.background).within(|| background::client(&cluster.internal_kubeconfig))?;
        let longest = eks::longest_lifetime(options.certificate_lifetime);
        cluster.background.spawn(eks::serve(client, ca, longest));
    }
    wait_for_controllers(&cluster, CONTROLLER_MANAGER, &flags, minor)?;
    Ok(cluster)
}

pub(super) fn start_etcd(cluster: &LocalCluster, programs: &Programs) -> Result<(), Error> {
    spawn(cluster, programs, ETCD, &Flags::etcd())?;
    // An API server that finds no etcd backs off for a second or more.
    let socket = cluster.dir().join(ETCD_SOCKET);
    let listens = |_| std::future::ready(Ok(socket.exists()));
    cluster.wait(ETCD, "etcd to listen", listens)
}

pub(super) fn spawn(
    cluster: &LocalCluster,
    programs: &Programs,
    program: &'static str,
    flags: &Flags,
) -> Result<(), Error> {
    let mut command = cluster.command(&programs.path(program));
    command.args(flags.args(cluster.dir()));
    cluster.spawn(program, command)
}

/// Waits until each controller that `flags` enable has done its first work. `program` is the one
/// whose log is shown if that takes too long.
pub(super) fn wait_for_controllers(
    cluster: &LocalCluster,
    program: &str,
    flags: &Flags,
    minor: Minor,
) -> Result<(), Error> {
    let path = "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication";
    cluster.wait_for_object(program, path)?;
    if flags.runs(["serviceaccount", "serviceaccount-controller"]) {
        let path = "/api/v1/namespaces/default/serviceaccounts/default";
        cluster.wait_for_object(program, path)?;
    }
    let publisher = [
        "root-ca-cert-publisher",
        "root-ca-certificate-publisher-controller",
    ];
    if minor >= Minor(20) && flags.runs(publisher) {
        let path = "/api/v1/namespaces/default/configmaps/kube-root-ca.crt";
        cluster.wait_for_object(program, path)?;
    }
    let has_ca = (flags.get("cluster-signing-cert-file"))
        .or(flags.get("cluster-signing-kubelet-client-cert-file"))
        .is_some();
    if has_ca && flags.runs(["csrsigning", "certificatesigningrequest-signing-controller"]) {
        let request = made(setup::first_request())?;
        let signs = |client| setup::signs(client, request.clone());
        cluster.wait(program, "a first certificate", signs)?;
    }
    Ok(())
}
