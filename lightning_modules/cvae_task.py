"""What `SiameseCvaeTracker` does in its `cvae` stage: reconstructing crops."""

import functools
from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor, cat

from wamitrack.evaluation.figures import Example, Panel
from wamitrack.evaluation.validation import ValidationOutput
from wamitrack.networks.cvae import PIXEL_MEAN, PIXEL_STD, CvaeNetwork
from wamitrack.objectives.batches import PairBatch
from wamitrack.preprocessing.crops import CropSpec

from .panels import reconstruction_panels
from .scores import SumMetric
from .stage import as_array


@dataclass(frozen=True)
class CvaeTask:
    network: CvaeNetwork
    kl_weight: float

    figure_name = "reconstructions"
    batch_types = (PairBatch,)

    @property
    def sample_spec(self) -> CropSpec:
        return replace(self.network.architecture.crops, templates_only=True)

    def arguments(self) -> dict[str, Any]:
        return {"encoding": self.network.architecture}

    def settings(self) -> dict[str, Any]:
        return {}

    def scores(self) -> list[SumMetric]:
        return []

    def forward(self, template: Tensor, search: Tensor | None) -> Tensor:
        return self.network.encoder(template)

    def losses(self, batch: PairBatch) -> dict[str, Tensor]:
        inputs, outputs, divergence = self.network(cat([batch.first, batch.recent]))
        terms = {"reconstruction": (outputs - inputs).square().mean(), "kl": divergence.mean()}
        return {"loss": terms["reconstruction"] + self.kl_weight * terms["kl"]} | terms

    def validation_output(self, batch: PairBatch) -> ValidationOutput:
        return ValidationOutput(float(self.losses(batch)["loss"]) * len(batch.first), len(batch.first))

    def examples(self, batch: PairBatch) -> list[Example]:
        return [Example("", "", functools.partial(self._reconstruction, crop)) for crop in batch.first]

    def _reconstruction(self, crop: Tensor) -> list[Panel]:
        given, rebuilt = (
            ((as_array(side[0].permute(1, 2, 0)) * PIXEL_STD + PIXEL_MEAN) / 255).clip(0, 1)
            for side in self.network(crop[None])[:2]
        )
        return reconstruction_panels("crop", given, rebuilt)
