# promtool test rules alerts.test.yaml
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - { series: 'csrprobe_stuck_oldest_seconds{target="bad"}', values: 0+60x90 }
      - { series: 'csrprobe_unsafe_requests{target="bad"}', values: 1x90 }
      - { series: 'csrprobe_faulty_requests{target="bad",signer="kubernetes.io/kubelet-serving"}', values: 1x90 }
      - { series: 'csrprobe_faulty_requests{target="good",signer="kubernetes.io/kube-apiserver-client"}', values: 1x90 }
      - { series: 'csrprobe_trust_faults{target="bad",cause="wrong-ca"}', values: 1x90 }
      - { series: 'csrprobe_trust_faults{target="aging",cause="ca-ends-soon"}', values: 1x90 }
      - { series: 'csrprobe_cluster_warnings{target="bad",cause="kubelet-binding-missing"}', values: 1x90 }
      - { series: 'csrprobe_explain_up{target="gone"}', values: 1x40 }
      - { series: 'csrprobe_explain_up{target="bad"}', values: 0x90 }
      - { series: 'csrprobe_run_exit_code{target="bad"}', values: 1x90 }
      - { series: 'csrprobe_run_exit_code{target="away"}', values: 3x90 }
      - { series: 'csrprobe_explain_timestamp_seconds{target="away"}', values: 0x90 }
      - { series: 'csrprobe_stuck_oldest_seconds{target="good"}', values: 30x90 }
      - { series: 'csrprobe_unsafe_requests{target="good"}', values: 0x90 }
      - { series: 'csrprobe_explain_up{target="good"}', values: 1x90 }
      - { series: 'csrprobe_explain_timestamp_seconds{target="good"}', values: 0+60x90 }
      - { series: 'csrprobe_run_exit_code{target="good"}', values: 0x90 }
      - { series: 'csrprobe_run_timestamp_seconds{target="good"}', values: 0x90 }
    promql_expr_test:
      - expr: count by (alertname, target) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples:
          - { labels: '{alertname="CertificateRequestStuck",target="bad"}', value: 1 }
          - { labels: '{alertname="CertificateRequestUnsafe",target="bad"}', value: 1 }
          - { labels: '{alertname="CsrprobeExplainBlind",target="bad"}', value: 1 }
          - { labels: '{alertname="CsrprobeExplainBlind",target="away"}', value: 1 }
          - { labels: '{alertname="CertificateApiDiffers",target="bad"}', value: 1 }
          - { labels: '{alertname="CsrprobeRunBlind",target="away"}', value: 1 }
          - { labels: '{alertname="CertificateRequestsRefused",target="bad"}', value: 1 }
          - { labels: '{alertname="CertificateTrustBroken",target="bad"}', value: 1 }
          - { labels: '{alertname="CertificateEndsSoon",target="aging"}', value: 1 }
          - { labels: '{alertname="KubeletBindingMissing",target="bad"}', value: 1 }
          - { labels: '{alertname="CsrprobeMetricsAbsent",target="gone"}', value: 1 }
  - interval: 1m
    input_series: []
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="CsrprobeMetricsAbsent"}', value: 1 }
