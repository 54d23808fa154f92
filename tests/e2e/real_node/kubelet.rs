//! A real kubelet's certificates, and a webhook in a pod.

use super::Node;
use crate::trust::findings;

const FILES: &str = "--files /etc/kubernetes --files /var/lib/kubelet/pki";
const VERIFYING: &str = "--kubelet-certificate-authority=/etc/kubernetes/pki/ca.crt";

#[test]
#[ignore = "needs a real node"]
fn a_fresh_cluster_passes_and_kubectl_logs_fails_exactly_when_we_say_so() {
    let node = Node::new();
    node.must("start_node; run_pod idle 'echo here; busybox sleep 1d'");
    node.must(
        "for _ in {1..20}; do csrprobe trust; done; csrprobe explain --connect --fail-after 1m",
    );
    let found = findings(&node.must("csrprobe trust --connect --format json"));
    assert_eq!(found, ["warning kubelet-self-signed kubelet node-1"]);
    node.must(&format!(
        "csrprobe trust {FILES}; csrprobe trust {FILES} --kubeconfig $KUBECONFIG"
    ));

    // metrics-server verifies kubelets unless it is told not to.
    node.must(r#"kubectl create deployment metrics-server --namespace kube-system --image localhost/toolbox:dev --replicas 0
        kubectl create -f - <<< '{"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": "v1beta1.metrics.k8s.io"},
          "spec": {"group": "metrics.k8s.io", "version": "v1beta1", "groupPriorityMinimum": 100, "versionPriority": 100,
            "insecureSkipTLSVerify": true, "service": {"namespace": "kube-system", "name": "metrics-server"}}}'"#);
    node.run("csrprobe explain --fail-after 1h")
        .exits(1)
        .says("metrics-server tries to");
    node.must("kubectl delete apiservice v1beta1.metrics.k8s.io");

    let is_down = |cause: &str| {
        assert!(!node.can("kubectl logs idle"));
        assert_eq!(
            findings(&node.run("csrprobe trust --format json").exits(1)),
            [format!("fault {cause} kubelet node-1")]
        );
        node.run("csrprobe explain node/node-1 --fail-after 1h")
            .exits(1)
    };
    node.must(&format!(
        "run_component kube-apiserver {VERIFYING}; eventually kubectl get --raw /readyz"
    ));
    is_down("kubelet-self-signed")
        .says("serverTLSBootstrap")
        .says("x509: ");

    node.must("run_kubelet --rotate-server-certificates; eventually eval 'kubectl get csr | grep Pending'");
    node.must("kubectl patch configmap kubelet-config --namespace kube-system --patch '{\"data\": {\"kubelet\": \"serverTLSBootstrap: true\"}}'");
    let ran = is_down("api-server-cannot-connect").says("It checks out");
    node.run("csrprobe trust --connect")
        .exits(1)
        .says("No certificate is presented by kubelet node-1");
    node.must(
        ran.stdout
            .lines()
            .find(|line| line.contains(" certificate approve "))
            .unwrap(),
    );
    node.must("eventually kubectl logs idle");
    assert_eq!(
        findings(&node.must("csrprobe trust --connect --format json")),
        [""; 0]
    );
    node.must("csrprobe explain --connect")
        .says("Nothing is stuck.");

    // A webhook behind a Service is reached by a port-forward.
    node.must(r#"make_ca ca webhooks; make_ca twin webhooks
        issue hook ca /CN=hook DNS:hook.default.svc
        run_pod hook "echo '$(cat hook.crt hook.key)' > /dev/shm/tls; openssl s_server -accept 8443 -cert /dev/shm/tls -www"
        kubectl expose pod hook --port 443 --target-port 8443"#);
    let with_bundle = |ca: &str| {
        node.must(&format!(r#"jq --null-input --arg ca "$(base64 -w0 {ca}.crt)" '{{
        apiVersion: "admissionregistration.k8s.io/v1", kind: "MutatingWebhookConfiguration", metadata: {{name: "hook"}},
        webhooks: [{{name: "hook.example.com", sideEffects: "None", admissionReviewVersions: ["v1"],
          clientConfig: {{caBundle: $ca, service: {{namespace: "default", name: "hook"}}}}}}]}}' | kubectl apply -f -"#))
    };
    with_bundle("ca");
    node.must("eventually eval 'csrprobe explain mutatingwebhookconfiguration/hook --connect | grep works'");
    with_bundle("twin");
    assert_eq!(
        findings(&node.run("csrprobe trust --connect --format json").exits(1)),
        ["fault wrong-ca webhook hook.example.com in hook"]
    );
}

#[test]
#[ignore = "needs a real node"]
fn a_kubelet_joins_and_renews_once_the_printed_commands_are_run() {
    let node = Node::new();
    // A signer dates a certificate back by five minutes, so a kubelet renews one of 70 s within
    // about half a minute.
    node.must("start_runtime; start_control_plane
        run_component kube-controller-manager --cluster-signing-duration=70s
        kubectl delete clusterrolebinding kubeadm:node-autoapprove-bootstrap kubeadm:node-autoapprove-certificate-rotation");
    let bind = |role: &str| {
        node.must("eventually eval 'kubectl get csr | grep Pending'");
        let ran = node.must("csrprobe explain node/node-1").says(&format!(
            "lacks the role system:certificates.k8s.io:certificatesigningrequests:{role}"
        ));
        node.must(
            ran.stdout
                .lines()
                .find(|line| line.contains("create clusterrolebinding"))
                .unwrap(),
        );
    };
    std::thread::scope(|scope| {
        scope.spawn(|| node.must("bootstrap_kubelet"));
        bind("nodeclient");
    });
    let current = "readlink /var/lib/kubelet/pki/kubelet-client-current.pem";
    let first = node.must(current).stdout;
    node.must("csrprobe explain").says("selfnodeclient");
    bind("selfnodeclient");
    node.must(&format!(
        "eventually eval '[[ $({current}) != {} ]]'",
        first.trim()
    ));
    node.must(&format!("csrprobe trust {FILES} --kubeconfig $KUBECONFIG"));
}
