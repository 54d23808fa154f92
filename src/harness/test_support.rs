//! What the harness's tests share: a small client for their clusters, and a process to kill.

#[cfg(unix)]
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::LocalCluster;
use super::launcher::POLL;
use crate::cluster::connection::Identity;
use crate::cluster::{self, ApiError};
use crate::pki::authority::testing::{Summary, client_of};
use crate::pki::authority::{Credential, keyless_request};

const CLIENT_USAGES: &[&str] = &["digital signature", "key encipherment", "client auth"];
const SERVER_USAGES: &[&str] = &["digital signature", "key encipherment", "server auth"];

pub(super) const CLIENT: Purpose =
    Purpose::new("kubernetes.io/kube-apiserver-client", CLIENT_USAGES);
pub(super) const KUBELET_CLIENT: Purpose =
    Purpose::new("kubernetes.io/kube-apiserver-client-kubelet", CLIENT_USAGES);
pub(super) const KUBELET_SERVING: Purpose =
    Purpose::new("kubernetes.io/kubelet-serving", SERVER_USAGES);
pub(super) const APP_SERVING: Purpose =
    Purpose::new("beta.eks.amazonaws.com/app-serving", SERVER_USAGES);

pub(super) const USER: Subject = Subject {
    user: "someone",
    group: None,
};
pub(super) const NODE: Subject = Subject {
    user: "system:node:n1",
    group: Some("system:nodes"),
};

/// Naming a version keeps the tests from asking the release site for the newest.
pub(super) fn plane() -> super::LocalBuilder {
    LocalCluster::builder().version("1.34")
}

#[derive(Clone, Copy)]
pub(super) struct Purpose {
    pub(super) signer: &'static str,
    pub(super) usages: &'static [&'static str],
    pub(super) seconds: Option<u32>,
}

impl Purpose {
    const fn new(signer: &'static str, usages: &'static [&'static str]) -> Self {
        Self {
            signer,
            usages,
            seconds: None,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Subject {
    pub(super) user: &'static str,
    pub(super) group: Option<&'static str>,
}

/// A connection, and the path of the requests in an API version that its server has.
pub(super) struct Client(pub(super) cluster::Client, String);

impl Client {
    pub(super) fn admin(cluster: &LocalCluster) -> Self {
        let api = if cluster.version() < "1.19" {
            "v1beta1"
        } else {
            "v1"
        };
        let requests = format!("/apis/certificates.k8s.io/{api}/certificatesigningrequests");
        Self(
            super::background::client(cluster.kubeconfig()).unwrap(),
            requests,
        )
    }

    /// Logs in with a certificate from the cluster's CA.
    pub(super) fn with_certificate(
        cluster: &LocalCluster,
        user: &str,
        group: Option<&str>,
    ) -> Self {
        Self::signed_by(cluster, "ca", user, group)
    }

    /// Logs in with a certificate from one of the CAs in the cluster's folder.
    pub(super) fn signed_by(
        cluster: &LocalCluster,
        ca: &str,
        user: &str,
        group: Option<&str>,
    ) -> Self {
        let read = |name: String| std::fs::read_to_string(cluster.dir().join(name)).unwrap();
        let ca = Credential {
            certificate_pem: read(format!("{ca}.crt")),
            key_pem: read(format!("{ca}.key")),
        };
        let credential = client_of(&ca, user, group);
        let der = |text: &str| pem::parse(text).unwrap().into_contents();
        let identity = Identity::Certificate {
            chain: vec![der(&credential.certificate_pem)],
            pkcs8_key: der(&credential.key_pem),
        };
        let Self(admin, requests) = Self::admin(cluster);
        Self(admin.acting_as(identity).unwrap(), requests)
    }

    pub(super) async fn refusal(&self, path: &str) -> ApiError {
        self.0.get::<Value>(path).await.unwrap_err()
    }

    pub(super) async fn get(&self, path: &str) -> Value {
        self.0.get(path).await.unwrap()
    }

    pub(super) async fn request(&self, name: &str) -> Value {
        self.get(&format!("{}/{name}", self.1)).await
    }

    pub(super) async fn request_names(&self) -> Vec<String> {
        let list = self.get(&self.1).await;
        let requests = list["items"].as_array().unwrap().iter();
        requests
            .map(|request| request["metadata"]["name"].as_str().unwrap().into())
            .collect()
    }

    pub(super) async fn create(&self, name: &str, purpose: Purpose, subject: Subject) {
        let request = json!({"metadata": {"name": name}, "spec": {
            "request": BASE64_STANDARD.encode(keyless_request(subject.user, subject.group).unwrap()),
            "signerName": purpose.signer,
            "usages": purpose.usages,
            "expirationSeconds": purpose.seconds,
        }});
        let _: Value = self.0.post(&self.1, &request).await.unwrap();
    }

    pub(super) async fn approve(&self, name: &str) {
        let mut request = self.request(name).await;
        request["status"] = json!({"conditions": [{"type": "Approved", "status": "True"}]});
        let path = format!("{}/{name}/approval", self.1);
        let _: Value = (self.0.call(http::Method::PUT, &path, Some(&request)).await).unwrap();
    }

    /// Creates and approves a request that the cluster will not approve by itself.
    pub(super) async fn approved(&self, name: &str, purpose: Purpose, subject: Subject) {
        self.create(name, purpose, subject).await;
        self.approve(name).await;
    }

    /// The request, once it has been issued or has failed.
    pub(super) async fn answer(&self, name: &str) -> Value {
        eventually(async || Some(self.request(name).await).filter(is_answered)).await
    }

    pub(super) async fn assert_unanswered(&self, names: &[&str]) {
        tokio::time::sleep(Duration::from_millis(500)).await;
        for name in names {
            let request = self.request(name).await;
            assert!(!is_answered(&request), "{request}");
        }
    }
}

/// A second copy of one test, killed with SIGKILL when this is dropped.
#[cfg(unix)]
pub(super) struct Victim(Child);

#[cfg(unix)]
impl Victim {
    const VARIABLE: &str = "CSRPROBE_TEST_VICTIM";

    pub(super) fn start(test: &str, path: impl AsRef<std::ffi::OsStr>) -> Self {
        let mut copy = Command::new(std::env::current_exe().unwrap());
        copy.arg(test)
            .env(Self::VARIABLE, path)
            .stdin(Stdio::piped())
            .stdout(Stdio::null());
        Self(copy.spawn().unwrap())
    }

    /// In the copy, the path that it was started with.
    pub(super) fn role() -> Option<std::path::PathBuf> {
        std::env::var_os(Self::VARIABLE).map(Into::into)
    }
}

#[cfg(unix)]
impl Drop for Victim {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub(super) fn issued(request: &Value) -> Option<Summary> {
    Some(Summary::of(
        &BASE64_STANDARD
            .decode(request["status"]["certificate"].as_str()?)
            .unwrap(),
    ))
}

pub(super) async fn eventually<T>(look: impl AsyncFn() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(180);
    loop {
        if let Some(found) = look().await {
            return found;
        }
        assert!(Instant::now() < deadline, "it never happened");
        tokio::time::sleep(POLL).await;
    }
}

fn is_answered(request: &Value) -> bool {
    let mut conditions = request["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten();
    issued(request).is_some() || conditions.any(|condition| condition["type"] == "Failed")
}
