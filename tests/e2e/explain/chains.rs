//! Holds our verdict on a chain to those of the real API server and of `openssl verify`.

use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use csrprobe::harness::Simulation;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, CustomExtension, GeneralSubtree, IsCa,
    KeyPair, KeyUsagePurpose, NameConstraints, SanType,
};
use serde_json::json;

use super::finding;
use super::issued::params;
use crate::support::{Desk, REQUESTS, eventually, plane};
use crate::who_can::scene::{Scene, Wish};

/// Changes the root, the intermediate and the leaf.
type Change = fn(&mut [CertificateParams; 3]);

/// Each chain, and the fault that it has.
const CHAINS: [(&str, Change); 12] = [
    ("", |_| ()),
    ("", |[_, middle, _]| {
        middle.name_constraints = only("example.com")
    }),
    ("", |[.., leaf]| {
        leaf.custom_extensions = vec![unknown(false)]
    }),
    ("", |[.., leaf]| {
        leaf.is_ca = IsCa::Ca(BasicConstraints::Unconstrained)
    }),
    // The API server does not publish a client CA that has expired.
    ("unknown-authority", |[root, ..]| {
        root.not_after = root.not_before
    }),
    ("ca-expired", |[_, middle, _]| {
        middle.not_after = middle.not_before
    }),
    ("name-constraint", |[root, ..]| {
        root.name_constraints = only("other.example")
    }),
    ("name-constraint", |[_, middle, _]| {
        middle.name_constraints = only("other.example")
    }),
    ("critical-extension", |[.., leaf]| {
        leaf.custom_extensions = vec![unknown(true)]
    }),
    ("path-too-long", |[root, ..]| {
        root.is_ca = IsCa::Ca(BasicConstraints::Constrained(0))
    }),
    ("not-a-ca", |[_, middle, _]| {
        middle.is_ca = IsCa::ExplicitNoCa
    }),
    ("not-a-ca", |[root, ..]| {
        root.key_usages = vec![KeyUsagePurpose::DigitalSignature]
    }),
];

fn only(domain: &str) -> Option<NameConstraints> {
    Some(NameConstraints {
        permitted_subtrees: vec![GeneralSubtree::DnsName(domain.to_owned())],
        excluded_subtrees: Vec::new(),
    })
}

fn unknown(is_critical: bool) -> CustomExtension {
    let mut extension =
        CustomExtension::from_oid_content(&[1, 3, 6, 1, 4, 1, 32473, 9], vec![5, 0]);
    extension.set_criticality(is_critical);
    extension
}

#[test]
#[ignore = "needs curl and openssl"]
fn a_chain_is_valid_exactly_when_the_api_server_and_openssl_say_so() {
    let (desk, mut roots) = (Desk::new(), String::new());
    let chains = CHAINS.map(|(fault, change)| {
        let mut all = ["root", "middle", "alice"].map(|name| params(name, [-9, 9]));
        for authority in &mut all[..2] {
            authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        }
        all[2].subject_alt_names = vec![SanType::DnsName("a.example.com".try_into().unwrap())];
        change(&mut all);
        let [root, middle, leaf] = all;
        let root = CertifiedIssuer::self_signed(root, KeyPair::generate().unwrap()).unwrap();
        let middle =
            CertifiedIssuer::signed_by(middle, KeyPair::generate().unwrap(), &root).unwrap();
        let wish = Wish::new("example.com/client", "alice a.example.com");
        roots += &root.pem();
        (
            fault,
            leaf.signed_by(&wish.key, &middle).unwrap().pem() + &middle.pem(),
            root.pem(),
            wish,
        )
    });
    // This simulation has a file for the client CAs alone, which the API server reloads. All the
    // roots have one name.
    let scene = Scene::new(plane().simulate(Simulation::SplitCa).start().unwrap());
    let client_cas = scene.cluster.dir().join("both-cas.crt");
    let all = std::fs::read_to_string(&client_cas).unwrap() + &roots;
    std::fs::write(client_cas, all).unwrap();

    for (number, (fault, chain, root, wish)) in chains.iter().enumerate() {
        let name = format!("chain-{number}");
        scene.approved(&name, wish);
        let mut request = scene.request(&name);
        request["status"]["certificate"] = json!(BASE64_STANDARD.encode(chain));
        scene
            .admin
            .call("PUT", &format!("{REQUESTS}/{name}/status"), &request)
            .unwrap();
        let seen = eventually(|| {
            let seen =
                finding(&scene.run(&format!("explain {name} --format json")), &name)["certificate"]
                    .take();
            Some(seen).filter(|seen| number > 0 || seen["chains_to"]["client-ca"] == true)
        });
        let is_trusted = seen["chains_to"]["client-ca"] == true;
        let otherwise = if is_trusted { "" } else { "unknown-authority" };
        assert_eq!(
            seen["chain_fault"].as_str().unwrap_or(otherwise),
            *fault,
            "{name}"
        );

        let (chain, root) = (desk.write("chain.pem", chain), desk.write("root.pem", root));
        // rustls would not even send some of these certificates.
        let key = desk.write("key.pem", wish.key.serialize_pem());
        let mut curl = Command::new("curl");
        curl.args(["--fail", "--insecure", "--noproxy", "*", "--cert"])
            .arg(&chain)
            .arg("--key")
            .arg(key);
        let login = curl
            .arg(format!("{}/api", scene.cluster.server()))
            .output()
            .unwrap();
        let mut openssl = Command::new("openssl");
        openssl
            .args(["verify", "-CAfile"])
            .arg(root)
            .arg("-untrusted")
            .args([&chain, &chain]);
        let verdicts = [
            is_trusted,
            login.status.success(),
            openssl.output().unwrap().status.success(),
        ];
        assert_eq!(
            verdicts,
            [fault.is_empty(); 3],
            "{name}: ours, the API server's and openssl's"
        );
    }
}
