"""Running the Siamese network on search fields, and reading a box from each response."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.following.policy import FollowPolicy
from wamitrack.geometry.boxes import around, centres
from wamitrack.model_files.runners import Runner
from wamitrack.networks.tracker_architecture import EMBEDDING_STRIDE
from wamitrack.preprocessing.crops import CropSpec

# Training seldom shows a target at over twice, or under half, the expected size.
LARGEST_LOG_CHANGE = 0.7
# A box is good from this IoU with the target.
GOOD_OVERLAP = 0.5
# True overlaps lie about the predicted one as a logistic distribution of this scale.
OVERLAP_SPREAD = 0.08


@dataclass(frozen=True)
class Query:
    """Where to look for one target, and what is remembered of it."""

    box: Array
    memory: Array
    first: Array
    near: bool = False
    """Whether the target is expected so near the box that a smaller field will do."""


@dataclass(frozen=True)
class Match:
    box: Array
    logit: float
    field: Array
    """The box that the search field was cut around."""
    fit: float = 1.0
    """The chance that the box is good, if it is on the target; 1 from a head that predicts no overlap."""


def as_score(logit: float) -> float:
    return 0.5 + 0.5 * math.tanh(logit / 2)


class Matcher:
    def __init__(self, embed: Runner, respond: Runner, crops: CropSpec, head: str) -> None:
        self._embed = embed
        self._respond = respond
        self.crops = crops
        self.regresses = head != "correlation"
        # The other heads' ONNX graphs take full fields only.
        self._near_side = crops.near if head == "hourglass" else crops.search

    def embed(self, image: Array, boxes: list[Array]) -> Array:
        return self._embed(np.stack([self.crops.cut(image, box, self.crops.template) for box in boxes]))

    def respond(self, image: Array, queries: list[Query]) -> tuple[Array, Array]:
        """Return one batch's fields, all of the first's size, and their responses with any overlaps last."""
        side = self._side(queries[0])
        fields = np.array([self.crops.cut(image, query.box, side) for query in queries])
        memories = np.array([q.memory for q in queries]), np.array([q.first for q in queries])
        return fields, np.concatenate(self._respond.outputs(fields, *memories), axis=1)

    def match(self, image: Array, queries: list[Query], policy: FollowPolicy) -> list[Match]:
        matches = {}
        for side in set(map(self._side, queries)):
            alike = {n: query for n, query in enumerate(queries) if self._side(query) == side}
            for n, response in zip(alike, self.respond(image, list(alike.values()))[1], strict=True):
                matches[n] = self._read(response, queries[n].box, policy)
        return [matches[n] for n in range(len(queries))]

    def _side(self, query: Query) -> int:
        return self._near_side if query.near else self.crops.search

    def _read(self, response: Array, box: Array, policy: FollowPolicy) -> Match:
        offsets, distances = _cells(response.shape[-1])
        distances = distances * (EMBEDDING_STRIDE / self.crops.target_px)
        row, column = divmod(int((response[0] - policy.nearness * distances).argmax()), response.shape[-1])
        near = np.s_[:, max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2]
        values = response[near].reshape(len(response), -1)
        peak = float(response[0, row, column])
        weights = np.exp(np.minimum(values[0] - peak, 30))
        total = float(weights.sum())
        # Training makes the cells compete with one more class, "absent", whose logit is 0.
        logit = peak + math.log(total) - policy.doubt
        offset = (offsets[near].reshape(2, -1) + values[1:3]) @ weights * (EMBEDDING_STRIDE / total)
        zoom, size, fit = self.crops.zoom(box), box[2:], 1.0
        if self.regresses:
            change = (values[3:5] @ weights / total).clip(-LARGEST_LOG_CHANGE, LARGEST_LOG_CHANGE)
            size = self.crops.target_px * np.exp(change) / zoom
        if len(values) > 5:
            overlap = as_score(float(values[5] @ weights) / total)
            fit = as_score((overlap - GOOD_OVERLAP) / OVERLAP_SPREAD)
        return Match(around(centres(box) + offset / zoom, size), logit, box, fit)


@functools.cache
def _cells(side: int) -> tuple[Array, Array]:
    """Return each cell's (x, y) offset from the middle one, and its distance."""
    offsets = np.indices((side, side))[::-1] - (side - 1) / 2
    return offsets, np.hypot(*offsets)
