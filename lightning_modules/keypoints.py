"""Stage `keypoints`: learning a heatmap of vehicle centres from the VQ-VAE's codes."""

from collections.abc import Mapping
from dataclasses import asdict
from itertools import zip_longest
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from lightning.pytorch.trainer.states import TrainerFn
from torch import Tensor

from wamitrack.arrays import Array
from wamitrack.detection.peaks import Peaks, find_peaks, non_maximum_suppression
from wamitrack.errors import InputError
from wamitrack.evaluation.figures import ColourScale, Example, Panel
from wamitrack.evaluation.validation import ClipDetections, ValidationOutput
from wamitrack.geometry.pixels import Window
from wamitrack.networks.architecture import (
    LATENT_STRIDE,
    ClipSpec,
    TransformerArchitecture,
    VqVaeArchitecture,
)
from wamitrack.networks.keypoints import KeypointNetwork, Prediction
from wamitrack.objectives.batches import ClipBatch, frames_of
from wamitrack.objectives.keypoint_losses import cross_entropy_loss, focal_loss, shape_prior
from wamitrack.objectives.targets import keypoint_targets

from .panels import clip_examples, frame_panel, reference_image
from .scores import DetectionScore, SumMetric
from .stage import StageModule, as_array, options_of, require_choice
from .vqvae import own_encoding

# The thresholds that validation tries: 0.1 to 0.7.
VALIDATION_THRESHOLDS = [round(0.1 + 0.02 * n, 2) for n in range(31)]
# The threshold until the first validation.
UNTUNED_THRESHOLD = 0.3
# Working pixels. A detection this near to a vehicle may match it: 4 m at the default scale.
MATCH_RADIUS_PX = 5.0
# The same for the paper's design: its 5 m, at 0.5 m a pixel.
PUBLISHED_RADIUS_PX = 10.0
# Queries that a figure has room for. The default network has as many.
SHOWN_QUERIES = 8
SCORES = ColourScale("score", 1.0, "viridis")
ATTENTION = ColourScale("attention, as a multiple of even attention")


class PredictedVehicles(NamedTuple):
    """The moving vehicles of one tile."""

    sequence: str | None
    frame: int | None
    xy: Array
    """In the frame's own pixels; or in the tile's, if its batch does not say where it was cut."""
    score: Array


class KeypointTransformer(StageModule):
    stage = "keypoints"
    figure_name = "attention"
    batch_types = (ClipBatch,)

    def __init__(
        self,
        vqvae: str | Path | None = None,
        architecture: TransformerArchitecture | None = None,
        encoding: VqVaeArchitecture | None = None,
        train_encoder: bool = True,
        loss: Literal["focal", "cross_entropy"] = "focal",
        alpha: float = 1.0,
        beta: float = 0.01,
        object_threshold: float = 0.3,
        largest_diameter: int = 12,
        stationary_weight: float = 0.3,
        commitment: float = 0.25,
        threshold: float | None = None,
        unlabelled_weight: float = 0.0,
        **kwargs: Any,
    ) -> None:
        """Its loss is `alpha` times the heatmap loss, and `beta` times the shape prior.

        Args:
            vqvae: The VQ-VAE's run, which gives the encoder, the codebook and their sizes.
            architecture: The sizes of the Transformer and its head.
            encoding: The encoder's sizes, for features that need no VQ-VAE when none is given.
            train_encoder: Fine-tune the VQ-VAE's encoder.
            loss: The heatmap loss.
            alpha: Weight of the heatmap loss.
            beta: Weight of the shape prior.
            object_threshold: The shape prior takes a pixel above this as predicted object.
            largest_diameter: The shape prior's reach across a vehicle, in pixels.
            stationary_weight: Weight of the stationary channel against the moving one.
            unlabelled_weight: Weight of "nothing is parked here" on ground whose parked cars have no labels.
                That is mostly true, and without it the stationary channel never learns real roofs and trees.
            commitment: Weight of the term that holds a fine-tuned encoder near the codes.
            threshold: The least score of a detection; by default, the best in validation.
        """
        super().__init__(**kwargs)
        require_choice("loss", loss, "focal", "cross_entropy")
        self.heatmap_loss = focal_loss if loss == "focal" else cross_entropy_loss
        self.alpha = alpha
        self.beta = beta
        self.commitment = commitment
        self.object_threshold = object_threshold
        self.largest_diameter = largest_diameter
        self.stationary_weight = stationary_weight
        self.unlabelled_weight = unlabelled_weight
        self.tunes_threshold = threshold is None
        self.threshold: float = (
            self.initial_setting("threshold", UNTUNED_THRESHOLD) if threshold is None else threshold
        )
        self.adopt(
            self.initial.network()
            if self.initial
            else self._build(vqvae, options_of(TransformerArchitecture, architecture), encoding)
        )
        has_codebook = self.network.codebook is not None
        self.train_encoder = train_encoder or not has_codebook
        self.network.encoder.requires_grad_(self.train_encoder).train(self.train_encoder)
        self.match_radius_px = (
            PUBLISHED_RADIUS_PX if self.network.architecture.is_published else MATCH_RADIUS_PX
        )

    def _build(
        self,
        vqvae: str | Path | None,
        architecture: TransformerArchitecture,
        encoding: VqVaeArchitecture | None,
    ) -> KeypointNetwork:
        if vqvae is None:
            if architecture.features == "vqvae":
                raise InputError(
                    "the keypoints stage needs the vqvae stage's weights: add --model.vqvae RUN (or shipped);"
                    ' in Python, vqvae="shipped"'
                )
            return KeypointNetwork(own_encoding(encoding), architecture)
        upstream = self.read_upstream(vqvae, "vqvae")
        network = KeypointNetwork(upstream.architecture, architecture)
        if architecture.features != "transformer":
            network.encoder = upstream.encoder
        if architecture.features == "vqvae":
            network.codebook = upstream.codebook
        return network

    def forward(self, clips: Tensor | ClipBatch) -> Tensor:
        """(batch, frames, tile, tile) clips to (batch, 2, tile, tile) heatmaps: moving, then stationary."""
        return self.network(frames_of(clips))

    def predict_step(
        self, batch: Tensor | ClipBatch, batch_idx: int = 0, dataloader_idx: int = 0
    ) -> list[PredictedVehicles]:
        heatmaps = self(batch)[:, 0]
        if not isinstance(batch, ClipBatch):
            found = decode(as_array(heatmaps), self.threshold)
            return [PredictedVehicles(None, None, peaks.xy, peaks.score) for peaks in found]
        found = self._decode(heatmaps, batch, self.threshold)
        return [
            PredictedVehicles(origin.sequence, origin.frame, origin.to_frame(peaks.xy), peaks.score)
            if origin
            else PredictedVehicles(None, None, peaks.xy, peaks.score)
            for peaks, origin in zip_longest(found, batch.origins)
        ]

    @property
    def sample_spec(self) -> ClipSpec:
        return self.network.encoding.clips

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"encoding": asdict(self.network.encoding)}

    def learned(self) -> dict[str, Any]:
        return super().learned() | {"threshold": self.threshold}

    def recall(self, learned: Mapping[str, Any]) -> None:
        super().recall(learned)
        if self.tunes_threshold:
            self.threshold = learned["threshold"]

    def scores(self) -> list[SumMetric]:
        """Only a validation within training chooses the threshold; any other scores the one in hand."""
        trainer = self.trainer
        tuning = (
            self.tunes_threshold and trainer.state.fn == TrainerFn.FITTING and not trainer.sanity_checking
        )
        thresholds = VALIDATION_THRESHOLDS if tuning else [self.threshold]
        return [*super().scores(), DetectionScore(thresholds, self.match_radius_px)]

    def log_metrics(self, by_loader: list[dict[str, float]]) -> None:
        self.threshold = by_loader[0]["threshold"]
        super().log_metrics(by_loader)

    def losses(self, batch: ClipBatch) -> dict[str, Tensor]:
        prediction = self.network.predict(batch.frames)
        heatmap, shape, vehicles = self._loss_sums(prediction, batch)
        ranks = torch.distributed.get_world_size() if torch.distributed.is_initialized() else 1
        vehicles = self.global_mean(vehicles).clamp(min=1 / ranks)
        terms = {"heatmap": heatmap / vehicles, "shape": shape / vehicles}
        loss = self.alpha * terms["heatmap"] + self.beta * terms["shape"]
        if prediction.quantised is not None:
            terms["commitment"] = prediction.quantised.commitment_loss
            loss = loss + self.commitment * terms["commitment"]
            if not self.network.codebook.moving_average:
                loss = loss + prediction.quantised.codebook_loss
        return {"loss": loss} | terms

    def validation_output(self, batch: ClipBatch) -> ValidationOutput:
        prediction = self.network.predict(batch.frames)
        heatmap, shape, vehicles = self._loss_sums(prediction, batch)
        least_score = min(VALIDATION_THRESHOLDS[0], self.threshold)
        found = self._decode(self.network.heatmaps(prediction)[:, 0], batch, least_score)
        tile, findings = Window(0, 0, *batch.valid.shape[1:]), []
        for clip, peaks in enumerate(found):
            points = batch.points.where(batch.points.image == reference_image(batch, clip))
            xy = as_array(points.xy)
            wanted = as_array(points.moving & ~points.doubtful) & tile.contains(xy)
            findings.append(ClipDetections(peaks.xy, peaks.score, xy[wanted], xy[~wanted]))
        codes = None
        if prediction.quantised is not None:
            codes = as_array(self.network.codebook.count(prediction.quantised.indices))
        return ValidationOutput(
            float(self.alpha * heatmap + self.beta * shape), float(vehicles), findings, code_counts=codes
        )

    def examples(self, batch: ClipBatch) -> list[Example]:
        return clip_examples(batch, self._panels)

    def _panels(self, batch: ClipBatch, clip: int) -> list[Panel]:
        """Show each query's attention; or with several latent frames, each frame's queries together."""
        prediction = self.network.predict(batch.frames)
        heatmaps = self.network.heatmaps(prediction)[:, 0]
        found = self._decode(heatmaps, batch, self.threshold)[clip].xy
        attention = as_array(prediction.attention[clip]) * self.network.side**2
        if len(attention) > 1:
            maps = {f"frame {frame + 1}": queries.mean(axis=0) for frame, queries in enumerate(attention)}
        else:
            maps = {f"query {query + 1}": each for query, each in enumerate(attention[0, :SHOWN_QUERIES])}
        return [
            frame_panel(batch, clip, found),
            Panel("heatmap", as_array(heatmaps[clip]), SCORES),
            *(
                Panel(title, each, ATTENTION, cell_px=LATENT_STRIDE, predicted=found)
                for title, each in maps.items()
            ),
        ]

    def _decode(self, heatmaps: Tensor, batch: ClipBatch, threshold: float) -> list[Peaks]:
        """Return each clip's detections, but for those in ignored regions."""
        images = [reference_image(batch, clip) for clip in range(len(heatmaps))]
        valid = as_array(batch.valid[images])
        ignored = np.zeros_like(valid) if batch.ignored is None else as_array(batch.ignored[images])
        # Blanking a region first would leave false peaks along its edge.
        found = decode(as_array(heatmaps) * (valid | ignored), threshold)
        return [_outside(peaks, mask) for peaks, mask in zip(found, ignored, strict=True)]

    def _loss_sums(self, prediction: Prediction, batch: ClipBatch) -> tuple[Tensor, Tensor, Tensor]:
        """Return the heatmap loss and the shape prior, each summed, and the vehicles to divide by."""
        logits = prediction.logits.flatten(0, 1).float()
        targets, weights = keypoint_targets(batch, self.unlabelled_weight)
        weights = weights * weights.new_tensor([1, self.stationary_weight])[:, None, None]
        shape = logits.new_zeros(())
        if self.beta:
            moving = batch.points.where(batch.points.moving & ~batch.points.doubtful)
            shape = shape_prior(logits[:, 0].sigmoid(), moving, self.object_threshold, self.largest_diameter)
        return (self.heatmap_loss(logits, targets, weights), shape, torch.sum((targets == 1) * weights))


def decode(heatmaps: Array, threshold: float) -> list[Peaks]:
    """Return each heatmap's peaks, after the non-maximum suppression that `detect` applies."""
    peaks, found = find_peaks(heatmaps, threshold), []
    for image in range(len(heatmaps)):
        own = _rows(peaks, peaks.image == image)
        found.append(_rows(own, non_maximum_suppression(own.xy, own.score)))
    return found


def _outside(peaks: Peaks, mask: Array) -> Peaks:
    column, row = np.rint(peaks.xy).astype(int).clip(0, len(mask) - 1).T
    return _rows(peaks, ~mask[row, column])


def _rows(peaks: Peaks, kept: Array) -> Peaks:
    return Peaks(peaks.image[kept], peaks.xy[kept], peaks.score[kept])
