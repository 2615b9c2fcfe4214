"""Stages `cvae` and `tracker`: pre-training an encoder on crops, then matching with it."""

from pathlib import Path
from typing import Any, Literal

from torch import Tensor

from wamitrack.errors import InputError
from wamitrack.evaluation.figures import Example
from wamitrack.evaluation.validation import ValidationOutput
from wamitrack.following.policy import FollowPolicy
from wamitrack.model_files.pretrained import start_from
from wamitrack.model_files.weights import StageWeights
from wamitrack.networks.backbones import AlexNet, Backbone
from wamitrack.networks.cvae import CvaeNetwork
from wamitrack.networks.siamese import SiameseNetwork
from wamitrack.networks.tracker_architecture import CvaeArchitecture, MatchingArchitecture
from wamitrack.objectives.batches import PairBatch, TargetBatch
from wamitrack.preprocessing.crops import CropSpec

from .cvae_task import CvaeTask
from .matching_task import MatchingTask, PredictedBoxes
from .scores import SumMetric
from .stage import StageModule, options_of, require_choice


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
                name on huggingface.co such as `timm/mobilenetv3_small_100.lamb_in1k`, or for the
                `mobilenetv4` encoder `timm/mobilenetv4_conv_small.e2400_r224_in1k`.
            architecture: The matching head.
            policy: The external memory and the search, in validation and in the trained model.
                By default, that of `init`.
            kl_weight: Weight of the KL divergence against the reconstruction error.
            box_weight: Weight of the box loss against the presence loss.
            trunk_lr_share: MobileNet's trunk learns at this share of `lr`; lower it for ImageNet weights.
            freeze_stem: Leave MobileNet's first layers as they start.
        """
        require_choice("stage", stage, "cvae", "tracker")
        self.stage = stage
        super().__init__(**kwargs)
        self.kl_weight = kl_weight
        self.box_weight = box_weight
        self.trunk_lr_share = float(trunk_lr_share)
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
                self._start_from_imagenet(network.encoder.backbone, pretrained)
        self.adopt(network)
        self.figure_name, self.batch_types = self._task.figure_name, self._task.batch_types
        if freeze_stem and not isinstance(backbone := self.network.encoder.backbone, AlexNet):
            backbone.freeze_stem()

    def _start_from_imagenet(self, backbone: Backbone, source: str) -> None:
        if isinstance(backbone, AlexNet):
            raise InputError("model.pretrained starts the mobilenet encoders only")
        self.trained_on.add(
            start_from(backbone.start_from, source, f"{backbone.timm_name}, for an encoder of width 1")
        )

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

    @property
    def _task(self) -> Any:
        """What differs between the two stages. It holds no state of its own."""
        if self.stage == "cvae":
            return CvaeTask(self.network, self.kl_weight)
        return MatchingTask(self.network, self.policy, self.box_weight)

    def network_arguments(self) -> dict[str, Any]:
        return self._task.arguments()

    def forward(self, template: Tensor | PairBatch, search: Tensor | None = None) -> Tensor:
        """Return (batch, 5, cells, cells) responses of search fields; without any, the templates' embeddings.

        Crops are (batch, side, side, 3) uint8 BGR. The `cvae` stage only embeds.
        """
        if isinstance(template, PairBatch):
            return self.forward(template.first, template.search)
        return self._task.forward(template, search)

    def predict_step(
        self, batch: Tensor | PairBatch | TargetBatch, batch_idx: int = 0, dataloader_idx: int = 0
    ) -> Tensor | PredictedBoxes:
        return self._task.follow(batch) if isinstance(batch, TargetBatch) else self(batch)

    @property
    def sample_spec(self) -> CropSpec:
        return self._task.sample_spec

    def scores(self) -> list[SumMetric]:
        return super().scores() + self._task.scores()

    def settings(self) -> dict[str, Any]:
        return super().settings() | self._task.settings()

    def lr_share(self, name: str) -> float:
        return self.trunk_lr_share if ".trunk." in name else 1.0

    def losses(self, batch: PairBatch) -> dict[str, Tensor]:
        return self._task.losses(batch)

    def validation_output(self, batch: PairBatch | TargetBatch) -> ValidationOutput:
        return self._task.validation_output(batch)

    def examples(self, batch: PairBatch | TargetBatch) -> list[Example]:
        return self._task.examples(batch)
