"""How much of a line or a zone a moving camera sees."""

import numpy as np

from wamitrack.arrays import Array
from wamitrack.counting.intervals import Intervals
from wamitrack.counting.places import Line, Zone
from wamitrack.counting.trajectories import Trajectories
from wamitrack.data.results.ground import Ground

# So many frames are judged at a time, which takes a few megabytes.
FRAMES_AT_ONCE = 1024


def share_in_view(
    place: Line | Zone, ground: Ground | None, trajectories: Trajectories, intervals: Intervals
) -> Array | None:
    """Return it for each of `intervals.seconds`, or None if the camera's view is not known.

    `place` is on the plane. Nothing is in view in a frame that has no place, or in a break in the footage.
    """
    if ground is None or ground.is_still or ground.frame_size is None:
        return None
    seconds = np.arange(intervals.seconds.start, intervals.seconds.stop)
    shown = (np.searchsorted(trajectories.frame_time, seconds, side="right") - 1).clip(0)
    is_filmed = seconds - trajectories.frame_time[shown] <= trajectories.longest_short_gap
    chosen = np.flatnonzero(is_filmed & ground.registered[shown] & (ground.segments[shown] == place.segment))
    samples = place.samples()
    samples = np.vstack([samples.T, np.ones(len(samples))])
    size, shares = np.reshape(ground.frame_size, (2, 1)), np.zeros(len(seconds))
    for start in range(0, len(chosen), FRAMES_AT_ONCE):
        part = chosen[start : start + FRAMES_AT_ONCE]
        mapped = np.linalg.inv(ground.to_plane[shown[part]]) @ samples
        depth = mapped[:, 2:]
        from_corner = mapped[:, :2] + depth / 2
        shares[part] = ((from_corner >= 0) & (from_corner < size * depth)).all(axis=1).mean(axis=1)
    return shares


def percent_by_interval(shares: Array, intervals: Intervals) -> Array:
    """Return their mean. An interval that holds no whole second takes the one before it."""
    seconds = np.arange(intervals.seconds.start, intervals.seconds.stop)
    if not len(seconds):
        return np.full(len(intervals), np.nan)
    slots = intervals.holding(seconds)
    counts = np.bincount(slots, minlength=len(intervals))
    means = np.bincount(slots, shares, len(intervals)) / np.maximum(counts, 1)
    before = (np.searchsorted(seconds, intervals.edges[:-1]) - 1).clip(0)
    return 100 * np.where(counts > 0, means, shares[before])
