"""Stage `keypoints`: learning a heatmap of vehicle centres from the VQ-VAE's codes."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch.trainer.states import TrainerFn
from torch import Tensor

from wamitrack.errors import InputError
from wamitrack.evaluation.figures import Example, Panel
from wamitrack.evaluation.validation import ClipDetections, ValidationOutput
from wamitrack.geometry.pixels import Window
from wamitrack.model_files.pretrained import start_from
from wamitrack.model_files.weights import StageWeights, read_weights
from wamitrack.networks.architecture import (
    ClipSpec,
    TransformerArchitecture,
    VqVaeArchitecture,
)
from wamitrack.networks.keypoints import KeypointNetwork, Prediction
from wamitrack.objectives.batches import ClipBatch
from wamitrack.objectives.keypoint_objective import HEATMAP_LOSSES, HeatmapLoss, KeypointObjective, LossSum
from wamitrack.objectives.size_losses import size_loss

from .keypoint_reading import PredictedVehicles, decode, in_frames, read
from .panels import clip_examples, keypoint_panels, reference_points
from .rehearsal import Rehearsal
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
        rehearse: bool = False,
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
            freeze_base: Train only the sizes and the detail branch, so coarse footage keeps its heatmaps.
            pretrained: Start the detail branch from ResNet-18: a name such as `timm/resnet18.tv_in1k`,
                which is downloaded, or a safetensors file. It gives what `init` does not.
            rehearse: Where the labels give no size, or leave parked vehicles out, teach what `init` sees.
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
        self.rehearses = rehearse
        self._rehearsal: Rehearsal | None = None
        self.knows_sizes: bool = self.initial_setting("knows_sizes", False)
        """Whether any label had a box. Until then, the sizes that it gives mean nothing."""
        self.tunes_threshold = threshold is None
        self.threshold: float = (
            self.initial_setting("threshold", UNTUNED_THRESHOLD) if threshold is None else threshold
        )
        architecture = options_of(TransformerArchitecture, architecture)
        if self.initial is None:
            before, network = None, self._build(vqvae, architecture, encoding)
        else:
            network = before = self.initial.network()
            if not self.is_restored:  # a checkpoint goes on with the parts that it has
                network = before.grown(architecture.sizes, architecture.detail)
            if network.detail is not None and before.detail is None:
                self.frame_preparation.pop("detail_gsd", None)  # a new branch has no scale yet
        if network.detail_base and not (before and before.detail_base):
            raise InputError("architecture.detail.own_base is only for weights that have one")
        if pretrained and not self.is_restored:
            self._start_detail_from(pretrained, network, before)
        self.train_encoder = train_encoder or network.codebook is None
        self._take(network)
        self.match_radius_px = PUBLISHED_RADIUS_PX if network.architecture.is_published else MATCH_RADIUS_PX

    def _take(self, network: KeypointNetwork) -> None:
        """Adopt it, and freeze the parts that are not to be trained."""
        self.adopt(network)
        network.encoder.requires_grad_(self.train_encoder).train(self.train_encoder)
        if network.detail_base:
            network.detail_base.requires_grad_(False).eval()
        if not self.freeze_base:
            return
        if network.head.sizes is None:
            raise InputError("model.freeze_base leaves nothing to train without architecture.sizes or detail")
        network.requires_grad_(False).eval()
        for part in filter(None, (network.head.sizes, network.detail)):
            part.requires_grad_(True).train()

    def _start_detail_from(
        self, pretrained: str, network: KeypointNetwork, before: KeypointNetwork | None
    ) -> None:
        if network.detail is None:
            raise InputError("model.pretrained is for architecture.detail, which is not set")
        trunk = network.detail.trunk
        trained = before.detail.trunk.state_dict() if before and before.detail else {}
        if trunk.state_dict().keys() - trained.keys():
            self.trained_on.add(start_from(trunk.start_from, pretrained, "resnet18"))
            trunk.load_state_dict(trained, strict=False)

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
        return read(self.network, clips).heatmaps

    def predict_step(
        self, batch: Tensor | ClipBatch, batch_idx: int = 0, dataloader_idx: int = 0
    ) -> list[PredictedVehicles]:
        found = decode(read(self.network, batch), batch, self.threshold, self.knows_sizes)
        return in_frames(found, batch) if isinstance(batch, ClipBatch) else found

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

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Weights go on with the parts that they have, whatever `init` and the configs have gained since."""
        weights, own = StageWeights.of(checkpoint), self.network.architecture
        if weights.stage == self.stage:
            stored = TransformerArchitecture(**weights.settings["architecture"])
            if (stored.sizes, stored.detail) != (own.sizes, own.detail):
                self._take(
                    KeypointNetwork(
                        self.network.encoding, replace(own, sizes=stored.sizes, detail=stored.detail)
                    )
                )
        super().on_load_checkpoint(checkpoint)

    def on_train_start(self) -> None:
        super().on_train_start()
        if self.frame_preparation.get("detail_gsd") and self.network.detail is None:
            raise InputError("data.detail_gsd is for model.architecture.detail, which is not set")
        if self.rehearses and (init := self.hparams["init"]) and self.network.architecture.sizes:
            self._rehearsal = Rehearsal(read_weights(init, self.stage), self.device)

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
        batch, parked = self._rehearsal(batch) if self._rehearsal else (batch, None)
        prediction = self.network.predict(batch.frames)
        sums = self._loss_sums(prediction, batch)
        # Among several ranks the branch runs even on no clips, since all must use the same parameters.
        if self.network.detail is not None and (
            batch.detail is not None or torch.distributed.is_initialized()
        ):
            detailed = batch.with_detail_only()
            detail = self.network.read_detail(batch.frames, detailed.detail, detailed.detailed, prediction)
            sums |= self.objective.of_detail(detail, detailed, parked)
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
        reading = read(self.network, batch)
        prediction = reading.prediction
        sums = self._loss_sums(prediction, batch)
        if reading.detail is not None:
            sums |= self.objective.of_detail(reading.detail, batch.with_detail_only())
        found = decode(reading, batch, min(VALIDATION_THRESHOLDS[0], self.threshold), self.knows_sizes)
        tile, findings = Window(0, 0, *batch.valid.shape[1:]), []
        for clip, peaks in enumerate(found):
            points = reference_points(batch, clip)
            xy = as_array(points.xy)
            wanted = as_array(points.surely_moving) & tile.contains(xy)
            findings.append(ClipDetections(peaks.xy, peaks.score, xy[wanted], xy[~wanted]))
        codes = None
        if prediction.quantised is not None:
            codes = as_array(self.network.codebook.count(prediction.quantised.indices))
        # Sizes that were never taught, as those that a config adds to older weights, are no part of a figure.
        loss = self._weighted(
            {
                name: each.total * (self.knows_sizes or not name.endswith("size"))
                for name, each in sums.items()
            }
        )
        counted = ("size", "detail_heatmap") if self.freeze_base else ("heatmap", "detail_heatmap")
        vehicles = sum(sums[name].vehicles for name in counted if name in sums)
        return ValidationOutput(float(loss), float(vehicles), findings, code_counts=codes)

    def examples(self, batch: ClipBatch) -> list[Example]:
        return clip_examples(batch, self._panels)

    def _panels(self, batch: ClipBatch, clip: int) -> list[Panel]:
        reading = read(self.network, batch)
        found = decode(reading, batch, self.threshold, self.knows_sizes)[clip].xy
        heatmap, attention = as_array(reading.heatmaps[clip, 0]), as_array(reading.prediction.attention[clip])
        return keypoint_panels(batch, clip, heatmap, attention, found)

    def _loss_sums(self, prediction: Prediction, batch: ClipBatch) -> dict[str, LossSum]:
        """Return the head's, which every clip has."""
        sums = {}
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
