//! What is refused before anything is sent: each thing by name, and never with a secret.

use serde_json::json;

use super::certificates::{inline, self_signed};
use super::scene::{ALICE, BOB, Scene, assert_no_secret, base64};
use crate::pki::authority::Credential;

#[test]
fn a_context_that_does_not_lead_to_one_cluster_and_user() {
    let mut scene = Scene::offline();
    for (from, to, words) in [
        (
            "current-context: here\n",
            "",
            "no current-context is set; --context can be \"here\"",
        ),
        (
            "current-context: here",
            "current-context: gone",
            "no context is named \"gone\"",
        ),
        (
            "cluster: near",
            "cluster: far",
            "context \"here\": its cluster \"far\" is not defined",
        ),
        (
            "    cluster: near\n",
            "",
            "context \"here\": missing field `cluster`",
        ),
        (
            "user: me",
            "user: you",
            "its user \"you\" is not defined; it can be \"me\"",
        ),
        (
            "users:\n",
            "users:\n- name: me\n",
            "user \"me\": defined twice in this file",
        ),
        ("server:", "sever:", "cluster \"near\": it has no server"),
        ("kind: Config", "kind: Secret", "not a kubeconfig"),
    ] {
        scene.write("config", scene.yaml(ALICE).replace(from, to));
        scene.assert_refused(words);
    }
    scene.save();
    scene.context = Some("Here");
    scene.assert_refused("no context is named \"Here\"; --context can be \"here\"");
    scene.write("config", "");
    scene.assert_refused("it has no contexts");
}

#[test]
fn a_cluster_that_is_damaged_or_contradicts_itself() {
    let ca = base64(self_signed("ca.invalid").certificate_pem);
    let verified = |key: &str, value: &str| json!({key: value, "insecure-skip-tls-verify": false});
    for (fields, words) in [
        (
            json!({"server": "a.invalid:6443"}),
            "server must start with https:// or http://",
        ),
        (
            json!({"server": "https://pat:s3cr3t@"}),
            "server is not a valid URL",
        ),
        (
            json!({"server": "https://pat:s3cr3t/x@a.invalid"}),
            "server has an invalid port",
        ),
        (
            json!({"server": "https://pat:s3cr3t @a.invalid"}),
            "server is not a valid URL",
        ),
        (
            json!({"server": "https://a.invalid:65536"}),
            "server has an invalid port",
        ),
        (
            json!({"proxy-url": "ftp://pat:s3cr3t@p.invalid"}),
            "proxy-url must start with http://",
        ),
        (
            json!({"tls-server-name": "a b"}),
            "\"a b\" is not a valid server name",
        ),
        (
            json!({"certificate-authority-data": ca}),
            "and insecure-skip-tls-verify are both set",
        ),
        (
            json!({"certificate-authority-data": ca, "certificate-authority": "ca.crt"}),
            "certificate-authority and certificate-authority-data are both set",
        ),
        (
            verified("certificate-authority", "absent.crt"),
            "certificate-authority: cannot read ",
        ),
        (
            verified("certificate-authority-data", "s3cr3t!"),
            "is not valid base64",
        ),
        (
            verified("certificate-authority-data", &base64("s3cr3t")),
            "no readable PEM certificate",
        ),
    ] {
        Scene::offline().with_cluster(fields).assert_refused(words);
    }
}

#[test]
fn a_user_that_is_damaged_or_contradicts_itself() {
    let mut scene = Scene::offline();
    scene.write("empty", "\n");
    scene.write("two-lines", format!("{ALICE}\n{BOB}\n"));
    for (user, words) in [
        (
            json!({"token": "s3cr3t\n"}),
            "user \"me\": the token holds a line break",
        ),
        (
            json!({"token": ALICE, "password": "s3cr3t"}),
            "a token and a username or password",
        ),
        (json!({"tokenFile": "absent"}), "token file: cannot read "),
        (
            json!({"tokenFile": "absent", "token": ALICE}),
            "token file: cannot read ",
        ),
        (
            json!({"tokenFile": "/\u{1b}[2J"}),
            "token file: cannot read ",
        ),
        (json!({"tokenFile": "empty"}), "the token is empty"),
        (
            json!({"tokenFile": "two-lines"}),
            "the token holds a line break",
        ),
        (
            json!({"token": ALICE, "as-groups": ["dev"]}),
            "impersonation needs a user name",
        ),
        (
            json!({"token": ALICE, "as": " "}),
            "impersonation needs a user name",
        ),
        (
            json!({"token": ALICE, "as": "a\nb"}),
            "does not fit in a header",
        ),
        (
            json!({"exec": {}, "auth-provider": {"name": "oidc"}}),
            "exec and auth-provider are both set",
        ),
        (json!({"exec": {}}), "exec has no command"),
        (
            json!({"exec": {"command": "x", "apiVersion": "client.authentication.k8s.io/v1"}}),
            "exec needs interactiveMode",
        ),
    ] {
        scene.with_user(user).assert_refused(words);
    }
}

#[test]
fn a_user_without_credentials_is_not_taken_for_anonymous() {
    for user in [
        json!(null),
        json!({}),
        json!({"token": ""}),
        json!({"token-file": "token"}),
        json!({"password": "s3cr3t"}),
        json!({"client-key-data": base64("s3cr3t")}),
    ] {
        Scene::offline()
            .with_user(user)
            .assert_refused("user \"me\": it has no token, tokenFile,");
    }
}

#[test]
fn a_certificate_and_key_that_do_not_make_a_pair() {
    let (first, other) = (self_signed("one.invalid"), self_signed("other.invalid"));
    let pair = |certificate: &str, key: &str| {
        inline(&Credential {
            certificate_pem: certificate.into(),
            key_pem: key.into(),
        })
    };
    let damaged = pem::encode(&pem::Pem::new("PRIVATE KEY", "s3cr3t"));
    for (user, words) in [
        (
            pair(&first.certificate_pem, &other.key_pem),
            "key does not belong to the client certif",
        ),
        (
            pair(&first.certificate_pem, ""),
            "client-certificate needs a client-key",
        ),
        (
            pair(&first.certificate_pem, "s3cr3t"),
            "the client key is not a PEM private key",
        ),
        (
            pair(&first.certificate_pem, &damaged),
            "the client key is damaged",
        ),
        (
            pair(&first.key_pem, &first.key_pem),
            "the client certificate is not a readable",
        ),
    ] {
        Scene::offline().with_user(user).assert_refused(words);
    }
}

#[test]
fn what_is_not_supported_is_named() {
    let provider = |name, config| json!({"auth-provider": {"name": name, "config": config}});
    let expired = format!("e30.{}.s3cr3t", base64(r#"{"exp":1000}"#));
    let short = include_str!("rsa-1024.pem");
    let short = Credential {
        certificate_pem: short.into(),
        key_pem: short.into(),
    };
    let mut encrypted = self_signed("one.invalid");
    encrypted.key_pem = encrypted.key_pem.replace("PRIVATE", "ENCRYPTED PRIVATE");
    let alpha = "client.authentication.k8s.io/v1alpha1";
    for (user, words) in [
        (
            provider("gcp", json!({"access-token": ALICE})),
            "auth-provider \"gcp\" is not supported",
        ),
        (
            provider("azure", json!(null)),
            "auth-provider \"azure\" is not supported",
        ),
        (
            provider("oidc", json!({"id-token": expired})),
            "has expired, and refreshing it is not",
        ),
        (
            provider("oidc", json!({"refresh-token": ALICE})),
            "has no id-token",
        ),
        (provider("oidc", json!({"id-token": ALICE})), "not a JWT"),
        (
            json!({"exec": {"command": "x", "apiVersion": alpha}}),
            "v1alpha1\" is not supported",
        ),
        (
            inline(&short),
            "the client key is RSA-1024, which is not supported",
        ),
        (
            inline(&encrypted),
            "the client key is encrypted, which is not supported",
        ),
    ] {
        Scene::offline().with_user(user).assert_refused(words);
    }
}

#[test]
fn a_secret_given_as_a_path_is_not_repeated() {
    let mut scene = Scene::offline();
    let certificate = base64(self_signed("one.invalid").certificate_pem);
    for (user, words) in [
        (
            json!({"tokenFile": "eyJhbGciOiJSUzI1NiJ9.s3cr3t.x"}),
            "tokenFile must be a path",
        ),
        (
            json!({"tokenFile": "abcdef.s3cr3t0123456789"}),
            "a token itself goes in `token`",
        ),
        (
            json!({"client-certificate-data": certificate, "client-key": "LS0tLS1CRUdJTs3cr3t"}),
            "client-key must be a path",
        ),
    ] {
        scene.with_user(user).assert_refused(words);
    }

    let yaml = scene.yaml(ALICE);
    let json = scene
        .with_user(json!({"token": ALICE}))
        .config()
        .to_string();
    for content in [yaml.replace('\n', " "), yaml, json] {
        scene.kubeconfig = Some(content.clone().into());
        scene.assert_refused("--kubeconfig: must be a path, but holds a file's content");
        scene.kubeconfig = None;
        scene.set("KUBECONFIG", content);
        scene.assert_refused("KUBECONFIG: must be a path, but holds a file's content");
    }
}

#[test]
fn a_parse_error_gives_the_place_and_none_of_the_text() {
    let scene = Scene::offline();
    for (token, words) in [
        ("s3cr3t: x", "config:17:18: not valid YAML"),
        ("\"s3cr3t", "config:17:12: not valid YAML"),
        ("\"s3cr3t\\q\"", "not valid YAML"),
        ("[s3cr3t]", "config: user \"me\": token: expected a string"),
        (
            "{s3cr3t: s3cr3t}",
            "config: user \"me\": token: expected a string",
        ),
        ("*s3cr3t", "config:17:12: an alias names no anchor"),
        ("!!binary s3cr3t!", "config:17:"),
        ("s3cr3t\n\tas: x", "found a tab"),
        (
            "x\n    as-groups: s3cr3t",
            "user \"me\": as-groups: expected a sequence",
        ),
        (
            "x\n    exec: s3cr3t",
            "user \"me\": exec: expected a mapping",
        ),
        (
            "x\n    exec: {provideClusterInfo: s3cr3t}",
            "exec.provideClusterInfo: expected a boolean",
        ),
        ("x\n    <<: s3cr3t", "`<<` needs a mapping"),
    ] {
        scene.write("config", scene.yaml(token));
        scene.assert_refused(words);
    }
    scene.write("config", format!("```yaml\n{}```\n", scene.yaml(ALICE)));
    scene.assert_refused("config:1:1: remove the Markdown code fence");
    scene.write("config", format!("// mine\n{:#}", scene.config()));
    scene.assert_refused("a comment starts with `#`");
    scene.write("config", ALICE);
    scene.assert_refused("config:1:1: expected a mapping");
    scene.write("config", [scene.yaml(ALICE).as_bytes(), b"\xff"].concat());
    scene.assert_refused("config:18: not valid UTF-8");
}

#[test]
fn a_no_break_space_is_named_with_its_line_wherever_it_does_harm() {
    let scene = Scene::offline();
    let save = |from: &str, to: &str| {
        let to = to.replace('~', "\u{a0}");
        scene.write("config", scene.yaml(ALICE).replace(from, &to));
    };
    for (from, to, line) in [
        (": ", ":~", 1),
        ("current-context: here", "current-context: here~", 3),
        ("- name: near", "-~name: near", 10),
        ("    server", "~~~~server", 12),
        ("    token", "    ~token", 17),
        ("token: ", "token:~", 17),
        ("token: ", "token: ~", 17),
    ] {
        save(from, to);
        scene.assert_refused(&format!("config:{line}: this line has a no-break space"));
    }
    save("users:\n", "users:\n- name: old~\n");
    scene.open();
}

#[test]
fn no_damage_to_a_file_panics_or_shows_a_secret() {
    let mut scene = Scene::offline();
    scene.with_cluster(json!({"proxy-url": "http://pat:s3cr3t@proxy.invalid"}));
    let originals = [scene.yaml(ALICE), scene.config().to_string()];
    let mut random = fastrand::Rng::with_seed(1);
    let mut refused = 0;
    for original in originals.iter().cycle().take(2000) {
        let mut bytes = original.clone().into_bytes();
        let at = random.usize(..bytes.len());
        let mark = *random
            .choice(b"\n\t\0 \"'\\:,-#&*!|>[]{}%@?\x1b\xc3")
            .unwrap();
        match random.u8(..4) {
            0 => bytes.insert(at, mark),
            1 => bytes[at] = mark,
            2 => _ = bytes.remove(at),
            _ => bytes.truncate(at),
        }
        scene.write("config", bytes);
        if let Err(error) = scene.try_open() {
            assert_no_secret(&error);
            refused += 1;
        }
    }
    assert!(refused > 1000, "{refused}");
}
