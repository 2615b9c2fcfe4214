"""Where a frame's pixels are on the Earth."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.pixels import transform

# Of a great circle, on the Earth's mean radius: good to half a percent anywhere.
METRES_PER_DEGREE = 111_195.0
WGS84 = "EPSG:4326"
# From so many control points on, GDAL fits a curved map. To fewer it fits an affine one, which has no tilt.
FEWEST_FOR_A_POLYNOMIAL = 6
# Control points that a homography fits to within so many pixels are of flat ground, seen by one camera.
FLAT_GROUND_PX = 1.0


def local_metres(lonlat: Array, origin: Array) -> Array:
    """Return (n, 2) longitudes and latitudes as metres east and north of a place nearby."""
    degrees = (lonlat - origin + 180) % 360 - 180
    return np.asarray(degrees * METRES_PER_DEGREE * (math.cos(math.radians(origin[1])), 1))


def _fit_homography(xy: Array, metres: Array) -> Array | None:
    """Return None unless four of the points have no three in a line, and all lie below the horizon."""
    corners = cv2.approxPolyDP(cv2.convexHull(xy.astype(np.float32)), FLAT_GROUND_PX, closed=True)
    homography = cv2.findHomography(xy, metres)[0] if len(corners) >= 4 else None
    if homography is None or not np.linalg.det(homography):
        return None
    depths = xy @ homography[2, :2] + homography[2, 2]
    return np.asarray(homography) if (depths > 0).all() or (depths < 0).all() else None


@dataclass(frozen=True)
class _Perspective:
    homography: Array
    """From pixels to metres in `crs`."""
    crs: str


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
        if self._perspective:
            crs = self._perspective.crs
            east, north = transform(self._perspective.homography, xy).T
        else:
            crs = self.crs
            east, north = rasterio.transform.xy(self.transform, xy[:, 1], xy[:, 0], offset="center")
        return np.stack(rasterio.warp.transform(crs, WGS84, east, north), axis=1)

    @cached_property
    def _perspective(self) -> _Perspective | None:
        """The homography through the control points, where it is a better map than GDAL's."""
        import rasterio.warp

        points = self.transform
        if not isinstance(points, list) or len(points) < 4:
            return None
        xy = np.array([(point.col, point.row) for point in points]) - 0.5  # GDAL counts from the corner
        lon, lat = rasterio.warp.transform(
            self.crs, WGS84, [point.x for point in points], [point.y for point in points]
        )
        # Degrees are no plane: meridians that converge would look like a tilt.
        plane = f"+proj=aeqd +lon_0={lon[0]:.2f} +lat_0={lat[0]:.2f} +datum=WGS84"
        metres = np.stack(rasterio.warp.transform(WGS84, plane, lon, lat), axis=1)
        homography = _fit_homography(xy, metres)
        if homography is None:
            return None
        error_px = np.abs(transform(np.linalg.inv(homography), metres) - xy).max()
        is_better = len(points) < FEWEST_FOR_A_POLYNOMIAL or error_px < FLAT_GROUND_PX
        return _Perspective(homography, plane) if is_better else None

    def gsd(self) -> float | None:
        """Measure it on the ground, since a projection's units may be degrees, feet or stretched."""
        lonlat = self.lonlat(np.array(self.size) / 2 + np.array([[0, 0], [1, 0], [0, 1]]))
        gsd = math.sqrt(abs(np.linalg.det(local_metres(lonlat[1:], lonlat[0]))))
        return float(f"{gsd:.4g}") if 0 < gsd < math.inf else None
