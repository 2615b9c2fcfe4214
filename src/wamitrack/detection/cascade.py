"""Finding the vehicles of one frame: the ROI regressor places tiles, the keypoint network reads them."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, TypeVar

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.detection.peaks import find_peaks, non_maximum_suppression
from wamitrack.detection.test_time_augmentation import mean_heatmaps
from wamitrack.geometry.pixels import Window
from wamitrack.model_files.runners import Runner
from wamitrack.networks.architecture import ROI_STRIDE, ClipSpec
from wamitrack.preprocessing.clips import ClipBuilder
from wamitrack.preprocessing.frames import Frame
from wamitrack.preprocessing.tiles import MARGIN_PX, cover_cells, grid_corners

# The ROI stage goes over a frame in blocks of this many reduced pixels, which fit a core's cache.
ROI_BLOCK_PX = 272
# A tile answers for its core and this much more, since a vehicle may lie that far from the cell it lights up.
BEYOND_CORE_PX = 5
# A cell under this share of its brightest neighbour is only that one's halo.
HALO = 0.6
# Faint and slow vehicles are mostly among others, so less will do within this many cells of a lit one.
NEAR_CELLS = 3
# What will do there, as a share of the threshold.
NEAR_SHARE = 0.3
# Pixels in one batch on a CPU: enough to share the cost of each NumPy call.
CPU_BATCH_PX = 2**17
# Pixels in one batch on a GPU: enough to fill it.
GPU_BATCH_PX = 2**21
# On a CPU the network takes so many at a time, which keeps its features in the cache.
CACHED_PX = 2**15

T = TypeVar("T")


class TileReader(Protocol):
    """A network, with the cutting of its clips."""

    def prepare(self, frame: Frame, reduction: int) -> None:
        """Do what can be done for a frame before its turn comes."""

    def __call__(
        self, builder: ClipBuilder, corners: Array, size: int, reduction: int, passes: int = 1
    ) -> tuple[Array, Array]:
        """Return the tiles' heatmaps, and where the reference frame has pixels of its own."""


@dataclass(frozen=True)
class HostTileReader:
    run: Runner

    def prepare(self, frame: Frame, reduction: int) -> None:
        frame.reduced(reduction)

    def __call__(
        self, builder: ClipBuilder, corners: Array, size: int, reduction: int, passes: int = 1
    ) -> tuple[Array, Array]:
        clips = builder.cut(corners, size, reduction)
        count = max(CACHED_PX // size**2, 1)
        parts = (clips.frames[at : at + count] for at in range(0, len(corners), count))
        heatmaps = [mean_heatmaps(self.run, part, passes, _flipped) for part in parts]
        return np.concatenate(heatmaps), clips.valid[:, builder.middle]


@dataclass(frozen=True)
class CascadeStage:
    read: TileReader
    clips: ClipSpec
    threshold: float


@dataclass(frozen=True)
class Keypoints:
    """Points in a frame's working pixels."""

    xy: Array
    score: Array
    moving: Array


@dataclass(frozen=True)
class Cascade:
    roi: CascadeStage
    keypoints: CascadeStage
    on_gpu: bool

    @property
    def clip_lengths(self) -> tuple[int, int]:
        return self.roi.clips.length, self.keypoints.clips.length

    @cached_property
    def threads(self) -> int:
        """OpenCV, NumPy and both runtimes let go of the interpreter lock, so threads are enough."""
        return min(cv2.getNumberOfCPUs(), 4 if self.on_gpu else 16)

    @property
    def readers(self) -> int:
        """A GPU would wait for a single thread to decode its frames."""
        return self.threads if self.on_gpu else 1

    def prepare(self, frame: Frame) -> None:
        for stage in (self.roi, self.keypoints):
            stage.read.prepare(frame, stage.clips.reduction)

    def everywhere(self, builder: ClipBuilder) -> Array:
        return grid_corners(*builder.reference.size, self.keypoints.clips.size)

    def regions(self, builder: ClipBuilder) -> Array:
        """Return the top-left pixels of keypoint tiles over all that seems to move."""
        reduction, rim = self.roi.clips.reduction, MARGIN_PX // ROI_STRIDE
        width, height = (side // reduction for side in builder.reference.size)
        snug = math.ceil(max(min(width, height), 64) / ROI_STRIDE) * ROI_STRIDE + 2 * MARGIN_PX
        block = min(ROI_BLOCK_PX, snug)

        def lit_cells(corners: Array) -> Array:
            heatmaps, _ = self.roi.read(builder, corners, block, reduction)
            lit = np.stack([_lit(heatmap, self.roi.threshold) for heatmap in heatmaps])
            which, row, column = np.nonzero(lit[:, rim:-rim, rim:-rim])
            return np.asarray(np.stack([column, row], axis=1) + corners[which] // ROI_STRIDE + rim)

        cells = np.concatenate(self._in_batches(lit_cells, grid_corners(width, height, block), block))
        cells = cells[(cells * ROI_STRIDE < (width, height)).all(axis=1)]
        tile = self.keypoints.clips.size
        corners = cover_cells(cells, ROI_STRIDE * reduction, tile)
        # In training no tile hangs further over a frame's edge.
        furthest = np.maximum(np.array(builder.reference.size) - tile + MARGIN_PX, -MARGIN_PX)
        return corners.clip(-MARGIN_PX, furthest)

    def find(self, builder: ClipBuilder, corners: Array, stationary: bool, passes: int = 1) -> Keypoints:
        """Return the vehicles in the tiles with these top-left pixels, each vehicle once."""
        tile = self.keypoints.clips.size
        threshold = self.keypoints.threshold
        rim = MARGIN_PX - BEYOND_CORE_PX

        def read(batch: Array) -> tuple[Array, ...]:
            heatmaps, valid = self.keypoints.read(builder, batch, tile, 1, passes)
            channels = 2 if stationary else 1
            heatmaps = heatmaps[:, :channels] * valid[:, None]
            # One peak of the two channels together, so that no vehicle is both moving and stationary.
            peaks = find_peaks(heatmaps.max(axis=1), threshold, rim)
            column, row = np.rint(peaks.xy).astype(int).T
            moving = (heatmaps[peaks.image, 0, row, column] > threshold) | (not stationary)
            return peaks.xy + batch[peaks.image], peaks.score, moving

        nothing = np.empty((0, 2)), np.empty(0, np.float32), np.empty(0, bool)
        batches = self._in_batches(read, corners, tile * math.sqrt(passes))
        xy, score, moving = map(np.concatenate, zip(nothing, *batches, strict=True))
        kept = non_maximum_suppression(xy, score) & Window(0, 0, *builder.reference.size).contains(xy)
        return Keypoints(xy[kept], score[kept], moving[kept])

    def _in_batches(self, work: Callable[[Array], T], corners: Array, side: float) -> list[T]:
        size = max(int((GPU_BATCH_PX if self.on_gpu else CPU_BATCH_PX) / side**2), 1)
        # A pool that outlived the call would hang a process that is forked later.
        with ThreadPoolExecutor(self.threads) as pool:
            return list(pool.map(work, (corners[at : at + size] for at in range(0, len(corners), size))))


def _flipped(images: Array, axes: tuple[int, ...]) -> Array:
    return np.ascontiguousarray(np.flip(images, axes))


def _lit(heatmap: Array, threshold: float) -> Array:
    beside, near = (cv2.dilate(heatmap, np.ones((2 * reach + 1,) * 2)) for reach in (1, NEAR_CELLS))
    return np.asarray((near > threshold) & (heatmap > NEAR_SHARE * threshold) & (heatmap > HALO * beside))
