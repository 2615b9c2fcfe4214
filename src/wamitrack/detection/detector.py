"""`Detector`: frames in, vehicles out, a few frames later."""

import contextlib
import copy
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.resolution import Source
from wamitrack.data.results.detections import Detections
from wamitrack.data.sequences import Sequence
from wamitrack.detection.calibration import Calibration, Calibrator, Hints
from wamitrack.detection.cascade import Cascade, OnHost, Stage, TileReader
from wamitrack.detection.probes import PROBE_FRAMES
from wamitrack.detection.stream import Findings, NotYetError, Stream
from wamitrack.detection.test_time_augmentation import MIRRORS, augmentation_passes
from wamitrack.errors import InputError, require_positive
from wamitrack.geometry.pixels import transform
from wamitrack.limits import MOST_FRAMES
from wamitrack.model_files.folder import SHIPPED, ModelFolder
from wamitrack.model_files.runners import choose_device, open_runner
from wamitrack.networks.architecture import RoiArchitecture, VqVaeArchitecture
from wamitrack.preprocessing.clips import ClipBuilder
from wamitrack.preprocessing.frames import Frame
from wamitrack.preprocessing.shots import Shot, read_shot


class Detector:
    """Finds vehicles in a sequence with `detect`, or in a live stream with `push` and `flush`."""

    def __init__(self, cascade: Cascade, working_gsd: float | None, refine_registration: bool) -> None:
        self.cascade, self.working_gsd, self.refine_registration = (cascade, working_gsd, refine_registration)
        self.gsd: float | None = None
        self.fps: float | None = None
        self.stationary = False
        self.passes: int | None = None
        self.model_threshold = cascade.keypoints.threshold
        self._footage: Sequence | None = None
        self._calibrator: Calibrator | None = None
        self._read_early: dict[int, Shot] = {}
        self._findings = Findings()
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
    ) -> "Detector":
        """Load a pipeline's run or a model folder; without one, the shipped weights.

        `gsd` (metres per pixel) and `fps` describe the frames to be pushed, and any sequence that
        does not state its own; without them, the first frames' traffic is measured. `stationary` reports
        parked and waiting vehicles too. `threshold` replaces the model's least score. `passes` is how many
        mirrored copies of a tile are read, from 1 to 4; by default, more in frames with few tiles.
        """
        for name, value in (("gsd", gsd), ("fps", fps)):
            if value is not None:
                require_positive(name, value)
        if threshold is not None and not 0 < threshold < 1:
            raise InputError(f"threshold must be between 0 and 1, not {threshold}")
        if passes is not None and not 1 <= passes <= len(MIRRORS):
            raise InputError(f"passes must be from 1 to {len(MIRRORS)}, not {passes}")
        folder, device = ModelFolder.open(model or SHIPPED, "detector"), choose_device(device)
        try:
            roi, keypoints = folder.stages["roi"], folder.stages["keypoints"]
            read_roi, read_keypoints = _open_readers(folder, device)
            cascade = Cascade(
                Stage(read_roi, RoiArchitecture(**roi["architecture"]).clips, roi["threshold"]),
                Stage(
                    read_keypoints,
                    VqVaeArchitecture(**keypoints["encoding"]).clips,
                    threshold or keypoints["threshold"],
                ),
                on_gpu=device != "cpu",
            )
            detector = Detector(cascade, keypoints["working_gsd"], keypoints["refine_registration"])
            detector.model_threshold = keypoints["threshold"]
        except (KeyError, TypeError) as error:
            raise folder.damaged(error) from error
        detector.gsd, detector.fps, detector.stationary, detector.passes = gsd, fps, stationary, passes
        return detector

    def push(self, image: Array) -> list[Detections]:
        """Take the next frame, grey or BGR, and return the results that are now finished.

        Frames are numbered from 1. The image is copied, so a camera may reuse its buffer.
        """
        shots = self.admit(self._admitted + 1, image)
        return [found for shot in shots for found in self.push_shot(shot)]

    def flush(self) -> list[Detections]:
        """Return the results that were waiting for later frames, and be ready for a new stream."""
        try:
            results = [found for shot in self.admit_rest() for found in self.push_shot(shot)]
            self._stream.ended = True
            return results + self._finish_ready()
        finally:
            self._restart()

    def detect(self, sequence: Sequence) -> Iterator[Detections]:
        """Yield each frame's detections in order. It leaves any stream of pushed frames alone.

        The frames just outside a range are read too, so that parts of a flight join to the whole.
        """
        return self.for_sequence(sequence)._detect(sequence)

    def for_sequence(self, sequence: Sequence) -> "Detector":
        """Return a detector with the same networks, a stream of its own, and a sequence's `calibration`.

        That comes from the first frames of the whole footage, so every range of it gets the same.
        """
        if len(sequence.widened(1, 1)) < 2:
            raise InputError(f"{sequence.path}: gives a single frame, and motion needs two or more")
        session, footage = copy.copy(self), sequence.widened(MOST_FRAMES, MOST_FRAMES)
        session._footage = footage
        session._restart()
        if footage != self._footage:
            session.gsd = sequence.gsd or self.gsd
            session.fps = sequence.selected_fps or (self.fps / sequence.numbers.step if self.fps else None)
            session._calibrate(footage)
            near = sequence.widened(session.lag, session.lag).numbers
            session._read_early = {n: shot for n, shot in session._read_early.items() if n in near}
        session._stream.findings = copy.deepcopy(session._findings)
        return session

    @property
    def calibration(self) -> Calibration | None:
        """The scale and the spacing, and how they were chosen. None until a stream has settled them."""
        return self._calibrating().result

    @property
    def choice(self) -> str:
        """One line on what was measured in place of a stated scale or rate; empty if nothing was."""
        return self.calibration.summary if self.calibration else ""

    @property
    def scale(self) -> float:
        """Frames are shrunk by this before anything else."""
        return (self.calibration or self._calibrating().stated).scale

    @property
    def spacing(self) -> int:
        """How many frames apart the frames of a clip are; until that is settled, the most they may be."""
        return self.calibration.spacing if self.calibration else self._calibrating().widest_spacing

    @property
    def lag(self) -> int:
        """The most frames that come in after a frame before its results go out, unless they repeat it."""
        longest = max(self.cascade.roi.clips.length, self.cascade.keypoints.clips.length)
        return (max(longest, 0 if self.calibration else PROBE_FRAMES) - 1) * self.spacing

    def admit(self, number: int, image: Array) -> list[Shot]:
        """Take a stream's next frame, and return those for `push_shot`: none until it is calibrated."""
        calibrator = self._calibrator = self._calibrating()
        shot = Shot(number, Frame(np.array(image), calibrator.reading_scale))
        self._admitted += 1
        if calibrator.result:
            return [shot]
        calibrator.add(shot)
        return self.admit_rest() if calibrator.result else []

    def admit_rest(self) -> list[Shot]:
        """Calibrate by the frames that `admit` still holds, and return them."""
        shots, findings = self._calibrator.finish() if self._calibrator else ([], Findings())
        if shots:
            self._stream.findings = findings
        return shots

    def push_shot(self, shot: Shot) -> list[Detections]:
        """As `push`, for a frame from `admit` or `read`."""
        self._stream.add(shot)
        return self._finish_ready()

    def read(self, sequence: Sequence) -> Iterator[Shot]:
        """Yield the frames at `scale`, reading ahead on threads. Call it on what `for_sequence` gave."""

        def read(number: int) -> Shot:
            shot = self._read_early.pop(number, None) or read_shot(sequence, number, self.scale)
            self.cascade.prepare(shot.frame)
            return shot

        return (shot for _, shot in sequence.read_ahead(read, self.cascade.readers))

    def _calibrating(self) -> Calibrator:
        return self._calibrator or self._new_calibrator(Hints(self.gsd, self.fps))

    def _new_calibrator(self, hints: Hints) -> Calibrator:
        # A user's threshold must not change what is taken for traffic.
        cascade = copy.copy(self.cascade)
        cascade.keypoints = replace(cascade.keypoints, threshold=self.model_threshold)
        return Calibrator(cascade, self.working_gsd, self.refine_registration, hints)

    def _calibrate(self, footage: Sequence) -> None:
        hints = Hints(
            self.gsd,
            self.fps,
            footage.resolution.fps_source is Source.FOOTAGE,
            footage.resolution.gsd_source is Source.FOOTAGE,
        )
        self._calibrator = self._new_calibrator(hints)
        shots, self._findings = self._calibrator.read(footage)
        self._read_early = {shot.number: shot for shot in shots}

    def _detect(self, sequence: Sequence) -> Iterator[Detections]:
        wanted, around = sequence.numbers, sequence.widened(self.lag, self.lag).numbers
        before, after = around[: around.index(wanted[0])], around[around.index(wanted[-1]) + 1 :]
        lead_in = self._lead_in(sequence, before)
        self._next, self._stop = len(lead_in), len(lead_in) + len(wanted)
        while lead_in:
            self._stream.add(lead_in.pop(0))
        for shot in self.read(sequence):
            yield from self.push_shot(shot)
        with contextlib.suppress(InputError):  # as in `_lead_in`
            for shot in self.read(replace(sequence, numbers=after)) if after else ():
                yield from self.push_shot(shot)
                if self._next == self._stop:
                    break
        yield from self.flush()

    def _lead_in(self, sequence: Sequence, numbers: range) -> list[Shot]:
        """Return the frames after the last unreadable one: that may be why the range was given."""
        shots: list[Shot] = []
        for number in numbers:
            try:
                shots += list(self.read(sequence.between(number, number)))
            except InputError:
                shots = []
        return shots

    def _restart(self) -> None:
        self._stream, self._next, self._stop = Stream(self.refine_registration), 0, sys.maxsize
        self._last: tuple[int, Detections] | None = None
        self._admitted = 0
        if self._footage is None:
            self._calibrator = None

    def _finish_ready(self) -> list[Detections]:
        lengths = self.cascade.roi.clips.length, self.cascade.keypoints.clips.length
        stream, spacing, results = self._stream, self.spacing, []
        while self._next < min(stream.count, self._stop):
            shot, original = stream.shots[self._next], stream.original(self._next)
            if self._last is None or self._last[0] != original:
                try:
                    builders = [ClipBuilder.around(stream, original, length, spacing) for length in lengths]
                except NotYetError:
                    break
                self._last = original, self._find(shot, *builders)
            results.append(replace(self._last[1], frame=shot.number))
            self._next += 1
            stream.keep_for(self._next, max(lengths) - 1, spacing)
        return results

    def _find(self, shot: Shot, for_roi: ClipBuilder | None, for_keypoints: ClipBuilder | None) -> Detections:
        if for_roi is None or for_keypoints is None:
            return Detections(
                shot.number, np.empty((0, 2)), np.empty(0, np.float32), np.empty(0, bool), registered=False
            )
        to_own, area, tile = shot.to_own, shot.area, self.cascade.keypoints.clips.size
        # Parked vehicles show the ROI stage nothing, so they take every tile.
        tiles = self.cascade.everywhere(for_keypoints) if self.stationary else self._regions(for_roi)
        if area:
            tiles = tiles[
                area.grown(round(tile * to_own[0, 0])).contains(transform(to_own, tiles + tile / 2))
            ]
        found = self.cascade.find(
            for_keypoints, tiles, self.stationary, self.passes or augmentation_passes(len(tiles))
        )
        xy = transform(to_own, found.xy)
        kept = area.contains(xy) if area else np.ones(len(xy), bool)
        return Detections(shot.number, xy[kept], found.score[kept], found.moving[kept])

    def _regions(self, builder: ClipBuilder) -> Array:
        probed = self._stream.findings.regions.pop(self._stream.numbers_of(builder), None)
        return self.cascade.regions(builder) if probed is None else probed


def _open_readers(folder: ModelFolder, device: str) -> list[TileReader]:
    stages = ("roi", "keypoints")
    if device == "cpu":
        return [OnHost(open_runner(folder, stage, device)) for stage in stages]
    from wamitrack.detection.on_device import DeviceFrames, OnDevice  # torch takes seconds to import
    from wamitrack.model_files.weights import read_weights

    frames = DeviceFrames(device)
    return [OnDevice(read_weights(folder.path, stage).network(), frames) for stage in stages]
