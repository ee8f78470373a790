name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  simulator:
    name: Linters, and tests on the simulator
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          fetch-depth: 0 # the upgrade test builds an earlier commit
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          check-latest: true
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/ctcast
            ~/.m2/repository
          key: peers-${{ hashFiles('.ci/*', '**/pom.xml', '**/requirements.txt') }}
      - run: .ci/run

  race:
    name: Tests under the race detector
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          check-latest: true
      - uses: actions/cache/restore@v4
        with:
          path: |
            ~/.cache/ctcast
            ~/.m2/repository
          key: peers-${{ hashFiles('.ci/*', '**/pom.xml', '**/requirements.txt') }}
      - run: .ci/run --race

  containers:
    name: End-to-end tests on SQL Server and Kafka containers
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    env:
      CTCAST_TEST_CONTAINERS: "1"
      CTCAST_TEST_REQUIRE_PEERS: "1"
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          check-latest: true
      - run: |
          peers=$(.ci/install-peers)
          eval "$peers"
          go test -count=1 -timeout=80m ./integration/{stream,snapshot,schemachange,gap,formats,replay,debezium,security,operate,crash}
