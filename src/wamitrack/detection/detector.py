"""`Detector`: frames in, vehicles out, a few frames later."""

import contextlib
import copy
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from wamitrack.arrays import Array
from wamitrack.clips import ClipBuilder, frame_spacing
from wamitrack.detection.cascade import Cascade, OnHost, Stage, TileReader
from wamitrack.detection.results import Detections
from wamitrack.detection.stream import NotYetError, Stream
from wamitrack.errors import InputError
from wamitrack.frames import Frame, working_scale
from wamitrack.geometry import transform
from wamitrack.models.folder import SHIPPED, ModelFolder
from wamitrack.models.runners import choose_device, open_runner
from wamitrack.networks.architecture import RoiArchitecture, VqVaeArchitecture
from wamitrack.sequences import Sequence
from wamitrack.sequences.opening import require_positive
from wamitrack.shots import Shot, read_shots


class Detector:
    """Finds vehicles in a sequence with `detect`, or in a live stream with `push` and `flush`."""

    def __init__(self, cascade: Cascade, working_gsd: float | None, refine_registration: bool) -> None:
        self.cascade, self.working_gsd, self.refine_registration = (cascade, working_gsd, refine_registration)
        self.gsd: float | None = None
        self.fps: float | None = None
        self.stationary = False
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
    ) -> "Detector":
        """Load a pipeline's run or a model folder; without one, the shipped weights.

        `gsd` (metres per pixel) and `fps` describe the frames to be pushed, and any sequence that
        does not state its own. `stationary` reports parked and waiting vehicles too. `threshold`
        replaces the model's least score.
        """
        for name, value in (("gsd", gsd), ("fps", fps)):
            if value is not None:
                require_positive(name, value)
        if threshold is not None and not 0 < threshold < 1:
            raise InputError(f"threshold must be between 0 and 1, not {threshold}")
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
        except (KeyError, TypeError) as error:
            raise folder.damaged(error) from error
        detector.gsd, detector.fps, detector.stationary = gsd, fps, stationary
        return detector

    def push(self, image: Array) -> list[Detections]:
        """Take the next frame, grey or BGR, and return the results that are now finished.

        Frames are numbered from 1. The image is copied, so a camera may reuse its buffer.
        """
        return self.push_shot(Shot(self._stream.count + 1, Frame(np.array(image), self.scale)))

    def flush(self) -> list[Detections]:
        """Return the results that were waiting for later frames, and be ready for a new stream."""
        self._stream.ended = True
        try:
            return self._finish_ready()
        finally:
            self._restart()

    def detect(self, sequence: Sequence) -> Iterator[Detections]:
        """Yield each frame's detections in order. It leaves any stream of pushed frames alone.

        The frames just outside a range are read too, so that parts of a flight join to the whole.
        """
        return self.for_sequence(sequence)._detect(sequence)

    def for_sequence(self, sequence: Sequence) -> "Detector":
        """Return a detector with the same networks, a stream of its own, and a sequence's scale and rate."""
        if len(sequence.widened(1, 1)) < 2:
            raise InputError(f"{sequence.path}: gives a single frame, and motion needs two or more")
        session = copy.copy(self)
        session._restart()
        session.gsd = sequence.gsd or self.gsd
        session.fps = sequence.selected_fps or (self.fps / sequence.numbers.step if self.fps else None)
        return session

    @property
    def scale(self) -> float:
        """Frames are shrunk by this before anything else."""
        return working_scale(self.gsd, self.working_gsd)

    @property
    def lag(self) -> int:
        """The most frames that come in after a frame before its results go out, unless they repeat it."""
        longest = max(self.cascade.roi.clips.length, self.cascade.keypoints.clips.length)
        return (longest - 1) * frame_spacing(self.fps)

    def push_shot(self, shot: Shot) -> list[Detections]:
        """As `push`, for a frame that is already at `scale`."""
        self._stream.add(shot)
        return self._finish_ready()

    def read(self, sequence: Sequence) -> Iterator[Shot]:
        return read_shots(sequence, self.scale, self.cascade.prepare, self.cascade.readers)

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

    def _finish_ready(self) -> list[Detections]:
        lengths = self.cascade.roi.clips.length, self.cascade.keypoints.clips.length
        stream, spacing, results = self._stream, frame_spacing(self.fps), []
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
        tiles = self.cascade.everywhere(for_keypoints) if self.stationary else self.cascade.regions(for_roi)
        if area:
            tiles = tiles[
                area.grown(round(tile * to_own[0, 0])).contains(transform(to_own, tiles + tile / 2))
            ]
        found = self.cascade.find(for_keypoints, tiles, self.stationary)
        xy = transform(to_own, found.xy)
        kept = area.contains(xy) if area else np.ones(len(xy), bool)
        return Detections(shot.number, xy[kept], found.score[kept], found.moving[kept])


def _open_readers(folder: ModelFolder, device: str) -> list[TileReader]:
    stages = ("roi", "keypoints")
    if device == "cpu":
        return [OnHost(open_runner(folder, stage, device)) for stage in stages]
    from wamitrack.detection.on_device import DeviceFrames, OnDevice  # torch takes seconds to import
    from wamitrack.models.weights import read_weights

    frames = DeviceFrames(device)
    return [OnDevice(read_weights(folder.path, stage).network(), frames) for stage in stages]
