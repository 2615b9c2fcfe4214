"""A frame as a grid of overlapping tiles, of which only some are looked at."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry import grid_points

# Each tile sees this far beyond its core, so that a vehicle on a border is whole in both tiles.
MARGIN_PX = 8


@dataclass(frozen=True)
class TileGrid:
    """Tiles are numbered row by row. Their cores cover the frame, and do not overlap."""

    width: int
    height: int
    tile: int

    @property
    def core(self) -> int:
        return self.tile - 2 * MARGIN_PX

    @property
    def columns(self) -> int:
        return math.ceil(self.width / self.core)

    @property
    def rows(self) -> int:
        return math.ceil(self.height / self.core)

    def all(self) -> Array:
        return np.arange(self.rows * self.columns)

    def holding(self, xy: Array) -> Array:
        """Return the tile whose core holds each (n, 2) point, or the nearest one."""
        column, row = np.clip((xy + 0.5) // self.core, 0, (self.columns - 1, self.rows - 1)).astype(int).T
        return np.asarray(row * self.columns + column)

    def near(self, xy: Array, reach: float) -> Array:
        """Return, in order, the tiles whose cores come within `reach` of any of the points."""
        offsets = grid_points(*[np.array([-reach, reach])] * 2)
        return np.unique(self.holding((xy[:, None] + offsets).reshape(-1, 2)))

    def core_corners(self, tiles: Array) -> Array:
        return np.stack([tiles % self.columns, tiles // self.columns], axis=1) * self.core

    def corners(self, tiles: Array) -> Array:
        return self.core_corners(tiles) - MARGIN_PX

    def stitch(self, tiles: Array, heatmaps: Array, rows: slice = slice(None)) -> Array:
        """Blend (tiles, tile, tile) heatmaps where they overlap; return each core with a 1 px rim.

        A pixel gets the same value in every tile that returns it, so a peak belongs to exactly one.
        `tiles` are in order, and `rows` picks which of them to return.
        """
        ramp = np.minimum(np.arange(self.tile), np.arange(self.tile)[::-1]).clip(max=2 * MARGIN_PX - 1) + 0.5
        weight = np.outer(ramp, ramp).astype(np.float32) ** 2
        wanted, side = tiles[rows], self.core + 2
        total, weights = np.zeros((2, len(wanted), side, side), np.float32)
        for down, right in itertools.product((-1, 0, 1), repeat=2):
            others = wanted + down * self.columns + right
            at = np.searchsorted(tiles, others).clip(max=len(tiles) - 1)
            column = wanted % self.columns + right
            present = np.flatnonzero((tiles[at] == others) & (column >= 0) & (column < self.columns))
            (to_y, from_y), (to_x, from_x) = self._overlap(down), self._overlap(right)
            total[present, to_y, to_x] += heatmaps[at[present], from_y, from_x] * weight[from_y, from_x]
            weights[present, to_y, to_x] += weight[from_y, from_x]
        return np.asarray(total / weights)

    def _overlap(self, step: int) -> tuple[slice, slice]:
        """Return where a tile `step` along lies in a rimmed core, and that part in its own pixels."""
        offset = step * self.core - MARGIN_PX + 1
        start, stop = max(offset, 0), min(offset + self.tile, self.core + 2)
        return slice(start, stop), slice(start - offset, stop - offset)
