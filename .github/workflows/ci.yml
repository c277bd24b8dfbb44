name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
        python: ["3.11", "3.15"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: make test
      - run: make lint
      - run: make docs

  sdist:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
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
          - { os: ubuntu-latest, target: x86_64-unknown-linux-gnu, tag: auto }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu, tag: auto }
          - { os: ubuntu-latest, target: x86_64-unknown-linux-musl, tag: musllinux_1_2 }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl, tag: musllinux_1_2 }
          - { os: macos-latest, target: universal2-apple-darwin, tag: auto }
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: ${{ matrix.tag }}
          args: --release --out dist
      - if: matrix.tag == 'auto'
        run: .ci/need-tmux && .ci/try-package dist/*.whl
      - if: matrix.tag != 'auto'
        run: >
          docker run --rm --init --volume "$PWD:/project:ro" --workdir /project python:3.11-alpine
          sh -c 'apk add bash tmux && .ci/try-package dist/*.whl'
      - uses: actions/upload-artifact@v6
        with:
          name: package-${{ matrix.target }}
          path: dist

  publish:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: [test, sdist, wheels]
    runs-on: ubuntu-latest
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
