//! The shared control plane, and one test's folder, variables and kubeconfig.

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Request;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::super::environment::Environment;
use super::super::error::ConfigError;
use super::super::{Connection, SendError};
use super::certificates;
use crate::harness::LocalCluster;

/// Part of every token and password here, so that a leak of any of them shows.
pub(super) const SECRET: &str = "s3cr3t";
pub(super) const ALICE: &str = "s3cr3t-of-alice";
pub(super) const BOB: &str = "s3cr3t-of-bob";
/// A member of `system:masters`, who may impersonate.
pub(super) const ROOT: &str = "s3cr3t-of-root";
/// Shaped like an OIDC id-token that expires in the year 2200. It is carol's.
pub(super) const CAROL: &str = "e30.eyJleHAiOjcyNTgxMTg0MDB9.s3cr3t";

pub(super) const REVIEWS: &str = "/apis/authentication.k8s.io/v1/selfsubjectreviews";

/// The name under which the API server shows a self-signed certificate that says CA:TRUE.
pub(super) const SELF_SIGNED: &str = "self-signed.invalid";

/// Never dropped: the harness stops the programs and removes their folder when this process ends.
pub(super) static CLUSTER: LazyLock<LocalCluster> = LazyLock::new(|| {
    let inputs = Scene::offline();
    let tokens = format!(
        "{ALICE},alice,1\n{BOB},bob,2\n{CAROL},carol,3\n{ROOT},root,4,\"system:masters\"\n"
    );
    let tokens = inputs.write("tokens.csv", tokens);
    let serving = certificates::self_signed(SELF_SIGNED);
    let certificate = inputs.write("serving.crt", &serving.certificate_pem);
    let key = inputs.write("serving.key", &serving.key_pem);
    let cluster = LocalCluster::builder()
        .apiserver_arg(format!("--token-auth-file={}", tokens.display()))
        .apiserver_arg(format!(
            "--tls-sni-cert-key={},{}",
            certificate.display(),
            key.display()
        ))
        .start()
        .unwrap();
    fs::copy(certificate, cluster.dir().join("self-signed.crt")).unwrap();
    cluster
});

/// A file of the shared control plane, such as `ca.crt`.
pub(super) fn cluster_file(name: &str) -> String {
    fs::read_to_string(CLUSTER.dir().join(name)).unwrap()
}

pub(super) fn base64(text: impl AsRef<[u8]>) -> String {
    BASE64_STANDARD.encode(text)
}

/// All that decides which server and identity a command gets. It inherits only `PATH`.
pub(super) struct Scene {
    folder: TempDir,
    pub(super) environment: Environment,
    /// `--kubeconfig`.
    pub(super) kubeconfig: Option<PathBuf>,
    /// `--context`.
    pub(super) context: Option<&'static str>,
    /// The cluster and the user that [`save`](Self::save) writes.
    pub(super) cluster: Value,
    pub(super) user: Value,
}

impl Scene {
    /// Alice's token and the shared control plane.
    pub(super) fn live() -> Self {
        let authority = base64(cluster_file("ca.crt"));
        let cluster = json!({"server": CLUSTER.server(), "certificate-authority-data": authority});
        let scene = Self {
            cluster,
            ..Self::offline()
        };
        scene.save();
        scene
    }

    /// For tests that send nothing.
    pub(super) fn offline() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut scene = Self {
            environment: Environment {
                variables: Default::default(),
                terminal: false,
                plugin_deadline: Duration::from_mins(1),
            },
            kubeconfig: Some(folder.path().join("config")),
            context: None,
            cluster: json!({"server": "https://a.invalid", "insecure-skip-tls-verify": true}),
            user: json!({"token": ALICE}),
            folder,
        };
        scene.set("PATH", std::env::var_os("PATH").unwrap_or_default());
        scene.set("HOME", scene.path("home"));
        scene.save();
        scene
    }

    pub(super) fn with_user(&mut self, user: Value) -> &mut Self {
        self.user = user;
        self.save();
        self
    }

    /// Sets some fields of the cluster and keeps the rest.
    pub(super) fn with_cluster(&mut self, fields: Value) -> &mut Self {
        self.cluster
            .as_object_mut()
            .unwrap()
            .extend(fields.as_object().unwrap().clone());
        self.save();
        self
    }

    /// The kubeconfig, in which the context is `here`, the cluster `near` and the user `me`.
    pub(super) fn config(&self) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "here",
            "contexts": [{"name": "here", "context": {"cluster": "near", "user": "me"}}],
            "clusters": [{"name": "near", "cluster": self.cluster}],
            "users": [{"name": "me", "user": self.user}],
        })
    }

    /// The same as YAML, with a token. The user comes last, so that a test can add to it.
    pub(super) fn yaml(&self, token: &str) -> String {
        let fields = self.cluster.as_object().unwrap().iter();
        let cluster: String = fields
            .map(|(key, value)| format!("    {key}: {value}\n"))
            .collect();
        format!(
            "apiVersion: v1\nkind: Config\ncurrent-context: here\n\
             contexts:\n- name: here\n  context:\n    cluster: near\n    user: me\n\
             clusters:\n- name: near\n  cluster:\n{cluster}\
             users:\n- name: me\n  user:\n    token: {token}\n"
        )
    }

    pub(super) fn save(&self) {
        self.write("config", self.config().to_string());
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(super) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub(super) fn set(&mut self, name: &str, value: impl Into<std::ffi::OsString>) {
        self.environment.variables.insert(name.into(), value.into());
    }

    /// Names these files in `KUBECONFIG` instead of one with `--kubeconfig`.
    pub(super) fn list(&mut self, names: &[&str]) {
        let path = |name: &&str| {
            if name.is_empty() {
                PathBuf::new()
            } else {
                self.path(name)
            }
        };
        self.set(
            "KUBECONFIG",
            std::env::join_paths(names.iter().map(path)).unwrap(),
        );
        self.kubeconfig = None;
    }

    pub(super) fn try_open(&self) -> Result<Connection, ConfigError> {
        Connection::open_in(&self.environment, self.kubeconfig.as_deref(), self.context)
    }

    pub(super) fn open(&self) -> Connection {
        self.try_open().unwrap()
    }

    /// Checks that opening fails with these words, and gives no secret away.
    #[track_caller]
    pub(super) fn assert_refused(&self, words: &str) {
        assert_says(&self.try_open().expect_err(words), words);
    }
}

#[track_caller]
pub(super) fn assert_says(error: &(dyn std::error::Error + 'static), words: &str) {
    assert_no_secret(error);
    assert!(
        error.to_string().contains(words),
        "expected {words:?} in: {error}"
    );
}

/// Checks that no way to print an error or its causes shows a secret or a control character.
#[track_caller]
pub(super) fn assert_no_secret(error: &(dyn std::error::Error + 'static)) {
    for cause in std::iter::successors(Some(error), |error| error.source()) {
        let printed = format!("{cause} {cause:?}");
        assert!(
            !printed.contains(SECRET) && !printed.contains(char::is_control),
            "{printed:?}"
        );
    }
}

/// Who the server takes a connection for, or the status with which it refuses to say.
pub(super) async fn who(connection: &Connection) -> Result<String, SendError> {
    let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
    let request = Request::post(REVIEWS).header("content-type", "application/json");
    let response = connection
        .send(request.body(review.to_string().into()).unwrap())
        .await?;
    if !response.status().is_success() {
        return Ok(response.status().as_str().to_owned());
    }
    Ok(describe(
        &response.into_body().collect_bytes().await.unwrap(),
    ))
}

/// A SelfSubjectReview's user name, groups and extras, without those that the server adds.
pub(super) fn describe(review: &[u8]) -> String {
    let review: Value = serde_json::from_slice(review).unwrap();
    let user = &review["status"]["userInfo"];
    let mut words = vec![user["username"].as_str().unwrap().to_owned()];
    let groups = user["groups"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    words.extend(
        groups
            .filter(|&g| g != "system:authenticated")
            .map(|g| format!("in {g}")),
    );
    // The uids of the token file are digits.
    let uid = user["uid"]
        .as_str()
        .filter(|uid| uid.parse::<u8>().is_err());
    words.extend(uid.map(|uid| format!("uid {uid}")));
    let extras = user["extra"].as_object().into_iter().flatten();
    let extras = extras.filter(|(key, _)| !key.starts_with("authentication.kubernetes.io/"));
    words.extend(extras.map(|(key, values)| format!("{key}={values}")));
    words.join(" ")
}
