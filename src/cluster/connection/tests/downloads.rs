//! Which proxy a download takes, and what a redirect may not do.

use super::super::download::{self, DownloadError};
use super::scene::{CLUSTER, SECRET, Scene, assert_says};
use super::servers::{PROXY_LOGIN_IN_URL, Role, Server};
use crate::model::words::with_causes;

/// The download runs on another thread, because the test's servers run on this one.
async fn failure(scene: &Scene, url: String) -> DownloadError {
    let environment = scene.environment.clone();
    let get = move || download::get_in(&environment, &url).map(drop);
    let reply = tokio::task::spawn_blocking(get).await.unwrap();
    reply.expect_err("no server here has a file")
}

#[tokio::test]
async fn all_proxy_applies_only_without_https_proxy() {
    for (https, all, expected) in [
        ("HTTPS_PROXY", "ALL_PROXY", [1, 0]),
        ("https_proxy", "ALL_PROXY", [1, 0]),
        ("HTTP_PROXY", "all_proxy", [0, 1]),
    ] {
        let proxies = [Role::ProxyWithLogin; 2].map(Server::plain);
        let mut scene = Scene::offline();
        scene.set(https, &proxies[0].address);
        scene.set(all, &proxies[1].address);
        let error = failure(&scene, "https://mirror.invalid/file".into()).await;
        assert_says(&error, "cannot connect through the proxy");
        assert_eq!(proxies.map(|proxy| proxy.seen().len()), expected);
    }
}

#[tokio::test]
async fn a_redirect_takes_along_no_login_and_never_leaves_https() {
    let other = Server::plain(Role::Mirror);
    let redirect = Role::Redirect(format!("http://{}/file?key=1", other.address).leak());
    let (plain, tls) = (Server::plain(redirect), Server::tls(redirect));
    let mut scene = Scene::offline();
    let url = format!("https://{}/file", tls.address);
    scene.set("SSL_CERT_FILE", scene.write("no-roots.crt", ""));
    let untrusted = failure(&scene, url.clone()).await;
    assert!(with_causes(&untrusted).contains("UnknownIssuer"));
    assert!(!untrusted.is_transient());
    scene.set("SSL_CERT_FILE", CLUSTER.dir().join("ca.crt"));
    assert_says(&failure(&scene, url).await, "from https:// to http://");

    failure(
        &scene,
        format!("http://pat:{SECRET}@{}/file", plain.address),
    )
    .await;
    assert!(plain.seen()[0].contains("authorization: basic "));
    let [head] = &other.seen()[..] else {
        panic!("not one request")
    };
    assert!(head.starts_with("get /file?key=1 ") && !head.contains("authorization"));
}

#[tokio::test]
async fn a_mirror_that_bypasses_the_proxy_may_redirect_to_a_host_that_does_not() {
    let mirror = Server::plain(Role::Redirect("http://releases.invalid/file"));
    let proxy = Server::plain(Role::Mirror);
    let mut scene = Scene::offline();
    scene.set("HTTP_PROXY", &proxy.address);
    failure(&scene, format!("http://{}/file", mirror.address)).await;
    assert_eq!(mirror.seen().len(), 1);
    let [head] = &proxy.seen()[..] else {
        panic!("not one request")
    };
    assert!(
        head.starts_with("get http://releases.invalid/file "),
        "{head}"
    );
}

#[tokio::test]
async fn a_login_follows_a_redirect_to_a_path_on_the_same_mirror() {
    let mirror = Server::plain(Role::Redirect("/elsewhere"));
    let url = format!("http://pat:{SECRET}@{}/file", mirror.address);
    assert_says(&failure(&Scene::offline(), url).await, "more than 10 times");
    assert!(mirror.seen()[1].contains("authorization: basic "));
}

/// These proxies lead to the API server, so a TLS failure shows that they let the download through.
#[tokio::test]
async fn a_proxy_gets_its_login() {
    for (scheme, role) in [
        ("http", Role::ProxyWithLogin),
        ("socks5", Role::SocksWithLogin),
    ] {
        let address = Server::plain(role).address;
        let mut scene = Scene::live();
        scene.set("SSL_CERT_FILE", CLUSTER.dir().join("ca.crt"));
        scene.set(
            "ALL_PROXY",
            format!("{scheme}://{PROXY_LOGIN_IN_URL}@{address}"),
        );
        let error = failure(&scene, "https://mirror.invalid/file".into()).await;
        assert_says(&error, "TLS with the server failed");
    }
}
