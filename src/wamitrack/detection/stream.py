"""One stream's state: frames go in, and their detections come out once their clips are whole."""

import math
import sys
from collections import deque
from concurrent.futures import Executor, Future
from dataclasses import astuple, dataclass, replace

import numpy as np

from wamitrack.data.results.detections import Detections
from wamitrack.data.results.shaped import size_fields
from wamitrack.detection.climb import STEADY_RATIO, Climb
from wamitrack.detection.frame_buffer import FrameBuffer
from wamitrack.detection.model import DetectorModel
from wamitrack.geometry.pixels import Window, transform
from wamitrack.preprocessing.clips import ClipBuilder, needs_later_frames
from wamitrack.preprocessing.shots import Shot

EVERY_FRAME = range(-sys.maxsize, sys.maxsize)
# A frame with more working pixels than this keeps every thread busy alone, and is too large to hold longer.
LARGE_FRAME_PX = 2048**2


@dataclass(frozen=True)
class Bookmark:
    """Where a stream stands. A new one that starts here gives the very same results from here on."""

    first_read: int
    """The number of the earliest frame that a later clip may hold."""
    first_wanted: int
    """Frames with lower numbers have had their results."""
    climbed: float
    """The logarithm of the camera's height there, over its height at the first wanted frame."""
    steady_until: int
    """The number of the first frame whose clip shows another height, or else `EVERY_FRAME.stop`."""


@dataclass(frozen=True)
class _Search:
    """Of one picture, which later frames may repeat."""

    index: int
    found: Future[Detections]
    climb: Climb


@dataclass(frozen=True)
class _Result:
    """A frame's detections, which a thread may still be working on."""

    number: int
    found: Future[Detections] | None
    """None if it was skipped."""
    bookmark: Bookmark
    """Where the stream stands once they have been returned."""

    @property
    def is_finished(self) -> bool:
        return self.found is None or self.found.done()

    def detections(self) -> Detections:
        """Wait for them. A repeated frame has those of its original."""
        return (
            replace(self.found.result(), frame=self.number) if self.found else Detections.skipped(self.number)
        )


class DetectionStream:
    def __init__(
        self,
        model: DetectorModel,
        spacing: int,
        stationary: bool,
        wanted: range = EVERY_FRAME,
        pool: Executor | None = None,
        backlog: int = 0,
        bookmark: Bookmark | None = None,
    ) -> None:
        """Frames whose numbers are not `wanted` only serve as neighbours.

        A `pool` searches several small frames at once. Results then come up to `backlog` searches later.
        With another stream's `bookmark`, it goes on from there.
        """
        self.model = model
        self.spacing = spacing
        self.stationary = stationary
        self.wanted = range(bookmark.first_wanted, wanted.stop, wanted.step) if bookmark else wanted
        self.bookmark = bookmark
        """None until there has been a result."""
        self._pool = pool
        self._backlog = backlog
        self._buffer = FrameBuffer(model.refine_registration)
        self._next_index = 0
        self._first_wanted = self.wanted.start
        self._climbed = bookmark.climbed if bookmark else 0.0
        self._steady_until = bookmark.steady_until if bookmark else EVERY_FRAME.stop
        self._skipped = deque[int]()
        self._results = deque[_Result]()
        self._last: _Search | None = None

    def add(self, shot: Shot) -> list[Detections]:
        """Take the next frame, at the working scale, and return the results that are now finished."""
        self._buffer.add(shot)
        return self._finish_ready()

    def skip(self, number: int) -> list[Detections]:
        """As `add`, for a frame that is neither searched nor part of a clip. Its result says so."""
        if number in self.wanted:
            self._skipped.append(number)
        return self._finish_ready()

    def flush(self) -> list[Detections]:
        """End the stream, and return the results that were waiting for later frames."""
        self._buffer.ended = True
        return self._finish_ready()

    @property
    def is_done(self) -> bool:
        """Whether every wanted frame has had its turn."""
        return self._first_wanted >= self.wanted.stop

    def _finish_ready(self) -> list[Detections]:
        self._begin_ready()
        is_last, finished = self._buffer.ended or self.is_done, []
        while self._results and (is_last or self._results[0].is_finished or self._is_behind()):
            result = self._results.popleft()
            finished.append(result.detections())
            self.bookmark = result.bookmark
        return finished

    def _is_behind(self) -> bool:
        return len({result.found for result in self._results if result.found}) > self._backlog

    def _begin_ready(self) -> None:
        """Give each frame whose clips are whole its turn, in order."""
        buffer = self._buffer
        while not self.is_done:
            shot = buffer.shots.get(self._next_index)
            if self._skipped and (shot is None or self._skipped[0] < shot.number):
                self._queue(self._skipped.popleft(), None)
                continue
            if shot is None:
                return
            if shot.number in self.wanted:
                original = buffer.original(self._next_index)
                if self._last is None or self._last.index != original:
                    if not self._is_ready(original):
                        return
                    self._last = self._begin(shot, original)
            self._keep_for_later_frames()
            self._next_index += 1
            if shot.number in self.wanted:
                assert self._last is not None
                self._follow_height(shot.number, self._last.climb)
                self._queue(shot.number, self._last.found)
            else:
                self._first_wanted = max(self._first_wanted, shot.number + self.wanted.step)

    def _keep_for_later_frames(self) -> None:
        self._buffer.keep_for(self._next_index + 1, self.model.clip_length - 1, self.spacing)

    def _follow_height(self, number: int, climb: Climb) -> None:
        if abs(self._climbed + climb.ahead) > math.log(STEADY_RATIO):
            self._steady_until = min(self._steady_until, number)
        self._climbed += climb.per_frame

    def _queue(self, number: int, found: Future[Detections] | None) -> None:
        self._first_wanted = number + self.wanted.step
        first_read = min(self._buffer.oldest_number, number) if len(self._buffer) else number
        bookmark = Bookmark(first_read, self._first_wanted, self._climbed, self._steady_until)
        self._results.append(_Result(number, found, bookmark))

    def _is_ready(self, index: int) -> bool:
        cascade = self.model.cascade
        return self._buffer.ended or not any(
            needs_later_frames(self._buffer, index, length, self.spacing) for length in cascade.clip_lengths
        )

    def _begin(self, shot: Shot, index: int) -> _Search:
        cascade = self.model.cascade
        for_roi, for_keypoints = (
            ClipBuilder.around(self._buffer, index, length, self.spacing) for length in cascade.clip_lengths
        )
        if for_roi is None or for_keypoints is None:
            return _Search(index, _finished(Detections.unregistered(shot.number)), Climb())
        self._keep_for_later_frames()  # so that a large frame is let go before the search, and not after it
        if self._pool and shot.frame.pixels.size <= LARGE_FRAME_PX:
            found = self._pool.submit(self._detect, shot, for_roi, for_keypoints)
        else:
            found = _finished(self._detect(shot, for_roi, for_keypoints))
        return _Search(index, found, Climb.of(for_keypoints))

    def _detect(self, shot: Shot, for_roi: ClipBuilder, for_keypoints: ClipBuilder) -> Detections:
        area = None
        if shot.area:
            place = np.subtract(astuple(shot.area), (*shot.origin, 0, 0))
            area = Window(*np.rint(place * shot.frame.scale).astype(int).tolist())
        found = self.model.cascade.search(for_roi, for_keypoints, self.stationary, self.model.passes, area)
        xy = transform(shot.to_own, found.xy)
        kept = shot.area.contains(xy) if shot.area else np.ones(len(xy), bool)
        sizes = size_fields(found.sizes * (shot.to_own[0, 0], shot.to_own[0, 0], 1))
        return Detections(shot.number, xy, found.score, found.moving, **sizes)[kept]


def _finished(found: Detections) -> Future[Detections]:
    future = Future[Detections]()
    future.set_result(found)
    return future
