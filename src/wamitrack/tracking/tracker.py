"""`Tracker`: frames or detections in, every vehicle's track out."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from wamitrack.arrays import Array
from wamitrack.data.control_points import ControlPoints
from wamitrack.data.labels import PointTable
from wamitrack.data.resolution import Resolution
from wamitrack.data.results.detections import Detections
from wamitrack.data.results.tracks import Tracks
from wamitrack.data.sequences import Sequence
from wamitrack.detection.detector import Detector
from wamitrack.detection.scan import Scan
from wamitrack.errors import InputError, require_whole
from wamitrack.following.follower import Follower
from wamitrack.following.matching import Matcher
from wamitrack.io.journal import JobFolder, Journal, OnProgress, ignore_progress
from wamitrack.preprocessing.frames import SMALLEST_SIDE_PX, Frame
from wamitrack.preprocessing.ground.georeferencing import with_rough_scale
from wamitrack.preprocessing.ground.map_checks import check_before_reading
from wamitrack.tracking.classes import StreamClasses
from wamitrack.tracking.config import TrackerConfig
from wamitrack.tracking.live import LiveLinking, LiveTracking
from wamitrack.tracking.passes import FIRST_PASS, Sightings
from wamitrack.tracking.settings import TrackingSettings, keen_threshold, scaled_by_boxes
from wamitrack.tracking.table_scan import TableScan

log = logging.getLogger(__name__)


class Tracker:
    """Tracks a sequence with `track`, or a live stream with `push` and `flush`."""

    def __init__(
        self,
        gsd: float | None = None,
        fps: float | None = None,
        *,
        stationary: bool = False,
        online: bool = False,
        stride: int = 1,
        config: TrackerConfig | None = None,
        detector: Detector | None = None,
        appearance: Matcher | None = None,
        detect_every: int | None = None,
    ) -> None:
        """Without a `detector`, the shipped one is loaded when there are images to read.

        `gsd` is metres per pixel, and `fps` the rate of the frames' numbers, of which every
        `stride`-th is pushed. `stationary` also reports the vehicles that stand.

        By default a pushed frame's tracks wait for several seconds of later frames. With `online` they do
        not, so pushed boxes or points get theirs at once, to draw or to steer by. A vehicle then has no id
        in its first frames, and ids change more often. `track` is never online.

        The detector searches one frame in `detect_every`; by default, about five a second. The camera's
        motion is measured in every frame, and every frame gets its tracks.
        """
        self.detect_every = None if detect_every is None else require_whole("detect_every", detect_every)
        self._stated = Resolution.of(gsd, fps).or_else(detector.stated if detector else Resolution())
        resolution = self._stated.strided(require_whole("stride", stride))
        config = config or TrackerConfig()
        self.settings = TrackingSettings(resolution, config, stationary, appearance, online=online)
        self.detector = detector
        self._restart()

    @staticmethod
    def load(
        model: str | Path | None = None,
        device: str = "auto",
        *,
        gsd: float | None = None,
        fps: float | None = None,
        stationary: bool = False,
        online: bool = False,
        threshold: float | None = None,
        appearance: str | Path | None = None,
        passes: int | None = None,
        config: TrackerConfig | None = None,
        detect_every: int | None = None,
    ) -> "Tracker":
        """Load a detector, with `model`, `device`, `threshold` and `passes` as in `Detector.load`.

        `appearance` is a Siamese model that compares vehicles' looks, such as `shipped`, and `config` is the
        linker's tuning. The rest is as in `Tracker`.
        """
        detector = Detector.load(
            model, device, gsd=gsd, fps=fps, stationary=stationary, threshold=threshold, passes=passes
        )
        matcher = Follower.load(appearance).matcher if appearance else None
        return Tracker(
            gsd,
            fps,
            stationary=stationary,
            online=online,
            config=config,
            detector=detector,
            appearance=matcher,
            detect_every=detect_every,
        )

    @property
    def resolution(self) -> Resolution:
        return self.settings.resolution

    @property
    def speed_unit(self) -> str:
        """`kmh`; or, where the scale or the rate is unknown, such as `px_per_frame`."""
        return self.resolution.speed_unit

    @property
    def lag(self) -> int:
        """The most frames that are pushed after a frame before its tracks are returned."""
        if self.detector is None or self._given:
            return (self._given.settings if self._given else self.settings).lag
        detector = self._live.detector if self._live else self._own_detector()
        # Until the rate has been measured, it may be as high as the widest spacing suggests.
        return self.settings.at(detector.fastest_resolution, detector.schedule.every).lag + detector.lag

    def push(self, frame: Array | Detections, score: Array | None = None) -> list[Tracks]:
        """Take the next frame, and return the frames whose tracks are now final.

        It is an image, grey or BGR; or its `Detections`; or an (n, 2) array of points, with their
        `score`. With detections alone, the camera is taken to be still.
        """
        number = self._next_number
        if isinstance(frame, Detections):
            return self._push_detections(frame)
        if np.size(frame) and np.shape(frame)[1:] != (2,):
            return self._push_image(number, frame)
        xy = np.reshape(frame, (-1, 2)).astype(float)
        score = np.ones(len(xy)) if score is None else score
        return self._push_detections(Detections(number, xy, score, np.ones(len(xy), bool)))

    def push_boxes(
        self,
        xyxy: ArrayLike,
        score: ArrayLike | None = None,
        classes: ArrayLike | None = None,
        *,
        image: Array | None = None,
        time: float | None = None,
    ) -> list[Tracks]:
        """Take the next frame's (n, 4) left, top, right and bottom, and return the frames now final.

        Boxes whose `classes` name no vehicle are left out. If each frame comes with its `image`, the
        camera's motion is measured; no detector runs on it. A loop that drops frames gives each one's `time`,
        in seconds on any clock, and its usual rate as `fps`. With `fps` and no `gsd`, the first boxes are
        taken for cars to link by, and speeds are in pixels.
        """
        found = Detections.of_boxes(self._next_number, xyxy, score, classes)
        return self._push_detections(found, image, time)

    def flush(self) -> list[Tracks]:
        """Return the frames that were waiting for later ones, and be ready for a new stream."""
        stream = self._live or self._given
        try:
            return self._classified(stream.flush()) if stream else []
        finally:
            self._restart()

    def track(
        self,
        sequence: Sequence,
        detections: PointTable | None = None,
        *,
        control_points: str | Path | None = None,
        on_progress: OnProgress = ignore_progress,
    ) -> Iterator[Tracks]:
        """Yield each frame's tracks in order, once all the footage has been read.

        With `detections`, frames only give the camera's motion. `on_progress` is called with the number of
        each frame that has been read. It leaves any stream of pushed frames alone. A file of
        `control_points` gives true speeds, headings from north and `lonlat`; its residuals are logged.
        """
        points = ControlPoints.read(control_points) if control_points else None
        if points:
            rough_gsd = check_before_reading(points, sequence)
            sequence = with_rough_scale(sequence, None if self._stated.known_gsd else rough_gsd)
        settled = self.for_sequence(sequence, detections)
        source = settled.scan(sequence) if detections is None else settled.table_scan(detections, sequence)
        sequence = replace(sequence, resolution=settled.resolution)

        def watch(_name: str, _numbers: range, journal: Journal) -> AbstractContextManager[OnProgress]:
            return nullcontext(on_progress if journal.name == FIRST_PASS else ignore_progress)

        with tempfile.TemporaryDirectory() as scratch, JobFolder(Path(scratch), {}) as folder:
            sightings = Sightings.of_footage(sequence, source, points, folder, watch)
            if sightings.mapped:
                log.info("%s", sightings.mapped.report)
            yield from sightings.link(replace(settled.settings, online=False), folder, watch)

    def for_sequence(self, sequence: Sequence, detections: PointTable | None = None) -> "Tracker":
        """Return a tracker with a sequence's scale and rate, and so with the `speed_unit` of its tracks."""
        if detections is None:
            detector = self._own_detector().for_sequence(sequence)
            resolution = detector.resolution
        else:
            detector = None
            resolution = scaled_by_boxes(sequence.resolution.or_else(self._stated), detections)
        tracker = Tracker(detector=detector, detect_every=self.detect_every)
        settings = self._settings_for(detector) if detector else self.settings
        tracker._stated, tracker.settings = self._stated, settings.at(resolution)
        return tracker

    def scan(self, sequence: Sequence) -> Scan:
        """Return the detector's pass over a sequence, for a caller that may stop and go on."""
        return self._own_detector(keen=True).scan(sequence)

    def table_scan(self, detections: PointTable, sequence: Sequence) -> TableScan:
        """As `scan`, for detections that are given. All are used, unless `detect_every` is set."""
        return TableScan(detections, sequence, self.detect_every or 1)

    def _settings_for(self, detector: Detector) -> TrackingSettings:
        """A user's own threshold stands."""
        return self.settings if detector.threshold else self.settings.for_model(detector.model.threshold)

    def _restart(self) -> None:
        self._live: LiveTracking | None = None
        self._given: LiveLinking | None = None
        self._classes = StreamClasses()
        self._last_number: int | None = None

    @property
    def _next_number(self) -> int:
        return 1 if self._last_number is None else self._last_number + self.resolution.stride

    def _own_detector(self, keen: bool = False) -> Detector:
        """Return a detector with this tracker's scale and rate, and a stream that nothing else uses."""
        shared = self.detector = self.detector or Detector.load(stationary=self.settings.stationary)
        return Detector(
            shared.model,
            self._stated.strided(self.resolution.stride),
            stationary=shared.stationary,
            threshold=shared.threshold or (keen_threshold(shared.model.threshold) if keen else None),
            footage=shared.footage,
            detect_every=self.detect_every,
        )

    def _push_image(self, number: int, image: Array) -> list[Tracks]:
        if np.ndim(image) < 2 or np.shape(image)[1] < SMALLEST_SIDE_PX:
            raise InputError(
                f"points must be an (n, 2) array, with their scores apart; got {np.shape(image)}."
                " Boxes go to push_boxes"
            )
        if self._given:
            raise InputError("an image was pushed after detections; call flush between streams")
        if self._live is None:
            settings = self._settings_for(self._own_detector())
            self._live = LiveTracking(settings, self._own_detector(keen=True))
        finished = self._live.add(number, Frame.copied(image))
        self._last_number = number
        return self._classified(finished)

    def _push_detections(
        self, found: Detections, image: Array | None = None, time: float | None = None
    ) -> list[Tracks]:
        if self._live:
            raise InputError("detections were pushed after images; call flush between streams")
        if self._last_number is not None and found.frame <= self._last_number:
            raise InputError(
                f"frame {found.frame} was pushed after frame {self._last_number}; call flush between streams"
            )
        found.check()
        self._given = self._given or LiveLinking(self.settings, has_images=image is not None)
        finished = self._given.add(found, image, time)
        self._last_number = found.frame
        return self._classified(finished)

    def _classified(self, finished: list[Tracks]) -> list[Tracks]:
        return [self._classes.classified(tracks, self.resolution.known_gsd) for tracks in finished]
