"""The crops that the tracker sees, in training and in use."""

from dataclasses import dataclass

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.errors import InputError
from wamitrack.geometry.boxes import centres
from wamitrack.preprocessing.frames import stretched

# Shrinking by more than this with a bilinear kernel would skip pixels.
STRONGEST_PLAIN_SHRINK = 0.55


@dataclass(frozen=True)
class CropSpec:
    """A template holds its target with as much again around it; a search field is at the same scale."""

    template: int
    search: int
    stretch: bool
    """Scale the axes apart, so that every target is a square. Otherwise use SiamFC's context."""
    templates_only: bool = False

    @property
    def target_px(self) -> float:
        return (self.template - 1) / 2

    @property
    def near(self) -> int:
        """The side of a field for a target that moves little: halfway from a template's to a full one's."""
        return self.template + (self.search - self.template) // 32 * 16

    def zoom(self, box: Array) -> Array:
        """Return crop pixels for each image pixel, across and down."""
        size = box[2:]
        if not self.stretch:
            size = np.full(2, np.sqrt((size + size.mean()).prod()) / 2)
        return np.asarray(self.target_px / size)

    def cut(self, image: Array, box: Array, side: int, warp: Array | None = None) -> Array:
        """Return a (side, side, 3) crop of a uint8 image, centred on a box.

        With a (2, 2) `warp`, the box is in the image as that linear map would leave it.
        """
        zoom = self.zoom(box)
        fine = 2 if zoom.min() < STRONGEST_PLAIN_SHRINK else 1
        (x, y), (across, down) = centres(box) - 0.5, 1 / (zoom * fine)
        middle = (side * fine - 1) / 2
        matrix = np.array([[across, 0, x - across * middle], [0, down, y - down * middle]])
        if warp is not None:
            edges = np.array([[0, 0, 0.5], [0, 0, 0.5]])
            matrix = np.linalg.solve(warp, matrix + edges) - edges
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        crop = cv2.warpAffine(image, matrix, (side * fine,) * 2, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        if fine > 1:
            crop = cv2.resize(crop, (side, side), interpolation=cv2.INTER_AREA)
        return as_bgr(crop)

    def locate(self, target: Array, box: Array) -> Array:
        """Return a target's offset from the middle of `box`'s crop, and its size, in crop pixels."""
        zoom = self.zoom(box)
        return np.concatenate([(centres(target) - centres(box)) * zoom, target[2:] * zoom])


def as_bgr(picture: Array) -> Array:
    return picture if picture.shape[2:] == (3,) else cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR)


def as_picture(image: Array) -> Array:
    """Return a frame as the tracker takes it: uint8, grey or BGR."""
    shape = image.shape if isinstance(image, np.ndarray) else None
    if not shape or len(shape) < 2 or 0 in shape or shape[2:] not in ((), (1,), (3,), (4,)):
        raise InputError(f"an image must be a grey or BGR array, but is {shape or type(image).__name__}")
    if image.dtype != np.uint8:
        image = stretched(image)
    return cv2.cvtColor(image, cv2.COLOR_BGRA2BGR) if image.shape[2:] == (4,) else image
