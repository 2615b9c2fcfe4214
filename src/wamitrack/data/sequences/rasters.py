"""TIFF, GeoTIFF, JPEG 2000 and NITF, read by window through GDAL."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import rasterio
from rasterio.enums import ColorInterp

from wamitrack.arrays import Array
from wamitrack.data.sequences.georeference import Georeference
from wamitrack.data.sequences.no_data import clear_no_data, clear_transparent
from wamitrack.errors import InputError, UnreadableFrameError
from wamitrack.geometry.pixels import Window
from wamitrack.limits import LARGEST_FRAME_BYTES

# Most frames have no place on the Earth. A filter around each call would not be safe across threads.
warnings.filterwarnings("ignore", category=rasterio.errors.NotGeoreferencedWarning)

GDAL_OPTIONS = {
    # Listing a folder of frames at each of them would take quadratic time.
    "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE",
    # Uncompressed pixels go straight into the array, past the block cache.
    "GTIFF_DIRECT_IO": "YES",
    "GDAL_CACHEMAX": 64 * 2**20,
    # Otherwise a JPEG stream that is cut short is padded with grey.
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE",
}
# GDAL goes by content, and would otherwise open a file of any kind, such as one that points to URLs.
DRIVERS = ["GTiff", "NITF", "JP2OpenJPEG", "PNG", "JPEG", "BMP", "PNM", "WEBP"]
_BGR = (ColorInterp.blue, ColorInterp.green, ColorInterp.red)


@dataclass(frozen=True)
class Raster:
    path: Path
    page_offset: int | None = None
    """Where in a multi-page TIFF the page's directory starts."""

    def read(self, window: Window | None) -> Array:
        with self._opened() as dataset:
            if self.page_offset is None and dataset.driver == "GTiff" and len(dataset.subdatasets) > 1:
                raise InputError(
                    f"{self.path}: has several pages, so it is a sequence of its own; name it alone"
                )
            part = (window or Window(0, 0, dataset.width, dataset.height)).within(
                dataset.width, dataset.height
            )
            bands, depth = _picture_bands(dataset.colorinterp), dataset.dtypes[0]
            if depth.startswith("complex"):
                raise InputError(f"{self.path}: holds complex numbers; save their magnitude")
            if part.width * part.height * len(bands) * np.dtype(depth).itemsize > LARGEST_FRAME_BYTES:
                raise InputError(
                    f"{self.path}: {part.width}x{part.height} px are over the limit of"
                    f" {LARGEST_FRAME_BYTES // 2**30} GiB a frame; take a part with --area"
                )
            if not part.width * part.height:
                return np.zeros((part.height, part.width), depth)
            if dataset.driver == "GTiff" and _end_of_pixels(dataset) > self.path.stat().st_size:
                raise UnreadableFrameError(f"{self.path}: is cut short")
            at = rasterio.windows.Window(part.left, part.top, part.width, part.height)
            planes = dataset.read(bands, window=at)
            if dataset.colorinterp[0] == ColorInterp.palette:
                image = _look_up(planes[0], dataset.colormap(1))
            else:
                image = clear_no_data(planes[0] if len(bands) == 1 else _interleaved(planes), dataset.nodata)
            if dataset.colorinterp[-1] == ColorInterp.alpha:
                return clear_transparent(image, dataset.read(dataset.count, window=at))
            if rasterio.enums.MaskFlags.per_dataset in dataset.mask_flag_enums[0]:
                return clear_transparent(image, dataset.read_masks(1, window=at))
            return image

    def size(self) -> tuple[int, int]:
        with self._opened() as dataset:
            return dataset.width, dataset.height

    def georeference(self) -> Georeference | None:
        with self._opened() as dataset:
            placed = dataset.crs and not dataset.transform.is_identity
            transform, crs = (dataset.transform, dataset.crs) if placed else dataset.gcps
            on_earth = crs and (crs.is_geographic or crs.is_projected)
            return Georeference(transform, crs, (dataset.width, dataset.height)) if on_earth else None

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        name = str(self.path.absolute())
        name = name if self.page_offset is None else f"GTIFF_DIR:off:{self.page_offset}:{name}"
        try:
            with rasterio.Env(**GDAL_OPTIONS), rasterio.io.DatasetReader(name, DRIVERS) as dataset:
                yield dataset
        except rasterio.errors.RasterioError as error:
            cause = " ".join(str(error.__cause__ or error).replace(name, self.path.name).split())
            raise UnreadableFrameError(
                f"{self.path}: not a readable image (damaged or cut short: {cause})"
            ) from error


def _end_of_pixels(tiff: Any) -> int:
    """Direct reads do not notice the end of the file, so its last block is looked up."""
    rows, columns = (
        (side - 1) // block for side, block in zip(tiff.shape, tiff.block_shapes[-1], strict=True)
    )
    places = (
        tiff.get_tag_item(f"BLOCK_{part}_{columns}_{rows}", "TIFF", bidx=tiff.count)
        for part in ("OFFSET", "SIZE")
    )
    return sum(int(place or 0) for place in places)


def _picture_bands(meanings: tuple[ColorInterp, ...]) -> list[int]:
    """Return the blue, green and red bands; or else the first three, or the first."""
    if set(_BGR) <= set(meanings):
        return [meanings.index(colour) + 1 for colour in _BGR]
    return [3, 2, 1] if len(meanings) >= 3 else [1]


def _interleaved(planes: Array) -> Array:
    quick = planes.dtype in (np.uint8, np.uint16, np.float32)
    return np.asarray(cv2.merge(list(planes))) if quick else np.stack(list(planes), axis=-1)


def _look_up(indices: Array, palette: dict[int, tuple[int, ...]]) -> Array:
    """GDAL makes the entry that stands for no data transparent."""
    colours = np.zeros((2**16, 3), np.uint8)
    colours[list(palette)] = [(b, g, r) if alpha else (0, 0, 0) for r, g, b, alpha in palette.values()]
    return np.asarray(colours[indices])
