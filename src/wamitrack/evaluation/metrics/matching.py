"""One-to-one matching of points within a radius."""

from collections.abc import Callable

import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.assignment import assign, near_pairs, take_greedily

PointMatcher = Callable[[Array, Array, float], tuple[Array, Array]]


def match_points(a: Array, b: Array, radius: float) -> tuple[Array, Array]:
    """Return the rows of `a` and `b` in the largest pairing within the radius; of those, the shortest."""
    return largest_pairing(*near_pairs(a, b, radius), radius)


def largest_pairing(rows: Array, columns: Array, distances: Array, radius: float) -> tuple[Array, Array]:
    # One more pair is worth more than any saving in distance.
    chosen = assign(rows, columns, (radius + 1) * (len(rows) + 1) - distances)
    return rows[chosen], columns[chosen]


def match_closest_first(a: Array, b: Array, radius: float) -> tuple[Array, Array]:
    rows, columns, distances = near_pairs(a, b, radius)
    order = np.argsort(distances, kind="stable")
    chosen = order[take_greedily(np.stack([rows, len(a) + columns], axis=1)[order])]
    return rows[chosen], columns[chosen]


def match_by_score(a: Array, score: Array, b: Array, radius: float) -> tuple[Array, Array]:
    """Return a pairing that is still a largest one when the rows of `a` under any score are taken away."""
    rows, columns, distances = near_pairs(a, b, radius)
    ranks = np.unique(score, return_inverse=True)[1] + 1
    chosen = assign(rows, columns, ranks[rows] - distances / (radius + 1) / (len(a) + 1))
    return rows[chosen], columns[chosen]
