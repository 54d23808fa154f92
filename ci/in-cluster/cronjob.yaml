# The run of job.yaml, once a week. It needs account.yaml and role.yaml.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: csrprobe
  namespace: csrprobe
spec:
  schedule: "23 4 * * 1"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
  successfulJobsHistoryLimit: 3
  failedJobsHistoryLimit: 3
  jobTemplate:
    spec:
      # Exit 1 is a finding, which a second try would only repeat.
      backoffLimit: 0
      activeDeadlineSeconds: 1800
      template:
        metadata:
          labels:
            app.kubernetes.io/name: csrprobe
        spec:
          serviceAccountName: csrprobe
          restartPolicy: Never
          # Time to delete the requests and print the partial report.
          terminationGracePeriodSeconds: 60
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
              args: [run, --yes, --report, "-"]
              resources:
                requests: { cpu: 100m, memory: 64Mi }
                limits: { memory: 256Mi }
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities:
                  drop: [ALL]
