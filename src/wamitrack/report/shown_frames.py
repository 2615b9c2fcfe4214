"""The frames that the page shows, each with its tiles and its place."""

from dataclasses import dataclass

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.results.ground import FramePose
from wamitrack.geometry.pixels import Window, transform, translation
from wamitrack.preprocessing.warping import UNIT_SQUARE
from wamitrack.report.frame_tiles import TiledFrame

# The stabilised view holds the ground still until a frame's corner has moved by this share of its side.
# From there the camera draws it along, so that the picture always fills most of the view.
MOST_SHIFT = 0.1


@dataclass(frozen=True)
class ShownFrame:
    tiles: TiledFrame
    pose: FramePose
    to_view: Array
    """The homography from its pixels to the stabilised view."""

    @property
    def pixel_area(self) -> float:
        """How much of the plane the pixel in its middle covers."""
        return float(_stretches(self.pose.to_plane, self.tiles.window).prod())


def shown_frames(tiled: list[TiledFrame], poses: list[FramePose]) -> list[ShownFrame]:
    shown, views = [], dict[int, Array]()  # for each segment, the homography from its plane to the view
    for tiles, pose in zip(tiled, poses, strict=True):
        held = views[pose.segment] @ pose.to_plane if pose.segment in views else np.eye(3)
        to_view = _drawn_along(held, tiles.window)
        views[pose.segment] = to_view @ np.linalg.inv(pose.to_plane)
        shown.append(ShownFrame(tiles, pose, to_view))
    return shown


def _drawn_along(to_view: Array, window: Window) -> Array:
    """Return a homography like `to_view` that moves no corner of the window by more than is allowed."""
    to_frame = translation(window.left, window.top) @ np.diag([window.width, window.height, 1])
    on_square = np.linalg.inv(to_frame) @ to_view @ to_frame
    if (UNIT_SQUARE @ on_square[2, :2] + on_square[2, 2] <= 0).any():
        return np.eye(3)
    shifts = transform(on_square, UNIT_SQUARE) - UNIT_SQUARE
    if (most := np.abs(shifts).max()) <= MOST_SHIFT:
        return to_view
    drawn = cv2.getPerspectiveTransform(
        UNIT_SQUARE, (UNIT_SQUARE + shifts * MOST_SHIFT / most).astype(np.float32)
    )
    return np.asarray(to_frame @ drawn @ np.linalg.inv(to_frame))


def _stretches(homography: Array, window: Window) -> Array:
    """Return the most and the least that a homography stretches a window's middle, in any direction."""
    x, y, depth = homography @ [*_middle(window), 1]
    jacobian = (homography[:2, :2] - np.outer([x / depth, y / depth], homography[2, :2])) / depth
    return np.asarray(np.linalg.svd(jacobian, compute_uv=False))


def _middle(window: Window) -> tuple[float, float]:
    return window.left + window.width / 2, window.top + window.height / 2
