//! The kind driver, against a script that stands in for kind and hands out a real control plane.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::Duration;

use tempfile::TempDir;

use super::*;
use crate::harness::Simulation;
use crate::harness::test_support::{Victim, eventually, plane};
use crate::model::words::with_causes;

/// Records each call, keeps a file in `nodes` for each cluster, and leaves the rest to the
/// scripts `create` and `delete` beside it.
const STAND_IN: &str = r#"#!/bin/sh
cd "$(dirname "$0")" || exit 9
[ "$2 $3 $5 $6" = "cluster --name --kubeconfig $KUBECONFIG" ] || exit 9
echo "$*" >> calls
name=$4
mkdir -p "$(dirname "$KUBECONFIG")"
[ "$1" = create ] && touch "nodes/$name"
. "./$1"
[ "$1" = delete ] && rm -f "nodes/$name"
exit 0
"#;

/// A creation that never ends, and whose engine makes a node just after the first deletion.
const STUCK: &str = r#"echo 'rm -f "nodes/$name"; : > delete.new; mv delete.new delete; touch "nodes/$name"; exit' > delete
echo $$ > pid.new; mv pid.new pid; exec sleep 600"#;

#[test]
fn a_cluster_is_created_awaited_and_deleted_or_kept() {
    // Nothing signs here, as in a cluster whose configuration turns the signers off.
    let local = plane().simulate(Simulation::NoSigner).start().unwrap();
    let kind = StandIn::new(&format!(
        "cp '{}' \"$KUBECONFIG\"",
        local.kubeconfig().display()
    ));
    let config = kind.write("config", "kind: Cluster\n");

    let first = kind
        .builder()
        .image("node:1")
        .config(&config)
        .start()
        .unwrap();
    let second = kind.builder().start().unwrap();
    let (name, kubeconfig) = (first.name().to_owned(), first.kubeconfig().to_owned());
    let copy = kubeconfig.with_file_name("kind.yaml");
    assert!(name.starts_with("csrprobe-"), "{name}");
    assert_eq!(
        fs::read(&kubeconfig).unwrap(),
        fs::read(local.kubeconfig()).unwrap()
    );
    assert_eq!(fs::read(&copy).unwrap(), fs::read(&config).unwrap());
    assert_eq!(kind.nodes().len(), 2);

    drop(first);
    assert_eq!(kind.nodes(), [second.name().to_owned()].into());
    assert!(!kubeconfig.parent().unwrap().exists());
    let target = format!(
        "cluster --name {name} --kubeconfig {}",
        kubeconfig.display()
    );
    let calls: Vec<_> = kind
        .calls()
        .into_iter()
        .filter(|call| call.contains(&name))
        .collect();
    let create = format!("create {target} --image node:1 --config {}", copy.display());
    assert_eq!(calls, [create, format!("delete {target}")]);
    second.stop().unwrap();
    kind.assert_nothing_is_left();

    let kept = kind.builder().keep().start().unwrap();
    let (name, kubeconfig) = (kept.name().to_owned(), kept.kubeconfig().to_owned());
    kept.stop().unwrap();
    assert_eq!(kind.nodes(), [name].into());
    assert!(kubeconfig.exists());
    fs::remove_dir_all(kubeconfig.parent().unwrap()).unwrap();

    let stubborn = kind.builder().start().unwrap();
    let advice = format!("kind delete cluster --name {}", stubborn.name());
    kind.write("delete", "echo 'ERROR: failed to delete nodes' >&2; exit 1");
    let message = with_causes(&stubborn.stop().unwrap_err());
    assert!(
        message.contains(&advice) && message.contains("failed to delete nodes"),
        "{message}"
    );
}

#[test]
fn a_cluster_whose_controllers_do_not_run_is_not_ready() {
    let local = plane().controller_manager_arg("--controllers=csrcleaner");
    let local = local.start().unwrap();
    let kind = StandIn::new(&format!(
        "cp '{}' \"$KUBECONFIG\"",
        local.kubeconfig().display()
    ));
    let cluster = KindCluster::new(&kind.program()).unwrap();
    cluster.create(None, None, &Observer::default()).unwrap();
    let error = cluster.wait_for_controllers(Duration::from_millis(300), &Observer::default());
    let message = with_causes(&error.unwrap_err());
    assert!(
        message.contains(cluster.name()) && message.contains("404"),
        "{message}"
    );
}

#[test]
fn a_failed_creation_is_told_in_kinds_words_and_leaves_nothing() {
    let failed = "ERROR: failed to create cluster";
    let trace = "k8s.io/kubernetes/cmd/kubeadm/app.Run\n".repeat(30);
    for (said, causes) in [
        (
            format!("{failed}: failed to list nodes\n\nCommand Output: Cannot connect to Docker"),
            ["failed to list nodes", "Cannot connect to Docker"],
        ),
        (
            format!("{failed}: failed to pull image \"x\"\n\nCommand Output: manifest unknown"),
            ["failed to pull image \"x\"", "manifest unknown"],
        ),
        (
            format!("{failed}: failed to init node\n{trace}error execution phase x\n{trace}"),
            ["failed to init node", "error execution phase x"],
        ),
    ] {
        let kind = StandIn::new("cat said >&2; exit 1");
        kind.write("said", &said);
        let error = kind.builder().keep().start().unwrap_err();
        assert!(
            causes.iter().all(|cause| error.to_string().contains(cause)),
            "{error}"
        );
        assert!(!error.is_usage());
        kind.assert_nothing_is_left();
    }

    let kind = StandIn::new("echo '[' > \"$KUBECONFIG\"");
    let message = kind.builder().start().unwrap_err().to_string();
    assert!(
        message.starts_with("cannot read the kubeconfig that kind wrote"),
        "{message}"
    );
    kind.assert_nothing_is_left();
}

#[test]
fn a_missing_kind_is_named() {
    let kind = StandIn::new("");
    let error = kind
        .builder()
        .program(kind.path("absent"))
        .start()
        .unwrap_err();
    assert!(
        !error.is_usage() && error.to_string().contains("absent"),
        "{error}"
    );
}

#[test]
fn a_bad_configuration_is_a_usage_error_that_names_its_file() {
    let said = "ERROR: failed to create cluster: unable to decode config: yaml: line 3";
    let kind = StandIn::new(&format!("echo '{said}' >&2; exit 1"));
    for path in [kind.path("absent"), kind.path("nodes")] {
        let error = kind.builder().config(&path).start().unwrap_err();
        assert!(
            error.is_usage() && error.to_string().contains(path.to_str().unwrap()),
            "{error}"
        );
    }
    assert_eq!(kind.calls(), [""; 0]);

    let error = kind
        .builder()
        .config(kind.write("mine.yaml", "nodez:"))
        .start()
        .unwrap_err();
    let expected = "mine.yaml: unable to decode config: yaml: line 3";
    assert!(
        error.is_usage() && error.to_string().ends_with(expected),
        "{error}"
    );
}

#[test]
fn cancelling_in_mid_creation_leaves_nothing() {
    let kind = StandIn::new(STUCK);
    let pid = kind.path("pid");
    let started = kind.builder().cancelled_by(move || pid.exists()).start();
    assert!(matches!(started, Err(Error::Cancelled)), "{started:?}");
    assert!(!kind.is_creating());
    kind.assert_nothing_is_left();
}

#[tokio::test]
async fn a_parent_killed_in_mid_creation_leaves_nothing() {
    if let Some(program) = Victim::role() {
        KindCluster::builder().program(program).start().unwrap();
        return;
    }
    let kind = StandIn::new(STUCK);
    let test = "kind::tests::a_parent_killed_in_mid_creation_leaves_nothing";
    let victim = Victim::start(test, kind.program());
    eventually(async || kind.path("pid").exists().then_some(())).await;
    assert!(kind.is_creating() && kind.nodes().len() == 1);
    drop(victim);
    let is_over = || !kind.is_creating() && kind.nodes().is_empty() && kind.folders().is_empty();
    eventually(async || (kind.calls().len() == 3 && is_over()).then_some(())).await;
}

struct StandIn(TempDir);

impl StandIn {
    fn new(create: &str) -> Self {
        let kind = Self(TempDir::new().unwrap());
        fs::create_dir(kind.path("nodes")).unwrap();
        for (name, text) in [
            ("kind", STAND_IN),
            ("create", create),
            ("delete", ""),
            ("calls", ""),
        ] {
            kind.write(name, text);
        }
        fs::set_permissions(kind.program(), fs::Permissions::from_mode(0o755)).unwrap();
        kind
    }

    fn builder(&self) -> KindBuilder {
        KindCluster::builder().program(self.program())
    }

    fn program(&self) -> PathBuf {
        self.path("kind")
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) -> PathBuf {
        fs::write(self.path(name), text).unwrap();
        self.path(name)
    }

    fn calls(&self) -> Vec<String> {
        fs::read_to_string(self.path("calls"))
            .unwrap()
            .lines()
            .map(String::from)
            .collect()
    }

    fn nodes(&self) -> BTreeSet<String> {
        let nodes = fs::read_dir(self.path("nodes")).unwrap();
        nodes
            .map(|node| node.unwrap().file_name().into_string().unwrap())
            .collect()
    }

    /// The folders that still exist, of every kubeconfig that a call has named.
    fn folders(&self) -> Vec<PathBuf> {
        let folder = |call: &String| {
            let (_, rest) = call.split_once("--kubeconfig ").unwrap();
            PathBuf::from(rest.split_once("/kubeconfig").unwrap().0)
        };
        self.calls()
            .iter()
            .map(folder)
            .filter(|folder| folder.exists())
            .collect()
    }

    /// A killed process whose parent is gone may stay a zombie, so its state is asked for.
    fn is_creating(&self) -> bool {
        let pid = fs::read_to_string(self.path("pid")).unwrap();
        if cfg!(target_os = "linux") {
            // Its command line would not do: that is empty for a moment during an exec.
            let stat = fs::read_to_string(format!("/proc/{}/stat", pid.trim()));
            stat.is_ok_and(|stat| !stat.contains(") Z "))
        } else {
            let pid = rustix::process::Pid::from_raw(pid.trim().parse().unwrap()).unwrap();
            rustix::process::test_kill_process(pid).is_ok()
        }
    }

    fn assert_nothing_is_left(&self) {
        assert_eq!(self.nodes(), BTreeSet::new());
        assert_eq!(self.folders(), Vec::<PathBuf>::new());
    }
}
