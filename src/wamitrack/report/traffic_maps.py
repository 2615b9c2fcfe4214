"""Maps of where the traffic is and how fast it goes, as pictures to lay over a segment's plane."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from matplotlib import colormaps

from wamitrack.arrays import Array
from wamitrack.geometry.pixels import transform, translation
from wamitrack.preprocessing.warping import UNIT_SQUARE
from wamitrack.report.frame_tiles import save_picture
from wamitrack.report.shown_frames import ShownFrame

MAPS_FOLDER = "maps"
# Under a lane's width, so that lanes show apart.
CELL_METRES = 2.0
# Cells a side. A larger map gets larger cells, which bounds its memory.
MOST_CELLS = 2048
# Each row is spread over a Gaussian of so many cells, which is about half a car.
BLUR_CELLS = 1.2
# Empty cells around the rows, to hold that blur.
MARGIN_CELLS = 4
# A cell with this share of a row is fully coloured. One row alone leaves 0.11 in its own.
OPAQUE_ROWS = 0.08
# So that one queue or one stray does not take up the whole colour scale.
TOP_PERCENTILE = 99
# Matplotlib's colour maps, and the part of each that is bright enough to show on dimmed footage.
PALETTES = {"density": ("plasma", 0.45, 1.0), "speed": ("RdYlBu", 0.12, 0.82)}
# A map is halved until it has no more cells a side than this, which fit a phone's screen.
COARSEST_CELLS = 128


@dataclass(frozen=True)
class TrafficMap:
    files: list[str]
    """Each has cells twice as wide as the one before, so that a far view does not lose thin roads."""
    origin: list[float]
    """Their top-left corner, on the plane."""
    cell: float
    """The width of the first one's cells, on the plane."""
    top: float
    """The value at the far end of the colour scale."""
    colours: list[str]


def write_maps(
    xy: Array, speed: Array | None, frames: list[ShownFrame], gsd: float, is_flat: bool, folder: Path
) -> dict[str, TrafficMap]:
    """Map one segment, given its frames and its rows' places on the plane.

    Density is the mean number of vehicles around a cell while it was in view, per million square pixels.
    Unless the plane `is_flat`, it is the first frame's pixels, and each frame has a scale of its own on it.
    """
    pixel_areas = np.array([1 if is_flat else frame.pixel_area for frame in frames])
    usual_pixel = float(np.sqrt(np.median(pixel_areas)))
    cell = max(CELL_METRES / gsd * usual_pixel, float(np.ptp(xy, axis=0).max()) / MOST_CELLS)
    low = xy.min(axis=0) - MARGIN_CELLS * cell
    columns, rows = ((xy - low) // cell).astype(int).T
    shape = (rows.max() + MARGIN_CELLS + 1, columns.max() + MARGIN_CELLS + 1)

    def summed(weights: Array | None) -> Array:
        sums = np.bincount(rows * shape[1] + columns, weights, shape[0] * shape[1]).reshape(shape)
        return cv2.GaussianBlur(sums.astype(np.float32), (0, 0), BLUR_CELLS)

    cell_to_plane = translation(*(low + cell / 2)) @ np.diag([cell, cell, 1])
    cell_areas = cell**2 / pixel_areas
    count = summed(None)
    # The blur carries rows past the edge of the view, where they keep the time that their own cell was seen.
    reach = np.ones((2 * MARGIN_CELLS + 1,) * 2, np.uint8)
    watched = cv2.dilate(_summed_in_view(frames, cell_areas, cell_to_plane, shape), reach).clip(
        cell_areas.min()
    )
    layers = {"density": (count / watched * 1e6, count)}
    if speed is not None and (known := np.isfinite(speed)).any():
        count = summed(known)
        layers["speed"] = summed(np.where(known, speed, 0)) / np.maximum(count, 1e-9), count
    (folder / MAPS_FOLDER).mkdir(exist_ok=True)
    maps = {}
    for name, (values, count) in layers.items():
        shown = count > OPAQUE_ROWS / 2
        # Ground that was only glimpsed is either empty or packed, so it has little say in the scale.
        top = np.percentile(values[shown], TOP_PERCENTILE, method="inverted_cdf", weights=watched[shown]) or 1
        files = []
        for level, (shares, opacity) in enumerate(_pyramid(values / top, (count / OPAQUE_ROWS).clip(0, 1))):
            files.append(f"{MAPS_FOLDER}/{name}-{frames[0].pose.segment}-{level}.png")
            picture = _coloured(name, shares, opacity)
            save_picture(cv2.cvtColor(picture, cv2.COLOR_RGBA2BGRA), folder / files[-1])
        ramp = ["#{:02x}{:02x}{:02x}".format(*step) for step in _coloured(name, np.linspace(0, 1, 9), 1)]
        maps[name] = TrafficMap(files, low.tolist(), cell, float(top), ramp)
    return maps


def _coloured(name: str, shares: Array, opacity: Array | float) -> Array:
    palette, start, end = PALETTES[name]
    return np.asarray(colormaps[palette](start + (end - start) * shares.clip(0, 1), opacity, bytes=True))


def _pyramid(values: Array, opacity: Array) -> Iterator[tuple[Array, Array]]:
    """A coarser cell is as opaque as any in it, and has the mean value of those with traffic."""
    yield values, opacity
    while max(values.shape) > COARSEST_CELLS:
        weighted, weights = _in_fours(values * opacity), _in_fours(opacity)
        values = weighted.sum(axis=(1, 3)) / np.maximum(weights.sum(axis=(1, 3)), 1e-9)
        opacity = weights.max(axis=(1, 3))
        yield values, opacity


def _in_fours(cells: Array) -> Array:
    even = np.pad(cells, [(0, side % 2) for side in cells.shape])
    return even.reshape(len(even) // 2, 2, -1, 2)


def _summed_in_view(
    frames: list[ShownFrame], values: Array, cell_to_plane: Array, shape: tuple[int, int]
) -> Array:
    """Add each frame's value to the cells that it shows: a camera that travels sees each in few frames."""
    sums = np.zeros(shape, np.float32)
    for frame, value in zip(frames, values.astype(np.float32), strict=True):
        window = frame.tiles.window
        to_plane = frame.pose.to_plane @ translation(window.left - 0.5, window.top - 0.5)
        # From a square of side 1, which stands for the window.
        to_cells = np.linalg.inv(cell_to_plane) @ to_plane @ np.diag([window.width, window.height, 1])
        size = np.array(shape[::-1])
        low, high = np.zeros(2, int), size
        if (UNIT_SQUARE @ to_cells[2, :2] + to_cells[2, 2] > 0).all():  # the horizon is not in view
            reach = transform(to_cells, UNIT_SQUARE)
            low, high = (np.ceil(end).clip(0, size).astype(int) for end in (reach.min(0), reach.max(0)))
        rows, columns = (side.astype(np.float32) for side in np.ogrid[low[1] : high[1], low[0] : high[0]])
        x, y, depth = (a * columns + (b * rows + c) for a, b, c in np.linalg.inv(to_cells).tolist())
        in_view = (np.minimum(x, y) >= 0) & (np.maximum(x, y) < depth)
        sums[low[1] : high[1], low[0] : high[0]] += value * in_view
    return sums
