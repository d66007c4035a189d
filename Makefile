PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
ARC := .venv-arc
PEERS := .venv-peers
LLM := .venv-llm
PYTHON312 ?= python3.12

SUITE ?= skyline grid
OUT ?= runs/bench$(if $(BUDGET),-$(BUDGET))

.PHONY: demo bench publish test test-lowest test-arc test-gpu test-openenv language-model lint speed setup

demo test test-lowest setup:
	$(PYTHON) tasks.py $@

bench: $(READY)
	$(BIN)/f3 bench $(foreach name,$(SUITE),$(firstword $(wildcard benchmarks/$(name).toml) $(name))) --out $(OUT) $(if $(BUDGET),--budget $(BUDGET))
	$(BIN)/f3 report $(OUT)

publish: $(READY)
	$(BIN)/python -m benchmarks.publish $(wildcard $(OUT))

test-arc: $(ARC)/.ready
	$(ARC)/bin/pytest tests/arc

test-gpu: $(READY)
	$(BIN)/pytest -rs tests/zoo/test_gpu.py

test-openenv: $(LLM)/.ready
	$(LLM)/bin/pytest tests/text/test_openenv.py

language-model: $(LLM)/.ready
	$(LLM)/bin/python -m benchmarks.language_model

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

speed: $(READY) $(PEERS)/.ready
	$(BIN)/python -m benchmarks.speed --peers $(PEERS)/bin/python $(if $(OTHER),--other $(OTHER)) $(ONLY)

$(READY): requirements.txt pyproject.toml
	$(PYTHON) tasks.py setup

# The peers are no dependency of the project, so they get an environment of their own.
$(PEERS)/.ready:
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install envpool minigrid jumanji rejax==0.1.3 gymnax==0.0.9
	touch $@

# OpenEnv needs an older `mcp` than `f3 serve` does, so it shares an environment with the model's server.
$(LLM)/.ready: pyproject.toml
	$(PYTHON) -m venv $(LLM)
	$(LLM)/bin/pip install -e '.[chat]' 'transformers[serving]==5.27.1' requests openenv==0.10.0 pytest
	touch $@

# The ARC toolkit needs Python 3.12. There is no torch here, which also shows that the f3 agent needs none.
$(ARC)/.ready: requirements-arc.txt pyproject.toml
	$(PYTHON312) -m venv $(ARC)
	$(ARC)/bin/pip install -r requirements-arc.txt
	$(ARC)/bin/pip install --no-deps -e .
	touch $@
