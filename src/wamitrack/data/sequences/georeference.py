"""Where a frame's pixels are on the Earth."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from wamitrack.arrays import Array

# Of a great circle, on the Earth's mean radius: good to half a percent anywhere.
METRES_PER_DEGREE = 111_195.0


def local_metres(lonlat: Array, origin: Array) -> Array:
    """Return (n, 2) longitudes and latitudes as metres east and north of a place nearby."""
    degrees = (lonlat - origin + 180) % 360 - 180
    return np.asarray(degrees * METRES_PER_DEGREE * (math.cos(math.radians(origin[1])), 1))


@dataclass(frozen=True)
class Georeference:
    transform: Any
    """rasterio's affine transform, or its list of ground control points."""
    crs: Any
    size: tuple[int, int]

    def lonlat(self, xy: Array) -> Array:
        """Return the WGS 84 longitude and latitude of (n, 2) points."""
        import rasterio.transform
        import rasterio.warp

        if not len(xy):
            return np.empty((0, 2))
        east, north = rasterio.transform.xy(self.transform, xy[:, 1], xy[:, 0], offset="center")
        return np.stack(rasterio.warp.transform(self.crs, "EPSG:4326", east, north), axis=1)

    def gsd(self) -> float | None:
        """Measure it on the ground, since a projection's units may be degrees, feet or stretched."""
        lonlat = self.lonlat(np.array(self.size) / 2 + np.array([[0, 0], [1, 0], [0, 1]]))
        gsd = math.sqrt(abs(np.linalg.det(local_metres(lonlat[1:], lonlat[0]))))
        return float(f"{gsd:.4g}") if 0 < gsd < math.inf else None
