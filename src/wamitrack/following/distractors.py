"""Telling a distractor from the target: it was already there when the target was seen elsewhere."""

import itertools
from collections.abc import Callable

import numpy as np

from wamitrack.arrays import Array
from wamitrack.following.matching import Match
from wamitrack.geometry.boxes import around, centres, iou

# Target sizes that are kept on each side. Matches further off than that are doubted most as it is.
KEPT_SIZES = 6
# A neighbour may have matched this many logits worse then than it does now.
WORSE_LOGITS = 2.0
# Above this, what was found is the target itself.
MOST_IOU = 0.1
# Neighbouring search fields are this many target sizes apart, so that they overlap by a target.
FIELD_STEP = 3.0
# Several fields may have seen the same distractor, with boxes that overlap by this.
SAME_OBJECT_IOU = 0.3


class Neighbourhood:
    """The ground around a target, from a frame in which it was surely seen."""

    def __init__(self, image: Array, box: Array) -> None:
        left, top = (box[:2] - KEPT_SIZES * box[2:]).clip(0).astype(int)
        right, bottom = (box[:2] + (KEPT_SIZES + 1) * box[2:]).astype(int) + 1
        self.image = image[top:bottom, left:right].copy()
        self.box = box - (left, top, 0, 0)

    def fields(self) -> list[Array]:
        """Return boxes whose search fields cover it, but for the target's own."""
        steps = np.arange(-KEPT_SIZES, KEPT_SIZES + 1, FIELD_STEP)
        places = (
            centres(self.box) + self.box[2:] * step for step in itertools.product(steps, steps) if any(step)
        )
        return [around(place, self.box[2:]) for place in places if self._holds(place)]

    def crowd_logit(self, matches: list[Match]) -> float:
        """Return the logit of all the distinct things, other than the target, that `fields` found."""
        distinct = list[Match]()
        for match in sorted(matches, key=lambda each: -each.logit):
            is_new = all(iou(match.box, other.box) < SAME_OBJECT_IOU for other in distinct)
            if is_new and iou(match.box, self.box) < MOST_IOU:
                distinct.append(match)
        return float(np.logaddexp.reduce([each.logit for each in distinct], initial=-np.inf))

    def _holds(self, place: Array) -> bool:
        return bool(((place >= 0) & (place <= self.image.shape[1::-1])).all())

    def had_distractor(
        self, match: Match, offset: Array, match_around: Callable[[Array, Array], Match]
    ) -> bool:
        """Say whether something about as good as `match` stood at the same offset from the target.

        `match_around` matches the target in an image, around a box.
        """
        place, size = centres(self.box) + offset, match.box[2:]
        if not self._holds(place):
            return False
        then = match_around(self.image, around(place, size))
        return bool(
            then.logit > max(match.logit - WORSE_LOGITS, 0)
            and iou(then.box, self.box) < MOST_IOU
            and (np.abs(centres(then.box) - place) < size).all()
        )
