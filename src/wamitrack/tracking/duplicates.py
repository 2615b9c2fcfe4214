"""Second detections of one vehicle: the two ends of a bus, or one box called both car and truck."""

import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.assignment import near_pairs
from wamitrack.geometry.oriented_boxes import contains
from wamitrack.tracking.kalman import KalmanStates, lengths

# No other vehicle's centre lies within a strip this wide along a vehicle's middle.
CORE_WIDTH_METRES = 2.4
# Two parts of one vehicle are measured to go within this speed of each other, in m/s.
SAME_SPEED = 4.0


def duplicates(states: KalmanStates, boxes: Array, score: Array) -> Array:
    """Return which new vehicles lie on one that comes before them, and go as it does.

    The new ones are the last rows, and have a `score` each. They come after the others, the longest first.
    """
    known = len(states) - len(score)
    rank = np.zeros(len(states), int)
    rank[known + np.lexsort((-score, -boxes[known:, 0]))] = 1 + np.arange(len(score))
    # A box may be upright around a vehicle that is not, so only its core is sure to be that vehicle's.
    width = np.minimum(boxes[:, 1], CORE_WIDTH_METRES)
    cores = np.column_stack([boxes[:, 0] - boxes[:, 1] + width, width, boxes[:, 2]])
    reach = np.nan_to_num(lengths(cores) / 2)
    whole, part, _ = near_pairs(states.position, states.position[known:], reach)
    apart = states.matrix[known + part] - states.matrix[whole]
    offset = KalmanStates(apart)
    same = contains(cores[whole], offset.position) & (offset.speed < SAME_SPEED)
    return np.unique(part[same & (rank[whole] < rank[known + part])])
