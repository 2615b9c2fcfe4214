"""A run of numbered frames, whatever they are stored in."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol, TypeVar

from wamitrack.arrays import Array
from wamitrack.errors import InputError
from wamitrack.geometry import Window

T = TypeVar("T")

TRUTH_FILE, BOXES_FILE = "truth.csv", "groundtruth.txt"


class FrameStore(Protocol):
    """One way of storing footage. Indices count from 0."""

    files: list[Path]
    fps: float | None

    def __len__(self) -> int: ...
    def name(self, index: int) -> str: ...
    def read(self, index: int, window: Window | None) -> Array: ...


@dataclass(frozen=True)
class Sequence:
    """Frames by number, from 1. A range or a stride leaves the numbers as they were."""

    path: Path
    store: FrameStore
    numbers: range
    gsd: float | None
    """Metres per pixel, if known."""
    fps: float | None
    """Frames a second before any stride, if known."""
    area: Window | None

    @staticmethod
    def of(store: FrameStore, name: str, gsd: float | None = None) -> "Sequence":
        """Return all frames of a store that is not on disk."""
        return Sequence(Path(name), store, range(1, len(store) + 1), gsd, store.fps, None)

    def __len__(self) -> int:
        return len(self.numbers)

    def between(self, first: int, last: int) -> "Sequence":
        return replace(self, numbers=range(first, last + 1))

    @property
    def files(self) -> list[Path]:
        """The footage, and the labels that may lie beside it: nothing may overwrite these."""
        folders = {folder for file in self.store.files[:1] for folder in file.resolve().parents[:2]}
        return self.store.files + [folder / name for folder in folders for name in (TRUTH_FILE, BOXES_FILE)]

    @property
    def selected_fps(self) -> float | None:
        return self.fps / self.numbers.step if self.fps else None

    def read(self, number: int, window: Window | None = None) -> Array:
        """Return a frame, or the part of it inside a window: grey or BGR, in its own depth."""
        if number not in self.numbers:
            raise InputError(f"{self.path}: has no frame {number}")
        return self.store.read(number - 1, window)

    def read_ahead(self, read: Callable[[int], T]) -> Iterator[tuple[int, T]]:
        """Yield each frame's number and `read(number)`, while a thread reads the next one."""
        with ThreadPoolExecutor(1) as reader:
            ahead = reader.submit(read, self.numbers[0])
            for number in self.numbers:
                frame = ahead.result()
                if number != self.numbers[-1]:
                    ahead = reader.submit(read, number + self.numbers.step)
                yield number, frame

    @contextmanager
    def blamed(self, number: int) -> Iterator[None]:
        """Put a frame's name in front of any complaint about its image."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.store.name(number - 1)}: {error}") from error
