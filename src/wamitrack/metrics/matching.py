"""One-to-one matching of points within a radius."""

from collections.abc import Callable

import numpy as np

from wamitrack.arrays import Array
from wamitrack.pairing import assign, near_pairs, take_greedily

Matcher = Callable[[Array, Array, float], tuple[Array, Array]]


def match_points(a: Array, b: Array, radius: float) -> tuple[Array, Array]:
    """Return the rows of `a` and `b` in the largest pairing within the radius; of those, the shortest."""
    return largest_pairing(*near_pairs(a, b, radius), radius)


def largest_pairing(rows: Array, columns: Array, distances: Array, radius: float) -> tuple[Array, Array]:
    # One more pair is worth more than any saving in distance.
    chosen = assign(rows, columns, (radius + 1) * (len(rows) + 1) - distances)
    return rows[chosen], columns[chosen]


def match_greedily(a: Array, b: Array, radius: float, turn: Array | None = None) -> tuple[Array, Array]:
    """Take the closest pairs first; or let the rows of `a` choose in order of their `turn`."""
    rows, columns, distances = near_pairs(a, b, radius)
    order = np.lexsort((distances,) if turn is None else (distances, turn[rows]))
    chosen = order[take_greedily(np.stack([rows, len(a) + columns], axis=1)[order])]
    return rows[chosen], columns[chosen]
