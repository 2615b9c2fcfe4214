"""`Detector`: frames in, vehicles out, a few frames later."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from wamitrack.arrays import Array
from wamitrack.clips import ClipBuilder, frame_spacing
from wamitrack.detection.cascade import Cascade, Stage
from wamitrack.detection.results import Detections
from wamitrack.detection.stream import NotYetError, Stream
from wamitrack.errors import InputError
from wamitrack.frames import Frame, working_scale
from wamitrack.geometry import Window, scaling, transform
from wamitrack.models.folder import SHIPPED, ModelFolder
from wamitrack.models.runners import choose_device, open_runner
from wamitrack.networks.architecture import RoiArchitecture, VqVaeArchitecture
from wamitrack.sequences import Sequence
from wamitrack.sequences.opening import require_positive

# Read around an area, so that neighbours still cover it: twice WPAFB's largest jump between frames.
AREA_CONTEXT_PX = 640


class Detector:
    """Finds vehicles in a sequence with `detect`, or in a live stream with `push` and `flush`."""

    def __init__(self, cascade: Cascade, working_gsd: float | None, refine_registration: bool) -> None:
        self.cascade, self.working_gsd, self.refine_registration = (cascade, working_gsd, refine_registration)
        self.gsd: float | None = None
        self.fps: float | None = None
        self.stationary = False
        self._area: Window | None = None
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
            cascade = Cascade(
                Stage(
                    open_runner(folder, "roi", device),
                    RoiArchitecture(**roi["architecture"]).clips,
                    roi["threshold"],
                ),
                Stage(
                    open_runner(folder, "keypoints", device),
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
        return self._add(
            Frame(np.array(image), working_scale(self.gsd, self.working_gsd)), self._stream.count + 1
        )

    def flush(self) -> list[Detections]:
        """Return the results that were waiting for later frames, and be ready for a new stream."""
        self._stream.ended = True
        try:
            return self._finish_ready()
        finally:
            self._restart()

    def detect(self, sequence: Sequence) -> Iterator[Detections]:
        """Yield each frame's detections in order. It leaves any stream of pushed frames alone."""
        if len(sequence) < 2:
            raise InputError(f"{sequence.path}: gives a single frame, and motion needs two or more")
        session = copy.copy(self)
        session._restart()
        session.gsd = sequence.gsd or self.gsd
        session.fps = sequence.selected_fps or (self.fps / sequence.numbers.step if self.fps else None)
        return session._detect(sequence)

    def _detect(self, sequence: Sequence) -> Iterator[Detections]:
        area, scale = sequence.area, working_scale(self.gsd, self.working_gsd)
        window = area.grown(AREA_CONTEXT_PX) if area else None
        if area and window:
            self._area = replace(area, left=area.left - window.left, top=area.top - window.top)
        origin = (window.left, window.top) if window else (0, 0)

        def read(number: int) -> Frame:
            image = sequence.read(number, window)
            with sequence.blamed(number):
                if self._area and not self._area.cut(image).size:
                    raise InputError(f"the area {area} is outside the frame")
                frame = Frame(image, scale)
            frame.reduced(self.cascade.roi.clips.reduction)
            return frame

        for number, frame in sequence.read_ahead(read):
            results = self._add(frame, number) + (self.flush() if number == sequence.numbers[-1] else [])
            yield from (replace(found, xy=found.xy + origin) for found in results)

    def _restart(self) -> None:
        self._stream, self._next = Stream(self.refine_registration), 0

    def _add(self, frame: Frame, number: int) -> list[Detections]:
        self._stream.add(frame, number)
        return self._finish_ready()

    def _finish_ready(self) -> list[Detections]:
        lengths = self.cascade.roi.clips.length, self.cascade.keypoints.clips.length
        spacing, results = frame_spacing(self.fps), []
        while self._next < self._stream.count:
            try:
                builders = [
                    ClipBuilder.around(self._stream, self._next, length, spacing) for length in lengths
                ]
            except NotYetError:
                break
            results.append(self._find(self._stream.numbers[self._next], *builders))
            self._next += 1
            self._stream.forget_before(self._next - (max(lengths) - 1) * spacing)
        return results

    def _find(
        self, number: int, for_roi: ClipBuilder | None, for_keypoints: ClipBuilder | None
    ) -> Detections:
        if for_roi is None or for_keypoints is None:
            return Detections(
                number, np.empty((0, 2)), np.empty(0, np.float32), np.empty(0, bool), registered=False
            )
        grid, to_original = self.cascade.grid(for_keypoints), scaling(1 / for_roi.reference.scale)
        # Parked vehicles show the ROI stage nothing, so they take every tile.
        tiles = grid.all() if self.stationary else self.cascade.regions(for_roi)
        if self._area:
            centres = transform(to_original, grid.corners(tiles) + grid.tile / 2)
            tiles = tiles[self._area.grown(round(1.5 * grid.tile * to_original[0, 0])).contains(centres)]
        found = self.cascade.find(for_keypoints, tiles, self.stationary)
        xy = transform(to_original, found.xy)
        kept = self._area.contains(xy) if self._area else slice(None)
        return Detections(number, xy[kept], found.score[kept], found.moving[kept], registered=True)
