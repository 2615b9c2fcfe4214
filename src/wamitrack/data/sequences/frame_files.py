"""Footage stored as one image file a frame."""

from collections.abc import Iterable
from pathlib import Path

from wamitrack.arrays import Array
from wamitrack.data.sequences.frame_names import first_gap, natural_order, quoted_glob
from wamitrack.data.sequences.georeference import Georeference
from wamitrack.data.sequences.images import image_size, is_raster, read_image
from wamitrack.data.sequences.store import FrameStore
from wamitrack.errors import InputError
from wamitrack.geometry.pixels import Window


class FrameFiles(FrameStore):
    def __init__(self, paths: Iterable[Path], gaps_allowed: bool = False) -> None:
        super().__init__(natural_order(paths))
        self._gap = None if gaps_allowed else first_gap(self.files)

    def __len__(self) -> int:
        return len(self.files)

    def file(self, index: int) -> Path:
        return self.files[index]

    def name(self, index: int) -> str:
        return str(self.file(index))

    def read(self, index: int, window: Window | None) -> Array:
        return read_image(self.file(index), window)

    def size(self, index: int) -> tuple[int, int]:
        return image_size(self.file(index))

    def georeference(self, index: int) -> Georeference | None:
        path = self.file(index)
        if not is_raster(path) and not path.with_name(f"{path.name}.aux.xml").is_file():
            return None
        from wamitrack.data.sequences.rasters import Raster

        return Raster(path).georeference()

    def require(self, indices: range) -> None:
        # Frames are numbered by their place, so every one after a gap would get its neighbour's labels.
        if self._gap and self._gap[0] <= indices[-1]:
            first = self.files[0]
            raise InputError(
                f"{first.with_name(self._gap[1])}: this frame is missing; to take the files as they are, give"
                f" them as a quoted glob, {quoted_glob(first)}"
            )
