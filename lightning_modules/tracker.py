"""Stages `cvae` and `tracker`: pre-training an encoder on crops, then matching with it."""

import functools
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import expit
from torch import Tensor, cat

from wamitrack.arrays import Array
from wamitrack.errors import InputError
from wamitrack.evaluation.figures import ColourScale, Example, Panel
from wamitrack.evaluation.metrics.boxes import score_boxes
from wamitrack.evaluation.validation import ValidationOutput
from wamitrack.following.follower import Follower
from wamitrack.following.matching import Matcher
from wamitrack.following.policy import FollowPolicy
from wamitrack.geometry.boxes import present
from wamitrack.model_files.pretrained import start_from_imagenet
from wamitrack.model_files.runners import TorchRunner
from wamitrack.model_files.weights import StageWeights
from wamitrack.networks.backbones import MobileNet
from wamitrack.networks.cvae import PIXEL_MEAN, PIXEL_SPREAD, CvaeNetwork
from wamitrack.networks.siamese import SiameseNetwork
from wamitrack.networks.tracker_architecture import EMBEDDING_STRIDE, CvaeArchitecture, MatchingArchitecture
from wamitrack.objectives.batches import PairBatch, TargetBatch
from wamitrack.objectives.matching_losses import box_loss, logistic_loss, presence_loss
from wamitrack.preprocessing.crops import CropSpec, as_picture

from .panels import caption, reconstruction_panels
from .scores import BoxScore, SumMetric
from .stage import StageModule, as_array, options_of

# A figure shows the response at every so many frames that are followed.
SHOWN_EVERY = 10
# And so many of those for each sequence, if there are few sequences.
SHOWN_FRAMES = 4
RESPONSES = ColourScale("score", 1.0)
ERRORS = ColourScale("absolute error")


class PredictedBoxes(NamedTuple):
    """One target, followed from its first box."""

    sequence: str
    frames: Array
    boxes: Array
    """(frames, 4): left, top, width and height."""


class SiameseCvaeTracker(StageModule):
    def __init__(
        self,
        stage: Literal["cvae", "tracker"] = "tracker",
        cvae: str | Path | None = None,
        from_scratch: bool = False,
        encoding: CvaeArchitecture | None = None,
        pretrained: str | None = None,
        architecture: MatchingArchitecture | None = None,
        policy: FollowPolicy | None = None,
        kl_weight: float = 0.01,
        box_weight: float = 4.0,
        trunk_lr_share: float = 1.0,
        freeze_stem: bool = False,
        **kwargs: Any,
    ) -> None:
        """A fully convolutional VAE, whose encoder then learns to match a memory with search fields.

        Args:
            stage: Which of the two this run trains.
            cvae: The `cvae` stage's run, which gives the `tracker` stage its encoder and its sizes.
            from_scratch: Train the `tracker` stage without CVAE pre-training.
            encoding: The encoder's sizes, where they do not come from `cvae`.
            pretrained: ImageNet weights to start a new encoder from: a safetensors file, or a
                name on huggingface.co such as `timm/mobilenetv3_small_100.lamb_in1k`.
            architecture: The matching head.
            policy: The external memory and the search, in validation and in the trained model.
                By default, that of `init`.
            kl_weight: Weight of the KL divergence against the reconstruction error.
            box_weight: Weight of the box loss against the presence loss.
            trunk_lr_share: MobileNet's trunk learns at this share of `lr`; lower it for ImageNet weights.
            freeze_stem: Leave MobileNet's layers down to an eighth of the size as they start.
        """
        self.stage = stage
        self.figure_name = "reconstructions" if stage == "cvae" else "responses"
        super().__init__(**kwargs)
        self.kl_weight, self.box_weight, self.trunk_lr_share = kl_weight, box_weight, float(trunk_lr_share)
        self.policy = options_of(FollowPolicy, policy or self.initial_setting("policy", None))
        architecture = options_of(MatchingArchitecture, architecture)
        if self.initial:
            network = self.initial.network()
        elif stage == "tracker" and not from_scratch:
            network = self._on_pretrained_encoder(cvae, architecture)
        else:
            encoding = options_of(CvaeArchitecture, encoding)
            network = CvaeNetwork(encoding) if stage == "cvae" else SiameseNetwork(encoding, architecture)
            if pretrained:
                self.inherited.append(start_from_imagenet(network.encoder, pretrained))
        self.adopt(network)
        if freeze_stem and isinstance(backbone := self.network.encoder.backbone, MobileNet):
            backbone.trunk[0].requires_grad_(False).eval()

    def _on_pretrained_encoder(
        self, cvae: str | Path | None, architecture: MatchingArchitecture
    ) -> SiameseNetwork:
        if cvae is None:
            raise InputError(
                "the tracker stage needs the cvae stage's weights: add --model.cvae RUN (or shipped), or"
                ' --model.from_scratch true; in Python, cvae="shipped" or from_scratch=True'
            )
        upstream = self.read_upstream(cvae, "cvae")
        network = SiameseNetwork(upstream.architecture, architecture)
        network.encoder = upstream.encoder
        return network

    @classmethod
    def stage_arguments(cls, weights: StageWeights, source: object) -> dict[str, Any]:
        weights.require_stage("cvae" if weights.stage == "cvae" else "tracker", source)
        return {"stage": weights.stage}

    def network_arguments(self) -> dict[str, Any]:
        if self.stage == "cvae":
            return {"encoding": self.network.architecture}
        return super().network_arguments() | {"policy": self.policy}

    def forward(self, template: Tensor | PairBatch, search: Tensor | None = None) -> Tensor:
        """Return (batch, 5, cells, cells) responses of search fields; without any, the templates' embeddings.

        Crops are (batch, side, side, 3) uint8 BGR. The `cvae` stage only embeds.
        """
        if isinstance(template, PairBatch):
            return self.forward(template.first, template.search)
        embedding: Tensor = self.network.encoder(template)
        return (
            embedding
            if search is None or self.stage == "cvae"
            else self.network(search, embedding, embedding)
        )

    def predict_step(
        self, batch: Tensor | PairBatch | TargetBatch, batch_idx: int = 0, dataloader_idx: int = 0
    ) -> Tensor | PredictedBoxes:
        if not isinstance(batch, TargetBatch):
            return self(batch)
        sequence, indices = batch.target.sequence, batch.target.sampled(batch.fps)
        frames = np.array(sequence.numbers)[indices]
        return PredictedBoxes(sequence.path.name, frames, self._follow(batch, indices))

    @property
    def sample_spec(self) -> CropSpec:
        spec: CropSpec = (self.network.architecture if self.stage == "cvae" else self.network.encoding).crops
        return replace(spec, templates_only=self.stage == "cvae")

    def scores(self) -> list[SumMetric]:
        return super().scores() + ([BoxScore()] if self.stage == "tracker" else [])

    def settings(self) -> dict[str, Any]:
        if self.stage == "cvae":
            return super().settings()
        return super().settings() | {"encoding": asdict(self.network.encoding), "policy": asdict(self.policy)}

    def lr_share(self, name: str) -> float:
        return self.trunk_lr_share if ".trunk." in name else 1.0

    def losses(self, batch: PairBatch) -> dict[str, Tensor]:
        if self.stage == "cvae":
            inputs, outputs, divergence = self.network(cat([batch.first, batch.recent]))
            terms = {"reconstruction": (outputs - inputs).square().mean(), "kl": divergence.mean()}
            return {"loss": terms["reconstruction"] + self.kl_weight * terms["kl"]} | terms
        first, recent = self.network.encoder(cat([batch.first, batch.recent])).chunk(2)
        memory = recent + batch.first_share[:, None, None, None] * (first - recent)
        response = self.network(batch.search, memory, first).float()
        offsets = batch.target[:, :2] / EMBEDDING_STRIDE
        if self.network.architecture.head == "correlation":
            return {"loss": logistic_loss(response[:, 0], offsets, batch.present)}
        log_sizes = (batch.target[:, 2:] / self.sample_spec.target_px).log()
        terms = {
            "presence": presence_loss(response[:, 0], offsets, batch.present),
            "box": box_loss(
                response[:, 1:],
                offsets,
                log_sizes,
                batch.present,
                self.sample_spec.target_px / EMBEDDING_STRIDE,
            ),
        }
        return {"loss": terms["presence"] + self.box_weight * terms["box"]} | terms

    def validation_output(self, batch: PairBatch | TargetBatch) -> ValidationOutput:
        if isinstance(batch, PairBatch):
            return ValidationOutput(float(self.losses(batch)["loss"]) * len(batch.first), len(batch.first))
        indices = batch.target.sampled(batch.fps)
        curves = score_boxes(self._follow(batch, indices), batch.target.boxes[indices])
        return ValidationOutput(1 - curves.figures()["success"], 1, boxes=curves)

    def examples(self, batch: PairBatch | TargetBatch) -> list[Example]:
        if isinstance(batch, PairBatch):
            return [Example("", "", functools.partial(self._reconstruction, crop)) for crop in batch.first]
        sequence, indices = batch.target.sequence, batch.target.sampled(batch.fps)
        every = int(np.clip(len(indices) // (SHOWN_FRAMES + 1), 1, SHOWN_EVERY))
        return [
            Example(
                scene=f"{sequence.path} {batch.target.boxes[indices[0]]}",
                caption=caption(sequence.path.name, f"frame {sequence.numbers[indices[step]]}"),
                draw=functools.partial(self._response, batch, indices[: step + 1]),
                place=(step,),
                vehicles=int(present(batch.target.boxes[indices[step]])),
            )
            for step in reversed(range(every, len(indices), every)[:SHOWN_FRAMES])
        ]

    def _reconstruction(self, crop: Tensor) -> list[Panel]:
        given, rebuilt = (
            ((as_array(side[0].permute(1, 2, 0)) * PIXEL_SPREAD + PIXEL_MEAN) / 255).clip(0, 1)
            for side in self.network(crop[None])[:2]
        )
        return reconstruction_panels("crop", given, rebuilt, ERRORS)

    def _response(self, batch: TargetBatch, indices: Array) -> list[Panel]:
        """Follow the target up to the last of the frames, and show what the network makes of that one."""
        target, follower, crops = batch.target, self._follower(batch), self.sample_spec
        first, box = as_picture(target.read(indices[0])), target.boxes[indices[0]]
        follower.init(first, box)
        for index in indices[1:-1]:
            follower.update(target.read(index))
        (state,), image = follower.targets, target.read(indices[-1])
        query = state.query(state.box)
        (field,), (response,) = follower.matcher.respond(as_picture(image), [query])
        truth, predicted = (
            crops.locate(np.asarray(each), query.box)[None, :2] + (crops.search - 1) / 2
            for each in (target.boxes[indices[-1]], follower.update(image).box)
        )
        return [
            Panel("template", crops.cut(first, box, crops.template)[..., ::-1]),
            Panel("search field", field[..., ::-1], truth=truth, predicted=predicted),
            Panel("response", _over_field(expit(response[0]), crops.search), RESPONSES, predicted=predicted),
        ]

    def _follow(self, batch: TargetBatch, indices: Array) -> Array:
        target = batch.target
        followed = self._follower(batch).follow(map(target.read, indices), [target.boxes[indices[0]]])
        return np.array([results[0].box for results in followed])

    def _follower(self, batch: TargetBatch) -> Follower:
        embed, respond = (
            TorchRunner(part, str(self.device)) for part in (self.network.encoder, self.network)
        )
        matcher = Matcher(embed, respond, self.sample_spec, self.network.architecture.head == "parts")
        return Follower(matcher, self.policy, min(batch.fps or batch.target.fps, batch.target.fps))


def _over_field(response: Array, side: int) -> Array:
    """Spread a response's cells over the pixels of its search field; 0 where it has none."""
    cells = np.rint((np.arange(side) - (side - 1) / 2) / EMBEDDING_STRIDE + (len(response) - 1) / 2)
    inside = cells.clip(-1, len(response)).astype(int) + 1
    return np.pad(response, 1)[np.ix_(inside, inside)]
