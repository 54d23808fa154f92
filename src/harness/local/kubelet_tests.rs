//! A real kubelet as witness that the `bootstrap/` cases ask for what a kubelet asks for.

use std::fs;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::LocalCluster;
use crate::cluster::csr::Csr;
use crate::cluster::request::State;
use crate::harness::process::{Folder, Group};
use crate::harness::test_support::{Client, eventually, plane};
use crate::model::{Api, Approval, Request, Requester};
use crate::pki;
use crate::suite::{Catalog, Selection};

const NODE: &str = "witness";
const TOKEN_ID: &str = "abcdef";
const TOKEN_SECRET: &str = "0123456789abcdef";
const NOBODY: u32 = 65_534;

/// Kubelets before 1.27 also ask for key encipherment, as `bootstrap/v1/join` does.
const CASE: &str = "bootstrap/v1/join-without-ke";

#[tokio::test]
#[ignore = "needs kubelet"]
async fn a_real_kubelet_asks_as_the_bootstrap_case_does() {
    let program = which::which("kubelet").expect("kubelet 1.27 or later on PATH");
    let cluster = plane().start().unwrap();
    let admin = Client::admin(&cluster);
    create_token(&admin).await;

    let folder = Folder::new().unwrap();
    let group = Group::new().unwrap();
    let mut command = kubelet(&program, &cluster, &folder);
    let kubelet = group
        .spawn(&mut command, &folder.path().join("kubelet.log"))
        .unwrap();
    let kubelet = Mutex::new(kubelet);
    let name = eventually(async || {
        // It ends by itself once it has its certificate, for want of a container runtime.
        let running = kubelet.lock().unwrap().check_running();
        let name = admin.request_names().await.pop();
        name.or_else(|| {
            running
                .map(|()| None)
                .unwrap_or_else(|error| panic!("{error}"))
        })
    })
    .await;
    let stored = admin.answer(&name).await;
    let csr: Csr = serde_json::from_value(stored.clone()).unwrap();
    assert_eq!(csr.state(), State::Issued);
    assert_eq!(stored["status"]["conditions"][0]["reason"], "AutoApproved");
    assert_eq!(csr.username(), format!("system:bootstrap:{TOKEN_ID}"));

    let (mut real, pkcs10) = csr.shape(Api::V1);
    pki::read_request(pkcs10, &mut real);
    let selection = Selection {
        only: vec![CASE.into()],
        ..Selection::default()
    };
    let ours = Catalog::built_in()
        .select(&selection)
        .unwrap()
        .remove(0)
        .request;
    assert_eq!(real.common_name, format!("system:node:{NODE}"));
    assert!(ours.common_name.starts_with("system:node:"), "{ours:?}");

    // Only the names differ, and the short lifetime that makes our certificate harmless.
    let expected = Request {
        common_name: ours.common_name.clone(),
        name_prefix: ours.name_prefix.clone(),
        lifetime_seconds: ours.lifetime_seconds,
        approval: Approval::Leave,
        requester: Requester::BootstrapToken,
        ..real
    };
    assert_eq!(*ours, expected);
}

async fn create_token(admin: &Client) {
    let secret = json!({
        "metadata": {"name": format!("bootstrap-token-{TOKEN_ID}")},
        "type": "bootstrap.kubernetes.io/token",
        "stringData": {
            "token-id": TOKEN_ID,
            "token-secret": TOKEN_SECRET,
            "usage-bootstrap-authentication": "true",
        },
    });
    let secrets = "/api/v1/namespaces/kube-system/secrets";
    let _: Value = admin.0.post(secrets, &secret).await.unwrap();
}

/// A kubelet that lives in `folder`, opens no port, and has no right to change the host.
fn kubelet(program: &Path, cluster: &LocalCluster, folder: &Folder) -> Command {
    let dir = folder.path().display();
    let ca = BASE64_STANDARD.encode(fs::read(cluster.dir().join("ca.crt")).unwrap());
    let bootstrap = json!({
        "current-context": "it",
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "clusters": [{"name": "it", "cluster": {
            "server": cluster.server(), "certificate-authority-data": ca,
        }}],
        "users": [{"name": "it", "user": {"token": format!("{TOKEN_ID}.{TOKEN_SECRET}")}}],
    });
    let config = json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        // Without rotation it waits for its certificate before it looks for a runtime.
        "rotateCertificates": false,
        "containerRuntimeEndpoint": format!("unix://{dir}/no-runtime"),
        "volumePluginDir": format!("{dir}/volume-plugins"),
        "enableServer": false,
        "address": "127.0.0.1",
        "healthzPort": 0,
        "readOnlyPort": 0,
    });
    // The original may lie where an unprivileged user cannot reach it.
    let copy = folder.path().join("kubelet");
    fs::copy(program, &copy).unwrap();
    let bootstrap = folder
        .write("bootstrap.kubeconfig", &bootstrap.to_string())
        .unwrap();
    let config = folder.write("config.json", &config.to_string()).unwrap();

    let mut command = Command::new(&copy);
    command.env_clear().current_dir(folder.path());
    command
        .arg("--config")
        .arg(&config)
        .arg("--bootstrap-kubeconfig")
        .arg(&bootstrap)
        .args([
            format!("--kubeconfig={dir}/kubeconfig"),
            format!("--root-dir={dir}/root"),
            format!("--cert-dir={dir}/pki"),
            format!("--hostname-override={NODE}"),
        ]);
    if rustix::process::geteuid().is_root() {
        for path in [folder.path(), &copy, &bootstrap, &config] {
            chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}
