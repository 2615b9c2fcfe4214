# What the shipped models learn from, under $(DATA). docs/model-card.md gives each one's terms.
# To leave a source out, delete its name here.

# Single pictures whose vehicles have boxes, in labelled_stills/.
STILL_SETS = cats dota hituav jekhor junkyard maritime palms psu simd vhr10
# Everyday photographs: the tracker's objects, and those with no vehicles as the detector's clutter.
PHOTOS = photos
# Sequences with their makers' labels.
LABELLED_VIDEOS = drone/train/crossing
LABELLED_KIT = detect/train/kit_crossroad
# Data folders whose training sequences give the tracker each of their vehicles, beside the videos in follow/.
TRACKED = drone
# Sequences that a model labels, in detect/unlabelled/. KIT's are at 0.27 m and 2 frames a second.
KIT = kit_munich_autobahn01 kit_munich_crossroad02 kit_munich_street03 kit_munich_street04 \
	kit_stuttgart_autobahn01 kit_stuttgart_crossroad01
COARSE = clif
# The simulator's ground: in every round, and in the first alone.
GROUND = stills
FIRST_GROUND = $(addprefix detect/unlabelled/,$(KIT) $(COARSE) satellite)
