# Remakes the shipped tracker: `make tracker DATA=folder`. The same command goes on with a run that was stopped.
.PHONY: tracker
tracker:
	$(WAMITRACK) pipeline tracker --config recipes/tracker --run runs/tracker --data $(DATA)/follow \
		--data.stills=$(call list,$(call under,$(GROUND))) --data.labelled_stills=$(call list,$(LABELLED_STILLS)) \
		--data.photos=$(call list,$(call under,$(PHOTOS))) --data.tracks=$(call list,$(call under,$(TRACKED)))
	$(WAMITRACK) export runs/tracker --out src/wamitrack/weights/tracker
