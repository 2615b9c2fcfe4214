"""One frame with its vehicles drawn: outlines, and for tracks also trails and labels."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.resolution import Resolution
from wamitrack.data.results.detections import FrameResults
from wamitrack.data.results.ground import FramePose
from wamitrack.data.results.tracks import Tracks
from wamitrack.data.vehicles import car_length_px
from wamitrack.geometry.oriented_boxes import corners
from wamitrack.geometry.pixels import scaling, transform, translation
from wamitrack.io.video_writer import LONGEST_SIDE_PX
from wamitrack.preprocessing.crops import as_bgr
from wamitrack.preprocessing.frames import stretched
from wamitrack.report.captions import Captions

# Okabe-Ito sky blue, in BGR: a detection that moves, or a target that is held.
HELD = (233, 180, 86)
# Yellow: a vehicle that stands.
WAITING = (66, 228, 240)
# Moving tracks take these in turn, so that a label is known by its colour. Black text reads on each.
TRACK_COLOURS = (HELD, (40, 165, 255), (150, 220, 70), (215, 160, 250), (245, 240, 160), (130, 130, 255))
# In a smaller picture, labels would hide the traffic.
SHORTEST_SIDE_PX = 1280
# Frames are enlarged until a car is this long, as far as `MOST_ENLARGED_SIDE_PX`.
LEAST_CAR_PX = 10
MOST_ENLARGED_SIDE_PX = 2048
# Lines are this share of the picture's longer side wide, but at most this share of a car's length.
LINE_SHARE = 1 / 640
LINE_SHARE_OF_CAR = 1 / 6
# Digits are this share of the picture's longer side high, so that they read alike on any screen.
DIGIT_SHARE = 1 / 135
# But they are at most this many cars' lengths: whoever can see a city's cars has zoomed in.
MOST_DIGIT_CARS = 2
# Smaller ones do not survive compression.
LEAST_DIGIT_PX = 10
# A vehicle of unknown size gets a ring this share of a car's length across, which stays in its lane.
RING_SHARE = 0.6
# But a car of under this many pixels, which such a ring would hide, gets one around its whole length.
LEAST_RING_PX = 16
# OpenCV takes positions in fixed point, with this many bits after the point.
FRACTION_BITS = 4
SPEED_TEXTS = {
    "kmh": "{:.0f} km/h",
    "m_per_frame": "{:.1f} m/frame",
    "px_per_s": "{:.0f} px/s",
    "px_per_frame": "{:.1f} px/frame",
}

_RING = np.exp(1j * np.linspace(0, 2 * np.pi, 24, endpoint=False)).view(float).reshape(-1, 2)


@dataclass(frozen=True)
class Scene:
    """What is drawn on one frame, in its own pixels."""

    vehicles: FrameResults
    pose: FramePose
    trails: Array | None = None

    @property
    def frame(self) -> int:
        return self.pose.frame


class VehicleOverlay:
    """Draws the frames of a video in order."""

    def __init__(self, resolution: Resolution) -> None:
        self._car_px = car_length_px(resolution.gsd)
        self._speed_text = SPEED_TEXTS[resolution.speed_unit]
        self._captions = Captions()

    def draw(self, image: Array, origin: tuple[int, int], scene: Scene) -> Array:
        """Return a BGR picture of an image that begins at `origin` in its frame."""
        vehicles, zoom = scene.vehicles, self._zoom(max(image.shape))
        picture = _picture(image, zoom)
        to_picture = scaling(zoom) @ translation(-origin[0], -origin[1])
        centres = transform(to_picture, vehicles.xy)
        weight = max(round(min(LINE_SHARE * max(picture.shape), LINE_SHARE_OF_CAR * self._car_px * zoom)), 1)
        # An outline stands clear of its vehicle, which may be only a few pixels wide.
        sizes = vehicles.sizes * (zoom, zoom, 1) + (2 * weight + 2, 2 * weight + 2, 0)
        cars = self._car_lengths(scene) * zoom
        rings = np.maximum(RING_SHARE * cars, np.minimum(cars, LEAST_RING_PX)) + 2 * weight + 2
        radii = np.where(np.isnan(sizes[:, 0]), rings, sizes[:, 0]) / 2
        outlines = [
            centre + radius * _RING if np.isnan(box).any() else box
            for centre, radius, box in zip(centres, radii, corners(centres, sizes), strict=True)
        ]
        ids = vehicles.ids.tolist() if isinstance(vehicles, Tracks) else [0] * len(centres)
        colours = [
            TRACK_COLOURS[number % len(TRACK_COLOURS)] if moving else WAITING
            for number, moving in zip(ids, vehicles.moving, strict=True)
        ]
        for row, colour in enumerate(colours):
            if scene.trails is not None:
                trail = transform(to_picture, scene.trails[row])
                _line(picture, _beyond(trail, centres[row], radii[row]), False, colour, weight)
            _line(picture, outlines[row], True, colour, weight)
        if isinstance(vehicles, Tracks):
            speeds = ["" if math.isnan(speed) else self._speed_text.format(speed) for speed in vehicles.speed]
            height = min(DIGIT_SHARE * max(picture.shape), MOST_DIGIT_CARS * self._car_px * zoom)
            self._captions.draw(picture, max(round(height), LEAST_DIGIT_PX), outlines, ids, speeds, colours)
        return picture

    def _zoom(self, longest: int) -> float:
        for_cars = min(math.ceil(LEAST_CAR_PX / self._car_px), MOST_ENLARGED_SIDE_PX // longest)
        return min(max(SHORTEST_SIDE_PX // longest, for_cars, 1), LONGEST_SIDE_PX / longest)

    def _car_lengths(self, scene: Scene) -> Array:
        """Return the pixels that a usual car spans at each vehicle's place, whatever the height and tilt."""
        xy, to_plane = scene.vehicles.xy, scene.pose.to_plane
        depth = np.abs(xy @ to_plane[2, :2] + to_plane[2, 2])
        return np.asarray(self._car_px * np.sqrt(depth**3 / abs(np.linalg.det(to_plane))))


def _picture(image: Array, zoom: float) -> Array:
    """Ordinary colour stays as it was filmed. Other footage is often too dark to see without a stretch."""
    shown = image if image.ndim == 3 and image.dtype == np.uint8 else stretched(image)
    kernel = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    return as_bgr(cv2.resize(shown, None, fx=zoom, fy=zoom, interpolation=kernel))


def _beyond(trail: Array, centre: Array, radius: float) -> Array:
    """Return the part of a trail that lies behind its vehicle, so that it does not cover it."""
    distance = np.hypot(*(trail - centre).T)
    if not (outside := (distance > radius) & (distance < LONGEST_SIDE_PX)).any():
        return trail[:0]
    first = outside.argmax()
    return np.vstack([centre + (trail[first] - centre) * radius / distance[first], trail[outside]])


def _line(picture: Array, points: Array, closed: bool, colour: tuple[int, int, int], weight: int) -> None:
    if len(points):
        fixed = np.rint(points * 2**FRACTION_BITS).astype(np.int32)
        cv2.polylines(picture, [fixed], closed, colour, weight, cv2.LINE_AA, FRACTION_BITS)
