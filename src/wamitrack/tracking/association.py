"""Data association: giving each frame's detections to tracks that drive, are hidden or wait, or to new ones.

Each link is judged from both of its ends: the track's past, and the detection's future.
"""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.assignment import assign, near_pairs
from wamitrack.geometry.oriented_boxes import unknown_sizes
from wamitrack.tracking.columns import ColumnTable
from wamitrack.tracking.duplicates import duplicates
from wamitrack.tracking.edges import ViewEdges
from wamitrack.tracking.kalman import GATE_SIGMAS, INITIAL_SPEED_SIGMA, KalmanFilter, KalmanStates, lengths
from wamitrack.tracking.measurements import NO_TRACKLET
from wamitrack.tracking.projection import Projection
from wamitrack.tracking.stationary import SAME_PLACE_METRES
from wamitrack.tracking.tracklets import LookAheadFrame

# However slow the footage, a track coasts to a detection this many frames after its last.
COAST_FRAMES = 4
# While it coasts, the log odds that its vehicle is still in view fall by this much.
LEAVING_LOG_ODDS = 3.0
# What staying in one tracklet adds to a link's log odds.
SAME_TRACKLET_LOG_ODDS = 0.5
# After an occlusion, position and velocity must agree within this squared Mahalanobis distance.
OCCLUSION_GATE = 6.0
# After a long one, another vehicle is a rival within this many times the distance that was hidden.
RIVAL_REACH = 3.0
# The log odds that a slow vehicle which vanished has stopped.
WAITING_LOG_ODDS = -1.5
# The weight of the newest detection in a track's running share of stationary ones.
PARKED_RATE = 0.3
# No vehicle stands this near to another, so a stationary detection there starts no track.
VEHICLE_WIDTH_METRES = 2.0
# A vehicle that waited is next seen this many metres further along its course: a queue creeps on unseen.
CREEP_METRES = 3.0
# The standard deviation of that, in metres.
CREEP_SIGMA = 3.5
# It is this many times wider beyond the usual creep, and as many times narrower short of it.
CREEP_SKEW = 1.5
# The standard deviation across its course, in metres.
SIDEWAYS_SIGMA = 2.2
# The standard deviation of its course itself, in radians.
COURSE_SIGMA = 0.2
# Its speed along its course when it is next seen, in m/s.
PULLING_AWAY_SPEED = 3.0
# The standard deviation of that velocity on each axis, in m/s.
PULLING_AWAY_SIGMA = 2.5
# One that comes back faster than this, in m/s, is another: it enters the view where the first left it.
TURNED_SPEED = 1.5
# A course is the direction of about this many metres of travel.
COURSE_METRES = 6.0
# A heading is that of the course and of this much of the way ahead, in seconds, so it does not lag in a turn.
HEADING_SECONDS = 1.0
# A sudden change of velocity costs a link this share of the distance that it makes. In slow footage that
# distance is large, and would explain anything.
JERK_COST = 0.05
# The weight of the newest box in a track's running size.
SIZE_RATE = 0.2
# The standard deviation of the logarithm of a box's length, about its track's.
LENGTH_SIGMA = 0.2
# The most that a length which disagrees takes from a link's log odds: a box may hold only a part.
MAX_LENGTH_PENALTY = 6.0


class AppearanceModel(Protocol):
    """What one frame shows, where the frames are at hand."""

    def log_odds(self, ids: Array, detections: Array) -> Array:
        """Return how alike each pair of a track and a detection of this frame looks."""

    def remember(self, ids: Array, detections: Array, alive: Array) -> None:
        """Note these detections as those tracks' looks, and forget the tracks that are not alive."""

    def still_there(self, ids: Array, places: Array) -> Array:
        """Return 1 for each waiting vehicle that is seen in its place, -1 if it has gone, or else 0."""


@dataclass
class LiveTracks(ColumnTable):
    states: KalmanStates
    ids: Array
    tracklet: Array
    """That of the last detection."""
    parked: Array
    """The running share of its detections that were stationary."""
    seen_at: Array
    """The time of the last detection."""
    held_at: Array
    """The last time that it was detected, or seen by its appearance to be waiting still."""
    detected: Array
    """Where it was last detected, which the filter may have overshot."""
    seen_position: Array
    seen_speed: Array
    course: Array
    """(n, 2): the last few metres of its travel."""
    box: Array
    """(n, 3): its apparent size, with the running means of the sides and the last angle; or NaN."""
    clipped: Array
    """Whether its last box reached the edge of the view."""
    leaving: Array
    """Whether it was last seen driving out of the view."""

    @staticmethod
    def of(states: KalmanStates, parked: Array, first_id: int) -> "LiveTracks":
        """Return tracks that are about to get their first detections."""
        count = len(states)
        return LiveTracks(
            states,
            ids=first_id + np.arange(count),
            tracklet=np.full(count, NO_TRACKLET),
            parked=parked.astype(float),
            seen_at=np.full(count, -np.inf),
            held_at=np.full(count, -np.inf),
            detected=states.position.copy(),
            seen_position=states.position - states.velocity,
            seen_speed=np.zeros(count),
            course=np.zeros((count, 2)),
            box=unknown_sizes(count),
            clipped=np.zeros(count, bool),
            leaving=np.zeros(count, bool),
        )

    def direction(self, rows: Array) -> Array:
        """Return unit vectors along the courses; shorter ones for vehicles that have hardly moved."""
        course = self.course.take(rows, 0)
        return np.asarray(course / np.maximum(lengths(course), COURSE_METRES / 3)[:, None])


class Associator:
    def __init__(self, kalman: KalmanFilter, frame_seconds: float, first_id: int) -> None:
        self.kalman = kalman
        self.config = kalman.config
        # Both are times from one detection to the next, with half a frame to spare for uneven clocks.
        self.coast = max(COAST_FRAMES * frame_seconds, self.config.coast_seconds) + frame_seconds / 2
        self.longest_gap = max(self.coast, self.config.occlusion_seconds + 1.5 * frame_seconds)
        self.tracks = LiveTracks.of(KalmanStates.empty(), np.empty(0), 0)
        self.next_id = first_id
        self._now = math.nan

    @property
    def waiting_ids(self) -> Array:
        is_late = self._now - self.tracks.seen_at > self.coast
        return np.asarray(
            self.tracks.ids[is_late & self._may_wait() & ~self.tracks.clipped & ~self.tracks.leaving]
        )

    def headings(self, ids: Array, velocity: Array) -> Array:
        """Return the way that these tracks point, given their velocities ahead; NaN if they hardly move."""
        way = self.tracks.course[self.tracks.ids.searchsorted(ids)] + HEADING_SECONDS * velocity
        return np.where(lengths(way)[:, None] > COURSE_METRES / 2, way, np.nan)

    def mark_leaving(self, projection: Projection, edges: ViewEdges) -> None:
        """Edges that are only guessed may yet move out, so this ends no track, and is judged anew."""
        tracks = self.tracks
        tracks.leaving[:] = False
        missed = (tracks.seen_at < self._now) & (tracks.seen_speed > TURNED_SPEED)
        if len(rows := (missed & ~np.isnan(tracks.box[:, 0])).nonzero()[0]):
            a_length_on = tracks.seen_position[rows] + tracks.direction(rows) * tracks.box[rows, :1]
            tracks.leaving[rows] = edges.passed(projection.to_pixels(a_length_on))

    def step(
        self,
        frame: LookAheadFrame,
        min_later_hits: int,
        projection: Projection,
        appearance: AppearanceModel | None,
    ) -> tuple[Array, Array]:
        """Return the ids of the tracks that were detected, and their rows in the frame."""
        found = frame.measurements
        if len(self.tracks):
            self.kalman.predict(self.tracks.states, frame.seconds - self._now)
        self._now = frame.seconds
        goes_on = (found.tracklet != NO_TRACKLET) & (frame.later_hits >= min_later_hits)
        may_start = goes_on | found.stationary
        rows, columns, crowded = self._match(frame, may_start, appearance)
        may_start[columns] = False
        jerked, taken = self._match_jerks(frame, rows, may_start.nonzero()[0])
        if len(jerked):
            self.tracks.states[jerked] = _restarted(frame.states.take(taken))
            rows, columns = np.concatenate([rows, jerked]), np.concatenate([columns, taken])
        may_start[taken] = may_start[crowded] = False
        if may_start.any() and not np.isnan(found.box).all():
            may_start[self._duplicates(frame, may_start.nonzero()[0], rows)] = False
        if len(starting := may_start.nonzero()[0]):
            born = LiveTracks.of(frame.states.take(starting), found.stationary[starting], self.next_id)
            rows = np.concatenate([rows, len(self.tracks) + np.arange(len(born))])
            columns = np.concatenate([columns, starting])
            self.tracks = LiveTracks.concatenate([self.tracks, born])
            self.next_id += len(born)
        self._update(rows, columns, frame)
        ids = self.tracks.ids[rows]
        self._retire(projection, appearance)
        if appearance:
            appearance.remember(ids, columns, self.tracks.ids)
        return ids, columns

    def _duplicates(self, frame: LookAheadFrame, starting: Array, detected: Array) -> Array:
        """Return the `starting` detections that lie on the vehicle of a `detected` track, or of another."""
        tracks, new = self.tracks, frame.states.take(starting)
        motion = KalmanStates.concatenate([tracks.states.take(detected), new])
        boxes = np.concatenate([tracks.box[detected], frame.measurements.box[starting]])
        return np.asarray(starting[duplicates(motion, boxes, frame.measurements.score[starting])])

    def _may_wait(self) -> Array:
        is_held = self._now - self.tracks.held_at <= self.config.longest_wait_seconds
        return np.asarray(is_held & (self.tracks.seen_speed < self.config.stopping_speed))

    def _match(
        self, frame: LookAheadFrame, may_start: Array, appearance: AppearanceModel | None
    ) -> tuple[Array, Array, Array]:
        """Return the rows of the tracks and of their detections; and the detections that stand on a track."""
        tracks, found = self.tracks, frame.measurements
        unseen = self._now - tracks.seen_at
        waits = self._may_wait() & ~tracks.leaving & (unseen > self.coast / COAST_FRAMES)
        rows, columns, distances = self._near_pairs(frame, unseen, waits)
        # A long gap ends only on a detection that could start a track. A lone one is mostly a false alarm.
        possible = ((unseen < self.coast)[rows] | may_start[columns]).nonzero()[0]
        rows = rows[possible]
        columns = columns[possible]
        distances = distances[possible]
        future = frame.states.take(columns)
        gains = self._log_density_of_driving(rows, future, unseen[rows])
        if len(waiting := (waits[rows] & (distances <= self.config.max_creep_metres)).nonzero()[0]):
            waited = self._log_density_of_waiting(rows[waiting], future.take(waiting))
            gains[waiting] = np.logaddexp(gains[waiting], waited)
        gains -= self._log_density_of_birth_or_clutter(may_start)[columns]
        same_tracklet = tracks.tracklet[rows] == found.tracklet[columns]
        gains += SAME_TRACKLET_LOG_ODDS * (same_tracklet & (found.tracklet != NO_TRACKLET)[columns])
        if not np.isnan(found.box).all():
            misfit = np.log(found.box[columns, 0] / tracks.box[rows, 0]) / LENGTH_SIGMA
            comparable = ~(np.isnan(misfit) | found.clipped[columns] | tracks.clipped[rows])
            gains -= np.where(comparable, np.minimum(misfit**2 / 2, MAX_LENGTH_PENALTY), 0)
        if (parked := tracks.parked > 0.5).any():
            # A parked car does not hop into the next bay: it leaves its place only on a way that goes on.
            drives_off = may_start & ~found.stationary
            gains[parked[rows] & ~drives_off[columns] & (distances > SAME_PLACE_METRES)] = 0
        if appearance:
            gains += appearance.log_odds(tracks.ids[rows], columns)
        chosen = assign(rows, columns, gains)
        if len(hidden := (unseen[rows[chosen]] >= self.coast).nonzero()[0]):
            lost = self._lost_in_traffic(rows[chosen[hidden]], future.take(chosen[hidden]))
            chosen = np.delete(chosen, hidden[lost])
        crowded = found.stationary[columns] & (distances < VEHICLE_WIDTH_METRES)
        return rows[chosen], columns[chosen], columns[crowded]

    def _match_jerks(self, frame: LookAheadFrame, matched: Array, starting: Array) -> tuple[Array, Array]:
        """Pair tracks that were just lost with those that would start, if one change of velocity joins them.

        A vehicle may stop, start or turn more sharply than the motion model allows.
        """
        if not len(starting):
            return starting, starting
        tracks, future = self.tracks, frame.states.take(starting)
        unseen = self._now - tracks.seen_at
        is_lost = unseen < 1.5 * self.coast / COAST_FRAMES
        is_lost[matched] = False
        lost = is_lost.nonzero()[0]
        reach = (
            np.minimum(self.config.max_speed * unseen[lost], SAME_PLACE_METRES / JERK_COST)
            + SAME_PLACE_METRES
        )
        rows, columns, _ = near_pairs(tracks.states.position[lost], future.position, reach)
        rows, past = lost[rows], tracks.states.take(lost[rows])
        error = future.position[columns] - past.position
        change = (future.velocity[columns] - past.velocity) * unseen[rows, None]
        share = (_dot(error, change) / np.maximum(_dot(change, change), 1e-9)).clip(0, 1)
        misfit = lengths(error - share[:, None] * change)
        stands = frame.measurements.stationary[starting[columns]]
        misfit[stands] = np.minimum(misfit, lengths(future.position[columns] - tracks.detected[rows]))[stands]
        chosen = assign(rows, columns, SAME_PLACE_METRES - misfit - JERK_COST * lengths(change))
        return rows[chosen], starting[columns[chosen]]

    def _lost_in_traffic(self, rows: Array, future: KalmanStates) -> Array:
        """Return which tracks were hidden for a long way, among others that they could be taken for."""
        states = self.tracks.states
        hidden_metres = lengths(future.position - self.tracks.seen_position[rows])
        pairs, others, _ = near_pairs(future.position, states.position, RIVAL_REACH * hidden_metres)
        same_way = _dot(states.velocity[others], future.velocity[pairs]) > 0
        rivals = np.bincount(pairs[same_way & (others != rows[pairs])], minlength=len(rows))
        return np.asarray((hidden_metres > self.config.occlusion_metres) & (rivals > 0))

    def _near_pairs(self, frame: LookAheadFrame, unseen: Array, waits: Array) -> tuple[Array, Array, Array]:
        """Search around each track's prediction; or, if it may be waiting, around where it vanished."""
        tracks, states = self.tracks, self.tracks.states
        sigmas = np.where(unseen < self.coast, GATE_SIGMAS, math.sqrt(OCCLUSION_GATE))
        reach = sigmas * np.sqrt(states.position_variance + states.noise)
        driven = (tracks.seen_speed * unseen + reach) * (unseen < self.longest_gap)
        reach = np.where(waits, np.maximum(driven, self.config.max_creep_metres), reach)
        reach[tracks.leaving & (unseen >= self.coast)] = 0
        centres = np.where(waits[:, None], tracks.seen_position, states.position)
        return near_pairs(centres, frame.states.position, reach)

    def _log_density_of_driving(self, rows: Array, future: KalmanStates, unseen: Array) -> Array:
        squared_mahalanobis, sqrt_determinant = self.tracks.states.take(rows).difference(future)
        density = self.kalman.log_density(squared_mahalanobis, sqrt_determinant, dimensions=4)
        density -= LEAVING_LOG_ODDS * np.minimum(unseen / self.coast, 1)
        emerges = (unseen < self.longest_gap) & (squared_mahalanobis < OCCLUSION_GATE)
        return np.where((unseen < self.coast) | emerges, density, -np.inf)

    def _log_density_of_waiting(self, rows: Array, future: KalmanStates) -> Array:
        direction = self.tracks.direction(rows)
        moved = future.position - self.tracks.seen_position.take(rows, 0)
        along = _dot(moved, direction)
        across = lengths(moved - along[:, None] * direction)
        along_sigma = np.where(along > CREEP_METRES, CREEP_SIGMA * CREEP_SKEW, CREEP_SIGMA / CREEP_SKEW)
        across_sigma = np.hypot(SIDEWAYS_SIGMA, COURSE_SIGMA * along)
        velocity_variance = PULLING_AWAY_SIGMA**2 + future.velocity_variance
        squared_mahalanobis = ((along - CREEP_METRES) / along_sigma) ** 2 + (across / across_sigma) ** 2
        squared_mahalanobis += (
            lengths(future.velocity - PULLING_AWAY_SPEED * direction) ** 2 / velocity_variance
        )
        sqrt_determinant = CREEP_SIGMA * across_sigma * velocity_variance
        density = (
            self.kalman.log_density(squared_mahalanobis, sqrt_determinant, dimensions=4) + WAITING_LOG_ODDS
        )
        turned = _dot(future.velocity, direction) < -TURNED_SPEED
        return np.where(turned, -np.inf, density)

    def _log_density_of_birth_or_clutter(self, may_start: Array) -> Array:
        """Of each detection's being a new vehicle or a false alarm, with any velocity."""
        velocities = math.tau * INITIAL_SPEED_SIGMA**2
        birth = self.config.birth_density
        false_alarm = self.config.false_alarm_density
        return np.where(may_start, math.log(birth / velocities), math.log(false_alarm / velocities))

    def _update(self, rows: Array, columns: Array, frame: LookAheadFrame) -> None:
        tracks, found = self.tracks, frame.measurements
        states = tracks.states.take(rows)
        states.update(found.position.take(columns, 0), found.noise[columns])
        # A new track has no past, and that of one that has waited says nothing of its velocity.
        memory = np.where(self._may_wait()[rows], self.coast / 2, self.coast)
        if len(afresh := (self._now - tracks.seen_at[rows] > memory).nonzero()[0]):
            states[afresh] = _restarted(frame.states.take(columns[afresh]))
        tracks.states[rows] = states
        moved = states.position - tracks.seen_position.take(rows, 0)
        fading = np.exp(lengths(moved) / -COURSE_METRES)
        tracks.course[rows] = tracks.course.take(rows, 0) * fading[:, None] + moved
        tracks.detected[rows] = found.position.take(columns, 0)
        tracks.seen_position[rows] = states.position
        tracks.seen_speed[rows] = states.speed
        tracks.seen_at[rows] = tracks.held_at[rows] = self._now
        tracks.tracklet[rows] = found.tracklet[columns]
        tracks.parked[rows] += PARKED_RATE * (found.stationary[columns] - tracks.parked[rows])
        if not np.isnan(found.box).all():
            old, new = tracks.box[rows], found.box[columns]
            # A box that is coming into view has no past to keep.
            kept = (1 - SIZE_RATE) * ~tracks.clipped[rows, None] * np.array([1, 1, 0])
            tracks.box[rows] = np.where(np.isnan(new), old, new + kept * np.nan_to_num(old - new))
            tracks.clipped[rows] = found.clipped[columns]

    def _retire(self, projection: Projection, appearance: AppearanceModel | None) -> None:
        """End the tracks that have left the view, or can no longer be hidden or waiting in it."""
        tracks = self.tracks
        unseen = self._now - tracks.seen_at
        late = (unseen > self.coast).nonzero()[0]
        if not len(late):
            return
        # No vehicle waits in a place where another is seen.
        detected = tracks.detected[tracks.seen_at == self._now]
        overrun, _, _ = near_pairs(tracks.seen_position[late], detected, SAME_PLACE_METRES)
        tracks.held_at[late[overrun]] = -np.inf
        waits = self._may_wait()[late]
        ended = ~waits & (unseen[late] > self.longest_gap)
        if projection.searched:
            a_second_on = tracks.seen_position[late] + tracks.direction(late) * tracks.seen_speed[late, None]
            expected = np.where(waits[:, None], a_second_on, tracks.states.position[late])
            ended |= ~projection.shows(projection.to_pixels(expected))
        if appearance and len(waiting := late[waits & ~ended]):
            there = appearance.still_there(tracks.ids[waiting], tracks.seen_position[waiting])
            tracks.held_at[waiting[there > 0]] = self._now
            tracks.held_at[waiting[there < 0]] = -np.inf
        if ended.any():
            self.tracks = tracks.take(np.delete(np.arange(len(tracks)), late[ended]))


def _restarted(future: KalmanStates) -> KalmanStates:
    """Turn the look-ahead's estimates into pasts. They are trusted less, as their detections come again."""
    future.covariance[:] = 0
    future.velocity_variance[:] = 2 * np.minimum(future.velocity_variance, PULLING_AWAY_SIGMA**2)
    return future


def _dot(a: Array, b: Array) -> Array:
    return np.asarray(a[:, 0] * b[:, 0] + a[:, 1] * b[:, 1])
