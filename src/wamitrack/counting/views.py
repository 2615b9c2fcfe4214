"""How much of a line or a zone a moving camera sees."""

import numpy as np

from wamitrack.arrays import Array
from wamitrack.counting.intervals import Intervals
from wamitrack.counting.places import Line, Zone
from wamitrack.counting.trajectories import Trajectories
from wamitrack.data.results.ground import Ground

# So many frames are judged at a time, which takes a few megabytes.
FRAMES_AT_ONCE = 1024


def frames_shown(ground: Ground | None, trajectories: Trajectories, intervals: Intervals) -> Array | None:
    """Return an index into the ground's frames for each of `intervals.seconds`; None if views are not known.

    It is -1 in a frame that has no place, and in a break in the footage.
    """
    if ground is None or ground.is_still or ground.frame_size is None:
        return None
    seconds = np.array(intervals.seconds, int)
    shown = (np.searchsorted(trajectories.frame_time, seconds, side="right") - 1).clip(0)
    is_filmed = seconds - trajectories.frame_time[shown] <= trajectories.longest_short_gap
    return np.where(is_filmed & ground.registered[shown], shown, -1)


def share_in_view(
    place: Line | Zone, ground: Ground | None, trajectories: Trajectories, intervals: Intervals
) -> Array | None:
    """Return it for each of `intervals.seconds`, if it is known. `place` is on the plane."""
    shown = frames_shown(ground, trajectories, intervals)
    if ground is None or shown is None:
        return None
    chosen = np.flatnonzero((shown >= 0) & (ground.segments[shown] == place.segment))
    samples = place.samples()
    samples = np.vstack([samples.T, np.ones(len(samples))])
    size, shares = np.array(ground.frame_size)[:, None], np.zeros(len(shown))
    for start in range(0, len(chosen), FRAMES_AT_ONCE):
        part = chosen[start : start + FRAMES_AT_ONCE]
        mapped = np.linalg.inv(ground.to_plane[shown[part]]) @ samples
        depth = mapped[:, 2:]
        from_corner = mapped[:, :2] + depth / 2
        shares[part] = ((from_corner >= 0) & (from_corner < size * depth)).all(axis=1).mean(axis=1)
    return shares


def percent_by_interval(shares: Array, intervals: Intervals) -> Array:
    """Return their mean. An interval that holds no whole second takes the one before it."""
    seconds = np.array(intervals.seconds, int)
    if not len(seconds):
        return np.full(len(intervals), np.nan)
    slots = intervals.holding(seconds)
    counts = np.bincount(slots, minlength=len(intervals))
    means = np.bincount(slots, shares, len(intervals)) / np.maximum(counts, 1)
    before = (np.searchsorted(seconds, intervals.edges[:-1]) - 1).clip(0)
    return 100 * np.where(counts > 0, means, shares[before])
