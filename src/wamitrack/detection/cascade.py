"""Finding the vehicles of one frame: the ROI regressor places tiles, the keypoint network reads them."""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol, TypeVar

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.detection.peaks import (
    SAME_DETAILED_VEHICLE_PX,
    SAME_VEHICLE_PX,
    find_peaks,
    non_maximum_suppression,
    sizes_at,
)
from wamitrack.detection.test_time_augmentation import mean_outputs
from wamitrack.geometry.oriented_boxes import unknown_sizes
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
# Where two tiles find one vehicle, a score at a tile's very edge counts for this share of one well inside.
TRUST_AT_EDGE = 0.5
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


class TileMaps(NamedTuple):
    """What a network made of some tiles."""

    valid: Array
    """Where the reference frame has pixels of its own."""
    heatmaps: Array
    size_maps: Array | None = None


class TileReader(Protocol):
    """A network, with the cutting of its clips. It reads a frame's detail if it can, and there is any."""

    def prepare(self, frame: Frame, reduction: int) -> None:
        """Do what can be done for a frame before its turn comes."""

    def __call__(
        self, builder: ClipBuilder, corners: Array, size: int, reduction: int, passes: int = 1
    ) -> TileMaps: ...


@dataclass(frozen=True)
class HostTileReader:
    run: Runner
    open_detailed: Callable[[], Runner] | None = None
    """Gives the network that takes detail too, which coarse footage need not wait for."""

    def prepare(self, frame: Frame, reduction: int) -> None:
        frame.reduced(reduction)
        if self.open_detailed and frame.detail is not None:
            self.open_detailed()

    def __call__(
        self, builder: ClipBuilder, corners: Array, size: int, reduction: int, passes: int = 1
    ) -> TileMaps:
        clips = builder.cut(corners, size, reduction)
        run, inputs = self.run, [clips.frames]
        if self.open_detailed and builder.reference.detail is not None:
            run, inputs = self.open_detailed(), [clips.frames, builder.cut_detail(corners, size)]
        count = max(CACHED_PX // size**2, 1)
        parts = ([each[at : at + count] for each in inputs] for at in range(0, len(corners), count))
        outputs = [mean_outputs(run.outputs, part, passes, _flipped) for part in parts]
        return TileMaps(clips.valid[:, builder.middle], *map(np.concatenate, zip(*outputs, strict=True)))


@dataclass(frozen=True)
class CascadeStage:
    read: TileReader
    clips: ClipSpec
    threshold: float


@dataclass(frozen=True)
class Keypoints:
    """Vehicles in a frame's working pixels."""

    xy: Array
    score: Array
    moving: Array
    sizes: Array

    def __getitem__(self, rows: Array) -> "Keypoints":
        return Keypoints(*(column[rows] for column in vars(self).values()))

    @staticmethod
    def joined(parts: "Iterable[Keypoints]") -> "Keypoints":
        nothing = np.empty((0, 2)), np.empty(0, np.float32), np.empty(0, bool), unknown_sizes(0)
        columns = zip(nothing, *(vars(part).values() for part in parts), strict=True)
        return Keypoints(*map(np.concatenate, columns))


@dataclass(frozen=True)
class Cascade:
    roi: CascadeStage
    keypoints: CascadeStage
    on_gpu: bool
    knows_sizes: bool = False
    """False if the keypoint network gives no sizes, or was never shown a box to learn them from."""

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
            heatmaps = self.roi.read(builder, corners, block, reduction).heatmaps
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
        tile, detailed = self.keypoints.clips.size, builder.reference.detail is not None

        def read(batch: Array) -> tuple[Keypoints, Array]:
            maps = self.keypoints.read(builder, batch, tile, 1, passes)
            found, tiles = self._decode(maps, stationary, detailed)
            rank = found.score * _trust(found.xy, tile) if self.knows_sizes else found.score
            return replace(found, xy=found.xy + batch[tiles]), rank

        if not len(corners):
            return Keypoints.joined([])
        parts, ranks = zip(*self._in_batches(read, corners, tile * math.sqrt(passes)), strict=True)
        found = Keypoints.joined(parts)
        kept = non_maximum_suppression(
            found.xy,
            np.concatenate(ranks),
            found.sizes if self.knows_sizes else None,
            SAME_DETAILED_VEHICLE_PX if detailed else SAME_VEHICLE_PX,
        )
        inside = Window(0, 0, *builder.reference.size).contains(found.xy)
        return found[kept & inside & (found.moving | stationary)]

    def _decode(self, maps: TileMaps, stationary: bool, detailed: bool) -> tuple[Keypoints, Array]:
        """Return the peaks in their tiles' pixels, and which tile each is in.

        A vehicle is one peak of the two heatmaps together. With detail, it moves if the moving one is the
        higher. Without, a vehicle that stands is barely seen, so the moving one decides by the threshold.
        """
        threshold = self.keypoints.threshold
        heatmaps = maps.heatmaps[:, : 2 if stationary or detailed else 1] * maps.valid[:, None]
        peaks = find_peaks(heatmaps.max(axis=1), threshold, MARGIN_PX - BEYOND_CORE_PX)
        column, row = np.rint(peaks.xy).astype(int).T
        scores = heatmaps[peaks.image, :, row, column]
        moving = scores[:, 0] >= scores[:, -1] if detailed else scores[:, 0] > threshold
        sizes = unknown_sizes(len(scores))
        if self.knows_sizes and maps.size_maps is not None:
            sizes = sizes_at(maps.size_maps, peaks)
        return Keypoints(peaks.xy, peaks.score, moving, sizes), peaks.image

    def _in_batches(self, work: Callable[[Array], T], corners: Array, side: float) -> list[T]:
        size = max(int((GPU_BATCH_PX if self.on_gpu else CPU_BATCH_PX) / side**2), 1)
        # A pool that outlived the call would hang a process that is forked later.
        with ThreadPoolExecutor(self.threads) as pool:
            return list(pool.map(work, (corners[at : at + size] for at in range(0, len(corners), size))))


def _trust(xy: Array, tile: int) -> Array:
    """Of two tiles that find a bus, the one that has it further from its edge knows its middle and length."""
    depth = (tile / 2 - np.abs(xy - (tile - 1) / 2)).min(axis=1)
    return np.interp(depth, (0, 2 * MARGIN_PX), (TRUST_AT_EDGE, 1))


def _flipped(images: Array, axes: tuple[int, ...]) -> Array:
    return np.ascontiguousarray(np.flip(images, axes))


def _lit(heatmap: Array, threshold: float) -> Array:
    beside, near = (cv2.dilate(heatmap, np.ones((2 * reach + 1,) * 2)) for reach in (1, NEAR_CELLS))
    return np.asarray((near > threshold) & (heatmap > NEAR_SHARE * threshold) & (heatmap > HALO * beside))
