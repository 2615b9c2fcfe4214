"""One target's search of one frame: a field where it is expected, and more only while in doubt."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from wamitrack.arrays import Array
from wamitrack.following.distractors import FIELD_STEP, SAME_OBJECT_IOU
from wamitrack.following.matching import Match, Matcher, Query
from wamitrack.following.target_state import TargetState
from wamitrack.geometry.boxes import around, centres, iou

# A match this sure needs no second look, if it is near the predicted place.
SURE_SCORE = 0.9
# Near is within this share of the target's reach.
NEAR_REACH_SHARE = 0.6
# Fields on a spiral turn by this, in radians, which spreads them evenly.
GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
# So many of the spiral's first fields count as near, and are tried again and again.
NEAR_FIELDS = 5
# Places outside the frame are passed over, up to this many for each field.
MOST_TRIES_A_FIELD = 20
# A field reads a size well only within this log ratio of its own.
WELL_SIZED = 0.2
# Under this score, there is no size to read.
HOPELESS_SCORE = 0.05
# Taken off a distractor's logit: enough to reject the best of matches.
DISTRACTOR_LOGITS = 5.0


class Search:
    def __init__(
        self, target: TargetState, frame_size: Array, camera_shift: Callable[[], Array | None]
    ) -> None:
        """`camera_shift` costs a third of a field, so in fast video it is asked only in doubt."""
        self.target = target
        self.frame_size = frame_size
        self._camera_shift = camera_shift
        self.camera = camera_shift() if target.far_apart else None
        self.places = target.motion.predict(centres(target.box), self.camera)
        """Where the target is expected. It coasts to the first if it is not found."""
        self.matches: list[Match] = []

    @property
    def best(self) -> Match:
        return max(self.matches, key=self._score) if len(self.matches) > 1 else self.matches[0]

    def rounds(self) -> Iterator[list[Query]]:
        """Yield the fields to look in. The caller adds their matches to `matches` before the next."""
        target, size = self.target, self.target.box[2:]
        yield [target.query(around(first := self.places[0], size), near=target.is_steady)]
        if target.lost or not self._is_sure(self.best):
            if not target.far_apart and (shift := self._camera_shift()) is not None:
                self._allow_for_jump(centres(target.box) + shift)
            yield [target.query(around(place, size)) for place in self.places if _apart(place, first, size)]
            if self._is_missing():
                wider = list(map(target.query, self._wider()))
                yield wider[:2]
                if self._is_missing():
                    yield wider[2:]
        if target.far_apart and target.policy.extra_fields and self._needs_closer_look(best := self.best):
            self.matches = [match for match in self.matches if match is not best]
            yield [target.query(best.box, near=True)]

    def suppress_distractor(self, matcher: Matcher) -> None:
        """Before the box leaves the target's path for a match, see whether that was there all along."""
        target, best = self.target, self.best
        offset = centres(best.box) - self.places[0]
        if (np.abs(offset) <= target.reach).all() or not target.policy.extra_fields or self._is_missing():
            return

        def match_around(image: Array, box: Array) -> Match:
            return matcher.match(image, [target.query(box)], target.policy)[0]

        if target.neighbourhood.had_distractor(best, offset, match_around):
            self.matches = [
                replace(match, logit=match.logit - DISTRACTOR_LOGITS)
                if iou(match.box, best.box) > SAME_OBJECT_IOU
                else match
                for match in self.matches
            ]

    def survey_crowd(self, matcher: Matcher) -> None:
        """Once in a long loss, see how well other things matched where the target was last sure."""
        target, kept = self.target, self.target.neighbourhood
        if target.wants_survey():
            queries = list(map(target.query, kept.fields()))
            target.loss.crowd_logit = kept.crowd_logit(matcher.match(kept.image, queries, target.policy))

    def _allow_for_jump(self, carried: Array) -> None:
        if _apart(carried, self.places[0], self.target.box[2:]):
            self.places.insert(0, carried)

    def _score(self, match: Match) -> float:
        return self.target.score_of(match, self.places)

    def _is_sure(self, match: Match) -> bool:
        near = not _apart(centres(match.box), self.places[0], self.target.reach)
        return near and self.target.presence(match, self.places) > SURE_SCORE

    def _is_missing(self) -> bool:
        return self.target.is_lost_at(self._score(self.best))

    def _needs_closer_look(self, match: Match) -> bool:
        """A target at a field's edge, or of another size, scores low and gets a poor box."""
        field, score = match.field, self.target.presence(match, self.places)
        missized = np.abs(np.log(match.box[2:] / field[2:])).max() > WELL_SIZED
        aside = _apart(centres(match.box), centres(field), field[2:])
        return score > HOPELESS_SCORE and (missized or (aside and score < SURE_SCORE))

    def _wider(self) -> list[Array]:
        """Return the next few fields of a spiral that grows over the frame."""
        target, middle, size = self.target, self.places[0], self.target.box[2:]
        step, count = FIELD_STEP * size, target.policy.extra_fields
        covering = max(math.ceil(math.pi * np.linalg.norm(self.frame_size / step) ** 2), NEAR_FIELDS)
        boxes = list[Array]()
        for _ in range(MOST_TRIES_A_FIELD * count):
            if len(boxes) >= count:
                break
            target.fields_tried += 1
            tried = target.fields_tried
            # Every other field stays near, where the target most likely is.
            turn = tried // 2 % covering if len(boxes) % 2 else tried % NEAR_FIELDS
            radius, angle = math.sqrt((turn + 1.5) / math.pi), tried * GOLDEN_ANGLE
            centre = middle + radius * step * (math.cos(angle), math.sin(angle))
            if ((centre > -size) & (centre < self.frame_size + size)).all():
                boxes.append(around(centre, size))
        return boxes


def _apart(one: Array, other: Array, size: Array) -> bool:
    return bool((np.abs(one - other) > NEAR_REACH_SHARE * size).any())
