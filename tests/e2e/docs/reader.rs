//! What a reader of the guides has: a clone, a terminal, and clusters with some trouble in them.

use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use regex::Regex;
use serde_json::{Value, json};

use super::page::{Page, Step};
use crate::approver::controller::decide;
use crate::signer::controllers::{
    Authority, POD_GATES, authority, sign_pods, sign_requests, while_running,
};
use crate::stage::terminal;
use crate::stand_in::{CSRPROBE, project, script};
use crate::support::{Audit, Desk, REQUESTS, Ran, plane, unwrapped};
use crate::who_can::scene::{CLIENT, SERVING, Scene};

/// The files of a clone that the pages name. The other reports would only take time to read.
const CLONE: [&str; 6] = [
    "reports/upstream/1.21.json",
    "reports/upstream/1.22.json",
    "reports/k3s",
    "reports/microshift",
    "tests/fixtures/manifests/webhook-as-node.yaml",
    "tests/fixtures/manifests/webhook-v1beta1.yaml",
];

/// Waiting out the default deadline would take most of the test's time.
const SOONER: &str = r#"case "$*" in *--local*) ;;
  run\ * | signer\ * | approver\ *) set -- "$@" --stall-after 3s ;;
esac"#;

/// One real control plane, which is both the contexts `staging` and `prod`.
pub struct Clusters {
    scene: Scene,
    kubeconfig: PathBuf,
    authority: Authority,
    audit_log: String,
    _audit: Audit,
}

impl Clusters {
    pub fn start() -> Self {
        let [gates, versions] = POD_GATES;
        let (audit, cluster) = Audit::start(plane().apiserver_arg(gates).apiserver_arg(versions));
        let scene = Scene::new(cluster);

        // The two requests of the guide for on call.
        scene.node("a", &["192.0.2.1"]);
        let node = "system:node:a system:nodes";
        scene.file(node, "csr-8b2xk", SERVING, "system:node:a 192.0.2.1");
        scene.grant("file", &["create csr"], &["mallory"]);
        scene.bind("admins", "cluster-admin", &["@kubeadm:cluster-admins"]);
        let wish = "mallory O=kubeadm:cluster-admins";
        scene.file("mallory", "access", CLIENT, wish);

        let text = std::fs::read_to_string(scene.cluster.kubeconfig()).unwrap();
        let mut config: Value = serde_saphyr::from_str(&text).unwrap();
        let context = config["contexts"][0]["context"].take();
        let named = |name| json!({"name": name, "context": context});
        config["contexts"] = json!([named("staging"), named("prod")]);
        config["current-context"] = json!("staging");
        let program = format!("{SOONER}\nexec '{CSRPROBE}' \"$@\"");
        script(&scene.desk, "bin/csrprobe", &program);
        Self {
            kubeconfig: scene.desk.write("kubeconfig", config.to_string()),
            authority: authority(),
            audit_log: audit.log(),
            _audit: audit,
            scene,
        }
    }

    /// Runs a sound signer, pod signer and approver during `work`.
    pub fn with_controllers(&self, work: impl FnOnce()) {
        let api = &self.scene.admin;
        let serving = format!("{REQUESTS}?fieldSelector=spec.signerName={SERVING}");
        let pass = || {
            sign_requests(api, &self.authority);
            sign_pods(api, &self.authority);
            for request in api.list(&serving) {
                decide(api, request, "correct");
            }
        };
        while_running(pass, work);
    }

    /// Does all that the page says, in a new folder.
    pub fn follow(&self, page: &Page) {
        assert!(page.has_steps(), "{} has no commands", page.name);
        let desk = Desk::new();
        for name in CLONE {
            std::fs::create_dir_all(desk.path(name).parent().unwrap()).unwrap();
            symlink(project(name), desk.path(name)).unwrap();
        }
        let manifest = std::fs::read(project("tests/fixtures/manifests/user.yaml")).unwrap();
        desk.write("deploy/user.yaml", manifest);
        desk.write("audit.log", &self.audit_log);
        desk.write("ca.crt", self.authority.pem());
        for step in &page.steps {
            let ran = self.run(&desk, step);
            let is_shown = |shown: &String| is_excerpt(shown, &ran.stdout);
            assert!(
                ran.code == Some(step.exits) && step.prints.as_ref().is_none_or(is_shown),
                "{}: {}\nIt should exit {} and print:\n{}\nIt gave {:?}:\n{}\n{}",
                page.name,
                step.command,
                step.exits,
                step.prints.as_deref().unwrap_or("..."),
                ran.code,
                ran.stdout,
                ran.stderr
            );
        }
    }

    /// The reader agrees to whatever is asked.
    fn run(&self, desk: &Desk, step: &Step) -> Ran {
        let (mut keyboard, input) = terminal();
        keyboard.write_all(b"y\n").unwrap();
        let (bin, path) = (self.scene.desk.path("bin"), std::env::var("PATH").unwrap());
        // Without a version, `--local` would take the newest, whose output the pages cannot know.
        let unpinned = Regex::new(r"--local( +[-#]|$)").unwrap();
        let command = unpinned.replace(&step.command, "--local 1.34$1");
        let output = Command::new("bash")
            .args(["-e", "-o", "pipefail", "-c", &command])
            .current_dir(desk.path(""))
            .env("PATH", format!("{}:{path}", bin.display()))
            .env("KUBECONFIG", &self.kubeconfig)
            .env("KUBECACHEDIR", self.scene.desk.path("kubectl"))
            .stdin(input)
            .output();
        output.unwrap().into()
    }
}

/// Whether `shown` is the `real` output, but for `...`, line breaks, ages and patch versions.
fn is_excerpt(shown: &str, real: &str) -> bool {
    let varying = Regex::new(r"\(for \d+ (s|min)\)|(v1\.\d+)\.\d+").unwrap();
    let steady = |text| varying.replace_all(&unwrapped(text), "$2").into_owned();
    let pieces: Vec<_> = steady(shown)
        .split("...")
        .map(|piece| regex::escape(piece.trim()))
        .collect();
    let whole = Regex::new(&format!("^{}$", pieces.join(".*"))).unwrap();
    whole.is_match(&steady(real))
}

#[test]
fn an_excerpt_leaves_text_out_only_where_it_says_so() {
    let real = "on v1.34.9 (for 2 s)\n  one two\n  three\n";
    assert!(is_excerpt("on v1.34.3 (for 4 min)\none ...\n", real));
    assert!(is_excerpt("...\ntwo three", real));
    assert!(!is_excerpt("on v1.33.9 ...", real));
    assert!(!is_excerpt("... one three", real));
    assert!(!is_excerpt("... one two", real));
}
