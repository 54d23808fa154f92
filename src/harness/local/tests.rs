//! Local control planes, on real programs.

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::options::Options;
use super::{ports, upstream};
use crate::harness::programs::get;
use crate::harness::test_support::{CLIENT, Client, KUBELET_CLIENT, NODE, USER, issued, plane};
use crate::harness::{Distribution, Error, Event, Observer, Simulation};

/// The processes whose command line mentions `dir`: three programs and the folder's watchdog.
#[cfg(target_os = "linux")]
fn users_of(dir: &Path) -> Vec<PathBuf> {
    let processes = std::fs::read_dir("/proc")
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let uses = |process: &PathBuf| {
        let command_line = std::fs::read(process.join("cmdline")).unwrap_or_default();
        String::from_utf8_lossy(&command_line).contains(dir.to_str().unwrap())
    };
    processes.filter(uses).collect()
}

#[tokio::test]
async fn a_healthy_cluster_signs_pauses_restarts_and_leaves_nothing() {
    // The cluster outlives the thread that starts it, and is steered and dropped in a runtime.
    let cluster = std::thread::spawn(|| plane().start())
        .join()
        .unwrap()
        .unwrap();
    let admin = Client::admin(&cluster);
    assert_eq!(
        admin.get("/version").await["gitVersion"],
        format!("v{}", cluster.version())
    );
    assert_eq!(admin.request_names().await, [""; 0]);
    let marker = "/api/v1/namespaces/kube-public/configmaps/csrprobe-simulation";
    assert!(admin.refusal(marker).await.is(404));

    let joining = Client::with_certificate(&cluster, "joining", Some("system:bootstrappers"));
    joining.create("join", KUBELET_CLIENT, NODE).await;
    let node = Client::with_certificate(&cluster, NODE.user, NODE.group);
    node.create("renew", KUBELET_CLIENT, NODE).await;
    assert!(issued(&admin.answer("join").await).is_some());
    assert!(issued(&admin.answer("renew").await).is_some());

    cluster.pause_signer().unwrap();
    admin.approved("paused", CLIENT, USER).await;
    admin.assert_unanswered(&["paused"]).await;
    cluster.resume_signer().unwrap();
    assert!(issued(&admin.answer("paused").await).is_some());

    cluster.restart_apiserver().unwrap();
    let admin = Client::admin(&cluster);
    assert_eq!(admin.request_names().await, ["join", "paused", "renew"]);
    admin.approved("restarted", CLIENT, USER).await;
    assert!(issued(&admin.answer("restarted").await).is_some());

    let dir = cluster.dir().to_owned();
    #[cfg(unix)]
    for (path, mode) in [(cluster.kubeconfig(), 0o600), (&dir, 0o700)] {
        assert_eq!(
            std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o777,
            mode
        );
    }
    #[cfg(target_os = "linux")]
    assert_eq!(users_of(&dir).len(), 4);
    drop(cluster);
    assert!(!dir.exists());
    #[cfg(target_os = "linux")]
    assert_eq!(users_of(&dir), Vec::<PathBuf>::new());
}

/// Runs a second copy of itself, which starts a cluster and is then killed.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_killed_parent_leaves_nothing() {
    use crate::harness::test_support::{Victim, eventually, plane};

    if let Some(link) = Victim::role() {
        let cluster = plane().start().unwrap();
        cluster.pause_signer().unwrap();
        std::os::unix::fs::symlink(cluster.dir(), link).unwrap();
        std::io::stdin().read_line(&mut String::new()).unwrap();
        return;
    }
    let meeting = tempfile::tempdir().unwrap();
    let link = meeting.path().join("cluster");
    let victim = Victim::start("local::tests::a_killed_parent_leaves_nothing", &link);
    let dir = eventually(async || link.read_link().ok()).await;
    assert_eq!(users_of(&dir).len(), 4);
    drop(victim);
    eventually(async || (!dir.exists() && users_of(&dir).is_empty()).then_some(())).await;
}

#[tokio::test]
async fn certificates_can_last_seconds_on_old_and_new_versions() {
    for version in ["1.18", "1.21", "1.22"] {
        let options = plane().version(version);
        let cluster = options
            .certificate_lifetime(Duration::from_secs(15))
            .start()
            .unwrap();
        assert!(cluster.version().starts_with(&format!("{version}.")));
        let admin = Client::admin(&cluster);
        admin.approved("short", CLIENT, USER).await;
        let certificate = issued(&admin.answer("short").await).unwrap();
        assert_eq!(certificate.lifetime, Duration::from_secs(15), "{version}");
    }
}

#[tokio::test]
#[ignore = "needs 3 GB of programs"]
async fn every_version_starts_and_signs() {
    for minor in (17..=18).chain(20..=25).chain(29..=34) {
        let cluster = plane().version(format!("1.{minor}")).start().unwrap();
        let admin = Client::admin(&cluster);
        assert_eq!(
            admin.get("/version").await["gitVersion"],
            format!("v{}", cluster.version())
        );
        assert!(cluster.version().starts_with(&format!("1.{minor}.")));
        admin.approved("user", CLIENT, USER).await;
        assert!(issued(&admin.answer("user").await).is_some(), "1.{minor}");
    }
}

#[tokio::test]
async fn flags_that_leave_only_the_client_signer_do_not_hang_the_start() {
    let cluster = plane()
        .controller_manager_arg("--cluster-signing-cert-file=")
        .controller_manager_arg("--cluster-signing-key-file=")
        .controller_manager_arg("--cluster-signing-kube-apiserver-client-cert-file={dir}/ca.crt")
        .controller_manager_arg("--cluster-signing-kube-apiserver-client-key-file={dir}/ca.key")
        .start()
        .unwrap();
    let admin = Client::admin(&cluster);
    admin.approved("user", CLIENT, USER).await;
    assert!(issued(&admin.answer("user").await).is_some());
}

#[test]
fn a_program_that_dies_is_named_with_its_log() {
    let error = plane().apiserver_arg("--no-such-flag").start().unwrap_err();
    let message = error.to_string();
    assert!(message.starts_with("kube-apiserver stopped"), "{message}");
    assert!(
        message.contains("unknown flag: --no-such-flag"),
        "{message}"
    );
    assert!(!error.is_usage());
}

#[test]
fn a_start_that_loses_its_port_is_tried_again() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let wanted = "1.34".parse().unwrap();
    let programs = get(Distribution::Upstream, wanted, None, &Observer::default());
    let mut first = Some(taken.local_addr().unwrap().port());
    let pick = || first.take().map_or_else(ports::free, Ok);
    let cluster = ports::retrying(pick, |port| {
        upstream::start(&Options::default(), programs.as_ref().unwrap(), port)
    });
    assert_ne!(
        cluster.unwrap().server(),
        format!("https://{}", taken.local_addr().unwrap())
    );
}

#[test]
fn cancelling_ends_a_start() {
    let found = Arc::new(AtomicBool::new(false));
    let seen = found.clone();
    let started = plane()
        .on_event(move |event| seen.store(matches!(event, Event::Found { .. }), Ordering::SeqCst))
        .cancelled_by(move || found.load(Ordering::SeqCst))
        .start();
    assert!(matches!(started, Err(Error::Cancelled)), "{started:?}");
}

#[test]
fn a_wrong_request_is_a_usage_error() {
    let empty = tempfile::tempdir().unwrap();
    let options = plane().bin_dir(empty.path());
    for (options, expected) in [
        (
            options.clone().version("latest"),
            "`latest` is not a Kubernetes version",
        ),
        (options.clone().version("1.9"), "needs 1.17 or later"),
        (
            options.clone().version("1.18").simulate(Simulation::Eks),
            "needs Kubernetes 1.19",
        ),
        (
            options.clone().apiserver_arg("--v 4"),
            "`--v 4` is not a flag",
        ),
        (
            options.clone().bin_dir(empty.path().join("absent")),
            "absent: ",
        ),
        (
            options,
            "it has no etcd and no kube-apiserver and no kube-controller-manager",
        ),
    ] {
        let error = options.start().unwrap_err();
        assert!(
            error.is_usage() && error.to_string().contains(expected),
            "{error}"
        );
    }
}
