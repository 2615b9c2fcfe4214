"""The ground under a still camera. Its frames cannot show a tilt, so some of its traffic is linked first."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.labels import PointTable
from wamitrack.data.resolution import Source
from wamitrack.data.results.ground import Ground
from wamitrack.data.results.tracks import Tracks
from wamitrack.geometry.pixels import transform
from wamitrack.preprocessing.ground.adjustment import LARGEST_SHAKE
from wamitrack.preprocessing.ground.camera import from_pixels, pitched
from wamitrack.tracking.edges import ViewEdges
from wamitrack.tracking.offline import SearchedFrame
from wamitrack.tracking.settings import TrackingSettings
from wamitrack.tracking.tilt import Passages, measure_tilt

# The camera's motion has shown a tilt if it gave the view a perspective of this much, for each frame width.
SHOWN_PERSPECTIVE = 0.1
# About so many frames a second are linked.
SAMPLED_FPS = 3.0
# A segment's sample ends with this many detections, so that neither time nor memory grows with its length.
MOST_DETECTIONS = 20_000
# Or sooner, once it has this many vehicles and this many frames.
ENOUGH_VEHICLES = 200
ENOUGH_FRAMES = 60
# Without footage, the frame is the smallest of this shape that holds the detections.
USUAL_SHAPE = 16 / 9
# Unless their own width over height lies between these, as that of a 4:3 frame does.
NARROW_SHAPES = (1.25, 1.4)


@dataclass(frozen=True)
class StillTilt:
    """What a segment's traffic has shown."""

    segment: int
    degrees: float
    frame_size: tuple[int, int]


@dataclass(frozen=True)
class _StillView:
    to_plane: Array
    frames: Array
    """The numbers of those that show it."""


def guessed_frame_size(table: PointTable) -> tuple[int, int]:
    """Give it all the detections, so that a choice of area or frames does not move the frame's middle."""
    width, height = (table.xy + 0.5 + np.nan_to_num(table.extent) / 2).max(axis=0, initial=1)
    if not NARROW_SHAPES[0] < width / height < NARROW_SHAPES[1]:
        width, height = max(width, height * USUAL_SHAPE), max(height, width / USUAL_SHAPE)
    return round(width), round(height)


def with_tilts(
    ground: Ground,
    size: tuple[int, int],
    numbers: range,
    frames: Iterable[SearchedFrame],
    settings: TrackingSettings,
) -> tuple[Ground, list[StillTilt]]:
    """Return the ground with the tilt that each still segment's traffic proves, and those tilts."""
    if ground.resolution.gsd_source is Source.FOOTAGE:  # georeferenced frames are maps
        return ground, []
    listed = Ground.held(ground.resolution, numbers) if ground.is_still else ground
    views = {each: view for each in range(1, listed.segment_count + 1) if (view := _still_view(listed, each))}
    step = max(round(ground.resolution.selected_fps / settings.every / SAMPLED_FPS), 1)
    settings = replace(settings.at(ground.resolution, settings.every * step), stationary=False)
    searched = (frame for frame in frames if frame.found.searched)
    changes, tilts = np.tile(np.eye(3), (listed.segment_count, 1, 1)), []
    runs = itertools.groupby(
        itertools.islice(searched, 0, None, step), lambda frame: listed.pose(frame.found.frame).segment
    )
    while views and (run := next(runs, None)):
        segment, shown = run
        if not (view := views.pop(segment, None)):
            continue
        sample = _Sample(listed, view)
        sample.link(shown, settings)
        if sample.tracks and (tangent := measure_tilt(sample.passages(), size)):
            changes[segment - 1] = pitched(tangent, size) @ np.linalg.inv(view.to_plane)
            tilts.append(StillTilt(segment, math.degrees(math.atan(tangent)), size))
    return (listed.replaned(changes) if tilts else ground), tilts


def _still_view(ground: Ground, segment: int) -> _StillView | None:
    """Return the view that a segment mostly holds, unless its tilt is already known."""
    placed = ground.registered & (ground.segments == segment)
    if ground.is_on_map(segment) or not placed.any():
        return None
    if ground.frame_size is None:
        return _StillView(np.eye(3), ground.frames)
    frames = ground.frames[placed]
    corners = np.hstack(
        [ground.on_plane(frames, np.tile(xy, (len(frames), 1))) for xy in ((0, 0), ground.frame_size)]
    )
    usual = np.abs(corners - np.median(corners, axis=0)).max(axis=1).argmin()
    is_held = np.abs(corners - corners[usual]).max(axis=1) < LARGEST_SHAKE * max(ground.frame_size)
    to_plane = ground.pose(int(frames[usual])).to_plane
    *perspective, depth = to_plane[2] @ np.linalg.inv(from_pixels(ground.frame_size))
    is_flat = math.hypot(*perspective) < SHOWN_PERSPECTIVE * depth
    return _StillView(to_plane, frames[is_held]) if is_flat and is_held.mean() > 0.5 else None


class _Sample:
    """The first of a still view's traffic, linked as if it were seen from straight above."""

    def __init__(self, ground: Ground, view: _StillView) -> None:
        self.ground, self.view = ground, view
        self.tracks = list[Tracks]()
        self._edges = ViewEdges()

    def link(self, frames: Iterator[SearchedFrame], settings: TrackingSettings) -> None:
        ground, linker, detections, linked, vehicles = self.ground, settings.new_linker(), 0, 0, set[int]()
        for frame in frames:
            found = frame.found
            if found.frame != self.view.frames[self.view.frames.searchsorted(found.frame, "right") - 1]:
                continue
            if len(found):
                self._edges.add(found.xy, found.sizes, frame.window)
            seconds = (
                None if ground.seconds is None else ground.seconds[ground.frames.searchsorted(found.frame)]
            )
            for tracks in filter(len, linker.add(found, seconds, ground.pose(found.frame), frame.window)):
                self.tracks.append(tracks)
                vehicles.update(tracks.ids.tolist())
            detections, linked = detections + len(found), linked + 1
            if detections > MOST_DETECTIONS or (len(vehicles) >= ENOUGH_VEHICLES and linked >= ENOUGH_FRAMES):
                break
        self.tracks += filter(len, linker.flush())

    def passages(self) -> Passages:
        ids, xy, sizes, filled = (
            np.concatenate([getattr(tracks, name) for tracks in self.tracks])
            for name in ("ids", "xy", "sizes", "filled")
        )
        counts = list(map(len, self.tracks))
        frame = np.repeat([tracks.frame for tracks in self.tracks], counts)
        time = np.repeat([each.frame if each.time is None else each.time for each in self.tracks], counts)
        rows = np.flatnonzero(~filled & ~self._edges.cut(xy, sizes))
        rows = rows[np.argsort(ids[rows], kind="stable")]
        place = transform(np.linalg.inv(self.view.to_plane), self.ground.on_plane(frame, xy))
        before, now, after = rows[:-2], rows[1:-1], rows[2:]
        seconds = time[after] - time[before]
        seen = Passages(ids[now], place[now], sizes[now], place[before], place[after], seconds)
        return seen.where((ids[before] == ids[after]) & (seen.before != seen.after).any(axis=1))
