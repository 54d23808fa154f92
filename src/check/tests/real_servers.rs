//! Compares `check` with real servers. Each server is sent the same text that `check` reads, and
//! the request is approved.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use serde_json::{Value, json};
use strum::VariantArray;

use crate::check::{Against, answer_for};
use crate::cluster::connection::Connection;
use crate::cluster::{Client, Limits};
use crate::harness::LocalCluster;
use crate::model::{Api, Defect, KeyType, Minor, Outcome, Request, USAGES, signer};
use crate::pki;
use crate::scan::tests::samples::{self, read_one};
use crate::suite::Catalog;

const GENERATED: usize = 400;

#[tokio::test]
async fn agrees_with_1_18() {
    agrees_with(Minor(18), &[Api::V1beta1]).await;
}

#[tokio::test]
async fn agrees_with_1_21() {
    agrees_with(Minor(21), &[Api::V1, Api::V1beta1]).await;
}

#[tokio::test]
async fn agrees_with_1_24() {
    agrees_with(Minor(24), &[Api::V1]).await;
}

#[tokio::test]
async fn agrees_with_1_34() {
    agrees_with(Minor(34), &[Api::V1]).await;
}

async fn agrees_with(version: Minor, served: &[Api]) {
    let mut texts = Vec::new();
    for api in served {
        let in_api = |text: String| text.replace("k8s.io/v1\n", &format!("k8s.io/{api}\n"));
        texts.extend(samples::all().into_iter().map(|sample| in_api(sample.text)));
    }
    let mut random = fastrand::Rng::with_seed(version.0.into());
    texts.extend((0..GENERATED).map(|_| generated(&mut random, served)));
    let named = |(index, text): (usize, &String)| text.replace(": sample", &format!(": s{index}"));
    let texts: Vec<_> = texts.iter().enumerate().map(named).collect();
    let against = Against::Version(version);
    let predictions: Vec<_> = texts
        .iter()
        .map(|text| answer_for(&read_one(text), &against, Catalog::built_in()))
        .collect();

    let cluster = LocalCluster::builder()
        .version(version.to_string())
        .start()
        .unwrap();
    let server = Server::of(&cluster, served[0]);
    let filed: Vec<_> = stream::iter(&texts)
        .map(|text| server.file(text))
        .buffered(8)
        .collect()
        .await;
    let answered = [Some(Outcome::Issued), Some(Outcome::Failed)];
    let awaited = std::iter::zip(&filed, &predictions)
        .filter(|(_, prediction)| answered.contains(&prediction.outcome()))
        .filter_map(|(filed, _)| filed.clone().ok());
    let stored = server.settle(awaited.collect()).await;

    let (mut wrong, mut tally) = (Vec::new(), BTreeMap::<Outcome, usize>::new());
    for (index, (filed, prediction)) in std::iter::zip(filed, predictions).enumerate() {
        let (outcome, said) =
            filed.map_or_else(|refusal| refusal, |name| (stored[&name], String::new()));
        if index >= texts.len() - GENERATED {
            *tally.entry(outcome).or_default() += 1;
        }
        if prediction.outcome() != Some(outcome) {
            let (text, ours) = (&texts[index], prediction.reason.cause.text());
            wrong.push(format!(
                "{text}was {outcome} {said:.300}\nnot {:?}: {ours}\n",
                prediction.outcome()
            ));
        }
    }
    println!(
        "{version}: {} manifests; the generated ones were {tally:?}",
        texts.len()
    );
    assert!(
        wrong.is_empty(),
        "{} of {} differ:\n{}",
        wrong.len(),
        texts.len(),
        wrong.join("\n")
    );
    for outcome in [Outcome::Issued, Outcome::Stalled, Outcome::Rejected] {
        assert!(
            tally[&outcome] >= GENERATED / 40,
            "too few are {outcome}: {tally:?}"
        );
    }
}

/// A request that its signer would issue, with up to three random changes. Its names are in no
/// case of the suite.
fn generated(random: &mut fastrand::Rng, served: &[Api]) -> String {
    let apis = if random.u8(..20) == 0 {
        Api::VARIANTS
    } else {
        served
    };
    let mut request = sound(
        *random.choice(apis).unwrap(),
        random.usize(..3),
        random.u32(..),
    );
    request.lifetime_seconds = None;
    for _ in 0..random.usize(..4) {
        change(&mut request, random);
    }
    let encoded = pki::build(&request, false).unwrap().encoded;
    let mut object = crate::cluster::csr::manifest(&request, &encoded, "sample", "");
    object["metadata"] = json!({ "name": "sample" });
    match random.bool() {
        true => serde_saphyr::to_string(&object).unwrap(),
        false => object
            .to_string()
            .replace("\"sample\"", &format!("\"j{}\"", random.u64(..))),
    }
}

/// A request for one of the three signers that v1 has.
fn sound(api: Api, which: usize, number: u32) -> Request {
    let node = |signer, usage, sans: &[&str]| Request {
        common_name: format!("system:node:n{number}"),
        organizations: vec!["system:nodes".into()],
        sans: sans.iter().map(|san| (*san).to_owned()).collect(),
        ..Request::new(
            api,
            signer,
            &["digital signature", "key encipherment", usage],
        )
    };
    match which {
        0 => Request {
            common_name: format!("u{number}"),
            ..Request::new(api, signer::CLIENT, &["client auth"])
        },
        1 => node(signer::KUBELET_CLIENT, "client auth", &[]),
        _ => node(signer::KUBELET_SERVING, "server auth", &["dns:n.invalid"]),
    }
}

fn change(request: &mut Request, random: &mut fastrand::Rng) {
    const SIGNERS: [&str; 8] = [
        "example.com/a.b",
        "kubernetes.io/kube-apiserver-serving",
        "kubernetes.io/kubelet-servng",
        "example/a",
        "example.com/a/b",
        "example.com/A",
        "example.com/",
        "a-.com/b",
    ];
    const NAMES: [&str; 6] = [
        "",
        "system:node:",
        "system:node",
        "System:node:a",
        "system:admin",
        "é *",
    ];
    const GROUPS: [&str; 5] = [
        "system:nodes",
        "system:masters",
        "System:Masters",
        "system:nodes ",
        "team",
    ];
    const SANS: [&str; 5] = [
        "dns:*.a.invalid",
        "ip:192.0.2.7",
        "ip:2001:db8::7",
        "email:a@a.invalid",
        "uri:spiffe://a.invalid/b",
    ];
    let mut pick = |choices: &[&str]| (*random.choice(choices).unwrap()).to_owned();
    let (signer, built_in, name) = (pick(&SIGNERS), pick(&signer::BUILT_IN), pick(&NAMES));
    let (group, san, usage) = (pick(&GROUPS), pick(&SANS), pick(&USAGES));
    let common = pick(&[
        "digital signature",
        "key encipherment",
        "client auth",
        "server auth",
        "Any",
    ]);
    let mut usages = request.usages().to_vec();
    match random.u8(..20) {
        0..3 => request.signer = Some(signer),
        3 => request.signer = Some(built_in),
        4 => request.signer = None,
        5 => request.common_name = name,
        6 | 7 => request.organizations.push(group),
        8 => request.organizations.clear(),
        9 | 10 => request.sans.push(san),
        11 => request.sans.clear(),
        12 => usages.push(usage),
        13 => usages.push(common),
        14 => usages.retain(|usage| *usage != common),
        15 => usages.retain(|usage| usage != "key encipherment"),
        16 => request.lifetime_seconds = random.choice([-5, 1, 599, 600, 7200, i32::MAX.into()]),
        17 => {
            (request.ca, request.key) = (
                random.bool(),
                random
                    .choice([KeyType::P384, KeyType::P521, KeyType::Ed25519])
                    .unwrap(),
            )
        }
        18 if random.bool() => request.usages = None,
        18 => {
            request.defect = random.choice([Defect::PemLabel, Defect::BadSignature, Defect::NotPem])
        }
        _ => random.shuffle(&mut usages),
    }
    request.usages = request.usages.take().map(|_| usages);
}

struct Server {
    connection: Connection,
    client: Client,
    api: Api,
}

impl Server {
    fn of(cluster: &LocalCluster, api: Api) -> Self {
        let connection = Connection::open(Some(cluster.kubeconfig()), None).unwrap();
        Self {
            client: Client::new(
                connection.clone(),
                Limits {
                    qps: 2000.0,
                    ..Limits::default()
                },
                None,
            ),
            connection,
            api,
        }
    }

    /// Creates and approves the object, and returns its name. A server turns YAML into JSON with
    /// the library that kubectl uses.
    async fn file(&self, text: &str) -> Result<String, (Outcome, String)> {
        let api = if text.contains("k8s.io/v1beta1") {
            Api::V1beta1
        } else {
            Api::V1
        };
        let post = http::Request::post(collection(api)).header("content-type", "application/yaml");
        let reply = self
            .connection
            .send(post.body(text.into()).unwrap())
            .await
            .unwrap();
        let (code, body) = (
            reply.status().as_u16(),
            reply.into_body().collect_bytes().await.unwrap(),
        );
        let said = String::from_utf8_lossy(&body).into_owned();
        let mut object: Value = match code {
            201 => serde_json::from_str(&said).unwrap(),
            404 => return Err((Outcome::Unavailable, said)),
            400 | 403 | 422 => return Err((Outcome::Rejected, said)),
            _ => panic!("HTTP {code}: {said}"),
        };
        let name = object["metadata"]["name"].as_str().unwrap().to_owned();
        object["status"] = json!({"conditions": [{"type": "Approved", "status": "True"}]});
        let escaped =
            percent_encoding::utf8_percent_encode(&name, percent_encoding::NON_ALPHANUMERIC);
        match self
            .client
            .call::<Value>(
                http::Method::PUT,
                &format!("{}/{escaped}/approval", collection(api)),
                Some(&object),
            )
            .await
        {
            // A conflict means that the cluster's own approver was faster.
            Err(error) if !matches!(error.code(), Some(409 | 422)) => panic!("{error}"),
            _ => Ok(name),
        }
    }

    /// Every request's outcome, once `awaited` are answered or overdue, and each signer has
    /// answered a request that was approved after all the others.
    async fn settle(&self, mut awaited: Vec<String>) -> BTreeMap<String, Outcome> {
        let mut controls: Vec<_> = (0..3).map(|which| sound(self.api, which, 0)).collect();
        if self.api == Api::V1beta1 {
            controls.push(Request {
                signer: None,
                ..sound(self.api, 0, 0)
            });
        }
        for (index, control) in controls.iter().enumerate() {
            let encoded = pki::build(control, false).unwrap().encoded;
            let object = crate::cluster::csr::manifest(control, &encoded, &format!("c{index}"), "");
            awaited.push(self.file(&object.to_string()).await.unwrap());
        }
        let deadline = Instant::now() + Duration::from_secs(180);
        while Instant::now() < deadline {
            let outcomes = self.outcomes().await;
            if awaited
                .iter()
                .all(|name| matches!(outcomes[name], Outcome::Issued | Outcome::Failed))
            {
                break;
            }
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
        self.outcomes().await
    }

    async fn outcomes(&self) -> BTreeMap<String, Outcome> {
        let list: Value = self.client.get(&collection(self.api)).await.unwrap();
        let outcome = |object: &Value| {
            let conditions = object["status"]["conditions"]
                .as_array()
                .cloned()
                .unwrap_or_default();
            let has = |kind: &str| conditions.iter().any(|condition| condition["type"] == kind);
            match object["status"]["certificate"].is_string() {
                true => Outcome::Issued,
                false if has("Failed") => Outcome::Failed,
                false if has("Approved") => Outcome::Stalled,
                false => Outcome::Pending,
            }
        };
        let name = |object: &Value| object["metadata"]["name"].as_str().unwrap().to_owned();
        list["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(|object| (name(object), outcome(object)))
            .collect()
    }
}

fn collection(api: Api) -> String {
    format!("/apis/certificates.k8s.io/{api}/certificatesigningrequests")
}
