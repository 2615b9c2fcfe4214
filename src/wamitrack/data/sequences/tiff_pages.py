"""Footage stored as the pages of one TIFF."""

import itertools
import logging
import struct
from pathlib import Path

import tifffile

from wamitrack.arrays import Array
from wamitrack.data.sequences.georeference import Georeference
from wamitrack.data.sequences.rasters import Raster
from wamitrack.data.sequences.store import FrameStore
from wamitrack.errors import UnreadableFrameError
from wamitrack.geometry.pixels import Window
from wamitrack.limits import MOST_FRAMES

_NO_FRAME = tifffile.FILETYPE.REDUCEDIMAGE | tifffile.FILETYPE.MASK
# What it would log of a damaged file is raised here.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


class TiffPages(FrameStore):
    """GDAL walks the whole chain of pages to open one by number, so their offsets are found once."""

    def __init__(self, path: Path) -> None:
        super().__init__([path])
        try:
            with tifffile.TiffFile(path) as tiff:
                pages = (page for page in tiff.pages if not page.aspage().subfiletype & _NO_FRAME)
                self._pages = [Raster(path, page.offset) for page in itertools.islice(pages, MOST_FRAMES + 1)]
                tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
                ended = not any(tiff.filehandle.read(tiff.tiff.offsetsize) or b"cut")
        except (tifffile.TiffFileError, struct.error, ValueError, IndexError) as error:
            raise UnreadableFrameError(
                f"{path}: not a readable TIFF (damaged or cut short: {error})"
            ) from error
        # How many pages a broken chain had is not known, so one lost frame stands for them all.
        self._is_broken = not ended and len(self._pages) <= MOST_FRAMES
        if len(self._pages) <= self._is_broken:
            raise UnreadableFrameError(f"{path}: is cut short or damaged after {len(self._pages)} pages")

    def __len__(self) -> int:
        return len(self._pages) + self._is_broken

    def read(self, index: int, window: Window | None) -> Array:
        return self._page(index).read(window)

    def size(self, index: int) -> tuple[int, int]:
        return self._page(index).size()

    def georeference(self, index: int) -> Georeference | None:
        return self._page(index).georeference()

    def _page(self, index: int) -> Raster:
        if index == len(self._pages):
            raise UnreadableFrameError(f"{self.name(index)}: is cut off, with any pages after it")
        return self._pages[index]
