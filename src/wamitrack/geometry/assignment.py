"""Finding and choosing pairs among many points, with no matrix over all of them."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, min_weight_full_bipartite_matching
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from wamitrack.arrays import Array

# Below this many pairs, a dense matrix is quicker than building trees and graphs.
LARGEST_DENSE = 20_000
# The sparse solver's time grows faster than its input, so it gets about this many pairs at a time.
PAIRS_AT_ONCE = 2_000


def near_pairs(a: Array, b: Array, radius: float | Array) -> tuple[Array, Array, Array]:
    """Return the rows of `a` and of `b` that lie within a radius (one, or each of `a`'s), and how far."""
    if len(a) * len(b) <= LARGEST_DENSE:
        distances = cdist(a, b)
        near = (distances <= np.asarray(radius)[..., None]).ravel().nonzero()[0]
        rows, columns = np.divmod(near, len(b))
        return rows, columns, distances.take(near)
    tree = KDTree(b, balanced_tree=False)
    radii = np.broadcast_to(radius, len(a))
    parts = []
    # Rows of like radius go together, so that a few wide searches do not widen them all.
    octaves = np.ceil(np.log2(np.maximum(radii, 1e-9)))
    for members in (np.flatnonzero(octaves == octave) for octave in np.unique(octaves)):
        search = KDTree(a[members], balanced_tree=False)
        pairs = search.sparse_distance_matrix(tree, radii[members].max(), output_type="ndarray")
        pairs = pairs[pairs["v"] <= radii[members[pairs["i"]]]]
        parts.append((members[pairs["i"]], pairs["j"], pairs["v"]))
    rows, columns, distances = map(np.concatenate, zip(*parts, strict=True))
    return rows, columns, distances


def assign(rows: Array, columns: Array, gains: Array) -> Array:
    """Return which of the distinct pairs make the one-to-one choice of most gain."""
    worthwhile = (gains > 0).nonzero()[0]
    rows, columns = rows[worthwhile], columns[worthwhile]
    in_row, in_column = np.bincount(rows), np.bincount(columns)
    if np.count_nonzero(in_row) == np.count_nonzero(in_column) == len(rows):  # none is contested
        return worthwhile
    shape = len(in_row), len(in_column)
    if shape[0] * shape[1] <= LARGEST_DENSE:
        return np.asarray(worthwhile[_assign_dense(rows, columns, gains[worthwhile], shape)])
    alone = (in_row[rows] == 1) & (in_column[columns] == 1)
    return np.asarray(worthwhile[_assign_by_cluster(rows, columns, gains[worthwhile], alone)])


def _assign_by_cluster(rows: Array, columns: Array, gains: Array, alone: Array) -> Array:
    """Take the pairs that stand alone, and solve the others a few connected components at a time."""
    contested, offset = np.flatnonzero(~alone), rows.max() + 1
    edges = rows[contested], offset + columns[contested]
    graph = coo_array((np.ones(len(contested)), edges), (offset + columns.max() + 1,) * 2)
    clusters = connected_components(graph, directed=False)[1][rows[contested]]
    order = np.argsort(clusters, kind="stable")
    contested, clusters = contested[order], clusters[order]
    cuts = np.unique(np.searchsorted(clusters, clusters[::PAIRS_AT_ONCE]))[1:]
    parts = (
        part[_assign_sparse(rows[part], columns[part], gains[part])] for part in np.split(contested, cuts)
    )
    return np.sort(np.concatenate([np.flatnonzero(alone), *parts]))


def _assign_dense(rows: Array, columns: Array, gains: Array, shape: tuple[int, int]) -> Array:
    matrix = np.zeros(shape)
    matrix[rows, columns] = gains
    chosen = np.zeros(shape, bool)
    chosen[linear_sum_assignment(matrix, maximize=True)] = True
    return chosen[rows, columns].nonzero()[0]


def _assign_sparse(rows: Array, columns: Array, gains: Array) -> Array:
    rows, columns = (np.unique(side, return_inverse=True)[1] for side in (rows, columns))
    every, width = np.arange(rows.max() + 1), columns.max() + 1
    # Each row gets a column of its own for staying unmatched. A weight of 0 would be no edge.
    costs = gains.max() + 1 - np.concatenate([gains, np.zeros(len(every))])
    edges = np.array([np.concatenate([rows, every]), np.concatenate([columns, width + every])], np.int32)
    partners = min_weight_full_bipartite_matching(coo_array((costs, edges)).tocsr())[1]
    return np.flatnonzero(partners[rows] == columns)


def take_greedily(members: Array) -> Array:
    """Go down (n, k) groups of indices, and return those that share none with one taken before."""
    taken, chosen = set[int](), []
    for number, group in enumerate(members.tolist()):
        if taken.isdisjoint(group):
            taken.update(group)
            chosen.append(number)
    return np.array(chosen, int)
