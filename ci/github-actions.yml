# Runs csrprobe on a kind cluster of each Kubernetes version. Copy this file to
# .github/workflows/csrprobe.yml, and set two repository variables:
#
#   CSRPROBE_GIT  the URL of a git repository that holds csrprobe's source
#   CSRPROBE_REV  the commit or tag to build
#
# These are used if your repository has them:
#
#   .csrprobe/kind.yaml   a kind configuration that sets the cluster up like yours
#   .csrprobe/baselines/  the differences that you accept, such as kind-v1.37.0.toml
name: csrprobe

on:
  pull_request:
  workflow_dispatch:
  schedule:
    - cron: "23 4 * * 1"

permissions:
  contents: read

defaults:
  run:
    shell: bash # Named, because only then does a pipeline fail when its first command does.

env:
  CSRPROBE_GIT: ${{ vars.CSRPROBE_GIT }}
  CSRPROBE_REV: ${{ vars.CSRPROBE_REV }}
  KIND_RELEASE: https://github.com/kubernetes-sigs/kind/releases/download/v0.33.0

jobs:
  tools:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/cache@v5
        with:
          path: tools
          key: csrprobe-${{ env.CSRPROBE_GIT }}-${{ env.CSRPROBE_REV }}
      # This does nothing if the cache held that revision.
      - name: Build csrprobe
        run: |
          cargo install --locked --root tools csrprobe \
            --git "${CSRPROBE_GIT:?set this repository variable}" \
            --rev "${CSRPROBE_REV:?set this repository variable}"
      - name: Download kind
        run: |
          cd tools/bin
          curl -fsSL --retry 3 -O "$KIND_RELEASE/kind-linux-amd64"
          curl -fsSL --retry 3 "$KIND_RELEASE/kind-linux-amd64.sha256sum" | sha256sum --check
          mv kind-linux-amd64 kind
      - uses: actions/upload-artifact@v6
        with:
          name: tools
          path: tools/bin
          retention-days: 7

  probe:
    name: Kubernetes ${{ matrix.version }}
    needs: tools
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        # The notes of each kind release list the images that were built for it.
        include:
          - version: v1.37.0
            digest: sha256:a1ed56cfb0e7b93589bdf97c8cd566405a265939e3620fc4f5de89adff580ae5
          - version: v1.36.4
            digest: sha256:099e049362a1526b2db71494e1947aae99bd16290d7c895f2b7ea312e3cbfaed
          - version: v1.35.8
            digest: sha256:07b2536e30b803ed61d1677a79df6115f798ce64c80f9e22f6ed45afd09323c0
    env:
      IMAGE: kindest/node:${{ matrix.version }}@${{ matrix.digest }}
      SUITE: standard
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          name: tools
          path: csrprobe-tools
      - name: Put the tools on PATH
        run: |
          chmod +x csrprobe-tools/*
          echo "$PWD/csrprobe-tools" >> "$GITHUB_PATH"
      - name: Run csrprobe
        run: |
          mkdir -p .csrprobe/baselines csrprobe-results
          options=(--kind "$IMAGE" --suite "$SUITE" --baseline .csrprobe/baselines)
          if [ -f .csrprobe/kind.yaml ]; then options+=(--kind-config .csrprobe/kind.yaml); fi
          csrprobe run "${options[@]}" --report-dir csrprobe-results --junit csrprobe-results |
            tee csrprobe-summary.txt
      - name: Write the job summary
        if: ${{ !cancelled() }}
        run: |
          if [ -s csrprobe-summary.txt ]; then
            sed 's/^/    /' csrprobe-summary.txt
          else
            echo "The cluster could not be tested. The log says why."
          fi >> "$GITHUB_STEP_SUMMARY"
      - name: Keep the report and the JUnit file
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: csrprobe-${{ matrix.version }}
          path: csrprobe-results

  compare:
    needs: [tools, probe]
    if: ${{ !cancelled() && needs.tools.result == 'success' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: tools
          path: csrprobe-tools
      - uses: actions/download-artifact@v7
        with:
          pattern: csrprobe-*
          merge-multiple: true
          path: csrprobe-results
      - name: Compare the versions
        run: |
          chmod +x csrprobe-tools/csrprobe
          csrprobe-tools/csrprobe table csrprobe-results --format markdown >> "$GITHUB_STEP_SUMMARY"
