"""Confidence intervals by the cluster bootstrap.

Neighbouring frames show the same vehicles, so their errors are not independent. What is drawn again
is therefore a whole cluster: a block of consecutive frames, a vehicle, or a sequence. A cluster is a
row of sums, such as its hits, false alarms and misses, and a statistic is a function of their total.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from wamitrack.arrays import Array

CONFIDENCE = 0.95
# Enough to fix an interval's ends to a few hundredths of its width.
RESAMPLES = 2000
# Blocks of frames in a sequence. Few and long, so that errors which last stay within one, at any rate.
BLOCKS = 8

Statistic = Callable[[Array], Array]
"""Takes (..., columns) sums, and gives (...) figures, or (..., n) for several at once."""


@dataclass(frozen=True)
class ConfidenceInterval:
    """A figure and its confidence interval, whose ends are NaN if there were too few clusters to tell."""

    estimate: Array
    low: Array
    high: Array


def block_of(position: Array, count: int) -> Array:
    """Return the block of each position among `count` consecutive frames."""
    return np.asarray(position * min(BLOCKS, count) // max(count, 1))


def in_blocks(per_frame: Array) -> Array:
    """Add up a sequence's (frames, ...) sums into blocks of consecutive frames."""
    count = len(per_frame)
    blocks = np.zeros((min(BLOCKS, count), *per_frame.shape[1:]))
    np.add.at(blocks, block_of(np.arange(count), count), per_frame)
    return blocks


def bootstrap(
    strata: Sequence[Array], statistic: Statistic, *, average: bool = False, confidence: float = CONFIDENCE
) -> ConfidenceInterval:
    """Return a statistic of the total of (clusters, columns) arrays, each of which is resampled by itself.

    With `average`, it is the mean of the strata's own statistics. The same input gives the same interval.
    """
    rng = np.random.default_rng(0)
    strata = [clusters[clusters.any(axis=1)] for clusters in strata]
    totals = [_resampled_totals(clusters, rng) for clusters in strata]
    if average:
        figures = np.mean([statistic(each) for each in totals], axis=0)
    else:
        figures = statistic(np.sum(totals, axis=0))
    estimate, resampled = figures[0], figures[1:]
    sizes = [len(clusters) for clusters in strata if len(clusters) > 1]
    if not sizes:
        return ConfidenceInterval(estimate, estimate * np.nan, estimate * np.nan)
    # With few clusters the percentiles lie too close together, by the ratio of Student's t to the normal.
    upper, freedom = (1 + confidence) / 2, sum(sizes) - len(sizes)
    widening = np.sqrt(sum(sizes) / freedom) * stdtrit(freedom, upper) / ndtri(upper)
    below, above = widening * (np.quantile(resampled, [1 - upper, upper], axis=0) - estimate)
    return ConfidenceInterval(estimate, estimate + np.minimum(below, 0), estimate + np.maximum(above, 0))


def paired_gain(
    before: Array, after: Array, statistic: Statistic, confidence: float = CONFIDENCE
) -> ConfidenceInterval:
    """Return by how much a second model's statistic exceeds a first's, on the same (clusters, columns).

    The second is better by more than chance if `low > 0`.
    """
    columns = before.shape[1]

    def gain(sums: Array) -> Array:
        return statistic(sums[..., columns:]) - statistic(sums[..., :columns])

    return bootstrap([np.hstack([before, after])], gain, confidence=confidence)


def _resampled_totals(clusters: Array, rng: np.random.Generator) -> Array:
    """Return the clusters' total, and below it that of each resample."""
    count = len(clusters)
    if not count:
        return np.zeros((1 + RESAMPLES, clusters.shape[1]))
    draws = rng.multinomial(count, np.full(count, 1 / count), RESAMPLES)
    return np.vstack([np.ones(count), draws]) @ clusters
