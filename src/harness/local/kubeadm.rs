//! Launches kubeadm's control plane: its phases write everything, and the commands of its static
//! pods run as plain processes. No phase needs root, a kubelet or a container runtime.

use std::fs;

use serde_json::{Value, json};

use super::cluster::LocalCluster;
use super::flags::{ETCD_SOCKET, Flags};
use super::options::Options;
use super::{setup, upstream};
use crate::harness::error::Context;
use crate::harness::programs::{APISERVER, CONTROLLER_MANAGER, Programs};
use crate::harness::{Error, process};
use crate::model::Minor;

pub(super) const DEVIATIONS: &[&str] = &[
    "The commands of the API server's and the controller manager's static pods run as plain processes on loopback, without leader election.",
    "etcd is external. There is no node, scheduler or add-on.",
    "csrprobe, not kubeadm, creates the binding kubeadm:cluster-admins.",
];

/// kubeadm refuses to advertise a loopback address. Nothing is left pointing at this one.
const PLACEHOLDER: &str = "192.0.2.1";

pub(super) fn start(
    options: &Options,
    kubeadm: &Programs,
    programs: &Programs,
    port: u16,
) -> Result<LocalCluster, Error> {
    let mut cluster = LocalCluster::new(options, programs.release, port)?;
    let dir = cluster.dir().to_string_lossy().into_owned();
    let minor = programs.release.minor;
    let config = config(kubeadm, programs, &dir, port);
    cluster.folder.write("kubeadm.yaml", &config)?;
    // The administrator has no rights until this other user grants them.
    let root = "super-admin.conf";
    cluster.internal_kubeconfig = cluster.dir().join(root);

    let phase = |args: &[&str]| {
        let mut command = cluster.command(&kubeadm.path("kubeadm"));
        command.args(["init", "phase"]).args(args);
        // Only a dry run can write the manifests elsewhere than in /etc/kubernetes.
        command.env("KUBEADM_INIT_DRYRUN_DIR", &dir);
        process::run(command.arg("--config=kubeadm.yaml"), &options.observer)
    };
    let read = |name: &str| {
        let text = fs::read_to_string(cluster.dir().join(name));
        let text = text.cannot(format!("read the {name} that kubeadm wrote"))?;
        Ok::<_, Error>(text.replace(PLACEHOLDER, "127.0.0.1"))
    };
    let spawn = |program, changes: &Flags| {
        let manifest: Value = serde_saphyr::from_str(&read(&format!("{program}.yaml"))?)
            .cannot(format!("read kubeadm's manifest of {program}"))?;
        let command = manifest["spec"]["containers"][0]["command"].as_array();
        let args = command
            .into_iter()
            .flatten()
            .skip(1)
            .filter_map(Value::as_str);
        let flags = Flags::new(args.map(|arg| arg.replace("/etc/kubernetes", "{dir}")));
        let flags = flags.overridden_by(&changes.args(cluster.dir()));
        upstream::spawn(&cluster, programs, program, &flags).map(|()| flags)
    };

    phase(&["certs", "all"])?;
    phase(&["kubeconfig", "all", "--kubeconfig-dir", &dir])?;
    phase(&["control-plane", "all", "--dry-run"])?;
    for (from, to) in [
        ("admin.conf", "kubeconfig"),
        ("controller-manager.conf", "controller-manager.conf"),
    ] {
        cluster.folder.write(to, &read(from)?)?;
    }
    upstream::start_etcd(&cluster, programs)?;
    let changes = Flags::apiserver_changes(options).for_our_etcd(minor);
    spawn(APISERVER, &changes)?;
    cluster.wait(APISERVER, "/readyz", setup::is_ready)?;
    let mut changes = Flags::controller_manager_changes(options, minor);
    // Run as root, it would otherwise make this folder in /usr/libexec.
    changes.set("flex-volume-plugin-dir", "{dir}/flex-volumes");
    let flags = spawn(CONTROLLER_MANAGER, &changes)?;

    let bind = |client| setup::make_admins(client, "kubeadm:cluster-admins");
    cluster.wait(APISERVER, "the administrators' role binding", bind)?;
    phase(&["upload-config", "kubeadm", "--kubeconfig", root])?;
    phase(&[
        "bootstrap-token",
        "--skip-token-print",
        "--kubeconfig",
        root,
    ])?;
    upstream::wait_for_controllers(&cluster, CONTROLLER_MANAGER, &flags, minor)?;
    Ok(cluster)
}

fn config(kubeadm: &Programs, programs: &Programs, dir: &str, port: u16) -> String {
    let version = if kubeadm.release.minor < Minor(31) {
        "v1beta3"
    } else {
        "v1beta4"
    };
    let api = format!("kubeadm.k8s.io/{version}");
    let init = json!({
        "apiVersion": api, "kind": "InitConfiguration",
        "localAPIEndpoint": {"advertiseAddress": PLACEHOLDER, "bindPort": port},
        // Named, so that kubeadm does not look for this machine's container runtime.
        "nodeRegistration": {"name": "csrprobe", "criSocket": format!("unix://{dir}/no-runtime")},
    });
    let cluster = json!({
        "apiVersion": api, "kind": "ClusterConfiguration",
        "kubernetesVersion": format!("v{}", programs.release),
        "controlPlaneEndpoint": format!("127.0.0.1:{port}"),
        "certificatesDir": dir,
        "etcd": {"external": {"endpoints": [format!("unix://{ETCD_SOCKET}")]}},
    });
    format!("---\n{init}\n---\n{cluster}\n")
}
