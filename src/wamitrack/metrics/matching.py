"""One-to-one matching of points within a radius."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import coo_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from wamitrack.arrays import Array

# Below this many pairs, a dense matrix is quicker than building trees.
LARGEST_DENSE = 10_000


def match_points(a: Array, b: Array, radius: float) -> tuple[Array, Array]:
    """Return the rows of `a` and `b` in the largest pairing within the radius; of those, the shortest."""
    # One more pair is worth more than any saving in distance.
    unmatched = (radius + 1) * (min(len(a), len(b)) + 1)
    if len(a) * len(b) <= LARGEST_DENSE:
        distances = cdist(a, b)
        rows, columns = linear_sum_assignment(np.where(distances <= radius, distances, unmatched))
        near = distances[rows, columns] <= radius
        return rows[near], columns[near]
    pairs = KDTree(a).sparse_distance_matrix(KDTree(b), radius, output_type="ndarray")
    # Each row of `a` gets a column of its own for staying unmatched. A weight of 0 would be no edge.
    every = np.arange(len(a))
    weights = np.concatenate([pairs["v"] + 1, np.full(len(a), unmatched)])
    edges = np.concatenate([pairs["i"], every]), np.concatenate([pairs["j"], len(b) + every])
    graph = coo_array((weights, np.array(edges, np.int32)), (len(a), len(a) + len(b)))
    rows, columns = min_weight_full_bipartite_matching(graph.tocsr())
    return rows[columns < len(b)], columns[columns < len(b)]
