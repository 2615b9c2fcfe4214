# What the shipped detector learns from, under $(DATA). docs/model-card.md gives each one's terms.
# To leave a source out, delete its name here.

# Single pictures whose vehicles have boxes, in labelled_stills/.
STILL_SETS = cats dota hituav jekhor junkyard maritime palms psu simd vhr10
# Everyday photographs with no vehicles, as clutter.
PHOTOS = photos
# Sequences with their makers' labels.
LABELLED_VIDEOS = drone/train/crossing
LABELLED_KIT = detect/train/kit_crossroad
# Sequences that a model labels, in detect/unlabelled/. KIT's are at 0.27 m and 2 frames a second.
KIT = kit_munich_autobahn01 kit_munich_crossroad02 kit_munich_street03 kit_munich_street04 \
	kit_stuttgart_autobahn01 kit_stuttgart_crossroad01
COARSE = clif
# The simulator's ground: in every round, and in the first alone.
GROUND = stills
FIRST_GROUND = $(addprefix detect/unlabelled/,$(KIT) $(COARSE) satellite)
