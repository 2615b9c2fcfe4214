"""`Tracker`: frames or detections in, every vehicle's track out."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.labels import PointTable
from wamitrack.data.resolution import ASSUMED_GSD, Resolution, Source
from wamitrack.data.results.detections import Detections
from wamitrack.data.results.ground import FramePose
from wamitrack.data.results.tracks import Tracks, speed_unit
from wamitrack.data.sequences import Sequence
from wamitrack.detection.detector import Detector
from wamitrack.errors import InputError, require_positive
from wamitrack.geometry.pixels import Window
from wamitrack.preprocessing.clips import frame_spacing, rate_for_spacing
from wamitrack.preprocessing.frames import SMALLEST_SIDE_PX, working_scale
from wamitrack.preprocessing.shots import Shot, read_shots
from wamitrack.preprocessing.stabiliser import Stabiliser
from wamitrack.tracking.appearance import Appearance, FrameLooks
from wamitrack.tracking.config import TrackerConfig
from wamitrack.tracking.linker import Linker


@dataclass(frozen=True)
class Arrival:
    """A frame whose detections are not yet in."""

    shot: Shot | None
    """Kept only if its looks will be asked about."""
    seconds: float | None
    pose: FramePose
    searched: Window


class Tracker:
    """Tracks a sequence with `track`, or a live stream with `push` and `flush`."""

    def __init__(
        self,
        gsd: float | None = None,
        fps: float | None = None,
        *,
        stationary: bool = False,
        stride: int = 1,
        detector: Detector | None = None,
        appearance: Appearance | None = None,
    ) -> None:
        """Without a `detector`, the shipped one is loaded if an image is pushed.

        `gsd` is metres per pixel, and `fps` the rate of the frames' numbers, of which every
        `stride`-th is pushed. `stationary` also reports the vehicles that wait.
        """
        for name, value in (("gsd", gsd), ("fps", fps), ("stride", stride)):
            if value is not None:
                require_positive(name, value)
        self.gsd, self.fps, self.stride, self.stationary = gsd, fps, stride, stationary
        self.detector, self.appearance = detector, appearance
        self._last = 0
        self._restart()

    @staticmethod
    def load(
        model: str | Path | None = None,
        device: str = "auto",
        *,
        gsd: float | None = None,
        fps: float | None = None,
        stationary: bool = False,
        threshold: float | None = None,
        appearance: str | Path | None = None,
        passes: int | None = None,
    ) -> "Tracker":
        """Load a detector as `Detector.load` does. `appearance` is a Siamese model, such as `shipped`."""
        detector = Detector.load(model, device, gsd=gsd, fps=fps, threshold=threshold, passes=passes)
        looks = Appearance(appearance) if appearance else None
        return Tracker(gsd, fps, stationary=stationary, detector=detector, appearance=looks)

    @property
    def lag(self) -> int:
        """The most frames that are pushed after a frame before its tracks are returned."""
        return self._new_linker(self.detector).lag + (self.detector.lag if self.detector else 0)

    @property
    def speed_unit(self) -> str:
        """`kmh`; or, where the scale or the rate is unknown, such as `px_per_frame`."""
        return speed_unit(self.gsd, self.fps)[0]

    def push(self, frame: Array | Detections, score: Array | None = None) -> list[Tracks]:
        """Take the next frame, and return the frames whose tracks are now final.

        It is an image, grey or BGR; or its `Detections`; or an (n, 2) array of points, with their
        `score`. With detections alone, the camera is taken to be still.
        """
        number = self._last + self.stride if self._last else 1
        if isinstance(frame, Detections):
            return self._link(frame)
        if np.size(frame) and np.shape(frame)[1:] != (2,):
            if np.ndim(frame) < 2 or np.shape(frame)[1] < SMALLEST_SIDE_PX:
                raise InputError(
                    f"points must be an (n, 2) array, with their scores apart; got {np.shape(frame)}"
                )
            self.detector = self.detector or Detector.load(
                gsd=self.gsd, fps=self.fps and self.fps / self.stride
            )
            shots, self._last = self.detector.admit(number, np.asarray(frame)), number
            return self._push_admitted(shots)
        xy = np.reshape(frame, (-1, 2)).astype(float)
        return self._link(
            Detections(number, xy, np.ones(len(xy)) if score is None else score, np.ones(len(xy), bool))
        )

    def flush(self) -> list[Tracks]:
        """Return the frames that were waiting for later ones, and be ready for a new stream."""
        try:
            finished = self._push_admitted(self.detector.admit_rest()) if self.detector else []
            found = self.detector.flush() if self.detector and self._arrivals else []
            return finished + self._link_arrived(found) + self._linker.flush()
        finally:
            self._restart()

    def track(self, sequence: Sequence, detections: PointTable | None = None) -> Iterator[Tracks]:
        """Yield each frame's tracks in order. With `detections`, frames only give the camera's motion."""
        session = self.for_sequence(sequence, detect=detections is None)
        detector, scale = session.detector, working_scale(session.gsd, ASSUMED_GSD)
        for shot in detector.read(sequence) if detector else read_shots(sequence, scale):
            given = None if detections is None else _detections(detections, shot.number)
            yield from session._push_shot(shot, sequence.seconds(shot.number) if session.fps else None, given)
        yield from session.flush()

    def for_sequence(self, sequence: Sequence, detect: bool = True) -> "Tracker":
        """Return a tracker with a sequence's scale and rate, and so with the `speed_unit` of its tracks."""
        detector = (self.detector or Detector.load()).for_sequence(sequence) if detect else None
        fps_is_false = detector and detector.calibration and detector.calibration.fps_is_false
        return Tracker(
            sequence.gsd or self.gsd,
            None if fps_is_false else sequence.fps or self.fps,
            stationary=self.stationary,
            stride=sequence.numbers.step,
            detector=detector,
            appearance=self.appearance,
        )

    def track_table(self, detections: PointTable, numbers: range) -> Iterator[Tracks]:
        """Yield the tracks of these frames, from detections alone."""
        session = Tracker(self.gsd, self.fps, stationary=self.stationary, stride=numbers.step)
        for number in numbers:
            yield from session._linker.add(_detections(detections, number))
        yield from session.flush()

    def _restart(self) -> None:
        self._linker, self._has_begun = self._new_linker(None), False
        self._last = 0
        self._stabiliser = Stabiliser(frame_spacing(self.fps and self.fps / self.stride))
        self._arrivals = deque[Arrival]()
        if self.appearance:
            self.appearance.forget()

    def _new_linker(self, detector: Detector | None) -> Linker:
        rough_gsd = detector.calibration.apparent_gsd if detector and detector.calibration else None
        rough_fps = rate_for_spacing(detector.spacing) if detector else None
        measured = Resolution.of(rough_gsd, rough_fps and rough_fps * self.stride, Source.MEASURED)
        resolution = Resolution.of(self.gsd, self.fps).or_else(measured).strided(self.stride)
        return Linker(resolution, TrackerConfig(), self.stationary)

    def _push_admitted(self, shots: list[Shot]) -> list[Tracks]:
        return [tracks for shot in shots for tracks in self._push_shot(shot, None)]

    def _link(self, found: Detections) -> list[Tracks]:
        if self._last and found.frame <= self._last:
            raise InputError(
                f"frame {found.frame} was pushed after frame {self._last}; call flush between streams"
            )
        if len(found.score) != len(found) or not (
            np.isfinite(found.xy).all() and np.isfinite(found.score).all()
        ):
            raise InputError(f"frame {found.frame}: each detection needs a finite x, y and score")
        self._last = found.frame
        return self._linker.add(found)

    def _push_shot(self, shot: Shot, seconds: float | None, given: Detections | None = None) -> list[Tracks]:
        if self.detector and not self._has_begun:  # only now is it calibrated
            self._linker, self._stabiliser = (
                self._new_linker(self.detector),
                Stabiliser(self.detector.spacing),
            )
        self._has_begun = True
        pose = FramePose(shot.number, to_plane=self._stabiliser.place(shot))
        self._arrivals.append(Arrival(shot if self.appearance else None, seconds, pose, shot.searched))
        if given is not None:
            return self._link_arrived([given])
        assert self.detector is not None
        return self._link_arrived(self.detector.push_shot(shot))

    def _link_arrived(self, results: list[Detections]) -> list[Tracks]:
        finished = []
        for found in results:
            frame, looks = self._arrivals.popleft(), None
            if self.appearance and frame.shot:
                looks = FrameLooks(
                    self.appearance, frame.shot, found.xy, frame.pose.to_plane, self._linker.resolution.gsd
                )
            finished += self._linker.add(found, frame.seconds, frame.pose, frame.searched, looks)
        return finished


def _detections(table: PointTable, number: int) -> Detections:
    rows = table.rows_in(number)
    xy = table.xy[rows]
    return Detections(
        number, xy, np.ones(len(xy)) if table.score is None else table.score[rows], table.moving[rows]
    )
