# Each target sets up its own environment. To pick an interpreter: make test PYTHON=python3.12
PYTHON ?= python3
VENV ?= .venv
DATA ?= ../shared/data
# More arguments for pytest, such as: make test ARGS="-k judges"
ARGS ?=

# These are worked out when a recipe runs, by which time the environment exists.
BIN = $(VENV)/$(shell test -d $(VENV)/Scripts && echo Scripts || echo bin)
INSTALL ?= $(BIN)/python -m pip install --quiet
PYTEST = $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadgroup

.PHONY: demo test test-all test-lowest lint docs examples claims benchmarks speed reproduce

demo: $(VENV)/.installed
	$(BIN)/pairlearn demo

# The quick tests, which need no PyTorch.
test: $(VENV)/.installed-test
	$(PYTEST) -m "not slow and not extras" $(ARGS)

test-all: $(VENV)/.installed-dev
	$(PYTEST) $(ARGS)

# The lowest versions that pyproject.toml allows, which pip has no way to ask for.
test-lowest: VENV := $(VENV)-lowest
test-lowest:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(VENV) --resolution lowest-direct --editable '.[test]'
	$(PYTEST) $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The manual, in build/docs/index.html.
docs: $(VENV)/.installed-docs
	$(BIN)/python -m sphinx --quiet --fail-on-warning --nitpicky --fresh-env docs build/docs

# Runs the manual's examples, and writes their present output and pictures into it.
examples: $(VENV)/.installed-dev
	$(BIN)/python -m tests.manual.refresh $(ARGS)

# Simulation studies that assert the claims about coverage and accuracy.
claims: $(VENV)/.installed-test
	$(PYTEST) benchmarks/claims $(ARGS)

# These three write their tables to docs/evidence/results.
benchmarks: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks.regression $(DATA)
	$(BIN)/python -m benchmarks.classification $(DATA)
	$(BIN)/python -m benchmarks.classes $(DATA)
	$(BIN)/python -m benchmarks.stability $(DATA)
	$(BIN)/python -m benchmarks.distilling $(DATA)
	$(BIN)/python -m benchmarks.people $(DATA)
	$(BIN)/python -m benchmarks.media $(DATA) --only arguments llmfao reviews dogs campus
	$(BIN)/python -m benchmarks.labels $(DATA)
	$(BIN)/python -m benchmarks.targets $(DATA)
	$(BIN)/python -m benchmarks.bounds $(DATA)
	$(BIN)/python -m benchmarks.verdicts $(DATA)
	$(BIN)/python -m benchmarks.rough $(DATA)
	$(BIN)/python -m benchmarks.trust $(DATA)
	$(BIN)/python -m benchmarks.rankings $(DATA)
	$(BIN)/python -m benchmarks.mixed_questions $(DATA)
	$(BIN)/python -m benchmarks.findings $(DATA) --only wages tables villages
	$(BIN)/python -m benchmarks.leaderboards $(DATA) --only peers coverage llmfao
	$(BIN)/python -m benchmarks.judges $(DATA)
	$(BIN)/python -m benchmarks.marking $(DATA)
	$(BIN)/python -m benchmarks.plans $(DATA)
	$(BIN)/python -m benchmarks.evaluations $(DATA)
	$(BIN)/python -m benchmarks.controls $(DATA)
	$(BIN)/python -m benchmarks.rounds $(DATA)
	$(BIN)/python -m benchmarks.asking $(DATA) --only bias
	$(BIN)/python -m benchmarks.organiser $(DATA)
	$(BIN)/python -m benchmarks.privacy $(DATA)
	$(BIN)/python -m benchmarks.networks $(DATA)
	$(BIN)/python -m benchmarks.shipping $(DATA)

speed: $(VENV)/.installed-benchmarks $(VENV)/.installed-vision $(VENV)/.installed-text
	$(BIN)/python -m benchmarks.speed $(DATA)
	$(BIN)/python -m benchmarks.leaderboards $(DATA) --only speed start
	$(BIN)/python -m benchmarks.asking $(DATA) --only rate kills
	$(BIN)/python -m benchmarks.findings $(DATA) --only cost
	$(BIN)/python -m benchmarks.media $(DATA) --only cost
	$(BIN)/python -m benchmarks.collecting $(DATA)
	$(BIN)/python -m benchmarks.studies
	$(BIN)/python -m benchmarks.cost
	$(BIN)/python -m benchmarks.large
	$(BIN)/python -m benchmarks.cluster

reproduce: $(VENV)/.installed-test
	$(BIN)/python -m benchmarks.papers $(DATA)

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(VENV)/pyvenv.cfg
	$(INSTALL) --editable .
	touch $@

$(VENV)/.installed-%: pyproject.toml | $(VENV)/pyvenv.cfg
	$(INSTALL) --editable '.[$*]'
	touch $@
