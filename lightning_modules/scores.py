"""torchmetrics `Metric`s whose states are sums, so that ranks combine exactly."""

from dataclasses import astuple

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric

from wamitrack.evaluation.metrics.detections import DetectionCounts, match_detections
from wamitrack.evaluation.validation import ValidationOutput


class SumMetric(Metric):
    """A metric with one state: float64 sums, which hold any count exactly."""

    full_state_update = False
    sums: Tensor

    def __init__(self, *shape: int) -> None:
        super().__init__(compute_with_cache=False)
        self.add_state("sums", torch.zeros(shape, dtype=torch.float64), dist_reduce_fx="sum")

    def update(self, output: ValidationOutput | None) -> None:
        if output is not None:
            self.sums += torch.tensor(np.array(self.terms(output), float), device=self.sums.device)

    def terms(self, output: ValidationOutput) -> object:
        """Return what a batch adds to the sums."""
        raise NotImplementedError


class MeanLoss(SumMetric):
    def __init__(self) -> None:
        super().__init__(2)

    def terms(self, output: ValidationOutput) -> object:
        return output.loss_sum, output.loss_count

    def compute(self) -> dict[str, float]:
        total, count = self.sums.tolist()
        return {"loss": total / max(count, 1)}


class DetectionScore(SumMetric):
    """Precision, recall and F1, at whichever of the thresholds gives the best F1."""

    def __init__(self, thresholds: list[float], radius: float) -> None:
        super().__init__(len(thresholds), 3)
        self.thresholds = thresholds
        self.radius = radius

    def terms(self, output: ValidationOutput) -> object:
        totals = np.zeros(self.sums.shape)
        for clip in output.findings or []:
            kept = [int((clip.scores > threshold).sum()) for threshold in self.thresholds]
            ranked = clip.found[np.argsort(-clip.scores, kind="stable")]
            counts = {
                n: astuple(match_detections(ranked[:n], clip.wanted, clip.neutral, self.radius).counts)
                for n in set(kept)
            }
            totals += [counts[n] for n in kept]
        return totals

    def compute(self) -> dict[str, float]:
        counts = [DetectionCounts(*row) for row in self.sums.long().tolist()]
        best = max(range(len(counts)), key=lambda n: (counts[n].f1, -abs(n - len(counts) / 2)))
        return counts[best].metrics() | {"threshold": self.thresholds[best]}


class BoxScore(SumMetric):
    """Success and precision, in which sequences weigh equally."""

    def __init__(self) -> None:
        super().__init__(4)

    def terms(self, output: ValidationOutput) -> object:
        assert output.boxes is not None
        return *output.boxes.metrics().values(), 1

    def compute(self) -> dict[str, float]:
        *totals, sequences = self.sums.tolist()
        names = "success", "precision_20", "precision_50"
        return {name: total / max(sequences, 1) for name, total in zip(names, totals, strict=True)}


class RegionScore(SumMetric):
    """The ROI stage's trade: the share of vehicles that it keeps, against the share of ground."""

    def __init__(self) -> None:
        super().__init__(4)

    def terms(self, output: ValidationOutput) -> object:
        assert output.regions is not None
        return astuple(output.regions)

    def compute(self) -> dict[str, float]:
        vehicles, vehicles_kept, cells, cells_kept = self.sums.tolist()
        return {"vehicles_kept": vehicles_kept / max(vehicles, 1), "area_kept": cells_kept / max(cells, 1)}
