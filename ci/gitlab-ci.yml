# Runs csrprobe on a kind cluster of each Kubernetes version. Copy this file into your repository,
# `include` it from .gitlab-ci.yml, and set two CI/CD variables:
#
#   CSRPROBE_GIT  the URL of a git repository that holds csrprobe's source
#   CSRPROBE_REV  the commit or tag to build
#
# These are used if your repository has them:
#
#   .csrprobe/kind.yaml   a kind configuration that sets the cluster up like yours, without `networking`
#   .csrprobe/baselines/  the differences that you accept, such as kind-v1.37.0.toml
#
# The runner must allow privileged containers, as for any Docker-in-Docker job.

csrprobe-tools:
  stage: test
  needs: []
  image: rust:1.95-trixie
  variables:
    KIND_RELEASE: https://github.com/kubernetes-sigs/kind/releases/download/v0.33.0
  cache:
    key: csrprobe-tools
    paths: [csrprobe-tools]
  script:
    # This does nothing if the cache held that revision.
    - |
      cargo install --locked --root csrprobe-tools csrprobe \
        --git "${CSRPROBE_GIT:?set this CI/CD variable}" \
        --rev "${CSRPROBE_REV:?set this CI/CD variable}"
    - |
      cd csrprobe-tools/bin
      curl -fsSL --retry 3 -O "$KIND_RELEASE/kind-linux-amd64"
      curl -fsSL --retry 3 "$KIND_RELEASE/kind-linux-amd64.sha256sum" | sha256sum --check
      mv kind-linux-amd64 kind
      chmod +x kind
  artifacts:
    paths: [csrprobe-tools/bin]
    expire_in: 7 days

csrprobe:
  stage: test
  needs: [csrprobe-tools]
  image: debian:trixie-slim
  services:
    - name: docker:28-dind
      alias: docker
  timeout: 20m
  parallel:
    # The notes of each kind release list the images that were built for it.
    matrix:
      - IMAGE:
          - kindest/node:v1.37.0@sha256:a1ed56cfb0e7b93589bdf97c8cd566405a265939e3620fc4f5de89adff580ae5
          - kindest/node:v1.36.4@sha256:099e049362a1526b2db71494e1947aae99bd16290d7c895f2b7ea312e3cbfaed
          - kindest/node:v1.35.8@sha256:07b2536e30b803ed61d1677a79df6115f798ce64c80f9e22f6ed45afd09323c0
  variables:
    SUITE: standard
    ENGINE_HOST: docker
    DOCKER_HOST: tcp://docker:2376
    DOCKER_TLS_CERTDIR: /certs
    DOCKER_TLS_VERIFY: "1"
    DOCKER_CERT_PATH: /certs/client
  script:
    - apt-get update -q
    # The image trusts no CA, and `--local` downloads over HTTPS.
    - apt-get install -qy --no-install-recommends ca-certificates docker-cli
    - export PATH="$PWD/csrprobe-tools/bin:$PATH"
    # The engine is in another container, so kind's default of 127.0.0.1 would be out of reach.
    - |
      address=$(getent ahostsv4 "$ENGINE_HOST" | sed -n '1s/ .*//p')
      {
        if [ -f .csrprobe/kind.yaml ]; then
          cat .csrprobe/kind.yaml
        else
          printf 'kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4'
        fi
        printf '\nnetworking: {apiServerAddress: %s, apiServerPort: 6443}\n' "$address"
      } > csrprobe-kind.yaml
    - mkdir -p .csrprobe/baselines csrprobe-results
    - |
      csrprobe run --kind "$IMAGE" --kind-config csrprobe-kind.yaml --suite "$SUITE" \
        --baseline .csrprobe/baselines --report-dir csrprobe-results --junit csrprobe-results
  artifacts:
    when: always
    paths: [csrprobe-results]
    reports:
      junit: csrprobe-results/*.xml

# GitLab has no job summaries, so the comparison is a page that merge requests link to.
csrprobe-compare:
  stage: test
  needs: [csrprobe-tools, csrprobe]
  when: always
  image: debian:trixie-slim
  script:
    - csrprobe-tools/bin/csrprobe table csrprobe-results --format markdown
    - csrprobe-tools/bin/csrprobe table csrprobe-results --format html --out csrprobe.html
  artifacts:
    expose_as: csrprobe
    paths: [csrprobe.html]
