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


@dataclass(frozen=True)
class Query:
    """Where to look for one target, and what is remembered of it."""

    box: Array
    memory: Array
    first: Array


@dataclass(frozen=True)
class Match:
    box: Array
    logit: float
    field: Array
    """The box that the search field was cut around."""


def as_score(logit: float) -> float:
    return 0.5 + 0.5 * math.tanh(logit / 2)


class Matcher:
    def __init__(self, embed: Runner, respond: Runner, crops: CropSpec, regresses: bool) -> None:
        self._embed = embed
        self._respond = respond
        self.crops = crops
        self.regresses = regresses

    def embed(self, image: Array, boxes: list[Array]) -> Array:
        return self._embed(np.stack([self.crops.cut(image, box, self.crops.template) for box in boxes]))

    def respond(self, image: Array, queries: list[Query]) -> tuple[Array, Array]:
        """Return the search fields, and the network's responses to them, all from one batch."""
        fields = np.stack([self.crops.cut(image, query.box, self.crops.search) for query in queries])
        return fields, self._respond(
            fields, np.stack([q.memory for q in queries]), np.stack([q.first for q in queries])
        )

    def match(self, image: Array, queries: list[Query], policy: FollowPolicy) -> list[Match]:
        responses = self.respond(image, queries)[1]
        return [
            self._read(response, query.box, policy)
            for response, query in zip(responses, queries, strict=True)
        ]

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
        zoom, size = self.crops.zoom(box), box[2:]
        if self.regresses:
            change = (values[3:] @ weights / total).clip(-LARGEST_LOG_CHANGE, LARGEST_LOG_CHANGE)
            size = self.crops.target_px * np.exp(change) / zoom
        return Match(around(centres(box) + offset / zoom, size), logit, box)


@functools.cache
def _cells(side: int) -> tuple[Array, Array]:
    """Return each cell's (x, y) offset from the middle one, and its distance."""
    offsets = np.indices((side, side))[::-1] - (side - 1) / 2
    return offsets, np.hypot(*offsets)
