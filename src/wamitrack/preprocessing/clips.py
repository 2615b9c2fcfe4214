"""The one clip builder, for training and inference: a frame with its neighbours aligned to it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.pixels import Window, scaling, transform
from wamitrack.preprocessing.frames import Frame
from wamitrack.preprocessing.registration import Motion
from wamitrack.preprocessing.warping import UNIT_SQUARE, Sampler, locate

# In this time a car in town moves by about its own length.
SECONDS_BETWEEN_CLIP_FRAMES = 0.4
# A picture that lasts longer than this many frames is of a scene where nothing moves.
MOST_REPEATS = 100


def frame_spacing(fps: float | None) -> int:
    """Return how many frames apart the frames of a clip are."""
    return max(round(fps * SECONDS_BETWEEN_CLIP_FRAMES), 1) if fps else 1


def rate_for_spacing(spacing: int) -> float | None:
    """Return the frame rate that goes with a spacing; None for 1, which any slow camera has."""
    return spacing / SECONDS_BETWEEN_CLIP_FRAMES if spacing > 1 else None


class Footage(Protocol):
    """Frames by index, from 0, and the motion between two of them."""

    def __len__(self) -> int: ...
    def frame(self, index: int) -> Frame: ...
    def motion(self, earlier: int, later: int) -> Motion | None: ...
    def original(self, index: int) -> int:
        """Return the index of the frame that this one repeats, or else its own."""


@dataclass(frozen=True)
class Clips:
    """Square clips in their reference frame's pixels. The reference is frame `length // 2`."""

    frames: Array
    """(count, length, size, size) float32; about -0.5 to 0.5, whatever the footage's depth."""
    valid: Array
    """The same shape, bool. Where a frame does not reach, another frame's pixels stand in."""


@dataclass(frozen=True)
class AlignedFrame:
    """A frame, and the pairwise motions that lead to it from the reference."""

    index: int
    frame: Frame
    path: tuple[Motion, ...] = ()

    def from_reference(self, xy: Array) -> Array:
        for motion in self.path:
            xy = motion.apply(xy)
        return xy

    def to_reference(self, xy: Array) -> Array:
        for motion in reversed(self.path):
            xy = motion.inverse.apply(xy)
        return xy

    def brightness(self) -> tuple[float, float]:
        """Return the gain and offset that turn this frame's values into the reference's."""
        gain, offset = 1.0, 0.0
        for motion in self.path:
            gain, offset = gain * motion.gain, gain * motion.offset + offset
        return gain, offset


class ClipBuilder:
    """Cuts clips around one reference frame."""

    def __init__(self, views: list[AlignedFrame]) -> None:
        self.views = views
        self.middle = len(views) // 2
        self.reference = views[self.middle].frame

    @staticmethod
    def around(footage: Footage, index: int, length: int, spacing: int = 1) -> "ClipBuilder | None":
        """Gather a frame's neighbours, or return None if it is registered to none.

        At an end of the footage, or at a cut, frames from the other side fill the empty places.
        Where there are still too few they repeat, and where there are none the spacing shrinks.
        A repeated frame is passed over, since it would show all traffic standing still.
        """
        index = footage.original(index)
        reference = AlignedFrame(index, footage.frame(index))
        while spacing:
            before, after = (_walker(footage, reference, step) for step in (-spacing, spacing))
            wanted_before, wanted_after = length // 2, (length - 1) // 2
            earlier, later = before(wanted_before), after(wanted_after)
            spare = (
                after(length - 1 - len(earlier))[len(later) :]
                + before(length - 1 - len(later))[len(earlier) :]
            )
            if found := spare + earlier + later:
                fill = iter(found * length)
                earlier += [next(fill) for _ in range(wanted_before - len(earlier))]
                later += [next(fill) for _ in range(wanted_after - len(later))]
                return ClipBuilder([*reversed(earlier), reference, *later])
            spacing //= 2
        is_repeated = index + 1 < len(footage) and footage.original(index + 1) == index
        return ClipBuilder.still(footage, index, length) if is_repeated else None

    @staticmethod
    def still(footage: Footage, index: int, length: int) -> "ClipBuilder":
        """Repeat a frame that has no neighbours: its clips show appearance, and no motion."""
        return ClipBuilder([AlignedFrame(index, footage.frame(index))] * length)

    def outlines(self, slot: int, corners: Array, size: int, reduction: int) -> Array:
        """Return where the clips' four corner pixels lie in one of their reduced frames, as (n, 4, 2)."""
        xy = transform(scaling(reduction), (corners[:, None] + UNIT_SQUARE * (size - 1)).reshape(-1, 2))
        return transform(scaling(1 / reduction), self.views[slot].from_reference(xy)).reshape(-1, 4, 2)

    def levels(self, slot: int) -> tuple[float, float]:
        """Return the gain and offset that turn one frame's values into a clip's."""
        gain, offset = self.views[slot].brightness()
        return gain / self.reference.spread, (offset - self.reference.centre) / self.reference.spread

    @property
    def stand_ins(self) -> list[int]:
        """The neighbours' slots, the furthest first. The last to have a pixel stands in for the rest."""
        return sorted(
            set(range(len(self.views))) - {self.middle}, key=lambda slot: (-len(self.views[slot].path), slot)
        )

    def cut(self, corners: Array, size: int, reduction: int = 1) -> Clips:
        """Return the clips whose top-left pixels are the (n, 2) `corners` of the reduced frame."""
        return next(self.cut_in_parts(corners, size, reduction, max(len(corners), 1)))

    def cut_in_parts(self, corners: Array, size: int, reduction: int, count: int) -> Iterator[Clips]:
        """Yield them `count` at a time, so that each part can be used while it is still in the cache."""
        slots = range(len(self.views))
        pixels = [view.frame.reduced(reduction) for view in self.views]
        quads = np.stack([self.outlines(slot, corners, size, reduction) for slot in slots])
        patches = locate(pixels, quads, size)
        # Reduced frames only point to regions, and are worth no more than the cheaper kernel.
        kernel = cv2.INTER_CUBIC if reduction == 1 else cv2.INTER_LINEAR
        samplers = [
            Sampler(
                kernel if view.path else cv2.INTER_NEAREST, *self.levels(slot), view.frame.zero_is_no_data
            )
            for slot, view in enumerate(self.views)
        ]
        for first in range(0, max(len(corners), 1), count):
            part = patches[first : first + count]
            frames = np.empty((len(part), len(slots), size, size), np.float32)
            valid = np.ones(frames.shape, bool)
            for n, clip in enumerate(part):
                whole = [samplers[slot].fill(clip[slot], frames[n, slot], valid[n, slot]) for slot in slots]
                if not all(whole):
                    self._fill_gaps(frames[n], valid[n])
            yield Clips(frames, valid)

    def cut_detail(self, corners: Array, size: int, outside: float = 0.0) -> Array:
        """Return the reference frame's detail under those clips, as (n, 1, 2 * size, 2 * size)."""
        frame = self.reference
        assert frame.detail is not None
        tiles = np.full((len(corners), 1, 2 * size, 2 * size), outside, np.float32)
        for tile, (left, top) in zip(tiles[:, 0], (2 * corners).tolist(), strict=True):
            pixels = Window(left, top, 2 * size, 2 * size).cut(frame.detail)
            inside = Window(max(-left, 0), max(-top, 0), *pixels.shape[::-1]).cut(tile)
            inside[:] = (pixels.astype(np.float32) - frame.centre) / frame.spread
        return tiles

    def _fill_gaps(self, frames: Array, valid: Array) -> None:
        """Give missing pixels the nearest neighbour's that has them, or else the reference's."""
        valid &= valid[self.middle]
        stand_in, missing = frames[self.middle].copy(), (~valid).view(np.uint8)
        for slot in self.stand_ins:
            cv2.copyTo(frames[slot], valid[slot].view(np.uint8), stand_in)
        for frame, mask in zip(frames, missing, strict=True):
            cv2.copyTo(stand_in, mask, frame)


def original_index(footage: Footage, index: int, frame: Frame) -> int:
    """Return the index of the earlier frame that `frame` repeats, or else `index`, which is its own."""
    if not index:
        return index
    earlier = footage.original(index - 1)
    return earlier if index - earlier <= MOST_REPEATS and frame.repeats(footage.frame(earlier)) else index


def needs_later_frames(footage: Footage, index: int, length: int, spacing: int) -> bool:
    """Say whether `ClipBuilder.around` would give another clip if the footage went on."""
    index = footage.original(index)
    reference = AlignedFrame(index, footage.frame(index))
    while spacing:
        earlier = _walker(footage, reference, -spacing)(length // 2)
        wanted = length - 1 - len(earlier)
        later = _walker(footage, reference, spacing)(wanted)
        if len(later) < wanted and _next_index(footage, [reference, *later][-1].index, spacing) is None:
            return True
        if earlier or later:
            return False
        spacing //= 2
    return index + 1 == len(footage)


def _walker(footage: Footage, reference: AlignedFrame, step: int) -> Callable[[int], list[AlignedFrame]]:
    """Return a function that gives up to so many views in one direction, registering each once."""
    views = [reference]

    def walk(count: int) -> list[AlignedFrame]:
        while len(views) <= count and (index := _next_index(footage, views[-1].index, step)) is not None:
            motion = footage.motion(*sorted((views[-1].index, index)))
            if motion is None:
                break
            path = (*views[-1].path, motion if step > 0 else motion.inverse)
            views.append(AlignedFrame(index, footage.frame(index), path))
        return views[1 : count + 1]

    return walk


def _next_index(footage: Footage, start: int, step: int) -> int | None:
    index = start + step
    while step > 0 and index < len(footage) and footage.original(index) <= start:
        index += 1
    return footage.original(index) if 0 <= index < len(footage) else None
