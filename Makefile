# Each target sets up what it needs in .venv. docs/development.md describes them.

# The first interpreter on PATH that GT4Py runs on.
SUPPORTED := import sys; sys.exit(not (3, 12) <= sys.version_info < (3, 15))
PYTHON ?= $(shell for python in python3 python3.12 python3.13 python3.14; do \
	$$python -c '$(SUPPORTED)' 2>/dev/null && echo $$python && break; done)

# Which CuPy and NVRTC to install: cuda12 or cuda13, after the driver, or no-gpu.
DRIVER := $(shell nvidia-smi 2>/dev/null | sed -n 's/.*CUDA Version: *\([0-9]*\).*/\1/p')
GPU ?= $(if $(DRIVER),$(if $(filter 12,$(DRIVER)),cuda12,$(if $(filter 9 10 11,$(DRIVER)),no-gpu,cuda13)),no-gpu)

BIN := .venv/bin
INSTALLED := .venv/installed-$(GPU)
export VIRTUAL_ENV := $(CURDIR)/.venv
export PYO3_PYTHON := $(CURDIR)/$(BIN)/python

.PHONY: bench test test-newest-gt4py lint format build lock prerequisites
.NOTPARALLEL:

bench: build
	$(BIN)/bise bench $(ARGS)

test: build lint
	nvrtc=$$($(BIN)/python -c 'import bise.toolchain as t; print(t.nvrtc_path())') && \
		BISE_NVRTC="$$nvrtc" cargo test --locked --workspace -- --include-ignored
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

# The newest GT4Py goes beside the one that ICON4Py pins.
NEWEST := .venv/newest-gt4py
test-newest-gt4py: build
	$(BIN)/uv pip install --quiet --no-config --no-deps --target $(NEWEST) -r requirements/newest-gt4py.txt
	PYTHONPATH=$(NEWEST) $(BIN)/bise doctor | grep "^GT4Py *$$(sed -n 's/^gt4py==//p' requirements/newest-gt4py.txt)$$"
	PYTHONPATH=$(NEWEST) $(BIN)/pytest -k 'not interpreter and not emulated_gpu' tests/language \
		tests/runtime/test_gt4py_interface.py tests/runtime/test_cross_check.py $(ARGS)

lint: $(INSTALLED)
	@cargo fmt --version >/dev/null 2>&1 || $(call missing,rustfmt,run 'rustup component add rustfmt')
	@cargo clippy --version >/dev/null 2>&1 || $(call missing,Clippy,run 'rustup component add clippy')
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- --deny warnings
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy

format: $(INSTALLED)
	cargo fmt --all
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

build: $(INSTALLED)
	$(BIN)/uv pip install --quiet --no-deps --no-build-isolation --reinstall --editable .

# Keeps the pins that still fit. ARGS=--upgrade moves them all.
COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.12 --no-annotate \
	--custom-compile-command 'make lock' $(ARGS)
lock: $(INSTALLED)
	$(COMPILE) pyproject.toml --extra icon4py --extra upstream --group dev -o requirements/base.txt
	$(COMPILE) --group no-gpu -o requirements/no-gpu.txt
	$(COMPILE) pyproject.toml --no-config --prerelease allow --upgrade | \
		grep -E '^(dace|gt4py)==' > requirements/newest-gt4py.txt
	for cuda in cuda12 cuda13; do \
		$(COMPILE) pyproject.toml --extra $$cuda -c requirements/base.txt -o requirements/$$cuda.txt \
		$$(sed -n 's/^\([^#=]*\)==.*/--no-emit-package \1/p' requirements/base.txt) || exit; done

$(INSTALLED): requirements/base.txt requirements/$(GPU).txt | prerequisites
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c requirements/base.txt uv
	$(BIN)/uv pip install --quiet --no-deps -r requirements/base.txt -r requirements/$(GPU).txt
	rm -f .venv/installed-*
	touch $@

missing = { echo "Missing prerequisite: $(1). To get it, $(2)." >&2; exit 1; }
prerequisites:
	@$(or $(PYTHON),false) -c '$(SUPPORTED)' 2>/dev/null || \
		$(call missing,Python 3.12 to 3.14,install it or name it: make PYTHON=/path/to/python3)
	@$(PYTHON) -c 'import ensurepip, venv' 2>/dev/null || \
		$(call missing,Python's venv module,install your system's python3-venv package)
	@cargo --version >/dev/null 2>&1 || $(call missing,Rust (cargo),see https://rustup.rs)
	@$(CC) --version >/dev/null 2>&1 || $(call missing,a C compiler ($(CC)),install GCC or Clang)
