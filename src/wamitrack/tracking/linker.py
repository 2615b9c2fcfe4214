"""Detections in, tracks out, a stated number of frames later.

Each frame passes through the look-ahead, then data association, and then the trajectories.
"""

import itertools
import math
from collections import deque
from collections.abc import Mapping
from dataclasses import asdict, dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.resolution import Resolution
from wamitrack.data.results.detections import Detections
from wamitrack.data.results.ground import FramePose
from wamitrack.data.results.tracks import Tracks
from wamitrack.geometry.pixels import Window
from wamitrack.tracking.association import AppearanceModel, Associator
from wamitrack.tracking.bodies import Bodies, Evidence, Footprints, Votes
from wamitrack.tracking.config import TrackerConfig
from wamitrack.tracking.edges import ViewEdges, centred_in_view
from wamitrack.tracking.initiation import TentativeTracks, TrackInitiator
from wamitrack.tracking.kalman import KalmanFilter, KalmanStates, lengths
from wamitrack.tracking.live_tracks import LiveTracks
from wamitrack.tracking.lookahead import LookAhead
from wamitrack.tracking.measurements import MeasuredFrame, Measurements
from wamitrack.tracking.projection import Projection, headings, is_on_plane
from wamitrack.tracking.snapshot import from_arrays, to_arrays
from wamitrack.tracking.stationary import STANDSTILL_SPEED, Recurrences, StationaryFinder
from wamitrack.tracking.timeline import SLACK_SECONDS
from wamitrack.tracking.tracklets import LookAheadFrame, TrackletBuilder, Tracklets
from wamitrack.tracking.trajectories import TrackHits, TrackPoints, TrackSummaries, TrajectoryBuilder

# Frames are finished this long after association at the least: a slow vehicle has then gone somewhere.
MIN_DELAY_SECONDS = 2.0
# Frames are finished in blocks, which shares the cost among them. A block lasts this long.
BLOCK_SECONDS = 1.0
# Or this many frames, in slow footage.
MIN_BLOCK_FRAMES = 3
# A detection starts a track if its tracklet goes on through this many of the frames ahead.
MIN_LATER_HITS = 2
# A video may stamp two frames with one time. They are taken to be this many seconds apart.
MIN_STEP_SECONDS = 1e-4
# A detector does not miss this many vehicles at once: an empty frame after them was not searched.
NEVER_ALL_MISSED = 4
# `measurement_noise_metres` is that of vehicles up to this long.
LONGEST_CAR_METRES = 6.0
# Goes up whenever a stored state would mean something else.
STATE_VERSION = 4


@dataclass
class PendingFrame:
    number: int
    seconds: float
    search: int
    """How many frames of its segment were searched before it."""
    projection: Projection
    appearance: AppearanceModel | None
    detections: Detections | None
    """Both are let go once the frame is associated."""
    is_skipped: bool = False


class SegmentLinker:
    """Links the frames of one segment, which share a plane."""

    def __init__(
        self,
        config: TrackerConfig,
        frame_seconds: float,
        stationary: bool,
        previous: "SegmentLinker | None" = None,
    ) -> None:
        """Ids go on from those of the `previous` segment."""
        kalman = KalmanFilter(config)
        self._lookahead = LookAhead(kalman, frame_seconds)
        first_track, first_shown = previous.next_ids if previous else (0, 1)
        self._associator = Associator(kalman, frame_seconds, first_track)
        self._trajectories = TrajectoryBuilder(config, frame_seconds, stationary, first_shown)
        # A gap's first frame waits until the detections after the gap have confirmed the track again.
        gap = math.floor(max(self._associator.longest_gap, MIN_DELAY_SECONDS) / frame_seconds)
        self._block = max(round(BLOCK_SECONDS / frame_seconds), MIN_BLOCK_FRAMES)
        self.lag = self._lookahead.lag + gap + self._trajectories.confirming_hits + self._block - 2
        self.unassociated = deque[PendingFrame]()
        self._unfinished = deque[PendingFrame]()
        self.skipped = deque[PendingFrame]()
        """Frames that were not searched. Each is finished with the nearest one that was."""
        self.searches = 0
        self.edges = ViewEdges()

    @property
    def next_ids(self) -> tuple[int, int]:
        """The next of the association's own ids, and of those that users see."""
        return self._associator.next_id, self._trajectories.next_id

    def add(
        self, frame: PendingFrame, measurements: Measurements
    ) -> tuple[list[PendingFrame], TrackPoints] | None:
        self.unassociated.append(frame)
        self._associate(self._lookahead.add(MeasuredFrame(frame.seconds, measurements)))
        is_due = len(self.unassociated) + len(self._unfinished) > self.lag
        return self._finish(self._block) if is_due else None

    def flush(self) -> tuple[list[PendingFrame], TrackPoints] | None:
        self._associate(self._lookahead.flush())
        return self._finish(len(self._unfinished)) if self._unfinished else None

    def _associate(self, released: list[LookAheadFrame]) -> None:
        min_later_hits = min(MIN_LATER_HITS, self._lookahead.key_frames - 1)
        for ahead in released:
            frame, found = self.unassociated.popleft(), ahead.measurements
            if frame.appearance and frame.detections is not None:
                frame.appearance.describe(frame.detections.xy)
            self._associator.mark_leaving(frame.projection, self.edges)
            ids, rows = self._associator.step(ahead, min_later_hits, frame.projection, frame.appearance)
            hits = TrackHits(
                track=ids,
                seconds=np.full(len(ids), frame.seconds),
                search=np.full(len(ids), frame.search),
                registered=np.full(len(ids), frame.projection.registered),
                position=found.detected.take(rows, 0),
                score=found.score[rows],
                moving=found.moving[rows],
                stationary=found.stationary[rows],
                box=found.box.take(rows, 0),
                clipped=found.clipped[rows],
            )
            self._trajectories.add(hits)
            self._note_bodies(frame, ahead, ids, rows)
            frame.appearance = frame.detections = None
            self._unfinished.append(frame)

    def _note_bodies(self, frame: PendingFrame, ahead: LookAheadFrame, ids: Array, rows: Array) -> None:
        bodies, detections, found = self._trajectories.bodies, frame.detections, ahead.measurements
        assert detections is not None
        if (detections.classes != "").any():
            bodies.add_classes(ids, detections.classes[rows])
        if not (boxed := ~np.isnan(found.box[rows, 0])).any():
            return
        ids, rows = ids[boxed], rows[boxed]
        headings = np.full((len(rows), 2), np.nan)
        if not detections.oriented:
            headings = self._associator.tracks.headings(ids, ahead.states.velocity[rows])
        size, headed = frame.projection.views(detections.xy[rows]).footprints(
            detections.sizes[rows], headings
        )
        evidence = np.where(headed | detections.oriented, Evidence.WHOLE, Evidence.BOUND)
        evidence[found.clipped[rows] | ~is_on_plane(found.detected[rows])] = Evidence.CLIPPED
        bodies.add_sizes(ids, size, evidence)

    def _finish(self, count: int) -> tuple[list[PendingFrame], TrackPoints]:
        frames = [self._unfinished.popleft() for _ in range(count)]
        searched = np.array([frame.seconds for frame in frames])
        later = self._unfinished or self.unassociated
        until = (searched[-1] + later[0].seconds) / 2 if later else math.inf
        while self.skipped and self.skipped[0].seconds <= until + SLACK_SECONDS:
            frames.append(self.skipped.popleft())
        frames.sort(key=lambda frame: frame.seconds)
        times = np.array([frame.seconds for frame in frames])
        nearest = searched[((searched[:-1] + searched[1:]) / 2).searchsorted(times - SLACK_SECONDS)]
        alive = self._associator.tracks.ids
        waiting = self._associator.waiting_ids
        return frames, self._trajectories.finish(times, nearest, self.searches, alive, waiting)


class Linker:
    def __init__(self, resolution: Resolution, config: TrackerConfig, stationary: bool) -> None:
        """With `stationary`, vehicles that stand or wait have rows too."""
        self.resolution = resolution
        self.config = config
        self.stationary = stationary
        self._stream = _Stream(self._new_segment(None))

    @property
    def lag(self) -> int:
        """The most searched frames that are added after one before its tracks are returned."""
        return self._stream.linker.lag

    @property
    def unassociated(self) -> dict[int, PendingFrame]:
        """The frames that are still in the look-ahead, by number."""
        return {frame.number: frame for frame in self._stream.linker.unassociated}

    def add(
        self,
        detections: Detections,
        seconds: float | None = None,
        pose: FramePose | None = None,
        searched: Window | None = None,
        appearance: AppearanceModel | None = None,
    ) -> list[Tracks]:
        """Take the next frame, and return those whose tracks are now final. Frames may be left out.

        Without `seconds`, its number and the rate give its time. Without a `pose`, the camera is still.
        `searched` is the part of the frame that the detections are of.
        """
        stream, finished = self._stream, []
        projection = Projection(self.resolution.gsd, pose, searched)
        segment = pose.segment if pose else 1
        if segment != stream.segment:
            finished = self.flush()
            stream.segment, stream.up_heading = segment, projection.up_heading()
            if not detections.searched:  # no searched frame may follow in this segment
                detections = Detections.unregistered(detections.frame)
        stream.first_number = min(stream.first_number, detections.frame)
        if seconds is None:
            seconds = (detections.frame - stream.first_number) / self.resolution.fps
        stream.seconds = max(seconds, stream.seconds + MIN_STEP_SECONDS)
        if not detections.searched:
            skipped = PendingFrame(detections.frame, stream.seconds, 0, projection, None, None, True)
            stream.linker.skipped.append(skipped)
            return finished
        # This is also a copy, since callers reuse their arrays.
        detections = detections[centred_in_view(detections.xy, detections.sizes, searched)]
        frame = PendingFrame(
            detections.frame, stream.seconds, stream.linker.searches, projection, appearance, detections
        )
        stream.last_count = len(detections) or stream.last_count
        if len(detections) or (detections.registered and stream.last_count < NEVER_ALL_MISSED):
            stream.linker.searches += 1

        return finished + self._as_tracks(stream.linker.add(frame, self._measured(detections, projection)))

    def flush(self) -> list[Tracks]:
        """End every track, and return the frames that were waiting for later ones."""
        finished = self._as_tracks(self._stream.linker.flush())
        self._stream.linker = self._new_segment(self._stream.linker)
        return finished

    def state(self) -> dict[str, Array]:
        """Return a copy of all that it holds but the `unassociated` frames' appearance, for `np.savez`."""
        return to_arrays([self._settings(), self._stream], STORED_TYPES, omitted=["appearance"])

    def restore(self, state: Mapping[str, Array]) -> None:
        """Go on from the `state` of a linker that was made with the same arguments, or raise `ValueError`."""
        try:
            settings, stream = from_arrays(state, STORED_TYPES)
        except KeyError as error:
            raise ValueError(f"the tracker's state is incomplete, or another version's: {error}") from error
        if settings != self._settings():
            raise ValueError("the tracker's state was stored with other settings, or by another version")
        self._stream = stream

    def _settings(self) -> list[object]:
        return [STATE_VERSION, asdict(self.resolution), asdict(self.config), self.stationary]

    def _new_segment(self, previous: SegmentLinker | None) -> SegmentLinker:
        frame_seconds = self.resolution.stride / self.resolution.fps
        return SegmentLinker(self.config, frame_seconds, self.stationary, previous)

    def _measured(self, detections: Detections, projection: Projection) -> Measurements:
        xy = np.asarray(detections.xy, float)
        found = Measurements.of(*projection.to_metres(xy, self.config), detections.score, detections.moving)
        if np.isnan(detections.length).all():
            return found
        sizes = detections.sizes
        sizes[~(np.isfinite(sizes[:, :2]) & (sizes[:, :2] > 0)).all(axis=1)] = np.nan
        found.box = projection.views(xy).to_apparent(sizes)
        found.clipped = self._stream.linker.edges.add(xy, sizes, projection.searched)
        # The centre of a long vehicle is the harder to place.
        longer = np.fmax(found.box[:, 0] / LONGEST_CAR_METRES, 1)
        found.noise = found.noise + self.config.measurement_noise_metres**2 * (longer**2 - 1)
        return found

    def _as_tracks(self, finished: tuple[list[PendingFrame], TrackPoints] | None) -> list[Tracks]:
        """Put the rows in each frame's pixels, and in the units that are known."""
        if finished is None:
            return []
        frames, points = finished
        registered = np.array([frame.projection.registered for frame in frames])[points.frame]
        speed = np.where(registered & is_on_plane(points.position), lengths(points.velocity), np.nan)
        heading = (headings(points.velocity) - self._stream.up_heading) % 360
        heading = np.where(speed >= STANDSTILL_SPEED, heading, np.nan)
        moving = points.moving & ~(speed < STANDSTILL_SPEED)
        speed *= self.resolution.speed_factor
        is_placed = registered | points.bridged
        bounds = points.frame.searchsorted(np.arange(len(frames) + 1)).tolist()
        length, width = points.size.T / self.resolution.gsd
        has_boxes = not np.isnan(points.box).all()
        results = []
        for frame, (start, stop) in zip(frames, itertools.pairwise(bounds), strict=True):
            projection = frame.projection
            xy = projection.to_pixels(points.position[start:stop])
            is_seen = ~(points.filled[start:stop] | frame.is_skipped)
            shown = (is_seen | projection.shows(xy)).nonzero()[0]
            xy, rows = xy.take(shown, 0), start + shown
            box = points.box.take(rows, 0)
            box_length, box_width, angle = (projection.views(xy).to_pixels(box) if has_boxes else box).T
            tracks = Tracks(
                frame=frame.number,
                time=frame.seconds if self.resolution.known_fps else None,
                ids=points.ids[rows],
                xy=xy,
                score=points.score[rows],
                ground=np.where(is_placed[rows, None], projection.to_ground(xy), np.nan),
                speed=speed[rows],
                heading=heading[rows],
                filled=points.filled[rows],
                moving=moving[rows],
                segment=self._stream.segment,
                length=length[rows],
                width=width[rows],
                classes=points.classes[rows],
                box_length=box_length,
                box_width=box_width,
                angle=angle,
            )
            results.append(tracks)
        return results


@dataclass
class _Stream:
    """All that changes as frames are added."""

    linker: SegmentLinker
    segment: int = 0
    up_heading: float = 0.0
    """The heading on the plane of the way that is up in the segment's first frame."""
    first_number: int = 1
    """The frame whose time is 0. Some detectors count from 0."""
    seconds: float = -math.inf
    last_count: int = 0
    """How many detections there were in the last frame that had any."""


STORED_TYPES = (
    *(_Stream, SegmentLinker, PendingFrame, Projection, FramePose, Window),
    *(TrackerConfig, KalmanFilter, KalmanStates, Measurements, MeasuredFrame),
    *(LookAhead, StationaryFinder, Recurrences, TrackletBuilder, Tracklets, TrackInitiator, TentativeTracks),
    *(Associator, LiveTracks, TrajectoryBuilder, TrackHits, TrackSummaries),
    *(Detections, ViewEdges, Bodies, Footprints, Votes),
)
