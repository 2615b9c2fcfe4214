"""Each frame as a pyramid of JPEG tiles, so that the page loads only what is in view."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.sequences import Sequence
from wamitrack.errors import InputError
from wamitrack.geometry.pixels import Window
from wamitrack.io.progress import with_progress
from wamitrack.preprocessing.frames import stretched

# Pixels a side: a screen then shows only a few tiles.
TILE_PX = 1024
# Out of 100. Any lower, and vehicles of a few pixels are lost in the blocks.
JPEG_QUALITY = 90


@dataclass(frozen=True)
class TiledFrame:
    number: int
    seconds: float | None
    window: Window
    """The part of the frame that the tiles show."""
    levels: int
    """0 for an unreadable frame, which has no tiles."""


def write_tiles(
    sequence: Sequence, folder: Path, also: Callable[[int, Array, tuple[int, int]], None]
) -> list[TiledFrame]:
    """Write `NUMBER/LEVEL-COLUMN-ROW.jpg`. Each level halves the one before, down to a single tile.

    `also` gets each readable frame's number, image and origin, while its tiles are being encoded.
    """
    tiled: dict[int, TiledFrame] = {}
    images = sequence.read_each(sequence.read_area)
    with ThreadPoolExecutor(cv2.getNumberOfCPUs()) as pool:
        for number, part in with_progress(images, "report", "frame", len(sequence)):
            if part is None:
                continue
            image, origin = part
            with sequence.blamed(number):
                if not image.size:
                    raise InputError(f"the area {sequence.area_at(number)} is outside the frame")
                pyramid = _pyramid(stretched(image))
            saving = _save_pyramid(pyramid, folder / str(number), pool)
            also(number, image, origin)
            for saved in saving:
                saved.result()
            window = Window(*origin, image.shape[1], image.shape[0])
            tiled[number] = TiledFrame(number, sequence.seconds(number), window, len(pyramid))
    window = tiled[min(tiled)].window
    return [
        tiled.get(number) or TiledFrame(number, sequence.seconds(number), window, levels=0)
        for number in sequence.numbers
    ]


def save_picture(picture: Array, path: Path) -> None:
    """Unlike OpenCV's and NumPy's own writers, this raises a plain `OSError` if the disk is full."""
    quality = [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY] if path.suffix == ".jpg" else []
    path.write_bytes(np.asarray(cv2.imencode(path.suffix, picture, quality)[1]).tobytes())


def _pyramid(picture: Array) -> list[Array]:
    levels = [picture]
    while max(levels[-1].shape) > TILE_PX:
        height, width = levels[-1].shape[:2]
        even = cv2.copyMakeBorder(levels[-1], 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        levels.append(cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    return levels


def _save_pyramid(pyramid: list[Array], folder: Path, pool: ThreadPoolExecutor) -> list[Future[None]]:
    folder.mkdir(parents=True)
    saving = []
    for level, image in enumerate(pyramid):
        for row, top in enumerate(range(0, image.shape[0], TILE_PX)):
            for column, left in enumerate(range(0, image.shape[1], TILE_PX)):
                tile = image[top : top + TILE_PX, left : left + TILE_PX]
                saving.append(pool.submit(save_picture, tile, folder / f"{level}-{column}-{row}.jpg"))
    return saving
