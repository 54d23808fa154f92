apiVersion: apps/v1
kind: Deployment
metadata:
  name: csrprobe-monitor
  namespace: csrprobe-monitor
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: csrprobe-monitor
      app.kubernetes.io/component: metrics
  template:
    metadata:
      labels:
        app.kubernetes.io/name: csrprobe-monitor
        app.kubernetes.io/component: metrics
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9469"
    spec:
      serviceAccountName: csrprobe-monitor
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: csrprobe
          image: localhost/csrprobe:dev
          args: [explain, --connect, --listen, ":9469"]
          ports:
            - { name: metrics, containerPort: 9469 }
          readinessProbe:
            tcpSocket: { port: metrics }
          resources:
            requests: { cpu: 50m, memory: 32Mi }
            limits: { memory: 256Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
---
apiVersion: v1
kind: Service
metadata:
  name: csrprobe-monitor
  namespace: csrprobe-monitor
  labels:
    app.kubernetes.io/name: csrprobe-monitor
spec:
  selector:
    app.kubernetes.io/name: csrprobe-monitor
    app.kubernetes.io/component: metrics
  ports:
    - { name: metrics, port: 9469, targetPort: metrics }
