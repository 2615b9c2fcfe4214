"""One target's state: where it is, what is remembered of it, and where to look when it is lost."""

import math
from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.boxes import around, centres
from wamitrack.following.matching import Match, Query
from wamitrack.following.policy import FollowPolicy

SMALLEST_SIDE_PX = 3.0
# Neighbouring search fields are this many target sizes apart, so that they overlap by a target.
FIELD_STEP = 3.0
# A hidden target may come nearer or go further off.
ZOOMS = (1.6, 0.6, 2.6)
GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
VELOCITY_RATE, COASTING = 0.5, 0.95
# A lost target is expected within this many of its sizes, and this many more for each frame lost.
NEAR_SIZES, SIZES_PER_FRAME = 1.0, 0.1
# A doubtful match is followed only within this share of that radius, or a look-alike would lure the box.
NEAR_SHARE = 0.4
# Logits that a match must have in hand for each such radius beyond the first.
DOUBT_PER_RADIUS, MOST_DOUBT = 2.5, 2.5
# How fast the usual logit follows the matches, and how far it sinks in each frame without one.
USUAL_RATE, USUAL_SINKING = 0.25, 0.03


@dataclass(frozen=True)
class Followed:
    """A target in one frame."""

    box: tuple[float, float, float, float]
    """Left, top, width and height. While the target is lost, where it is expected."""
    score: float
    """From 0 to 1: how sure the match is."""
    lost: bool


class Pursuit:
    def __init__(self, box: Array, embedding: Array, policy: FollowPolicy) -> None:
        self.box, self.first, self.memory, self.policy = box, embedding, embedding, policy
        self.velocity = np.zeros(2)
        self.score, self.frames_lost, self.frames_unwritten = 1.0, 0, 0
        self._fields_tried, self._usual_logit = 0, math.nan

    @property
    def result(self) -> Followed:
        left, top, width, height = self.box.tolist()
        return Followed((left, top, width, height), self.score, self.frames_lost > 0)

    @property
    def expected(self) -> Array:
        return np.asarray(centres(self.box) + self.velocity)

    def query(self, centre: Array, zoom: float = 1.0) -> Query:
        return Query(around(centre, self.box[2:] * zoom), self.memory, self.first)

    def wider(self, frame_size: Array) -> list[Query]:
        """Return one field at another scale, and the next few of a spiral that grows over the frame."""
        step = FIELD_STEP * self.box[2:]
        # Half of the fields stay near, where the target most likely is.
        most = max(math.ceil(math.pi * (np.linalg.norm(frame_size / step)) ** 2), 8)
        queries = [self.query(self.expected, ZOOMS[self.frames_lost % len(ZOOMS)])][
            : self.policy.extra_fields
        ]
        for _ in range(20 * self.policy.extra_fields):
            if len(queries) == self.policy.extra_fields:
                break
            self._fields_tried += 1
            turn = self._fields_tried // 2 if len(queries) % 2 else self._fields_tried
            radius = math.sqrt((turn % (most if len(queries) % 2 else 5) + 1.5) / math.pi)
            angle = self._fields_tried * GOLDEN_ANGLE
            centre = self.expected + radius * step * (math.cos(angle), math.sin(angle))
            if ((centre > -step / 3) & (centre < frame_size + step / 3)).all():
                queries.append(self.query(centre))
        return queries

    def settle(self, matches: list[Match], places: list[Array], frame_size: Array) -> None:
        """Take the best match, or coast to the last of the places where the target is expected."""
        policy = self.policy
        best = max(matches, key=lambda match: self._doubted(match, places).logit)
        self.score, centre, size = self._doubted(best, places).score, centres(best.box), self.box[2:]
        self.frames_unwritten += 1
        if self._is_lost_at(self.score):
            if self.score < policy.follow_above or self._radii(best, places) > NEAR_SHARE:
                centre = places[-1]
            self.velocity = self.velocity * COASTING
            self._usual_logit -= USUAL_SINKING
            self.frames_lost += 1
        else:
            size = size * (best.box[2:] / size) ** (policy.size_rate * best.score)
            if policy.nearness and not self.frames_lost:
                moved = (centre - centres(self.box)).clip(-2 * size, 2 * size)
                self.velocity = self.velocity + VELOCITY_RATE * (moved - self.velocity)
            usual = best.logit if math.isnan(self._usual_logit) else self._usual_logit
            self._usual_logit = usual + USUAL_RATE * (best.logit - usual)
            self.frames_lost = self._fields_tried = 0
        self.box = around(centre.clip(0, frame_size), size.clip(SMALLEST_SIDE_PX, frame_size))

    def would_lose(self, match: Match) -> bool:
        return self._is_lost_at(self._doubted(match, [self.expected]).score)

    def _is_lost_at(self, score: float) -> bool:
        return score < (self.policy.found_above if self.frames_lost else self.policy.lost_below)

    def wants_write(self, every: int) -> bool:
        sure = not self.frames_lost and self.score >= self.policy.write_above
        return sure and self.policy.write_rate > 0 and self.frames_unwritten >= every

    def write(self, embedding: Array) -> None:
        rate = np.float32(self.policy.write_rate)
        self.memory, self.frames_unwritten = (1 - rate) * self.memory + rate * embedding, 0

    def _doubted(self, match: Match, places: list[Array]) -> Match:
        """Lower a match's logit for falling short of the usual, and for being far from where expected."""
        drop, doubt = self.policy.largest_drop, 0.0
        if drop is not None and self._usual_logit > drop:
            doubt += self._usual_logit - drop
        if self.policy.nearness:
            doubt += min(DOUBT_PER_RADIUS * max(self._radii(match, places) - 1, 0), MOST_DOUBT)
        return Match(match.box, match.logit - doubt)

    def _radii(self, match: Match, places: list[Array]) -> float:
        pixels = min(math.hypot(*(centres(match.box) - place)) for place in places)
        return pixels / math.sqrt(self.box[2:].prod()) / (NEAR_SIZES + SIZES_PER_FRAME * self.frames_lost)
