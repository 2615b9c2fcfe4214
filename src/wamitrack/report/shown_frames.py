"""The frames that the page shows, each with its tiles and its place."""

from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.results.ground import FramePose
from wamitrack.geometry.pixels import Window
from wamitrack.report.frame_tiles import TiledFrame

# The stabilised view takes a new reference once a frame has moved by this share of its width or height.
MOST_SHIFT = 1 / 3
# Or once it would be drawn so many times too large or too small, in any direction.
MOST_ZOOM = 2.0


@dataclass(frozen=True)
class ShownFrame:
    tiles: TiledFrame
    pose: FramePose
    reference: int
    """The index of the frame in whose pixels the stabilised view shows this one."""

    @property
    def pixel_area(self) -> float:
        """How much of the plane the pixel in its middle covers."""
        return float(_stretches(self.pose.to_plane, self.tiles.window).prod())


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
    stretches = _stretches(to_reference, frame)
    return bool(shift.max() <= MOST_SHIFT and stretches.min() > 1 / MOST_ZOOM and stretches.max() < MOST_ZOOM)


def _stretches(homography: Array, window: Window) -> Array:
    """Return the most and the least that a homography stretches a window's middle, in any direction."""
    x, y, depth = homography @ [*_middle(window), 1]
    jacobian = (homography[:2, :2] - np.outer([x / depth, y / depth], homography[2, :2])) / depth
    return np.asarray(np.linalg.svd(jacobian, compute_uv=False))


def _middle(window: Window) -> tuple[float, float]:
    return window.left + window.width / 2, window.top + window.height / 2
