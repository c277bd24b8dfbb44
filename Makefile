PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
VERSIONS ?= 3.2a 3.3a 3.4 3.5a 3.6a
PYTHONS ?= 3.11 3.12 3.13 3.14 3.15
FUZZ_TARGETS ?= wire rows stat pin
FUZZ_SECONDS ?= 300
KILLS ?= 10000000
SOAK_SECONDS ?= 1800

export PIP_QUIET := 1
export VIRTUAL_ENV := $(CURDIR)/.venv
export PYO3_PYTHON := $(BIN)/python
# The tests start many interpreters, each of which would otherwise compile the package anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-agents test-more-agents test-dropin test-pythons build lint docs picture header bench bench-agents bench-rust torture simulate mutants soak test-matrix fuzz \
	check-macos check-workflow check-packages

demo:
	@.ci/need-tmux
	@.ci/quietly 'Building paneproof, which takes a few minutes the first time' $(MAKE) build
	@$(BIN)/paneproof demo

# LONG=1 adds the tests that take many seconds each, as CI does.
test: build
	cargo test --quiet --locked -p paneproof-core -p paneproof-capi
	$(BIN)/python -m pytest -q -n 8 $(if $(LONG),,-m 'not long')

# A release build, installed in .venv, and the standalone C library in target/release.
build: target/built
	@.ci/need-tmux

# Each of the two commands outdates a crate of the other's, so cargo alone would always rebuild.
target/built: .venv/ready Cargo.toml Cargo.lock $(shell find rust/core rust/python rust/capi -type f)
	$(BIN)/maturin develop --release --quiet
	cargo build --release --quiet --locked -p paneproof-capi
	@touch $@

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --upgrade 'pip>=25.1'
	$(BIN)/pip install --group dev
	@touch $@

lint: build
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --strict
	$(BIN)/python -m mypy.stubtest paneproof._native
	cargo fmt --all --check
	cargo clippy --quiet --locked --workspace --all-targets -- -D warnings
	cd rust/fuzz && cargo fmt --check && cargo clippy --quiet --locked -- -D warnings

# Builds the manual in build/site. The reference comes from the docstrings and the commands' help.
docs: build
	$(BIN)/mkdocs build

# Renews the README's picture of a terminal, from a capture of a real tmux.
picture: build
	$(BIN)/python docs/tools/picture.py docs/images/terminal.svg

header:
	UPDATE_HEADER=1 cargo test --quiet -p paneproof-capi --test header

# ARGS=--short for a quick run; ARGS=--write to renew the figures in docs/performance.md, or
# ARGS='--write --only sync,calls' for some of its sections.
bench: build
	cargo build --release --quiet --locked -p paneproof-core --example floor
	PATH="$$PATH:$$(.ci/programs)" $(BIN)/python benches/run.py $(ARGS)

bench-agents: build
	PYTHONPATH=tests:tests/helpers .ci/agents $(BIN)/python benches/real_turns.py

bench-rust:
	cargo bench --locked -p paneproof-core --bench core -- $(ARGS)

# The real Claude Code and Codex, from PyPI, against a mock model. Linux only.
test-agents: build
	.ci/agents $(BIN)/python -m pytest -q -n 2 tests/real_agents $(ARGS)

# aider, Mistral Vibe, gptme, shells and REPLs, directly and behind ssh.
test-more-agents: build
	PATH="$$PATH:$$(.ci/programs)" MORE=1 .ci/agents $(BIN)/python -m pytest -qrP tests/real_agents/test_others.py $(ARGS)

# The tests of libtmux, tmuxp and CPython's subprocesses, with and without the drop-in.
# SHORT=1 runs only the core of libtmux's.
test-dropin: build
	.ci/suites

# The drop-in against `subprocess`, on each supported Python.
test-pythons: build
	.ci/pythons $(PYTHONS)

torture: build
	cd tests && PYTHONPATH=helpers $(BIN)/python -m torture $(ARGS)

# Kills of a modelled pane by the real state machine.
simulate:
	KILLS=$(KILLS) cargo test --release --quiet --locked -p paneproof-core --lib simulation -- --nocapture

# Plants each fault that cargo-mutants can think of in the deciding code, and lists those that no
# test notices. ARGS=--list shows them all.
mutants: build
	.ci/mutants $(ARGS)

soak: build
	$(BIN)/python tests/helpers/soak.py $(SOAK_SECONDS)

test-matrix: build
	.ci/matrix $(VERSIONS)

fuzz:
	cd rust/fuzz && for target in $(FUZZ_TARGETS); do \
		mkdir -p corpus/$$target && RUSTC_BOOTSTRAP=1 cargo fuzz run --fuzz-dir . $$target -- \
			-max_total_time=$(FUZZ_SECONDS) -dict=words.dict || exit; \
	done

# ARGS=--release for a wheel that is fit to use.
check-macos: .venv/ready
	.ci/macos $(ARGS)

check-workflow:
	.ci/conda actionlint actionlint
	build/actionlint/bin/actionlint

# WAYS=wheel checks only that one.
check-packages: .venv/ready
	@.ci/need-tmux
	.ci/packages $(WAYS)
