"""Vehicles that stop, start or turn more sharply than the motion model allows."""

import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.assignment import assign, near_pairs
from wamitrack.tracking.kalman import dots, lengths
from wamitrack.tracking.live_tracks import LiveTracks
from wamitrack.tracking.stationary import SAME_PLACE_METRES
from wamitrack.tracking.tracklets import LookAheadFrame
from wamitrack.tracking.waiting import TURNED_SPEED

# A sudden change of velocity costs a link this share of the distance that it makes. In slow footage that
# distance is large, and would explain anything.
JERK_COST = 0.05


def match_jerks(
    tracks: LiveTracks, unseen: Array, lost: Array, frame: LookAheadFrame, starting: Array
) -> tuple[Array, Array]:
    """Pair `lost` tracks with detections that are `starting` others, if one change of velocity joins them.

    `unseen` is the time since each track's last detection.
    """
    if not len(lost) or not len(starting):
        return lost[:0], starting[:0]
    reach = SAME_PLACE_METRES / JERK_COST
    rows, columns, _ = near_pairs(tracks.states.position[lost], frame.states.position[starting], reach)
    rows, columns = lost[rows], starting[columns]
    past, future = tracks.states.take(rows), frame.states.take(columns)
    error = future.position - past.position
    # The change came at some time since then, and has made that share of this difference.
    change = (future.velocity - past.velocity) * unseen[rows, None]
    share = (dots(error, change) / np.maximum(dots(change, change), 1e-9)).clip(0, 1)
    misfit = lengths(error - share[:, None] * change)
    stands = frame.measurements.stationary[columns]
    misfit[stands] = np.minimum(misfit, lengths(future.position - tracks.detected[rows]))[stands]
    # One that comes the other way is another, which was hidden behind the first.
    misfit[dots(past.velocity, future.velocity) < -TURNED_SPEED * np.maximum(past.speed, future.speed)] = (
        np.inf
    )
    chosen = assign(rows, columns, SAME_PLACE_METRES - misfit - JERK_COST * lengths(change))
    return rows[chosen], columns[chosen]
