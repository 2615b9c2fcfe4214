"""What `track` says at the end: what its speeds rest on, and why any are missing."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.results.ground import Ground
from wamitrack.data.results.tracks import Tracks
from wamitrack.data.vehicles import CAR_LENGTH_METRES
from wamitrack.tracking.classes import FinalBodies, usual_car
from wamitrack.tracking.still_views import StillTilt

# A list of frames is cut after this many items.
MOST_LISTED = 5
# The scale is in doubt if the usual car is this many times too long.
DOUBTED_RATIO = 1.5


class TrackSummary:
    def __init__(self, ground: Ground) -> None:
        self.ground = ground
        self._unplaced_rows = 0
        self._horizon_rows = 0

    def counted(self, results: Iterable[Tracks]) -> Iterator[Tracks]:
        """Pass the results on, and count the rows that have no speed."""
        for tracks in results:
            is_off_map = self.ground.origins is not None and not self.ground.is_on_map(tracks.segment)
            if not is_off_map and (unknown := int(np.isnan(tracks.speed).sum())):
                if self.ground.pose(tracks.frame).registered:
                    self._horizon_rows += unknown
                else:
                    self._unplaced_rows += unknown
            yield tracks

    def remarks(self) -> Iterator[str]:
        ground, resolution = self.ground, self.ground.resolution
        starts = ground.frames[1:][np.diff(ground.segments) != 0].tolist()
        if starts:
            yield (
                f"the view is cut or lost at frame {_listed(map(str, starts))}, which gives"
                f" {ground.segment_count} segments; no id spans two"
            )
        if resolution.known_gsd and (ground.registered & ~ground.at_reference_height).any():
            spans = sorted(
                span
                for segment in range(ground.segment_count)
                for span in ground.reference_frames(segment + 1)
            )
            yield (
                f"the height changes: {resolution.gsd:g} m a pixel is taken for the middle of frames"
                f" {_listed(f'{first} to {last}' for first, last in spans)}, at the height held longest"
            )
        if self._unplaced_rows:
            yield (
                f"{self._unplaced_rows} rows have no speed and cross no line, since their frames could not be"
                " registered"
            )
            if ground.registered.sum() < 2:
                yield "if the camera was still, give --detections without the footage"
        if self._horizon_rows:
            yield (
                f"{self._horizon_rows} rows have no speed, since they lie too near the horizon, or beside"
                " frames that could not be registered"
            )
        unknown = {"--gsd": resolution.known_gsd, "--fps": resolution.known_fps}
        if missing := [name for name, value in unknown.items() if not value]:
            classes = "" if resolution.known_gsd else " for classes,"
            yield f"give {' and '.join(missing)} for speeds in km/h,{classes} and for better tracks"


def tally(classes: Array) -> str:
    """Say how many vehicles there are, given the class of each."""
    named = Counter(filter(None, classes.tolist()))
    return f"{len(classes)} vehicles" + (f" ({_counted(named)})" if named else "")


def tilts_found(tilts: Iterable[StillTilt], ground: Ground) -> Iterator[str]:
    for tilt in tilts:
        label = f"segment {tilt.segment}: " * (ground.segment_count > 1)
        frames = "" if ground.frame_size else " and frames of {} x {}".format(*tilt.frame_size)
        yield (
            f"{label}the traffic shows that the camera is tilted by {tilt.degrees:.0f} degrees, given a usual"
            f" lens{frames}; speeds allow for that, and --control-points makes them exact"
        )


def doubts_on_scale(bodies: FinalBodies, ground: Ground) -> Iterator[str]:
    """A stated scale is believed, but one that makes cars far too long is pointed out."""
    if not (gsd := ground.resolution.known_gsd):
        return
    metres = usual_car(bodies.length, bodies.width, gsd) * gsd
    if (ratio := metres / CAR_LENGTH_METRES) > DOUBTED_RATIO:
        yield (
            f"at {gsd:g} m a pixel the usual vehicle is {metres:.1f} m long; if most are cars, the scale is"
            f" nearer {gsd / ratio:.2g}, and speeds are {ratio - 1:.0%} too high"
        )


def left_out(rows: Mapping[str, int]) -> str:
    return f"rows that are of no vehicle are left out ({_counted(Counter(rows))})"


def _counted(names: Counter[str]) -> str:
    return _listed(
        f"{count} {name if name.isprintable() else repr(name)}" for name, count in names.most_common()
    )


def _listed(items: Iterable[str]) -> str:
    every = list(items)
    more = f" and {len(every) - MOST_LISTED} more" if len(every) > MOST_LISTED else ""
    return ", ".join(every[:MOST_LISTED]) + more
