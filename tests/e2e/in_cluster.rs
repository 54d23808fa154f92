//! The manifests in ci/in-cluster, on a real API server. It has no nodes, so the Job's command is
//! run here, with what a kubelet would give its container.

use std::process::Command;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use csrprobe::harness::LocalCluster;
use serde_json::{Value, json};

use crate::stand_in::project;
use crate::support::{Api, Desk, Ran, USER, eventually, plane, result, results};
use crate::who_can::scene::{SERVING, Scene};

const PODS: &str = "/api/v1/namespaces/csrprobe/pods?dryRun=All&fieldValidation=Strict";

#[test]
fn the_role_is_what_plan_prints_and_both_jobs_are_alike() {
    let printed = Desk::new().run("plan --rbac").exits(0).stdout;
    let stored = std::fs::read_to_string(project("ci/in-cluster/role.yaml")).unwrap();
    assert_eq!(
        stored, printed,
        "run: csrprobe plan --rbac > ci/in-cluster/role.yaml"
    );
    let (job, cron) = (&objects("job")[0], &objects("cronjob")[0]);
    assert_eq!(job["spec"], cron["spec"]["jobTemplate"]["spec"]);
}

#[test]
fn the_job_is_admitted_runs_as_its_account_and_logs_its_report() {
    let (cluster, desk) = (plane().start().unwrap(), Desk::new());
    let api = Api::new(cluster.kubeconfig());
    for object in ["account", "job", "cronjob"].into_iter().flat_map(objects) {
        create(&api, &object).unwrap();
    }
    let mut misspelt = objects("job").remove(0);
    misspelt["spec"]["backofLimit"] = json!(0);
    assert!(
        create(&api, &misspelt)
            .unwrap_err()
            .contains("unknown field")
    );

    // A Job only draws warnings from Pod Security. Its pod is what would be refused.
    let spec = objects("job")[0]["spec"]["template"]["spec"].take();
    let mut pod =
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": spec});
    eventually(|| api.call("POST", PODS, &pod).ok());
    pod["spec"]["securityContext"].take();
    assert!(
        api.call("POST", PODS, &pod)
            .unwrap_err()
            .contains("violates PodSecurity")
    );

    mount_account(&api, &desk, &spec, &cluster);
    let run_with = |more: &[&str]| run_container(&desk, &spec, &cluster, more);
    run_with(&["--only", USER])
        .exits(3)
        .complains("Missing permissions");

    create(&api, &objects("role")[0]).unwrap();
    eventually(|| (run_with(&["--only", USER, "--dry-run"]).code == Some(0)).then_some(()));
    let ran = run_with(&[])
        .exits(0)
        .complains("Identity: system:serviceaccount:csrprobe:csrprobe")
        .complains("Nothing needs attention");
    assert_eq!(api.requests().len(), 0);
    assert!(!ran.stdout.contains(&desk.read("account/token")));
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert!(results(&report).len() > 1500);
    assert_eq!(result(&report, USER)["login"], "accepted");
    assert!(
        !report["cluster"]["bundles"]
            .to_string()
            .contains("unreadable")
    );

    assert_eq!(collect(&desk, &ran), ran.stdout);
    desk.run("show report.json").exits(0);
}

#[test]
fn the_monitor_only_reads_and_fails_for_a_stuck_request() {
    let scene = Scene::new(plane().start().unwrap());
    let (api, mut manifests) = (&scene.admin, objects("monitor"));
    for object in &manifests {
        create(api, object).unwrap();
        let rules = object["rules"].as_array().into_iter().flatten();
        let mut verbs = rules.flat_map(|rule| rule["verbs"].as_array().unwrap());
        assert!(verbs.all(|verb| verb == "get" || verb == "list"));
    }
    let mut spec =
        manifests.last_mut().unwrap()["spec"]["jobTemplate"]["spec"]["template"]["spec"].take();
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": spec});
    let pods = PODS.replace("csrprobe", "csrprobe-monitor");
    eventually(|| api.call("POST", &pods, &pod).ok());
    mount_account(api, &scene.desk, &spec, &scene.cluster);

    scene.node("a", &["192.0.2.1"]);
    let node = "system:node:a system:nodes";
    scene.file(node, "csr-a", SERVING, "system:node:a 192.0.2.1");
    let ran = run_container(&scene.desk, &spec, &scene.cluster, &[]).exits(0);
    // Its role cannot create access reviews or read Secrets, which is all that it may miss.
    let ran = ran.says("kubectl --context YOUR-CONTEXT certificate approve csr-a");
    let gaps = crate::support::unwrapped(ran.stdout.split_once("Not checked").unwrap().1);
    assert!(
        gaps.split(" - ")
            .all(|gap| ["subjectaccessreviews", "secrets", "--connect"]
                .iter()
                .any(|how| gap.contains(how))),
        "{gaps}"
    );
    spec["containers"][0]["args"][2] = json!("0s");
    run_container(&scene.desk, &spec, &scene.cluster, &[]).exits(1);
}

/// Runs the program with the arguments of a pod's `spec`, and only what that pod would have.
fn run_container(desk: &Desk, spec: &Value, cluster: &LocalCluster, more: &[&str]) -> Ran {
    let arguments: Vec<String> =
        serde_json::from_value(spec["containers"][0]["args"].clone()).unwrap();
    let address = cluster.server().trim_start_matches("https://");
    let (host, port) = address.split_once(':').unwrap();
    let mut container = desk.command("");
    container
        .args(&arguments)
        .args(more)
        .env_clear()
        .env("HOME", desk.path("no-home"))
        .env("KUBERNETES_SERVICE_HOST", host)
        .env("KUBERNETES_SERVICE_PORT", port)
        .env("CSRPROBE_SERVICE_ACCOUNT_DIR", desk.path("account"));
    container.output().unwrap().into()
}

/// Runs the documented command on a log whose lines come from each stream in turn.
fn collect(desk: &Desk, ran: &Ran) -> String {
    let mixed = std::iter::zip(ran.stdout.lines(), ran.stderr.lines().cycle());
    desk.write(
        "log",
        mixed
            .map(|(out, err)| format!("{err}\n{out}\n"))
            .collect::<String>(),
    );
    let manual = std::fs::read_to_string(project("docs/reference/in-cluster.md")).unwrap();
    let command = manual
        .lines()
        .find(|line| line.ends_with("> report.json"))
        .unwrap();
    let mut shell = Command::new("sh");
    shell
        .args(["-c", &format!("kubectl() {{ cat log; }}; {command}")])
        .current_dir(desk.path(""));
    Ran::from(shell.output().unwrap()).exits(0);
    desk.read("report.json")
}

/// Writes the files that a pod finds in its service account's folder.
fn mount_account(api: &Api, desk: &Desk, spec: &Value, cluster: &LocalCluster) {
    // Each account has the name of its namespace.
    let name = spec["serviceAccountName"].as_str().unwrap();
    let path = format!("/api/v1/namespaces/{name}/serviceaccounts/{name}/token");
    let granted = api.post(&path, &json!({"spec": {"expirationSeconds": 3600}}));
    desk.write(
        "account/token",
        granted["status"]["token"].as_str().unwrap(),
    );
    let kubeconfig = std::fs::read_to_string(cluster.kubeconfig()).unwrap();
    let kubeconfig: Value = serde_saphyr::from_str(&kubeconfig).unwrap();
    let authority = &kubeconfig["clusters"][0]["cluster"]["certificate-authority-data"];
    desk.write(
        "account/ca.crt",
        BASE64_STANDARD.decode(authority.as_str().unwrap()).unwrap(),
    );
}

fn objects(name: &str) -> Vec<Value> {
    let text = std::fs::read_to_string(project(&format!("ci/in-cluster/{name}.yaml"))).unwrap();
    serde_saphyr::from_multiple(&text).unwrap()
}

fn create(api: &Api, object: &Value) -> Result<Value, String> {
    let version = object["apiVersion"].as_str().unwrap();
    let root = if version == "v1" { "api" } else { "apis" };
    let namespace = object["metadata"]["namespace"].as_str();
    let within = namespace
        .map(|name| format!("/namespaces/{name}"))
        .unwrap_or_default();
    let kind = object["kind"].as_str().unwrap().to_lowercase();
    api.call(
        "POST",
        &format!("/{root}/{version}{within}/{kind}s?fieldValidation=Strict"),
        object,
    )
}
