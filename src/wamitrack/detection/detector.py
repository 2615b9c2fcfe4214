"""`Detector`: frames in, vehicles out, a few frames later."""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain
from pathlib import Path

from wamitrack.arrays import Array
from wamitrack.data.resolution import Resolution
from wamitrack.data.results.detections import Detections
from wamitrack.data.sequences import Sequence
from wamitrack.detection.calibration.calibrator import (
    Calibration,
    Calibrator,
    with_measured_rate,
)
from wamitrack.detection.calibration.samples import SAMPLE_FRAMES
from wamitrack.detection.model import DetectorModel
from wamitrack.detection.scan import CalibratedFootage, Scan
from wamitrack.detection.schedule import FEWEST_SEARCHES, Schedule
from wamitrack.detection.stream import DetectionStream
from wamitrack.detection.test_time_augmentation import MIRRORS
from wamitrack.errors import InputError, require_whole
from wamitrack.limits import MOST_FRAMES
from wamitrack.preprocessing.frames import Frame
from wamitrack.preprocessing.shots import Shot

log = logging.getLogger(__name__)

# In video of this spacing or more, about 14 frames a second, pushed frames are searched between pushes.
FAST_SPACING = 6
# So many at once. Their results come with a later push, which in such video is soon.
PUSH_BACKLOG = 2


class Detector:
    """Finds vehicles in a sequence with `detect`, or in a live stream with `push` and `flush`."""

    def __init__(
        self,
        model: DetectorModel,
        resolution: Resolution | None = None,
        *,
        stationary: bool = False,
        threshold: float | None = None,
        footage: CalibratedFootage | None = None,
        detect_every: int | None = 1,
    ) -> None:
        """Detectors may share a `model`. `footage` is for `for_sequence`, and the rest is as in `load`."""
        if threshold is not None and not 0 < threshold < 1:
            raise InputError(f"threshold must be between 0 and 1, not {threshold}")
        self.model = model
        self.stated = resolution or Resolution()
        self.stationary = stationary
        self.threshold = threshold
        self.footage = footage
        self.detect_every = None if detect_every is None else require_whole("detect_every", detect_every)
        self._pool: ThreadPoolExecutor | None = None
        self._schedule: Schedule | None = None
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
        passes: int | None = None,
        detect_every: int | None = 1,
    ) -> "Detector":
        """Load a pipeline's run or a model folder; without one, the shipped weights.

        `gsd` (metres per pixel) and `fps` describe the frames to be pushed, and any sequence that
        does not state its own; without them, the vehicles are measured. `stationary` reports
        parked and waiting vehicles too. `threshold` replaces the model's least score. `passes` is how many
        mirrored copies of a tile are read, 1 to 4; by default one, or two or three in small frames.

        To keep up with a camera that is too fast or too large for the machine, only one frame in
        `detect_every` is searched, or with None about five a second. The others' results are empty, and
        their `searched` is False.
        """
        resolution = Resolution.of(gsd, fps)
        if passes is not None and not 1 <= passes <= len(MIRRORS):
            raise InputError(f"passes must be from 1 to {len(MIRRORS)}, not {passes}")
        loaded = DetectorModel.load(model, device)
        loaded = replace(loaded, passes=passes or loaded.passes)
        return Detector(
            loaded, resolution, stationary=stationary, threshold=threshold, detect_every=detect_every
        )

    def push(self, image: Array) -> list[Detections]:
        """Take the next frame, grey or BGR, and return the results that are now finished.

        Frames are numbered from 1. The image is copied, so a camera may reuse its buffer.
        """
        return self.push_shot(Shot(self._pushed + 1, Frame.copied(image)))

    def push_shot(self, shot: Shot) -> list[Detections]:
        """As `push`, for a frame at full size that has a number of its own."""
        if self._stream:
            return self._feed(shot)
        self._calibrator.add(shot.shrunk_to(self.scale, self.model.reads_detail))
        self._pushed += 1
        return self.settle() if self.calibration and self._pushed >= self._frames_to_schedule else []

    def flush(self) -> list[Detections]:
        """Return the results that were waiting for later frames, and be ready for a new stream."""
        try:
            results = self.settle()
            assert self._stream is not None
            return results + self._stream.flush()
        finally:
            self._restart()

    def rescale(self, scale: float) -> list[Detections]:
        """Shrink the frames from here on by `scale`. No clip spans the change, so return all that waited."""
        assert self._stream is not None and self._calibrator.result is not None
        finished = self._stream.flush()
        self._calibrator.result = replace(self._calibrator.result, scale=scale)
        self._start()
        return finished

    def settle(self) -> list[Detections]:
        """Calibrate by the frames that have been pushed, if that is still to do; return what it finishes."""
        if self._stream:
            return []
        calibration, first = self._calibrator.finish()
        lacks_scale = self.model.working_gsd and not calibration.resolution.estimated_gsd
        if calibration.summary and lacks_scale and not self.footage:
            log.warning("the stream's first frames show too few vehicles to tell its scale; give gsd")
        self._schedule = Schedule.of(calibration.spacing, self.detect_every, len(first))
        self._pushed = 0
        self._start()
        return [found for shot in first for found in self._feed(shot)]

    def detect(self, sequence: Sequence) -> Iterator[Detections]:
        """Yield each frame's detections in order. It leaves any stream of pushed frames alone.

        The frames just outside a range are read too, so that parts of a flight join to the whole. Once the
        camera is seen to climb or descend, its heights are measured, and the frames from there on are
        searched at the scale that suits them.
        """
        return _at_own_heights(self.scan(sequence))

    def scan(self, sequence: Sequence) -> Scan:
        """Return the pass over a sequence that `detect` makes, for a caller that may stop and go on."""
        model = self.model.with_thresholds(self.threshold)
        footage = self._calibrated(sequence)
        schedule = Schedule.of(footage.calibration.spacing, self.detect_every, len(sequence))
        return Scan(model, footage, sequence, self.stationary, schedule)

    def for_sequence(self, sequence: Sequence) -> "Detector":
        """Return a detector with the same networks, a stream of its own, and a sequence's `calibration`.

        That comes from all over the whole footage, so every range of it gets the same.
        """
        return Detector(
            self.model,
            self.stated,
            stationary=self.stationary,
            threshold=self.threshold,
            footage=self._calibrated(sequence),
            detect_every=self.detect_every,
        )

    @property
    def calibration(self) -> Calibration | None:
        """The scale and the spacing, and how they were chosen. None until a stream has settled them."""
        return self._calibrator.result

    @property
    def is_settled(self) -> bool:
        """Whether the stream's first frames have fixed its calibration and its schedule."""
        return self._stream is not None

    @property
    def resolution(self) -> Resolution:
        """What was stated, and once it is settled, what was measured in place of the rest."""
        return self.calibration.resolution if self.calibration else self.stated

    @property
    def fastest_resolution(self) -> Resolution:
        """`resolution`; until that is settled, with the highest rate that may be measured."""
        return self.resolution if self.calibration else with_measured_rate(self.stated, self.spacing)

    @property
    def choice(self) -> str:
        """One line on what was measured in place of a stated scale or rate; empty if nothing was."""
        return self.calibration.summary if self.calibration else ""

    @property
    def scale(self) -> float:
        """Frames are shrunk by this before anything else."""
        return (self.calibration or self._calibrator.stated).scale

    @property
    def spacing(self) -> int:
        """How many frames apart the frames of a clip are; until that is settled, the most they may be."""
        return self.calibration.spacing if self.calibration else self._calibrator.widest_spacing

    @property
    def schedule(self) -> Schedule:
        """Which pushed frames are searched; until that is settled, the fewest that may be."""
        return self._schedule or Schedule.of(self.spacing, self.detect_every)

    @property
    def lag(self) -> int:
        """The most frames that come in before a frame's results go out, if none is blank or repeated."""
        return max(
            self.clip_span + self._backlog * self.schedule.every,
            self._frames_to_schedule,
            0 if self.calibration else (SAMPLE_FRAMES - 1) * self.spacing,
        )

    @property
    def clip_span(self) -> int:
        """How many pushed frames apart the ends of a clip are."""
        return (self.model.clip_length - 1) * self.schedule.spacing * self.schedule.every

    @property
    def _backlog(self) -> int:
        return PUSH_BACKLOG if self.spacing >= FAST_SPACING else 0

    @property
    def _frames_to_schedule(self) -> int:
        """A stream that ends before so many is searched whole."""
        every = self.schedule.every
        return FEWEST_SEARCHES * every if self.detect_every is None and every > 1 else 0

    def _calibrated(self, sequence: Sequence) -> CalibratedFootage:
        if len(sequence.widened(1, 1)) < 2:
            raise InputError(f"{sequence.path}: gives a single frame, and motion needs two or more")
        whole = sequence.widened(MOST_FRAMES, MOST_FRAMES)
        if self.footage and self.footage.sequence == whole:
            return self.footage
        # It probes at the model's own threshold, so a user's does not change what is taken for traffic.
        calibrator = Calibrator(self.model, sequence.resolution.or_else(self.stated))
        return CalibratedFootage(whole, *calibrator.read(whole))

    def _restart(self) -> None:
        if self._pool:
            self._pool.shutdown()
        self._pool = None
        self._calibrator = Calibrator(self.model, self.stated)
        if self.footage:
            self._calibrator.result = self.footage.calibration
        self._schedule = None
        self._stream: DetectionStream | None = None
        self._pushed = 0

    def _start(self) -> None:
        model = self.model.with_thresholds(self.threshold)
        if self._backlog and not self._pool:
            self._pool = ThreadPoolExecutor(self._backlog)
        self._stream = DetectionStream(
            model, self.schedule.spacing, self.stationary, pool=self._pool, backlog=self._backlog
        )

    def _feed(self, shot: Shot) -> list[Detections]:
        assert self._stream is not None
        is_due = self.schedule.is_due(self._pushed, self._pushed - 1)
        if is_due:
            shot = shot.shrunk_to(self.scale, self.model.reads_detail)
        self._pushed += 1
        return self._stream.add(shot) if is_due else self._stream.skip(shot.number)


def _at_own_heights(scan: Scan) -> Iterator[Detections]:
    results = iter(scan)
    for found in results:
        if found.frame >= scan.steady_until:
            from wamitrack.detection import rescans  # slow, and a steady camera needs none of it

            yield from rescans.merged(chain([found], results), rescans.streamed(scan))
        else:
            yield found
