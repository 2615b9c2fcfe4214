"""From the keypoint network's maps to vehicles, in `detect` and in training's validation alike."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from wamitrack.arrays import Array
from wamitrack.detection.peaks import (
    SAME_DETAILED_VEHICLE_PX,
    SAME_VEHICLE_PX,
    find_peaks,
    non_maximum_suppression,
    sizes_at,
)
from wamitrack.geometry.oriented_boxes import unknown_sizes

# Without detail, bushes and roof vents look much like parked cars, and the stationary heatmap overrates them.
COARSE_STATIONARY_WEIGHT = 0.9


class TileMaps(NamedTuple):
    """What a network made of some tiles."""

    valid: Array
    """Where the reference frame has pixels of its own."""
    heatmaps: Array
    size_maps: Array | None = None


class _Rows:
    """A dataclass of arrays that have a row for each point."""

    def __getitem__(self, rows: Array) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


@dataclass(frozen=True)
class Candidates(_Rows):
    """Peaks that may be vehicles."""

    tile: Array
    """Which tile each is in."""
    xy: Array
    scores: Array
    """(n, heatmaps): the moving heatmap's, then the stationary one's if that is read."""
    sizes: Array

    @property
    def score(self) -> Array:
        return np.asarray(self.scores.max(axis=1))


@dataclass(frozen=True)
class Keypoints(_Rows):
    """Vehicles in a frame's working pixels, or in a tile's."""

    xy: Array
    score: Array
    moving: Array
    sizes: Array

    @staticmethod
    def none() -> "Keypoints":
        return Keypoints(np.empty((0, 2)), np.empty(0, np.float32), np.empty(0, bool), unknown_sizes(0))


@dataclass(frozen=True)
class Decoder:
    """A vehicle is one peak of the two heatmaps together.

    With detail, it moves if the moving one is the higher. Without, a vehicle that stands is barely
    seen, so the moving one decides by the threshold.
    """

    threshold: float
    detailed: bool
    knows_sizes: bool
    stationary: bool = False
    """Whether vehicles that stand are wanted too."""

    def _heatmaps(self, maps: TileMaps) -> Array:
        """Return those that are read, blank where the frame has no pixels."""
        count = 2 if self.stationary or self.detailed else 1
        heatmaps: Array = maps.heatmaps[:, :count] * maps.valid[:, None]
        if not self.detailed:
            heatmaps[:, 1:] *= COARSE_STATIONARY_WEIGHT
        return heatmaps

    def candidates(self, maps: TileMaps, least_score: float, rim: int = 0) -> Candidates:
        """Return the peaks in their tiles' pixels."""
        heatmaps = self._heatmaps(maps)
        peaks = find_peaks(np.maximum(heatmaps[:, 0], heatmaps[:, -1]), least_score, rim)
        column, row = np.rint(peaks.xy).astype(int).clip(0, heatmaps.shape[-1] - 1).T
        sizes = unknown_sizes(len(row))
        if self.knows_sizes and maps.size_maps is not None:
            sizes = sizes_at(maps.size_maps, peaks)
        return Candidates(peaks.image, peaks.xy, heatmaps[peaks.image, :, row, column], sizes)

    def distinct(self, found: Candidates, rank: Array) -> Candidates:
        """Return the candidate of the highest rank on each vehicle."""
        radius = SAME_DETAILED_VEHICLE_PX if self.detailed else SAME_VEHICLE_PX
        return found[non_maximum_suppression(found.xy, rank, found.sizes, radius)]

    def vehicles(self, found: Candidates) -> Keypoints:
        """Return the candidates that are wanted."""
        moving_score = found.scores[:, 0]
        moving = moving_score >= found.scores[:, -1] if self.detailed else moving_score > self.threshold
        wanted = (found.score > self.threshold) & (moving | self.stationary)
        return Keypoints(found.xy, found.score, moving, found.sizes)[wanted]
