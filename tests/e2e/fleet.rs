//! Several clusters in one run: contexts here, and throwaway clusters in the submodule.

mod throwaway;

use std::path::Path;

use csrprobe::harness::Simulation;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::stand_in::listing;
use crate::support::{Api, Desk, Ran, USER, eventually, plane, result};

const ARN: &str = "arn:aws:eks:eu-west-1:111122223333:cluster/prod";

#[test]
fn contexts_run_side_by_side() {
    let healthy = plane().start().unwrap();
    let sick = plane()
        .simulate(Simulation::UntrustedSigner)
        .start()
        .unwrap();
    let (good, bad) = (
        Entry::of(healthy.kubeconfig()),
        Entry::of(sick.kubeconfig()),
    );
    one_bad_cluster_spoils_no_other(&good, &bad);
    odd_names_get_files_and_hints_that_work(&bad);
    each_has_its_own_baseline(&good, &bad);

    // With the signers paused, the first two runs wait and the third never gets its turn.
    let desk = desk_with(&[("a", &good), ("b", &bad), ("c", &good)]);
    let apis = [&healthy, &sick].map(|cluster| Api::new(cluster.kubeconfig()));
    [&healthy, &sick]
        .iter()
        .for_each(|cluster| cluster.pause_signer().unwrap());
    let flags = "--all-contexts --parallel 2 --stall-after 1h --report-dir r";
    let child = desk.command(&run(flags)).spawn().unwrap();
    eventually(|| {
        apis.iter()
            .all(|api| !api.requests().is_empty())
            .then_some(())
    });
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    Ran::from(child.wait_with_output().unwrap())
        .exits(130)
        .says("3 targets: 3 not fully tested");
    assert!(apis.iter().all(|api| api.requests().is_empty()));
    for name in ["a", "b", "c"] {
        assert_eq!(
            desk.json(&format!("r/{name}.json"))["run"]["complete"],
            false
        );
    }
}

fn one_bad_cluster_spoils_no_other(good: &Entry, bad: &Entry) {
    // Bound but not listening, so that the port stays ours and refuses every connection.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let mut dead = good.clone();
    dead.cluster["server"] = json!(format!("https://{}", socket.local_addr().unwrap()));
    let broken = Entry {
        user: json!({"tokenFile": "absent"}),
        ..good.clone()
    };
    let keyless = Entry {
        user: json!({"client-certificate": "gone.pem"}),
        ..good.clone()
    };
    let desk = desk_with(&[
        ("good", good),
        ("bad", bad),
        ("dead", &dead),
        ("broken", &broken),
        ("keyless", &keyless),
    ]);

    let unasked = run("--context good --context bad --context keyless").replace("--yes", "");
    let unasked = desk.run(&unasked).exits(2).complains("Left out: keyless:");
    assert_eq!(unasked.stderr.matches("Server:").count(), 2);
    assert_eq!(unasked.stderr.matches("pass --yes").count(), 1);

    desk.write("r/dead.json", "from last week");
    let ran = desk.run(&run(
        "--all-contexts --report-dir r --junit j --label 'EU {target}'",
    ));
    ran.exits(3)
        .says("good EU good yes")
        .says("dead - - ")
        .says("5 targets: 1 as expected, 1 not as expected, 3 not fully tested")
        .says("- dead: cannot use https://127.0.0.1:")
        .says("gone.pem")
        .complains("r/dead.json is still that of an earlier run");
    assert_eq!(
        listing(&desk.path("r")),
        ["bad.json", "dead.json", "good.json"]
    );
    assert_eq!(desk.read("r/dead.json"), "from last week");
    assert_eq!(desk.json("r/good.json")["label"], "EU good");
    assert_eq!(result(&desk.json("r/good.json"), USER)["login"], "accepted");
    assert_eq!(result(&desk.json("r/bad.json"), USER)["login"], "refused");
    assert_eq!(listing(&desk.path("j")), ["bad.xml", "good.xml"]);
    for (name, failures) in [("j/good.xml", "0"), ("j/bad.xml", "1")] {
        let text = desk.read(name);
        let junit = roxmltree::Document::parse(&text).unwrap();
        assert_eq!(junit.root_element().attribute("failures"), Some(failures));
    }

    let named = desk.run(&run("--context keyless --context good --context good"));
    named
        .exits(3)
        .says("2 targets: 1 as expected, 1 not fully tested");
    desk.run(&run("--context keyless"))
        .exits(2)
        .complains("gone.pem");
}

fn odd_names_get_files_and_hints_that_work(bad: &Entry) {
    let names = [
        ARN,
        "prod",
        "Prod",
        "../it's $HOME",
        "-v",
        "in-cluster",
        "日本\u{1b}[2J",
    ];
    let desk = desk_with(&names.map(|name| (name, bad)));
    let ran = desk.run(&run("--all-contexts --report-dir r")).exits(1);
    assert!(!ran.stdout.contains('\u{1b}') && !ran.stderr.contains('\u{1b}'));
    assert_eq!(listing(&desk.path("")), ["k", "r"]);
    let files = listing(&desk.path("r"));
    assert_eq!(files.len(), names.len());
    for file in &files {
        assert!(
            ran.stderr.contains(&format!("/r/{file}\n")),
            "{file} is not named"
        );
        assert!(!desk.read(&format!("r/{file}")).contains("111122223333"));
    }

    let hints = ran
        .stdout
        .lines()
        .filter_map(|line| line.strip_prefix("    Rerun:  csrprobe "));
    let hints: Vec<_> = hints.collect();
    for name in &names[..6] {
        let is_for_it = |hint: &&&str| {
            shlex::split(hint)
                .unwrap()
                .iter()
                .any(|word| word.trim_start_matches("--context=") == *name)
        };
        let hint = hints
            .iter()
            .find(is_for_it)
            .unwrap_or_else(|| panic!("{name}: {hints:?}"));
        desk.run(&format!("{hint} --dry-run"))
            .exits(0)
            .complains(&format!("Context: {name} "));
    }
}

fn each_has_its_own_baseline(good: &Entry, bad: &Entry) {
    let desk = desk_with(&[("a", good), ("b", bad), ("c", bad)]);
    desk.run(&run("--all-contexts --report-dir old")).exits(1);
    desk.run("show old/a.json")
        .exits(0)
        .says("Nothing needs attention");
    desk.run("show old/b.json --junit b.xml")
        .exits(1)
        .says("from upstream");
    assert!(desk.read("b.xml").contains("<failure"));

    // One is held to a report, one to rules, and at first one to nothing.
    desk.write("accepted/b.json", desk.read("old/b.json"));
    desk.run(&run("--all-contexts --baseline accepted"))
        .exits(1)
        .says("3 targets: 2 as expected, 1 not as expected")
        .complains("has no c.json or c.toml");
    desk.run("baseline old/c.json --out accepted/c.toml")
        .exits(0);
    desk.run("show old/c.json --baseline accepted/c.toml")
        .exits(0);
    desk.run(&run("--all-contexts --baseline accepted"))
        .exits(0);
    desk.run(&run("--context b --context c --baseline accepted/c.toml"))
        .exits(0);

    desk.write("k", kubeconfig(&[("a", bad), ("b", good), ("c", bad)]));
    desk.run(&run("--all-contexts --baseline old --report-dir new"))
        .exits(1)
        .says("3 targets: 2 as expected, 1 not as expected");
    desk.run("diff old old").exits(0);
    desk.run("diff old new").exits(1).says("== a.json");
    std::fs::remove_file(desk.path("new/a.json")).unwrap();
    desk.run("diff old new")
        .exits(3)
        .says("== a.json Not compared");
}

#[test]
fn a_slip_stops_the_whole_fleet_before_it_starts() {
    // Not one of these runs gets as far as connecting.
    let entry = Entry {
        cluster: json!({"server": "https://127.0.0.1:0"}),
        user: json!({"token": "t"}),
    };
    let desk = desk_with(&[("a", &entry), ("b", &entry)]);
    for name in ["twice/a.toml", "twice/a.json", "rules/a.toml"] {
        desk.write(name, "format = 1\n");
    }
    desk.write("damaged/b.json", "{");
    for (flags, words) in [
        ("--context a --context absent", "\"absent\""),
        ("--context a --context ''", "--context"),
        ("--all-contexts --parallel 0", "--parallel"),
        ("--all-contexts --report r.json", "use --report-dir"),
        ("--all-contexts --report-dir -", "name a folder"),
        ("--all-contexts --report-dir k", "cannot make the folder k"),
        ("--all-contexts --junit -", "name a folder"),
        ("--all-contexts --junit all.xml", "name a folder"),
        ("--all-contexts --baseline absent", "cannot read absent"),
        ("--all-contexts --baseline twice", "are both baselines"),
        (
            "--all-contexts --baseline damaged",
            "damaged/b.json: the report is cut short",
        ),
        (
            "--context a --baseline rules --report ./rules/a.toml",
            "which this command reads",
        ),
        ("--context a --report - --junit -", "name the same file"),
    ] {
        let ran = desk.run(&run(flags)).exits(2).complains(words);
        assert_eq!(ran.stdout, "");
    }
    assert_eq!(listing(&desk.path("")), ["damaged", "k", "rules", "twice"]);
}

fn run(flags: &str) -> String {
    format!("run --yes --kubeconfig k --only {USER} {flags}")
}

/// The cluster and the user of one context.
#[derive(Clone)]
struct Entry {
    cluster: Value,
    user: Value,
}

impl Entry {
    fn of(kubeconfig: &Path) -> Self {
        let text = std::fs::read_to_string(kubeconfig).unwrap();
        let file: Value = serde_saphyr::from_str(&text).unwrap();
        let (cluster, user) = (&file["clusters"][0]["cluster"], &file["users"][0]["user"]);
        Self {
            cluster: cluster.clone(),
            user: user.clone(),
        }
    }
}

/// A folder whose file `k` is a kubeconfig of these contexts.
fn desk_with(contexts: &[(&str, &Entry)]) -> Desk {
    let desk = Desk::new();
    desk.write("k", kubeconfig(contexts));
    desk
}

fn kubeconfig(contexts: &[(&str, &Entry)]) -> String {
    let each = |key: &str, value: fn(&str, &Entry) -> Value| -> Vec<Value> {
        contexts
            .iter()
            .map(|(name, entry)| json!({"name": name, key: value(name, entry)}))
            .collect()
    };
    let file = json!({
        "contexts": each("context", |name, _| json!({"cluster": name, "user": name})),
        "clusters": each("cluster", |_, entry| entry.cluster.clone()),
        "users": each("user", |_, entry| entry.user.clone()),
    });
    file.to_string()
}
