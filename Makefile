PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: demo test test-slow lint weights

demo: $(INSTALLED)
	$(BIN)/wamitrack demo --out demo

test: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist loadfile

test-slow: $(INSTALLED)
	$(BIN)/pytest -m slow

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python .ci/check_imports.py
	$(BIN)/mypy

# Remakes the shipped weights from DATA, which docs/model-card.md describes.
STILLS = --data.stills='[$(DATA)/stills,$(DATA)/stills,$(DATA)/detect/unlabelled]'
weights: $(INSTALLED)
	@test -n "$(DATA)" || { echo "usage: make weights DATA=folder"; exit 2; }
	$(BIN)/pip install -q -c constraints.txt huggingface_hub
	$(BIN)/wamitrack pipeline detector --config recipes/detector --run runs/detector --data $(DATA)/detect $(STILLS)
	$(BIN)/wamitrack export runs/detector --out src/wamitrack/weights/detector
	$(BIN)/wamitrack pipeline tracker --config recipes/tracker --run runs/tracker --data $(DATA)/follow $(STILLS)
	$(BIN)/wamitrack export runs/tracker --out src/wamitrack/weights/tracker

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -c constraints.txt -e '.[dev]'
	touch $@
