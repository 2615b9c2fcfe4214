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


def to_azimuthal(lonlat: Array, origin: Array) -> Array:
    """As `local_metres`, but exact: on the azimuthal equidistant map of the ellipsoid around `origin`."""
    return _reprojected(lonlat, WGS84, _azimuthal(origin))


def from_azimuthal(metres: Array, origin: Array) -> Array:
    """Undo `to_azimuthal`. NaN stays NaN."""
    return _reprojected(metres, _azimuthal(origin), WGS84)


def _azimuthal(origin: Array) -> str:
    return f"+proj=aeqd +lon_0={origin[0]:.10f} +lat_0={origin[1]:.10f} +datum=WGS84"


def _reprojected(xy: Array, source: Any, target: Any) -> Array:
    import rasterio.warp

    known, mapped = np.isfinite(xy).all(axis=1), np.full((len(xy), 2), np.nan)
    if known.any():
        mapped[known] = np.transpose(rasterio.warp.transform(source, target, *xy[known].T))
    return mapped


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
    """From pixels to metres east and north of `origin`."""
    origin: Array


@dataclass(frozen=True)
class Georeference:
    transform: Any
    """rasterio's affine transform, or its list of ground control points."""
    crs: Any
    size: tuple[int, int]

    def lonlat(self, xy: Array) -> Array:
        """Return the WGS 84 longitude and latitude of (n, 2) points."""
        import rasterio.transform

        if not len(xy):
            return np.empty((0, 2))
        if self._perspective:
            return from_azimuthal(transform(self._perspective.homography, xy), self._perspective.origin)
        places = rasterio.transform.xy(self.transform, xy[:, 1], xy[:, 0], offset="center")
        return _reprojected(np.transpose(places), self.crs, WGS84)

    @cached_property
    def _perspective(self) -> _Perspective | None:
        """The homography through the control points, where it is a better map than GDAL's."""
        points = self.transform
        if not isinstance(points, list) or len(points) < 4:
            return None
        xy = np.array([(point.col, point.row) for point in points]) - 0.5  # GDAL counts from the corner
        lonlat = _reprojected(np.array([(point.x, point.y) for point in points]), self.crs, WGS84)
        # Degrees are no plane: meridians that converge would look like a tilt.
        origin = lonlat[0].round(2)  # so that neighbouring frames share one projection
        metres = to_azimuthal(lonlat, origin)
        homography = _fit_homography(xy, metres)
        if homography is None:
            return None
        error_px = np.abs(transform(np.linalg.inv(homography), metres) - xy).max()
        is_better = len(points) < FEWEST_FOR_A_POLYNOMIAL or error_px < FLAT_GROUND_PX
        return _Perspective(homography, origin) if is_better else None

    def gsd(self) -> float | None:
        """Measure it on the ground, since a projection's units may be degrees, feet or stretched."""
        lonlat = self.lonlat(np.array(self.size) / 2 + np.array([[0, 0], [1, 0], [0, 1]]))
        gsd = math.sqrt(abs(np.linalg.det(local_metres(lonlat[1:], lonlat[0]))))
        return float(f"{gsd:.4g}") if 0 < gsd < math.inf else None
