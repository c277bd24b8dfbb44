name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

# Rust and the images are pinned, so that a new lint or a new system cannot hold up a release.
env:
  RUSTUP_TOOLCHAIN: "1.95.0"

jobs:
  # All that `.ci/run` checks, and the benchmark, whose ratios go in the job's summary.
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - uses: mamba-org/setup-micromamba@v2
      # The real agents run in namespaces of their own.
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run
      - run: make bench ARGS='--short --judge'

  # Its wheel is uploaded last, and so is published only if all of this has passed.
  macos:
    runs-on: macos-15
    timeout-minutes: 45
    continue-on-error: true
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: LONG=1 make test
      - uses: PyO3/maturin-action@v1
        with:
          rust-toolchain: ${{ env.RUSTUP_TOOLCHAIN }}
          target: universal2-apple-darwin
          args: --release --out dist
      - run: .ci/try-package dist/*.whl
      - uses: actions/upload-artifact@v6
        with:
          name: package-macos
          path: dist

  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: PyO3/maturin-action@v1
        with:
          rust-toolchain: ${{ env.RUSTUP_TOOLCHAIN }}
          command: sdist
          args: --out dist
      - run: .ci/need-tmux && .ci/try-package dist/*.tar.gz
      - uses: actions/upload-artifact@v6
        with:
          name: package-sdist
          path: dist

  wheels:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-gnu, tag: auto }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu, tag: auto }
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-musl, tag: musllinux_1_2 }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl, tag: musllinux_1_2 }
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          rust-toolchain: ${{ env.RUSTUP_TOOLCHAIN }}
          target: ${{ matrix.target }}
          manylinux: ${{ matrix.tag }}
          args: --release --out dist
      - if: matrix.tag == 'auto'
        run: .ci/need-tmux && .ci/try-package dist/*.whl
      - if: matrix.tag != 'auto'
        run: >
          docker run --rm --init --volume "$PWD:/project:ro" --workdir /project python:3.11-alpine3.22
          sh -c 'apk add bash tmux && .ci/try-package dist/*.whl'
      - uses: actions/upload-artifact@v6
        with:
          name: package-${{ matrix.target }}
          path: dist

  publish:
    # It waits for macOS, and goes on whatever has become of that.
    if: >
      !cancelled() && startsWith(github.ref, 'refs/tags/v') && needs.linux.result == 'success' &&
      needs.sdist.result == 'success' && needs.wheels.result == 'success'
    needs: [linux, macos, sdist, wheels]
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          pattern: package-*
          merge-multiple: true
          path: dist
      - name: Check that the tag names the version
        run: test -f "dist/paneproof-${GITHUB_REF_NAME#v}.tar.gz"
      - uses: pypa/gh-action-pypi-publish@release/v1
