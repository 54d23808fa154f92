//! The steps of docs/reference/in-cluster.md as they are written, and Prometheus scraping the monitor.

use super::Node;
use crate::stand_in::project;

/// Imported in place of `docker build`.
const IMAGE: &str = "localhost/csrprobe:dev";

/// The `sh` blocks of one section.
fn steps(heading: &str) -> String {
    let page = std::fs::read_to_string(project("docs/reference/in-cluster.md")).unwrap();
    let section = page
        .split("\n## ")
        .find(|section| section.starts_with(heading))
        .unwrap();
    let blocks = section
        .split("```sh\n")
        .skip(1)
        .map(|block| block.split_once("```").unwrap().0);
    format!("IMAGE={IMAGE}\n{}", blocks.collect::<String>())
}

#[test]
#[ignore = "needs a real node"]
fn the_job_reports_and_the_monitor_raises_alerts() {
    let node = Node::new();
    node.must(&format!(
        r#"start_node; import_image {IMAGE} '["csrprobe"]' csrprobe
        kubectl config rename-context "$(kubectl config current-context)" prod
        cp --recursive --dereference ci copy; rm ci; mv copy ci
        # The quick suite shows the same in less time.
        sed -i 's/args: \[run, /&--suite, quick, --stall-after, 3s, /' ci/in-cluster/job.yaml"#
    ));
    node.must(&steps("Run the suite as a Job"))
        .says("Nothing needs attention");

    node.must(&steps("Monitor"));
    node.must(r#"sed '/ for: /d' ci/in-cluster/prometheus/alerts.yaml > alerts.yaml
        pod=$(kubectl get pods --namespace csrprobe-monitor --output 'jsonpath={.items[0].status.podIP}')
        jq --null-input --arg pod "$pod:9469" '{global: {scrape_interval: "1s", evaluation_interval: "1s"}, rule_files: ["alerts.yaml"],
          scrape_configs: [{job_name: "csrprobe", static_configs: [{targets: [$pod]}]}]}' > prometheus.yml
        start prometheus prometheus --config.file prometheus.yml --web.listen-address 127.0.0.1:9090 --storage.tsdb.path data"#);
    let query =
        |expression: &str| format!("promtool query instant http://127.0.0.1:9090 \"{expression}\"");
    node.must(&format!(
        "eventually eval '{} | grep \"=> 1\"'",
        query("csrprobe_explain_up")
    ));
    node.must(&format!(
        "eventually eval '! {} | grep ALERTS'",
        query("ALERTS")
    ));
    node.must(&query("csrprobe_certificate_not_after_timestamp_seconds"))
        .says("kubelet node-1");
    // Its role leaves only Secrets and access reviews unread.
    node.must("eventually kubectl run system --namespace kube-system --image localhost/toolbox:dev; kubectl wait --namespace kube-system pod/system --for condition=Ready");
    let gaps = node.must("kubectl exec --namespace csrprobe-monitor deployment/csrprobe-monitor -- csrprobe explain --format json | jq -c '[.clusters[0].not_checked[].cause]'");
    assert_eq!(gaps.stdout.trim(), r#"["tokens-unknown"]"#);

    // An approver denies the kubelet, and cluster-info has another CA.
    node.must(r#"run_kubelet --rotate-server-certificates; eventually eval 'kubectl get csr | grep Pending'
        kubectl get csr --field-selector spec.signerName=kubernetes.io/kubelet-serving --output name | xargs kubectl certificate deny
        make_ca other kubernetes
        publish_cluster_info other.crt"#);
    let fires = |alert: &str| {
        node.must(&format!(
            "eventually eval '{} | grep {alert}'",
            query("ALERTS")
        ))
    };
    fires("CertificateRequestsRefused");
    fires("CertificateTrustBroken");
    node.must("kubectl --context prod delete -k ci/in-cluster/monitor --wait=false");
    fires("CsrprobeMetricsAbsent");
}
