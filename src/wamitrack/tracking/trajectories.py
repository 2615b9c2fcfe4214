"""From tracks' detections to finished frames: tracks confirmed, paths smoothed, gaps filled, speeds found."""

import math
from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.tracking.bodies import Bodies
from wamitrack.tracking.columns import ColumnTable
from wamitrack.tracking.config import TrackerConfig
from wamitrack.tracking.kalman import lengths
from wamitrack.tracking.timeline import Timeline

# However slow the footage, a track needs this many detections: any two make a straight line.
MIN_CONFIRMING_HITS = 3
# A gap was spent waiting if it lasted longer than this, in seconds.
SHORTEST_WAIT_SECONDS = 1.0
# And if it was crossed more slowly than this, in m/s.
CREEPING_SPEED = 2.5
# The errors of a parked vehicle's detections may give it this speed, in m/s.
JITTER_SPEED = 1.0
# A vehicle that the view's edge cuts is detected at the middle of what shows, which is not its own. Such a
# detection has this weight when a path is smoothed.
CLIPPED_WEIGHT = 0.2
# For this many seconds before or after it shows whole, it is taken to go as fast as it does then.
LEAVING_SECONDS = 1.0


@dataclass
class TrackHits(ColumnTable):
    """Detections that were given to tracks."""

    track: Array
    seconds: Array
    search: Array
    """How many frames had been searched before. One that was not searched is no miss."""
    registered: Array
    position: Array
    score: Array
    moving: Array
    stationary: Array
    box: Array
    clipped: Array


@dataclass
class TrackSummaries(ColumnTable):
    """What is remembered of each track's past, in order of their ids."""

    shown_id: Array
    """The id that users see, or 0 until it is confirmed."""
    origin: Array
    travelled: Array
    """Whether it has ever been far enough from there to be more than a glint or a parked car."""
    hits: Array
    """Before the first detection that is still kept."""
    score: Array
    """The sum of those detections' scores."""
    misses: Array
    """Likewise, and only while it drove."""

    @staticmethod
    def of(origin: Array) -> "TrackSummaries":
        shown_id, hits, misses = np.zeros((3, len(origin)), int)
        travelled, score = np.zeros(len(origin), bool), np.zeros(len(origin))
        return TrackSummaries(shown_id, origin, travelled, hits, score, misses)


@dataclass
class TrackPoints(ColumnTable):
    """Finished rows on the plane, in order of their frames and then of their ids."""

    frame: Array
    """An index into the frames that were asked for."""
    ids: Array
    position: Array
    velocity: Array
    """NaN where the frames around were not registered."""
    score: Array
    filled: Array
    moving: Array
    bridged: Array
    """True where it is filled in between two detections in registered frames."""
    box: Array
    """The apparent size of its last detection."""
    size: Array
    """(n, 2): the vehicle's length and width, in metres."""
    classes: Array


class TrajectoryBuilder:
    def __init__(self, config: TrackerConfig, frame_seconds: float, stationary: bool, first_id: int) -> None:
        self.config = config
        self.stationary = stationary
        self.next_id = first_id
        self.confirming_hits = max(round(config.confirmation_seconds / frame_seconds), MIN_CONFIRMING_HITS)
        self._velocity_reach = max(config.velocity_seconds, frame_seconds)
        self._smoothing_reach = config.smoothing_seconds if config.smoothing_seconds >= frame_seconds else 0
        self._confirming_reach = 2 * self.confirming_hits * frame_seconds
        self.bodies = Bodies()
        self._hits = list[TrackHits]()
        self._summaries = TrackSummaries.of(np.empty((0, 2)))

    def add(self, hits: TrackHits) -> None:
        self._hits.append(hits)

    def finish(
        self, times: Array, searched: Array, searches: int, alive: Array, waiting: Array
    ) -> TrackPoints:
        """Return the rows of the next frames, which have these times, and forget what only they needed.

        `searched` is the time of the nearest searched frame to each: a frame that was skipped has that one's
        rows, moved along their tracks. `searches` counts the frames searched so far. `alive` and `waiting`
        are ids of tracks.
        """
        hits = TrackHits.concatenate(self._hits)
        hits = hits.take(np.argsort(hits.track, kind="stable"))
        timeline = Timeline(hits.track, hits.seconds)
        # Ids only grow, so new tracks come last.
        born = TrackSummaries.of(hits.position[timeline.first[len(self._summaries) :]])
        self._summaries = summaries = TrackSummaries.concatenate([self._summaries, born])

        waited = _follows_a_wait(hits, timeline)
        missed = np.diff(hits.search, prepend=0) - 1
        missed[timeline.first] = 0
        total_hits = summaries.hits[timeline.owner] + timeline.running_total(np.ones(len(hits), int))
        total_misses = summaries.misses[timeline.owner] + timeline.running_total(missed * ~waited)

        first, last = self._confirm(hits, timeline, waited, searched[-1], searches)
        ends = np.where(last >= timeline.first, hits.seconds[last], -np.inf)
        ends[np.isin(timeline.ids, waiting) & summaries.travelled & self.stationary] = np.inf
        shown = np.flatnonzero(summaries.shown_id)
        shown = shown[np.argsort(summaries.shown_id[shown])]
        frame, track = np.nonzero(
            (hits.seconds[first[shown]] <= searched[:, None]) & (searched[:, None] <= ends[shown])
        )
        track, now, moment = shown[track], searched[frame], times[frame]

        before, after = timeline.around(track, now)
        filled = hits.seconds[before] != now
        waits = filled & ((before == after) | waited[after])
        # No track has more rows that were guessed while it drove than rows that were detected.
        overdrawn = filled & ~waits & (total_misses[after] > total_hits[last[track]])
        smoothed = self._smoothed(hits, timeline, times)
        velocity = self._velocity(hits, timeline, smoothed, track, moment)
        velocity[filled & (before == after)] = 0
        is_parked = (
            hits.stationary[before] & ~summaries.travelled[track] & ~(lengths(velocity) > JITTER_SPEED)
        )
        moving = ~waits & hits.moving[before] & ~is_parked
        score = np.where(filled, np.minimum(hits.score[before], hits.score[after]), hits.score[before])
        # A skipped frame may come just before a track's first detection, or just after its last.
        beyond = moment - moment.clip(*(hits.seconds[end[track]] for end in (timeline.first, timeline.last)))
        position = timeline.interpolate(smoothed, track, moment) + np.nan_to_num(velocity) * beyond[:, None]
        ids = summaries.shown_id[track]
        bridged = filled & hits.registered[before] & hits.registered[after]
        shape = hits.box.take(before, 0), *self.bodies.of(timeline.ids[track])
        points = TrackPoints(frame, ids, position, velocity, score, filled, moving, bridged, *shape)

        self._forget(hits, timeline, total_hits, total_misses, searched[-1], np.isin(timeline.ids, alive))
        # Beyond a detection at the edge, the vehicle is likelier out of view than not.
        has_left = (beyond != 0) & hits.clipped[before]
        return points.where((moving | self.stationary) & ~overdrawn & ~has_left)

    def _confirm(
        self, hits: TrackHits, timeline: Timeline, waited: Array, until: float, searches: int
    ) -> tuple[Array, Array]:
        """Give ids to the tracks that are confirmed and begin by `until`, in the order that they begin.

        Return each track's first and last hit to report. A sparse head or tail is left out.
        """
        summaries = self._summaries
        # M-of-N confirmation: runs of M hits in under 2 M frames. A very short stream needs fewer.
        needed = min(self.confirming_hits, max(math.ceil(searches / 2), 1))
        run_end = np.arange(needed - 1, len(hits))
        run_start = run_end - (needed - 1)
        dense = hits.track[run_start] == hits.track[run_end]
        dense &= hits.search[run_end] - hits.search[run_start] < 2 * needed - 1
        # A faint box at the edge may be a part of a vehicle that is still outside, so no track begins on it.
        faint = hits.clipped & ~self.config.scores_enough(hits.score, np.ones(len(hits), bool))
        first, has_run = timeline.first_of(run_start[dense & ~faint[run_start]])
        supported = waited | hits.stationary
        supported[run_end[dense]] = True
        last = timeline.last_of(supported.nonzero()[0])

        was_shown = summaries.shown_id > 0
        ready = np.flatnonzero(has_run & (hits.seconds[first] <= until))
        ready = ready[np.argsort(hits.seconds[first[ready]], kind="stable")]
        self._give_ids(summaries, hits, timeline.owner, ready)
        return np.where(was_shown, timeline.first, first), last

    def _give_ids(self, summaries: TrackSummaries, hits: TrackHits, owner: Array, ready: Array) -> None:
        """Number those of the `ready` rows that are vehicles and have no id, in that order.

        `hits` are the ones that the summaries do not count yet, and `owner` has the row of each.
        """
        travel = lengths(hits.position - summaries.origin.take(owner, 0))
        summaries.travelled[owner[travel >= self.config.min_travel_metres]] = True
        # A track is judged by all its detections so far, so that a faint one's best moment is not enough.
        total = summaries.score + np.bincount(owner, hits.score, len(summaries))
        mean = total / (summaries.hits + np.bincount(owner, minlength=len(summaries)))
        is_vehicle = (summaries.travelled | self.stationary) & self.config.scores_enough(
            mean, summaries.travelled
        )
        new = ready[is_vehicle[ready] & (summaries.shown_id[ready] == 0)]
        summaries.shown_id[new] = self.next_id + np.arange(len(new))
        self.next_id += len(new)

    def _smoothed(self, hits: TrackHits, timeline: Timeline, times: Array) -> Array:
        """Return the hits' positions, smoothed wherever the frames at these times will read them."""
        start, _ = timeline.around_all(times[0] - self._velocity_reach)
        _, end = timeline.around_all(times[-1] + self._velocity_reach)
        rows = np.arange(len(hits))
        rows = rows[(rows >= start[timeline.owner]) & (rows <= end[timeline.owner])]
        weight = hits.registered * np.where(hits.clipped, CLIPPED_WEIGHT, 1)
        return timeline.smooth(hits.position, weight, rows, self._smoothing_reach)

    def _velocity(
        self, hits: TrackHits, timeline: Timeline, position: Array, track: Array, now: Array
    ) -> Array:
        """Measure between registered frames alone, since the others may lie anywhere on the plane.

        Where it can, leave out clipped boxes too: as a vehicle leaves, what shows of it goes half as fast.
        """
        if hits.registered.all():
            velocity = timeline.slope(position, track, now, self._velocity_reach)
        else:
            velocity = self._velocity_among(
                hits, position, hits.registered, timeline.ids[track], now, math.inf
            )
        if hits.clipped.any():
            whole = hits.registered & ~hits.clipped
            better = self._velocity_among(hits, position, whole, timeline.ids[track], now, LEAVING_SECONDS)
            velocity = np.where(np.isnan(better), velocity, better)
        return velocity

    def _velocity_among(
        self, hits: TrackHits, position: Array, used: Array, ids: Array, now: Array, carried: float
    ) -> Array:
        """Measure on the `used` hits, and carry the result for so many seconds beyond them; else give NaN."""
        seconds = hits.seconds[used]
        timeline = Timeline(hits.track[used], seconds)
        rows = np.flatnonzero(np.isin(ids, timeline.ids[timeline.last > timeline.first]))
        track = timeline.ids.searchsorted(ids[rows])
        within = now[rows].clip(seconds[timeline.first[track]], seconds[timeline.last[track]])
        velocity = np.full((len(ids), 2), np.nan)
        velocity[rows] = timeline.slope(position[used], track, within, self._velocity_reach)
        velocity[rows[np.abs(now[rows] - within) > carried]] = np.nan
        return velocity

    def _forget(
        self,
        hits: TrackHits,
        timeline: Timeline,
        total_hits: Array,
        total_misses: Array,
        now: float,
        alive: Array,
    ) -> None:
        """Keep the hits that the frames after `now` need; of a track that may return, always its last few."""
        needed, _ = timeline.around_all(now - self._velocity_reach)
        reach = max(self._smoothing_reach, self._confirming_reach)
        first = timeline.earliest_within(needed, reach)
        goes_on = alive | (hits.seconds[timeline.last] > now)
        self._summaries.hits, self._summaries.misses = total_hits[first] - 1, total_misses[first]
        self._summaries.score += (timeline.running_total(hits.score) - hits.score)[first]
        self._summaries = self._summaries.where(goes_on)
        self.bodies.keep(timeline.ids[goes_on])
        self._hits = [hits.where(goes_on[timeline.owner] & (np.arange(len(hits)) >= first[timeline.owner]))]


def _follows_a_wait(hits: TrackHits, timeline: Timeline) -> Array:
    gap = np.diff(hits.seconds, prepend=0)
    gap[timeline.first] = 0
    waited = gap > SHORTEST_WAIT_SECONDS
    rows = waited.nonzero()[0]
    waited[rows] = lengths(hits.position[rows] - hits.position[rows - 1]) < CREEPING_SPEED * gap[rows]
    return waited
