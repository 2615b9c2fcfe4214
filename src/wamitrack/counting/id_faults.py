"""Faults in a file's ids that would be counted as traffic: one id on two vehicles, and two ids on one."""

import logging

import numpy as np

from wamitrack.arrays import Array
from wamitrack.counting.tracks_file import TracksFile
from wamitrack.errors import InputError
from wamitrack.tracking.config import TrackerConfig

log = logging.getLogger(__name__)

# Two rows of one id and frame that are within so many pixels are one row, written twice.
SAME_ROW_PX = 1.0
# Labels have a few slips. Beyond this share of the rows, leaving them out would lose whole vehicles.
MOST_SHARED_ID_SHARE = 0.02
# A vehicle within so many metres of where one stood is in its place, since the next lane is further off.
SAME_PLACE_METRES = 2.0
# So many of the nearest ends of tracks, in place and time, are tried for each beginning.
NEAREST_ENDS = 8


def shares_its_id(file: TracksFile, rows: Array) -> Array:
    """Return which of `rows`, in order of id and frame, have an id that is in two places at once.

    Its path would leap between the two in every frame, over each line that lies between them.
    """
    table, shared = file.table, np.zeros(len(rows), bool)
    assert table.ids is not None
    pairs = np.flatnonzero((np.diff(table.ids[rows]) == 0) & (np.diff(table.frame[rows]) == 0))
    pairs = pairs[np.hypot(*(table.xy[rows[pairs]] - table.xy[rows[pairs + 1]]).T) > SAME_ROW_PX]
    if not len(pairs):
        return shared
    shared[pairs] = shared[pairs + 1] = True
    first = rows[pairs[0]]
    fault = (
        f"{file.path}: {shared.sum():,} rows have an id that is in two places at once, as"
        f" {table.ids[first]} is in frame {table.frame[first]}"
    )
    if shared.mean() > MOST_SHARED_ID_SHARE:
        raise InputError(f"{fault}; `wamitrack track --detections` gives each vehicle its own")
    log.warning("%s; they cross no line and are in no zone", fault)
    return shared


def resumptions(
    track: Array, segment: Array, xy: Array, gsd: Array, seconds: Array, stopped: Array
) -> tuple[Array, Array]:
    """Return the first rows of tracks that begin where another has ended standing, and those last rows.

    Rows are in order of track and time.
    """
    placed = np.flatnonzero(np.isfinite(xy[:, 0]))
    firsts = placed[np.diff(track[placed], prepend=-1) != 0]
    lasts = placed[np.diff(track[placed], append=-1) != 0]
    lasts = lasts[stopped[lasts] & (seconds[lasts] < seconds[firsts].max(initial=-np.inf))]
    if not len(lasts):
        return lasts, lasts
    from scipy.spatial import KDTree  # slow, and most counts do without it

    reach = SAME_PLACE_METRES / np.median(gsd[lasts])

    def scaled(rows: Array) -> Array:
        """Two rows are near if they differ by under 1."""
        waits = seconds[rows] / TrackerConfig.longest_wait_seconds
        return np.column_stack([xy[rows] / reach, waits, segment[rows]])

    apart, nearest = KDTree(scaled(lasts)).query(scaled(firsts), NEAREST_ENDS, distance_upper_bound=1)
    ends = lasts[nearest.clip(max=len(lasts) - 1)]
    ended = np.where((apart < 1) & (seconds[ends] < seconds[firsts, None]), seconds[ends], -np.inf)
    resumes = np.isfinite(ended).any(axis=1)
    return firsts[resumes], ends[resumes, ended[resumes].argmax(axis=1)]
