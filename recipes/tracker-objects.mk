# Trains the tracker that learns objects from photographs too. The same command goes on with a run that was
# stopped, or that is given more steps.
OBJECTS_RUN ?= runs/tracker-objects
OBJECTS_STEPS ?= 27000

.PHONY: tracker-objects
tracker-objects: $(INSTALLED)
	@test -n "$(DATA)" || { echo "usage: make tracker-objects DATA=folder"; exit 2; }
	$(BIN)/pip install -q -c constraints.txt huggingface_hub
	$(WAMITRACK) pipeline tracker --config recipes/tracker-objects --run $(OBJECTS_RUN) --data $(DATA)/follow \
		--data.stills='[$(DATA)/stills]' --data.photos='[$(DATA)/photos]' --data.tracks='[$(DATA)/drone]' \
		--data.labelled_stills='[$(DATA)/labelled_stills]' --tracker.trainer.max_steps $(OBJECTS_STEPS)
