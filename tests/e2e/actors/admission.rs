//! Admission that refuses, hangs, or changes what we sent.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::stage::{
    Call, Server, assert_nothing_left, other_request, outcomes, reply, requests_of, run_id, shared,
    user_cases,
};
use crate::support::{Api, Desk, REQUESTS, eventually, result};

const ADMISSION: &str = "/apis/admissionregistration.k8s.io/v1";

#[test]
fn admission_that_refuses_is_rejected_and_admission_that_is_down_is_an_error() {
    let (desk, api) = (Desk::new(), Api::new(shared().kubeconfig()));
    let webhook = Server::start(shared(), |call| async move {
        Some(answer(&call, verdict(&call)))
    });
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    add_webhook(&api, "validating", "hook", &webhook.url);
    add_webhook(
        &api,
        "validating",
        "down",
        &format!("https://{}", closed.local_addr().unwrap()),
    );
    add_policy(&api, "policy-422", "Invalid");
    add_policy(&api, "policy-403", "Forbidden");

    let expected = [
        ("down", "error", "failed calling webhook"),
        ("hook-400", "rejected", "denied the request"),
        ("hook-403", "rejected", "denied the request"),
        ("hook-406", "rejected", "denied the request"),
        ("hook-422", "rejected", "denied the request"),
        ("hook-500", "error", "denied the request"),
        ("hook-approval", "error", "cannot approve it"),
        ("policy-403", "rejected", "ValidatingAdmissionPolicy"),
        ("policy-422", "rejected", "ValidatingAdmissionPolicy"),
    ];
    let cases = user_cases(&desk, &expected.map(|(name, ..)| name));
    for name in ["down-x", "hook-400-x", "policy-403-x", "policy-422-x"] {
        eventually(|| dry_run(&api, name).err());
    }

    let ran = desk.run_on(shared().kubeconfig(), &cases);
    assert_nothing_left(shared(), &ran.exits(3));
    let report = desk.json("r.json");
    for (name, outcome, words) in expected {
        let result = result(&report, &format!("own/{name}"));
        assert_eq!(result["outcome"], outcome, "{result}");
        assert!(
            result["message"].as_str().unwrap().contains(words),
            "{result}"
        );
    }
    for private in ["127.0.0.1", "csrprobe-admin"] {
        assert!(!desk.read("r.json").contains(private), "{report}");
    }
}

#[test]
fn a_webhook_that_hangs_for_20_s_and_fails_open_is_waited_for() {
    let (desk, api) = (Desk::new(), Api::new(shared().kubeconfig()));
    let hung = Arc::new(AtomicUsize::new(0));
    let counted = hung.clone();
    let webhook = Server::start(shared(), move |call| {
        let request = &call.json()["request"];
        let hangs = request["operation"] == "CREATE" && request["dryRun"] == false;
        counted.fetch_add(hangs.into(), Relaxed);
        async move {
            if hangs {
                std::future::pending::<()>().await;
            }
            let denies = call.json()["request"]["dryRun"] == true;
            Some(answer(&call, json!({ "allowed": !denies })))
        }
    });
    add_webhook(&api, "validating", "slow", &webhook.url);
    eventually(|| dry_run(&api, "slow-x").err());

    let ran = desk.run_on(shared().kubeconfig(), &user_cases(&desk, &["slow"]));
    assert_nothing_left(shared(), &ran.exits(0));
    assert_eq!(outcomes(&desk.json("r.json")), ["issued"]);
    assert_eq!(hung.load(Relaxed), 1, "the create is sent once");
}

#[test]
fn a_request_that_a_webhook_has_changed_is_never_approved() {
    let (desk, api) = (Desk::new(), Api::new(shared().kubeconfig()));
    let changes = [
        ("swap-dropped", "expirationSeconds", Value::Null),
        ("swap-expiration", "expirationSeconds", json!(31_536_000)),
        (
            "swap-request",
            "request",
            other_request("")["spec"]["request"].take(),
        ),
        (
            "swap-signer",
            "signerName",
            json!("kubernetes.io/kubelet-serving"),
        ),
        (
            "swap-usages",
            "usages",
            json!(["client auth", "server auth"]),
        ),
    ];
    let approvals = Arc::new(AtomicUsize::new(0));
    let (counted, to_apply) = (approvals.clone(), changes.clone());
    let webhook = patching(move |request| {
        counted.fetch_add((request["subResource"] == "approval").into(), Relaxed);
        let name = request["name"].as_str().unwrap();
        let (_, field, value) = to_apply
            .iter()
            .find(|change| name.starts_with(change.0))
            .unwrap();
        json!({ "op": "add", "path": format!("/spec/{field}"), "value": value })
    });
    add_webhook(&api, "mutating", "swap", &webhook.url);
    eventually(|| dry_run(&api, "swap-expiration-x").ok()?["spec"]["expirationSeconds"].as_u64());

    let ran = desk.run_on(
        shared().kubeconfig(),
        &user_cases(&desk, &changes.clone().map(|change| change.0)),
    );
    assert_nothing_left(shared(), &ran.exits(3).says("mutating webhook"));
    assert_eq!(approvals.load(Relaxed), 0);
    let report = desk.json("r.json");
    assert_eq!(outcomes(&report), ["error"; 5]);
    for (name, field, _) in changes {
        let message = result(&report, &format!("own/{name}"))["message"].to_string();
        assert!(
            message.contains(&format!("another spec.{field} ")),
            "{message}"
        );
    }
}

#[test]
fn what_a_finalizer_holds_is_not_called_deleted() {
    let (desk, api) = (Desk::new(), Api::new(shared().kubeconfig()));
    let webhook = patching(|request| {
        let path = match request["operation"] == "CREATE" {
            true => "/metadata/finalizers",
            false => "/metadata/ignored",
        };
        json!({ "op": "add", "path": path, "value": ["example.com/archive"] })
    });
    add_webhook(&api, "mutating", "held", &webhook.url);
    eventually(|| {
        dry_run(&api, "held-x").ok()?["metadata"]
            .get("finalizers")
            .cloned()
    });

    let on = |arguments: &str| desk.run_on(shared().kubeconfig(), arguments);
    let ran = on(&user_cases(&desk, &["held"]))
        .exits(3)
        .complains("finalizer example.com/archive");
    let (run, report) = (run_id(&ran.stderr).unwrap(), desk.json("r.json"));
    assert_eq!(outcomes(&report), ["issued"]);
    assert_eq!(report["run"]["left_behind"], 1);
    assert_eq!(report["run"]["finalizers"], json!(["example.com/archive"]));
    let cleanup = format!("cleanup --yes --run {run}");
    on(&cleanup)
        .exits(3)
        .says("Deleted 0 of 1")
        .complains("finalizer example.com/archive");

    let mut held = requests_of(&api, &run).remove(0);
    held["metadata"]["finalizers"].take();
    let path = format!("{REQUESTS}/{}", held["metadata"]["name"].as_str().unwrap());
    api.call("PUT", &path, &held).unwrap();
    on(&cleanup).exits(0).says("nothing is left behind");
}

fn dry_run(api: &Api, name: &str) -> Result<Value, String> {
    api.call(
        "POST",
        &format!("{REQUESTS}?dryRun=All"),
        &other_request(name),
    )
}

/// A webhook that answers each admission request with one patch operation.
fn patching(operation: impl Fn(&Value) -> Value + Clone + Send + Sync + 'static) -> Server {
    Server::start(shared(), move |call| {
        let patch = BASE64_STANDARD.encode(json!([operation(&call.json()["request"])]).to_string());
        let response = json!({ "allowed": true, "patchType": "JSONPatch", "patch": patch });
        std::future::ready(Some(answer(&call, response)))
    })
}

fn answer(call: &Call, mut response: Value) -> http::Response<kube::client::Body> {
    response["uid"] = call.json()["request"]["uid"].take();
    let review = json!({ "apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response });
    reply(200, review)
}

/// Refuses `hook-<code>-*` with that code, in words like the authorizer's, and any approval.
fn verdict(call: &Call) -> Value {
    let request = &call.json()["request"];
    let code = request["name"]
        .as_str()
        .unwrap()
        .split('-')
        .nth(1)
        .unwrap()
        .parse::<u16>()
        .ok();
    let code = code.or((request["subResource"] == "approval").then_some(403));
    let message = format!("User {} cannot have this", request["userInfo"]["username"]);
    json!({ "allowed": code.is_none(), "status": { "code": code, "message": message } })
}

/// Like the policy below, it touches only requests whose names start with its own. One called
/// `slow` fails open.
fn add_webhook(api: &Api, kind: &str, name: &str, url: &str) {
    let authority = std::fs::read(shared().dir().join("ca.crt")).unwrap();
    let configuration = json!({ "metadata": { "name": name }, "webhooks": [{
        "name": format!("{name}.example.com"),
        "clientConfig": { "url": url, "caBundle": BASE64_STANDARD.encode(authority) },
        "rules": rules(),
        "matchConditions": [{ "name": "own", "expression": is_named(name) }],
        "failurePolicy": if name == "slow" { "Ignore" } else { "Fail" },
        "timeoutSeconds": 20,
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }]});
    api.post(
        &format!("{ADMISSION}/{kind}webhookconfigurations"),
        &configuration,
    );
}

fn add_policy(api: &Api, name: &str, reason: &str) {
    let policy = json!({ "metadata": { "name": name }, "spec": {
        "matchConstraints": { "resourceRules": rules() },
        "validations": [{ "expression": format!("!{}", is_named(name)), "reason": reason }],
    }});
    api.post(&format!("{ADMISSION}/validatingadmissionpolicies"), &policy);
    let binding = json!({
        "metadata": { "name": name }, "spec": { "policyName": name, "validationActions": ["Deny"] },
    });
    api.post(
        &format!("{ADMISSION}/validatingadmissionpolicybindings"),
        &binding,
    );
}

fn is_named(prefix: &str) -> String {
    format!("object.metadata.name.startsWith('{prefix}-')")
}

fn rules() -> Value {
    json!([{
        "apiGroups": ["certificates.k8s.io"], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"],
        "resources": ["certificatesigningrequests", "certificatesigningrequests/approval"],
    }])
}
