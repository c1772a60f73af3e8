PYTHON ?= python3
BIN := .venv/bin
BIOME := npx --yes @biomejs/biome@2.6.11
CONDA := $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
# Installs a package into .tools, unless its program is there or on the PATH: $(call from_conda,PACKAGE,PROGRAM)
from_conda = command -v $(2) >/dev/null || test -x .tools/$(1)/bin/$(2) || test -z "$(CONDA)" || \
	$(CONDA) create --quiet --yes --prefix $(CURDIR)/.tools/$(1) --override-channels --channel conda-forge $(1)

PYTEST := PYTHONWARNDEFAULTENCODING=1 $(BIN)/pytest
# One process for each core, each with one thread. Every process holds its own torch, so there are at most eight.
PARALLEL_PYTEST := OMP_NUM_THREADS=1 $(PYTEST) --numprocesses=logical --maxprocesses=8 --dist=worksteal

.PHONY: run test quick lint format bench tools

run: .venv/compiled  ## Serve the app. ARGS are those of `inspector serve`.
	@$(BIN)/python -m compileall -q inspector
	$(BIN)/inspector serve $(ARGS)

test: tools  ## Every test. With ARGS, just `pytest ARGS`.
ifdef ARGS
	$(PYTEST) $(ARGS)
else
	$(PARALLEL_PYTEST)
endif

quick: tools  ## For everyday work: all but the tests marked slow. ARGS are pytest's.
	$(PARALLEL_PYTEST) -m "not slow" $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIOME) ci

format: .venv/installed-dev
	$(BIN)/ruff check --fix
	$(BIN)/ruff format
	$(BIOME) check --write

bench: tools  ## MEDIA is a folder of recordings: see docs/benchmarks.md.
	$(BIN)/python -m benchmarks $(MEDIA)

# If one cannot be installed, the tests that need it are skipped, and say so.
tools: .venv/installed-dev
	-@$(BIN)/python -m tests.browser.find || $(BIN)/playwright install chromium
	-@$(call from_conda,seaweedfs,weed)
	-@$(call from_conda,geckodriver,geckodriver)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Inspector needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --no-compile --editable .
	touch $@

# Where PYTHONDONTWRITEBYTECODE is set, Python would otherwise compile every library at every start. pip would do this
# on one core. A few libraries ship files that do not compile and are never imported, so failures are ignored.
.venv/compiled: .venv/installed
	$(BIN)/python -W ignore -m compileall -qq -j 0 .venv/lib || true
	touch $@

.venv/installed-dev: requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --no-compile --editable '.[dev]'
	touch .venv/installed $@
