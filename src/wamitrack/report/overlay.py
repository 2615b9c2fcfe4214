"""Footage with results drawn on it, as a video file."""

from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.results.detections import FrameResults
from wamitrack.data.results.followed import Followed, FollowedFrame
from wamitrack.data.sequences import Sequence
from wamitrack.data.vehicles import car_length_px
from wamitrack.geometry.pixels import scaling, transform
from wamitrack.io.journal import JobFolder
from wamitrack.io.video_writer import LONGEST_SIDE_PX
from wamitrack.preprocessing.crops import as_picture
from wamitrack.preprocessing.frames import stretched
from wamitrack.report.filming import film

# Okabe-Ito sky blue, in BGR: a vehicle that moves, or a target that is held.
HELD = (233, 180, 86)
# Vermilion: a target that is lost.
LOST = (0, 94, 213)
# Yellow: a vehicle that stands.
WAITING = (66, 228, 240)
# In a smaller frame, rings would hide the vehicles.
SHORTEST_SIDE_PX = 1280


def draw_followed(image: Array, targets: list[Followed]) -> Array:
    """Return a BGR copy of a frame with each target's box, number and state."""
    image = as_picture(image)
    picture = image.copy() if image.shape[2:] == (3,) else cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
    weight = max(round(max(picture.shape) / 700), 1)
    for number, target in enumerate(targets, 1):
        left, top, width, height = target.rect
        colour = LOST if target.lost else HELD
        cv2.rectangle(picture, (left - 1, top - 1), (left + width, top + height), colour, weight)
        label = f"{number} lost" if target.lost else str(number)
        cv2.putText(
            picture,
            label,
            (left, max(top - 3 * weight - 1, 12)),
            cv2.FONT_HERSHEY_SIMPLEX,
            0.3 + 0.15 * weight,
            colour,
            weight,
        )
    return picture


def film_vehicles(results: Iterable[FrameResults], sequence: Sequence, path: Path, folder: JobFolder) -> None:
    """Write the footage with a ring on each vehicle."""
    length_px = car_length_px(sequence.resolution.gsd)

    def draw(image: Array, origin: tuple[int, int], vehicles: FrameResults) -> Array:
        return _draw_rings(image, vehicles, origin, length_px)

    film(results, sequence, draw, path, folder)


def film_followed(
    results: Iterable[FollowedFrame], sequence: Sequence, path: Path, folder: JobFolder
) -> None:
    """Write the footage with a box on each target."""

    def draw(image: Array, origin: tuple[int, int], followed: FollowedFrame) -> Array:
        return draw_followed(image, [target.moved(-origin[0], -origin[1]) for target in followed.targets])

    film(results, sequence, draw, path, folder)


def _draw_rings(image: Array, vehicles: FrameResults, origin: tuple[int, int], length_px: float) -> Array:
    longest = max(image.shape)
    zoom = min(max(SHORTEST_SIDE_PX // longest, 1), LONGEST_SIDE_PX / longest)
    kernel = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    picture = cv2.resize(stretched(image), None, fx=zoom, fy=zoom, interpolation=kernel)
    picture = picture if picture.ndim == 3 else cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR)
    places = np.rint(transform(scaling(zoom), vehicles.xy - origin)).astype(int)
    radius = max(round(length_px * zoom), 4)
    ids = getattr(vehicles, "ids", None)
    for n, (x, y) in enumerate(places.tolist()):
        colour = HELD if vehicles.moving[n] else WAITING
        cv2.circle(picture, (x, y), radius, colour, 1, cv2.LINE_AA)
        if ids is not None and zoom >= 1:
            at = x + radius, y - radius
            cv2.putText(picture, str(ids[n]), at, cv2.FONT_HERSHEY_SIMPLEX, 0.4, colour, 1, cv2.LINE_AA)
    return picture
