"""Control points: pixels whose longitude and latitude the user knows."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.labels.columns import Table
from wamitrack.errors import InputError

HEADER = ("frame", "x", "y", "longitude", "latitude")
# As maps and GPS receivers shorten the last two.
_HEADERS = (HEADER, *(("frame", "x", "y", name, "lat") for name in ("lon", "lng", "long")))
# A homography has eight unknowns, and a point gives two.
FEWEST_POINTS = 4
MOST_POINTS = 1000
LARGEST_FILE_BYTES = 2**22


@dataclass(frozen=True)
class ControlPoints:
    """Each array has a row for every point."""

    path: Path
    numbers: Array
    """Their order in the file, from 1."""
    frames: Array
    xy: Array
    lonlat: Array
    """WGS 84 degrees."""

    @staticmethod
    def read(path: str | Path) -> "ControlPoints":
        path = Path(path)
        table = Table.with_header(path, *_HEADERS)
        if table is None:
            raise InputError(f"{path}: has no header line with the columns {','.join(HEADER)}")
        if path.stat().st_size > LARGEST_FILE_BYTES:
            raise InputError(
                f"{path}: is too large for control points, of which {MOST_POINTS:,} are the limit"
            )
        columns = table.read(*next(names for names in _HEADERS if set(names) <= set(table.names)))
        frames, x, y, longitude, latitude = columns.values()
        if not FEWEST_POINTS <= len(frames) <= MOST_POINTS:
            raise InputError(
                f"{path}: has {len(frames):,} control points, and must have from {FEWEST_POINTS}"
                f" to {MOST_POINTS:,}"
            )
        numbers = np.arange(len(frames)) + 1
        points = ControlPoints(path, numbers, frames.astype(int), np.c_[x, y], np.c_[longitude, latitude])
        points._require_degrees()
        return points

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: Array) -> "ControlPoints":
        return ControlPoints(
            self.path, self.numbers[rows], self.frames[rows], self.xy[rows], self.lonlat[rows]
        )

    def name(self, row: int) -> str:
        x, y = self.xy[row]
        return f"point {self.numbers[row]} (frame {self.frames[row]}, x {x:g}, y {y:g})"

    def _require_degrees(self) -> None:
        for row, (longitude, latitude) in enumerate(self.lonlat.tolist()):
            # Some programs count longitudes eastwards all the way round.
            if -180 <= longitude <= 360 and abs(latitude) <= 90:
                continue
            is_swapped = abs(longitude) <= 90 and abs(latitude) <= 180
            raise InputError(
                f"{self.path}: {self.name(row)} has longitude {longitude:.10g} and latitude {latitude:.10g}; "
                + ("they seem to be swapped" if is_swapped else "both must be decimal degrees of WGS 84")
            )
