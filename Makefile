# Each target sets up what it needs, in $(VENV).
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-all lint docs

# make demo CSV=path/to/file.csv runs it on your own table, which has a `target` column.
demo: $(VENV)/.demo
	$(BIN)/python -m benchmarks.demo $(if $(CSV),"$(CSV)")

test: $(VENV)/.dev
	$(BIN)/python -m pytest -q -n auto --dist loadgroup -m "not slow"

test-all: $(VENV)/.dev
	$(BIN)/python -m pytest -q -n auto --dist loadgroup

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(VENV)/.dev
	$(BIN)/sphinx-build -q -W --keep-going -b doctest docs docs/_build/doctest
	$(BIN)/sphinx-build -q -W --keep-going -b html docs docs/_build/html

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# A stamp for each extra that has been installed.
$(VENV)/.demo $(VENV)/.dev: $(VENV)/.%: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
