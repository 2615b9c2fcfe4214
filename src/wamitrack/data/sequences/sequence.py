"""A run of numbered frames, whatever they are stored in."""

import copy
import hashlib
import math
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TypeVar

from wamitrack.arrays import Array
from wamitrack.data.resolution import Resolution
from wamitrack.data.sequences.areas import MovingArea
from wamitrack.data.sequences.georeference import Georeference
from wamitrack.data.sequences.lost_frames import LostFrames
from wamitrack.data.sequences.store import FrameStore
from wamitrack.errors import InputError, UnreadableFrameError
from wamitrack.geometry.pixels import Window

T = TypeVar("T")

TRUTH_FILE = "truth.csv"
BOXES_FILE = "groundtruth.txt"
DOUBTFUL_FILE = "doubtful.csv"
# Rates that differ by less than this share are one, as 30 and 29.97 are.
SAME_RATE_TOLERANCE = 0.01


@dataclass(frozen=True)
class Sequence:
    """Frames by number: from 1, or as their data set numbers them. A range or a stride never renumbers."""

    path: Path
    store: FrameStore
    numbers: range
    resolution: Resolution
    lost: LostFrames
    """The frames that `read_each` and `attempt` have passed over so far."""
    area: Window | MovingArea | None = None

    @staticmethod
    def of(store: FrameStore, name: str, gsd: float | None = None) -> "Sequence":
        """Return all frames of a store that is not on disk."""
        path, numbers = Path(name), range(1, len(store) + 1)
        return Sequence(path, store, numbers, Resolution.of(gsd, store.fps), LostFrames(path, numbers))

    @property
    def gsd(self) -> float | None:
        """Metres per pixel, if known."""
        return self.resolution.known_gsd

    @property
    def fps(self) -> float | None:
        """Frames a second before any stride, if known."""
        return self.resolution.known_fps

    def __len__(self) -> int:
        return len(self.numbers)

    def reopened(self) -> "Sequence":
        """Return the same frames with a decoder of their own, to read beside this one."""
        return replace(self, store=copy.copy(self.store))

    @contextmanager
    def streamed(self) -> Iterator["Sequence"]:
        """As `reopened`, for reading in order: a video is decoded on several threads, to the same pixels."""
        sequence = self.reopened()
        sequence.store.use_threads()
        try:
            yield sequence
        finally:
            sequence.store.close()

    def whole(self) -> "Sequence":
        """Return every frame of the footage, selected or not."""
        return replace(self, numbers=self.all_numbers, resolution=self.resolution.strided(1))

    def widened(self, before: int, after: int) -> "Sequence":
        """Return these frames with so many more steps on each side, as far as the footage goes."""
        numbers, whole, step = self.numbers, self.all_numbers, self.numbers.step
        first = numbers[0] - step * min(before, (numbers[0] - whole[0]) // step)
        return replace(self, numbers=range(first, min(numbers[-1] + step * after + 1, whole.stop), step))

    def between(self, first: int, last: int) -> "Sequence":
        return replace(self, numbers=range(first, last + 1), resolution=self.resolution.strided(1))

    @property
    def all_numbers(self) -> range:
        """Those of the whole footage, selected or not."""
        return range(self.store.first_number, self.store.first_number + len(self.store))

    @property
    def selected_fps(self) -> float | None:
        return self.fps / self.numbers.step if self.fps else None

    def read(self, number: int, window: Window | None = None) -> Array:
        """Return a frame, or the part of it inside a window: grey or BGR, in its own depth.

        A damaged frame raises `UnreadableFrameError`.
        """
        return self.store.read(self._index(number), window)

    def read_luma(self, number: int, window: Window | None = None) -> Array:
        """As `read`, and quicker, for a caller that needs only brightness, on any scale. It is read-only."""
        return self.store.read_luma(self._index(number), window)

    def _index(self, number: int) -> int:
        if number not in self.numbers:
            raise InputError(f"{self.path}: has no frame {number}")
        return number - self.store.first_number

    def file(self, number: int) -> Path | None:
        return self.store.file(number - self.store.first_number)

    def size(self, number: int) -> tuple[int, int]:
        return self.store.size(number - self.store.first_number)

    def georeference(self, number: int) -> Georeference | None:
        return self.store.georeference(number - self.store.first_number)

    def seconds(self, number: int) -> float | None:
        """Return the time since the footage began, if its rate is known.

        A video's time stamps give it. A stated rate that is not the video's own spaces the frames evenly.
        """
        index = number - self.store.first_number
        fps = self.fps
        own_fps = self.store.fps
        if not fps:
            return None
        if own_fps and math.isclose(fps, own_fps, rel_tol=SAME_RATE_TOLERANCE):
            stamped = self.store.seconds(index)
            if stamped is not None:
                return stamped * (own_fps / fps)
        return index / fps

    def fingerprint(self) -> str:
        """Return a digest of the files' names, sizes and modification times. No pixel is read."""
        digest = hashlib.sha256()
        for file in self.store.files:
            status = file.stat()
            digest.update(repr((file.name, status.st_size, status.st_mtime_ns)).encode())
        return digest.hexdigest()

    def area_at(self, number: int) -> Window | None:
        return self.area if isinstance(self.area, Window | None) else self.area.at(number)

    def read_area(self, number: int) -> tuple[Array, tuple[int, int]]:
        """Return what a frame shows of the area, and where in the frame that begins."""
        area = self.area_at(number)
        return self.read(number, area), (max(area.left, 0), max(area.top, 0)) if area else (0, 0)

    def read_ahead(self, read: Callable[[int], T], threads: int = 1) -> Generator[tuple[int, T]]:
        """Yield each frame's number and `read(number)`, while threads read the next ones."""
        # A video has one decoder, and a carried area is found frame by frame.
        threads = threads if self.file(self.numbers[0]) and isinstance(self.area, Window | None) else 1
        with ThreadPoolExecutor(threads) as readers:
            reads = (readers.submit(read, number) for number in self.numbers)
            # A frame may be large, so the last thread takes one on only when the caller asks for more.
            ahead = deque(islice(reads, max(threads - 1, 1)))
            for number in self.numbers:
                ahead.extend(islice(reads, 1))
                yield number, ahead.popleft().result()

    def read_each(self, read: Callable[[int], T], threads: int = 1) -> Generator[tuple[int, T | None]]:
        """As `read_ahead`, with None for an unreadable frame, which `lost` names and counts."""

        def caught(number: int) -> T | UnreadableFrameError:
            try:
                return read(number)
            except UnreadableFrameError as error:
                return error

        try:
            # Closing waits for the frames that are being read ahead, after which the store may be closed.
            with closing(self.read_ahead(caught, threads)) as frames:
                for number, frame in frames:
                    if isinstance(frame, UnreadableFrameError):
                        self.lost.add(number, frame)
                        yield number, None
                    else:
                        self.lost.end_run()
                        yield number, frame
        finally:
            self.lost.end_run()

    def attempt(self, read: Callable[[int], T], number: int) -> T | None:
        """Return `read(number)`, or None for an unreadable frame, which `lost` names and counts."""
        try:
            return read(number)
        except UnreadableFrameError as error:
            self.lost.add(number, error)
            self.lost.end_run()
            return None

    def first_readable(self, read: Callable[[int], T]) -> T:
        """Return `read` of the first frame that can be read."""
        return next(result for _, result in self.read_each(read) if result is not None)

    @contextmanager
    def blamed(self, number: int) -> Iterator[None]:
        """Put a frame's name in front of any complaint about its image."""
        try:
            yield
        except UnreadableFrameError:
            raise  # it has the name already
        except InputError as error:
            raise InputError(f"{self.store.name(number - self.store.first_number)}: {error}") from error
