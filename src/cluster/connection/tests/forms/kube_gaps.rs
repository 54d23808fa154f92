//! Why each piece of our kubeconfig code exists: kube itself is run on a form that the piece
//! handles, and must get it wrong. Each test is named after the module that it justifies.
//!
//! A failure here is good news. It means that kube has been fixed, and that the code named in the
//! test's comment can be replaced by kube's.
//!
//! kube reads the process's variables, so it runs in a child process that has only the scene's.

use std::process::{Command, Stdio};
use std::{env, fs};

use http::Request;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::json;
use tower::BoxError;

use super::super::certificates::self_signed;
use super::super::plugins::{V1, answer, exec, printing};
use super::super::scene::{ALICE, BOB, CLUSTER, REVIEWS, SECRET, Scene};
use super::super::scene::{base64, describe, who};
use super::{Form, files, routes, users};
use crate::model::words::with_causes;

/// Tells the child where to write its outcome.
const OUTCOME_FILE: &str = "CSRPROBE_TEST_KUBE_OUTCOME";

/// The control: with a plain kubeconfig, kube is who it should be. It is also the child's entry.
#[tokio::test]
async fn kube_handles_a_plain_kubeconfig() {
    if let Some(path) = env::var_os(OUTCOME_FILE) {
        let outcome = match tokio::spawn(ask_with_kube()).await {
            Ok(Ok(user)) => user,
            Ok(Err(error)) => format!("error: {}", with_causes(&*error)),
            Err(panic) => format!("error: {panic}"),
        };
        return fs::write(path, outcome).unwrap();
    }
    assert_eq!(kube_outcome(&Scene::live()).await, "alice");
}

/// Asks who we are, as any program that uses kube would.
async fn ask_with_kube() -> Result<String, BoxError> {
    let options = KubeConfigOptions::default();
    let config = kube::Config::from_custom_kubeconfig(Kubeconfig::read()?, &options).await?;
    if config.proxy_url.is_none() && config.cluster_url.host() != Some("127.0.0.1") {
        // The name is made up, and only the form's proxy can reach it.
        return Ok("bypasses the proxy".into());
    }
    let client = kube::Client::try_from(config)?;
    let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
    let request = Request::post(REVIEWS).header("content-type", "application/json");
    let review = client
        .request_text(request.body(review.to_string().into())?)
        .await?;
    Ok(describe(review.as_bytes()))
}

/// Who the server takes kube for in this scene, or `error: ` and kube's error.
async fn kube_outcome(scene: &Scene) -> String {
    let outcome = scene.path("kube-outcome");
    let mut child = Command::new(env::current_exe().unwrap());
    child
        .arg("kube_gaps::kube_handles_a_plain_kubeconfig")
        .env_clear()
        .envs(&scene.environment.variables)
        .envs(scene.kubeconfig.iter().map(|path| ("KUBECONFIG", path)))
        .env(OUTCOME_FILE, &outcome)
        .stdin(Stdio::null());
    // The form's proxy, if it has one, runs on this thread.
    let output = tokio::task::spawn_blocking(move || child.output()).await;
    assert!(output.unwrap().unwrap().status.success());
    fs::read_to_string(outcome).unwrap()
}

/// Checks that kube's outcome holds `words`, which pins down how it goes wrong.
async fn assert_kube_says(scene: &Scene, words: &str) {
    let outcome = kube_outcome(scene).await;
    assert!(outcome.contains(words), "expected {words:?} in: {outcome}");
}

/// Checks that we handle a form as kubectl does, and that kube's outcome holds `words` instead.
async fn assert_only_kube_is_wrong(form: Form, words: &str) {
    let mut scene = Scene::live();
    let expected = form(&mut scene);
    assert_eq!(who(&scene.open()).await.unwrap(), expected);
    assert!(!expected.contains(words));
    assert_kube_says(&scene, words).await;
}

/// `yaml::parse` and `YamlError`.
#[tokio::test]
async fn yaml_kube_quotes_a_token_in_a_syntax_error() {
    let scene = Scene::live();
    scene.write("config", scene.yaml(ALICE) + "    as: [\n");
    scene.assert_refused("config:");
    assert_kube_says(&scene, SECRET).await;
}

/// The options in `yaml::parse`.
#[tokio::test]
async fn yaml_kube_refuses_a_duplicate_key() {
    assert_only_kube_is_wrong(files::concatenated_files, "duplicate").await;
}

/// `kubeconfig::locate`.
#[tokio::test]
async fn kubeconfig_kube_fails_on_a_missing_file_in_the_list() {
    assert_only_kube_is_wrong(files::list_with_gaps, "failed to read kubeconfig").await;
}

/// `Kubeconfig::add`, which merges.
#[tokio::test]
async fn kubeconfig_kube_keeps_an_empty_current_context() {
    let form = files::list_with_empty_current_context;
    assert_only_kube_is_wrong(form, "failed to load current context").await;
}

/// `Kubeconfig::user`.
#[tokio::test]
async fn kubeconfig_kube_is_anonymous_if_the_user_is_not_defined() {
    let scene = Scene::live();
    scene.write("config", scene.yaml(ALICE).replace("user: me", "user: you"));
    scene.assert_refused("its user \"you\" is not defined");
    assert_kube_says(&scene, "system:anonymous").await;
}

/// `Entry::read`, which types an entry only when it is used.
#[tokio::test]
async fn entry_kube_refuses_a_file_for_an_unused_entry() {
    assert_only_kube_is_wrong(files::damaged_unused_entries, "failed to parse").await;
}

/// `entry::drop_unset`.
#[tokio::test]
async fn entry_kube_takes_an_empty_token_for_a_token() {
    assert_only_kube_is_wrong(users::plugin_beside_empty_token, "system:anonymous").await;
}

/// `Entry::pem`.
#[tokio::test]
async fn entry_kube_refuses_wrapped_base64() {
    assert_only_kube_is_wrong(files::wrapped_base64, "failed to decode base64").await;
}

/// `Entry::path`.
#[tokio::test]
async fn entry_kube_reads_another_file_behind_a_linked_folder() {
    assert_only_kube_is_wrong(files::parent_of_a_linked_folder, "alice").await;
}

/// `entry::is_content`.
#[tokio::test]
async fn entry_kube_quotes_a_token_that_is_given_as_a_path() {
    let mut scene = Scene::live();
    scene.with_user(json!({"tokenFile": "eyJhbGciOiJSUzI1NiJ9.s3cr3t.x"}));
    scene.assert_refused("tokenFile must be a path");
    assert_kube_says(&scene, SECRET).await;
}

/// `CredentialSource::new`.
#[tokio::test]
async fn credentials_kube_has_another_precedence() {
    assert_only_kube_is_wrong(users::token_file_beats_token, "alice").await;
    assert_only_kube_is_wrong(users::certificate_beats_plugin, "auth exec command").await;
}

/// `CredentialSource::new`.
#[tokio::test]
async fn credentials_kube_sends_a_token_over_plain_http() {
    assert_only_kube_is_wrong(routes::plain_http, ALICE).await;
}

/// `CredentialSource::TokenFile`.
#[tokio::test]
async fn credentials_kube_fails_on_the_line_break_of_a_token_file() {
    assert_only_kube_is_wrong(users::token_file, "invalid bearer token").await;
}

/// `Secrets::bearer`.
#[tokio::test]
async fn credentials_kube_panics_on_a_token_with_a_line_break() {
    let mut scene = Scene::live();
    scene.with_user(json!({"token": format!("{ALICE}\n")}));
    scene.assert_refused("the token holds a line break");
    assert_kube_says(&scene, "panicked").await;
}

/// `credentials::provider_token`.
#[tokio::test]
async fn credentials_kube_sends_an_expired_oidc_token() {
    let token = format!("e30.{}.s3cr3t", base64(r#"{"exp":1000}"#));
    let mut scene = Scene::live();
    scene.with_user(json!({"auth-provider": {"name": "oidc", "config": {"id-token": token}}}));
    scene.assert_refused("has expired");
    assert_kube_says(&scene, "Unauthorized").await;
}

/// `credentials::impersonation_headers`.
#[tokio::test]
async fn credentials_kube_cannot_impersonate_a_name_that_is_not_ascii() {
    assert_only_kube_is_wrong(users::impersonated_user, "header value").await;
}

/// `Plugin::credentials`, which shares one run. Each run may be a login in a browser.
#[tokio::test]
async fn plugin_kube_runs_it_three_times_for_one_request() {
    let mut scene = Scene::live();
    let user = printing(&scene, json!({"token": BOB}));
    assert_eq!(kube_outcome(scene.with_user(user)).await, "bob");
    assert_eq!(fs::read(scene.path("runs")).unwrap().len(), 3);
}

/// `PluginError`.
#[tokio::test]
async fn plugin_kube_quotes_its_output_in_an_error() {
    let mut scene = Scene::live();
    let output = answer(V1, json!({"token": BOB}));
    let user = exec(&scene, &format!("echo '{output}'; exit 3"));
    assert_kube_says(scene.with_user(user), SECRET).await;
}

/// `Plugin::ask`.
#[tokio::test]
async fn plugin_kube_is_anonymous_if_it_returns_no_credentials() {
    let mut scene = Scene::live();
    let user = printing(&scene, json!({}));
    assert_kube_says(scene.with_user(user), "system:anonymous").await;
}

/// `tls::Verifier`.
#[tokio::test]
async fn tls_kube_refuses_a_serving_certificate_that_is_its_own_authority() {
    assert_only_kube_is_wrong(routes::self_signed_server, "CaUsedAsEndEntity").await;
    assert_only_kube_is_wrong(routes::serving_certificate_as_authority, "UnknownIssuer").await;
}

/// `tls::certified`.
#[tokio::test]
async fn tls_kube_refuses_a_version_1_client_certificate() {
    assert_only_kube_is_wrong(users::x509_version_1, "UnsupportedCertVersion").await;
}

/// The check in `tls::config`.
#[tokio::test]
async fn tls_kube_ignores_an_authority_beside_insecure_skip_tls_verify() {
    let mut scene = Scene::live();
    let wrong_authority = base64(self_signed("other.invalid").certificate_pem);
    scene.with_cluster(json!({
        "certificate-authority-data": wrong_authority, "insecure-skip-tls-verify": true,
    }));
    scene.assert_refused("are both set");
    assert_kube_says(&scene, "alice").await;
}

/// `Url::parse`.
#[tokio::test]
async fn url_kube_drops_a_login_in_the_url() {
    assert_only_kube_is_wrong(routes::login_in_the_url, "Bearer").await;
}

/// `Url::parse`.
#[tokio::test]
async fn url_kube_panics_on_a_server_without_a_scheme() {
    let mut scene = Scene::live();
    scene.with_cluster(json!({"server": CLUSTER.server().trim_start_matches("https://")}));
    scene.assert_refused("server must start with https://");
    let outcome = kube_outcome(&scene).await;
    // The panic is in kube's background task, so its caller sees only that the task has gone.
    assert!(outcome.contains("closed unexpectedly"), "{outcome}");
}

/// `Proxy::choose`.
#[tokio::test]
async fn proxy_kube_chooses_another_one_than_kubectl() {
    assert_only_kube_is_wrong(routes::proxy_url_despite_no_proxy, "bypasses the proxy").await;
    assert_only_kube_is_wrong(routes::http_proxy, "bypasses the proxy").await;
    assert_only_kube_is_wrong(routes::https_proxy_and_loopback, "proxy authorization").await;
}

/// `proxy::covers`.
#[tokio::test]
async fn proxy_kube_refuses_a_no_proxy_with_a_stray_entry() {
    assert_only_kube_is_wrong(routes::https_proxy, "failed to parse NO_PROXY").await;
}

/// `connector::dial`.
#[tokio::test]
async fn connector_kube_gives_a_socks_proxy_no_password() {
    assert_only_kube_is_wrong(routes::proxy_url_with_socks, "SOCKS").await;
}
