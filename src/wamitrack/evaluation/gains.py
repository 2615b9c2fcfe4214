"""Whether one model is better than another by more than chance, on the same footage.

Each model's results are (clusters, columns) sums, and the clusters are resampled in pairs.
"""

from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.labels import PointTable
from wamitrack.evaluation.metrics.bootstrap import Statistic, paired_gain
from wamitrack.evaluation.metrics.detections import f1_of
from wamitrack.evaluation.metrics.tables import Rules, match_frame

# Of a two-sided interval. It is stricter than the usual 95%, since a run tries several checkpoints.
CONFIDENCE = 0.98
# Fewer clusters say too little about their own spread.
FEWEST_CLUSTERS = 5
# A gain must close this share of the gap to a perfect score: a smaller one is not worth a new model.
LEAST_GAIN = 0.05
# A detector must make this many errors fewer. A handful may all be of one or two vehicles.
FEWEST_ERRORS_REMOVED = 15
# A detector's errors recur at one place, so a frame is cut into this many clusters a side.
GRID_CELLS = 4
# After this many steps of a clip, most vehicles in a cell are other ones.
BLOCK_STEPS = 8
# The least scores of a detection that are tried.
THRESHOLDS = [round(0.16 + 0.02 * n, 2) for n in range(23)]


@dataclass(frozen=True)
class Measure:
    name: str
    statistic: Statistic
    perfect: float
    """1 where more is better, and 0 where less is."""
    cost: Statistic
    """What must fall by more than chance."""
    least_fall: float = 0

    def shortfall(self, sums: Array) -> Array:
        return np.abs(self.perfect - self.statistic(sums))


def _mean(sums: Array) -> Array:
    return np.asarray(sums[..., 0] / np.maximum(sums[..., 1], 1))


def _errors(counts: Array) -> Array:
    return np.asarray(counts[..., 1] + counts[..., 2])


# Of hits, false alarms and misses.
F1 = Measure("F1", f1_of, 1, _errors, FEWEST_ERRORS_REMOVED)
# Of a sum over sequences, and their count.
SUCCESS = Measure("success", _mean, 1, lambda sums: 1 - _mean(sums))
# Of a sum, and what it is divided by.
LOSS = Measure("the loss", _mean, 0, _mean)


@dataclass(frozen=True)
class Gain:
    name: str
    before: float
    after: float
    objection: str
    """Why it is not a clear gain; empty if it is."""

    @staticmethod
    def of(before: Array, after: Array, measure: Measure, least: float = LEAST_GAIN) -> "Gain":
        """Compare two models' sums over the same clusters."""
        was, now = (float(measure.statistic(sums.sum(axis=0))) for sums in (before, after))
        return Gain(measure.name, was, now, _objection(before, after, measure, least))

    @property
    def is_clear(self) -> bool:
        return not self.objection

    def __str__(self) -> str:
        change = f"{self.name} went from {self.before:#.3g} to {self.after:#.3g}"
        return f"{change}, {self.objection}" if self.objection else change


def _objection(before: Array, after: Array, measure: Measure, least: float) -> str:
    was, now = (measure.shortfall(sums.sum(axis=0)) for sums in (before, after))
    if not now < was:
        return "which is no gain"
    if np.hstack([before, after]).any(axis=1).sum() < FEWEST_CLUSTERS:
        return "but so little footage cannot tell a gain from chance"
    # As a ratio, a fall in errors does not vary with how much traffic a resample happens to hold.
    if not paired_gain(before, after, lambda sums: -np.log1p(measure.cost(sums)), CONFIDENCE).low > 0:
        return "which is within chance"
    fall = measure.cost(before.sum(axis=0)) - measure.cost(after.sum(axis=0))
    if was - now < least * was or fall < measure.least_fall:
        return "which is too small a gain to trust"
    return ""


@dataclass(frozen=True)
class LabelledFrames:
    """Frames of one sequence, on which detectors are compared."""

    truth: PointTable
    numbers: Array
    size: tuple[int, int]
    rules: Rules
    spacing: int = 1
    """How far apart the numbers of a clip's frames are."""

    def counts(self, found: PointTable, threshold: float) -> Array:
        """Return the hits, false alarms and misses in each cell of a grid, for each block of frames."""
        assert found.score is not None
        found = found[found.score > threshold]
        blocks, block_of = np.unique(
            (self.numbers - self.numbers[:1]) // (BLOCK_STEPS * self.spacing), return_inverse=True
        )
        counts = np.zeros((len(blocks), GRID_CELLS, GRID_CELLS, 3))
        for number, block in zip(self.numbers.tolist(), block_of, strict=True):
            verdicts = match_frame(found, self.truth, number, self.rules)
            for column, xy in enumerate((verdicts.hits, verdicts.false_alarms, verdicts.misses)):
                x, y = (xy * GRID_CELLS // self.size).astype(int).clip(0, GRID_CELLS - 1).T
                np.add.at(counts, (block, y, x, column), 1)
        return counts.reshape(-1, 3)


def pooled_counts(parts: list[LabelledFrames], found: list[PointTable], threshold: float) -> Array:
    """Return the clusters of several sequences, given a detector's results on each."""
    return np.vstack([part.counts(each, threshold) for part, each in zip(parts, found, strict=True)])


def best_threshold(parts: list[LabelledFrames], found: list[PointTable], slack: float = 0) -> float:
    """Return the lowest of `THRESHOLDS` whose 1 - F1 is the least, or within a share `slack` of that."""
    shortfalls = np.array(
        [F1.shortfall(pooled_counts(parts, found, each).sum(axis=0)) for each in THRESHOLDS]
    )
    return THRESHOLDS[np.argmax(shortfalls <= (1 + slack) * shortfalls.min())]
