"""A sequence's working frames and their registration, computed once and then read by window."""

import functools
import io
import mmap
import os
from contextlib import suppress
from pathlib import Path

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.sequences import Sequence
from wamitrack.errors import InputError
from wamitrack.io.atomic import atomic_file
from wamitrack.preprocessing.clips import original_index
from wamitrack.preprocessing.frames import Frame, has_detail
from wamitrack.preprocessing.registration import LocalCorrection, Motion, register

from .cache import cache_folder

# Each mapped frame holds up to three files open, and 1024 is a common limit.
MAPPED_FRAMES = 192
# A seek in a video costs as much as dozens of frames, so this many are prepared with the one that is wanted.
DECODED_TOGETHER = 32


class StoredFrame(Frame):
    """A frame mapped from disk, so that a clip costs the same in a frame of any size."""

    def __init__(self, stem: str, scale: float, detailed: bool, percentiles: list[float]) -> None:
        """Each level is mapped when it is first read, since most clips read only one."""
        self.stem = stem
        self.scale = scale
        self.detailed = detailed
        self.percentiles = percentiles
        self._reduced = {}
        self._derived = {}

    @functools.cached_property
    def pixels(self) -> Array:  # type: ignore[override]
        return self.reduced(1)

    @functools.cached_property
    def detail(self) -> Array | None:  # type: ignore[override]
        return _map(f"{self.stem}.detail.npy") if self.detailed else None

    def reduced(self, reduction: int) -> Array:
        if reduction not in self._reduced:
            path = f"{self.stem}.{reduction}.npy"
            if reduction > 1 and not os.path.isfile(path):
                _save(Path(path), super().reduced(reduction))
            self._reduced[reduction] = _map(path)
        return self._reduced[reduction]


class PreparedFootage:
    """Each piece is made when first needed, and then serves every worker, rank, stage and run."""

    def __init__(
        self,
        sequence: Sequence,
        scale: float,
        refine: bool,
        cache: Path | None = None,
        detailed: bool = False,
    ) -> None:
        self.sequence = sequence
        self.scale = scale
        self.refine = refine
        self.detailed = detailed and has_detail(scale)
        self.folder = cache_folder(cache, "detailed-frames" if self.detailed else "frames", sequence, scale)
        self._motions: dict[tuple[int, int], Motion | None] = {}
        self._originals: dict[int, int] = {}
        self._percentiles: dict[int, list[float]] = {}

    def __len__(self) -> int:
        return len(self.sequence)

    def frame(self, index: int) -> Frame:
        return _stored_frame(self, index)

    def original(self, index: int) -> int:
        first = index
        while first not in self._originals and first and self.frame(first).repeats(self.frame(first - 1)):
            first -= 1
        self._originals.setdefault(first, first)
        for later in range(first + 1, index + 1):
            self._originals[later] = original_index(self, later, self.frame(later))
        return self._originals[index]

    def motion(self, earlier: int, later: int) -> Motion | None:
        if (earlier, later) not in self._motions:
            path = self.folder / f"{earlier}-{later}.{'refined' if self.refine else 'plain'}.npy"
            if not path.is_file():
                # Frames of their own, so that what registration derives from them is let go.
                _save(path, _pack(register(self.open(earlier), self.open(later), self.refine)))
            self._motions[earlier, later] = _unpack(_map(str(path)).copy())
        return self._motions[earlier, later]

    def open(self, index: int) -> Frame:
        stem = f"{self.folder}{os.sep}{index}"
        if index not in self._percentiles:
            self._store_with_neighbours(index)
            self._percentiles[index] = _map(f"{stem}.percentiles.npy").tolist()
        return StoredFrame(stem, self.scale, self.detailed, self._percentiles[index])

    def _store_with_neighbours(self, index: int) -> None:
        if self._is_stored(index):
            return
        is_video = self.sequence.file(self.sequence.numbers[index]) is None
        first = index - index % DECODED_TOGETHER
        for other in range(first, min(first + DECODED_TOGETHER, len(self))) if is_video else ():
            with suppress(InputError):  # it is raised when that frame is asked for
                self._store(other)
        self._store(index)

    def _is_stored(self, index: int) -> bool:
        return (self.folder / f"{index}.1.npy").is_file()

    def _store(self, index: int) -> None:
        if self._is_stored(index):
            return
        number = self.sequence.numbers[index]
        image = self.sequence.read(number)
        with self.sequence.blamed(number):
            frame = Frame(image, self.scale, self.detailed)
        if frame.detail is not None:
            _save(self.folder / f"{index}.detail.npy", frame.detail)
        _save(self.folder / f"{index}.percentiles.npy", np.array(frame.percentiles))
        _save(self.folder / f"{index}.1.npy", frame.pixels)


@functools.lru_cache(MAPPED_FRAMES)
def _stored_frame(footage: PreparedFootage, index: int) -> Frame:
    return footage.open(index)


def _map(path: str) -> Array:
    """As `np.load` with `mmap_mode`, which takes longer to parse a header than a clip takes to cut."""
    with open(path, "rb", buffering=0) as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    start = mapped.find(b"\n", np.lib.format.MAGIC_LEN + 2) + 1  # the header's text follows its length
    shape, is_fortran, dtype = _layout(mapped[:start])
    return np.ndarray(shape, dtype, mapped, start, order="F" if is_fortran else "C")


@functools.lru_cache(MAPPED_FRAMES)
def _layout(header: bytes) -> tuple[tuple[int, ...], bool, np.dtype]:
    file = io.BytesIO(header)
    np.lib.format.read_magic(file)
    return np.lib.format.read_array_header_1_0(file)


def _save(path: Path, values: Array) -> None:
    with atomic_file(path) as draft:
        np.save(draft, values)


def _pack(motion: Motion | None) -> Array:
    """Homography, gain and offset; then any correction's cell size, columns and shifts."""
    if motion is None:
        return np.empty(0)
    local = motion.correction
    tail = [local.cell_px, local.shifts.shape[1], *local.shifts.ravel()] if local else []
    return np.array([*motion.homography.ravel(), motion.gain, motion.offset, *tail])


def _unpack(values: Array) -> Motion | None:
    if not len(values):
        return None
    local = (
        LocalCorrection(values[13:].reshape(-1, int(values[12]), 2), float(values[11]))
        if len(values) > 11
        else None
    )
    return Motion(values[:9].reshape(3, 3), float(values[9]), float(values[10]), local)
