//! A whole rotation of the cluster's CA. Each step is first taken too early, and what `trust` has
//! predicted must be exactly what then stops working.

use std::collections::BTreeSet;

use super::Node;
use crate::who_can::scene::first_cluster;

const TRUST: &str = "csrprobe trust --kubeconfig /etc/kubernetes/super-admin.conf --files /etc/kubernetes --files /var/lib/kubelet/pki --connect --format json";

/// Each party, the files and links that stand for it, and a script that succeeds if it works.
const PARTIES: [(&str, &[&str], &str); 7] = [
    ("admin", &["/admin.conf"], "kubectl get nodes"),
    (
        "scheduler",
        &["/scheduler.conf"],
        "kubectl --kubeconfig /etc/kubernetes/scheduler.conf get nodes",
    ),
    (
        "controllers",
        &["/controller-manager.conf"],
        "kubectl --kubeconfig /etc/kubernetes/controller-manager.conf get nodes",
    ),
    (
        "kubelet",
        &[
            "/kubelet.conf",
            "/kubelet-client-current.pem",
            "kubelet node-1",
        ],
        "kubelet_reports",
    ),
    (
        "logs",
        &["/apiserver-kubelet-client.crt"],
        "within 3 as_root logs witness",
    ),
    ("pods", &["pods"], "pod_reaches_api_server"),
    ("joining", &["joining nodes"], "node_can_join"),
];

const HELPERS: &str = r#"
pki=/etc/kubernetes/pki
as_root() { kubectl --kubeconfig /etc/kubernetes/super-admin.conf "$@"; }
renewed() { as_root get lease node-1 --namespace kube-node-lease --output 'jsonpath={.spec.renewTime}'; }
kubelet_reports() { local before; before=$(renewed); within 6 eval "[[ \$(renewed) != $before ]]"; }
pod_reaches_api_server() { sleep 2; tail --lines 1 /var/log/pods/default_witness_*/*/0.log | grep -q trusted; }
node_can_join() {
  timeout 6 kubeadm join phase preflight 192.0.2.1:443 --token abcdef.0123456789abcdef --node-name node-2 \
    --discovery-token-unsafe-skip-ca-verification --ignore-preflight-errors all
}
# trust_in KUBECONFIG BUNDLE
trust_in() { kubectl --kubeconfig "/etc/kubernetes/$1" config set-cluster \
  "$(kubectl --kubeconfig "/etc/kubernetes/$1" config get-clusters | tail -1)" --certificate-authority "$2" --embed-certs; }
pods_get() {
  run_component kube-controller-manager --root-ca-file "$PWD/$1" --cluster-signing-cert-file "$PWD/$2.crt" --cluster-signing-key-file "$PWD/$2.key"
}
pod_has() { eventually eval "cmp $1 /var/lib/kubelet/pods/*/volumes/*/*/ca.crt"; }
# renew NAME: kubeadm signs with the CA in a folder of its own.
renew() {
  mkdir -p signer; cp $pki/*.crt $pki/*.key signer; cp new.crt signer/ca.crt; cp new.key signer/ca.key
  kubeadm certs renew "$1" --cert-dir "$PWD/signer"
  case $1 in *.conf) trust_in "$1" $pki/ca.crt ;; *) cp "signer/$1".{crt,key} $pki ;; esac
}
# This also ends the connections that were made before.
restart() {
  run_component kube-apiserver; eventually as_root get --raw /readyz
  run_kubelet; eventually eval 'openssl s_client -connect 192.0.2.2:10250 < /dev/null'
}
"#;

struct Rotating(Node);

impl Rotating {
    #[track_caller]
    fn must(&self, script: &str) {
        self.0.must(&format!("{HELPERS}\n{script}"));
    }

    /// The parties of the links that `trust` calls broken. It must name no other.
    #[track_caller]
    fn predicted(&self, flags: &str) -> BTreeSet<&'static str> {
        let ran = self.0.run(&format!("{TRUST} {flags}"));
        let mut parties = BTreeSet::new();
        for link in first_cluster(&ran)["links"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|link| link["state"] == "broken")
        {
            let sides = [&link["verifier"], &link["presenter"]].map(|side| side.as_str().unwrap());
            let is_its = |names: &[&str]| {
                names
                    .iter()
                    .any(|name| sides.iter().any(|side| side.ends_with(name)))
            };
            let party = PARTIES.iter().find(|(_, names, _)| is_its(names));
            parties.insert(party.unwrap_or_else(|| panic!("{link:#}")).0);
        }
        ran.exits(i32::from(!parties.is_empty()));
        parties
    }

    /// The parties that do not work. One that is expected to gets time to come back after a restart.
    fn observed(&self, expected: &BTreeSet<&str>) -> BTreeSet<&'static str> {
        std::thread::scope(|scope| {
            let checks = PARTIES.map(|(party, _, check)| {
                let tries = if expected.contains(party) { 1 } else { 10 };
                (
                    party,
                    scope.spawn(move || {
                        (0..tries).any(|_| self.0.can(&format!("{HELPERS}\n{check}")))
                    }),
                )
            });
            let failing = checks
                .into_iter()
                .filter_map(|(party, check)| (!check.join().unwrap()).then_some(party));
            failing.collect()
        })
    }

    /// Asks about a step, takes it, and looks at what has happened.
    #[track_caller]
    fn step(&self, question: &str, step: &str, breaks: &[&str]) {
        let predicted = self.predicted(question);
        assert_eq!(Vec::from_iter(predicted.iter().copied()), breaks);
        self.must(step);
        assert_eq!(self.observed(&predicted), predicted);
        assert_eq!(self.predicted(""), predicted);
    }
}

#[test]
#[ignore = "needs a real node"]
fn at_each_step_exactly_what_was_predicted_stops_working() {
    let cluster = Rotating(Node::new());
    cluster.must(r#"start_node
        run_pod witness 'while :; do
          openssl s_client -connect 10.96.0.1:443 -verify_return_error -CAfile /var/run/secrets/kubernetes.io/serviceaccount/ca.crt \
            < /dev/null > /dev/null 2>&1 && echo trusted || echo refused
          busybox sleep 0.5; done'
        kubeadm token create abcdef.0123456789abcdef --kubeconfig $KUBECONFIG
        cp $pki/ca.crt old.crt; cp $pki/ca.key old.key; cp $pki/apiserver.{crt,key} .
        make_ca new kubernetes; cat old.crt new.crt > both.crt"#);

    // The pods, cluster-info and one kubeconfig are forgotten.
    cluster.must("cp both.crt $pki/ca.crt
        for name in admin super-admin controller-manager kubelet; do trust_in $name.conf both.crt; done
        pods_get old.crt old");
    cluster.step(
        "--activate new.crt",
        "renew apiserver; restart",
        &["joining", "pods", "scheduler"],
    );

    cluster.must(
        "cp apiserver.{crt,key} $pki; trust_in scheduler.conf both.crt
        run_component kube-apiserver; eventually as_root get --raw /readyz
        phase bootstrap-token; pods_get both.crt new; pod_has both.crt",
    );
    cluster.step("--activate new.crt", "renew apiserver; restart", &[]);

    // The administrator, the kubelet and the API server's client certificate are forgotten.
    cluster.must("for name in super-admin controller-manager scheduler; do renew $name.conf; done; KUBECONFIG=/etc/kubernetes/super-admin.conf publish_cluster_info new.crt
        pods_get new.crt new; pod_has new.crt");
    let retire = "cp new.crt $pki/ca.crt; cp new.key $pki/ca.key
        for name in admin super-admin controller-manager scheduler kubelet; do trust_in $name.conf new.crt; done; restart";
    cluster.step("--retire old.crt", retire, &["admin", "kubelet", "logs"]);

    cluster.must("cp both.crt $pki/ca.crt; renew admin.conf; renew apiserver-kubelet-client; bootstrap_kubelet");
    cluster.step("--retire old.crt", retire, &[]);
}
