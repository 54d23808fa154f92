//! Runs that are cut short, or whose output has nowhere to go, and the cleaning up after them.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::stage::{
    Fault, Proxy, Running, STALLS, assert_nothing_left, other_request, outcomes, requests_of,
    run_of, shared, terminal,
};
use crate::support::{Api, Desk, REQUESTS, Ran, USER, eventually, plane};

const UNSERVED_API: &str = "matrix/v1beta1/kube-apiserver-client/client/user";

/// A run that does not end by itself.
fn endless() -> String {
    run_of(&[STALLS, UNSERVED_API]) + " --stall-after 1h"
}

#[test]
fn on_a_terminal_only_a_yes_goes_ahead() {
    let (ctrl_c, ctrl_d) = ("\x03", "\x04");
    for (keys, code) in [
        ("y\n", 0),
        (" Yes\n", 0),
        ("\n", 3),
        ("no\n", 3),
        ("yy\n", 3),
        (ctrl_d, 3),
        (ctrl_c, 130),
    ] {
        let (desk, writes) = (Desk::new(), Arc::new(AtomicUsize::new(0)));
        let counted = writes.clone();
        let proxy = Proxy::start(shared(), move |call| {
            counted.fetch_add(call.is_create().into(), Ordering::Relaxed);
            Fault::None
        });
        let (mut keyboard, terminal) = terminal();
        let mut command = desk.command(&format!("run --only {USER} --kubeconfig"));
        let running = Running::start(&desk, command.arg(proxy.kubeconfig()).stdin(terminal));
        eventually(|| desk.read("stderr").ends_with("[y/N] ").then_some(()));
        assert_eq!(writes.load(Ordering::Relaxed), 0);
        assert!(desk.read("stderr").contains("1 valid for 10 min"));
        // The terminal is not the program's controlling one, so it sends no signal itself.
        match keys == ctrl_c {
            true => running.signal(Signal::INT),
            false => keyboard.write_all(keys.as_bytes()).unwrap(),
        }
        running.end().exits(code);
        assert_eq!(writes.load(Ordering::Relaxed) > 0, code == 0, "{keys:?}");
    }
}

#[test]
fn a_signal_cleans_up_and_leaves_a_partial_report() {
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143), (Signal::HUP, 129)] {
        let desk = Desk::new();
        let running = Running::on(
            &desk,
            shared().kubeconfig(),
            &(endless() + " --junit j.xml"),
        );
        running.await_approval(&Api::new(shared().kubeconfig()));
        running.signal(signal);
        assert_nothing_left(
            shared(),
            &running.end().exits(code).complains("Interrupted"),
        );
        let report = desk.json("r.json");
        assert_eq!(report["run"]["complete"], false);
        assert_eq!(outcomes(&report), ["skipped", "unavailable"]);
        assert!(desk.read("j.xml").contains("<error"));
    }
}

#[test]
fn under_nohup_a_hangup_is_ignored() {
    let desk = Desk::new();
    let mut command = Command::new("nohup");
    command.arg(env!("CARGO_BIN_EXE_csrprobe")).args([
        "run",
        "--yes",
        "--only",
        STALLS,
        "--stall-after",
        "3s",
        "--kubeconfig",
    ]);
    let running = Running::start(&desk, command.arg(shared().kubeconfig()));
    running.await_approval(&Api::new(shared().kubeconfig()));
    running.signal(Signal::HUP);
    running.end().exits(0).says("1 stalled");
}

#[test]
fn a_create_that_is_on_the_wire_at_the_signal_is_cleaned_up_too() {
    let desk = Desk::new();
    let (stderr, marker) = (desk.path("stderr"), desk.path("on-the-wire"));
    let proxy = Proxy::start(shared(), move |call| {
        if !call.is_create() {
            return Fault::None;
        }
        std::fs::write(&marker, "").unwrap();
        eventually(|| std::fs::read_to_string(&stderr).ok()?.find("Interrupted"));
        Fault::LoseReply
    });
    let running = Running::on(&desk, proxy.kubeconfig(), &endless());
    eventually(|| desk.path("on-the-wire").exists().then_some(()));
    running.signal(Signal::INT);
    // A terminal that closes during the cleanup does not cut it short.
    eventually(|| desk.read("stderr").find("Interrupted"));
    running.signal(Signal::HUP);
    assert_nothing_left(shared(), &running.end().exits(130));
}

#[test]
fn a_second_signal_leaves_at_once_and_prints_a_cleanup_that_works() {
    let (desk, api) = (Desk::new(), Api::new(shared().kubeconfig()));
    let proxy = Proxy::start(shared(), |call| {
        let is_run = call.headers["user-agent"]
            .to_str()
            .unwrap()
            .contains("(run ");
        if is_run && call.method == "DELETE" {
            Fault::Hang
        } else {
            Fault::None
        }
    });
    let running = Running::on(&desk, proxy.kubeconfig(), &endless());
    let run = running.await_approval(&api);
    running.signal(Signal::INT);
    eventually(|| desk.read("stderr").find("Interrupt again"));
    running.signal(Signal::INT);
    let ran = running
        .end()
        .exits(130)
        .complains("Requests may be left behind");
    assert!(!requests_of(&api, &run).is_empty());

    let cleanup = ran
        .stderr
        .split_once("To remove them: csrprobe ")
        .unwrap()
        .1
        .trim();
    desk.run(&format!("{cleanup} --yes"))
        .exits(0)
        .says("leftovers of 1 run");
    assert_nothing_left(shared(), &ran);
}

#[test]
fn cleanup_removes_what_killed_runs_left_and_nothing_else() {
    let (cluster, desk) = (plane().start().unwrap(), Desk::new());
    let api = Api::new(cluster.kubeconfig());
    let on = |arguments: &str| desk.run_on(cluster.kubeconfig(), arguments);
    let tokens = || api.list("/api/v1/secrets?fieldSelector=type%3Dbootstrap.kubernetes.io/token");
    let killed = |more: &str, token_count: usize| {
        let running = Running::on(&desk, cluster.kubeconfig(), &(endless() + more));
        let run = running.await_approval(&api);
        eventually(|| (tokens().len() == token_count).then_some(()));
        running.signal(Signal::KILL);
        running.end();
        run
    };
    let first = killed("", 0);
    let second = killed(" --only bootstrap/v1/join --allow bootstrap-token", 1);
    let mut lookalike = other_request("csrprobe-lookalike-1");
    lookalike["metadata"]["labels"] =
        json!({ "app.kubernetes.io/managed-by": "helm", "csrprobe/run": first });
    let mut theirs =
        [other_request("alice"), lookalike].map(|request| api.post(REQUESTS, &request));
    // The items of a list have no type.
    for request in theirs.iter_mut().filter_map(Value::as_object_mut) {
        request.retain(|key, _| key != "kind" && key != "apiVersion");
    }

    on(&run_of(&[USER]))
        .exits(0)
        .complains("of other csrprobe runs")
        .complains("csrprobe cleanup");
    let before = api.requests().len();
    on("cleanup")
        .exits(2)
        .says(&first)
        .says(&second)
        .complains("pass --yes");
    on("cleanup --yes --older-than 15m")
        .exits(0)
        .says("old, kept");
    on("cleanup --yes --run nosuchrun")
        .exits(0)
        .says("nothing is left behind");
    on("cleanup --yes --run ''").exits(2);
    assert_eq!(api.requests().len(), before);

    on(&format!("cleanup --yes --run {first}"))
        .exits(0)
        .says("leftovers of 1 run");
    assert_eq!(requests_of(&api, &first), theirs[1..]);
    assert!(!requests_of(&api, &second).is_empty());
    assert_eq!(tokens().len(), 1);

    eventually(|| {
        on("cleanup --yes --older-than 1s")
            .exits(0)
            .stdout
            .find("Deleted")
    });
    assert_eq!(api.requests(), theirs);
    assert_eq!(tokens(), [] as [Value; 0]);
}

#[test]
fn a_closed_pipe_skips_neither_the_report_nor_the_cleanup() {
    let (desk, api) = (Desk::new(), Api::new(shared().kubeconfig()));
    let closed = || std::io::pipe().unwrap().1;
    let request = "signer = 'kube-apiserver-client'\nusages = 'client'\nsubject = 'user'";
    desk.write(
        "cases.toml",
        format!("[[case]]\nid = 'own/pipe'\nname_prefix = 'pipe-'\n{request}"),
    );
    let mut command = desk.command(&(run_of(&["own/pipe"]) + " --cases cases.toml --kubeconfig"));
    let status = command
        .arg(shared().kubeconfig())
        .stdout(closed())
        .stderr(closed())
        .status();
    assert_eq!(status.unwrap().code(), Some(0));
    assert_eq!(outcomes(&desk.json("r.json")), ["issued"]);
    let is_ours = |request: &Value| {
        request["metadata"]["name"]
            .as_str()
            .unwrap()
            .starts_with("pipe-")
    };
    assert!(!api.requests().iter().any(is_ours));
}

/// A limit on file size fails a write halfway, as a full disk does, and needs no privileges.
#[test]
fn a_full_disk_leaves_an_earlier_report_whole() {
    let desk = Desk::new();
    let folder = desk
        .write("r.json", "the earlier report")
        .parent()
        .unwrap()
        .to_owned();
    let mut command = Command::new("/bin/sh");
    command.args([
        "-c",
        r#"ulimit -f 1 && exec "$@""#,
        "sh",
        env!("CARGO_BIN_EXE_csrprobe"),
    ]);
    command.args(shlex::split(&run_of(&["keys/v1/p*", USER])).unwrap());
    command
        .arg("--kubeconfig")
        .arg(shared().kubeconfig())
        .current_dir(&folder)
        .stdin(Stdio::null());
    let ran = Ran::from(command.output().unwrap())
        .exits(3)
        .complains("cannot write");
    assert_nothing_left(shared(), &ran.says("Needs attention: cannot write"));
    assert_eq!(desk.read("r.json"), "the earlier report");
    assert_eq!(std::fs::read_dir(folder).unwrap().count(), 1);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_stdout_does_not_stop_cleanup() {
    let (desk, api) = (Desk::new(), Api::new(shared().kubeconfig()));
    let mut left = other_request("left-on-a-full-disk");
    left["metadata"]["labels"] =
        json!({ "app.kubernetes.io/managed-by": "csrprobe", "csrprobe/run": "fulldisk" });
    api.post(REQUESTS, &left);
    let mut command = desk.command("cleanup --yes --run fulldisk --kubeconfig");
    command
        .arg(shared().kubeconfig())
        .stdout(std::fs::File::create("/dev/full").unwrap());
    Ran::from(command.output().unwrap())
        .exits(3)
        .complains("cannot write to stdout");
    assert_eq!(requests_of(&api, "fulldisk").len(), 0);
}

#[cfg(target_os = "linux")]
#[test]
fn a_local_control_plane_dies_with_its_run() {
    let ends_on = |signal: Signal, code: Option<i32>| {
        let desk = Desk::new();
        let temporary = desk.path("tmp");
        std::fs::create_dir(&temporary).unwrap();
        let processes = || {
            let processes = std::fs::read_dir("/proc").unwrap().flatten();
            let lines = processes
                .filter_map(|entry| std::fs::read_to_string(entry.path().join("cmdline")).ok());
            lines
                .filter(|line| line.contains(temporary.to_str().unwrap()))
                .collect::<Vec<_>>()
        };
        let mut command = desk.command(&(endless() + " --local 1.34"));
        let running = Running::start(&desk, command.env("TMPDIR", &temporary));
        eventually(|| {
            processes()
                .into_iter()
                .find(|line| line.contains("--leader-elect"))
        });
        running.signal(signal);
        assert_eq!(running.end().code, code);
        eventually(|| processes().is_empty().then_some(()));
        assert_eq!(std::fs::read_dir(&temporary).unwrap().count(), 0);
    };
    crate::stage::side_by_side(&[&|| ends_on(Signal::INT, Some(130)), &|| {
        ends_on(Signal::KILL, None)
    }]);
}
