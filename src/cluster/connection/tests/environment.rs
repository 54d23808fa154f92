//! What the environment decides: the default kubeconfig, a pod's service account, and proxies.

use serde_json::{Value, json};

use super::super::credentials::Secrets;
use super::super::proxy::Proxy;
use super::super::url::Url;
use super::scene::{ALICE, BOB, CLUSTER, Scene, cluster_file, who};
use crate::cluster::connection::Connection;
use crate::cluster::{Client, Limits};

/// A pod of the shared control plane that has no kubeconfig.
fn pod(token: &str) -> Scene {
    let mut scene = Scene::live();
    scene.kubeconfig = None;
    scene.write("account/token", token);
    scene.write("account/ca.crt", cluster_file("ca.crt"));
    scene.set("CSRPROBE_SERVICE_ACCOUNT_DIR", scene.path("account"));
    scene.set("KUBERNETES_SERVICE_HOST", "127.0.0.1");
    scene.set(
        "KUBERNETES_SERVICE_PORT",
        CLUSTER.server().rsplit(':').next().unwrap(),
    );
    scene
}

#[tokio::test]
async fn a_pod_is_its_service_account_and_follows_the_token() {
    let request = json!({"spec": {}});
    let path = "/api/v1/namespaces/default/serviceaccounts/default/token";
    let admin = Connection::open(Some(CLUSTER.kubeconfig()), None).unwrap();
    let admin = Client::new(admin, Limits::default(), None);
    let issued: Value = admin.post(path, &request).await.unwrap();
    let scene = pod(issued["status"]["token"].as_str().unwrap());
    let connection = scene.open();
    assert_eq!(
        (connection.context(), connection.server()),
        ("in-cluster", CLUSTER.server())
    );
    let seen = who(&connection).await.unwrap();
    assert!(
        seen.starts_with("system:serviceaccount:default:default in "),
        "{seen}"
    );

    scene.write("account/token", BOB);
    assert_eq!(who(&connection).await.unwrap(), "bob");
}

#[tokio::test]
async fn the_home_folder_comes_after_the_list_and_before_the_pod() {
    let mut scene = pod(ALICE);
    scene.write("home/.kube/config", scene.yaml(BOB));
    scene.set("KUBECONFIG", "");
    assert_eq!(who(&scene.open()).await.unwrap(), "bob");
    scene.list(&["config"]);
    assert_eq!(who(&scene.open()).await.unwrap(), "alice");
}

#[test]
fn a_bad_kubeconfig_never_gives_way_to_the_home_folder_or_the_pod() {
    let mut scene = pod(BOB);
    scene.context = Some("prod");
    scene.assert_refused("no kubeconfig: ");
    scene.context = None;
    scene.write("home/.kube/config", "");
    scene.assert_refused("no current-context is set");

    scene.write("home/.kube/config", scene.yaml(BOB));
    scene.write("damaged", "users: [");
    scene.write("empty", "");
    for (files, words) in [
        (&["absent"][..], "KUBECONFIG: none of its files exists"),
        (&["empty"], "no current-context is set"),
        (&["damaged", "config"], "damaged:1:"),
        (&["config", "damaged"], "damaged:1:"),
        (&["home", "config"], "cannot read "),
    ] {
        scene.list(files);
        scene.assert_refused(words);
    }
    scene.list(&["config"]);
    scene.kubeconfig = Some(scene.path("absent"));
    scene.assert_refused("cannot read ");
}

#[test]
fn half_a_pod_is_an_error() {
    for file in ["token", "ca.crt"] {
        let scene = pod(BOB);
        std::fs::remove_file(scene.path("account").join(file)).unwrap();
        scene.assert_refused("no kubeconfig, and no in-cluster access: ");
        scene.assert_refused(file);
    }
    let mut scene = pod(BOB);
    scene.set("KUBERNETES_SERVICE_HOST", "::1");
    assert!(scene.open().server().starts_with("https://[::1]:"));
    scene.set("KUBERNETES_SERVICE_PORT", "");
    scene.assert_refused("config does not exist; name one with --kubeconfig or KUBECONFIG");
}

#[cfg(unix)]
#[test]
fn a_kubeconfig_from_a_pipe_serves_several_contexts() {
    use std::io::Write;
    use std::os::fd::AsRawFd;

    let mut scene = Scene::offline();
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(scene.yaml(ALICE).as_bytes()).unwrap();
    drop(writer);
    scene.kubeconfig = Some(format!("/dev/fd/{}", reader.as_raw_fd()).into());
    assert_eq!(
        [scene.open().context(), scene.open().context()],
        ["here"; 2]
    );
}

#[test]
fn no_proxy_is_read_as_go_reads_it() {
    let mut scene = Scene::offline();
    scene.set("HTTPS_PROXY", "proxy.invalid:3128");
    for (no_proxy, server, proxied) in [
        ("", "api.example.com", true),
        ("", "localhost:6443", false),
        ("", "127.0.0.2", false),
        ("", "[::1]", false),
        ("*", "api.example.com", false),
        ("x, Example.com ,", "API.example.com", false),
        ("example.com", "example.com", false),
        ("example.com", "badexample.com", true),
        (".example.com", "example.com", true),
        ("*.example.com", "api.example.com", false),
        ("example.com:443", "example.com", false),
        ("example.com:443", "example.com:6443", true),
        ("192.0.2.1", "192.0.2.1:6443", false),
        ("2.1", "192.0.2.1", true),
        ("192.0.2.0/24", "192.0.2.1", false),
        ("192.0.2.0/24", "198.51.100.1", true),
        ("2001:db8::/32", "[2001:db8::1]", false),
        ("[2001:db8::1]:6443", "[2001:db8::1]:6443", false),
        (",<local>,:,/", "api.example.com", true),
    ] {
        scene.set("no_proxy", no_proxy);
        let url = Url::parse(&format!("https://{server}"), &["https"]).unwrap();
        let proxy = Proxy::choose(None, &url, &scene.environment, &Secrets::default()).unwrap();
        assert_eq!(
            proxy.is_some(),
            proxied,
            "{server} with NO_PROXY={no_proxy}"
        );
    }
    scene.set("HTTPS_PROXY", "socks4://pat:s3cr3t@proxy.invalid");
    scene.assert_refused("HTTPS_PROXY must start with ");
}
