"""Finding the vehicles of one frame: the ROI regressor places tiles, the keypoint network reads them."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.detection.decoding import Candidates, Decoder, Keypoints
from wamitrack.detection.test_time_augmentation import MIRRORS, ONE_PASS, Augmentation, default_passes
from wamitrack.detection.tile_readers import TileReader
from wamitrack.geometry.pixels import Window
from wamitrack.networks.architecture import ROI_STRIDE, SMALLEST_TILE_PX, ClipSpec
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
# A score within this share of the model's threshold often falls on its other side in a mirror.
DOUBT = 0.12
# A second look finds a vehicle's peak again within this many pixels.
SAME_PEAK_PX = 2
# Clips in one batch on a CPU: enough to share the cost of each NumPy call.
CPU_BATCH = 32
# Pixels in one batch on a GPU: enough to fill it.
GPU_BATCH_PX = 2**21

T = TypeVar("T")


@dataclass(frozen=True)
class CascadeStage:
    read: TileReader
    clips: ClipSpec
    threshold: float


@dataclass(frozen=True)
class Cascade:
    roi: CascadeStage
    keypoints: CascadeStage
    on_gpu: bool
    knows_sizes: bool = False
    """False if the keypoint network gives no sizes, or was never shown a box to learn them from."""
    doubtful_score: float | None = None
    """Scores near this get a second look. It is the model's own threshold, whichever the user asks for."""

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
        """Return the top-left pixels of the fewest keypoint tiles that answer for the whole frame."""
        width, height = (side - 2 * BEYOND_CORE_PX for side in builder.reference.size)
        corners = grid_corners(width, height, self.keypoints.clips.size) + BEYOND_CORE_PX
        return self._within(builder, corners)

    def regions(self, builder: ClipBuilder) -> Array:
        """Return the top-left pixels of keypoint tiles over all that seems to move."""
        reduction, rim = self.roi.clips.reduction, MARGIN_PX // ROI_STRIDE
        width, height = (side // reduction for side in builder.reference.size)
        snug = math.ceil(max(min(width, height), 64) / ROI_STRIDE) * ROI_STRIDE + 2 * MARGIN_PX
        block = min(ROI_BLOCK_PX, snug)

        def lit_cells(corners: Array) -> Array:
            heatmaps = self.roi.read(builder, corners, block, reduction, ONE_PASS).heatmaps
            lit = np.stack([_lit(heatmap, self.roi.threshold) for heatmap in heatmaps])
            cores = lit[:, rim:-rim, rim:-rim]
            which, row, column = np.unravel_index(np.flatnonzero(cores), cores.shape)
            return np.asarray(np.stack([column, row], axis=1) + corners[which] // ROI_STRIDE + rim)

        cells = np.concatenate(self._in_batches(lit_cells, grid_corners(width, height, block), block))
        cells = cells[(cells * ROI_STRIDE < (width, height)).all(axis=1)]
        return self._within(builder, cover_cells(cells, ROI_STRIDE * reduction, self.keypoints.clips.size))

    def find(
        self, builder: ClipBuilder, corners: Array, stationary: bool, passes: int | None = None
    ) -> Keypoints:
        """Return the vehicles in the tiles with these top-left pixels, each vehicle once.

        Unless `passes` are given, a small frame gets two, and in a large one doubtful vehicles get another.
        """
        if not len(corners):
            return Keypoints.none()
        frame, tile, threshold = builder.reference, self.keypoints.clips.size, self.keypoints.threshold
        decoder = Decoder(threshold, frame.detail is not None, self.knows_sizes, stationary)
        # After two passes, or with detail, a second look changes next to nothing.
        looks_again = not passes and default_passes(frame) == 1 and not decoder.detailed
        doubtful_score = self.doubtful_score if looks_again else None
        augmentation = Augmentation(MIRRORS[: passes or default_passes(frame)])
        # Every peak that could outrank a wanted one is read, so a threshold only ever leaves rows out.
        least_score = TRUST_AT_EDGE * min(threshold, (1 - DOUBT) * (doubtful_score or math.inf))

        def read(batch: Array) -> tuple[Candidates, Array]:
            maps = self.keypoints.read(builder, batch, tile, 1, augmentation)
            found = decoder.candidates(maps, least_score, MARGIN_PX - BEYOND_CORE_PX)
            rank = found.score * _trust(found.xy, tile) if self.knows_sizes else found.score
            return replace(found, xy=found.xy + batch[found.tile]), rank

        parts, ranks = zip(*self._in_batches(read, corners, tile), strict=True)
        found = decoder.distinct(Candidates.joined(list(parts)), np.concatenate(ranks))
        found = found[Window(0, 0, *frame.size).contains(found.xy)]
        if doubtful_score:
            rows = np.flatnonzero(np.abs(found.scores[:, 0] / doubtful_score - 1) < DOUBT)
            found.scores[rows] = (found.scores[rows] + self._look_again(builder, found[rows], decoder)) / 2
        return decoder.vehicles(found)

    def _look_again(self, builder: ClipBuilder, found: Candidates, decoder: Decoder) -> Array:
        """Return their scores in mirrored clips of their own, which are small, so that four share a tile."""
        if not len(found.xy):
            return found.scores
        across = 2 if self.keypoints.clips.size >= 2 * SMALLEST_TILE_PX else 1
        size, augmentation = self.keypoints.clips.size // across, Augmentation(MIRRORS[1:2], across)
        middle = slice(size // 2 - SAME_PEAK_PX, size // 2 + SAME_PEAK_PX)

        def read(mosaics: Array) -> Array:
            maps = self.keypoints.read(builder, mosaics.reshape(-1, 2), size, 1, augmentation)
            return np.asarray(decoder.heatmaps(maps)[..., middle, middle].max(axis=(2, 3)))

        corners = np.rint(found.xy - (size - 1) / 2).astype(int)
        mosaics = np.resize(corners, (math.ceil(len(corners) / across**2), across**2, 2))
        return np.concatenate(self._in_batches(read, mosaics, size * across))[: len(corners)]

    def _within(self, builder: ClipBuilder, corners: Array) -> Array:
        """Move tiles in until they hang no further over the frame's edge than those of training."""
        furthest = np.array(builder.reference.size) - self.keypoints.clips.size + MARGIN_PX
        return corners.clip(-MARGIN_PX, np.maximum(furthest, -MARGIN_PX))

    def _in_batches(self, work: Callable[[Array], T], corners: Array, side: int) -> list[T]:
        if self.on_gpu:
            count = math.ceil(len(corners) / max(GPU_BATCH_PX // side**2, 1))
        else:  # the same number for each thread
            count = math.ceil(len(corners) / CPU_BATCH / self.threads) * self.threads
        batches = np.array_split(corners, min(count, len(corners)))
        if len(batches) == 1:
            return [work(corners)]
        # A pool that outlived the call would hang a process that is forked later.
        with ThreadPoolExecutor(self.threads) as pool:
            return list(pool.map(work, batches))


def _trust(xy: Array, tile: int) -> Array:
    """Of two tiles that find a bus, the one that has it further from its edge knows its middle and length."""
    depth = (tile / 2 - np.abs(xy - (tile - 1) / 2)).min(axis=1)
    return np.interp(depth, (0, 2 * MARGIN_PX), (TRUST_AT_EDGE, 1))


def _lit(heatmap: Array, threshold: float) -> Array:
    if heatmap.max() <= threshold:
        return np.zeros(heatmap.shape, bool)
    beside, near = (cv2.dilate(heatmap, np.ones((2 * reach + 1,) * 2, np.uint8)) for reach in (1, NEAR_CELLS))
    return np.asarray((near > threshold) & (heatmap > NEAR_SHARE * threshold) & (heatmap > HALO * beside))
