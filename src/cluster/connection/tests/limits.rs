//! The limits on a kubeconfig's size and nesting, and a large real one within them.

use std::fs::File;

use serde_json::json;

use super::scene::{ALICE, Scene};

#[test]
fn a_thousand_clusters_fit() {
    let mut scene = Scene::offline();
    let each = |entry: &dyn Fn(usize) -> String| (0..1000).map(entry).collect::<String>();
    let data = "A".repeat(1500);
    let contexts = each(&|n| format!("- name: c{n}\n  context: {{cluster: near, user: u{n}}}\n"));
    let clusters =
        each(&|n| format!("- name: k{n}\n  cluster: {{certificate-authority-data: {data}}}\n"));
    let users = each(&|n| format!("- name: u{n}\n  user: {{<<: *login, as: u{n}}}\n"));
    let text = scene
        .yaml(ALICE)
        .replace(
            "contexts:\n",
            &format!("x: &login {{token: t}}\ncontexts:\n{contexts}"),
        )
        .replace("clusters:\n", &format!("clusters:\n{clusters}"));
    let path = scene.write("config", text + &users);

    scene.context = Some("c999");
    assert_eq!(scene.open().context(), "c999");
    assert_eq!(
        super::super::Contexts::load(Some(&path))
            .unwrap()
            .names()
            .len(),
        1001
    );
    scene.context = Some("c999x");
    scene.assert_refused("--context can be \"c999\", ");
    scene.assert_refused(" or 991 more");
}

#[test]
fn a_file_that_is_too_large() {
    let mut scene = Scene::offline();
    File::create(scene.path("large"))
        .unwrap()
        .set_len((16 << 20) + 1)
        .unwrap();
    for user in [
        json!({"tokenFile": "large"}),
        json!({"client-certificate": "large"}),
    ] {
        scene
            .with_user(user)
            .assert_refused("large is larger than the limit of 4 MiB");
    }
    scene.kubeconfig = Some(scene.path("large"));
    scene.assert_refused("large is larger than the limit of 16 MiB");
    if cfg!(unix) {
        scene.kubeconfig = Some("/dev/zero".into());
        scene.assert_refused("larger than the limit of 16 MiB");
    }
}

#[test]
fn nesting_that_is_too_deep() {
    let scene = Scene::offline();
    let nested = |open: &str, close: &str, depth| open.repeat(depth) + "1" + &close.repeat(depth);
    for (open, close) in [("[", "]"), ("{a: ", "}"), ("- ", "")] {
        for (depth, fits) in [(50, true), (65, false), (100_000, false)] {
            let value = nested(open, close, depth);
            let extension = format!("    extensions:\n    - extension:\n        {value}\nusers:");
            let read = scene.yaml(ALICE).replace("users:", &extension);
            for text in [read, format!("{}ignored:\n  {value}\n", scene.yaml(ALICE))] {
                scene.write("config", text);
                if fits {
                    scene.open();
                } else {
                    scene.assert_refused("nested past the limit of 64 levels");
                }
            }
        }
    }
}

#[test]
fn too_many_nodes() {
    let scene = Scene::offline();
    scene.write("config", format!("ignored:\n{}", "- 1\n".repeat(150_000)));
    scene.assert_refused("past the limit of 150000 YAML nodes");
}

#[test]
fn too_many_documents() {
    let scene = Scene::offline();
    scene.write("config", "---\n".repeat(1_000_000) + &scene.yaml(ALICE));
    scene.assert_refused("it has no contexts");
}

#[test]
fn aliases_that_multiply() {
    let scene = Scene::offline();
    for (open, close) in [("[", "]"), ("{<<: [", "]}")] {
        let mut text = "a0: &a0 {token: s3cr3t}\n".to_owned();
        for level in 1..12 {
            let items = format!("*a{},", level - 1).repeat(10);
            text += &format!("a{level}: &a{level} {open}{items}{close}\n");
        }
        scene.write(
            "config",
            text + "clusters: [{cluster: {extensions: [{extension: *a11}]}}]\n",
        );
        scene.assert_refused("past the limit");
    }
}

#[test]
fn aliases_that_repeat_a_long_string() {
    let scene = Scene::offline();
    let (long, aliases) = ("x".repeat(100_000), "*long,".repeat(40_000));
    scene.write(
        "config",
        format!("x: &long {long}\nusers: [{{user: {{as-groups: [{aliases}]}}}}]"),
    );
    scene.assert_refused("expand past the size limit");
}

#[test]
fn an_alias_within_its_own_anchor() {
    let scene = Scene::offline();
    scene.write("config", "users: &all [{user: {as-groups: *all}}]\n");
    scene.assert_refused("an alias stands within its own anchor");
}
