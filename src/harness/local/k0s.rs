//! Launches `k0s controller`, which starts etcd and the Kubernetes programs by itself.
//!
//! k0s needs root. It gets mount and PID namespaces of its own, so that it cannot meet a real
//! k0s in /run, and so that its children, which leave its process group, end with it.

use std::ffi::OsString;
use std::net::{TcpListener, UdpSocket};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs};

use serde_json::json;

use super::cluster::LocalCluster;
use super::flags::Flags;
use super::options::Options;
use super::{setup, upstream};
use crate::harness::background::PATIENCE;
use crate::harness::error::Context;
use crate::harness::programs::Programs;
use crate::harness::{Error, Observer};

pub(super) const DEVIATIONS: &[&str] = &[
    "k0s controller runs on loopback, without leader election in the controller manager.",
    "There is no node, scheduler, konnectivity server, join API, autopilot, Helm controller or add-on.",
];

/// The components that need nodes, listen on every address, or contact k0s's servers.
const DISABLED: &str = "autopilot,control-api,coredns,helm,konnectivity-server,kube-proxy,\
    kube-scheduler,metrics-server,network-provider,update-prober";

/// k0s looks for its etcd here, whatever it is told.
const ETCD: [&str; 2] = ["127.0.0.1:2379", "127.0.0.1:2380"];

pub(super) fn start(options: &Options, k0s: &Programs, port: u16) -> Result<LocalCluster, Error> {
    let port_lock = lock_etcd_ports(&options.observer)?;
    let mut cluster = LocalCluster::new(options, k0s.release, port)?;
    cluster.port_lock = Some(port_lock);
    let (dir, minor) = (&cluster.dir().to_owned(), k0s.release.minor);
    let controller_manager = Flags::controller_manager_changes(options, minor);
    let config = json!({"apiVersion": "k0s.k0sproject.io/v1beta1", "kind": "ClusterConfig", "spec": {
        "api": {
            "address": "127.0.0.1", "onlyBindToAddress": true, "port": port,
            "extraArgs": Flags::apiserver_changes(options).pairs(dir),
        },
        "controllerManager": {"extraArgs": controller_manager.pairs(dir)},
        "storage": {"type": "etcd", "etcd": {"peerAddress": "127.0.0.1"}},
        "telemetry": {"enabled": false},
    }});
    let config = cluster.folder.write("k0s.yaml", &config.to_string())?;
    let unshare =
        which::which("unshare").cannot("find util-linux's unshare, which k0s is run by")?;
    // k0s runs each program as the user of that name, where there is one.
    #[cfg(unix)]
    fs::set_permissions(dir, std::os::unix::fs::PermissionsExt::from_mode(0o711))
        .cannot("open the folder to k0s's users")?;

    let mut command = cluster.command(&unshare);
    command.args(["--mount", "--mount-proc", "--pid", "--fork", "--kill-child"]);
    command.args([
        "/bin/sh",
        "-c",
        r#"mount -t tmpfs k0s /run && exec "$@""#,
        "sh",
    ]);
    command.arg(k0s.path("k0s"));
    command
        .args(["controller", "--iptables-mode=nft", "--config"])
        .arg(config);
    command
        .args(["--disable-components", DISABLED, "--data-dir"])
        .arg(dir.join("k0s"));
    // A k0s that was built without embedded programs takes them from PATH.
    command.env("HOME", dir).env("PATH", path_with(&k0s.dir)?);
    command.env("ETCD_UNSAFE_NO_FSYNC", "true");
    cluster.internal_kubeconfig = dir.join("k0s/pki/admin.conf");
    cluster.spawn("k0s", command)?;

    cluster.wait("k0s", "/readyz", setup::is_ready)?;
    let bindings = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings";
    cluster.wait_for_object(
        "k0s",
        &format!("{bindings}/node-autoapprove-certificate-rotation"),
    )?;
    upstream::wait_for_controllers(&cluster, "k0s", &controller_manager.signing(), minor)?;
    let admin = fs::read_to_string(&cluster.internal_kubeconfig).cannot("read k0s's kubeconfig")?;
    cluster.folder.write("kubeconfig", &admin)?;
    Ok(cluster)
}

/// Waits until no other k0s uses etcd's ports. The lock is a UDP socket on the same port number,
/// because the system releases that however its process ends.
fn lock_etcd_ports(observer: &Observer) -> Result<UdpSocket, Error> {
    let port_lock = bind_within(3 * PATIENCE, observer, || UdpSocket::bind(ETCD[0]))?;
    // The last holder's etcd may still be ending.
    let are_free = || {
        ETCD.iter()
            .try_for_each(|address| TcpListener::bind(address).map(drop))
    };
    bind_within(Duration::from_secs(10), observer, are_free)?;
    Ok(port_lock)
}

fn bind_within<T>(
    patience: Duration,
    observer: &Observer,
    bind: impl Fn() -> std::io::Result<T>,
) -> Result<T, Error> {
    let deadline = Instant::now() + patience;
    loop {
        match bind() {
            Err(_) if Instant::now() < deadline => observer.pause()?,
            bound => {
                return bound.cannot("use the ports 2379 and 2380, which k0s needs for its etcd");
            }
        }
    }
}

fn path_with(first: &Path) -> Result<OsString, Error> {
    let path = env::var_os("PATH").unwrap_or_default();
    let dirs = [PathBuf::from(first)]
        .into_iter()
        .chain(env::split_paths(&path));
    env::join_paths(dirs).cannot(format!("put {} on PATH", first.display()))
}
