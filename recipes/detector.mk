# Remakes the shipped detector: `make weights DATA=folder`. The first three rounds want a GPU.
include recipes/sources.mk

comma := ,
space := $(subst ,, )
list = '[$(subst $(space),$(comma),$(strip $(1)))]'
under = $(addprefix $(DATA)/,$(1))
FIT = $(WAMITRACK) fit --config keypoints --config warm-start --data.stills=$(call list,$(call under,$(GROUND)))
LABELLED_STILLS = $(call under,$(addprefix labelled_stills/,$(STILL_SETS)))
COPY = cp -r --no-preserve=mode

.PHONY: detector
detector: runs/detail/done
	$(WAMITRACK) export runs/round-2/model --keypoints runs/detail/checkpoints/latest.ckpt --out src/wamitrack/weights/detector

# Rounds 1 to 3 teach motion: on the simulator, and then on each round's labels of real footage too.
runs/round-1/done: | runs/first-ground
	$(WAMITRACK) pipeline detector --config recipes/detector --run $(@D) --data $(DATA)/detect \
		--data.stills=$(call list,$(call under,$(GROUND) $(GROUND)) runs/first-ground)
	touch $@

runs/round-2/done: runs/round-1/done | runs/labels-1
	$(WAMITRACK) pipeline detector --config warm-start --config recipes/detector-real --init runs/round-1 --run $(@D) \
		--data runs/labels-1 --data.stills=$(call list,$(call under,$(GROUND)))
	touch $@

runs/round-3/done: runs/round-2/done | runs/labels-2
	$(FIT) --config recipes/detector-real --config recipes/detector-last --init runs/round-2 --run $(@D) --data runs/labels-2
	touch $@

runs/teacher/done: runs/round-3/done | runs/labelled
	$(FIT) --config recipes/detector-teacher --init runs/round-3 --run $(@D) --data runs/labelled \
		--data.labelled_stills=$(call list,$(LABELLED_STILLS))
	$(WAMITRACK) export runs/round-2/model --keypoints $(@D)/checkpoints/latest.ckpt --out $(@D)/model
	touch $@

runs/detail/done: runs/teacher/done | runs/for-detail $(addprefix runs/,$(PHOTOS))
	$(FIT) --config recipes/detector-detail --init runs/teacher/checkpoints/latest.ckpt --run $(@D) --data runs/for-detail \
		--data.labelled_stills=$(call list,$(LABELLED_STILLS) $(addprefix runs/,$(PHOTOS)))
	touch $@

# The data folders. Each is made under another name, so that a stopped job leaves none half made.
START = rm -rf $@.partial && mkdir -p $@.partial/train $@.partial/val
FINISH = mv $@.partial $@
label = $(foreach name,$(1),$(WAMITRACK) label $(DATA)/detect/unlabelled/$(name) $(2) --out $@.partial/train/$(name) &&) true
copy_kit = $(foreach each,$(LABELLED_KIT),$(COPY) $(DATA)/$(each) $@.partial/$(1)/ && \
	echo '{"gsd": 0.4, "fps": 2}' > $@.partial/$(1)/$(notdir $(each))/sequence.json &&) true

runs/first-ground:
	$(START) && $(COPY) $(call under,$(FIRST_GROUND)) $@.partial && $(FINISH)

runs/labels-%: | runs/round-%/done
	$(START)
	$(call label,$(KIT),--gsd 0.27 --fps 2 --model runs/round-$*)
	$(call label,$(COARSE),--model runs/round-$*)
	$(call copy_kit,train)
	$(FINISH)

# The labelled KIT sequence is kept aside from the detail branch, to judge it by.
runs/labelled:
	$(START)
	$(foreach each,$(LABELLED_VIDEOS),$(COPY) $(DATA)/$(each) $@.partial/train/ &&) true
	$(call copy_kit,val)
	$(FINISH)

runs/taught: | runs/teacher/done
	$(START)
	$(call label,$(KIT),--gsd 0.27 --fps 2 --model runs/teacher/model --stationary)
	$(FINISH)

runs/for-detail: | runs/taught runs/labelled
	$(START) && $(COPY) runs/taught/. runs/labelled/. $@.partial && $(FINISH)

runs/photos:
	$(BIN)/python recipes/clutter_stills.py $(DATA)/photos/annotations.json $@.partial && $(FINISH)
