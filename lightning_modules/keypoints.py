"""Stage `keypoints`: learning a heatmap of vehicle centres from the VQ-VAE's codes."""

from collections.abc import Mapping
from dataclasses import asdict
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from lightning.pytorch.trainer.states import TrainerFn
from torch import Tensor

from wamitrack.arrays import Array
from wamitrack.detection.peaks import Peaks, find_peaks, non_maximum_suppression, sizes_at
from wamitrack.errors import InputError
from wamitrack.evaluation.figures import ColourScale, Example, Panel
from wamitrack.evaluation.validation import ClipDetections, ValidationOutput
from wamitrack.geometry.pixels import Window
from wamitrack.model_files.pretrained import start_from
from wamitrack.networks.architecture import (
    LATENT_STRIDE,
    ClipSpec,
    TransformerArchitecture,
    VqVaeArchitecture,
)
from wamitrack.networks.detail import detail_heatmaps
from wamitrack.networks.heads import Maps
from wamitrack.networks.keypoints import KeypointNetwork, Prediction
from wamitrack.objectives.batches import ClipBatch, frames_of
from wamitrack.objectives.keypoint_objective import HEATMAP_LOSSES, HeatmapLoss, KeypointObjective, LossSum
from wamitrack.objectives.size_losses import size_loss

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


class Reading(NamedTuple):
    prediction: Prediction
    detail: Maps | None
    heatmaps: Tensor
    sizes: Tensor | None
    """These two are the detail branch's for the clips that have detail, and the head's for the rest."""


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
        loss: HeatmapLoss = "focal",
        alpha: float = 1.0,
        beta: float = 0.01,
        object_threshold: float = 0.3,
        largest_diameter: int = 12,
        stationary_weight: float = 0.3,
        commitment: float = 0.25,
        threshold: float | None = None,
        unlabelled_weight: float = 0.0,
        size_weight: float = 0.5,
        freeze_base: bool = False,
        pretrained: str | None = None,
        **kwargs: Any,
    ) -> None:
        """Its loss is `alpha` times the heatmap loss, `beta` times the shape prior, and the size loss.

        Args:
            vqvae: The VQ-VAE's run, which gives the encoder, the codebook and their sizes.
            architecture: The sizes of the Transformer and its head. With `init`, only `sizes` and `detail`
                count: they add those parts, or change the branch.
            encoding: The encoder's sizes, for features that need no VQ-VAE when none is given.
            train_encoder: Fine-tune the VQ-VAE's encoder.
            loss: The head's heatmap loss. The detail branch has the quality focal loss.
            alpha: Weight of the heatmap loss.
            beta: Weight of the shape prior.
            object_threshold: The shape prior takes a pixel above this as predicted object.
            largest_diameter: The shape prior's reach across a vehicle, in pixels.
            stationary_weight: Weight of the stationary channel against the moving one.
            unlabelled_weight: Weight of "nothing is parked here" on ground whose parked cars have no labels.
                That is mostly true, and without it the stationary channel never learns real roofs and trees.
            commitment: Weight of the term that holds a fine-tuned encoder near the codes.
            threshold: The least score of a detection; by default, the best in validation.
            size_weight: Weight of the loss on lengths, widths and angles.
            freeze_base: Train only the sizes and the detail branch, so that coarse footage keeps its heatmaps.
            pretrained: Start the detail branch from ResNet-18: a name such as `timm/resnet18.tv_in1k`,
                which is downloaded, or a safetensors file.
        """
        super().__init__(**kwargs)
        require_choice("loss", loss, *HEATMAP_LOSSES)
        self.objective = KeypointObjective(
            loss, object_threshold, largest_diameter, stationary_weight, unlabelled_weight
        )
        self.alpha = alpha
        self.beta = beta
        self.size_weight = size_weight
        self.commitment = commitment
        self.freeze_base = freeze_base
        self.knows_sizes: bool = self.initial_setting("knows_sizes", False)
        """Whether any label had a box. Until then, the sizes that it gives mean nothing."""
        self.tunes_threshold = threshold is None
        self.threshold: float = (
            self.initial_setting("threshold", UNTUNED_THRESHOLD) if threshold is None else threshold
        )
        architecture = options_of(TransformerArchitecture, architecture)
        if self.initial:
            self.adopt(self.initial.network().grown(architecture.sizes, architecture.detail))
        else:
            self.adopt(self._build(vqvae, architecture, encoding))
        self.train_encoder = train_encoder or self.network.codebook is None
        self.network.encoder.requires_grad_(self.train_encoder).train(self.train_encoder)
        if pretrained:
            self._start_detail_from(pretrained)
        if freeze_base:
            self._freeze_base()
        self.match_radius_px = (
            PUBLISHED_RADIUS_PX if self.network.architecture.is_published else MATCH_RADIUS_PX
        )

    def _start_detail_from(self, pretrained: str) -> None:
        if self.network.detail is None:
            raise InputError("model.pretrained is for architecture.detail, which is not set")
        if not (self.initial and self.initial.settings["architecture"].get("detail")):
            self.trained_on.add(start_from(self.network.detail.trunk.start_from, pretrained, "resnet18"))

    def _freeze_base(self) -> None:
        if self.network.head.sizes is None:
            raise InputError("model.freeze_base leaves nothing to train without architecture.sizes or detail")
        self.network.requires_grad_(False).eval()
        for part in filter(None, (self.network.head.sizes, self.network.detail)):
            part.requires_grad_(True).train()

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
        return self._read(clips).heatmaps

    def predict_step(
        self, batch: Tensor | ClipBatch, batch_idx: int = 0, dataloader_idx: int = 0
    ) -> list[PredictedVehicles]:
        reading = self._read(batch)
        if not isinstance(batch, ClipBatch):
            found = decode(as_array(reading.heatmaps[:, 0]), self.threshold, self._sizes(reading))
            return [PredictedVehicles(None, None, peaks.xy, peaks.score) for peaks in found]
        found = self._decode(reading, batch, self.threshold)
        return [
            PredictedVehicles(origin.sequence, origin.frame, origin.to_frame(peaks.xy), peaks.score)
            if origin
            else PredictedVehicles(None, None, peaks.xy, peaks.score)
            for peaks, origin in zip_longest(found, batch.origins)
        ]

    @property
    def sample_spec(self) -> ClipSpec:
        return self.network.clips

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"encoding": asdict(self.network.encoding)}

    def learned(self) -> dict[str, Any]:
        return super().learned() | {"threshold": self.threshold, "knows_sizes": self.knows_sizes}

    def recall(self, learned: Mapping[str, Any]) -> None:
        super().recall(learned)
        self.knows_sizes = learned.get("knows_sizes", False)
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
        sums = self._loss_sums(prediction, self._read_detail(prediction, batch), batch)
        ranks = torch.distributed.get_world_size() if torch.distributed.is_initialized() else 1
        counts = self.global_mean(torch.stack([each.vehicles.float() for each in sums.values()]))
        vehicles = dict(zip(sums, counts, strict=True))
        self.knows_sizes = self.knows_sizes or any(
            vehicles.get(name, 0) > 0 for name in ("size", "detail_size")
        )
        terms = {name: each.total / vehicles[name].clamp(min=1 / ranks) for name, each in sums.items()}
        loss = self._weighted(terms)
        if prediction.quantised is not None and not self.freeze_base:
            terms["commitment"] = prediction.quantised.commitment_loss
            loss = loss + self.commitment * terms["commitment"]
            if not self.network.codebook.moving_average:
                loss = loss + prediction.quantised.codebook_loss
        return {"loss": loss} | terms

    def validation_output(self, batch: ClipBatch) -> ValidationOutput:
        reading = self._read(batch)
        prediction = reading.prediction
        sums = self._loss_sums(prediction, reading.detail, batch)
        found = self._decode(reading, batch, min(VALIDATION_THRESHOLDS[0], self.threshold))
        tile, findings = Window(0, 0, *batch.valid.shape[1:]), []
        for clip, peaks in enumerate(found):
            points = batch.points.where(batch.points.image == reference_image(batch, clip))
            xy = as_array(points.xy)
            wanted = as_array(points.moving & ~points.doubtful) & tile.contains(xy)
            findings.append(ClipDetections(peaks.xy, peaks.score, xy[wanted], xy[~wanted]))
        codes = None
        if prediction.quantised is not None:
            codes = as_array(self.network.codebook.count(prediction.quantised.indices))
        loss = self._weighted({name: each.total for name, each in sums.items()})
        vehicles = sum(each.vehicles for name, each in sums.items() if name.endswith("heatmap"))
        return ValidationOutput(float(loss), float(vehicles), findings, code_counts=codes)

    def examples(self, batch: ClipBatch) -> list[Example]:
        return clip_examples(batch, self._panels)

    def _panels(self, batch: ClipBatch, clip: int) -> list[Panel]:
        """Show each query's attention; or with several latent frames, each frame's queries together."""
        reading = self._read(batch)
        found = self._decode(reading, batch, self.threshold)[clip].xy
        attention = as_array(reading.prediction.attention[clip]) * self.network.side**2
        if len(attention) > 1:
            maps = {f"frame {frame + 1}": queries.mean(axis=0) for frame, queries in enumerate(attention)}
        else:
            maps = {f"query {query + 1}": each for query, each in enumerate(attention[0, :SHOWN_QUERIES])}
        return [
            frame_panel(batch, clip, found),
            Panel("heatmap", as_array(reading.heatmaps[clip, 0]), SCORES),
            *(
                Panel(title, each, ATTENTION, cell_px=LATENT_STRIDE, predicted=found)
                for title, each in maps.items()
            ),
        ]

    def _read_detail(self, prediction: Prediction, batch: ClipBatch) -> Maps | None:
        """Among several ranks the branch runs even on no clips, since all must use the same parameters."""
        is_needed = batch.detail is not None or torch.distributed.is_initialized()
        if self.network.detail is None or not is_needed:
            return None
        detailed = batch.with_detail_only()
        return self.network.read_detail(prediction, detailed.detail, detailed.detailed)

    def _read(self, clips: Tensor | ClipBatch) -> Reading:
        prediction = self.network.predict(frames_of(clips))
        heatmaps, sizes = self.network.heatmaps(prediction), self.network.size_maps(prediction)
        if not isinstance(clips, ClipBatch):
            return Reading(prediction, None, heatmaps, sizes)
        detail = self._read_detail(prediction, clips)
        if detail is not None and clips.detailed is not None:
            heatmaps = heatmaps.index_copy(0, clips.detailed, detail_heatmaps(detail.logits).to(heatmaps))
            sizes = sizes.index_copy(0, clips.detailed, detail.sizes)
        return Reading(prediction, detail, heatmaps, sizes)

    def _sizes(self, reading: Reading) -> Array | None:
        return as_array(reading.sizes) if self.knows_sizes and reading.sizes is not None else None

    def _decode(self, reading: Reading, batch: ClipBatch, threshold: float) -> list[Peaks]:
        """Return each clip's moving vehicles, but for those in ignored regions."""
        images = [reference_image(batch, clip) for clip in range(len(batch.frames))]
        valid = as_array(batch.valid[images])
        ignored = np.zeros_like(valid) if batch.ignored is None else as_array(batch.ignored[images])
        # Blanking a region first would leave false peaks along its edge.
        found = decode(as_array(reading.heatmaps[:, 0]) * (valid | ignored), threshold, self._sizes(reading))
        return [_outside(peaks, mask) for peaks, mask in zip(found, ignored, strict=True)]

    def _loss_sums(self, prediction: Prediction, detail: Maps | None, batch: ClipBatch) -> dict[str, LossSum]:
        sums = {} if detail is None else self.objective.of_detail(detail, batch.with_detail_only())
        if prediction.sizes is not None:
            sums["size"] = LossSum(*size_loss(prediction.sizes, batch.points))
        if self.freeze_base:
            return sums
        return self.objective.of_clips(prediction.logits.flatten(0, 1), batch, bool(self.beta)) | sums

    def _weighted(self, terms: dict[str, Tensor]) -> Tensor:
        weights = {"heatmap": self.alpha, "shape": self.beta, "size": self.size_weight}
        return torch.stack(
            [weights[name.removeprefix("detail_")] * term for name, term in terms.items()]
        ).sum()


def decode(heatmaps: Array, threshold: float, size_maps: Array | None = None) -> list[Peaks]:
    """Return each heatmap's peaks, after the non-maximum suppression that `detect` applies."""
    peaks, found = find_peaks(heatmaps, threshold), []
    for image in range(len(heatmaps)):
        own = _rows(peaks, peaks.image == image)
        sizes = None if size_maps is None else sizes_at(size_maps, own)
        found.append(_rows(own, non_maximum_suppression(own.xy, own.score, sizes)))
    return found


def _outside(peaks: Peaks, mask: Array) -> Peaks:
    column, row = np.rint(peaks.xy).astype(int).clip(0, len(mask) - 1).T
    return _rows(peaks, ~mask[row, column])


def _rows(peaks: Peaks, kept: Array) -> Peaks:
    return Peaks(peaks.image[kept], peaks.xy[kept], peaks.score[kept])
