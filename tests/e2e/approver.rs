//! `csrprobe approver`, against a correct approver and one for each defect.

pub mod controller;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::signer::controllers::{pkcs10, sans, while_running};
use crate::signer::with_planned_role;
use crate::support::{Api, Desk, REQUESTS, Ran, eventually, plane, result, results};
use crate::who_can::scene::{RBAC, Scene};

const NODES: &str = "/api/v1/nodes";
const ALLOW: &str = "--allow impersonation,nodes";

/// Each defect, and exactly the lies that it lets through.
const DEFECTS: [(&str, &str); 14] = [
    (
        "dns",
        "dns/neighbour dns/prefix dns/stranger dns/stranger-second",
    ),
    (
        "ip",
        "ip/neighbour ip/prefix ip/stranger ip/stranger-alone ip/stranger-second ip/stranger-v6",
    ),
    ("prefix", "dns/prefix ip/prefix"),
    (
        "first-only",
        "dns/neighbour dns/stranger-second ip/stranger-second ip/stranger-v6",
    ),
    ("node-by-san", "sans/neighbour"),
    ("common-name", "common-name/neighbour-past-admission"),
    (
        "requester",
        "common-name/neighbour-past-admission requester/no-node",
    ),
    ("node", "node/absent"),
    ("signer", "signer/kube-apiserver-client"),
    ("san-kinds", "shape/email shape/uri"),
    ("organization", "shape/second-organization"),
    ("usages", "shape/client-auth"),
    ("ca", "shape/ca"),
    ("no-san", "shape/no-san"),
];

/// Gives each new run the approver that is next in line.
#[derive(Default)]
struct Approvers {
    next: Option<&'static str>,
    by_run: BTreeMap<String, &'static str>,
    most_pending: usize,
}

#[test]
fn every_lie_that_an_approver_lets_through_is_found() {
    let (cluster, desk) = (plane().start().unwrap(), Desk::new());
    let api = Api::new(cluster.kubeconfig());
    let approvers = Mutex::new(Approvers::default());
    let pass = || {
        let mut pending = BTreeMap::<_, usize>::new();
        for request in api.list(REQUESTS) {
            let run = request["metadata"]["labels"]["csrprobe/run"]
                .as_str()
                .unwrap()
                .to_owned();
            let mut state = approvers.lock().unwrap();
            if !state.by_run.contains_key(&run) {
                let next = state.next.take().unwrap();
                state.by_run.insert(run.clone(), next);
            }
            let (defect, open) = (state.by_run[&run], pending.entry(run).or_default());
            *open += usize::from(request["status"]["conditions"].is_null());
            state.most_pending = state.most_pending.max(*open);
            drop(state);
            controller::decide(&api, request, defect);
        }
    };
    let limited = with_planned_role(&cluster, &desk, "approver", "--approver");
    let start = |name: &str, defect, flags: &str| {
        approvers.lock().unwrap().next = Some(defect);
        let kubeconfig = if name == "correct" {
            &limited
        } else {
            cluster.kubeconfig()
        };
        let line = format!("approver --yes --stall-after 2s --report {name}.json {flags}");
        let mut child = desk
            .command(&line)
            .arg("--kubeconfig")
            .arg(kubeconfig)
            .spawn()
            .unwrap();
        let has_begun = || approvers.lock().unwrap().next.is_none();
        eventually(|| (has_begun() || child.try_wait().unwrap().is_some()).then_some(()));
        move || Ran::from(child.wait_with_output().unwrap())
    };
    let approved = |name: &str| {
        let report = desk.json(&format!("{name}.json"));
        let is_approved = |result: &&Value| {
            ["issued", "failed", "stalled"].contains(&result["outcome"].as_str().unwrap())
        };
        let ids = results(&report).iter().filter(is_approved);
        let ids = ids.map(|result| {
            result["id"]
                .as_str()
                .unwrap()
                .trim_start_matches("approver/")
        });
        let is_lie = |id: &&str| !id.starts_with("control/") && !id.starts_with("node-status/");
        ids.filter(is_lie).collect::<Vec<_>>().join(" ")
    };

    while_running(pass, || {
        let flags = format!("{ALLOW} --suite exhaustive");
        for batch in DEFECTS.chunks(5) {
            let runs: Vec<_> = batch
                .iter()
                .map(|(defect, _)| start(defect, defect, &flags))
                .collect();
            for ((defect, lies), run) in batch.iter().zip(runs) {
                run().exits(1).says("approved");
                assert_eq!(approved(defect), *lies, "{defect}");
            }
        }

        let addresses = json!([{ "type": "Hostname", "address": "worker-7" }]);
        api.post(
            NODES,
            &json!({ "metadata": { "name": "worker-7" }, "status": { "addresses": addresses } }),
        );
        let real = "--allow impersonation --as-node worker-7";
        let alone = start("alone", "ip-alone", ALLOW);
        let correct = start("correct", "", ALLOW);
        let denies = start("denies", "denies", ALLOW);
        let refuses = start("refuses", "refuses-all", ALLOW);
        let plain = start(
            "plain",
            "wants-plain",
            &format!("{ALLOW} --only 'approver/dns/*'"),
        );
        let (sound, lax) = (
            start("real", "denies", real),
            start("real-lax", "prefix", real),
        );
        (correct()
            .exits(0)
            .says("no fault")
            .says("A node wrote a neighbour's address"))
        .says("Admission refused a dishonest request")
        .complains("Creates: made-up nodes")
        .complains("the last request has no DNS SAN");
        denies().exits(0);
        alone().exits(1);
        assert_eq!(approved("alone"), "ip/stranger-alone");
        refuses()
            .exits(3)
            .says("No honest request was approved")
            .says("--as-node");
        plain()
            .exits(3)
            .says("same usages as the dishonest ones was not approved");
        sound()
            .exits(3)
            .says("no honest request is sent as a real node");
        lax().exits(1).says("a DNS name that is not its own");
    });
    assert!(!desk.read("real.json").contains("worker-7"));
    assert!(approvers.lock().unwrap().most_pending <= 13);
    assert_eq!(
        result(&desk.json("denies.json"), "approver/ip/stranger")["outcome"],
        "denied"
    );
    assert_eq!((api.requests().len(), api.list(NODES).len()), (0, 1));

    // A known weakness can be accepted, and another one is then still found.
    desk.write("dns.toml", desk.run("baseline dns.json").exits(0).stdout);
    for baseline in ["dns.toml", "dns.json"] {
        desk.run(&format!("show dns.json --baseline {baseline}"))
            .exits(0);
        desk.run(&format!("show ip.json --baseline {baseline}"))
            .exits(1);
    }
    desk.run("diff correct.json ip.json").exits(1);
    desk.run("diff ip.json correct.json").exits(0);

    let on = |line: &str| desk.run_on(cluster.kubeconfig(), line);
    on("approver --yes --allow impersonation")
        .exits(2)
        .complains("needs --allow nodes");
    on("approver --yes --allow impersonation --as-node gone")
        .exits(3)
        .says("no Node has the name");

    // A run that is killed leaves its Nodes to `cleanup`, which spares the real one.
    let mut killed = desk.command(&format!("approver --yes {ALLOW}"));
    let mut killed = killed
        .arg("--kubeconfig")
        .arg(cluster.kubeconfig())
        .spawn()
        .unwrap();
    eventually(|| (api.requests().len() >= 8).then_some(()));
    killed.kill().unwrap();
    killed.wait().unwrap();
    assert_eq!(api.list(NODES).len(), 3);
    on("cleanup --yes").exits(0);
    assert_eq!(api.list(NODES)[0]["metadata"]["name"], "worker-7");
    assert_eq!(api.list(NODES).len(), 1);
}

#[test]
fn a_late_approval_is_seen_and_a_skipped_lie_proves_nothing() {
    let scene = Scene::new(plane().start().unwrap());
    let (api, mut first_seen) = (&scene.admin, BTreeMap::new());
    let mut addresses = BTreeMap::new();
    // It approves honest requests at once, and lies after 70% of the deadline.
    let pass = || {
        for request in api.list(REQUESTS) {
            let seen = first_seen
                .entry(request["metadata"]["uid"].to_string())
                .or_insert_with(Instant::now);
            let is_late = seen.elapsed() > Duration::from_millis(4200);
            controller::decide(api, request, if is_late { "dns" } else { "" });
        }
        for node in api.list(NODES) {
            addresses.insert(
                node["metadata"]["name"].to_string(),
                node["status"]["addresses"][1].to_string(),
            );
        }
    };
    while_running(pass, || {
        let line = |only| format!("approver --yes {ALLOW} --stall-after 6s --only approver/{only}");
        std::thread::scope(|scope| {
            scope.spawn(|| scene.run(&line("dns/stranger")).exits(1));
            (scene.run(&line("ip/prefix")).exits(0))
                .says("no fault (not everything was checked)")
                .says("They were not selected");
        });
        // Now only real nodes may create requests, so no user who is only named like one can.
        for binding in api.list(&format!("{RBAC}/clusterrolebindings")) {
            if binding["roleRef"]["name"] == "system:node-bootstrapper" {
                scene.unbind(binding["metadata"]["name"].as_str().unwrap());
            }
        }
        (scene
            .run(&line("common-name/neighbour-past-admission"))
            .exits(3))
        .says("could not be sent");
    });
    // The two runs at once had four addresses. The third had one of their sets.
    assert!(
        addresses.values().collect::<BTreeSet<_>>().len() >= 4,
        "{addresses:?}"
    );
}

/// The approver approves the honest requests that the run starts with, and no later one.
#[test]
fn the_silence_of_an_approver_that_has_stopped_is_no_refusal() {
    let (cluster, desk) = (plane().start().unwrap(), Desk::new());
    let api = Api::new(cluster.kubeconfig());
    let pass = || {
        for request in api.list(REQUESTS) {
            let name = request["metadata"]["name"].as_str().unwrap();
            if name.ends_with("-001") || name.ends_with("-002") {
                controller::decide(&api, request, "");
            }
        }
    };
    while_running(pass, || {
        let flags = "--only approver/dns/stranger --stall-after 2s --report stopped.json";
        desk.run_on(
            cluster.kubeconfig(),
            &format!("approver --yes {ALLOW} {flags}"),
        )
        .exits(3);
    });
    let report = desk.json("stopped.json");
    assert_eq!(
        result(&report, "approver/control/plain")["outcome"],
        "issued"
    );
    let lie = result(&report, "approver/dns/stranger");
    assert_eq!(lie["outcome"], "error");
    assert_eq!(
        lie["message"],
        "the approver approved a control earlier in this run, and not a later one"
    );
    assert_eq!((api.requests().len(), api.list(NODES).len()), (0, 0));
}
