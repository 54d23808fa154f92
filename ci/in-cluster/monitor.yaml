# Written by ci/generate from the files in monitor/. It needs no other file here.
# The monitor's namespace and account. Its roles only read, and cannot read Secrets.
apiVersion: v1
kind: Namespace
metadata:
  name: csrprobe-monitor
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: csrprobe-monitor
  namespace: csrprobe-monitor
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: csrprobe-monitor
rules:
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests, podcertificaterequests, clustertrustbundles]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [events, nodes, services]
    verbs: [list]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, clusterrolebindings, roles, rolebindings]
    verbs: [list]
  - apiGroups: [""]
    resources: [services, endpoints]
    resourceNames: [kubernetes]
    verbs: [get]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    resourceNames: [kubernetes]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames:
      [cluster-info, extension-apiserver-authentication, kube-root-ca.crt, kubeadm-config, kubelet-config, microshift-version]
    verbs: [get]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [kube-controller-manager]
    verbs: [get]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    verbs: [list]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [list]
  # These show an approver that is not running, and whether metrics-server verifies kubelets.
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get, list]
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: csrprobe-monitor
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: csrprobe-monitor
subjects:
  - kind: ServiceAccount
    name: csrprobe-monitor
    namespace: csrprobe-monitor
---
# It asks for none of a pod's log, to see whether the API server can reach that pod's kubelet.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: csrprobe-monitor
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: csrprobe-monitor
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: csrprobe-monitor
subjects:
  - kind: ServiceAccount
    name: csrprobe-monitor
    namespace: csrprobe-monitor
---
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
