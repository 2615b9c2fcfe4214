"""Reading a tile several times, mirrored, and taking the mean.

A network's score for one vehicle varies with the way that it faces, and the mean is right more often.
"""

from collections.abc import Callable
from typing import Any

# The axes to reverse for each pass. Traffic that runs backwards in time is traffic too.
MIRRORS = ((), (-2, -1), (-3, -2), (-3, -1))
# A coarse frame gets as many passes as keep it within this many reads: 60 ms of one core.
MOST_READS = 112
# A tile with detail costs over three times as much, so only this few are read twice in that time.
FEW_DETAILED_TILES = 16
# The channel of the size maps that holds the sine of twice the angle, which one mirror negates.
SINE_CHANNEL = 3


def augmentation_passes(tiles: int, detailed: bool) -> int:
    if detailed:
        return 2 if tiles <= FEW_DETAILED_TILES else 1
    return min(max(MOST_READS // max(tiles, 1), 1), len(MIRRORS))


def mean_outputs(
    network: Callable[..., list[Any]], inputs: list[Any], passes: int, flip: Callable[..., Any]
) -> list[Any]:
    """Return the mean heatmaps, then the mean size maps if the network gives them.

    `inputs` are (count, frames, size, size) clips, then perhaps their detail. `flip` is NumPy's or torch's.
    """
    totals = network(*inputs)
    for axes in MIRRORS[1:passes]:
        in_space = tuple(axis for axis in axes if axis != -3)
        # With an even number of frames the reference is off the middle, and time cannot be reversed.
        mirrored = [flip(each, axes if each.shape[1] % 2 else in_space) for each in inputs]
        outputs = [flip(each, in_space) for each in network(*mirrored)]
        for size_maps in outputs[1:] if len(in_space) == 1 else ():
            size_maps[:, SINE_CHANNEL] *= -1
        totals = [total + each for total, each in zip(totals, outputs, strict=True)]
    return [total / passes for total in totals] if passes > 1 else totals
