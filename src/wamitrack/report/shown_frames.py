"""The frames that the page shows, each with its tiles and its place."""

from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.results.ground import FramePose
from wamitrack.geometry.pixels import transform
from wamitrack.report.frame_tiles import TiledFrame

# The stabilised view takes a new reference once a frame would be drawn so many times too large or too small.
MOST_ZOOM = 2.0


@dataclass(frozen=True)
class ShownFrame:
    tiles: TiledFrame
    pose: FramePose
    reference: int
    """The index of the frame in whose pixels the stabilised view shows this one."""


def shown_frames(tiled: list[TiledFrame], poses: list[FramePose]) -> list[ShownFrame]:
    """A segment keeps its reference while it can. No one frame's pixels can show the whole of a flight."""
    shown, references = [], dict[int, int]()
    for index, (tiles, pose) in enumerate(zip(tiled, poses, strict=True)):
        reference = references.setdefault(pose.segment, index)
        if not _fits(tiles, np.linalg.inv(poses[reference].to_plane) @ pose.to_plane, tiled[reference]):
            references[pose.segment] = index
        shown.append(ShownFrame(tiles, pose, references[pose.segment]))
    return shown


def _fits(frame: TiledFrame, to_reference: Array, reference: TiledFrame) -> bool:
    """Whether a frame's middle lies in the reference, at much the same scale."""
    window = frame.window
    middle = np.array([window.left + window.width / 2, window.top + window.height / 2, 1])
    depth = to_reference[2] @ middle
    if depth <= 0 or not reference.window.contains(transform(to_reference, middle[None, :2]))[0]:
        return False
    return bool(MOST_ZOOM**-2 < np.linalg.det(to_reference) / depth**3 < MOST_ZOOM**2)
