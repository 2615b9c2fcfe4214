"""Online tracking: a frame's tracks as soon as it is added, from that frame and the earlier ones alone.

Tracklets and association are the lagged linker's. But nothing is looked ahead at, so a vehicle gets its id
a few frames after it appears, a miss is filled by prediction, and no position is smoothed.
"""

from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.results.detections import Detections
from wamitrack.data.results.ground import FramePose
from wamitrack.data.results.tracks import Tracks
from wamitrack.geometry.pixels import Window
from wamitrack.tracking.association import AppearanceModel, Associator
from wamitrack.tracking.columns import ColumnTable
from wamitrack.tracking.config import TrackerConfig
from wamitrack.tracking.kalman import UNINFORMED_VARIANCE, KalmanStates, lengths
from wamitrack.tracking.linker import Linker, PendingFrame, SegmentLinker
from wamitrack.tracking.look_back import LookBack
from wamitrack.tracking.trajectories import (
    JITTER_SPEED,
    TrackHits,
    TrackPoints,
    TrackSummaries,
    TrajectoryBuilder,
)

# A vehicle that is missed has predicted rows for this long. Longer, and those that have gone leave ghosts.
PREDICTED_SECONDS = 0.2
# In slow footage it has them for one frame, with half a frame to spare for uneven clocks.
PREDICTED_FRAMES = 1.5
# Whole boxes give a velocity while its variance is under this many times that which all the boxes give.
MOST_VARIANCE_RATIO = 3.0


@dataclass
class TrackHistories(ColumnTable):
    """What a row needs of each live track's past, in order of their ids."""

    last: TrackHits
    summary: TrackSummaries
    whole: KalmanStates
    """A second filter, of the boxes that the view's edge does not cut."""
    last_whole: Array
    """Where the last of those was, or else the first box."""

    @staticmethod
    def of(first: TrackHits) -> "TrackHistories":
        unseen = KalmanStates.at(first.position, np.full(len(first), UNINFORMED_VARIANCE))
        return TrackHistories(first, TrackSummaries.of(first.position), unseen, first.position)


class OnlineTrajectories(TrajectoryBuilder):
    """Reads each row from its track's Kalman filter."""

    def __init__(self, associator: Associator, frame_seconds: float, stationary: bool, first_id: int) -> None:
        super().__init__(associator.config, frame_seconds, stationary, first_id)
        self._associator = associator
        self._predicted_seconds = max(PREDICTED_SECONDS, PREDICTED_FRAMES * frame_seconds)
        self._histories: TrackHistories | None = None
        self._filtered_at = 0.0

    def add(self, hits: TrackHits) -> None:
        old = self._histories or TrackHistories.of(hits.take(np.empty(0, int)))
        born = TrackHistories.of(hits.where(~np.isin(hits.track, old.last.track)))
        histories = TrackHistories.concatenate([old, born])  # ids only grow, so they stay in order
        rows = histories.last.track.searchsorted(hits.track)
        histories.last[rows] = hits
        self._give_ids(histories.summary, hits, rows, np.arange(len(histories)))
        histories.summary.hits[rows] += 1
        histories.summary.score[rows] += hits.score
        alive = self._associator.tracks.ids
        self._histories = histories.where(np.isin(histories.last.track, alive))
        self.bodies.keep(alive)
        if not np.isnan(hits.box).all():
            self._filter_whole_boxes(self._histories, hits.seconds[0])

    def _filter_whole_boxes(self, histories: TrackHistories, now: float) -> None:
        self._associator.kalman.predict(histories.whole, now - self._filtered_at)
        self._filtered_at, last = now, histories.last
        rows = np.flatnonzero((last.seconds == now) & ~last.clipped)
        states = histories.whole.take(rows)
        states.update(last.position[rows], self._associator.tracks.states.noise[rows])
        histories.whole[rows], histories.last_whole[rows] = states, last.position[rows]

    def _true_velocity(self, histories: TrackHistories, velocity: Array, length: Array) -> Array:
        """What shows of an entering or leaving vehicle goes too slowly, so go by whole boxes, or give NaN."""
        last, whole = histories.last, histories.whole
        most_variance = MOST_VARIANCE_RATIO * self._associator.tracks.states.velocity_variance
        measured = np.where((whole.velocity_variance < most_variance)[:, None], whole.velocity, np.nan)
        # One that has been at the edge for more than its length drives along it.
        may_cross = lengths(last.position - histories.last_whole) <= length
        return np.where((may_cross & (lengths(velocity) > JITTER_SPEED))[:, None], measured, velocity)

    def rows_at(self, seconds: float, searched: float) -> TrackPoints:
        """Return the rows of a frame at this time. The last one that was searched was at `searched`."""
        tracks, histories = self._associator.tracks, self._histories
        assert histories is not None  # a segment's first frame is never skipped
        last, unseen = histories.last, searched - tracks.seen_at
        missed = unseen > 0
        waits = np.isin(tracks.ids, self._associator.waiting_ids) & histories.summary.travelled
        drives_on = missed & ~waits
        velocity = np.where(waits[:, None], 0, tracks.states.velocity)
        position = np.where(drives_on[:, None], tracks.states.position, last.position)
        is_parked = ~histories.summary.travelled & (last.stationary | (lengths(velocity) <= JITTER_SPEED))
        size, classes = self.bodies.of(tracks.ids)
        points = TrackPoints(
            frame=np.zeros(len(tracks), int),
            ids=histories.summary.shown_id,
            position=position + (seconds - searched) * velocity,
            velocity=self._true_velocity(histories, velocity, size[:, 0]),
            score=last.score,
            filled=missed,
            moving=last.moving & ~waits & ~is_parked,
            bridged=np.zeros(len(tracks), bool),
            box=last.box,
            size=size,
            classes=classes,
        )
        has_gone = drives_on & ((unseen > self._predicted_seconds) | tracks.leaving)
        points = points.where((points.ids > 0) & ~has_gone & (points.moving | self.stationary))
        return points.take(np.argsort(points.ids))


class OnlineSegmentLinker(SegmentLinker):
    _trajectories: OnlineTrajectories

    def __init__(
        self, config: TrackerConfig, frame_seconds: float, stationary: bool, previous: SegmentLinker | None
    ) -> None:
        super().__init__(config, frame_seconds, stationary, previous)
        self._lookahead = LookBack(self._associator.kalman, frame_seconds)
        first_id = self._trajectories.next_id
        self._trajectories = OnlineTrajectories(self._associator, frame_seconds, stationary, first_id)
        self._searched_at = 0.0
        self.lag = 0

    def finish_skipped(self) -> tuple[list[PendingFrame], TrackPoints] | None:
        return self._rows_of(self.skipped.popleft()) if self.skipped else None

    def _finish(self, count: int) -> tuple[list[PendingFrame], TrackPoints]:
        frame = self._unfinished.popleft()
        self._searched_at = frame.seconds
        return self._rows_of(frame)

    def _rows_of(self, frame: PendingFrame) -> tuple[list[PendingFrame], TrackPoints]:
        return [frame], self._trajectories.rows_at(frame.seconds, self._searched_at)


class OnlineLinker(Linker):
    """`add` always returns the frame that it was given, and no other."""

    def add(
        self,
        detections: Detections,
        seconds: float | None = None,
        pose: FramePose | None = None,
        searched: Window | None = None,
        appearance: AppearanceModel | None = None,
    ) -> list[Tracks]:
        finished = super().add(detections, seconds, pose, searched, appearance)
        segment = self._stream.linker
        assert isinstance(segment, OnlineSegmentLinker)
        return finished + self._as_tracks(segment.finish_skipped())

    def _new_segment(self, previous: SegmentLinker | None) -> SegmentLinker:
        frame_seconds = self.resolution.stride / self.resolution.fps
        return OnlineSegmentLinker(self.config, frame_seconds, self.stationary, previous)
