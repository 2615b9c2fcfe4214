"""Footage with results drawn on it, as a video file."""

from collections.abc import Generator, Iterable
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.resolution import ASSUMED_FPS
from wamitrack.data.results.detections import FrameResults
from wamitrack.data.results.followed import Followed
from wamitrack.data.sequences import Sequence
from wamitrack.data.vehicles import car_length_px
from wamitrack.geometry.pixels import scaling, transform
from wamitrack.io.video_writer import LONGEST_SIDE_PX, video_writer
from wamitrack.preprocessing.crops import as_picture
from wamitrack.preprocessing.frames import stretched

# Okabe-Ito sky blue, vermilion and yellow, in BGR.
HELD, LOST, WAITING = (233, 180, 86), (0, 94, 213), (66, 228, 240)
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


F = TypeVar("F", bound=FrameResults)


def filmed(results: Iterable[F], sequence: Sequence, path: Path | None) -> Generator[F, None, None]:
    """Pass results on; given a path, also write the footage there with a ring on each vehicle."""
    if path is None:
        yield from results
        return
    footage = sequence.reopened()
    with video_writer(path, sequence.selected_fps or ASSUMED_FPS) as add_frame:
        for vehicles in results:
            image, origin = footage.read_area(vehicles.frame)
            add_frame(_draw_rings(image, vehicles, origin, car_length_px(footage.gsd)))
            yield vehicles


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
