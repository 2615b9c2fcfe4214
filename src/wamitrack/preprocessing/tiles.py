"""Where to put the square tiles that a network reads: everywhere, or only over some points."""

import math

import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.pixels import grid_points

# Each tile sees this far beyond its core, so that a vehicle on the core's border is whole in it.
MARGIN_PX = 8


def grid_corners(width: int, height: int, tile: int) -> Array:
    """Return the top-left pixels of tiles whose cores cover a frame, and do not overlap."""
    core = tile - 2 * MARGIN_PX
    return grid_points(*(np.arange(math.ceil(side / core)) * core - MARGIN_PX for side in (width, height)))


def cover_cells(cells: Array, cell_px: int, tile: int) -> Array:
    """Return the top-left pixels of few tiles whose cores hold the centres of all the (n, 2) cells.

    Roads run at any angle, so a fixed grid would need nearly twice as many.
    """
    span = (tile - 2 * MARGIN_PX) // cell_px
    columns, rows = cells[:, 0] + span, cells[:, 1]
    waiting = np.zeros((rows.max(initial=0) + span + 1, columns.max(initial=0) + span + 1), np.uint8)
    waiting[rows, columns] = 1
    middles, across = [], np.ones(span + 1, int)
    for row, column in np.argwhere(waiting).tolist():
        if waiting[row, column]:
            # Nothing is left above this cell, so the tile starts at its row, and slides to take in the most.
            counts = waiting[row : row + span + 1, column - span : column + span + 1].sum(axis=0)
            left = column - span + int(np.convolve(counts, across, "valid").argmax())
            taken = waiting[row : row + span + 1, left : left + span + 1]
            ys, xs = taken.nonzero()
            middles.append((left - span + (xs.min() + xs.max()) / 2, row + ys[-1] / 2))
            taken[:] = 0
    return ((np.reshape(middles, (-1, 2)) + 0.5) * cell_px - tile / 2).astype(int)
