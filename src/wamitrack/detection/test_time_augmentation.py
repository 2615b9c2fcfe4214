"""Reading a tile several times, mirrored, and taking the mean.

A network's score for one vehicle varies with the way that it faces, and the mean is right more often.
"""

from collections.abc import Callable
from typing import Any

# The axes to reverse for each pass. Traffic that runs backwards in time is traffic too.
MIRRORS = ((), (-2, -1), (-3, -2), (-3, -1))
# By default a frame gets as many passes as keep it within this many reads, which take 60 ms of one core.
MOST_READS = 112


def augmentation_passes(tiles: int) -> int:
    return min(max(MOST_READS // max(tiles, 1), 1), len(MIRRORS))


def mean_heatmaps(network: Callable[[Any], Any], clips: Any, passes: int, flip: Callable[..., Any]) -> Any:
    """`clips` are (count, frames, size, size), and `flip` is NumPy's or torch's."""
    total = network(clips)
    for axes in MIRRORS[1:passes]:
        in_space = tuple(axis for axis in axes if axis != -3)
        # With an even number of frames the reference is off the middle, and time cannot be reversed.
        total = total + flip(network(flip(clips, axes if clips.shape[1] % 2 else in_space)), in_space)
    return total / passes if passes > 1 else total
