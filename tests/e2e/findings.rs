//! What all the commands that judge have in common: findings, what was not checked, and causes.

use csrprobe::harness::Simulation;
use serde_json::{Value, json};

use crate::stand_in::project;
use crate::support::{Api, Desk, REQUESTS, Ran, USER, eventually, plane};

fn parsed(ran: &Ran) -> Value {
    serde_json::from_str(&ran.stdout).unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

/// A desk with stored reports: `upstream.json`, `eks.json`, and `microshift.json`, which caps lifetimes.
fn desk_with_reports() -> Desk {
    let desk = Desk::new();
    for (name, path) in [
        ("upstream.json", "reports/upstream/1.34.json"),
        ("eks.json", "tests/fixtures/schema-1/eks.json"),
        ("microshift.json", "reports/microshift/1.36.json"),
    ] {
        desk.write(name, std::fs::read(project(path)).unwrap());
    }
    desk
}

#[test]
fn one_fault_has_one_id_in_run_check_and_explain() {
    let (cluster, desk) = (
        plane().simulate(Simulation::Eks).start().unwrap(),
        Desk::new(),
    );
    let kubeconfig = cluster.kubeconfig();
    let run = format!(
        "run --yes --only {USER} --stall-after 2s --distribution eks --format json --report r.json"
    );
    let ran = parsed(&desk.run_on(kubeconfig, &run).exits(1));
    let fault = &ran["findings"][0];
    assert_eq!(fault["cause"], "client-signer-off");
    assert_eq!(
        (&fault["severity"], &ran["status"]),
        (&json!("fault"), &json!("failed"))
    );
    assert_eq!(fault["subject"], json!({ "kind": "Cases", "ids": [USER] }));
    let shown = parsed(&desk.run("show r.json --format json").exits(1));
    assert_eq!(
        (&shown["findings"], &shown["not_checked"]),
        (&ran["findings"], &ran["not_checked"])
    );

    let manifest = std::fs::read_to_string(project("tests/fixtures/manifests/user.yaml")).unwrap();
    desk.write("user.yaml", &manifest);
    let checked = parsed(
        &desk
            .run("check user.yaml --against eks --format json")
            .exits(1),
    );
    assert_eq!(checked["results"][0]["cause"], fault["cause"]);
    let checked = parsed(
        &desk
            .run_on(
                kubeconfig,
                "check user.yaml --yes --stall-after 2s --format json",
            )
            .exits(1),
    );
    assert_eq!(checked["results"][0]["cause"], fault["cause"]);

    let api = Api::new(kubeconfig);
    let mut request = api.post(REQUESTS, &serde_saphyr::from_str(&manifest).unwrap());
    request["status"] = json!({ "conditions": [{ "type": "Approved", "status": "True" }] });
    api.call("PUT", &format!("{REQUESTS}/example/approval"), &request)
        .unwrap();
    for distribution in ["eks", "upstream"] {
        let explain =
            format!("explain --distribution {distribution} --stall-after 1s --format json");
        let finding = eventually(|| {
            let explained = parsed(&desk.run_on(kubeconfig, &explain).exits(0));
            Some(explained["clusters"][0]["findings"][0].clone())
                .filter(|finding| finding["state"] == "stalled")
        });
        assert_eq!(
            (&finding["cause"], &finding["severity"]),
            (&fault["cause"], &fault["severity"]),
            "{distribution}"
        );
    }
}

#[test]
fn the_first_line_claims_only_what_was_checked() {
    let desk = desk_with_reports();
    let whole = desk.run("show upstream.json").exits(0);
    assert!(
        whole
            .stdout
            .starts_with("Nothing needs attention on Kubernetes v1.34.3\n")
    );
    assert_eq!(
        parsed(&desk.run("show upstream.json --format json"))["not_checked"],
        json!([])
    );

    let mut report = desk.json("upstream.json");
    let skip = |result: &mut Value| {
        *result = json!({ "id": result["id"], "request": result["request"], "outcome": "skipped", "message": "It needs --allow x." });
    };
    skip(&mut report["results"][0]);
    desk.write("partly.json", report.to_string());
    let partly = desk
        .run("show partly.json")
        .exits(0)
        .says("Not checked - 1 case skipped: It needs --allow x.");
    assert!(
        partly
            .stdout
            .lines()
            .next()
            .unwrap()
            .ends_with("(not everything was checked)")
    );
    let gap = parsed(&desk.run("show partly.json --format json"))["not_checked"][0].clone();
    assert_eq!(
        (&gap["what"], &gap["why"]),
        (&json!("1 case skipped"), &json!("It needs --allow x."))
    );

    // With nothing tested there is no evidence, and so no pass.
    report["results"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .for_each(skip);
    desk.write("none.json", report.to_string());
    let none = desk.run("show none.json").exits(3);
    assert!(
        none.stdout.starts_with("Needs attention"),
        "{}",
        none.stdout
    );
}

#[test]
fn json_is_printed_for_targets_that_cannot_be_reached() {
    let desk = Desk::new();
    let config = json!({
        "clusters": [{ "name": "c", "cluster": { "server": "https://127.0.0.1:1" } }],
        "users": [{ "name": "u", "user": { "token": "t0ken" } }],
        "contexts": (["a", "b"].map(|name| json!({ "name": name, "context": { "cluster": "c", "user": "u" } }))),
    });
    let kubeconfig = desk.write("config", config.to_string());
    let run = |flags: &str| desk.run_on(&kubeconfig, &format!("run --yes --format json {flags}"));
    let one = parsed(&run("--context a").exits(3));
    assert_eq!(
        (&one["status"], &one["not_checked"][0]["required"]),
        (&json!("unknown"), &json!(true))
    );
    let both = parsed(&run("--context a --context b").exits(3));
    let targets: Vec<_> = list(&both["clusters"])
        .iter()
        .map(|cluster| &cluster["target"])
        .collect();
    assert_eq!(targets, ["a", "b"]);
    run("--context a --report -")
        .exits(2)
        .complains("--format json prints to stdout");
}

#[test]
fn a_teams_words_change_no_verdict_but_its_weight_does() {
    let desk = desk_with_reports();
    // A vendor's signer is held to no rule, and yet may never hand out a CA.
    let mut report = desk.json("upstream.json");
    let results = report["results"].as_array_mut().unwrap();
    let issued = results
        .iter()
        .find(|result| result["id"] == USER)
        .unwrap()
        .clone();
    let vendors = results
        .iter_mut()
        .find(|result| result["id"] == "matrix/v1/eks-app-serving/client/user")
        .unwrap();
    vendors["outcome"] = json!("issued");
    vendors["certificate"] = issued["certificate"].clone();
    vendors["certificate"]["mismatches"] = json!(["ca"]);
    desk.write("ca.json", report.to_string());

    let cause = "[[cause.result]]\nid = \"ours\"\nwhen = { fact = \"mismatches\" }\ntitle = \"Ask the PKI team.\"\n";
    desk.write("words.toml", cause);
    desk.run("show ca.json")
        .exits(1)
        .says("issues certificates that are CAs");
    desk.run("show ca.json --cases words.toml")
        .exits(1)
        .says("Ask the PKI team.");
    desk.write("weighed.toml", format!("{cause}weight = \"information\""));
    desk.run("show ca.json --cases weighed.toml")
        .exits(0)
        .says("Ask the PKI team.");

    let cause = "[[cause.result]]\nid = \"no-vendors\"\nweight = \"fault\"\nwhen = { vendor = true, seen = \"issued\" }\ntitle = \"t\"\n";
    desk.write("strict.toml", cause);
    let strict = parsed(
        &desk
            .run("show eks.json --cases strict.toml --format json")
            .exits(1),
    );
    let is_ours = |finding: &&Value| finding["cause"] == "no-vendors";
    assert_eq!(
        list(&strict["findings"]).iter().find(is_ours).unwrap()["severity"],
        "fault"
    );
}

#[test]
fn a_misspelt_value_or_placeholder_is_refused() {
    let desk = desk_with_reports();
    let show = |lines: &str| {
        desk.write("c.toml", format!("\n[[cause.result]]\nid = \"a\"\n{lines}"));
        desk.run("show microshift.json --cases c.toml")
    };
    for (lines, complaint) in [
        (
            "when.fact = \"lifetim\"\ntitle = \"t\"",
            "the fact `fact` is never `lifetim`; the nearest is `lifetime`",
        ),
        (
            "when.direction = [\"longer\", \"shortr\"]\ntitle = \"t\"",
            "the nearest is `shorter`",
        ),
        (
            "when.seen = \"isued\"\ntitle = \"t\"",
            "the nearest is `issued`",
        ),
        (
            "when.vendor = \"yes\"\ntitle = \"t\"",
            "the fact `vendor` is never `yes`",
        ),
        ("when.lifetime = \"30d\"\ntitle = \"t\"", "it looks like"),
        (
            "when.mismatch_kinds = \"*[publickey]*\"\ntitle = \"t\"",
            "the nearest is `public-key`",
        ),
        (
            "title = [{ when.outcome = \"staled\", text = \"t\" }]",
            "the nearest is `stalled`",
        ),
        (
            "title = \"{Signer}\"",
            "unknown placeholder `Signer`; the nearest is `signer`",
        ),
        (
            "title = \"t\"\nfix = \"{lifetime2}\"",
            "the nearest is `lifetime`",
        ),
        ("title = \"{close_path}\"", "unknown fact `by_rbac`"),
    ] {
        show(lines)
            .exits(2)
            .complains("c.toml:2:1:")
            .complains(complaint);
    }
    show("title = \"t\"\n[phrases]\nown_ca = \"{singer}\"")
        .exits(2)
        .complains("unknown fact `singer`");
    let rule = "[[rule]]\nreason = \"r\"\nexpect.outcome = \"issued\"\nfix = [{ when.purpose = \"server\", text = \"f\" }]";
    show(&format!("title = \"t\"\n{rule}"))
        .exits(2)
        .complains("the nearest is `serving`");
    show("when = { fact = \"lifetime\", lifetime = \"3* d\" }\ntitle = \"{lifetime} ${SIGNER} {{Signer}} {.key}\"")
        .exits(1)
        .says("30 d ${SIGNER} {{Signer}} {.key}");
}

#[test]
fn causes_that_were_written_for_the_first_release_still_work() {
    let desk = desk_with_reports();
    desk.write(
        "old.toml",
        std::fs::read(project("tests/fixtures/schema-1/causes.toml")).unwrap(),
    );
    let plain = desk.run("show eks.json").exits(1);
    let with_them = desk.run("show eks.json --cases old.toml").exits(1);
    assert_eq!(
        with_them.stdout.replace(" --cases old.toml", ""),
        plain.stdout
    );

    let note = "[[cause.profile]]\nid = \"old\"\nweight = \"fault\"\nwhen.mismatch_kinds = \"*[usages-dropped]*\"\ntitle = \"Bracketed.\"";
    let mut report: Value = serde_json::from_slice(
        &std::fs::read(project("reports/controllers/cert-manager-ca.json")).unwrap(),
    )
    .unwrap();
    let results = report["results"].as_array_mut().unwrap();
    let issued = results
        .iter_mut()
        .find(|result| result["outcome"] == "issued")
        .unwrap();
    issued["certificate"]["mismatches"] = json!(["sans-added", "usages-dropped"]);
    desk.write("signer.json", report.to_string());
    desk.write("set.toml", note);
    desk.run("show signer.json --cases set.toml")
        .exits(1)
        .says("Bracketed.");
}

#[test]
fn a_released_id_is_in_the_reference_or_in_the_changelog() {
    let reference = Desk::new().run("causes").exits(0).stdout;
    let changelog = std::fs::read_to_string(project("CHANGELOG.md")).unwrap();
    let released = include_str!("../fixtures/released-causes.txt").lines();
    let lost: Vec<_> = released
        .filter(|id| {
            !reference.contains(&format!("### {id}\n")) && !changelog.contains(&format!("`{id}`"))
        })
        .collect();
    assert_eq!(lost, [""; 0]);
}
