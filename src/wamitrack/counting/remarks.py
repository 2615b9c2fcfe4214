"""What the reader of a survey should know before trusting its figures."""

from collections.abc import Iterator

import numpy as np

from wamitrack.arrays import Array
from wamitrack.counting.crossings import Crossings
from wamitrack.counting.places import Place
from wamitrack.counting.tracks_file import TracksFile

# A place that is drawn to the frame's edge loses a little as the camera sways, and that needs no remark.
WELL_SEEN_SHARE = 0.9


def on_tracks(file: TracksFile, places: list[Place]) -> Iterator[str]:
    """`places` are on the plane."""
    if not file.is_placed:
        yield "has no ground positions, so the camera is taken to be still"
    elif unplaced := int(np.isnan(file.plane_xy[:, 0]).sum()):
        yield f"rows with no place on the ground cross no line and are in no zone ({unplaced} of them)"
    if uncounted := len(np.setdiff1d(file.segment, [place.segment for place in places])):
        yield (
            f"has {uncounted} more segment{'s' * (uncounted > 1)} with no line or zone; to count in one,"
            ' end a --line in ,segment=N or give a place in the site file "segment": N'
        )
    if left_out := file.table.left_out:
        yield f"rows of classes that are no vehicles are left out: {', '.join(sorted(left_out))}"


def on_crossings(file: TracksFile, segment: int, crossed: Crossings) -> Iterator[str]:
    """Say why a line has fewer crossings than the user may expect."""
    if crossed.guessed:
        yield f"crossings in gaps where the vehicle may have changed are left out ({crossed.guessed} of them)"
    elif not len(crossed.ids) and len(file.table):
        yield f"no vehicle crosses it; {where_tracks_lie(file, segment)}"


def on_view(shares: Array | None, whole: float) -> Iterator[str]:
    """`whole` is the share of a place that must be in view for none of its traffic to be missed."""
    if shares is None or not len(shares):
        return
    seen = shares[shares > 0]
    if not len(seen):
        yield "the camera never sees it"
    elif len(seen) < len(shares):
        yield f"it is out of view, or in another segment, for {1 - len(seen) / len(shares):.0%} of the time"
    if (seen < WELL_SEEN_SHARE * whole).any():
        yield f"the camera sees as little as {seen.min():.0%} of it at times, and only that part is counted"


def where_tracks_lie(file: TracksFile, segment: int) -> str:
    table, plane = file.table, file.plane_xy
    xy = file.ground.on_ground(table.frame, table.xy) if file.ground else plane
    xy = xy[(file.segment == segment) & np.isfinite(xy[:, 0] + plane[:, 0])]
    if not len(xy):
        return f"segment {segment} has no tracks on its ground"
    (left, top), (right, bottom) = xy.min(axis=0), xy.max(axis=0)
    frame = "the first frame's" if segment == 1 else f"segment {segment}'s first frame's"
    return f"the tracks lie from {left:.0f},{top:.0f} to {right:.0f},{bottom:.0f} in {frame} pixels"
