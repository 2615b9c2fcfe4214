"""Telling look-alikes from the target: they stood elsewhere when it was seen, or are off its path."""

import itertools
import math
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
# After this many steps unseen, look-alikes may have come by, and a match is the best of many.
LONG_LOSS_STEPS = 6
# On the target's path, such a match need not come nearer than this to the target's usual logit.
CROWDED_DROP = 3.7
# It needs these logits more for each reach that it is off the path.
PENALTY_OFF_PATH = 2.0
# And these for each step unseen, since the next vehicle in the lane comes along the same path.
PENALTY_A_STEP = 0.03
# Those two together are at most this.
MOST_OFF_PATH = 4.7
# The reach widens by this share of the way that the target has coasted.
PATH_WIDENING = 0.5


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


class Loss:
    """A target's path since it was last seen, and the crowd that it was lost in."""

    def __init__(self, last_seen: Array) -> None:
        self.last_seen = last_seen
        self.coasted = np.zeros(2)
        """How far it would have moved by now. Unlike its box, this is not drawn aside by doubtful matches."""
        self.crowd_logit = math.nan
        """How well the look-alikes match, all together; known only in a long loss."""

    def allowed_drop(self, match: Match, move: Array, reach: Array, unseen_steps: float) -> float:
        """Return how far a match may be under the usual logit, if the target's next `move` is as expected."""
        width = reach + PATH_WIDENING * math.hypot(*self.coasted)
        off_path = math.hypot(*(centres(match.box) - (self.last_seen + self.coasted + move)) / width)
        return CROWDED_DROP - min(PENALTY_OFF_PATH * off_path + PENALTY_A_STEP * unseen_steps, MOST_OFF_PATH)
