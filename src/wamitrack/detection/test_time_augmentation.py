"""Reading a tile again, mirrored, and taking the mean.

A network's score for one vehicle varies with the way that it faces, and the mean is right more often.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from wamitrack.preprocessing.frames import Frame

# The axes to reverse for each pass. Traffic that runs backwards in time is traffic too.
MIRRORS = ((), (-2, -1), (-3, -2), (-3, -1))
# A frame gets a further pass for each of these that its working pixels do not exceed. Were all its tiles
# read, that would take a core about a quarter of a second.
SMALL_FRAMES_PX = (2**18, 2**19)
# The same for a frame with detail, whose tiles cost three times as much, and which is mostly of fast video.
SMALL_DETAILED_FRAMES_PX = (2**15,)
# The channel of the size maps that holds the sine of twice the angle, which one mirror negates.
SINE_CHANNEL = 3


def default_passes(frame: Frame) -> int:
    """It goes by the frame's size alone, so that no vehicle's score depends on how busy the frame is."""
    limits = SMALL_FRAMES_PX if frame.detail is None else SMALL_DETAILED_FRAMES_PX
    return 1 + sum(frame.pixels.size <= limit for limit in limits)


@dataclass(frozen=True)
class Augmentation:
    """How clips are shown to a network. It serves NumPy's arrays and torch's tensors."""

    mirrors: tuple[tuple[int, ...], ...] = MIRRORS[:1]
    across: int = 1
    """Small clips are laid out in mosaics of so many a side, each of which is read as one tile."""

    def outputs(
        self, network: Callable[..., list[Any]], inputs: list[Any], flip: Callable[..., Any]
    ) -> list[Any]:
        """Return the mean heatmaps, then the mean size maps if the network gives them.

        `inputs` are (count, frames, size, size) clips that fill whole mosaics, then perhaps their detail.
        """
        if self.across > 1:
            outputs = Augmentation(self.mirrors).outputs(network, [*map(self._mosaics, inputs)], flip)
            return [*map(self._pieces, outputs)]
        passes = [_mirrored_outputs(network, inputs, axes, flip) for axes in self.mirrors]
        return [sum(each) / len(each) for each in zip(*passes, strict=True)] if passes[1:] else passes[0]

    def _mosaics(self, pieces: Any) -> Any:
        n, (_, channels, side, _) = self.across, pieces.shape
        grid = pieces.reshape(-1, n, n, channels, side, side)
        return grid.swapaxes(1, 3).swapaxes(2, 3).swapaxes(3, 4).reshape(-1, channels, n * side, n * side)

    def _pieces(self, mosaics: Any) -> Any:
        n, channels, side = self.across, mosaics.shape[1], mosaics.shape[2] // self.across
        grid = mosaics.reshape(-1, channels, n, side, n, side)
        return grid.swapaxes(3, 4).swapaxes(2, 3).swapaxes(1, 3).reshape(-1, channels, side, side)


ONE_PASS = Augmentation()


def _mirrored_outputs(
    network: Callable[..., list[Any]], inputs: list[Any], axes: tuple[int, ...], flip: Callable[..., Any]
) -> list[Any]:
    if not axes:
        return network(*inputs)
    in_space = tuple(axis for axis in axes if axis != -3)
    # With an even number of frames the reference is off the middle, and time cannot be reversed.
    mirrored = [flip(each, axes if each.shape[1] % 2 else in_space) for each in inputs]
    outputs = [flip(each, in_space) for each in network(*mirrored)]
    for size_maps in outputs[1:] if len(in_space) == 1 else ():
        size_maps[:, SINE_CHANNEL] *= -1
    return outputs
