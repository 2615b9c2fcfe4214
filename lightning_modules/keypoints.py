"""Stage `keypoints`: learning a heatmap of vehicle centres from the VQ-VAE's codes."""

from dataclasses import asdict
from typing import Any, Literal

import torch
from torch import Tensor

from wamitrack.detection.peaks import find_peaks
from wamitrack.errors import InputError
from wamitrack.evaluation.validation import ClipFindings, Panel, ValidationOutput
from wamitrack.geometry.pixels import Window
from wamitrack.model_files.weights import CHECKPOINT_KEY
from wamitrack.networks.architecture import ClipSpec, TransformerArchitecture, VqVaeArchitecture
from wamitrack.networks.keypoints import KeypointNetwork, Prediction
from wamitrack.objectives.batches import ClipBatch
from wamitrack.objectives.keypoint_losses import cross_entropy_loss, focal_loss, shape_prior
from wamitrack.objectives.targets import keypoint_targets

from .stage import StageModule, as_array

# Peaks under this are below every threshold that validation tries.
LEAST_SCORE = 0.05
UNTUNED_THRESHOLD = 0.3


class KeypointTransformer(StageModule):
    stage = "keypoints"

    def __init__(
        self,
        vqvae: str | None = None,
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
        self.heatmap_loss = focal_loss if loss == "focal" else cross_entropy_loss
        self.alpha, self.beta, self.commitment = alpha, beta, commitment
        self.object_threshold, self.largest_diameter = object_threshold, largest_diameter
        self.stationary_weight, self.unlabelled_weight = stationary_weight, unlabelled_weight
        self.tunes_threshold = threshold is None
        self.threshold = threshold or (
            self.initial.settings["threshold"] if self.initial else UNTUNED_THRESHOLD
        )
        self.adopt(
            self.initial.network()
            if self.initial
            else self._build(vqvae, architecture or TransformerArchitecture(), encoding)
        )
        has_codebook = self.network.codebook is not None
        self.train_encoder = train_encoder or not has_codebook
        self.network.encoder.requires_grad_(self.train_encoder).train(self.train_encoder)
        self.measures = ("code_counts",) if has_codebook else ()

    def _build(
        self, vqvae: str | None, architecture: TransformerArchitecture, encoding: VqVaeArchitecture | None
    ) -> KeypointNetwork:
        if vqvae is None:
            if architecture.features == "vqvae":
                raise InputError(
                    "the keypoints stage needs the vqvae stage's weights: add --model.vqvae RUN (or shipped)"
                )
            return KeypointNetwork(encoding or VqVaeArchitecture(), architecture)
        upstream = self.read(vqvae, "vqvae").network()
        network = KeypointNetwork(upstream.architecture, architecture)
        if architecture.features != "transformer":
            network.encoder = upstream.encoder
        if architecture.features == "vqvae":
            network.codebook = upstream.codebook
        return network

    @property
    def sample_spec(self) -> ClipSpec:
        return self.network.encoding.clips

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"encoding": asdict(self.network.encoding), "threshold": self.threshold}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if self.tunes_threshold:
            self.threshold = checkpoint[CHECKPOINT_KEY]["settings"]["threshold"]

    def losses(self, batch: ClipBatch) -> dict[str, Tensor]:
        prediction = self.network.predict(batch.frames)
        heatmap, shape, vehicles = self._loss_sums(prediction, batch)
        vehicles = self.global_mean(vehicles).clamp(min=1 / self.trainer.world_size)
        terms = {"heatmap": heatmap / vehicles, "shape": shape / vehicles}
        loss = self.alpha * terms["heatmap"] + self.beta * terms["shape"]
        if prediction.quantised is not None:
            terms["commitment"] = prediction.quantised.commitment_loss
            loss = (
                loss
                + self.commitment * terms["commitment"]
                + prediction.quantised.codebook_loss * (not self.network.codebook.moving_average)
            )
        return {"loss": loss} | terms

    def evidence(self, batch: ClipBatch) -> ValidationOutput:
        prediction = self.network.predict(batch.frames)
        heatmap, shape, vehicles = self._loss_sums(prediction, batch)
        frames = self.network.frames
        images = range(frames // 2, len(batch.valid), frames)
        peaks = find_peaks(
            as_array(self.network.heatmaps(prediction)[:, 0] * batch.valid[images]), LEAST_SCORE
        )
        findings = []
        for n, image in enumerate(images):
            points = batch.points.where(batch.points.image == image)
            xy, here = as_array(points.xy), peaks.image == n
            wanted = as_array(points.moving & ~points.doubtful) & Window(
                0, 0, *batch.valid.shape[1:]
            ).contains(xy)
            findings.append(ClipFindings(peaks.xy[here], peaks.score[here], xy[wanted], xy[~wanted]))
        codes = (
            None
            if prediction.quantised is None
            else as_array(self.network.codebook.count(prediction.quantised.indices))
        )
        return ValidationOutput(
            float(self.alpha * heatmap + self.beta * shape), float(vehicles), findings, code_counts=codes
        )

    def figures(self, batch: ClipBatch) -> dict[str, list[list[Panel]]]:
        prediction, frames = self.network.predict(batch.frames), self.network.frames
        attention = as_array(prediction.attention / prediction.attention.amax(dim=(-2, -1), keepdim=True))
        heatmaps, rows = as_array(self.network.heatmaps(prediction)[:, 0]), []
        for n, clip in enumerate(as_array(batch.frames)):
            reference = clip[len(clip) // 2]
            truth = as_array(
                batch.points.xy[batch.points.moving & (batch.points.image == n * frames + frames // 2)]
            )
            if frames > 1:
                maps = [
                    Panel(f"attention, frame {t + 1}", clip[t], attention[n, t].mean(axis=0))
                    for t in range(frames)
                ]
            else:
                maps = [
                    Panel(f"query {q + 1}", reference, heat) for q, heat in enumerate(attention[n, 0, :8])
                ]
            rows.append(
                [Panel("truth", reference, truth=truth), Panel("heatmap", reference, heatmaps[n]), *maps]
            )
        return {"attention": rows}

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
