name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./.github/actions/toolchain
      - name: Let Chromium use its sandbox
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cargo/registry
            ~/.cache/tollgate
            target
          key: ci-${{ runner.arch }}-${{ hashFiles('Cargo.toml', 'Cargo.lock', 'crates/testkit/src/binaries/*') }}
      - run: .ci/run
