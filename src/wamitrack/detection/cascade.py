"""Finding the vehicles of one frame: the ROI regressor places tiles, the keypoint network reads them."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial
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
from wamitrack.preprocessing.tiles import MARGIN_PX, cover_cells, cover_with_quarters, grid_corners

# The ROI stage goes over a frame in blocks of this many reduced pixels, which fit a core's cache.
ROI_BLOCK_PX = 272
# Where a sample of the traffic will do, so many blocks are searched first: 4 megapixels by default.
FIRST_ROUND_BLOCKS = 16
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
# Clips in one batch on a CPU: enough to share the cost of each NumPy call.
CPU_BATCH = 96
# Fewer clips than this are not worth sharing among threads.
FEWEST_SHARED = 16
# Pixels in one batch on a GPU: enough to fill it.
GPU_BATCH_PX = 2**21

NO_CORNERS = np.empty((0, 2), int)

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

    @property
    def clip_lengths(self) -> tuple[int, int]:
        return self.roi.clips.length, self.keypoints.clips.length

    @cached_property
    def threads(self) -> int:
        """OpenCV, NumPy and both runtimes let go of the interpreter lock, so threads are enough."""
        return min(cv2.getNumberOfCPUs(), 4 if self.on_gpu else 16)

    @property
    def readers(self) -> int:
        """The search would wait for a single thread to decode its frames, but each holds one at full size."""
        return min(self.threads, 4 if self.on_gpu else 2)

    def prepare(self, frame: Frame) -> None:
        for stage in (self.roi, self.keypoints):
            stage.read.prepare(frame, stage.clips.reduction)

    def search(
        self,
        for_roi: ClipBuilder,
        for_keypoints: ClipBuilder,
        stationary: bool,
        passes: int | None = None,
        area: Window | None = None,
    ) -> Keypoints:
        """Return a frame's vehicles: all of them, or at least those in an `area` of its working pixels.

        Unless `passes` are given, a small frame gets several, and a large one's lone vehicles quarter tiles.
        """
        frame, tile, quarters = for_keypoints.reference, self.keypoints.clips.size, NO_CORNERS
        # With detail vehicles are longer, and the branch looks further around them.
        may_quarter = not passes and frame.detail is None and tile >= 2 * SMALLEST_TILE_PX
        passes = passes or default_passes(frame)
        if stationary:  # parked vehicles show the ROI stage nothing, so they take every tile
            corners = self.everywhere(for_keypoints)
        elif may_quarter and passes == 1:
            corners, quarters = cover_with_quarters(next(self._lit_cells(for_roi)), self._cell_px, tile)
            corners, quarters = _within(frame, corners, tile), _within(frame, quarters, tile // 2)
        else:
            corners = self.regions(for_roi)
        if area:
            corners, quarters = (
                each[area.grown(tile).contains(each + tile / 2)] for each in (corners, quarters)
            )
        return self.find(for_keypoints, corners, stationary, passes, quarters)

    def everywhere(self, builder: ClipBuilder) -> Array:
        """Return the top-left pixels of the fewest keypoint tiles that answer for the whole frame."""
        width, height = (side - 2 * BEYOND_CORE_PX for side in builder.reference.size)
        tile = self.keypoints.clips.size
        return _within(builder.reference, grid_corners(width, height, tile) + BEYOND_CORE_PX, tile)

    def regions(self, builder: ClipBuilder, enough: float = math.inf) -> Array:
        """Return the top-left pixels of keypoint tiles over all that seems to move.

        If `enough` tiles will do, blocks from all over the frame are searched only until they give so many.
        """
        tile, cells = self.keypoints.clips.size, NO_CORNERS
        for found in self._lit_cells(builder, in_rounds=enough < math.inf):
            cells = np.concatenate([cells, found])
            if len(corners := cover_cells(cells, self._cell_px, tile)) >= enough:
                break
        return _within(builder.reference, corners, tile)

    def find(
        self,
        builder: ClipBuilder,
        corners: Array,
        stationary: bool,
        passes: int = 1,
        quarters: Array = NO_CORNERS,
    ) -> Keypoints:
        """Return the vehicles in the tiles and quarter tiles with these top-left pixels, each once."""
        frame, tile = builder.reference, self.keypoints.clips.size
        decoder = Decoder(self.keypoints.threshold, frame.detail is not None, self.knows_sizes, stationary)

        def read(across: int, batch: Array) -> tuple[Candidates, Array]:
            batch, size = batch.reshape(-1, 2), tile // across
            maps = self.keypoints.read(builder, batch, size, 1, Augmentation(MIRRORS[:passes], across))
            # Every peak that could outrank a wanted one is read, so a threshold only ever leaves rows out.
            found = decoder.candidates(maps, TRUST_AT_EDGE * decoder.threshold, MARGIN_PX - BEYOND_CORE_PX)
            rank = found.score * _trust(found.xy, size) if self.knows_sizes else found.score
            return replace(found, xy=found.xy + batch[found.tile]), rank

        mosaics = np.resize(quarters, (math.ceil(len(quarters) / 4), 4, 2))
        batches = self._in_batches(partial(read, 1), corners, tile)
        batches += self._in_batches(partial(read, 2), mosaics, tile)
        if not batches:
            return Keypoints.none()
        parts, ranks = zip(*batches, strict=True)
        found = decoder.distinct(Candidates.joined(list(parts)), np.concatenate(ranks))
        return decoder.vehicles(found[Window(0, 0, *frame.size).contains(found.xy)])

    @property
    def _cell_px(self) -> int:
        return ROI_STRIDE * self.roi.clips.reduction

    def _lit_cells(self, builder: ClipBuilder, in_rounds: bool = False) -> Iterator[Array]:
        """Yield the columns and rows of the ROI heatmap's cells where something seems to move.

        They come all at once, or `in_rounds` that each double the blocks searched so far.
        """
        reduction, rim = self.roi.clips.reduction, MARGIN_PX // ROI_STRIDE
        width, height = (side // reduction for side in builder.reference.size)
        snug = math.ceil(max(min(width, height), 64) / ROI_STRIDE) * ROI_STRIDE + 2 * MARGIN_PX
        block = min(ROI_BLOCK_PX, snug)

        def read(corners: Array) -> Array:
            heatmaps = self.roi.read(builder, corners, block, reduction, ONE_PASS).heatmaps
            lit = np.stack([_lit(heatmap, self.roi.threshold) for heatmap in heatmaps])
            cores = lit[:, rim:-rim, rim:-rim]
            which, row, column = np.unravel_index(np.flatnonzero(cores), cores.shape)
            return np.asarray(np.stack([column, row], axis=1) + corners[which] // ROI_STRIDE + rim)

        blocks = grid_corners(width, height, block)
        rounds = [np.arange(len(blocks))]
        if in_rounds:
            ends = FIRST_ROUND_BLOCKS * 2 ** np.arange(math.log2(len(blocks) / FIRST_ROUND_BLOCKS), dtype=int)
            rounds = np.split(np.random.default_rng(0).permutation(len(blocks)), ends)
        for rows in rounds:
            cells = np.concatenate(self._in_batches(read, blocks[rows], block))
            yield cells[(cells * ROI_STRIDE < (width, height)).all(axis=1)]

    def _in_batches(self, work: Callable[[Array], T], corners: Array, side: int) -> list[T]:
        if self.on_gpu:
            count = math.ceil(len(corners) / max(GPU_BATCH_PX // side**2, 1))
        else:
            count = math.ceil(len(corners) / CPU_BATCH)
            count += -count % self.threads * (len(corners) >= FEWEST_SHARED)  # as many for each thread
        if count < 2:
            return [work(corners)] if count else []
        # A pool that outlived the call would hang a process that is forked later.
        with ThreadPoolExecutor(self.threads) as pool:
            return list(pool.map(work, np.array_split(corners, min(count, len(corners)))))


def _within(frame: Frame, corners: Array, tile: int) -> Array:
    """Move tiles in until they hang no further over the frame's edge than those of training."""
    return corners.clip(-MARGIN_PX, np.maximum(np.array(frame.size) - tile + MARGIN_PX, -MARGIN_PX))


def _trust(xy: Array, tile: int) -> Array:
    """Of two tiles that find a bus, the one that has it further from its edge knows its middle and length."""
    depth = (tile / 2 - np.abs(xy - (tile - 1) / 2)).min(axis=1)
    return np.interp(depth, (0, 2 * MARGIN_PX), (TRUST_AT_EDGE, 1))


def _lit(heatmap: Array, threshold: float) -> Array:
    if heatmap.max() <= threshold:
        return np.zeros(heatmap.shape, bool)
    beside, near = (cv2.dilate(heatmap, np.ones((2 * reach + 1,) * 2, np.uint8)) for reach in (1, NEAR_CELLS))
    return np.asarray((near > threshold) & (heatmap > NEAR_SHARE * threshold) & (heatmap > HALO * beside))
