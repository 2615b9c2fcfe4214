"""The frames that the page shows, each with its tiles and its place."""

from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.results.ground import FramePose
from wamitrack.geometry.pixels import Window, transform
from wamitrack.report.frame_tiles import TiledFrame

# The stabilised view takes a new reference once a frame has moved by this share of its width or height.
MOST_SHIFT = 1 / 3
# Or once it would be drawn so many times too large or too small.
MOST_ZOOM = 2.0


@dataclass(frozen=True)
class ShownFrame:
    tiles: TiledFrame
    pose: FramePose
    reference: int
    """The index of the frame in whose pixels the stabilised view shows this one."""

    @property
    def pixel_on_plane(self) -> Array:
        """The longest and the shortest axis of what the pixel in its middle covers of the plane."""
        middle = np.array(_middle(self.tiles.window))
        places = transform(self.pose.to_plane, middle + np.array([[0, 0], [1, 0], [0, 1]]))
        return np.asarray(np.linalg.svd(places[1:] - places[0], compute_uv=False))


def shown_frames(tiled: list[TiledFrame], poses: list[FramePose]) -> list[ShownFrame]:
    """A segment keeps its reference while it can. No one frame's pixels can show the whole of a flight."""
    shown, references = [], dict[int, int]()
    for index, (tiles, pose) in enumerate(zip(tiled, poses, strict=True)):
        reference = references.setdefault(pose.segment, index)
        to_reference = np.linalg.inv(poses[reference].to_plane) @ pose.to_plane
        if not _fits(tiles.window, to_reference, tiled[reference].window):
            references[pose.segment] = index
        shown.append(ShownFrame(tiles, pose, references[pose.segment]))
    return shown


def _fits(frame: Window, to_reference: Array, reference: Window) -> bool:
    """Whether a frame's middle lies near the reference's, at much the same scale."""
    x, y, depth = to_reference @ [*_middle(frame), 1]
    if depth <= 0:
        return False
    shift = np.abs(np.array([x, y]) / depth - _middle(reference)) / (reference.width, reference.height)
    area = np.linalg.det(to_reference) / depth**3
    return bool(shift.max() <= MOST_SHIFT and MOST_ZOOM**-2 < area < MOST_ZOOM**2)


def _middle(window: Window) -> tuple[float, float]:
    return window.left + window.width / 2, window.top + window.height / 2
