"""Stage `roi`: learning where to look."""

from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor
from torch.nn.functional import avg_pool2d, max_pool2d

from wamitrack.evaluation.figures import ColourScale, Example, Panel
from wamitrack.evaluation.validation import RegionCounts, ValidationOutput
from wamitrack.networks.architecture import ROI_STRIDE, ClipSpec, RoiArchitecture
from wamitrack.networks.roi import RoiNetwork
from wamitrack.objectives.batches import ClipBatch, frames_of
from wamitrack.objectives.targets import density_targets

from .panels import clip_examples, frame_panel
from .scores import RegionScore, SumMetric
from .stage import StageModule, as_array, options_of

# Of a lone vehicle's peak. It is low, since a region too many costs only time.
DEFAULT_THRESHOLD = 0.2
DENSITY = ColourScale("share of a vehicle's peak", 1.0, "viridis")


class RoiRegressor(StageModule):
    stage = "roi"
    figure_name = "regions"
    batch_types = (ClipBatch,)

    def __init__(
        self,
        architecture: RoiArchitecture | None = None,
        sigma: float = 0.7,
        ceiling: float | None = 1.0,
        threshold: float | None = None,
        **kwargs: Any,
    ) -> None:
        """Regresses summed Gaussians on the moving vehicles, by squared error.

        Args:
            architecture: The network's sizes.
            sigma: Of each Gaussian, in heatmap cells.
            ceiling: Cap the sum at this many lone peaks, so that counting a queue is not the task.
            threshold: Ground is kept where the heatmap passes this share of a lone vehicle's peak.
                By default, that of `init`, or else 0.2.
        """
        super().__init__(**kwargs)
        self.sigma = sigma
        self.ceiling = ceiling
        self.threshold = (
            self.initial_setting("threshold", DEFAULT_THRESHOLD) if threshold is None else threshold
        )
        self.adopt(
            self.initial.network() if self.initial else RoiNetwork(options_of(RoiArchitecture, architecture))
        )

    def forward(self, clips: Tensor | ClipBatch) -> Tensor:
        """(batch, frames, height, width) clips to (batch, height / 4, width / 4) heatmaps."""
        return self.network(frames_of(clips))

    def predict_step(self, batch: Tensor | ClipBatch, batch_idx: int = 0, dataloader_idx: int = 0) -> Tensor:
        return self(batch)

    def scores(self) -> list[SumMetric]:
        return [*super().scores(), RegionScore()]

    @property
    def sample_spec(self) -> ClipSpec:
        return self.network.architecture.clips

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"threshold": self.threshold}

    def losses(self, batch: ClipBatch) -> dict[str, Tensor]:
        return {"loss": self._errors(self.network(batch.frames), batch).mean()}

    def validation_output(self, batch: ClipBatch) -> ValidationOutput:
        heatmaps = self.network(batch.frames)
        kept = self._kept(heatmaps)
        points = batch.points.where(batch.points.surely_moving)
        cells = ((points.xy + 0.5) / ROI_STRIDE).floor().long()
        inside = ((cells >= 0) & (cells < kept.shape[-1])).all(dim=1)
        found = kept[points.image[inside], cells[inside, 1], cells[inside, 0]]
        errors = self._errors(heatmaps, batch)
        if batch.ignored is not None:
            kept = kept[avg_pool2d(batch.ignored.float(), ROI_STRIDE) < 1]
        regions = RegionCounts(len(found), int(found.sum()), kept.numel(), int(kept.sum()))
        return ValidationOutput(float(errors.sum()), errors.numel(), regions=regions)

    def examples(self, batch: ClipBatch) -> list[Example]:
        return clip_examples(batch, self._panels)

    def _panels(self, batch: ClipBatch, clip: int) -> list[Panel]:
        heatmap = self.network(batch.frames[clip : clip + 1])
        frame = frame_panel(batch, clip)
        kept = as_array(self._kept(heatmap)[0]).repeat(ROI_STRIDE, axis=0).repeat(ROI_STRIDE, axis=1)
        return [
            frame,
            Panel("heatmap", as_array(heatmap[0]), DENSITY, cell_px=ROI_STRIDE, truth=frame.truth),
            replace(frame, title="ground kept", image=np.where(kept, frame.image, np.nan)),
        ]

    def _kept(self, heatmaps: Tensor) -> Tensor:
        return max_pool2d(heatmaps, 3, stride=1, padding=1) > self.threshold

    def _errors(self, heatmaps: Tensor, batch: ClipBatch) -> Tensor:
        points = batch.points
        sure, unsure = (
            density_targets(points.where(rows), heatmaps.shape, ROI_STRIDE, self.sigma)
            for rows in (points.surely_moving, points.doubtful)
        )
        # Anything from the sure vehicles alone to the doubtful ones too is right.
        target = heatmaps.detach().float().clamp(sure, sure + unsure).clamp(0, self.ceiling)
        return (heatmaps.float() - target).square() * avg_pool2d(batch.valid.float(), ROI_STRIDE)
