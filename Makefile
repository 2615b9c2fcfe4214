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
	$(BIN)/python .ci/lint_imports.py
	$(BIN)/mypy

# Remakes the shipped weights from DATA, which docs/model-card.md describes. The detector wants a GPU.
WAMITRACK = $(BIN)/wamitrack
STILLS = --data.stills='[$(DATA)/stills,$(DATA)/stills,$(DATA)/detect/unlabelled]'
REAL = --config warm-start --config recipes/detector-real --data.stills='[$(DATA)/stills]'
weights: $(INSTALLED)
	@test -n "$(DATA)" || { echo "usage: make weights DATA=folder"; exit 2; }
	$(BIN)/pip install -q -c constraints.txt huggingface_hub
	$(WAMITRACK) pipeline detector --config recipes/detector --run runs/round-1 --data $(DATA)/detect $(STILLS)
	$(MAKE) runs/labels-1
	$(WAMITRACK) pipeline detector $(REAL) --init runs/round-1 --run runs/round-2 --data runs/labels-1
	$(MAKE) runs/labels-2
	$(WAMITRACK) fit --config keypoints $(REAL) --config recipes/detector-last --init runs/round-2 --run runs/round-3 --data runs/labels-2
	$(WAMITRACK) export runs/round-2/model --keypoints runs/round-3 --out src/wamitrack/weights/detector
	$(WAMITRACK) pipeline tracker --config recipes/tracker --run runs/tracker --data $(DATA)/follow $(STILLS)
	$(WAMITRACK) export runs/tracker --out src/wamitrack/weights/tracker

# The real sequences, model-labelled by a round's weights, beside the one that has labels of its own.
runs/labels-%:
	rm -rf $@.partial
	for kit in $(DATA)/detect/unlabelled/kit_*; do \
		$(WAMITRACK) label $$kit --gsd 0.27 --fps 2 --model runs/round-$* --out $@.partial/train/$${kit##*/} || exit; \
	done
	$(WAMITRACK) label $(DATA)/detect/unlabelled/clif --model runs/round-$* --out $@.partial/train/clif
	cp -r --no-preserve=mode $(DATA)/detect/train/kit_crossroad $@.partial/train/
	echo '{"gsd": 0.4}' > $@.partial/train/kit_crossroad/sequence.json
	mv $@.partial $@

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -c constraints.txt -e '.[dev]'
	touch $@
