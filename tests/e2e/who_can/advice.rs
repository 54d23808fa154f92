//! What `who-can` calls stock, what it finds beside the common paths, and what its commands change.

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{KeyPair, PublicKeyData, SigningKey};
use serde_json::{Value, json};

use super::scene::{CLIENT, KUBELET_CLIENT, RBAC, SERVING, Scene, Wish, first_cluster};
use super::{ROLES, log_in, paths};
use crate::signer::controllers::{ALPHA, DOMAIN, POD_GATES, authority, sign_pods};
use crate::stand_in::project;
use crate::support::{eventually, paste, plane};

fn is_allowed(scene: &Scene, user: &str, asked: &Value) -> bool {
    let review = json!({"spec": {"user": user, "resourceAttributes": asked}});
    let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
    scene.admin.post(path, &review)["status"]["allowed"] == true
}

#[test]
#[ignore = "needs kubectl"]
fn a_command_takes_only_the_offending_right_from_the_cluster_that_was_read() {
    let scene = Scene::new(plane().start().unwrap());
    let rule = |group: &str, resources: &[&str], verbs: &[&str], names: &[&str]| json!({"apiGroups": [group], "resources": resources, "verbs": verbs, "resourceNames": names});
    let requests =
        ["", "/approval", "/status"].map(|part| format!("certificatesigningrequests{part}"));
    let rules = json!([
        rule("", &["pods"], &["list"], &[]),
        rule(
            "certificates.k8s.io",
            &requests.each_ref().map(String::as_str),
            &["create", "update"],
            &[]
        ),
        rule(
            "certificates.k8s.io",
            &["signers"],
            &["approve", "sign"],
            &[CLIENT, SERVING]
        ),
    ]);
    let helm = json!({"meta.helm.sh/release-name": "operator"});
    for name in ["operator", "shared"] {
        let role = json!({"metadata": {"name": name, "annotations": helm}, "rules": rules});
        scene.admin.post(&format!("{RBAC}/clusterroles"), &role);
    }
    scene.bind("operator", "operator", &["minio/operator"]);
    scene.bind("shared", "shared", &["intern", "trusted"]);

    // `trusted` may keep its paths, and the operator may go on approving serving certificates.
    let mut baseline = json!({"clusters": [first_cluster(&scene.run("who-can --format json"))]});
    baseline["clusters"][0]["paths"]
        .as_array_mut()
        .unwrap()
        .retain(|path| {
            let is_serving = path["path"] == "approve" && path["signer"] == SERVING;
            path["subject"]["name"] == "trusted"
                || (path["subject"]["name"] == "operator" && is_serving)
        });
    scene.desk.write("baseline.json", baseline.to_string());
    let ran = (scene.run("who-can --baseline baseline.json").exits(1))
        .says("put back by the Helm release operator")
        .says("Others rely on the role shared")
        .says("A command above closes this path too");
    assert_eq!(paste(&ran.stdout), 2);

    eventually(|| (scene.run("who-can --baseline baseline.json").code == Some(0)).then_some(()));
    let operator = "system:serviceaccount:minio:operator";
    for user in [operator, "intern", "trusted"] {
        assert!(
            is_allowed(&scene, user, &json!({"verb": "list", "resource": "pods"})),
            "{user}"
        );
    }
    let approve = |signer| json!({"verb": "approve", "group": "certificates.k8s.io", "resource": "signers", "name": signer});
    assert!(is_allowed(&scene, operator, &approve(SERVING)));
    assert!(is_allowed(&scene, "trusted", &approve(CLIENT)));
    assert!(!is_allowed(&scene, operator, &approve(CLIENT)));
}

#[test]
fn a_path_is_stock_only_for_the_exact_subject_signer_and_distribution() {
    let scene = Scene::new(plane().start().unwrap());
    let healthy = scene.run("who-can --format json").exits(0);
    scene.desk.write("healthy.json", &healthy.stdout);
    for name in ["eks", "gke"] {
        let text =
            std::fs::read_to_string(project(&format!("tests/fixtures/rbac/{name}-default.yaml")));
        let objects: Vec<Value> = serde_saphyr::from_multiple(&text.unwrap()).unwrap();
        let path = |object: &Value| {
            format!(
                "{RBAC}/{}s",
                object["kind"].as_str().unwrap().to_lowercase()
            )
        };
        objects
            .iter()
            .for_each(|object| drop(scene.admin.post(&path(object), object)));

        scene
            .run(&format!("who-can --distribution {name}"))
            .exits(0);
        scene.run("who-can --distribution kubeadm").exits(1);
        let ran = scene
            .run("who-can")
            .exits(1)
            .says(&format!("pass --distribution {name}"));
        assert!(!ran.stdout.contains("kubectl"), "{}", ran.stdout);
        for object in &objects {
            let path = format!(
                "{}/{}",
                path(object),
                object["metadata"]["name"].as_str().unwrap()
            );
            scene.admin.call("DELETE", &path, &Value::Null).unwrap();
        }
    }

    scene.grant(
        "a-signer",
        &["update csr/status", "sign signers example.com/a"],
        &["a-signer"],
    );
    let client = format!("approve signers {CLIENT}");
    scene.grant(
        "system:controller:made-up",
        &["create csr", "update csr/approval", &client],
        &["kube-system/made-up", "kube-system/job-controller"],
    );
    assert_eq!(
        paths(
            &first_cluster(&scene.run("who-can --format json").exits(1)),
            "unexpected"
        ),
        [
            "job-controller approve kube-apiserver-client",
            "made-up approve kube-apiserver-client",
            "a-signer sign example.com/a",
        ]
    );

    scene.unbind("a-signer");
    scene.unbind("system:controller:made-up");
    scene.run("who-can --baseline healthy.json").exits(0);
    scene.bind("new", "cluster-admin", &["newcomer"]);
    (scene.run("who-can --baseline healthy.json").exits(1))
        .says("User newcomer is a cluster administrator, and the baseline does not list it");
    scene.desk.write(
        "again.json",
        scene
            .run("who-can --baseline healthy.json --format json")
            .stdout,
    );
    let again = scene
        .run("who-can --baseline again.json --format json")
        .exits(0);
    assert_eq!(first_cluster(&again)["stale"], json!([]));
}

#[test]
fn the_rarer_paths_can_be_walked() {
    let gated = POD_GATES
        .into_iter()
        .fold(plane(), |plane, flag| plane.apiserver_arg(flag));
    let scene = Scene::new(
        gated
            .apiserver_arg("--enable-admission-plugins=")
            .start()
            .unwrap(),
    );
    scene.run("who-can").exits(0);
    scene.grant("pods", &["create podcertificaterequests"], &["poser"]);
    scene.grant("bundles", &["create clustertrustbundles"], &["writer"]);
    scene.grant(
        "nameless",
        &["create csr ", "create csr/nodeclient "],
        &["nameless"],
    );
    scene.bind("nodes", &format!("{ROLES}:nodeclient"), &["@system:nodes"]);
    let found = first_cluster(&scene.run("who-can --format json").exits(1));
    assert_eq!(
        paths(&found, "unexpected"),
        [
            "system:nodes nodeclient kube-apiserver-client-kubelet",
            "nameless nodeclient kube-apiserver-client-kubelet",
            "poser podcertificate *",
            "writer bundle *",
        ]
    );
    assert_eq!(found["complete"], true, "{found:#}");

    let wish = Wish::new(KUBELET_CLIENT, "system:node:victim");
    for (who, name) in [("nameless", "a"), ("system:node:other system:nodes", "b")] {
        wish.file(&scene.api_of(who), name);
        assert_eq!(
            log_in(&scene, name, &wish),
            "system:node:victim system:nodes"
        );
    }
    let ca = authority();
    let bundle = json!({"metadata": {"name": "roots"}, "spec": {"trustBundle": ca.pem()}});
    scene
        .api_of("writer")
        .post(&format!("{ALPHA}/clustertrustbundles"), &bundle);

    let pod =
        json!({"metadata": {"name": "web"}, "spec": {"containers": [{"name": "c", "image": "i"}]}});
    let pod = eventually(|| {
        scene
            .admin
            .call("POST", "/api/v1/namespaces/default/pods", &pod)
            .ok()
    });
    let (uid, key) = (
        pod["metadata"]["uid"].as_str().unwrap(),
        KeyPair::generate_for(&rcgen::PKCS_ED25519).unwrap(),
    );
    let spec = json!({
        "signerName": format!("{DOMAIN}/correct"), "podName": "web", "podUID": uid,
        "serviceAccountName": "default", "serviceAccountUID": "a", "nodeName": "n", "nodeUID": "n",
        "pkixPublicKey": BASE64_STANDARD.encode(key.subject_public_key_info()),
        "proofOfPossession": BASE64_STANDARD.encode(key.sign(uid.as_bytes()).unwrap()),
    });
    let requests = format!("{ALPHA}/namespaces/default/podcertificaterequests");
    scene.api_of("poser").post(
        &requests,
        &json!({"metadata": {"name": "mine"}, "spec": spec}),
    );
    sign_pods(&scene.admin, &ca);
    assert!(scene.admin.list(&requests)[0]["status"]["certificateChain"].is_string());
}

#[test]
fn node_restriction_closes_the_path_between_nodes() {
    let scene = Scene::new(plane().start().unwrap());
    scene.bind("nodes", &format!("{ROLES}:nodeclient"), &["@system:nodes"]);
    let found = first_cluster(&scene.run("who-can --format json").exits(0));
    assert_eq!(
        paths(&found, "refused"),
        ["system:nodes nodeclient kube-apiserver-client-kubelet"]
    );
    let request = json!({"metadata": {"name": "a"}, "spec": Wish::new(KUBELET_CLIENT, "system:node:victim").spec});
    let refusal = scene.api_of("system:node:other system:nodes").call(
        "POST",
        crate::support::REQUESTS,
        &request,
    );
    assert!(refusal.unwrap_err().contains("can only create a node CSR"));
}
