//! Nothing secret or private leaves a run, and a server's words cannot steer a terminal.

use std::path::PathBuf;

use serde_json::json;

use crate::stage::{
    Call, FAILS, Fault, Proxy, REJECTED, STALLS, TOKEN, outcomes, reply, run_of, shared,
    write_kubeconfig,
};
use crate::support::{Desk, Ran, USER, result};

/// Retitles the window, clears the screen in two spellings, and reverses the text.
const STEERING: &str = "\x1b]0;title\x07\x1b[2J\u{9b}2J\u{202e}\r";
/// A plugin's stderr must reach the user's terminal, and no file that csrprobe writes.
const DEVICE_CODE: &str = "enter-the-code-ABCD";

#[test]
fn a_server_that_echoes_everything_gets_nothing_into_any_output() {
    let (proxy, desk) = (Proxy::start(shared(), echo_everywhere), Desk::new());
    let answer = json!({
        "apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential",
        "status": { "token": TOKEN },
    });
    let kubeconfig = with_plugin(
        &desk,
        &proxy,
        &format!("echo {DEVICE_CODE} >&2; echo '{answer}'"),
    );
    let arguments = run_of(&[USER, FAILS, REJECTED, STALLS]) + " --stall-after 2s --junit j.xml";
    let ran = desk.run_on(&kubeconfig, &arguments).exits(3);

    let report = desk.json("r.json");
    assert_eq!(
        outcomes(&report),
        ["issued", "rejected", "error", "stalled"]
    );
    let echoed = [
        &report["cluster"]["version"],
        &report["cluster"]["simulation"],
        &result(&report, USER)["login_message"],
        &result(&report, FAILS)["message"],
        &result(&report, REJECTED)["message"],
    ];
    assert!(
        echoed
            .iter()
            .all(|words| words.as_str().unwrap().contains("{secret}")),
        "{echoed:?}"
    );
    assert_clean(&ran);
    for file in ["r.json", "j.xml"].map(|name| desk.read(name)) {
        assert_harmless(&file);
        for private in [
            DEVICE_CODE,
            "127.0.0.1",
            "acme-production",
            "jane.doe",
            "\\u001b",
        ] {
            assert!(!file.contains(private), "{private} is in:\n{file}");
        }
    }
}

#[test]
fn nor_does_one_that_turns_us_away() {
    let as_page: fn(&Call) -> Fault = |call| Fault::Reply(reply(403, format!("<p>{}", echo(call))));
    for rule in [as_page, |call| Fault::status(401, &echo(call))] {
        let (proxy, desk) = (Proxy::start(shared(), rule), Desk::new());
        for command in ["run --yes", "cleanup --yes"] {
            assert_clean(
                &desk
                    .run_on(proxy.kubeconfig(), command)
                    .exits(3)
                    .complains("{secret}"),
            );
        }
    }
}

#[test]
fn nor_does_a_plugin_that_fails_or_a_kubeconfig_that_is_broken() {
    let (proxy, desk) = (Proxy::start(shared(), |_| Fault::None), Desk::new());
    for ending in ["exit 1", "exit 0"] {
        let script = format!("echo '{{\"status\": {TOKEN}'; echo {DEVICE_CODE} >&2; {ending}");
        let ran = desk.run_on(&with_plugin(&desk, &proxy, &script), "run --yes");
        assert_clean(
            &ran.exits(3)
                .complains("credential plugin")
                .complains(DEVICE_CODE),
        );
    }
    let broken = desk.write(
        "broken",
        format!("users:\n- name: u\n  user: {{token: {TOKEN}]\n"),
    );
    assert_clean(&desk.run_on(&broken, "run --yes").exits(2));
}

/// Makes the server repeat secrets in every message that a run records.
fn echo_everywhere(call: &Call) -> Fault {
    let (words, signer) = (echo(call), call.json()["spec"]["signerName"].clone());
    let usages = call.json()["spec"]["usages"].to_string();
    match call.path.rsplit('/').next().unwrap() {
        "version" => Fault::Edit(Box::new(|version| {
            version["gitVersion"] = json!(format!("v1.34.3-{TOKEN}{STEERING}"));
        })),
        "csrprobe-simulation" => Fault::Reply(reply(
            200,
            json!({ "data": { "name": format!("{TOKEN}{STEERING}") } }),
        )),
        "selfsubjectreviews" if call.certified.is_some() => Fault::status(401, &words),
        "selfsubjectreviews" => Fault::Edit(Box::new(|review| {
            review["status"]["userInfo"]["username"] = json!("jane.doe");
        })),
        _ if call.is_create() && signer.is_null() => {
            Fault::Reply(reply(400, format!("<p>{words}")))
        }
        _ if call.is_create() && usages.contains("server auth") => Fault::status(
            422,
            &format!("CertificateSigningRequest \"a\" is invalid: {words}"),
        ),
        _ => Fault::None,
    }
}

/// The token as it was sent, escaped and cut short, and what else a server may know.
fn echo(call: &Call) -> String {
    let host = call.headers["host"].to_str().unwrap();
    let (escaped, cut) = (TOKEN.replace('+', "%2B"), &TOKEN[..24]);
    format!(
        "{STEERING} {TOKEN} {escaped} {cut}... from jane.doe of team-jane.doe_dev to {host} as acme-production"
    )
}

fn with_plugin(desk: &Desk, proxy: &Proxy, script: &str) -> PathBuf {
    let user = json!({ "exec": {
        "apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "Never",
        "command": "/bin/sh", "args": ["-c", script],
    }});
    write_kubeconfig(&desk.path("kubeconfig"), shared(), &proxy.server.url, &user);
    desk.path("kubeconfig")
}

#[track_caller]
fn assert_clean(ran: &Ran) {
    assert_harmless(&ran.stdout);
    assert_harmless(&ran.stderr);
}

#[track_caller]
fn assert_harmless(text: &str) {
    for secret in [&TOKEN[..8], &TOKEN[TOKEN.len() - 8..], "PRIVATE KEY"] {
        assert!(!text.contains(secret), "{secret} is in:\n{text}");
    }
    let steers = |c: char| (c.is_control() && c != '\n') || c == '\u{202e}';
    assert!(!text.contains(steers), "{text:?}");
}
