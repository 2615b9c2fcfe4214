"""Between one frame's pixels and the ground plane, in metres, on which vehicles are tracked."""

from dataclasses import dataclass

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.results.ground import FramePose
from wamitrack.geometry.pixels import Window
from wamitrack.tracking.config import TrackerConfig
from wamitrack.tracking.views import LocalViews

# The plane ends where a pixel covers ground this many times as long as it is wide: about 7° under the
# horizon. From there on, a degree of error in the camera's tilt puts a speed out by a quarter or more.
MAX_FORESHORTENING = 8.0
# Detections beyond that are still tracked, in the frame's pixels times the scale. They are laid this many
# metres to one side, further than any flight, so that they meet nothing that is on the plane.
OFF_PLANE_METRES = 1e8


@dataclass(frozen=True)
class Projection:
    gsd: float
    pose: FramePose | None
    """None for a still camera that looks straight down."""
    searched: Window | None

    @property
    def registered(self) -> bool:
        return self.pose is None or self.pose.registered

    def to_metres(self, xy: Array, config: TrackerConfig) -> tuple[Array, Array]:
        """Return the detections' positions, and the variance of each on either axis."""
        of_vehicle = config.measurement_noise_metres**2
        of_pixel = (config.measurement_noise_px * self.gsd) ** 2
        if self.pose is None:
            return xy * self.gsd, np.full(len(xy), of_vehicle + of_pixel)
        plane, _, mean_square, foreshortening = _stretched(self.pose.to_plane, xy)
        # A vehicle stands up from the ground, so an oblique view stretches the error within it too.
        position = plane * self.gsd
        noise = of_vehicle * (1 + foreshortening**2) / 2 + of_pixel * mean_square
        if len(beyond := (~(foreshortening < MAX_FORESHORTENING)).nonzero()[0]):
            position[beyond] = xy[beyond] * self.gsd + OFF_PLANE_METRES
            noise[beyond] = of_vehicle + of_pixel
        return position, noise

    def views(self, xy: Array) -> LocalViews:
        """Beyond the plane's end, the camera is taken to look straight down."""
        flat = np.tile(self.gsd * np.eye(2), (len(xy), 1, 1))
        if self.pose is None:
            return LocalViews(flat, np.ones(len(xy)), np.zeros(2))
        _, jacobian, _, foreshortening = _stretched(self.pose.to_plane, xy)
        on_plane, up = foreshortening < MAX_FORESHORTENING, self.pose.to_plane[2, :2]
        jacobian = np.where(on_plane[:, None, None], self.gsd * jacobian, flat)
        return LocalViews(jacobian, np.where(on_plane, foreshortening, 1), up / (np.hypot(*up) or 1))

    def to_pixels(self, position: Array) -> Array:
        """Return NaN for a position that is behind the camera."""
        if self.pose is None:
            return position / self.gsd
        xy, _ = _mapped(cv2.invert(self.pose.to_plane)[1], position / self.gsd)
        if len(beyond := (~is_on_plane(position)).nonzero()[0]):
            xy[beyond] = (position[beyond] - OFF_PLANE_METRES) / self.gsd
        return xy

    def to_ground(self, xy: Array) -> Array:
        """Return the same places in the first frame's pixels; NaN for those behind its camera."""
        return xy.copy() if self.pose is None else _mapped(self.pose.to_ground, xy)[0]

    def shows(self, xy: Array) -> Array:
        """Return which of the pixels were searched for vehicles."""
        return self.searched.contains(xy) if self.searched else np.asarray(~np.isnan(xy[:, 0]))

    def up_heading(self) -> float:
        """Return the heading on the plane of up, at the middle of the segment's first frame; or of north."""
        if self.pose is None or self.pose.on_map:
            return 0.0
        homography = np.linalg.inv(self.pose.plane_to_ground)
        window = self.searched or Window(0, 0, 1, 1)
        middle = window.left + (window.width - 1) / 2, window.top + (window.height - 1) / 2, 1
        *place, depth = homography @ middle
        # Rightwards is measured: in a tilted frame upright lines converge and level ones do not.
        rightwards = homography[:2, 0] * depth - homography[2, 0] * np.array(place)
        rightwards *= np.copysign(1, depth * cv2.determinant(homography))
        return float(headings(rightwards[None])[0]) - 90


def is_on_plane(position: Array) -> Array:
    return np.asarray(position[:, 0] < OFF_PLANE_METRES / 2)


def headings(vectors: Array) -> Array:
    """Return degrees clockwise from up, where y points down."""
    return np.asarray(np.degrees(np.arctan2(vectors[:, 0], -vectors[:, 1])))


def _stretched(homography: Array, xy: Array) -> tuple[Array, Array, Array, Array]:
    """Return the points on the plane, and the Jacobian at each.

    Its singular values are a pixel's length and width there: also return their mean square, and their ratio.
    """
    plane, depth = _mapped(homography, xy)
    jacobian = (homography[:2, :2] - plane[:, :, None] * homography[2, :2]) / depth[:, None, None]
    mean_square = np.einsum("nij,nij->n", jacobian, jacobian) / 2
    area = cv2.determinant(homography) / depth**3
    return plane, jacobian, mean_square, np.exp(np.arccosh(np.maximum(mean_square / area, 1)))


def _mapped(homography: Array, xy: Array) -> tuple[Array, Array]:
    """Return the points through a homography, and their third coordinates; NaN beyond its horizon."""
    mapped = xy @ homography[:, :2].T + homography[:, 2]
    depth = mapped[:, 2]
    # Beyond the horizon the picture is mirrored, whichever sign the matrix was given.
    depth[depth * cv2.determinant(homography) <= 0] = np.nan
    return mapped[:, :2] / depth[:, None], depth
