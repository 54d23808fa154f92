# For a cluster without Prometheus: a Job every ten minutes, which fails if there is a fault.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: csrprobe-monitor
  namespace: csrprobe-monitor
spec:
  schedule: "*/10 * * * *"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 300
  successfulJobsHistoryLimit: 1
  failedJobsHistoryLimit: 3
  jobTemplate:
    spec:
      # Exit 1 is a finding, which a second try would only repeat.
      backoffLimit: 0
      activeDeadlineSeconds: 300
      template:
        metadata:
          labels:
            app.kubernetes.io/name: csrprobe-monitor
        spec:
          serviceAccountName: csrprobe-monitor
          restartPolicy: Never
          nodeSelector:
            kubernetes.io/os: linux
          securityContext:
            runAsNonRoot: true
            seccompProfile:
              type: RuntimeDefault
          containers:
            - name: csrprobe
              # Built from the Containerfile. Replace it with the name in your own registry.
              image: localhost/csrprobe:dev
              args: [explain, --fail-after, 10m]
              resources:
                requests: { cpu: 50m, memory: 32Mi }
                limits: { memory: 256Mi }
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities:
                  drop: [ALL]
