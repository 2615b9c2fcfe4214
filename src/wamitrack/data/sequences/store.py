"""What every way of storing footage offers."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from wamitrack.arrays import Array
from wamitrack.data.sequences.georeference import Georeference
from wamitrack.errors import UnreadableFrameError
from wamitrack.geometry.pixels import Window

T = TypeVar("T")


class FrameStore(ABC):
    """Indices count from 0."""

    first_number = 1
    """The number of the frame at index 0."""

    def __init__(self, files: list[Path], fps: float | None = None) -> None:
        self.files = files
        self.fps = fps

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def read(self, index: int, window: Window | None) -> Array:
        """Return a frame, or as much of a window as lies in it: grey or BGR, in its own depth.

        A damaged frame raises `UnreadableFrameError`.
        """

    def read_luma(self, index: int, window: Window | None) -> Array:
        """As `read`, for a caller that needs only brightness, on any scale, and writes nothing to it."""
        return self.read(index, window)

    def name(self, index: int) -> str:
        return f"{self.files[0] if self.files else 'simulated footage'}, frame {index + self.first_number}"

    def file(self, index: int) -> Path | None:
        """Return the file that holds this frame and no other, if there is one."""
        return None

    def size(self, index: int) -> tuple[int, int]:
        """Return a frame's width and height."""
        height, width = self.read(index, None).shape[:2]
        return width, height

    def seconds(self, index: int) -> float | None:
        """Return the time since the first frame, if each frame states its own."""
        return None

    def georeference(self, index: int) -> Georeference | None:
        return None

    def gsd(self, index: int) -> float | None:
        """Return metres per pixel, if the footage states them."""
        georeference = self.georeference(index)
        return georeference.gsd() if georeference else None

    def require(self, indices: range) -> None:  # noqa: B027
        """Fail now, and not hours into a job, if one of these frames is missing."""

    def use_threads(self) -> None:  # noqa: B027
        """Decode ahead on several threads, for reading in order. `close` it before the process forks."""

    def close(self) -> None:  # noqa: B027
        """Let go of what reading holds. A later read takes it up again."""

    def first_readable(self, read: Callable[[int], T], indices: range | None = None) -> T:
        """Return what `read` gives for the first of these frames, or of all, that is not damaged."""
        indices = indices or range(len(self))
        for index in indices:
            with contextlib.suppress(UnreadableFrameError):
                return read(index)
        return read(indices[0])  # which names the first
