"""Telling a distractor from the target: it was already there when the target was seen elsewhere."""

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


class Neighbourhood:
    """The ground around a target, from a frame in which it was surely seen."""

    def __init__(self, image: Array, box: Array) -> None:
        left, top = (box[:2] - KEPT_SIZES * box[2:]).clip(0).astype(int)
        right, bottom = (box[:2] + (KEPT_SIZES + 1) * box[2:]).astype(int) + 1
        self.image = image[top:bottom, left:right].copy()
        self.box = box - (left, top, 0, 0)

    def had_distractor(
        self, match: Match, offset: Array, match_around: Callable[[Array, Array], Match]
    ) -> bool:
        """Say whether something about as good as `match` stood at the same offset from the target.

        `match_around` matches the target in an image, around a box.
        """
        place, size = centres(self.box) + offset, match.box[2:]
        if (place < 0).any() or (place > self.image.shape[1::-1]).any():
            return False
        then = match_around(self.image, around(place, size))
        return bool(
            then.logit > max(match.logit - WORSE_LOGITS, 0)
            and iou(then.box, self.box) < MOST_IOU
            and (np.abs(centres(then.box) - place) < size).all()
        )
