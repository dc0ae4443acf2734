PYTHON ?= python3
BIN := .venv/bin
PAGE := src/phenolens/server/static/index.html
API_TYPES := web/src/api/schema.d.ts

.PHONY: install types reference demo test examples lint bench

install: .venv/installed $(PAGE)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[test,bench]"
	touch $@

$(PAGE): $(filter-out $(API_TYPES),$(shell find web/src -type f)) $(wildcard web/*.*) | .venv/installed
	$(BIN)/python web/build.py

types:
	$(BIN)/python -m phenolens.server.schema | web/node_modules/.bin/openapi-typescript --default-non-nullable=false --output $(API_TYPES)

reference: install
	$(BIN)/python docs/reference.py

demo: install
	$(BIN)/phenolens demo

test: install
	$(BIN)/pytest --numprocesses auto

examples: install
	$(BIN)/pytest --numprocesses auto examples/test_manual.py

bench: install
	$(BIN)/python benchmarks/tables.py $(ONLY)

lint: install types
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm --prefix web run lint
