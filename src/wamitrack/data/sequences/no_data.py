"""Pixels that show no ground. Every reader hands them on as 0."""

import numpy as np

from wamitrack.arrays import Array

# A mask is opaque or clear nearly everywhere. A near-infrared band that is tagged as alpha is not.
LEAST_BINARY_SHARE = 0.9


def clear_transparent(image: Array, alpha: Array) -> Array:
    """Set the image to 0 under the transparent pixels, if `alpha` really is a mask."""
    sample = alpha[::4, ::4]
    if sample.any() and ((sample == 0) | (sample == sample.max())).mean() >= LEAST_BINARY_SHARE:
        image[alpha == 0] = 0
    return image


def clear_no_data(image: Array, value: float | None) -> Array:
    """Set the image to 0 where all of its bands have the value that is declared to mean no data."""
    if value:
        marked = np.isnan(image) if np.isnan(value) else image == value
        image[marked if image.ndim == 2 else marked.all(axis=2)] = 0
    return image
