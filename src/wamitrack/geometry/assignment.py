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
    return np.asarray(worthwhile[_assign_many(rows, columns, gains[worthwhile])])


def _assign_many(rows: Array, columns: Array, gains: Array) -> Array:
    """A pair that gains more than its best rivals in its row and its column together is surely chosen.

    That settles most of them, and leaves few for a solver.
    """
    sure = gains > _best_rival(rows, gains) + _best_rival(columns, gains)
    is_open = [np.bincount(side, sure)[side] == 0 for side in (rows, columns)]
    chosen, rest = np.flatnonzero(sure), np.flatnonzero(is_open[0] & is_open[1])
    if not len(rest):
        return chosen
    rows, columns = (np.unique(side[rest], return_inverse=True)[1] for side in (rows, columns))
    shape = rows.max() + 1, columns.max() + 1
    solve = _assign_dense if shape[0] * shape[1] <= LARGEST_DENSE else _assign_by_cluster
    return np.sort(np.concatenate([chosen, rest[solve(rows, columns, gains[rest], shape)]]))


def _best_rival(groups: Array, gains: Array) -> Array:
    """Return for each pair the most that another of its group gains, or 0."""
    best, second = np.zeros((2, groups.max() + 1))
    np.maximum.at(best, groups, gains)
    leads = gains == best[groups]
    leads &= np.bincount(groups, leads)[groups] == 1
    np.maximum.at(second, groups, gains * ~leads)
    return np.where(leads, second[groups], best[groups])


def _assign_by_cluster(rows: Array, columns: Array, gains: Array, shape: tuple[int, int]) -> Array:
    """Solve a few connected components at a time."""
    graph = coo_array((np.ones(len(rows)), (rows, shape[0] + columns)), (sum(shape),) * 2)
    clusters = connected_components(graph, directed=False)[1][rows]
    order = np.argsort(clusters, kind="stable")
    clusters = clusters[order]
    cuts = np.unique(np.searchsorted(clusters, clusters[::PAIRS_AT_ONCE]))[1:]
    parts = np.split(order, cuts)
    return np.concatenate([part[_assign_sparse(rows[part], columns[part], gains[part])] for part in parts])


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
