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
BUILT := .venv/built
# In the order in which they are collected, the long files do not come last.
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder --durations 15
export VIRTUAL_ENV := $(CURDIR)/.venv
export PYO3_PYTHON := $(CURDIR)/$(BIN)/python
# Many tests start a process that imports GT4Py, which is three times slower without bytecode.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: bench test test-all test-production test-newest-gt4py lint format build lock kernel-hashes
.PHONY: announce-bench test-rust test-python prerequisites production-packages system-packages
.NOTPARALLEL:

bench: announce-bench $(BUILT)
	$(BIN)/bise bench --sampling-time 5 $(ARGS)

announce-bench:
	$(info Building Bise in .venv, which takes about 5 minutes the first time. Then it times ICON4Py's \
		dynamical core and diffusion, which takes 2 minutes at first and half a minute later on.)

test: build lint test-rust test-python

test-rust: build
	nvrtc=$$($(BIN)/python -c 'import bise.toolchain as t; print(t.nvrtc_path())') && \
		BISE_NVRTC="$$nvrtc" cargo test --locked --workspace -- --include-ignored

test-python: build
	$(PYTEST) $(SELECTION) $(ARGS)

# One pytest run shares its compiled kernels and static fields, and keeps both workers busy.
test-all: SELECTION := -m ''
test-all: production-packages test

test-production: production-packages build
	$(PYTEST) -m production $(ARGS)

# The newest GT4Py goes beside the one that ICON4Py pins.
NEWEST := .venv/newest-gt4py
test-newest-gt4py: build
	$(BIN)/uv pip install --quiet --no-config --no-deps --target $(NEWEST) -r requirements/newest-gt4py.txt
	PYTHONPATH=$(NEWEST) $(BIN)/bise doctor | grep "^GT4Py *$$(sed -n 's/^gt4py==//p' requirements/newest-gt4py.txt)$$"
	PYTHONPATH=$(NEWEST) $(PYTEST) -k 'not interpreter and not emulated_gpu' tests/language \
		tests/runtime/test_gt4py_interface.py tests/runtime/test_cross_check.py tests/step $(ARGS)

kernel-hashes: build
	$(BIN)/python -OO -W ignore tests/support/kernel_hashes.py

lint: $(INSTALLED)
	@cargo fmt --version >/dev/null 2>&1 || $(call missing,rustfmt,run 'rustup component add rustfmt')
	@cargo clippy --version >/dev/null 2>&1 || $(call missing,Clippy,run 'rustup component add clippy')
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- --deny warnings
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	PYTHONPATH=python $(BIN)/lint-imports --no-cache --no-logo

format: $(INSTALLED)
	cargo fmt --all
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

# `build` always asks Cargo, which also knows of changed flags and compilers.
build $(BUILT): $(INSTALLED) $(wildcard pyproject.toml Cargo.*) $(shell find crates 2>/dev/null)
	$(BIN)/uv pip install --quiet --no-deps --no-build-isolation --reinstall --editable .
	touch $(BUILT)

# Keeps the pins that still fit. ARGS=--upgrade moves them all.
COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.12 --no-annotate \
	--custom-compile-command 'make lock' $(ARGS)
lock: $(INSTALLED)
	$(COMPILE) pyproject.toml --extra icon4py --extra upstream --group dev -o requirements/base.txt
	$(COMPILE) --group no-gpu -o requirements/no-gpu.txt
	$(COMPILE) pyproject.toml --no-config --prerelease allow --upgrade | \
		grep -E '^(dace|gt4py)==' > requirements/newest-gt4py.txt
	for extra in cuda12 cuda13 fortran; do \
		$(COMPILE) pyproject.toml --extra $$extra -c requirements/base.txt -o requirements/$$extra.txt \
		$$(sed -n 's/^\([^#=]*\)==.*/--no-emit-package \1/p' requirements/base.txt) || exit; done

$(INSTALLED): requirements/base.txt requirements/$(GPU).txt | prerequisites
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c requirements/base.txt uv
	$(BIN)/uv pip install --quiet --no-deps -r requirements/base.txt -r requirements/$(GPU).txt
	rm -f .venv/installed-*
	touch $@

# GHEX has no wheels and compiles for minutes. Its wheel is kept outside the checkout, in a folder
# for each release, Python, MPI and set of flags. The tests need no fast exchanges.
GHEX_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/bise/ghex
GHEX_FLAGS ?= -O0
GHEX = $(shell grep '^ghex==' requirements/fortran.txt)
production-packages: system-packages $(INSTALLED)
	key=$$({ echo '$(GHEX) $(GHEX_FLAGS)'; $(BIN)/python -V; uname -m; mpirun --version; mpicxx --version; } | cksum) && \
		wheels="$(GHEX_CACHE)/$${key% *}" && \
		if ! test -d "$$wheels"; then \
			echo "Building GHEX, once, into $$wheels" && \
			PIP_CONSTRAINT="$(CURDIR)/requirements/base.txt" $(BIN)/python -m pip wheel --quiet \
				--disable-pip-version-check --no-cache-dir --no-deps --wheel-dir "$$wheels.$$$$" \
				--config-settings 'cmake.define.CMAKE_CXX_FLAGS_RELEASE=$(GHEX_FLAGS) -DNDEBUG' '$(GHEX)' && \
			mv "$$wheels.$$$$" "$$wheels"; \
		fi && \
		$(BIN)/uv pip install --quiet --no-deps -r requirements/fortran.txt "$$wheels"/ghex-*.whl

DEBIAN_PACKAGES := g++ gfortran libboost-dev libopenmpi-dev openmpi-bin
HAS_SYSTEM_PACKAGES := { mpifort --version && mpirun --version && \
	echo '\#include <boost/version.hpp>' | mpicxx -E -x c++ -; } >/dev/null 2>&1
system-packages:
	@$(HAS_SYSTEM_PACKAGES) || if test "$$(id -u)" = 0 && command -v apt-get >/dev/null; then \
		echo "Installing $(DEBIAN_PACKAGES)" && apt-get update -qq && DEBIAN_FRONTEND=noninteractive \
		apt-get install -y -qq --no-install-recommends $(DEBIAN_PACKAGES) >/dev/null; fi
	@$(HAS_SYSTEM_PACKAGES) || $(call missing,MPI with Fortran and C++ compilers and Boost's headers,load \
		your site's modules or run 'sudo apt-get install $(DEBIAN_PACKAGES)')

missing = { echo "Missing prerequisite: $(1). To get it, $(2)." >&2; exit 1; }
prerequisites:
	@$(or $(PYTHON),false) -c '$(SUPPORTED)' 2>/dev/null || \
		$(call missing,Python 3.12 to 3.14,install it or name it: make PYTHON=/path/to/python3)
	@$(PYTHON) -c 'import ensurepip, venv' 2>/dev/null || \
		$(call missing,Python's venv module,install your system's python3-venv package)
	@cargo --version >/dev/null 2>&1 || $(call missing,Rust (cargo),see https://rustup.rs)
	@$(CC) --version >/dev/null 2>&1 || $(call missing,a C compiler ($(CC)),install GCC or Clang)
