"""An excerpt's tracks as tables, with a row for each track and a column for each frame."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import convolve1d
from scipy.spatial import KDTree

from wamitrack.arrays import Array
from wamitrack.data.labels import PointTable
from wamitrack.data.results.detections import Detections, as_table
from wamitrack.geometry.oriented_boxes import unknown_sizes
from wamitrack.tracking.config import TrackerConfig
from wamitrack.tracking.linker import Linker
from wamitrack.training.adaptation.registered import RegisteredExcerpt

# Scores and sizes are pooled over this many frames each way.
POOLED_FRAMES = 4
# A proposal this near to a track, in working pixels, is of its vehicle: under the width of a lane.
ON_TRACK_PX = 2.5
# A track that ends slower than this, in working pixels a frame, is taken to stay where it is.
STANDING_PX = 1.0
# Every track is wanted, however little it travels: its scores will decide.
LINKING = TrackerConfig(min_travel_metres=1e-6, smoothing_seconds=0)


@dataclass(frozen=True)
class Trajectories:
    """Each goes on for `POOLED_FRAMES` beyond its ends: a vehicle neither comes from nowhere nor vanishes."""

    place: Array
    """(tracks, frames, 2) on the ground, in working pixels; NaN where a track is not, or is out of view."""
    xy: Array
    """The same in each frame's own pixels."""
    detected: Array
    """Where the tracker was given a detection."""
    tracked: Array
    """From a track's first detection to its last."""
    score: Array
    """That of the proposal there, however faint; 0 without one."""
    sizes: Array
    """(tracks, frames, 3), of the same proposals."""

    @staticmethod
    def link(
        strong: PointTable, proposed: PointTable, excerpt: RegisteredExcerpt, stationary: bool
    ) -> "Trajectories":
        """Link the strong proposals, and look up all of them along the tracks."""
        place, detected = _linked(strong, excerpt, stationary)
        tracked = np.maximum.accumulate(detected, 1) & np.maximum.accumulate(detected[:, ::-1], 1)[:, ::-1]
        place[~tracked] = np.nan
        place = _extended(_extended(place, excerpt.ground.segments)[:, ::-1], excerpt.ground.segments[::-1])
        place = place[:, ::-1]
        xy = excerpt.in_frames(place)
        in_view = excerpt.window.contains(xy.reshape(-1, 2)).reshape(detected.shape)
        place[~in_view] = np.nan
        return Trajectories(place, xy, detected, tracked, *_look_up(place, proposed, excerpt))

    @property
    def present(self) -> Array:
        return np.asarray(np.isfinite(self.place[..., 0]))

    def pooled(self, values: Array) -> Array:
        """Return the mean over the frames around, of those in which the track is in view."""
        total, count = (around(each * self.present, POOLED_FRAMES) for each in (values, 1))
        return np.asarray(total / np.maximum(count, 1))

    def steps(self) -> Array:
        """Return how far each moves in a frame, between the frames on either side; NaN if unknown."""
        padded = np.pad(self.place, [(0, 0), (1, 1), (0, 0)], constant_values=np.nan)
        before, after = self.place - padded[:, :-2], padded[:, 2:] - self.place
        before, after = np.where(np.isnan(before), after, before), np.where(np.isnan(after), before, after)
        return np.asarray(np.linalg.norm(before + after, axis=2) / 2)

    def bends(self) -> Array:
        """Return how far each detection is from midway between those around it; NaN without both."""
        place = np.where(self.detected[..., None], self.place, np.nan)
        padded = np.pad(place, [(0, 0), (1, 1), (0, 0)], constant_values=np.nan)
        return np.asarray(np.linalg.norm((padded[:, :-2] + padded[:, 2:]) / 2 - place, axis=2))

    def table(self, chosen: Array, moving: Array) -> PointTable:
        """Return the chosen cells, with their tracks' ids and pooled sizes."""
        track, column = np.nonzero(chosen)
        sizes = self._pooled_sizes(track, column)
        return PointTable.of(column + 1, self.xy[chosen], moving[chosen], ids=track + 1, sizes=sizes)

    def _pooled_sizes(self, track: Array, column: Array) -> Array:
        """Lengths and widths are medians. A vehicle may turn, so the nearest frames decide its angle."""
        offsets = np.arange(-POOLED_FRAMES, POOLED_FRAMES + 1)
        padded = np.pad(self.sizes, [(0, 0), (POOLED_FRAMES,) * 2, (0, 0)], constant_values=np.nan)
        near = padded[track[:, None], column[:, None] + POOLED_FRAMES + offsets]
        known = np.isfinite(near[..., 0]).any(axis=1)
        near, sizes = near[known], unknown_sizes(len(track))
        sizes[known, :2] = np.ma.median(np.ma.masked_invalid(near[..., :2]), axis=1)
        doubled = np.nansum(np.exp(2j * np.radians(near[..., 2])) * 0.5 ** np.abs(offsets), axis=1)
        sizes[known, 2] = np.degrees(np.angle(doubled)) / 2 % 180
        return sizes


def around(values: Array, frames: int) -> Array:
    """Return the sums over so many frames each way."""
    return np.asarray(convolve1d(values.astype(float), np.ones(2 * frames + 1), axis=1, mode="constant"))


def _linked(strong: PointTable, excerpt: RegisteredExcerpt, stationary: bool) -> tuple[Array, Array]:
    """Return the tracks' places, and which were detected. Geometry alone says what stands."""
    strong = replace(strong, moving=np.ones(len(strong), bool))
    linker, tracks = Linker(excerpt.sequence.resolution, LINKING, stationary), []
    for pose in excerpt.ground:
        tracks += linker.add(Detections.in_table(strong, pose.frame), pose=pose, searched=excerpt.window)
    tracks += linker.flush()
    rows = as_table(tracks)
    assert rows.ids is not None
    ids, track = np.unique(rows.ids, return_inverse=True)
    place = np.full((len(ids), len(excerpt.sequence), 2), np.nan)
    detected = np.zeros(place.shape[:2], bool)
    place[track, rows.frame - 1] = excerpt.places(rows)
    detected[track, rows.frame - 1] = ~np.concatenate([each.filled for each in tracks])
    return place, detected


def _extended(place: Array, segments: Array) -> Array:
    """Carry each track on after its last frame, at its last velocity, as far as the next cut."""
    place, frames = place.copy(), len(segments)
    track = np.arange(len(place))
    last = frames - 1 - np.isfinite(place[:, ::-1, 0]).argmax(axis=1)
    step = np.nan_to_num(place[track, last] - place[track, np.maximum(last - 1, 0)])
    step[np.linalg.norm(step, axis=1) < STANDING_PX] = 0
    for ahead in range(1, POOLED_FRAMES + 1):
        on = track[(last + ahead < frames) & (segments[(last + ahead) % frames] == segments[last])]
        place[on, last[on] + ahead] = place[on, last[on]] + ahead * step[on]
    return place


def _look_up(place: Array, proposed: PointTable, excerpt: RegisteredExcerpt) -> tuple[Array, Array]:
    """Return the score and the sizes of the nearest proposal to each place, if there is one close by."""
    assert proposed.score is not None
    score, sizes = np.zeros(place.shape[:2]), np.full((*place.shape[:2], 3), np.nan)
    for number in np.unique(proposed.frame).tolist():
        found, track = proposed.in_frame(number), np.flatnonzero(np.isfinite(place[:, number - 1, 0]))
        distance, nearest = KDTree(excerpt.places(found)).query(place[track, number - 1])
        track, found = track[distance < ON_TRACK_PX], found[nearest[distance < ON_TRACK_PX]]
        score[track, number - 1] = found.score
        if found.sizes is not None:
            sizes[track, number - 1] = found.sizes
    return score, sizes
