"""Footage with results drawn on it, as a video file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.atomic import whole_file
from wamitrack.following.crops import as_picture
from wamitrack.following.pursuit import Followed

VIDEO_SUFFIXES = (".mp4", ".mkv", ".mov")
# Okabe-Ito sky blue and vermilion, in BGR.
HELD, LOST = (233, 180, 86), (0, 94, 213)
# Most players stop at 4K.
LONGEST_SIDE_PX = 3840


def draw_followed(image: Array, targets: list[Followed]) -> Array:
    """Return a BGR copy of a frame with each target's box, number and state."""
    image = as_picture(image)
    picture = image.copy() if image.shape[2:] == (3,) else cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
    weight = max(round(max(picture.shape) / 700), 1)
    for number, target in enumerate(targets, 1):
        left, top, width, height = np.rint(target.box).astype(int).tolist()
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


@contextmanager
def video_writer(path: Path, fps: float) -> Iterator[Callable[[Array], None]]:
    """Yield a function that adds a BGR frame to an H.264 video, at the first frame's size."""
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
