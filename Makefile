PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: demo test test-slow lint docs hooks weights

demo: $(INSTALLED)
	$(BIN)/wamitrack demo --out demo

test: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist loadfile

test-slow: $(INSTALLED)
	$(BIN)/pytest -m slow

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python .ci/lint_imports.py
	$(BIN)/mypy

docs: $(INSTALLED)
	$(BIN)/mkdocs build --strict

hooks: $(INSTALLED)
	$(BIN)/pre-commit install

# Remakes the shipped weights from DATA, which docs/model-card.md describes.
WAMITRACK = $(BIN)/wamitrack
weights: $(INSTALLED)
	@test -n "$(DATA)" || { echo "usage: make weights DATA=folder"; exit 2; }
	$(BIN)/pip install -q -c constraints.txt huggingface_hub
	$(MAKE) detector tracker

include recipes/detector.mk
include recipes/tracker.mk

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -c constraints.txt -e '.[dev]'
	touch $@
