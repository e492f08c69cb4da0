name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    name: Linters and real servers
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup update stable
      - run: .ci/run

  package:
    name: Test and package on ${{ matrix.system }}
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-22.04, macos-15]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: rustup update stable
      - run: cargo test --locked --no-fail-fast
      - run: .ci/package
      - uses: actions/upload-artifact@v4
        with:
          name: omp-${{ runner.os }}-${{ runner.arch }}
          path: target/omp-*.tar.gz
          if-no-files-found: error
