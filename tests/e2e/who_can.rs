//! `csrprobe who-can`. Each path that it reports is walked, by the subject that it names.

mod advice;
mod authorizers;
pub mod scene;

use base64::prelude::{BASE64_STANDARD, Engine};
use csrprobe::harness::LocalBuilder;
use serde_json::{Value, json};

use self::scene::{CLIENT, KUBELET_CLIENT, RBAC, SERVING, Scene, Wish, decide, first_cluster};
use crate::support::{Api, Audit, Desk, REQUESTS, Ran, eventually, paste, plane};

const ROLES: &str = "system:certificates.k8s.io:certificatesigningrequests";
const ROBOT: &str =
    "system:serviceaccount:ci:robot system:serviceaccounts system:serviceaccounts:ci";

fn with_bundles_and_aggregation() -> LocalBuilder {
    plane()
        .apiserver_arg("--feature-gates=WatchList=false,ClusterTrustBundle=true")
        .apiserver_arg("--runtime-config=certificates.k8s.io/v1beta1=true")
        .controller_manager_arg("--controllers=csrapproving,csrsigning,clusterrole-aggregation")
}

/// Opens one path of each kind, and some that only look open.
fn open_paths(scene: &Scene) {
    let (create, approval) = ("create csr", "update csr/approval");
    let client = format!("approve signers {CLIENT}");
    // Over three roles and two groups, with wildcards, in a binding that others share.
    scene.grant("file", &[create], &["@system:serviceaccounts"]);
    scene.grant("decide", &["* */approval"], &["@system:serviceaccounts:ci"]);
    let (domain, sharing) = ("approve signers kubernetes.io/*", ["x/robot", "ci/robot"]);
    scene.grant("-domain's", &[domain], &sharing);

    let labels = json!({"example.com/ops": "true"});
    let part = json!({"name": "part", "labels": labels});
    scene.role(&part, &[create, approval, &client]);
    scene.role(&json!({"name": "rest", "labels": labels}), &["get csr"]);
    let rule = json!({"clusterRoleSelectors": [{"matchLabels": labels}]});
    let whole = json!({"metadata": {"name": "whole"}, "aggregationRule": rule});
    scene.admin.post(&format!("{RBAC}/clusterroles"), &whole);
    scene.bind("ops", "whole", &["@ops"]);

    scene.grant("devs", &[create], &["@devs", "joiner", "system:node:a"]);
    let serving = format!("approve signers {SERVING}");
    scene.grant(
        "security",
        &["update csr/approval mine", &serving],
        &["@security"],
    );
    scene.bind(
        "join",
        &format!("{ROLES}:nodeclient"),
        &["joiner", "system:node:z"],
    );
    scene.grant(
        "renew",
        &[create, "create csr/selfnodeclient"],
        &["@edge", "no-node"],
    );
    let sign = ["update csr/status", "sign signers example.com/a"];
    scene.grant("sign", &sign, &["signer"]);
    let attest = ["create clustertrustbundles", "attest signers example.com/*"];
    scene.grant("attest", &attest, &["attester"]);
    scene.grant(
        "star",
        &[create, approval, "approve signers *"],
        &["starry"],
    );
    let rules = || {
        scene
            .admin
            .call("GET", &format!("{RBAC}/clusterroles/whole"), &Value::Null)
    };
    eventually(|| rules().unwrap()["rules"][3].as_object().map(drop));
}

/// Each as `subject path signer`.
fn paths(cluster: &Value, standing: &str) -> Vec<String> {
    let all = cluster["paths"].as_array().unwrap().iter();
    let line = |one: &Value| {
        let words = [&one["subject"]["name"], &one["path"], &one["signer"]];
        let words = words.map(|word| word.as_str().unwrap());
        words.join(" ").replace("kubernetes.io/", "")
    };
    all.filter(|one| one["standing"] == standing)
        .map(line)
        .collect()
}

/// Whom the server takes the holder of this request's certificate for.
fn log_in(scene: &Scene, name: &str, wish: &Wish) -> String {
    let api = Api::new(&scene.kubeconfig_with(&scene.certificate(name), &wish.key));
    let review = api.post(
        "/apis/authentication.k8s.io/v1/selfsubjectreviews",
        &json!({}),
    );
    let user = &review["status"]["userInfo"];
    format!("{} {}", user["username"], user["groups"][0]).replace('"', "")
}

#[test]
fn every_path_that_it_reports_can_be_walked() {
    let (audit, cluster) = Audit::start(with_bundles_and_aggregation());
    let scene = Scene::new(cluster);
    let healthy = first_cluster(&scene.run("who-can --format json").exits(0));
    assert_eq!(healthy["complete"], true, "{healthy:#}");
    for stock in [
        "system:bootstrappers nodeclient kube-apiserver-client-kubelet",
        "system:nodes selfnodeclient kube-apiserver-client-kubelet",
        "certificate-controller sign kubelet-serving",
    ] {
        assert!(
            paths(&healthy, "stock").contains(&stock.into()),
            "{healthy:#}"
        );
    }

    open_paths(&scene);
    let ran = scene.run("who-can --format json").exits(1);
    let found = first_cluster(&ran);
    assert_eq!(
        paths(&found, "unexpected"),
        [
            "ops approve kube-apiserver-client",
            "robot approve kube-apiserver-client",
            "robot approve kube-apiserver-client-kubelet",
            "robot approve kubelet-serving",
            "joiner nodeclient kube-apiserver-client-kubelet",
            "security approve kubelet-serving",
            "edge selfnodeclient kube-apiserver-client-kubelet",
            "attester attest example.com/*",
            "attester bundle *",
            "signer sign example.com/a",
        ]
    );
    let all = found["paths"].as_array().unwrap();
    assert!(all.iter().all(|one| one["confirmed"] == true), "{found:#}");
    scene
        .run("who-can")
        .exits(1)
        .says("8 unexpected paths")
        .says("ServiceAccount ci/robot can become a cluster administrator")
        .says("ClusterRoleBinding ops (role whole, aggregated from part, for Group ops)")
        .says("only by also being Group devs")
        .says("patch clusterrole/attest")
        .says("x/robot: approve for");
    let is_review = |write: &Value| write["objectRef"]["apiGroup"] == "authorization.k8s.io";
    assert!(audit.writes().iter().all(is_review));

    for (who, name) in [(ROBOT, "by-robot"), ("someone ops", "by-ops")] {
        let (api, wish) = (scene.api_of(who), Wish::new(CLIENT, "boss O=admins"));
        decide(&api, &wish.file(&api, name), "Approved").unwrap();
        assert_eq!(log_in(&scene, name, &wish), "boss admins");
    }
    let both = scene.api_of("someone devs security");
    let wish = Wish::new(SERVING, "system:node:a kubernetes.default.svc");
    decide(&both, &wish.file(&both, "mine"), "Approved").unwrap();
    scene.certificate("mine");
    let wish = Wish::new(KUBELET_CLIENT, "system:node:b");
    wish.file(&scene.api_of("no-node"), "by-no-node");
    for (who, name) in [("joiner", "joined"), ("system:node:b edge", "renewed")] {
        wish.file(&scene.api_of(who), name);
    }
    assert_eq!(
        log_in(&scene, "joined", &wish),
        "system:node:b system:nodes"
    );
    assert_eq!(
        log_in(&scene, "renewed", &wish),
        "system:node:b system:nodes"
    );

    let own_ca = std::fs::read_to_string(scene.cluster.dir().join("ca.crt")).unwrap();
    let mut object = Wish::new("example.com/a", "victim").file(&scene.admin, "victim");
    object["status"] = json!({ "certificate": BASE64_STANDARD.encode(&own_ca) });
    let path = format!("{REQUESTS}/victim/status");
    scene.api_of("signer").call("PUT", &path, &object).unwrap();
    assert_eq!(scene.certificate("victim"), own_ca);
    let spec = json!({"signerName": "example.com/a", "trustBundle": own_ca});
    scene.api_of("attester").post(
        "/apis/certificates.k8s.io/v1beta1/clustertrustbundles",
        &json!({"metadata": {"name": "example.com:a:1"}, "spec": spec}),
    );

    // What it does not report leads nowhere.
    let starry = scene.api_of("starry");
    let object = Wish::new(CLIENT, "boss").file(&starry, "by-starry");
    let refusal = decide(&starry, &object, "Approved").unwrap_err();
    assert!(refusal.contains("not permitted to approve"), "{refusal}");
    assert_eq!(scene.request("by-no-node")["status"], json!({}));

    // As PowerShell would redirect it.
    let units = format!("\u{feff}{}", ran.stdout);
    let bytes: Vec<_> = units.encode_utf16().flat_map(u16::to_le_bytes).collect();
    scene.desk.write("accepted.json", bytes);
    scene.unbind("sign");
    let against = || scene.run("who-can --baseline accepted.json");
    (against().exits(0).says("Accepted by the baseline"))
        .says("no longer needed there: - User signer: sign");
    scene.bind("a", "system:node-bootstrapper", &["@system:authenticated"]);
    scene.bind(
        "b",
        &format!("{ROLES}:nodeclient"),
        &["@system:authenticated"],
    );
    (against().exits(1)).says("Group system:authenticated can become any node");
    wish.file(&scene.api_of("anyone"), "by-anyone");
    assert_eq!(
        log_in(&scene, "by-anyone", &wish),
        "system:node:b system:nodes"
    );
    let outsider = scene.kubeconfig_of("anyone");
    (scene.desk.run_on(&outsider, "who-can").exits(3)).complains("cannot list");
}

#[test]
#[ignore = "needs kubectl"]
fn its_commands_close_the_paths_and_spare_other_subjects() {
    let scene = Scene::new(with_bundles_and_aggregation().start().unwrap());
    open_paths(&scene);
    let text = scene.run("who-can").exits(1).stdout;
    assert!(paste(&text) >= 7, "{text}");
    // The right to write bundles was spared for a signer's sake, and can go now that `attest` has.
    let is_left = |ran: &Ran| ran.stdout.contains("1 unexpected path");
    assert_eq!(
        paste(&eventually(|| Some(scene.run("who-can")).filter(is_left)).stdout),
        1
    );
    let ran = eventually(|| Some(scene.run("who-can")).filter(|ran| ran.code == Some(0)));
    ran.says("x/robot: approve for")
        .says("system:node:z: nodeclient");
    let robot = scene.api_of(ROBOT);
    let object = Wish::new(CLIENT, "boss").file(&robot, "late");
    decide(&robot, &object, "Approved").unwrap_err();
}

#[test]
#[ignore = "needs kubectl"]
fn a_command_names_a_binding_exactly_or_is_not_printed() {
    let scene = Scene::new(plane().start().unwrap());
    let real = "kubeadm:cluster-admins";
    scene.bind(real, "cluster-admin", &["@kubeadm:cluster-admins"]);
    scene.grant("file", &["create csr"], &["@system:authenticated"]);
    let rules = ["create csr/nodeclient"];
    scene.role(&json!({"name": "join"}), &rules);
    for (number, suffix) in ["\r", "\n", " ", "\t", "\u{202e}", "\0"].iter().enumerate() {
        scene.bind(
            &format!("{real}{suffix}"),
            "join",
            &[&format!("user-{number}")],
        );
    }
    // Here the odd name is a subject's, and goes into a patch.
    scene.bind(
        "shared",
        "join",
        &["a  `csrprobe b\u{85}", "@system:masters"],
    );

    let text = scene.run("who-can").exits(1).stdout;
    assert_eq!(paste(&text), 6, "{text}");
    let bindings = scene.admin.list(&format!("{RBAC}/clusterrolebindings"));
    let names = bindings
        .iter()
        .map(|binding| binding["metadata"]["name"].as_str().unwrap());
    let left: Vec<_> = names.filter(|name| name.starts_with(real)).collect();
    assert_eq!(left, [real, &format!("{real}\0")]);
    scene.run("who-can").exits(1).says("1 unexpected path");
}

#[test]
fn on_1_17_approval_alone_gives_system_masters() {
    let scene = Scene::new(plane().version("1.17").start().unwrap());
    scene.run("who-can").exits(0);
    scene.grant("old", &["create csr", "update csr/approval"], &["old"]);
    scene
        .run("who-can")
        .exits(1)
        .says("system:masters included");

    let (api, wish) = (scene.api_of("old"), Wish::new(CLIENT, "x O=system:masters"));
    let requests = REQUESTS.replace("/v1/", "/v1beta1/");
    let mut object = api.post(
        &requests,
        &json!({"metadata": {"name": "a"}, "spec": wish.spec}),
    );
    object["status"] = json!({"conditions": [{"type": "Approved"}]});
    api.call("PUT", &format!("{requests}/a/approval"), &object)
        .unwrap();
    let encoded = eventually(|| {
        let object = &scene.admin.list(&requests)[0];
        object["status"]["certificate"].as_str().map(str::to_owned)
    });
    let certificate = String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap();
    Api::new(&scene.kubeconfig_with(&certificate, &wish.key)).list("/api/v1/secrets");
}

/// The fixture is what 0.1.0 printed for a control plane with these two grants.
#[test]
fn a_baseline_that_0_1_0_wrote_still_accepts_its_paths() {
    let scene = Scene::new(plane().start().unwrap());
    scene.grant(
        "join",
        &["create csr", "create csr/nodeclient"],
        &["joiner", "ci/robot"],
    );
    scene.grant(
        "approve",
        &["update csr/approval", "approve signers kubernetes.io/*"],
        &["@security"],
    );
    let before = first_cluster(&scene.run("who-can --format json").exits(1));
    assert_eq!(paths(&before, "unexpected").len(), 5);
    assert_eq!(before["paths"][0]["severity"], "fault");

    scene.desk.write(
        "old.json",
        include_str!("../fixtures/schema-1/who-can.json"),
    );
    let after = first_cluster(
        &scene
            .run("who-can --baseline old.json --format json")
            .exits(0),
    );
    assert_eq!(paths(&after, "accepted"), paths(&before, "unexpected"));
    assert_eq!(
        (&after["stale"], &after["complete"]),
        (&json!([]), &json!(true))
    );
    assert_eq!(after["not_checked"][0]["cause"], "indirect-paths");

    // Every field that 0.1.0 wrote is still there, with the same value but for the advice.
    let old = &scene.desk.json("old.json")["clusters"][0]["paths"][0];
    for (field, value) in old
        .as_object()
        .unwrap()
        .iter()
        .filter(|(field, _)| !["steps", "fix", "close"].contains(&field.as_str()))
    {
        assert_eq!(&before["paths"][0][field], value, "{field}");
    }
    (scene.run("who-can --baseline old.json").exits(0))
        .says("no unexpected path to a certificate (not everything was checked)")
        .says(
            "`impersonate`, `bind`, `escalate`, reading tokens and running pods were not followed",
        );
}

#[test]
fn a_bad_baseline_is_named_before_any_cluster_is_asked() {
    let desk = Desk::new();
    desk.write(
        "b.json",
        "{\"clusters\": [\n{\"paths\": [{\"path\": \"aprove\"}]}]}",
    );
    (desk.run("who-can --baseline b.json").exits(2))
        .complains("b.json: not the output of")
        .complains("`aprove`")
        .complains("line 2");
}
