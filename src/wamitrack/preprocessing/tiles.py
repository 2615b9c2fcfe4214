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
    return _corners(*_bounds(cells, _groups(cells, _span(cell_px, tile))), cell_px, tile)


def cover_with_quarters(cells: Array, cell_px: int, tile: int) -> tuple[Array, Array]:
    """As `cover_cells`, but where two quarters of a tile would do, they stand in. They come second."""
    groups, span = _groups(cells, _span(cell_px, tile)), _span(cell_px, tile // 2)
    low, high = _bounds(cells, groups)
    (left, top), (right, bottom) = (cells <= low[groups] + span).T, (cells >= high[groups] - span).T
    # If two squares can hold a group, they can at opposite corners of its bounds.
    diagonals = (left & top) | (right & bottom), (left & bottom) | (right & top)
    dense = np.minimum(*(np.bincount(groups[~held], minlength=len(low)) for held in diagonals)) > 0
    return _corners(low[dense], high[dense], cell_px, tile), cover_cells(
        cells[~dense[groups]], cell_px, tile // 2
    )


def _span(cell_px: int, tile: int) -> int:
    """Return how many cells apart two in one tile's core may be."""
    return (tile - 2 * MARGIN_PX) // cell_px


def _groups(cells: Array, span: int) -> Array:
    """Return which tile each cell goes into."""
    columns, rows = cells[:, 0] + span, cells[:, 1]
    waiting = np.zeros((rows.max(initial=0) + span + 1, columns.max(initial=0) + span + 1), bool)
    waiting[rows, columns] = True
    groups, count, across = np.empty(waiting.shape, np.int32), 0, np.ones(span + 1, int)
    for column, row in np.stack([columns, rows], axis=1)[np.lexsort((columns, rows))].tolist():
        if waiting[row, column]:
            # Nothing is left above this cell, so the tile starts at its row, and slides to take in the most.
            counts = waiting[row : row + span + 1, column - span : column + span + 1].sum(axis=0)
            left = column - span + int(np.correlate(counts, across).argmax())
            core = slice(row, row + span + 1), slice(left, left + span + 1)
            groups[core][waiting[core]] = count
            waiting[core] = False
            count += 1
    return np.asarray(groups[rows, columns])


def _bounds(cells: Array, groups: Array) -> tuple[Array, Array]:
    """Return each group's least column and row, and its greatest."""
    order = np.argsort(groups)
    starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    return np.minimum.reduceat(cells[order], starts), np.maximum.reduceat(cells[order], starts)


def _corners(low: Array, high: Array, cell_px: int, tile: int) -> Array:
    return np.asarray(((low + high + 1) * cell_px - tile) // 2)
