# The template of the krew manifest. ci/release/index fills in what stands between @ signs.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: csrprobe
spec:
  version: "@TAG@"
  homepage: "@HOMEPAGE@"
  shortDescription: Find out which certificate requests work
  description: |
    Submits harmless certificate signing requests to a cluster, and reports
    which are issued, which fail and which stall, and how that differs from
    upstream Kubernetes.
  caveats: |
    A run creates, approves and deletes CertificateSigningRequests, after asking.
    `kubectl csrprobe plan --rbac` prints the role that it needs.
  platforms:
    - selector:
        matchLabels: { os: linux, arch: amd64 }
      uri: "@DOWNLOADS@/csrprobe-@TAG@-linux-amd64.tar.gz"
      sha256: "@SHA256:linux-amd64@"
      bin: csrprobe
    - selector:
        matchLabels: { os: linux, arch: arm64 }
      uri: "@DOWNLOADS@/csrprobe-@TAG@-linux-arm64.tar.gz"
      sha256: "@SHA256:linux-arm64@"
      bin: csrprobe
    - selector:
        matchLabels: { os: darwin, arch: amd64 }
      uri: "@DOWNLOADS@/csrprobe-@TAG@-darwin-amd64.tar.gz"
      sha256: "@SHA256:darwin-amd64@"
      bin: csrprobe
    - selector:
        matchLabels: { os: darwin, arch: arm64 }
      uri: "@DOWNLOADS@/csrprobe-@TAG@-darwin-arm64.tar.gz"
      sha256: "@SHA256:darwin-arm64@"
      bin: csrprobe
    - selector:
        matchLabels: { os: windows, arch: amd64 }
      uri: "@DOWNLOADS@/csrprobe-@TAG@-windows-amd64.tar.gz"
      sha256: "@SHA256:windows-amd64@"
      bin: csrprobe.exe
