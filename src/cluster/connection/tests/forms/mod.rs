//! Every form of kubeconfig that kubectl takes. A form is a function that arranges a scene and
//! returns who the server must take us for. Each becomes a test, and a row of the comparison
//! with the real kubectl.

mod files;
mod kube_gaps;
mod routes;
mod users;

use std::process::{Command, Stdio};

use super::scene::{Scene, describe, who};

type Form = fn(&mut Scene) -> &'static str;

macro_rules! forms {
    ($($module:ident: $($name:ident)*;)*) => {
        const FORMS: &[(&str, Form)] = &[$($((stringify!($name), $module::$name),)*)*];
        $($(
            #[tokio::test]
            async fn $name() {
                let mut scene = Scene::live();
                let expected = $module::$name(&mut scene);
                assert_eq!(who(&scene.open()).await.unwrap(), expected);
            }
        )*)*
    };
}

forms! {
    files:
        yaml entries_commented_out json_with_tabs_and_escapes crlf_and_bom utf_16
        anchors_and_merge_keys nulls_and_unknown_keys extensions damaged_unused_entries
        duplicate_key concatenated_files
        several_documents no_kind_or_api_version empty_strings wrapped_base64 named_context
        list_split_by_kind list_first_wins list_entries_are_not_mixed list_with_gaps
        list_with_empty_current_context flag_beats_list relative_paths relative_paths_in_a_list
        parent_of_a_linked_folder linked_kubeconfig;
    users:
        token_file token_file_beats_token certificate_beats_token certificate_and_key_in_one_file
        x509_version_1 rsa_pkcs1_key ec_sec1_key p384_key p521_key ed25519_key oidc_id_token
        password impersonated_user impersonated_with_all_fields plugin_like_aws plugin_like_gcloud
        plugin_like_kubelogin plugin_with_certificate plugin_beside_empty_token token_beats_plugin
        certificate_beats_plugin;
    routes:
        trailing_slash path_prefix plain_http login_in_the_url tls_server_name
        insecure_skip_tls_verify system_roots bundle_of_authorities serving_certificate_as_authority
        self_signed_server proxy_url proxy_url_with_login proxy_url_with_tls proxy_url_with_socks
        proxy_url_despite_no_proxy https_proxy https_proxy_without_scheme https_proxy_and_loopback
        http_proxy;
}

#[tokio::test]
#[ignore = "needs kubectl"]
async fn kubectl_is_the_same_user_in_every_form() {
    let program = which::which("kubectl").expect("kubectl is on PATH");
    let mut differences = Vec::new();
    for (name, form) in FORMS {
        let mut scene = Scene::live();
        form(&mut scene);
        let ours = who(&scene.open())
            .await
            .unwrap_or_else(|error| error.to_string());

        let mut kubectl = Command::new(&program);
        kubectl
            .env_clear()
            .envs(&scene.environment.variables)
            .stdin(Stdio::null());
        kubectl.args(["auth", "whoami", "--output=json"]);
        kubectl.args(
            scene
                .kubeconfig
                .iter()
                .map(|path| format!("--kubeconfig={}", path.display())),
        );
        kubectl.args(scene.context.map(|name| format!("--context={name}")));
        // The form's proxy, if it has one, runs on this thread.
        let output = tokio::task::spawn_blocking(move || kubectl.output())
            .await
            .unwrap()
            .unwrap();
        let theirs = if output.status.success() {
            describe(&output.stdout)
        } else {
            String::from_utf8_lossy(&output.stderr).into_owned()
        };
        if ours != theirs {
            differences.push(format!("{name}: we are {ours}, kubectl is {theirs}"));
        }
    }
    assert!(differences.is_empty(), "{differences:#?}");
}
