# Needs only make and Python 3.11 or later. ARGS goes to the command that a target runs:
#   make test ARGS="-k reward"
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint bench regret lowest pins

demo: .venv/.installed
	$(BIN)/adpick demo $(ARGS)

# The tests start hundreds of services. With PYTHONDONTWRITEBYTECODE set, each would compile anew.
# Many tests wait for a server, so a third process keeps two cores busy.
test: .venv/.installed-dev
	$(BIN)/python -m compileall -q service clients
	$(BIN)/pytest -n 3 --dist worksteal $(ARGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

bench: .venv/.installed-dev
	$(INSTALL) --editable '.[bench]'
	$(BIN)/python -m benchmarks $(ARGS)

regret: .venv/.installed-dev
	$(INSTALL) --editable '.[bench]'
	$(BIN)/python -m benchmarks.regret $(ARGS)

# Installs the lowest versions that pyproject.toml allows, and tries the demo and the API.
LOWEST := .venv/lowest
lowest: $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --editable .
	$(BIN)/uv pip install --quiet --python $(LOWEST) httpx hypothesis psutil pytest pytest-asyncio
	$(LOWEST)/bin/adpick demo --plot $(LOWEST)/histogram.png
	$(LOWEST)/bin/pytest -q tests/api tests/serving/test_metrics.py -k "not cluster" $(ARGS)

# Run after changing the dependencies in pyproject.toml. ARGS=--upgrade moves every pin.
pins: $(BIN)/uv
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --quiet \
		--no-annotate --custom-compile-command "make pins" --output-file constraints.txt $(ARGS)

$(BIN)/uv: | $(BIN)/pip
	$(BIN)/python -m pip install --quiet uv

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("adpick needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[example]'
	@touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[dev]'
	@touch $@ .venv/.installed
