PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint tools schema

demo: $(VENV)/.installed
	$(BIN)/python -m openguardrails_instrumentation_hermes.selftest

test: lint tools
	PATH="$(CURDIR)/.tools/bin:$$PATH" $(BIN)/pytest -n auto --dist worksteal

lint: $(VENV)/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Real srt, OPA and Valkey for the tests. Without them those tests skip by name.
tools:
	-bash scripts/fetch-tools.sh

schema: $(VENV)/.installed
	$(BIN)/ogr policy schema > policies/openguardrails_policies/policy.schema.json

$(VENV)/.installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet -e .
	touch $@

$(VENV)/.dev-installed: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet -e '.[dev]'
	touch $@
