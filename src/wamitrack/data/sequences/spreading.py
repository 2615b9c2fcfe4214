"""Choosing part of long footage."""

import numpy as np


def spread_ranges(numbers: range, most: int, length: int) -> list[range]:
    """Return at most `most` of the numbers, as evenly spread ranges of about `length` each."""
    if len(numbers) <= most:
        return [numbers]
    parts = max(most // length, 1)
    length = most // parts
    starts = (np.arange(parts) + 0.5) / parts * (len(numbers) - length)
    return [numbers[start : start + length] for start in starts.astype(int).tolist()]
