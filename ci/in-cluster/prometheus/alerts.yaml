# Prometheus rules for the metrics of `csrprobe explain` and `csrprobe run`.
groups:
  - name: csrprobe
    rules:
      - alert: CertificateRequestStuck
        expr: csrprobe_stuck_oldest_seconds > 600
        labels: { severity: warning }
        annotations:
          summary: "Requests to {{ $labels.signer }} on {{ $labels.target }} are {{ $labels.state }}: {{ $labels.cause }}"
          description: "`csrprobe explain` says why, and what to do."
      - alert: CertificateRequestUnsafe
        expr: csrprobe_unsafe_requests > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A pending request on {{ $labels.target }} would gain rights, or claims another's names"
          description: "Do not approve requests in bulk. `csrprobe explain` names it."
      # One denial may be someone's decision. A kubelet's, or several, are an outage.
      - alert: CertificateRequestsRefused
        expr: csrprobe_faulty_requests{signer=~"kubernetes.io/.*kubelet.*"} > 0 or csrprobe_faulty_requests >= 3
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Requests to {{ $labels.signer }} on {{ $labels.target }} are {{ $labels.state }}, to no use: {{ $labels.cause }}"
          description: "`csrprobe explain` says why, and what to do."
      - alert: CertificateTrustBroken
        expr: csrprobe_trust_faults{cause!~".*-ends-soon"} > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "A {{ $labels.link }} link on {{ $labels.target }} is broken: {{ $labels.cause }}"
          description: "`csrprobe trust --connect` says what has stopped working, and what to do."
      - alert: CertificateEndsSoon
        expr: csrprobe_trust_faults{cause=~".*-ends-soon"} > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A certificate or CA of a {{ $labels.link }} link on {{ $labels.target }} ends within 30 days"
          description: "`csrprobe trust --connect` names it, and says how to renew it."
      - alert: KubeletBindingMissing
        expr: csrprobe_cluster_warnings{cause="kubelet-binding-missing"} > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Kubelets on {{ $labels.target }} lack a binding that they need to join or to renew"
      # The second part notices one target of several.
      - alert: CsrprobeMetricsAbsent
        expr: absent(csrprobe_explain_up) or (max by (target) (csrprobe_explain_up offset 1h) unless on (target) csrprobe_explain_up)
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The metrics of csrprobe explain are not being scraped"
      - alert: CsrprobeExplainBlind
        expr: csrprobe_explain_up == 0 or time() - csrprobe_explain_timestamp_seconds > 3600
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "csrprobe explain cannot read {{ $labels.target }}, or has stopped running"
      - alert: CertificateApiDiffers
        expr: csrprobe_run_exit_code == 1
        labels: { severity: warning }
        annotations:
          summary: "The certificates API of {{ $labels.target }} differs from upstream, or from its baseline"
      - alert: CsrprobeRunBlind
        expr: csrprobe_run_exit_code > 1 or time() - csrprobe_run_timestamp_seconds > 8 * 86400
        labels: { severity: warning }
        annotations:
          summary: "csrprobe run could not test {{ $labels.target }}, or has not run for eight days"
