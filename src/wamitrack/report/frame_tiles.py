"""Each frame as a pyramid of JPEG tiles, so that the page loads only what is in view."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.resolution import ASSUMED_GSD
from wamitrack.data.sequences import Sequence
from wamitrack.errors import InputError
from wamitrack.geometry.pixels import Window
from wamitrack.io.progress import with_progress
from wamitrack.preprocessing.clips import frame_spacing
from wamitrack.preprocessing.frames import Frame, stretched, working_scale
from wamitrack.preprocessing.shots import Shot
from wamitrack.preprocessing.stabiliser import Stabiliser

# Pixels a side: a screen then shows only a few tiles.
TILE_PX = 1024
# Out of 100. Any lower, and vehicles of a few pixels are lost in the blocks.
JPEG_QUALITY = 90
# The camera's motion needs no more pixels than this.
MOST_REGISTERED_PX = 4e6


@dataclass(frozen=True)
class TiledFrame:
    number: int
    seconds: float | None
    window: Window
    """The part of the frame that the tiles show."""
    levels: int
    to_ground: Array


def write_tiles(sequence: Sequence, folder: Path) -> list[TiledFrame]:
    """Write `NUMBER/LEVEL-COLUMN-ROW.jpg`. Each level halves the one before, down to a single tile."""
    stabiliser, frames = Stabiliser(frame_spacing(sequence.selected_fps)), []
    images = sequence.read_ahead(sequence.read_area)
    with ThreadPoolExecutor(cv2.getNumberOfCPUs()) as pool:
        for number, (image, origin) in with_progress(images, "report", "frame", len(sequence)):
            height, width = image.shape[:2]
            with sequence.blamed(number):
                if not image.size:
                    raise InputError(f"the area {sequence.area_at(number)} is outside the frame")
                pyramid = _pyramid(stretched(image))
                (folder / str(number)).mkdir(parents=True)
                saving = [
                    pool.submit(_save, level_image[top : top + TILE_PX, left : left + TILE_PX], folder / name)
                    for level, level_image in enumerate(pyramid)
                    for row, top in enumerate(range(0, level_image.shape[0], TILE_PX))
                    for column, left in enumerate(range(0, level_image.shape[1], TILE_PX))
                    for name in [f"{number}/{level}-{column}-{row}.jpg"]
                ]
                scale = min(
                    working_scale(sequence.gsd, ASSUMED_GSD), (MOST_REGISTERED_PX / width / height) ** 0.5
                )
                to_ground = stabiliser.place(Shot(number, Frame(image, scale), origin))
            for saved in saving:
                saved.result()
            frames.append(
                TiledFrame(
                    number, sequence.seconds(number), Window(*origin, width, height), len(pyramid), to_ground
                )
            )
    return frames


def _pyramid(picture: Array) -> list[Array]:
    levels = [picture]
    while max(levels[-1].shape) > TILE_PX:
        height, width = levels[-1].shape[:2]
        even = cv2.copyMakeBorder(levels[-1], 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        levels.append(cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    return levels


def _save(tile: Array, path: Path) -> None:
    np.asarray(cv2.imencode(".jpg", tile, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1]).tofile(path)
