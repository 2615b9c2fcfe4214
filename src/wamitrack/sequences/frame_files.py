"""Footage stored as one image file a frame."""

import re
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.errors import InputError
from wamitrack.geometry import Window

IMAGE_SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".ppm", ".tif", ".tiff", ".jp2", ".webp"}
)


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")


def natural_order(paths: Iterable[Path]) -> list[Path]:
    """Sort so that `2.png` comes before `10.png`, whatever the letter case."""

    def key(path: Path) -> list[int | str]:
        return [
            int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d+)", str(path).casefold()))
        ]

    return sorted(paths, key=key)


def read_image(path: Path) -> Array:
    """Return an image in its own depth, grey or BGR as it was stored."""
    try:
        # Decoded from bytes: `imread` pads a truncated JPEG with grey, where `imdecode` fails.
        image = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error
    except cv2.error:
        image = None
    if image is None:
        raise InputError(f"{path}: not a readable image (damaged, cut short, or over 2^30 pixels)")
    return image


class FrameFiles:
    fps: float | None = None

    def __init__(self, paths: Iterable[Path]) -> None:
        self.files = natural_order(paths)

    def __len__(self) -> int:
        return len(self.files)

    def name(self, index: int) -> str:
        return str(self.files[index])

    def read(self, index: int, window: Window | None) -> Array:
        image = read_image(self.files[index])
        return window.cut(image).copy() if window else image
