name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable && rustup default stable
      # The tests of a full or read-only disk mount one in a namespace of their own.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: bash .ci/run

  binary:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-latest, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable && rustup default stable
      - run: cargo test --locked
      - run: cargo build --release --locked
      # An artifact's own zip would lose the executable bit.
      - run: tar -czf "worktally-${{ matrix.target }}.tar.gz" LICENSE -C target/release worktally
      - uses: actions/upload-artifact@v4
        with:
          name: worktally-${{ matrix.target }}
          path: worktally-${{ matrix.target }}.tar.gz
