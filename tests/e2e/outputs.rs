//! Files that commands write: none replaces an input, and each that could not be written is named.

use serde_json::json;

use crate::stand_in::project;
use crate::support::{Desk, USER};

#[test]
fn an_output_never_replaces_an_input() {
    let desk = Desk::new();
    let config = json!({
        "clusters": [{ "name": "c", "cluster": { "server": "https://127.0.0.1:1" } }],
        "users": [{ "name": "u", "user": { "tokenFile": "token" } }],
        "contexts": [{ "name": "a", "context": { "cluster": "c", "user": "u" } }],
        "current-context": "a",
    });
    let report = std::fs::read_to_string(project("tests/fixtures/schema-1/eks.json")).unwrap();
    let inputs = [
        ("no-kubeconfig", config.to_string()),
        ("token", "t0ken".to_owned()),
        ("cases/team.toml", "format = 1".to_owned()),
        ("kind.yaml", "kind: Cluster".to_owned()),
        ("r.json", report),
    ];
    for (name, contents) in &inputs {
        desk.write(name, contents);
    }
    std::os::unix::fs::symlink("no-kubeconfig", desk.path("link")).unwrap();
    for arguments in [
        "run --yes --report no-kubeconfig",
        "run --yes --kubeconfig link --junit ./no-kubeconfig",
        "run --yes --metrics link",
        "run --yes --report token",
        "run --yes --cases cases --report cases/team.toml",
        "run --yes --baseline r.json --metrics r.json",
        "run --kind --kind-config kind.yaml --report kind.yaml",
        "show r.json --junit r.json",
        "baseline r.json --out r.json",
        "table r.json --cases cases --out cases/team.toml",
    ] {
        desk.run(arguments)
            .exits(2)
            .complains("which this command reads");
    }
    for (name, contents) in &inputs {
        assert_eq!(&desk.read(name), contents);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn every_file_that_was_not_written_is_named() {
    let desk = Desk::new();
    for name in ["r.json", "j.xml", "m.prom"] {
        std::os::unix::fs::symlink("/dev/full", desk.path(name)).unwrap();
    }
    let outputs = "--report r.json --junit j.xml --metrics m.prom";
    let ran = desk
        .run(&format!("run --local 1.34 --only {USER} {outputs}"))
        .exits(3);
    let first_line = ran.stdout.lines().next().unwrap();
    for name in ["r.json", "j.xml", "m.prom"] {
        let complaint = format!("cannot write {name}");
        assert!(
            first_line.contains(&complaint) && ran.stderr.contains(&complaint),
            "{first_line}"
        );
    }
}
