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
from wamitrack.simulation.flight import Flight

FORMATS = ("png", "mp4", "geotiff")
# The ground lies by Dayton, Ohio, where WPAFB 2009 was filmed: a UTM zone, and metres east and north in it.
CRS = "EPSG:32616"
EASTING = 746_000
NORTHING = 4_408_000


@contextmanager
def frame_writer(flight: Flight, folder: Path, format: str) -> Iterator[Callable[[Array], None]]:
    """Yield a function that adds the flight's next frame to a sequence folder."""
    if format == "mp4":
        with video_writer(folder / "video.mp4", flight.plan.fps) as add:
            yield lambda image: add(cv2.cvtColor(image, cv2.COLOR_GRAY2BGR))
        return
    (folder / "frames").mkdir()
    indices = itertools.count()

    def write(image: Array) -> None:
        index = next(indices)
        stem = folder / f"frames/{index + 1:06d}"
        if format == "geotiff":
            _write_geotiff(stem.with_suffix(".tif"), image, flight, index)
        else:
            cv2.imencode(".png", image)[1].tofile(stem.with_suffix(".png"))

    yield write


def _write_geotiff(path: Path, image: Array, flight: Flight, index: int) -> None:
    import rasterio  # slow to import

    metres = 1 / flight.world.px_per_metre
    # A raster's pixels are counted from the corner of the first, and not from its centre.
    to_canvas = np.linalg.inv(flight.camera.pose(index)) @ translation(-0.5, -0.5)
    to_map = np.array([[metres, 0, EASTING], [0, -metres, NORTHING]])
    placed = rasterio.Affine(*(to_map @ to_canvas).ravel())
    with rasterio.open(path, "w", "GTiff", *image.shape[::-1], 1, CRS, placed, image.dtype) as raster:
        raster.write(image, 1)
