# The monitor for Prometheus to scrape: kubectl apply -k ci/in-cluster/monitor
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [access.yaml, deployment.yaml]
images:
  - name: localhost/csrprobe
    # The image that you built from the Containerfile.
    newName: localhost/csrprobe
    newTag: dev
