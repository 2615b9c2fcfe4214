"""Data association: giving each frame's detections to tracks that drive, are hidden or wait, or to new ones.

Each link is judged from both of its ends: the track's past, and the detection's future.
"""

import math
from typing import Protocol

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.vehicles import CAR_LENGTH_METRES
from wamitrack.geometry.assignment import assign, near_pairs
from wamitrack.tracking.duplicates import duplicates
from wamitrack.tracking.edges import ViewEdges
from wamitrack.tracking.jerks import match_jerks
from wamitrack.tracking.kalman import (
    GATE_SIGMAS,
    INITIAL_SPEED_SIGMA,
    KalmanFilter,
    KalmanStates,
    dots,
    lengths,
)
from wamitrack.tracking.live_tracks import LiveTracks
from wamitrack.tracking.measurements import NO_TRACKLET
from wamitrack.tracking.projection import Projection
from wamitrack.tracking.stationary import SAME_PLACE_METRES, STANDSTILL_SPEED
from wamitrack.tracking.tracklets import LookAheadFrame
from wamitrack.tracking.waiting import PULLING_AWAY_SIGMA, TURNED_SPEED, log_density_of_waiting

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
# A detector that sees standing vehicles loses none because it stops, unless it had all but stopped: it could
# have done so by the next frame, braking at this many m/s².
BRAKING = 3.0
# The weight of the newest detection in a track's running share of stationary ones.
PARKED_RATE = 0.3
# The detections of a long vehicle that stands wander along it, by up to this share of its length.
SAME_PLACE_LENGTHS = 0.25
# No vehicle stands this near to another, so a stationary detection there starts no track.
VEHICLE_WIDTH_METRES = 2.0


class AppearanceModel(Protocol):
    """What one frame shows, where the frames are at hand."""

    def describe(self, xy: Array) -> None:
        """Take the frame's detections. The other methods give them by their rows."""

    def log_odds(self, ids: Array, detections: Array) -> Array:
        """Return how alike each pair of a track and a detection of this frame looks."""

    def remember(self, ids: Array, detections: Array, alive: Array) -> None:
        """Note these detections as those tracks' looks, and forget the tracks that are not alive."""

    def still_there(self, ids: Array, places: Array) -> Array:
        """Return 1 for each waiting vehicle that is seen in its place, -1 if it has gone, or else 0."""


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
        self._sees_standing = False
        self._all_but_stopped = TURNED_SPEED + BRAKING * frame_seconds

    @property
    def waiting_ids(self) -> Array:
        """Those that are missed, and most likely stand where they were last seen."""
        tracks = self.tracks
        waits = (
            self._may_wait() & (self._now - tracks.seen_at > self.coast) & ~tracks.clipped & ~tracks.leaving
        )
        if self._sees_standing:
            waits &= tracks.seen_speed < self._all_but_stopped
        return np.asarray(tracks.ids[waits])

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
        unseen = self._now - self.tracks.seen_at
        just_lost = unseen < 1.5 * self.coast / COAST_FRAMES
        just_lost[rows] = False
        jerked, taken = match_jerks(
            self.tracks, unseen, just_lost.nonzero()[0], frame, may_start.nonzero()[0]
        )
        if len(jerked):
            self.tracks.states[jerked] = _restarted(frame.states.take(taken))
            rows, columns = np.concatenate([rows, jerked]), np.concatenate([columns, taken])
        may_start[taken] = may_start[crowded] = False
        if may_start.any() and found.has_boxes:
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
            waited = log_density_of_waiting(self.kalman, tracks, rows[waiting], future.take(waiting))
            gains[waiting] = np.logaddexp(gains[waiting], waited)
        gains -= self._log_density_of_birth_or_clutter(may_start)[columns]
        same_tracklet = tracks.tracklet[rows] == found.tracklet[columns]
        gains += SAME_TRACKLET_LOG_ODDS * (same_tracklet & (found.tracklet != NO_TRACKLET)[columns])
        if found.has_boxes:
            gains -= tracks.length_penalty(rows, found.take(columns))
        if (parked := tracks.parked > 0.5).any():
            # A parked car does not hop into the next bay: it leaves its place only on a way that goes on.
            drives_off = may_start & ~found.stationary
            same_place = np.fmax(SAME_PLACE_METRES, SAME_PLACE_LENGTHS * tracks.box[rows, 0])
            gains[parked[rows] & ~drives_off[columns] & (distances > same_place)] = 0
            if self._sees_standing:
                # Nor does it get far unseen.
                gains[(parked & waits)[rows] & (distances > CAR_LENGTH_METRES)] = 0
        if appearance:
            gains += appearance.log_odds(tracks.ids[rows], columns)
        chosen = assign(rows, columns, gains)
        if len(hidden := (unseen[rows[chosen]] >= self.coast).nonzero()[0]):
            lost = self._lost_in_traffic(rows[chosen[hidden]], future.take(chosen[hidden]))
            chosen = np.delete(chosen, hidden[lost])
        crowded = found.stationary[columns] & (distances < VEHICLE_WIDTH_METRES)
        return rows[chosen], columns[chosen], columns[crowded]

    def _lost_in_traffic(self, rows: Array, future: KalmanStates) -> Array:
        """Return which tracks were hidden for a long way, among others that they could be taken for."""
        states = self.tracks.states
        hidden_metres = lengths(future.position - self.tracks.seen_position[rows])
        pairs, others, _ = near_pairs(future.position, states.position, RIVAL_REACH * hidden_metres)
        same_way = dots(states.velocity[others], future.velocity[pairs]) > 0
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
        tracks.extend_course(rows, states.position)
        tracks.detected[rows] = found.position.take(columns, 0)
        tracks.seen_position[rows] = states.position
        tracks.seen_speed[rows] = states.speed
        tracks.seen_at[rows] = tracks.held_at[rows] = self._now
        tracks.tracklet[rows] = found.tracklet[columns]
        tracks.parked[rows] += PARKED_RATE * (found.stationary[columns] - tracks.parked[rows])
        if found.has_boxes:
            tracks.update_boxes(rows, found.take(columns))
        if not self._sees_standing:
            # A detector of motion has glints that stay put too, but it calls them moving and gives no boxes.
            stands = (tracks.parked[rows] > 0.5) & (tracks.seen_speed[rows] < STANDSTILL_SPEED)
            self._sees_standing = bool((stands & (~found.moving[columns] | found.has_boxes)).any())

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
