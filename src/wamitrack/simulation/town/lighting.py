"""Sunlight, shadows and perspective, all worked out from the canvas's heights."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.pixels import translation
from wamitrack.simulation.town.buildings import STOREY_METRES
from wamitrack.simulation.town.canvas import MAST_METRES, Canvas, Plot, bgr

# The light of the sky, and what the sun adds to it on level ground. BGR: shadows are blue.
SKYLIGHT = np.array([0.53, 0.47, 0.42], np.float32)
SUNLIGHT = np.array([0.47, 0.55, 0.61], np.float32)
# The air's own brightness, which keeps the darkest shadow from black.
HAZE = np.array([15, 12, 10], np.float32)
# What has no walls, such as a tree's crown, is so deep.
CROWN_METRES = 2.0
# Rays from the camera are followed down in steps of this height.
RAY_STEP_METRES = 0.4
MAST_GREY = 175
WINDOW = bgr("#4a5560")
WINDOW_SPACING_METRES = 2.4


@dataclass(frozen=True)
class Scenery:
    """The town as the camera sees it, without its vehicles."""

    image: Array
    sunlit: Array
    """From 0 to 1: how much of the sun reaches the ground."""
    visible: Array
    """From 0 to 1: how much of the ground is not behind a roof or a tree."""


def light_town(town: Plot, shadow: Array, altitude: float) -> Scenery:
    """`shadow` is that of a pole one metre high, in metres. The camera is over the canvas's middle."""
    canvas = town.canvas
    heights, metre = canvas.heights, canvas.px_per_metre
    shadow_top = _shadow_top(heights, shadow, metre)
    around = _blurred(heights, 2.5 * metre)
    masts: Array = canvas.masts * np.float32(1 / 255)
    mast_shadows = cv2.warpAffine(masts, translation(*shadow * MAST_METRES * metre)[:2], canvas.size)
    sunlit = _blurred((shadow_top < 0.15) * (1 - mast_shadows), 0.25 * metre)
    ground = _lit(canvas.ground, 1 - np.minimum(around * 0.045, 0.3), sunlit)
    facing = _facing_sun(heights, shadow, metre) * np.clip(1 - (shadow_top - heights - 0.1) * 4, 0, 1)
    tops = _lit(canvas.tops, 1 - np.clip((around - heights) * 0.15, 0, 0.3), facing)

    hit = _first_hits(canvas, altitude)
    x, y = _under_rays(hit, altitude)
    image = np.where(hit[..., None] > 0, cv2.remap(tops, x, y, cv2.INTER_NEAREST), ground)
    on_wall = (hit > 0) & (cv2.remap(heights, x, y, cv2.INTER_NEAREST) > hit + 2 * RAY_STEP_METRES)
    on_wall &= cv2.remap(canvas.walls[..., 0], x, y, cv2.INTER_NEAREST) > 0
    image[on_wall] = _walls(town, x[on_wall], y[on_wall], hit[on_wall], shadow)
    masts = cv2.warpAffine(masts, leaning(canvas.size, MAST_METRES, altitude)[:2], canvas.size)
    masts *= hit < MAST_METRES
    image = cv2.blendLinear(np.full_like(image, MAST_GREY), image, masts, 1 - masts)
    image, visible = cv2.add(image, (*HAZE.tolist(), 0)), (hit == 0) * (1 - masts)
    return Scenery(cv2.GaussianBlur(image, (3, 3), 0.6), sunlit, cv2.GaussianBlur(visible, (3, 3), 0.6))


def leaning(size: tuple[int, int], height: float, altitude: float) -> Array:
    """Return the homography from where things at a height are on the canvas to where they are seen."""
    middle, zoom = (np.array(size) - 1) / 2, altitude / (altitude - height)
    return translation(*middle) @ np.diag([zoom, zoom, 1]) @ translation(*-middle)


def _blurred(layer: Array, side_px: float) -> Array:
    side = 2 * round(side_px / 2) + 1
    return cv2.blur(layer, (side, side))


def _lit(colours: Array, sky: Array, sun: Array) -> Array:
    light = cv2.transform(cv2.merge([sky, sun]), np.c_[SKYLIGHT, SUNLIGHT])
    return cv2.multiply(colours, light, dtype=cv2.CV_8U)


def _shadow_top(heights: Array, shadow: Array, px_per_metre: float) -> Array:
    """Return the height up to which each pixel is in shadow. Each round doubles the shadows' reach."""
    top, drop = heights, 1 / (math.hypot(*shadow) * px_per_metre)
    while drop < heights.max():
        shift = translation(*shadow * drop * px_per_metre)[:2]
        top = np.maximum(top, cv2.warpAffine(top, shift, top.shape[::-1], flags=cv2.INTER_NEAREST) - drop)
        drop *= 2
    return top


def _facing_sun(heights: Array, shadow: Array, px_per_metre: float) -> Array:
    """Return the sunlight on each slope, over that on level ground."""
    x, y = (cv2.Sobel(heights, cv2.CV_32F, *axis, scale=px_per_metre / 8) for axis in ((1, 0), (0, 1)))
    x, y = x.clip(-1.5, 1.5), y.clip(-1.5, 1.5)  # an edge is no slope
    return np.maximum(1 + x * float(shadow[0]) + y * float(shadow[1]), 0) / np.sqrt(1 + x * x + y * y)


def _first_hits(canvas: Canvas, altitude: float) -> Array:
    """Return the height at which each pixel's ray first meets something, or 0 if that is the ground."""
    # In whole steps, which are quick to compare.
    steps = np.ceil(canvas.heights / RAY_STEP_METRES).astype(np.uint8)
    has_walls = canvas.walls[..., 0] > 0
    lowest = np.where(has_walls, 0, cv2.subtract(steps, np.full_like(steps, CROWN_METRES / RAY_STEP_METRES)))
    first: Array = np.zeros_like(steps)
    for step in range(1, steps.max() + 1):
        solid = ((steps >= step) & (lowest < step)).view(np.uint8) * np.uint8(step)
        zoom = leaning(canvas.size, step * RAY_STEP_METRES, altitude)[:2]
        first = cv2.max(first, cv2.warpAffine(solid, zoom, canvas.size, flags=cv2.INTER_NEAREST))
    return first * np.float32(RAY_STEP_METRES)


def _under_rays(hit: Array, altitude: float) -> tuple[Array, Array]:
    """Return the canvas's column and row under each pixel's ray, where that is at the height `hit`."""
    rows, columns = (np.arange(side, dtype=np.float32) for side in hit.shape)
    share = hit / altitude
    return columns + (columns.mean() - columns) * share, rows[:, None] + (rows.mean() - rows[:, None]) * share


def _walls(town: Plot, x: Array, y: Array, height: Array, shadow: Array) -> Array:
    """Return the colours of some points on walls, which have rows of windows."""
    canvas, columns, rows = town.canvas, x.round().astype(int), y.round().astype(int)
    # Every wall runs along one of the town's axes, so the sum of the two measures along any.
    along = np.linalg.inv(town.to_canvas)[:2].sum(axis=0) @ np.stack([x, y, np.ones_like(x)])
    is_window = (along % WINDOW_SPACING_METRES < 1.1) & (np.abs(height % STOREY_METRES - 1.7) < 0.65)
    colours = np.where(is_window[:, None], WINDOW, canvas.walls[rows, columns])
    smooth = _blurred(canvas.heights, 0.6 * canvas.px_per_metre)
    inwards = np.stack([cv2.Sobel(smooth, cv2.CV_32F, *axis)[rows, columns] for axis in ((1, 0), (0, 1))], 1)
    sun = np.maximum(inwards @ shadow / (np.hypot(*inwards.T) + 1e-6), 0)
    return np.minimum(colours * (SKYLIGHT + sun[:, None] * SUNLIGHT), 255)
