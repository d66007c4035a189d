PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
ARC := .venv-arc
PEERS := .venv-peers
PYTHON312 ?= python3.12

SUITE ?= skyline grid
SUITE_FILES = $(foreach name,$(SUITE),$(if $(filter %.toml,$(name)),$(name),benchmarks/$(name).toml))
OUT ?= runs/bench$(if $(BUDGET),-$(BUDGET))

.PHONY: demo bench publish test test-arc lint speed setup

demo: $(READY)
	$(BIN)/f3 bench benchmarks/demo.toml benchmarks/demo-grid.toml --out runs/demo
	$(BIN)/f3 report runs/demo

bench: $(READY)
	$(BIN)/f3 bench $(SUITE_FILES) --out $(OUT) $(if $(BUDGET),--budget $(BUDGET))
	$(BIN)/f3 report $(OUT)

publish: $(READY)
	$(BIN)/python -m benchmarks.publish $(wildcard $(OUT))

test: $(READY)
	$(BIN)/pytest -n 2

test-arc: $(ARC)/.ready
	$(ARC)/bin/pytest tests/arc

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

speed: $(READY) $(PEERS)/.ready
	$(BIN)/python -m benchmarks.speed --peers $(PEERS)/bin/python $(ONLY)

setup: $(READY)

$(READY): requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "F3 Suite needs Python 3.11 or newer: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -r requirements.txt
	$(BIN)/pip install --no-deps -e .
	touch $@

# The peers are no dependency of the project, so they get an environment of their own.
$(PEERS)/.ready:
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install envpool minigrid
	touch $@

# The ARC toolkit needs Python 3.12. There is no torch here, which also shows that the f3 agent needs none.
$(ARC)/.ready: requirements-arc.txt pyproject.toml
	$(PYTHON312) -m venv $(ARC)
	$(ARC)/bin/pip install -r requirements-arc.txt
	$(ARC)/bin/pip install --no-deps -e .
	touch $@
