"""What `SiameseCvaeTracker` does in its `tracker` stage: matching a memory with search fields."""

import functools
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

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
from wamitrack.model_files.runners import TorchRunner, outputs_of
from wamitrack.networks.siamese import SiameseNetwork
from wamitrack.networks.tracker_architecture import EMBEDDING_STRIDE
from wamitrack.objectives.batches import PairBatch, TargetBatch
from wamitrack.objectives.matching_losses import box_loss, logistic_loss, overlap_loss, presence_loss
from wamitrack.preprocessing.crops import CropSpec, as_picture

from .panels import caption
from .scores import BoxScore, SumMetric

# A figure shows the response at every so many frames that are followed.
SHOWN_EVERY = 10
# And so many of those for each sequence, if there are few sequences.
SHOWN_FRAMES = 4
# Overlaps differ little from one pair to the next, so their loss needs more weight to be heard.
OVERLAP_WEIGHT = 3.0
RESPONSES = ColourScale("score", 1.0)


class PredictedBoxes(NamedTuple):
    """One target, followed from its first box."""

    sequence: str
    frames: Array
    boxes: Array
    """(frames, 4): left, top, width and height."""


@dataclass(frozen=True)
class MatchingTask:
    network: SiameseNetwork
    policy: FollowPolicy
    box_weight: float

    figure_name = "responses"
    batch_types = (PairBatch, TargetBatch)

    @property
    def sample_spec(self) -> CropSpec:
        return self.network.encoding.crops

    def arguments(self) -> dict[str, Any]:
        network = self.network
        return {"architecture": network.architecture, "encoding": network.encoding, "policy": self.policy}

    def settings(self) -> dict[str, Any]:
        return {"encoding": asdict(self.network.encoding), "policy": asdict(self.policy)}

    def scores(self) -> list[SumMetric]:
        return [BoxScore()]

    def forward(self, template: Tensor, search: Tensor | None) -> Tensor:
        embedding: Tensor = self.network.encoder(template)
        return embedding if search is None else outputs_of(self.network, search, embedding, embedding)[0]

    def follow(self, batch: TargetBatch) -> PredictedBoxes:
        sequence = batch.target.sequence
        indices = batch.target.sampled(batch.fps)
        frames = np.array(sequence.numbers)[indices]
        return PredictedBoxes(sequence.path.name, frames, self._boxes(batch, indices))

    def losses(self, batch: PairBatch) -> dict[str, Tensor]:
        first, recent = self.network.encoder(cat([batch.first, batch.recent])).chunk(2)
        memory = recent + batch.first_share[:, None, None, None] * (first - recent)
        response, *overlaps = (each.float() for each in outputs_of(self.network, batch.search, memory, first))
        offsets = batch.target[:, :2] / EMBEDDING_STRIDE
        if self.network.architecture.head == "correlation":
            return {"loss": logistic_loss(response[:, 0], offsets, batch.present)}
        log_sizes = (batch.target[:, 2:] / self.sample_spec.target_px).log()
        boxes = (
            response[:, 1:],
            offsets,
            log_sizes,
            batch.present,
            self.sample_spec.target_px / EMBEDDING_STRIDE,
        )
        terms = {"presence": presence_loss(response[:, 0], offsets, batch.present), "box": box_loss(*boxes)}
        loss = terms["presence"] + self.box_weight * terms["box"]
        if overlaps:
            terms["overlap"] = overlap_loss(overlaps[0][:, 0], *boxes)
            loss = loss + OVERLAP_WEIGHT * terms["overlap"]
        return {"loss": loss} | terms

    def validation_output(self, batch: PairBatch | TargetBatch) -> ValidationOutput:
        if isinstance(batch, PairBatch):
            raise InputError("the tracker is validated on whole sequences, which its DataModules give")
        indices = batch.target.sampled(batch.fps)
        curves = score_boxes(self._boxes(batch, indices), batch.target.boxes[indices])
        return ValidationOutput(1 - curves.metrics()["success"], 1, boxes=curves)

    def examples(self, batch: TargetBatch) -> list[Example]:
        sequence = batch.target.sequence
        indices = batch.target.sampled(batch.fps)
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

    def _response(self, batch: TargetBatch, indices: Array) -> list[Panel]:
        """Follow the target up to the last of the frames, and show what the network makes of that one."""
        target = batch.target
        follower = self._follower(batch)
        crops = self.sample_spec
        first = as_picture(target.read(indices[0]))
        box = target.boxes[indices[0]]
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

    def _boxes(self, batch: TargetBatch, indices: Array) -> Array:
        target = batch.target
        followed = self._follower(batch).follow(map(target.read, indices), [target.boxes[indices[0]]])
        return np.array([results[0].box for results in followed])

    def _follower(self, batch: TargetBatch) -> Follower:
        device = str(next(self.network.parameters()).device)
        embed, respond = (TorchRunner(part, device) for part in (self.network.encoder, self.network))
        matcher = Matcher(embed, respond, self.sample_spec, self.network.architecture.head)
        return Follower(matcher, self.policy, min(batch.fps or batch.target.fps, batch.target.fps))


def _over_field(response: Array, side: int) -> Array:
    """Spread a response's cells over the pixels of its search field; 0 where it has none."""
    cells = np.rint((np.arange(side) - (side - 1) / 2) / EMBEDDING_STRIDE + (len(response) - 1) / 2)
    inside = cells.clip(-1, len(response)).astype(int) + 1
    return np.pad(response, 1)[np.ix_(inside, inside)]
