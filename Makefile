# Needs Python 3.11 or later, a Rust toolchain and make. Everything else goes into .venv.
PYTHON ?= python3
BIN := .venv/bin
SOURCES := pyproject.toml Cargo.toml Cargo.lock $(shell find rust -name '*.rs' -o -name Cargo.toml)
export PYO3_PYTHON := $(CURDIR)/$(BIN)/python

# Cargo schedules its own jobs.
unexport MAKEFLAGS

.PHONY: demo test test-rust test-python test-engines lint lint-rust lint-python docs bench experiments packages

demo: .venv/installed
	$(BIN)/stumprank demo

test: test-rust test-python

# The binding has no tests here, but with it the dependencies get the features that it built them with.
test-rust:
	cargo test --locked --tests --workspace --exclude stumprank-benches

# Each worker has a core, so more threads would only wait on each other. Tests of threads ask for them.
test-python: .venv/with-dev
	POLARS_MAX_THREADS=1 RAYON_NUM_THREADS=1 OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 \
	$(BIN)/pytest --numprocesses 2 --dist worksteal

# The exports in real engines, and the pages in a browser. Needs Java 17, micromamba, and
# Debian's chromium, fonts-liberation, libreoffice-writer, libreoffice-calc and poppler-utils.
# Fewer of them, on fewer rows: make test-engines ONLY=spark STUMPRANK_ENGINE_ROWS=500
test-engines: .venv/with-engines
	.ci/with-postgres $(BIN)/pytest tests/engines -k "$(ONLY)"

lint: lint-rust lint-python

lint-rust: | $(BIN)/python
	cargo fmt --all --check
	rustfmt --edition 2024 --check rust/data/src/loss/*.rs # declared in a macro, so cargo misses them
	cargo clippy --locked --workspace --all-targets -- -D warnings

lint-python: .venv/with-dev
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy

# The manual, in site/. A warning or a broken link fails it.
docs: .venv/with-dev
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

# Every comparison, or some by name: make bench ONLY="fit_speed scoring"
bench: .venv/with-bench
	$(BIN)/python -m benches $(ONLY)

experiments: .venv/with-dev
	$(BIN)/python -m experiments

packages: .venv/with-dev
	.ci/packages $(CURDIR)/$(BIN)

$(BIN)/python:
	$(PYTHON) -m venv .venv

# Unlike pip, it fetches the packages while the extension builds.
$(BIN)/uv: | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv

# These build the extension, and install the package in place: alone, or with the named extra.
.venv/installed: $(SOURCES) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/with-%: $(SOURCES) | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --reinstall-package stumprank --editable ".[$*]"
	touch $@
