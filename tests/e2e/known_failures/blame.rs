//! Faults that look like one of the known failures, and are somebody else's.

use serde_json::{Value, json};

use crate::stage::{
    Clients, Fault, Proxy, run_of, shared, side_by_side, user_cases, while_signing,
};
use crate::support::{Api, Desk, Ran, USER, eventually, plane, result};

#[track_caller]
fn spares_the_ca(ran: &Ran) {
    for blame in ["--client-ca-file", "does not trust", "terminates TLS"] {
        assert!(!ran.stdout.contains(blame), "{}", ran.stdout);
    }
}

#[test]
fn a_certificate_with_wrong_dates_is_the_signers_fault_whoever_that_is() {
    let builder = plane().controller_manager_arg("--controllers=root-ca-cert-publisher");
    let cluster = builder.start().unwrap();
    let starts = |name: &str| match name.split('-').next() {
        Some("old") => -7200,
        Some("early") => 3600,
        Some("soon") => 4,
        _ => -300,
    };
    let finds = |name: &str, mismatches: &[&str], words: &str| {
        for signer in ["kube-apiserver-client", "own"] {
            let desk = Desk::new();
            let arguments = user_cases(&desk, &[name]);
            let cases = desk
                .read("cases.toml")
                .replace("kube-apiserver-client", signer);
            desk.write(
                "cases.toml",
                format!("[signers]\nown = 'example.com/own'\n{cases}"),
            );
            let ran = desk.run_on(cluster.kubeconfig(), &arguments);
            let ran = ran.exits((!mismatches.is_empty()).into()).says(words);
            spares_the_ca(&ran);
            if mismatches.is_empty() && signer != "own" {
                ran.says("returns more than one certificate");
            }
            let certificate = &desk.json("r.json")["results"][0]["certificate"];
            assert_eq!(certificate["mismatches"], json!(mismatches));
            assert_eq!(certificate["chains_to"]["client-ca"], true);
            assert_eq!(certificate["intermediates"], 1);
        }
    };
    while_signing(&cluster, starts, || {
        side_by_side(&[
            &|| finds("old", &["expired"], "have already expired"),
            &|| finds("early", &["not-yet-valid"], "are not valid yet"),
            &|| finds("soon", &[], "Nothing needs attention"),
        ]);
    });
}

/// A preloaded library moves the clock of that one process.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[test]
fn our_own_clock_is_nobodys_fault() {
    const FAST: &str = "
        #include <sys/syscall.h>
        #include <time.h>
        #include <unistd.h>
        int clock_gettime(clockid_t clock, struct timespec *time) {
            int failed = syscall(SYS_clock_gettime, clock, time);
            if (clock == CLOCK_REALTIME) time->tv_sec += 11 * 60;
            return failed;
        }";
    let (desk, before) = (Desk::new(), jiff::Timestamp::now());
    let mut compile = std::process::Command::new("cc");
    compile
        .args(["-shared", "-fPIC", "-o"])
        .arg(desk.path("fast.so"))
        .arg(desk.write("fast.c", FAST));
    assert!(compile.status().unwrap().success());
    let run = |arguments: &str| {
        let mut command = desk.command(arguments);
        command
            .arg("--kubeconfig")
            .arg(shared().kubeconfig())
            .env("LD_PRELOAD", desk.path("fast.so"));
        Ran::from(command.output().unwrap()).exits(0)
    };
    let serving = "matrix/v1/kubelet-serving/server-ds-ke/node-sans";
    run(&run_of(&[USER, serving]));
    let report = desk.json("r.json");
    let started: jiff::Timestamp = report["run"]["started"].as_str().unwrap().parse().unwrap();
    assert!(
        started.duration_since(before).as_mins() >= 10,
        "the clock was not moved"
    );
    assert_eq!(result(&report, serving)["certificate"]["handshake"], true);
    assert_eq!(result(&report, USER)["login"], "accepted");

    let mut young = crate::stage::other_request("young");
    young["metadata"]["labels"] =
        json!({ "app.kubernetes.io/managed-by": "csrprobe", "csrprobe/run": "young" });
    Api::new(shared().kubeconfig()).post(crate::support::REQUESTS, &young);
    run("cleanup --yes --run young --older-than 10m").says("kept");
    run("cleanup --yes --run young").says("Deleted 1 of 1");
}

#[test]
fn an_endpoint_without_ed25519_is_never_sent_the_certificate() {
    let proxy = Proxy::taking(Clients::WithoutEd25519, shared(), |_| Fault::None);
    let (desk, ed25519) = (Desk::new(), "keys/v1/ed25519");
    let ran = desk.run_on(proxy.kubeconfig(), &run_of(&[USER, ed25519]));
    spares_the_ca(&ran.exits(1).says("ed25519 keys are issued, but never sent"));
    let report = desk.json("r.json");
    assert_eq!(result(&report, USER)["login"], "accepted");
    assert_eq!(result(&report, ed25519)["login"], "not-received");
    assert_eq!(
        result(&report, ed25519)["login_failure"],
        "no-signature-scheme"
    );
}

#[test]
fn an_alert_for_a_certificate_of_the_client_ca_comes_from_a_proxy() {
    let (proxy, desk) = (
        Proxy::taking(Clients::OfAnotherCa, shared(), |_| Fault::None),
        Desk::new(),
    );
    let ran = desk.run_on(proxy.kubeconfig(), &run_of(&[USER]));
    spares_the_ca(
        &ran.exits(1)
            .says("something in front of the API server")
            .says("UnknownCA"),
    );
    let report = desk.json("r.json");
    assert_eq!(result(&report, USER)["login_failure"], "tls-alert");
    assert_eq!(
        result(&report, USER)["certificate"]["chains_to"]["client-ca"],
        true
    );
}

#[test]
fn a_401_for_a_certificate_of_the_client_ca_names_no_culprit() {
    let proxy = Proxy::start(shared(), |call| match call.certified {
        Some(_) => Fault::status(401, "Unauthorized"),
        None => Fault::None,
    });
    let ran = Desk::new().run_on(proxy.kubeconfig(), &run_of(&[USER]));
    spares_the_ca(
        &ran.exits(1)
            .says("though they chain to the API server's client CA"),
    );
}

#[test]
fn a_controller_manager_whose_service_account_is_unbound_is_named() {
    let builder = plane().controller_manager_arg("--use-service-account-credentials=true");
    let cluster = builder.start().unwrap();
    let api = Api::new(cluster.kubeconfig());
    let binding = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/system:controller:certificate-controller";
    api.call("DELETE", binding, &Value::Null).unwrap();
    let (ran, rights) = idle(&cluster);
    ran.says("Restore the ClusterRole and the ClusterRoleBinding system:controller:certificate-controller");
    assert_eq!(
        rights,
        json!({ "service_account": true, "may_approve": false, "may_sign": false })
    );
}

/// The cluster's own controller manager is frozen, and a second one runs as its bare user.
#[cfg(target_os = "linux")]
#[test]
fn a_controller_manager_that_runs_as_its_own_user_is_named() {
    let (cluster, desk) = (plane().start().unwrap(), Desk::new());
    cluster.pause_signer().unwrap();
    let of_cluster = format!(
        "--kubeconfig={}/controller-manager.kubeconfig",
        cluster.dir().display()
    );
    let (program, line) = eventually(|| {
        std::fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .find_map(|entry| {
                let line = std::fs::read_to_string(entry.path().join("cmdline")).ok()?;
                let program = entry.path().join("exe").read_link().ok()?;
                (line.contains(&of_cluster) && program.ends_with("kube-controller-manager"))
                    .then_some((program, line))
            })
    });
    let admin = std::fs::read_to_string(cluster.kubeconfig()).unwrap();
    let as_user = admin.replace(
        "\n  user:\n",
        "\n  user:\n    as: system:kube-controller-manager\n",
    );
    let mut command = std::process::Command::new(program);
    command
        .args(line.split_terminator('\0').skip(1))
        .arg("--kubeconfig")
        .arg(desk.write("kubeconfig", as_user));
    let _second = crate::stage::Running::start(&desk, command.env_clear());
    eventually(|| desk.read("stderr").find("csrapproving"));

    let (ran, rights) = idle(&cluster);
    ran.says("--use-service-account-credentials");
    assert_eq!(
        rights,
        json!({ "service_account": false, "may_approve": false, "may_sign": false })
    );
    assert!(desk.read("stderr").contains("forbidden"), "it never tried");
}

/// Runs where the controller manager gets nothing done, and returns its rights too.
fn idle(cluster: &csrprobe::harness::LocalCluster) -> (Ran, Value) {
    let desk = Desk::new();
    let arguments =
        run_of(&[USER, "bootstrap/v1/join"]) + " --allow impersonation --stall-after 2s";
    let ran = desk
        .run_on(cluster.kubeconfig(), &arguments)
        .exits(1)
        .says("Nothing is approved");
    for blame in ["this cluster approves", "--cluster-signing-key-file"] {
        assert!(
            !crate::support::unwrapped(&ran.stdout).contains(blame),
            "{}",
            ran.stdout
        );
    }
    (
        ran,
        desk.json("r.json")["cluster"]["controller_manager"].take(),
    )
}
