"""One class for each vehicle, from those of its rows."""

import logging

import numpy as np

from wamitrack.arrays import Array
from wamitrack.counting.tracks_file import TracksFile

log = logging.getLogger(__name__)

UNKNOWN_CLASS = "unknown"
# Each adds a column to the tables. A file with more has something else in that column, such as plates.
MOST_CLASSES = 100


def vehicle_classes(file: TracksFile, rows: Array) -> tuple[list[str], Array]:
    """Return the classes' names, sorted, and an index into them for each of `rows`.

    `rows` are in order of vehicle. A vehicle's class is the commonest of those that its rows give.
    """
    table, without = file.table, (list[str](), np.zeros(len(rows), int))
    if table.classes is None or table.ids is None:
        return without
    given = sorted({"", *table.classes})
    if len(given) > MOST_CLASSES + 1:
        log.warning("%s: has over %d classes, so vehicles are not counted by class", file.path, MOST_CLASSES)
        return without
    numbers = {name: number for number, name in enumerate(given)}
    said = np.fromiter(map(numbers.__getitem__, table.classes), int, len(rows))[rows]
    ids = table.ids[rows]
    vehicle = np.cumsum(np.diff(ids, prepend=ids[:1]) != 0)
    pairs, votes = np.unique(vehicle * len(given) + said, return_counts=True)
    voters, choices = np.divmod(pairs, len(given))
    ranked = np.lexsort((-votes * (choices > 0), voters))
    winners = choices[ranked[np.diff(voters, prepend=-1) != 0]]
    labels = np.array([name or UNKNOWN_CLASS for name in given], object)[winners]
    names, index = np.unique(labels, return_inverse=True)
    return names.tolist(), index[vehicle]
