"""The forms that simulated frames are stored in: those that users bring."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.pixels import translation
from wamitrack.io.video_writer import video_writer
from wamitrack.preprocessing.crops import as_bgr

FORMATS = ("png", "mp4", "geotiff")
VIDEO_FILE = "video.mp4"
# The ground lies by Dayton, Ohio, where WPAFB 2009 was filmed: a UTM zone, and metres east and north in it.
CRS = "EPSG:32616"
EASTING = 746_000
NORTHING = 4_408_000


@contextmanager
def frame_writer(folder: Path, format: str, fps: float) -> Iterator[Callable[[Array, Array], None]]:
    """Yield a function that adds a grey or BGR frame, with its `to_map`, to a sequence folder."""
    if format == "mp4":
        with video_writer(folder / VIDEO_FILE, fps) as add:
            yield lambda image, _: add(as_bgr(image))
        return
    (folder / "frames").mkdir()
    numbers = itertools.count(1)

    def write(image: Array, placement: Array) -> None:
        stem = folder / f"frames/{next(numbers):06d}"
        if format == "geotiff":
            _write_geotiff(stem.with_suffix(".tif"), image, placement)
        else:
            cv2.imencode(".png", image)[1].tofile(stem.with_suffix(".png"))

    yield write


def to_map(pose: Array, px_per_metre: float) -> Array:
    """Return the homography from a frame to `CRS`, given the one from the canvas to the frame."""
    metres = 1 / px_per_metre
    return np.array([[metres, 0, EASTING], [0, -metres, NORTHING], [0, 0, 1]]) @ np.linalg.inv(pose)


def _write_geotiff(path: Path, image: Array, placement: Array) -> None:
    import rasterio  # slow to import

    # A raster's pixels are counted from the corner of the first, and not from its centre.
    placed = rasterio.Affine(*(placement @ translation(-0.5, -0.5))[:2].ravel())
    bands = np.atleast_3d(image).transpose(2, 0, 1)[::-1]
    with rasterio.open(path, "w", "GTiff", *bands.shape[::-1], CRS, placed, image.dtype) as raster:
        raster.write(bands)
