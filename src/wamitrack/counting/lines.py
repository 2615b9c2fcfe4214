"""The older way to make a line, for benchmarks/tracks.py."""

import numpy as np

from wamitrack.arrays import Array
from wamitrack.counting import places


def Line(start: Array, end: Array) -> places.Line:  # noqa: N802
    return places.Line(np.stack([start, end]))
