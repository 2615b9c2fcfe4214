"""Figures of one sequence or of several, with their confidence intervals.

A sequence is described by sums over a grid of cells: blocks of frames down, and groups of vehicles across.
Errors go together in a block, as when a frame is blurred, and along a vehicle, as when it is faint. Each
way is resampled in turn, and an interval spans both.
"""

from collections.abc import Callable
from itertools import accumulate
from math import prod

import numpy as np

from wamitrack.arrays import Array
from wamitrack.evaluation.metrics.bootstrap import BLOCKS, ConfidenceInterval, bootstrap

# Vehicles are dealt into this many groups, which bounds the work however many there are.
VEHICLE_GROUPS = 64
# With this many, whole sequences are resampled, and an interval also covers how they differ.
ENOUGH_SEQUENCES = 5

Sums = dict[str, Array]
Measure = Callable[[Sums], dict[str, Array]]
"""Gives figures from sums. Both may have any axes in front, in place of the grid's."""


def add_up(block: Array, vehicle: Array, values: Array) -> Array:
    """Return the (blocks, groups, ...) sums of (n, ...) values."""
    sums = np.zeros((BLOCKS, VEHICLE_GROUPS, *values.shape[1:]))
    np.add.at(sums, (block, vehicle % VEHICLE_GROUPS), values)
    return sums


def histogram(block: Array, vehicle: Array, bins: Array, count: int) -> Array:
    """Return how many rows of each cell fall in each of `count` bins."""
    sums = np.zeros((BLOCKS, VEHICLE_GROUPS, count))
    np.add.at(sums, (block, vehicle % VEHICLE_GROUPS, bins), 1)
    return sums


def total(sums: Sums) -> Sums:
    return {name: cells.sum(axis=(0, 1)) for name, cells in sums.items()}


def estimate(sequences: list[Sums], measure: Measure, average: bool = False) -> dict[str, ConfidenceInterval]:
    """Return the figures of the sequences' pooled sums; or with `average`, the mean of their own figures."""
    shapes = {name: cells.shape[2:] for name, cells in sequences[0].items()}
    ends = list(accumulate(map(prod, shapes.values())))
    grids = [
        np.dstack([cells.reshape(*cells.shape[:2], -1) for cells in each.values()]) for each in sequences
    ]

    def statistic(columns: Array) -> Array:
        parts = zip(shapes.items(), np.split(columns, ends[:-1], axis=-1), strict=True)
        sums = {name: part.reshape(part.shape[:-1] + shape) for (name, shape), part in parts}
        return np.stack(list(measure(sums).values()), axis=-1)

    if len(sequences) < ENOUGH_SEQUENCES:
        ways = [bootstrap([grid.sum(axis) for grid in grids], statistic, average=average) for axis in (0, 1)]
    else:
        ways = [_by_sequence(np.array([grid.sum(axis=(0, 1)) for grid in grids]), statistic, average)]
    low = np.fmin.reduce([way.low for way in ways])
    high = np.fmax.reduce([way.high for way in ways])
    names = measure(total(sequences[0]))
    return {name: ConfidenceInterval(ways[0].estimate[n], low[n], high[n]) for n, name in enumerate(names)}


def _by_sequence(totals: Array, statistic: Callable[[Array], Array], average: bool) -> ConfidenceInterval:
    if not average:
        return bootstrap([totals], statistic)
    counted = np.column_stack([statistic(totals), np.ones(len(totals))])
    return bootstrap([counted], lambda sums: sums[..., :-1] / sums[..., -1:])
