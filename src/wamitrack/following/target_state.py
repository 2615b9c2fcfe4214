"""One target's state: where it is, what is remembered of it, and how far a match is believed."""

import math

import numpy as np

from wamitrack.arrays import Array
from wamitrack.following.distractors import LONG_LOSS_STEPS, Loss, Neighbourhood
from wamitrack.following.first_box import Start
from wamitrack.following.matching import Match, Query, as_score
from wamitrack.following.motion import FAR_STEPS, MotionModel
from wamitrack.following.policy import FollowPolicy
from wamitrack.geometry.boxes import around, centres
from wamitrack.io.journal import State, nested, part_of

# A smaller box holds too little to match.
SMALLEST_BOX_PX = 3.0
# A target is expected within its reach, and this many of its sizes more for each frame lost.
SIZES_PER_FRAME = 0.1
# A doubtful match is followed only within this share of that radius, or a look-alike would lure the box.
NEAR_SHARE = 0.4
# Logits that a match must have in hand for each such radius beyond the first.
PENALTY_PER_RADIUS = 2.5
# And at most, in logits, so that a target can be found again anywhere.
MOST_PENALTY = 2.5
# The share of a match's logit in the running usual one.
USUAL_RATE = 0.25
# It starts no higher than this: the second frame may all but repeat the first, and match as none will again.
MOST_FIRST_LOGIT = 6.5
# A match that is worse than usual by more than this may be partly hidden, and so teaches little of the
# target's size and looks: for each further half of a logit, e times less.
USUAL_SPREAD = 0.5
# A match may fall short of the usual logit by this many more in each step without a match.
USUAL_LOGIT_DECAY = 0.03
# A target changes more between frames that are further apart, so true matches score lower.
# These logits are forgiven for each tenfold of the gap.
FORGIVEN_LOGITS = 2.0

_CHANGING = (
    "box",
    "margin",
    "_trust",
    "first",
    "memory",
    "score",
    "frames_lost",
    "fields_tried",
    "_frames_unwritten",
    "_usual_logit",
)
_PARTS = ("motion", "neighbourhood", "loss")


class TargetState:
    def __init__(self, image: Array, start: Start, policy: FollowPolicy, steps: float) -> None:
        """`steps` is the gap between frames, from `motion.steps_between`."""
        self.box = start.box
        """The network's own box. Users get it with the `margin` of their first box."""
        self.margin = start.margin
        self.first = start.first
        self.memory = start.memory
        self.policy = policy
        self.steps = steps
        self.far_apart = steps > FAR_STEPS
        self.motion = MotionModel()
        self.neighbourhood = Neighbourhood(image, self.box)
        self.loss = Loss(centres(self.box))
        self.score = self._trust = 1.0
        self.frames_lost = self.fields_tried = self._frames_unwritten = 0
        self._tenfolds = math.log10(steps)
        self._usual_logit = math.nan
        """The running logit of its matches, up to the last one."""

    def state(self) -> State:
        """Return all that changes from frame to frame."""
        state = {name: np.asarray(getattr(self, name)) for name in _CHANGING}
        for part in _PARTS:
            state |= nested(part, vars(getattr(self, part)))
        return state

    @staticmethod
    def from_state(state: State, policy: FollowPolicy, steps: float) -> "TargetState":
        start = Start(state["box"], state["margin"], state["first"], state["memory"])
        target = TargetState(part_of(state, "neighbourhood")["image"], start, policy, steps)
        vars(target).update(
            {name: state[name] if state[name].ndim else state[name].item() for name in _CHANGING}
        )
        for part in _PARTS:
            vars(getattr(target, part)).update(part_of(state, part))
        return target

    @property
    def lost(self) -> bool:
        return self.frames_lost > 0

    @property
    def reach(self) -> Array:
        """How far from a guess the target may well be: its own size, and twice that at 1 frame a second."""
        return self.box[2:] * (1 + self._tenfolds)

    @property
    def is_steady(self) -> bool:
        """Whether it is held, and seldom moves by half of its size in a frame."""
        return not (self.lost or self.far_apart) and bool(
            (np.abs(self.motion.velocities[0]) < self.box[2:] / 2).all()
        )

    def query(self, box: Array, near: bool = False) -> Query:
        return Query(box, self.memory, self.first, near)

    def score_of(self, match: Match, places: list[Array]) -> float:
        """Return the chance that a match is the target, and that its box is good."""
        return self.presence(match, places) * match.fit

    def presence(self, match: Match, places: list[Array]) -> float:
        """Return the chance that a match is the target: less if it is worse than usual, or far off."""
        policy, doubt = self.policy, 0.0
        if policy.largest_drop is not None and self._expected_logit > policy.largest_drop:
            doubt += self._expected_logit - policy.largest_drop
        if policy.nearness:
            doubt += min(PENALTY_PER_RADIUS * max(self._radii(match, places) - 1, 0), MOST_PENALTY)
        if policy.crowd_margin is not None and not math.isnan(self.loss.crowd_logit):
            drop = self.loss.allowed_drop(
                match, places[0] - centres(self.box), self.reach, self._unseen_steps
            )
            doubt = max(doubt, np.fmin(self.loss.crowd_logit + policy.crowd_margin, self._usual_logit - drop))
        return as_score(match.logit - doubt + FORGIVEN_LOGITS * self._tenfolds)

    def is_lost_at(self, score: float) -> bool:
        return score < (self.policy.found_above if self.lost else self.policy.lost_below)

    def update(self, match: Match, places: list[Array], camera: Array | None, frame_size: Array) -> None:
        """Take a frame's best match, or coast to the first of the places where the target is expected."""
        policy, centre, size = self.policy, centres(match.box), self.box[2:]
        self.score = self.score_of(match, places)
        self._frames_unwritten += 1
        if self.is_lost_at(self.score):
            if self.score < policy.follow_above or self._radii(match, places) > NEAR_SHARE:
                centre = places[0]
            self.loss.coasted = self.loss.coasted + places[0] - centres(self.box)
            self.motion.coast(self.steps)
            self.frames_lost += 1
        else:
            size_rate = 1 - (1 - policy.size_rate) ** self.steps
            usual = self._expected_logit
            if math.isnan(usual):
                usual = min(match.logit, MOST_FIRST_LOGIT)
            shortfall = usual - match.logit - FORGIVEN_LOGITS * self._tenfolds
            self._trust = math.exp(min(1 - shortfall / USUAL_SPREAD, 0))
            size = size * (match.box[2:] / size) ** (size_rate * self.score * math.sqrt(self._trust))
            if policy.nearness and not self.lost:
                self.motion.update(centre - centres(self.box), camera, self.reach)
            # A target that is driving out of the frame matches ever worse, until anything would do as well.
            is_cut = (np.minimum(centre, frame_size - centre) < size / 2).any()
            self._usual_logit = usual + USUAL_RATE * max(match.logit - usual, 0 if is_cut else -math.inf)
            self.frames_lost = self.fields_tried = 0
            self.loss = Loss(centre)
        self.box = around(centre.clip(0, frame_size), size.clip(SMALLEST_BOX_PX, frame_size))

    def wants_survey(self) -> bool:
        is_due = self._unseen_steps >= LONG_LOSS_STEPS and math.isnan(self.loss.crowd_logit)
        return is_due and self.policy.crowd_margin is not None and self.policy.extra_fields > 0

    def wants_memory_update(self, every: int) -> bool:
        due = self._frames_unwritten >= every
        return due and not self.lost and self.score >= self.policy.write_above and self.policy.write_rate > 0

    def write(self, embedding: Array, image: Array) -> None:
        self.neighbourhood = Neighbourhood(image, self.box)
        rate = np.float32(self.policy.write_rate * self._trust)
        self.memory = (1 - rate) * self.memory + rate * embedding
        self._frames_unwritten = 0

    @property
    def _unseen_steps(self) -> float:
        return self.frames_lost * self.steps

    @property
    def _expected_logit(self) -> float:
        return self._usual_logit - USUAL_LOGIT_DECAY * self._unseen_steps

    def _radii(self, match: Match, places: list[Array]) -> float:
        pixels = min(math.hypot(*(centres(match.box) - place)) for place in places)
        sizes = 1 + self._tenfolds + SIZES_PER_FRAME * self.frames_lost
        return pixels / math.sqrt(self.box[2] * self.box[3]) / sizes
