"""A target's surroundings in each frame, with quick random access."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.sequences import Sequence
from wamitrack.data.sequences.targets import Target
from wamitrack.geometry.boxes import centres, present
from wamitrack.geometry.pixels import Window
from wamitrack.io.atomic import atomic_folder
from wamitrack.io.progress import progress_bar
from wamitrack.preprocessing.crops import CropSpec, as_bgr, as_picture

from .cache import cache_folder

# A chip reaches this many target sizes from its centre: half a search field, and its shift.
CHIP_REACH = 3.5
# Frames between two pieces of scenery in the cache; nearer ones show much the same.
SCENERY_EVERY = 8
# Pixels a side of a piece of scenery: room for a search field to wander in.
SCENERY_PX = 320
# Finer than the videos that chips are cut from.
JPEG_QUALITY = 94


@dataclass(frozen=True)
class Chip:
    """Part of a frame, in BGR, and the target's box in it."""

    image: Array
    box: Array
    warp: Array | None = None
    """A (2, 2) linear map to show the image through. The box is then in the warped image."""


class ChipSource(Protocol):
    @property
    def target(self) -> Target: ...
    def chip(self, index: int) -> Chip: ...
    def scenery(self, rng: np.random.Generator) -> Array:
        """Return some other part of the footage, as a background or a texture."""


def cut_chip(image: Array, box: Array, largest_target_px: float) -> Chip:
    limits = np.array(image.shape[1::-1])
    left, top = np.clip(centres(box) - CHIP_REACH * box[2:], 0, limits - 2).astype(int)
    far_corner = np.ceil(centres(box) + CHIP_REACH * box[2:])
    right, bottom = np.clip(far_corner, (left + 2, top + 2), limits).astype(int)
    size = np.array([right - left, bottom - top])
    shrunk = np.maximum(size * min(largest_target_px / np.sqrt(box[2:].prod()), 1), 2).astype(int)
    chip = cv2.resize(image[top:bottom, left:right], shrunk.tolist(), interpolation=cv2.INTER_AREA)
    return Chip(as_bgr(chip), (box - (left, top, 0, 0)) * np.tile(shrunk / size, 2))


def cut_scenery(image: Array, rng: np.random.Generator) -> Array:
    return as_bgr(_scenery_window(image.shape[1::-1], rng).cut(image))


def _scenery_window(size: tuple[int, ...], rng: np.random.Generator) -> Window:
    top, left = rng.integers(np.maximum(np.array(size[::-1]) - SCENERY_PX, 0) + 1).tolist()
    return Window(left, top, SCENERY_PX, SCENERY_PX)


@dataclass(frozen=True)
class FrameChips:
    """Cuts each chip from its frame, for footage whose frames are cheap to reach."""

    target: Target
    largest_target_px: float

    def chip(self, index: int) -> Chip:
        box = self.target.boxes[index]
        corner = np.maximum(centres(box) - CHIP_REACH * box[2:], 0).astype(int)
        size = (2 * CHIP_REACH * box[2:] + 2).astype(int)
        image = self.target.read(index, Window(*corner.tolist(), *size.tolist()))
        if min(image.shape[:2]) < 2:  # a label outside its frame
            image, corner = self.target.read(index), np.zeros(2)
        return cut_chip(as_picture(image), box - (*corner, 0, 0), self.largest_target_px)

    def scenery(self, rng: np.random.Generator) -> Array:
        sequence = self.target.sequence
        index = int(rng.integers(len(self.target.boxes)))
        window = _scenery_window(sequence.size(sequence.numbers[index]), rng)
        return as_bgr(as_picture(self.target.read(index, window)))


class ChipPack:
    """Decodes footage once, and keeps a chip for each box as JPEG in the user's cache folder."""

    def __init__(
        self, sequence: Sequence, numbers: Array, boxes: Array, crops: CropSpec, cache: Path | None
    ) -> None:
        """`numbers` gives each box's frame, in order."""
        # Half as large again as a crop shows it, which leaves room for long targets and for zoom.
        self.largest_target_px = 1.5 * crops.target_px
        self.folder = cache_folder(cache, "chips", sequence, self.largest_target_px, boxes.tobytes())
        if not self.folder.is_dir():
            self._write(sequence, numbers, boxes)
        with np.load(self.folder / "index.npz") as index:
            self._ends = index["ends"]
            self._boxes = index["boxes"]

    def chip(self, row: int) -> Chip:
        return Chip(self._read(2 * row), self._boxes[row])

    def scenery(self, rng: np.random.Generator) -> Array:
        row = int(rng.integers(len(self._boxes)))
        return self._read(2 * (row - row % SCENERY_EVERY) + 1)

    def _read(self, slot: int) -> Array:
        start, end = self._ends[slot : slot + 2]
        with (self.folder / "chips.bin").open("rb") as file:
            file.seek(start)
            return np.asarray(cv2.imdecode(np.frombuffer(file.read(end - start), np.uint8), cv2.IMREAD_COLOR))

    def _write(self, sequence: Sequence, numbers: Array, boxes: Array) -> None:
        """Store two slots for each box, its chip and some scenery; either may be empty."""
        rng, ends, in_chips = np.random.default_rng(0), [0], np.full_like(boxes, np.nan)
        read = functools.lru_cache(1)(lambda number: as_picture(sequence.read(number)))
        bar = progress_bar(f"caching {sequence.path.name}", "box", len(boxes))
        with (
            bar,
            atomic_folder(self.folder, keep_existing=True) as folder,
            (folder / "chips.bin").open("wb") as file,
        ):
            for row, (number, box) in enumerate(zip(numbers.tolist(), boxes, strict=True)):
                image, chip = read(number), None
                if present(box):
                    cut = cut_chip(image, box, self.largest_target_px)
                    chip, in_chips[row] = cut.image, cut.box
                for picture in (chip, None if row % SCENERY_EVERY else cut_scenery(image, rng)):
                    if picture is not None:
                        _, jpeg = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
                        file.write(jpeg.tobytes())
                    ends.append(file.tell())
                bar.update()
            np.savez(folder / "index.npz", ends=ends, boxes=in_chips)


@dataclass(frozen=True)
class CachedChips:
    """One target's part of a pack."""

    target: Target
    pack: ChipPack
    rows: Array
    """The pack's row for each of the target's frames."""

    def chip(self, index: int) -> Chip:
        return self.pack.chip(self.rows[index])

    def scenery(self, rng: np.random.Generator) -> Array:
        return self.pack.scenery(rng)


def cached_chips(
    sequence: Sequence, targets: list[Target], crops: CropSpec, cache: Path | None = None
) -> list[CachedChips]:
    """Cache the targets of one sequence, in one pass over it."""
    numbers = np.concatenate([target.sequence.numbers for target in targets])
    order = np.argsort(numbers, kind="stable")
    boxes = np.concatenate([target.boxes for target in targets])
    pack = ChipPack(sequence, numbers[order], boxes[order], crops, cache)
    rows = np.split(np.argsort(order), np.cumsum([len(target.boxes) for target in targets[:-1]], dtype=int))
    return [CachedChips(target, pack, own) for target, own in zip(targets, rows, strict=True)]
