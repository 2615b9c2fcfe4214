"""A few frames of each sequence, with their labels drawn."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from wamitrack.arrays import Array
from wamitrack.data.labels import PointTable
from wamitrack.data.sequences import Sequence
from wamitrack.data.vehicles import car_length_px
from wamitrack.geometry.boxes import centres
from wamitrack.geometry.oriented_boxes import corners, from_upright
from wamitrack.geometry.pixels import Window
from wamitrack.io.atomic import atomic_file
from wamitrack.preprocessing.frames import stretched

# Traffic is shown this many cars wide, so that a label's offset can be seen.
CARS_ACROSS = 70
# A smaller box would hide in its own outline.
SMALLEST_BOX_PX = 3
# The longer side of a thumbnail, as it is kept and as it is printed.
THUMBNAIL_PX = 640
THUMBNAIL_INCHES = 5
# A row for each sequence's three frames.
COLUMNS = 3
# In characters: more would run past a thumbnail's edge.
LONGEST_NAME = 48
# Okabe and Ito's yellow, sky blue and purple.
MOVING_COLOUR = "#F0E442"
STATIONARY_COLOUR = "#56B4E9"
IGNORED_COLOUR = "#CC79A7"


@dataclass(frozen=True)
class Thumbnail:
    title: str
    image: Array
    window: Window
    outlines: Array
    """(n, 4, 2) corners, as are the ignored regions. The frame's corner is (0, 0)."""
    moving: Array
    ignored: Array


def busiest_window(sequence: Sequence, number: int, truth: PointTable | None, side: int) -> Window:
    """Return the square of a frame that has about the most labels, or its middle if it has none."""
    size = np.array(sequence.size(number))
    xy = truth.in_frame(number).xy.clip(0, size - 1) if truth else np.empty((0, 2))
    centre = size / 2
    if len(xy):
        _, cell, counts = np.unique(xy // (side / 2), axis=0, return_inverse=True, return_counts=True)
        centre = xy[cell.ravel() == counts.argmax()].mean(axis=0)
    left, top = np.clip(centre - side / 2, 0, np.maximum(size - side, 0)).astype(int).tolist()
    return Window(left, top, side, side).within(*size.tolist())


def cut_thumbnail(sequence: Sequence, number: int, truth: PointTable | None, name: str) -> Thumbnail:
    labels = truth.in_frame(number) if truth is not None else PointTable.of(np.empty(0), np.empty((0, 2)))
    car = car_length_px(sequence.resolution.gsd)
    sizes = np.tile([2 * car, 2 * car, 0], (len(labels), 1))
    if labels.sizes is not None:
        sizes = np.where(
            np.isnan(labels.sizes), sizes, labels.sizes.clip((SMALLEST_BOX_PX, SMALLEST_BOX_PX, 0))
        )
    length = max(labels.usual_length() or car, SMALLEST_BOX_PX)
    window = busiest_window(sequence, number, truth, round(CARS_ACROSS * max(length, car)))
    image = stretched(sequence.read(number, window))
    if (shrink := THUMBNAIL_PX / max(image.shape)) < 1:
        size = [max(round(side * shrink), 1) for side in image.shape[1::-1]]
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    shown = window.contains(labels.xy)
    outlines = corners(labels.xy + 0.5, sizes)[shown]
    regions = labels.ignored.in_frame(number)
    ignored = corners(centres(regions), from_upright(*regions[:, 2:].T))
    return Thumbnail(
        f"{short_name(name)}, frame {number}", image, window, outlines, labels.moving[shown], ignored
    )


def short_name(name: str) -> str:
    return name if len(name) <= LONGEST_NAME else "\N{HORIZONTAL ELLIPSIS}" + name[1 - LONGEST_NAME :]


def save_sheet(thumbnails: list[Thumbnail], path: Path) -> None:
    shapes = [
        min(thumbnail.window.height / thumbnail.window.width, 1) * THUMBNAIL_INCHES
        for thumbnail in thumbnails
    ]
    heights = [max(shapes[at : at + COLUMNS]) for at in range(0, len(thumbnails), COLUMNS)]
    figure = Figure(
        (COLUMNS * THUMBNAIL_INCHES, sum(heights) + 0.3 * len(heights) + 0.4), layout="constrained"
    )
    grid = figure.add_gridspec(len(heights), COLUMNS, height_ratios=heights)
    for place, thumbnail in enumerate(thumbnails):
        axes, window = figure.add_subplot(grid[place]), thumbnail.window
        edges = (window.left, window.left + window.width, window.top + window.height, window.top)
        axes.imshow(
            thumbnail.image[..., ::-1] if thumbnail.image.ndim == 3 else thumbnail.image,
            cmap="gray",
            extent=edges,
        )
        colours = np.where(thumbnail.moving, MOVING_COLOUR, STATIONARY_COLOUR).tolist()
        axes.add_collection(_outlines(thumbnail.ignored, edgecolors=IGNORED_COLOUR, hatch="//"))
        axes.add_collection(_outlines(thumbnail.outlines, edgecolors=colours))
        axes.set(xlim=edges[:2], ylim=edges[2:])
        axes.set_title(
            thumbnail.title.encode(errors="replace").decode(), fontsize=9, loc="left", parse_math=False
        )
        axes.tick_params(labelsize=7)
    figure.suptitle(
        "Labels: yellow, or blue where they are marked stationary. Ignored regions: hatched", fontsize=10
    )
    with atomic_file(path) as draft:
        figure.savefig(draft, dpi=100)


def _outlines(polygons: Array, **style: Any) -> PolyCollection:
    return PolyCollection(list(polygons), facecolors="none", linewidths=0.8, **style)
