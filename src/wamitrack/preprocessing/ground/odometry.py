"""Following the camera from frame to frame, each registered to the present key frame and not to the last."""

from dataclasses import dataclass, field

import numpy as np

from wamitrack.arrays import Array
from wamitrack.preprocessing.ground.alignment import PatchAlignment
from wamitrack.preprocessing.ground.key_frames import KeyFrame, best_of, motion_between
from wamitrack.preprocessing.ground.overlap import lands_within, overlap, spread_over
from wamitrack.preprocessing.ground.pyramid import Pyramid

# An alignment with this share of the last frame's support needs no wider search.
USUAL_SUPPORT = 0.75
# With less than this share it may be chance, unless the whole pictures agree too.
LEAST_SURE_SUPPORT = 0.35
# A frame that shares less than this with the expected view has leapt, and may follow a cut.
LEAP_OVERLAP = 0.5
# After a gap, the camera is expected to have kept its pace for at most so many steps.
MOST_PREDICTED_STEPS = 30
# How far off, in working pixels, a registration is taken to be if no patches could refine it.
UNREFINED_NOISE_PX = 0.5


@dataclass(frozen=True)
class RegisteredFrame:
    """A frame, and how it lies on a key frame."""

    number: int
    picture: Pyramid
    key: int
    key_frame: KeyFrame
    alignment: PatchAlignment


@dataclass
class Odometry:
    last: RegisteredFrame
    step: Array = field(default_factory=lambda: np.eye(3))
    """The homography from the last frame to the one that was placed before it."""
    step_frames: int = 1
    """By how much their numbers differ."""

    def follow(self, number: int, picture: Pyramid) -> RegisteredFrame | None:
        """Register a frame to the last one's key frame. The caller then sets `last`."""
        last = self.last
        key_frame = self.last.key_frame
        before = self.last.alignment
        steps = min(round((number - last.number) / self.step_frames), MOST_PREDICTED_STEPS)
        enough = USUAL_SUPPORT * (before.support or 1)
        expected = before.to_key @ np.linalg.matrix_power(self.step, steps)
        found = key_frame.align(picture, expected, enough)
        if found is None or found.support < enough:
            if (motion := motion_between(picture, last.picture)) is not None:
                guess = before.to_key @ motion
                found = best_of(found, key_frame.align(picture, guess, enough))
                found = found or _unrefined(guess, picture, key_frame.picture)
            elif found and found.support < LEAST_SURE_SUPPORT * (before.support or 1):
                return None
        if found is None:
            return None
        is_leap = (
            overlap(np.linalg.inv(expected) @ found.to_key, picture.bounds, picture.bounds) < LEAP_OVERLAP
        )
        if is_leap and not key_frame.is_surely_in(picture, found, before.support):
            return None
        step = np.linalg.inv(before.to_key) @ found.to_key
        self.step = step / np.cbrt(np.linalg.det(step))
        self.step_frames = number - last.number
        return RegisteredFrame(number, picture, last.key, key_frame, found)


def _unrefined(to_key: Array, picture: Pyramid, key: Pyramid) -> PatchAlignment | None:
    """Stand in for an alignment where no patches match. Having no support, it ends the key frame's use."""
    points = spread_over(key.bounds)
    points = points[lands_within(np.linalg.inv(to_key), points, picture.bounds)]
    return (
        PatchAlignment(to_key, points, 0, UNREFINED_NOISE_PX * picture.pixel_size)
        if len(points) > 2
        else None
    )
