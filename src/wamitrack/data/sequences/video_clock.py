"""Each frame's time, where a video's clock may have jumped forwards.

A long gap between two time stamps is either a stretch that was not filmed, or a clock that was set
while the camera ran on. The stamps look the same, so the pictures are asked.
"""

from collections.abc import Callable

import cv2
import numpy as np

from wamitrack.arrays import Array

# A shorter gap, in seconds and in usual intervals, is always taken for frames that were dropped.
LEAST_JUMP_SECONDS = 1.0
LEAST_JUMP_INTERVALS = 8
# A video with more long gaps than this has a variable rate. Looking at each would decode much of it.
MOST_JUMPS = 32
# The change across a gap is held against that over so many frames just before it.
COMPARED_FRAMES = 6
# A codec alone changes a smoothed pixel by less than this share of the picture's contrast.
CODEC_NOISE = 0.05
# Where the pictures do not tell, a stream's longer gap is a jump, as it is for the ffmpeg command.
STREAM_JUMP_SECONDS = 10.0


def frame_times(intervals: Array, fps: float, is_stream: bool, grey: Callable[[int], Array | None]) -> Array:
    """Return seconds since the first frame. `grey` gives a frame by its index, if it is readable."""
    intervals = intervals.copy()
    gaps = np.flatnonzero(intervals > max(LEAST_JUMP_SECONDS, LEAST_JUMP_INTERVALS / fps)).tolist()
    for gap in gaps:
        ran_on = _ran_on(gap, grey) if len(gaps) <= MOST_JUMPS else None
        if ran_on or (ran_on is None and is_stream and intervals[gap] > STREAM_JUMP_SECONDS):
            intervals[gap] = 1 / fps
    return np.append(0, np.cumsum(intervals))


def _ran_on(last: int, grey: Callable[[int], Array | None]) -> bool | None:
    """Say whether the frame after `last` follows straight on; None if the pictures do not tell."""
    pictures = []
    for index in (last - COMPARED_FRAMES, last - 1, last, last + 1):
        picture = grey(index) if index >= 0 else None
        if picture is None:
            return None
        pictures.append(cv2.GaussianBlur(picture, (0, 0), 1))
    if len({picture.shape for picture in pictures}) > 1:
        return None
    earlier, previous, before, after = pictures
    low, high = np.percentile(before, [1, 99])
    over_several, over_one, across = (
        np.maximum(cv2.absdiff(before, other) - CODEC_NOISE * (high - low), 0).sum()
        for other in (earlier, previous, after)
    )
    if across < over_several / 2:
        return True
    return False if across > 2 * over_one and across > over_several else None
