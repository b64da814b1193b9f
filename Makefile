PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint format docs snapshots lock bench faults

demo: .venv/.installed
	@$(BIN)/collector-svc demo

test: .venv/.installed-dev
	@$(BIN)/python -m compileall -q collector_svc
	$(BIN)/pytest -q -n 3

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m docs.generate --check

docs: .venv/.installed-dev
	$(BIN)/python -m docs.generate

snapshots: .venv/.installed-dev
	$(BIN)/python -m tests.recordings.snapshots

format: .venv/.installed-dev
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

LOCK := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate pyproject.toml
lock: .venv/.installed-dev
	$(LOCK) -o requirements.txt
	$(LOCK) --extra dev --constraint requirements.txt -o requirements-dev.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(None if (3, 11) <= sys.version_info < (3, 15) else "Python 3.11 to 3.14 is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml requirements.txt | $(BIN)/pip
	@echo "Installing into .venv; this takes a minute or two, once."
	@$(BIN)/pip install --quiet -r requirements.txt -e .
	@touch $@

.venv/.installed-dev: pyproject.toml requirements-dev.txt | $(BIN)/pip
	@echo "Installing into .venv; this takes a minute or two, once."
	@$(BIN)/pip install --quiet -r requirements-dev.txt -e .
	@touch $@ .venv/.installed

bench: .venv/.installed-dev .tools/otelcol
	@$(BIN)/python -m compileall -q collector_svc
	$(BIN)/python -m bench.run --chart docs/images/throughput.svg

faults: .venv/.installed-dev
	$(BIN)/python -m tests.faults.harness

.tools/otelcol: bench/peer/go.mod bench/peer/go.sum bench/peer/main.go
	@echo "Building the OpenTelemetry Collector; this takes a few minutes, once."
	cd bench/peer && CGO_ENABLED=0 go build -trimpath -o ../../$@ .

include tests/interop/tools.mk
