"""How well frames register, and whether the labels lie on what moves."""

import functools

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.labels import PointTable
from wamitrack.data.sequences import Sequence
from wamitrack.detection.frame_buffer import FrameBuffer
from wamitrack.evaluation.inspection.contact_sheet import busiest_window
from wamitrack.geometry.pixels import Window, transform
from wamitrack.preprocessing.clips import ClipBuilder, frame_spacing
from wamitrack.preprocessing.frames import Frame, working_scale
from wamitrack.preprocessing.registration.patches import track_patches
from wamitrack.preprocessing.shots import Shot

# Metres per pixel. Finer footage is shrunk to this, so that a car is about six pixels long.
INSPECTION_GSD = 0.75
# Of a larger frame, only a part this wide is looked at.
PART_PX = 1600
# The side of the patch around a label: an offset of up to four cars shows in it.
PATCH_PX = 49
# From each frame. More would add time, and no certainty.
MOST_PATCHES = 200
# The mean of fewer is too noisy to judge by.
FEWEST_PATCHES = 12
# In working pixels: about half a car.
LARGEST_OFFSET_PX = 2.5
# Change on moving vehicles is at least this many times that of the ground around them.
LEAST_PROMINENCE = 1.6
# The labels are tried on their own frame, and on each neighbour.
FRAME_SHIFTS = (0, -1, 1)


class AlignmentCheck:
    """Averages the temporal contrast around the labels: if they are right, it peaks on them."""

    def __init__(self, sequence: Sequence, truth: PointTable | None) -> None:
        self.sequence = sequence
        self.truth = truth
        resolution = (
            sequence.resolution.or_else(truth.measured_resolution()) if truth else sequence.resolution
        )
        self.scale = working_scale(resolution.gsd, INSPECTION_GSD)
        self.errors_px: list[float] = []
        self.failed: list[int] = []
        self.patches = {shift: [np.empty((0, PATCH_PX, PATCH_PX))] for shift in FRAME_SHIFTS}

    def measure(self, number: int) -> None:
        sequence = self.sequence
        spacing = min(frame_spacing(sequence.fps), len(sequence) // 2)
        window = busiest_window(sequence, number, self.truth, round(PART_PX / self.scale))
        read = functools.partial(sequence.read, window=window)
        around = [n for step in range(-2, 3) if (n := number + step * spacing) in sequence.numbers]
        images = {n: image for n in around if (image := sequence.attempt(read, n)) is not None}
        if number not in images or len(images) < 2:
            return
        frames = FrameBuffer(refine=True)
        for n, image in images.items():
            with sequence.blamed(n):
                frames.add(Shot(n, Frame(image, self.scale), (window.left, window.top)))
        frames.ended, index = True, list(images).index(number)
        builder = ClipBuilder.around(frames, index, 3)
        if builder is None:
            self.failed.append(number)
            return
        if (view := builder.views[0]).path:
            tracks = track_patches(builder.reference.pixels, view.frame.pixels, view.path[0].homography)
            if tracks.found.any() and len(view.path) == 1:
                misses = (tracks.end - view.from_reference(tracks.start))[tracks.found]
                self.errors_px.append(float(np.median(np.linalg.norm(misses, axis=1))) / self.scale)
        for shift in FRAME_SHIFTS if self.truth else ():
            self._collect(builder, frames.shots[index], shift)

    def _collect(self, builder: ClipBuilder, shot: Shot, shift: int) -> None:
        assert self.truth is not None
        labels = self.truth.in_frame(shot.number - shift)
        xy = transform(np.linalg.inv(shot.to_own), labels.xy[labels.moving])
        xy = xy[Window(0, 0, *shot.frame.size).contains(xy)][:MOST_PATCHES]
        frames = builder.cut(np.rint(xy).astype(int) - PATCH_PX // 2, PATCH_PX).frames
        # A vehicle's ghost differs from one neighbour, and the vehicle itself from both.
        self.patches[shift].append(np.abs(frames[:, [0, 2]] - frames[:, 1:2]).min(axis=1))

    def registration(self) -> str | None:
        return f"{np.median(self.errors_px):.2f} px" if self.errors_px else "fails" if self.failed else None

    def problems(self) -> list[str]:
        problems = [f"frame {number} registers with no neighbour" for number in self.failed]
        patches = {shift: np.concatenate(parts) for shift, parts in self.patches.items()}
        means = {shift: _mean(each) for shift, each in patches.items() if len(each) >= FEWEST_PATCHES}
        if 0 not in means or not means[0].any():
            return problems
        middle = PATCH_PX // 2
        on_label = {shift: mean[middle, middle] for shift, mean in means.items()}
        best = max(on_label, key=lambda shift: on_label[shift])
        offset = np.array(np.unravel_index(means[0].argmax(), means[0].shape))[::-1] - middle
        if on_label[best] > LEAST_PROMINENCE * max(on_label[0], 1) and on_label[best] >= means[0].max():
            way = "after their own; do they count from 0?" if best > 0 else "before their own"
            problems.append(f"the labels fit the frame {way}")
        elif means[0].max() < LEAST_PROMINENCE:
            problems.append(
                "the labels do not lie on anything that moves; are they of other footage, or parked?"
            )
        elif np.hypot(*offset) > LARGEST_OFFSET_PX and means[0].max() > 1.2 * on_label[0]:
            x, y = -offset / self.scale
            problems.append(f"the labels are offset from the vehicles by about ({x:+.0f}, {y:+.0f}) px")
        return problems


def _mean(patches: Array) -> Array:
    """Return the mean patch, in units of its median."""
    mean = cv2.GaussianBlur(patches.mean(axis=0), (0, 0), 1.2)
    return np.asarray(mean / max(float(np.median(mean)), 1e-4))
