# Each target sets up its own environment. To pick an interpreter: make test PYTHON=python3.12
PYTHON ?= python3
VENV ?= .venv
DATA ?= ../shared/data
BIN := $(VENV)/bin

.PHONY: demo test lint benchmarks speed reproduce

demo: $(VENV)/.installed
	$(BIN)/pairlearn demo

test: $(VENV)/.installed-dev
	$(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadgroup

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks.regression $(DATA)
	$(BIN)/python -m benchmarks.classification $(DATA)
	$(BIN)/python -m benchmarks.people $(DATA)
	$(BIN)/python -m benchmarks.rough $(DATA)
	$(BIN)/python -m benchmarks.trust $(DATA)
	$(BIN)/python -m benchmarks.rounds $(DATA)
	$(BIN)/python -m benchmarks.privacy $(DATA)
	$(BIN)/python -m benchmarks.networks $(DATA)

speed: $(VENV)/.installed-benchmarks
	$(BIN)/python -m benchmarks.speed $(DATA)
	$(BIN)/python -m benchmarks.cost
	$(BIN)/python -m benchmarks.large
	$(BIN)/python -m benchmarks.cluster

reproduce: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks.papers $(DATA)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
