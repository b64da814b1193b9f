PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint format docs snapshots lock bench profile faults wheel compiled test-postgres test-compiled

demo: .venv/.installed
	@$(BIN)/collector-svc demo

# Each file stays with one process, so that its services and archives are made once.
test: CHOSEN = not postgres
test-postgres: CHOSEN = postgres
test test-postgres: .venv/.installed-dev
	@$(BIN)/python -m compileall -q collector_svc
	$(BIN)/pytest -q -n 3 --dist loadfile -k "$(CHOSEN)"

wheel: .venv/.installed-dev
	rm -rf dist build/c build/lib build/objects
	HATCH_BUILD_HOOKS_ENABLE=true $(BIN)/python -m build --wheel --no-isolation

compiled: build/compiled/collector_svc
build/compiled/collector_svc: $(shell find collector_svc -type f ! -name '*.pyc') hatch_build.py .venv/.installed-dev
	$(MAKE) wheel
	rm -rf build/compiled
	$(BIN)/pip install --quiet --no-deps --target build/compiled dist/*.whl

# The tests run beside the compiled package, so that no process of theirs can import the source.
COMPILED_TESTS ?= $(addprefix tests/,recordings calls dialects otlp pii pipeline processors redaction)
BESIDE_TESTS := tests bench config deploy docs examples pyproject.toml hatch_build.py README.md CHANGELOG.md
test-compiled: compiled
	cd build/compiled && rm -rf $(BESIDE_TESTS)
	cp -r $(BESIDE_TESTS) build/compiled
	ln -sfn ../../shared build/shared  # the full corpus, if there is one
	cd build/compiled && PYTHONPATH=$$PWD ../../$(BIN)/pytest -q -n 3 $(COMPILED_TESTS)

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
	$(LOCK) --extra kafka --extra postgres -o requirements.txt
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

bench: compiled .tools/otelcol
	@$(BIN)/python -m compileall -q collector_svc
	$(BIN)/python -m bench.run --chart docs/images/throughput.svg

BUILD ?= compiled
profile: compiled
	@$(BIN)/python -m compileall -q collector_svc
	$(BIN)/python -m bench.instructions --build $(BUILD)

faults: .venv/.installed-dev
	$(BIN)/python -m tests.faults.harness

.tools/otelcol: bench/peer/go.mod bench/peer/go.sum bench/peer/main.go
	@echo "Building the OpenTelemetry Collector; this takes a few minutes, once."
	cd bench/peer && CGO_ENABLED=0 go build -trimpath -o ../../$@ .

include tests/interop/tools.mk
