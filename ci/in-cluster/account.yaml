# The identity that the Job and the CronJob run as. With role.yaml it can approve a certificate for
# any user, so whoever can create a pod in this namespace can become cluster-admin.
apiVersion: v1
kind: Namespace
metadata:
  name: csrprobe
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: csrprobe
  namespace: csrprobe
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: csrprobe
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: csrprobe
subjects:
  - kind: ServiceAccount
    name: csrprobe
    namespace: csrprobe
