"""One stream's state: frames go in, and their detections come out once their clips are whole."""

import sys
from dataclasses import dataclass, replace

import numpy as np

from wamitrack.data.results.detections import Detections
from wamitrack.data.results.shaped import size_fields
from wamitrack.detection.frame_buffer import FrameBuffer
from wamitrack.detection.model import DetectorModel
from wamitrack.detection.test_time_augmentation import augmentation_passes
from wamitrack.geometry.pixels import transform
from wamitrack.preprocessing.clips import ClipBuilder, needs_later_frames
from wamitrack.preprocessing.shots import Shot

EVERY_FRAME = range(-sys.maxsize, sys.maxsize)


@dataclass(frozen=True)
class Bookmark:
    """Where a stream stands. A new one that starts here gives the very same results from here on."""

    first_read: int
    """The number of the earliest frame that a later clip may hold."""
    first_wanted: int
    """Frames with lower numbers have had their results."""


class DetectionStream:
    def __init__(
        self,
        model: DetectorModel,
        spacing: int,
        stationary: bool,
        wanted: range = EVERY_FRAME,
    ) -> None:
        """Frames whose numbers are not `wanted` only serve as neighbours."""
        self.model = model
        self.spacing = spacing
        self.stationary = stationary
        self.wanted = wanted
        self._buffer = FrameBuffer(model.refine_registration)
        self._next_index = 0
        self._first_wanted = wanted.start
        self._last: tuple[int, Detections] | None = None

    def add(self, shot: Shot) -> list[Detections]:
        """Take the next frame, at the working scale, and return the results that are now finished."""
        self._buffer.add(shot)
        return self._finish_ready()

    def flush(self) -> list[Detections]:
        """End the stream, and return the results that were waiting for later frames."""
        self._buffer.ended = True
        return self._finish_ready()

    @property
    def bookmark(self) -> Bookmark:
        return Bookmark(self._buffer.oldest_number, self._first_wanted)

    @property
    def is_done(self) -> bool:
        """Whether every wanted frame has had its turn."""
        return self._first_wanted >= self.wanted.stop

    def _finish_ready(self) -> list[Detections]:
        buffer, results = self._buffer, []
        while self._next_index < len(buffer) and not self.is_done:
            shot = buffer.shots[self._next_index]
            if shot.number in self.wanted:
                original = buffer.original(self._next_index)
                if self._last is None or self._last[0] != original:
                    if not self._is_ready(original):
                        break
                    self._last = original, self._detect(shot, original)
                results.append(replace(self._last[1], frame=shot.number))
            self._next_index += 1
            self._first_wanted = max(self._first_wanted, shot.number + self.wanted.step)
            buffer.keep_for(self._next_index, self.model.clip_length - 1, self.spacing)
        return results

    def _is_ready(self, index: int) -> bool:
        cascade = self.model.cascade
        return self._buffer.ended or not any(
            needs_later_frames(self._buffer, index, length, self.spacing) for length in cascade.clip_lengths
        )

    def _detect(self, shot: Shot, index: int) -> Detections:
        cascade = self.model.cascade
        for_roi, for_keypoints = (
            ClipBuilder.around(self._buffer, index, length, self.spacing) for length in cascade.clip_lengths
        )
        if for_roi is None or for_keypoints is None:
            return Detections.unregistered(shot.number)
        # Parked vehicles show the ROI stage nothing, so they take every tile.
        tiles = cascade.everywhere(for_keypoints) if self.stationary else cascade.regions(for_roi)
        if shot.area:
            tile = cascade.keypoints.clips.size
            near_area = shot.area.grown(round(tile * shot.to_own[0, 0]))
            tiles = tiles[near_area.contains(transform(shot.to_own, tiles + tile / 2))]
        passes = self.model.passes or augmentation_passes(len(tiles), shot.frame.detail is not None)
        found = cascade.find(for_keypoints, tiles, self.stationary, passes)
        xy = transform(shot.to_own, found.xy)
        kept = shot.area.contains(xy) if shot.area else np.ones(len(xy), bool)
        sizes = size_fields(found.sizes * (shot.to_own[0, 0], shot.to_own[0, 0], 1))
        return Detections(shot.number, xy, found.score, found.moving, **sizes)[kept]
