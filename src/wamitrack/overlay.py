"""Footage with results drawn on it, as a video file."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.atomic import whole_file
from wamitrack.detection.results import FrameResults
from wamitrack.following.crops import as_picture
from wamitrack.following.results import Followed
from wamitrack.frames import stretched
from wamitrack.geometry import scaling, transform
from wamitrack.sequences import Sequence
from wamitrack.vehicles import ASSUMED_FPS, car_length_px

VIDEO_SUFFIXES = (".mp4", ".mkv", ".mov")
# Okabe-Ito sky blue, vermilion and yellow, in BGR.
HELD, LOST, WAITING = (233, 180, 86), (0, 94, 213), (66, 228, 240)
# Most players stop at 4K; and in a small frame, rings would hide the vehicles.
LONGEST_SIDE_PX, SHORTEST_SIDE_PX = 3840, 1280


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


@contextmanager
def video_writer(path: Path, fps: float) -> Iterator[Callable[[Array], None]]:
    """Yield a function that adds a BGR frame to an H.264 video, at the first frame's size."""
    import av  # slow, and most commands write no video

    with whole_file(path) as draft, av.open(str(draft), "w") as container:
        stream = container.add_stream(
            "libx264", Fraction(fps).limit_denominator(1001), options={"preset": "veryfast", "crf": "20"}
        )

        def add(image: Array) -> None:
            if not stream.codec_context.is_open:
                shrink = min(LONGEST_SIDE_PX / max(image.shape), 1)
                # Its colour is stored at half size, so the sides must be even.
                stream.height, stream.width = (
                    max(int(side * shrink) // 2 * 2, 2) for side in image.shape[:2]
                )
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")))

        yield add
        container.mux(stream.encode())
