"""One target's state: where it is, what is remembered of it, and how far a match is believed."""

import math

import numpy as np

from wamitrack.arrays import Array
from wamitrack.following.distractors import Neighbourhood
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
# The usual logit falls by this many in each step without a match.
USUAL_LOGIT_DECAY = 0.03
# A target changes more between frames that are further apart, so true matches score lower.
# These logits are forgiven for each tenfold of the gap.
FORGIVEN_LOGITS = 2.0
# After this many steps unseen, look-alikes may have come by.
LONG_LOSS_STEPS = 6
# A match is then the best of many, and must beat the crowd around the last sure place by these logits.
CROWD_MARGIN = 4.0
# But on the target's path, it need not come nearer than this to what was usual for the target itself.
CROWDED_DROP = 3.7
# It needs these logits more for each reach that it is off the path.
PENALTY_OFF_PATH = 2.0
# And these for each step unseen, since the next vehicle in the lane comes along the same path.
PENALTY_A_STEP = 0.03
# Those two together are at most this.
MOST_OFF_PATH = 4.7
# The reach widens by this share of the way that the target has coasted.
PATH_WIDENING = 0.5

_CHANGING = (
    "box",
    "margin",
    "_path",
    "_last_seen",
    "_trust",
    "first",
    "memory",
    "score",
    "frames_lost",
    "fields_tried",
    "crowd_logit",
    "_frames_unwritten",
    "_usual_logit",
)


class TargetState:
    def __init__(
        self, image: Array, box: Array, embedding: Array, policy: FollowPolicy, steps: float
    ) -> None:
        """`steps` is the gap between frames, from `motion.steps_between`."""
        self.box = box
        """The network's own box. Users get it with the `margin` of their first box."""
        self.margin = np.zeros(4)
        self.first = self.memory = embedding
        self.policy = policy
        self.steps = steps
        self.far_apart = steps > FAR_STEPS
        self.motion = MotionModel()
        self.neighbourhood = Neighbourhood(image, box)
        self.score = self._trust = 1.0
        self.frames_lost = self.fields_tried = self._frames_unwritten = 0
        self.crowd_logit = math.nan
        """How well the look-alikes match, all together; known only in a long loss."""
        self._tenfolds = math.log10(steps)
        self._usual_logit = math.nan
        self._path = self._last_seen = centres(box)

    def state(self) -> State:
        """Return all that changes from frame to frame."""
        parts = nested("motion", vars(self.motion)) | nested("neighbourhood", vars(self.neighbourhood))
        return {name: np.asarray(getattr(self, name)) for name in _CHANGING} | parts

    @staticmethod
    def from_state(state: State, policy: FollowPolicy, steps: float) -> "TargetState":
        around_it = part_of(state, "neighbourhood")
        target = TargetState(around_it["image"], around_it["box"], state["first"], policy, steps)
        vars(target).update(
            {
                name: state[name] if state[name].ndim else state[name].item()
                for name in state.keys() & _CHANGING
            }
        )
        vars(target.motion).update(part_of(state, "motion"))
        vars(target.neighbourhood).update(around_it)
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
        drop = self.policy.largest_drop
        doubt = -FORGIVEN_LOGITS * self._tenfolds
        if drop is not None and self._usual_logit > drop:
            doubt += self._usual_logit - drop
        if self.policy.nearness:
            doubt += min(PENALTY_PER_RADIUS * max(self._radii(match, places) - 1, 0), MOST_PENALTY)
        if not math.isnan(self.crowd_logit):
            doubt = max(doubt, self._crowd_doubt(match, places))
        return as_score(match.logit - doubt)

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
            self._path = self._path_to(places[0])
            self.motion.coast(self.steps)
            self._usual_logit -= USUAL_LOGIT_DECAY * self.steps
            self.frames_lost += 1
        else:
            size_rate = 1 - (1 - policy.size_rate) ** self.steps
            usual = self._usual_logit
            if math.isnan(usual):
                usual = min(match.logit, MOST_FIRST_LOGIT)
            shortfall = usual - match.logit - FORGIVEN_LOGITS * self._tenfolds
            self._trust = math.exp(min(1 - shortfall / USUAL_SPREAD, 0))
            size = size * (match.box[2:] / size) ** (size_rate * self.score * math.sqrt(self._trust))
            if policy.nearness and not self.lost:
                self.motion.update(centre - centres(self.box), camera, self.reach)
            self._usual_logit = usual + USUAL_RATE * (match.logit - usual)
            self.frames_lost = self.fields_tried = 0
            self.crowd_logit = math.nan
            self._path = self._last_seen = centre
        self.box = around(centre.clip(0, frame_size), size.clip(SMALLEST_BOX_PX, frame_size))

    def wants_survey(self) -> bool:
        is_long = self.frames_lost * self.steps >= LONG_LOSS_STEPS
        return is_long and math.isnan(self.crowd_logit) and self.policy.extra_fields > 0

    def wants_memory_update(self, every: int) -> bool:
        due = self._frames_unwritten >= every
        return due and not self.lost and self.score >= self.policy.write_above and self.policy.write_rate > 0

    def write(self, embedding: Array, image: Array) -> None:
        self.neighbourhood = Neighbourhood(image, self.box)
        rate = np.float32(self.policy.write_rate * self._trust)
        self.memory = (1 - rate) * self.memory + rate * embedding
        self._frames_unwritten = 0

    def _crowd_doubt(self, match: Match, places: list[Array]) -> float:
        unseen = self.steps * self.frames_lost
        usual = self._usual_logit + USUAL_LOGIT_DECAY * unseen  # as before the loss
        width = self.reach + PATH_WIDENING * math.hypot(*(self._path - self._last_seen))
        off_path = math.hypot(*(centres(match.box) - self._path_to(places[0])) / width)
        needed = (
            usual - CROWDED_DROP + min(PENALTY_OFF_PATH * off_path + PENALTY_A_STEP * unseen, MOST_OFF_PATH)
        )
        doubt = np.fmin(self.crowd_logit + CROWD_MARGIN, needed)
        return float(doubt) - FORGIVEN_LOGITS * self._tenfolds

    def _path_to(self, place: Array) -> Array:
        """Return where a lost target would be by now, had no doubtful match drawn its box aside."""
        return self._path + place - centres(self.box)

    def _radii(self, match: Match, places: list[Array]) -> float:
        pixels = min(math.hypot(*(centres(match.box) - place)) for place in places)
        sizes = 1 + self._tenfolds + SIZES_PER_FRAME * self.frames_lost
        return pixels / math.sqrt(self.box[2] * self.box[3]) / sizes
