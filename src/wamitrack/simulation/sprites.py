"""Small pictures drawn onto the canvas at any angle and any fraction of a pixel."""

import math

import cv2
import numpy as np

from wamitrack.arrays import Array


class Sprite:
    """Brightness and opacity in canvas pixels. The front of the thing points along +x."""

    def __init__(self, paint: Array, opacity: Array) -> None:
        self.layers = cv2.merge([paint * opacity, opacity])
        self.opacity = opacity

    def draw(self, canvas: Array, xy: Array, heading: float = 0.0, cover: Array | None = None) -> None:
        """Paint the sprite centred on `xy`, and add its opacity to `cover`."""
        if placed := place(self.layers, canvas, xy, heading):
            where, layers = placed
            patch, opacity = canvas[where], layers[..., 1]
            patch += layers[..., 0] - patch * opacity
            if cover is not None:
                cover[where] += opacity

    def shade(self, canvas: Array, xy: Array, heading: float, light: float) -> None:
        """Darken the canvas under the sprite's outline to `light` times its brightness."""
        if placed := place(self.opacity, canvas, xy, heading):
            where, opacity = placed
            canvas[where] *= 1 - (1 - light) * opacity


def add_glow(canvas: Array, glow: Array, xy: Array, heading: float) -> None:
    """Add a picture of light, centred on `xy`."""
    if placed := place(glow, canvas, xy, heading):
        where, light = placed
        canvas[where] += light


def blob(width_px: float, length_px: float, brightness: float) -> Sprite:
    """Return a soft ellipse, for things too small to have a shape."""
    across, along = (np.linspace(-1.6, 1.6, 2 * math.ceil(0.8 * side) + 1) for side in (width_px, length_px))
    opacity = np.exp(-1.2 * (across[:, None] ** 2 + along**2) ** 1.5) * min(width_px * length_px, 1)
    return Sprite(np.full(opacity.shape, brightness, np.float32), opacity.astype(np.float32))


def place(image: Array, canvas: Array, xy: Array, heading: float) -> tuple[tuple[slice, slice], Array] | None:
    """Turn and shift an image; return the part of the canvas that it covers, and its pixels there."""
    x, y = xy.tolist()
    cos, sin = math.cos(heading), math.sin(heading)
    half_x, half_y = (image.shape[1] - 1) / 2, (image.shape[0] - 1) / 2
    reach_x = abs(cos) * half_x + abs(sin) * half_y + 1
    reach_y = abs(sin) * half_x + abs(cos) * half_y + 1
    left = max(int(x - reach_x), 0)
    right = min(int(x + reach_x) + 2, canvas.shape[1])
    top = max(int(y - reach_y), 0)
    bottom = min(int(y + reach_y) + 2, canvas.shape[0])
    if left >= right or top >= bottom:
        return None
    matrix = np.array(
        [
            [cos, -sin, x - left - cos * half_x + sin * half_y],
            [sin, cos, y - top - sin * half_x - cos * half_y],
        ]
    )
    return np.s_[top:bottom, left:right], cv2.warpAffine(image, matrix, (right - left, bottom - top))
