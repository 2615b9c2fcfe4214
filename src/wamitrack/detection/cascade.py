"""Finding the vehicles of one frame: the ROI regressor picks tiles, the keypoint network reads them."""

import functools
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.clips import ClipBuilder
from wamitrack.detection.peaks import find_peaks
from wamitrack.detection.tiles import MARGIN_PX, TileGrid
from wamitrack.geometry import Window, scaling, transform
from wamitrack.models.runners import Runner
from wamitrack.networks.architecture import ROI_STRIDE, ClipSpec

# The ROI stage goes over a frame in blocks of this many reduced pixels, which fit a core's cache.
ROI_BLOCK_PX = 272
# A vehicle may lie this far from the centre of the ROI cell that it lights up.
ROI_REACH_PX = 3
# Pixels in one batch: a few tiles keep a CPU's cache warm, and a GPU wants many.
CPU_BATCH_PX, GPU_BATCH_PX = 2**15, 2**21
STITCHED_AT_ONCE = 256


@dataclass(frozen=True)
class Stage:
    run: Runner
    clips: ClipSpec
    threshold: float


@dataclass(frozen=True)
class Found:
    """Points in a frame's working pixels."""

    xy: Array
    score: Array
    moving: Array


class Cascade:
    def __init__(self, roi: Stage, keypoints: Stage, on_gpu: bool) -> None:
        self.roi, self.keypoints = roi, keypoints
        self.batch_px = GPU_BATCH_PX if on_gpu else CPU_BATCH_PX
        # OpenCV, NumPy and both runtimes let go of the interpreter lock, so threads are enough.
        self.pool = ThreadPoolExecutor(min(cv2.getNumberOfCPUs(), 4 if on_gpu else 16))

    def grid(self, builder: ClipBuilder) -> TileGrid:
        return TileGrid(*builder.reference.size, self.keypoints.clips.size)

    def regions(self, builder: ClipBuilder) -> Array:
        """Return the keypoint tiles in which something seems to move."""
        reduction = self.roi.clips.reduction
        width, height = (side // reduction for side in builder.reference.size)
        snug = math.ceil(max(min(width, height), 64) / ROI_STRIDE) * ROI_STRIDE + 2 * MARGIN_PX
        blocks, rim = TileGrid(width, height, min(ROI_BLOCK_PX, snug)), MARGIN_PX // ROI_STRIDE

        def lit_cells(batch: Array) -> Array:
            heatmaps = self.roi.run(builder.cut(blocks.corners(batch), blocks.tile, reduction).frames)
            block, row, column = np.nonzero(heatmaps[:, rim:-rim, rim:-rim] > self.roi.threshold)
            cells = np.stack([column, row], axis=1)
            return np.asarray(transform(scaling(ROI_STRIDE), cells) + blocks.core_corners(batch)[block])

        xy = transform(scaling(reduction), self._in_batches(lit_cells, blocks.all(), blocks.tile))
        return self.grid(builder).near(xy, ROI_REACH_PX)

    def find(self, builder: ClipBuilder, tiles: Array, stationary: bool) -> Found:
        """Return the vehicles in the given tiles' cores."""
        grid = self.grid(builder)
        if not len(tiles):
            return Found(np.empty((0, 2)), np.empty(0, np.float32), np.empty(0, bool))

        def read(batch: Array) -> Array:
            clips = builder.cut(grid.corners(batch), grid.tile)
            heatmaps = self.keypoints.run(clips.frames)[:, : 1 + stationary]
            return np.asarray(
                heatmaps * clips.valid[:, builder.middle, None], np.float16 if stationary else np.float32
            )

        heatmaps = self._in_batches(read, tiles, grid.tile)
        parts = self.pool.map(
            functools.partial(self._decode, grid, tiles, heatmaps), range(0, len(tiles), STITCHED_AT_ONCE)
        )
        xy, score, moving = map(np.concatenate, zip(*parts, strict=True))
        inside = Window(0, 0, grid.width, grid.height).contains(xy)
        return Found(xy[inside], score[inside], moving[inside])

    def _decode(
        self, grid: TileGrid, tiles: Array, heatmaps: Array, start: int
    ) -> tuple[Array, Array, Array]:
        rows = slice(start, start + STITCHED_AT_ONCE)
        channels = [grid.stitch(tiles, heatmaps[:, channel], rows) for channel in range(heatmaps.shape[1])]
        # One peak of the two channels together, so that no vehicle is both moving and stationary.
        peaks = find_peaks(functools.reduce(np.maximum, channels), self.keypoints.threshold, rim=1)
        column, row = np.rint(peaks.xy).astype(int).T + 1
        moving = channels[0][peaks.image, row, column] > self.keypoints.threshold
        return (
            peaks.xy + grid.core_corners(tiles[rows])[peaks.image],
            peaks.score,
            moving | (len(channels) == 1),
        )

    def _in_batches(self, work: Callable[[Array], Array], tiles: Array, side: int) -> Array:
        size = max(self.batch_px // side**2, 1)
        return np.concatenate(
            list(self.pool.map(work, (tiles[at : at + size] for at in range(0, len(tiles), size))))
        )
