"""Cutting clips and giving them to a network. `on_device.py` does the same on a GPU."""

import threading
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from wamitrack.arrays import Array
from wamitrack.detection.decoding import TileMaps
from wamitrack.detection.test_time_augmentation import Augmentation
from wamitrack.model_files.runners import Runner
from wamitrack.preprocessing.clips import ClipBuilder
from wamitrack.preprocessing.frames import Frame

# On a CPU the network takes so many pixels at a time, which keeps its features in the cache.
CACHED_PX = 2**15
# Clips up to this size are cut by one thread at a time. Their calls to OpenCV are so short that two threads
# would spend longer handing the interpreter lock back and forth than cutting.
SMALL_CLIP_PX = 64


class TileReader(Protocol):
    """A network, with the cutting of its clips. It reads a frame's detail if it can, and there is any."""

    def prepare(self, frame: Frame, reduction: int) -> None:
        """Do what can be done for a frame before its turn comes."""

    def __call__(
        self, builder: ClipBuilder, corners: Array, size: int, reduction: int, augmentation: Augmentation
    ) -> TileMaps: ...


@dataclass(frozen=True)
class HostTileReader:
    run: Runner
    open_detailed: Callable[[], Runner] | None = None
    """Gives the network that takes detail too, which coarse footage need not wait for."""
    _cutting: threading.Lock = field(default_factory=threading.Lock, repr=False, compare=False)

    def prepare(self, frame: Frame, reduction: int) -> None:
        frame.reduced(reduction)
        if self.open_detailed and frame.detail is not None:
            self.open_detailed()

    def __call__(
        self, builder: ClipBuilder, corners: Array, size: int, reduction: int, augmentation: Augmentation
    ) -> TileMaps:
        run, detailed = self.run, False
        if self.open_detailed and builder.reference.detail is not None:
            run, detailed = self.open_detailed(), True
        count = max(CACHED_PX // (size * augmentation.across) ** 2, 1) * augmentation.across**2
        parts, cut = [], builder.cut_in_parts(corners, size, reduction, count)
        for first in range(0, len(corners), count):
            with self._cutting if size <= SMALL_CLIP_PX else nullcontext():
                clips = next(cut)
            inputs = [clips.frames]
            if detailed:
                inputs.append(builder.cut_detail(corners[first : first + count], size))
            outputs = augmentation.outputs(run.outputs, inputs, _flipped)
            parts.append([clips.valid[:, builder.middle].copy(), *outputs])
        return TileMaps(*map(np.concatenate, zip(*parts, strict=True)))


def _flipped(images: Array, axes: tuple[int, ...]) -> Array:
    return np.ascontiguousarray(np.flip(images, axes))
