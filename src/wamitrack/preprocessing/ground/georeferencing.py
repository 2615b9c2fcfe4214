"""Putting a ground on the map by control points."""

import contextlib
import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.control_points import FEWEST_POINTS, ControlPoints
from wamitrack.data.resolution import Resolution, Source
from wamitrack.data.results.detections import Detections
from wamitrack.data.results.ground import FramePose, Ground
from wamitrack.data.results.tracks import Tracks
from wamitrack.data.sequences import Sequence
from wamitrack.errors import ControlPointError, UnreadableFrameError
from wamitrack.io.progress import with_progress
from wamitrack.io.text_tables import Row, format_table
from wamitrack.preprocessing.ground.camera import spans
from wamitrack.preprocessing.ground.map_checks import across_scale, agreed_fit, on_map
from wamitrack.preprocessing.ground.map_fit import MapFit, Model, translations
from wamitrack.preprocessing.ground.pyramid import ground_scale
from wamitrack.preprocessing.ground.stabiliser import Stabiliser
from wamitrack.preprocessing.shots import read_shot

log = logging.getLogger(__name__)

# A view that moves by this share of the frame has shown its tilt better than a few points can.
LEAST_TRAVEL = 0.5
# Points are refused if half of the vehicles' speeds have a standard error above this share.
MOST_SPEED_ERROR = 0.1
# The errors that are reported hold for this percentage of the vehicles' places.
REPORTED_PERCENTILE = 90
# About so many of those places are looked at.
SAMPLED_PLACES = 2000
# A stated scale that is further than this share from the points' is named.
SAME_SCALE_SHARE = 0.05


@dataclass(frozen=True)
class MappedGround:
    ground: Ground
    """Its planes are true to scale, with north up, in the segments that have control points."""
    report: str
    """Each point's residual, and how far the results can be trusted."""
    knows_other_scales: bool
    """Whether a stated scale holds for the other segments."""

    def placed(self, tracks: Tracks) -> Tracks:
        """Return tracks on this ground with their `lonlat`, and without what cannot be known off the map."""
        lonlat = self.ground.lonlat(tracks.frame, tracks.xy)
        if not self.ground.pose(tracks.frame).registered:
            lonlat[np.isnan(tracks.ground[:, 0])] = np.nan
        if self.ground.is_on_map(tracks.segment):
            return replace(tracks, lonlat=lonlat)
        unknown = np.full(len(tracks), np.nan)
        if not self.knows_other_scales:
            tracks = replace(tracks, speed=unknown, length=unknown, width=unknown)
        return replace(tracks, lonlat=lonlat, heading=unknown)


def with_rough_scale(sequence: Sequence, gsd: float | None) -> Sequence:
    """Give the footage the scale that `check_before_reading` found, unless it has one."""
    rough = Resolution.of(gsd, source=Source.CONTROL_POINTS)
    return replace(sequence, resolution=sequence.resolution.or_else(rough))


def put_still_on_map(
    points: ControlPoints, resolution: Resolution, numbers: range, found: Iterable[Detections]
) -> MappedGround:
    """As `put_on_map`, for these frames of a camera that is taken to be still."""
    ground = Ground.held(resolution, numbers)
    try:
        return _fit(points, list(map(FramePose, points.frames.tolist())), ground, found)
    except ControlPointError as error:
        if np.ptp(points.frames):
            raise ControlPointError(f"{error}.\nIf the camera moved, give the footage too") from None
        raise


def put_on_map(
    points: ControlPoints, ground: Ground, sequence: Sequence, found: Iterable[Detections]
) -> MappedGround:
    """Fit each segment that has enough points, or refuse them. `found` shows where the fit must hold."""
    poses = {frame: ground.pose(frame) for frame in points.frames.tolist()}
    poses |= _poses_of_unread(np.setdiff1d(points.frames, ground.frames), ground, sequence)
    return _fit(points, [poses[frame] for frame in points.frames.tolist()], ground, found)


def _fit(
    points: ControlPoints, poses: list[FramePose], ground: Ground, found: Iterable[Detections]
) -> MappedGround:
    segments = np.array([pose.segment * pose.registered for pose in poses])
    to_plane = np.array([pose.to_plane for pose in poses])
    enough = np.flatnonzero(np.bincount(segments)[1:] >= FEWEST_POINTS) + 1
    if not len(enough):
        raise ControlPointError(f"{points.path}: {_too_few(points, segments)}")
    seen_in, seen_at = _sample(found, ground)
    fits, origins = {}, np.full((ground.segment_count, 2), np.nan)
    residuals, remarks = np.full(len(points), np.nan), []
    for segment in enough.tolist():
        rows = segments == segment
        own, has_travelled = points[rows], _has_travelled(ground, segment, points.xy[rows][0])
        fit = fits[segment] = agreed_fit(own, to_plane[rows], ground.frame_size, has_travelled)
        origins[segment - 1], residuals[rows] = on_map(own)[1], fit.residuals(fit.points)
        # A simpler model may fit only because the points are too close to show more.
        richest = MapFit(fit.points, max(fit.model, Model.AFFINE) if has_travelled else Model.PROJECTIVE)
        label = f"segment {segment}: " * (ground.segment_count > 1)
        remarks.append(label + _accuracy(own, richest, seen_at[seen_in == segment]))
    first = int(enough[0])
    gsd = _scale(ground, first, fits[first], points.xy[segments == first])
    stated = None if ground.resolution.gsd_source is Source.CONTROL_POINTS else ground.resolution.known_gsd
    if stated and abs(stated / gsd - 1) > SAME_SCALE_SHARE:
        log.warning(
            "%s: gives %g m a pixel, which is used in place of the stated %g", points.path, gsd, stated
        )
    if others := [str(segment) for segment in range(1, ground.segment_count + 1) if segment not in fits]:
        missing = "place on the map or heading" if stated else "place on the map, heading, speed or size"
        log.warning(
            "%s: has fewer than %d points in segment %s, whose rows have no %s",
            *(points.path, FEWEST_POINTS, ", ".join(others), missing),
        )
    changes = [
        np.diag([1, 1, gsd]) @ fits[segment].to_map
        if segment in fits
        else np.diag([1, 1, gsd / (stated or gsd)])
        for segment in range(1, ground.segment_count + 1)
    ]
    mapped = replace(
        ground.replaned(np.array(changes)),
        resolution=replace(ground.resolution, gsd=gsd, gsd_source=Source.CONTROL_POINTS),
        origins=origins,
    )
    lines = [_table(points, segments, residuals), f"the control points give {gsd:g} m a pixel", *remarks]
    return MappedGround(mapped, "\n".join(lines), bool(stated))


def _poses_of_unread(frames: Array, ground: Ground, sequence: Sequence) -> dict[int, FramePose]:
    """Register the way from each frame that a range or a stride left out to the nearest that has a pose."""
    placed, whole, poses = ground.frames[ground.registered], sequence.whole(), {}
    if not len(placed):
        return {}
    nearest = np.array([placed[np.abs(placed - frame).argmin()] for frame in frames], int)
    for anchor in np.unique(nearest).tolist():
        assert ground.frame_size is not None
        ends = [anchor, *frames[nearest == anchor].tolist()]
        way = sorted({*ends, *range(min(ends), max(ends), sequence.numbers.step)})
        stabiliser = Stabiliser(sequence.resolution, ground.frame_size)
        for number in with_progress(way, "register the control points' frames", "frame", len(way)):
            with contextlib.suppress(UnreadableFrameError):
                shot = read_shot(whole, number, 1)
                stabiliser.register(shot.shrunk_to(ground_scale(sequence.resolution, shot.frame.size)))
        aside, known = stabiliser.finish(), ground.pose(anchor)
        tie = aside.pose(anchor)
        for pose in map(aside.pose, ends[1:]):
            if tie.registered and pose.registered and pose.segment == tie.segment:
                to_plane = known.to_plane @ np.linalg.inv(tie.to_plane) @ pose.to_plane
                poses[pose.frame] = replace(known, frame=pose.frame, to_plane=to_plane)
    return poses


def _sample(found: Iterable[Detections], ground: Ground) -> tuple[Array, Array]:
    """Return the segments, and the places on the plane, of detections from all through the footage."""
    step = len(ground.frames) // SAMPLED_PLACES + 1
    rows = [
        (frame.frame, *xy)
        for index, frame in enumerate(frame for frame in found if len(frame))
        if not index % step
        for xy in frame.xy[index % len(frame) :: len(frame) * len(ground.frames) // SAMPLED_PLACES + 1]
    ]
    frames, xy = np.split(np.reshape(rows, (-1, 3)), [1], axis=1)
    places = ground.on_plane(frames[:, 0], xy)
    known = np.isfinite(places[:, 0])
    return ground.segments[ground.frames.searchsorted(frames[known, 0])], places[known]


def _has_travelled(ground: Ground, segment: int, xy: Array) -> bool:
    if ground.frame_size is None:
        return False
    frames = ground.frames[ground.registered & (ground.segments == segment)]
    way = ground.on_plane(frames, np.tile(xy, (len(frames), 1)))
    way = way[np.isfinite(way[:, 0])]
    return len(way) > 0 and bool(np.hypot(*np.ptp(way, axis=0)) > LEAST_TRAVEL * max(ground.frame_size))


def _accuracy(points: ControlPoints, fit: MapFit, vehicles: Array) -> str:
    metres, share = fit.uncertainty(vehicles if len(vehicles) else fit.points.plane)
    if not np.median(share) <= MOST_SPEED_ERROR:
        raise ControlPointError(
            f"{points.path}: the points cover too little of the view, which leaves most speeds uncertain by"
            f" {np.median(share):.0%} or more; add some that surround the traffic"
        )
    metres, share = np.percentile([metres, share], REPORTED_PERCENTILE, axis=1)
    unchecked = (
        "" if fit.redundancy else "; a wrong one among four need not show, so add a fifth to check them"
    )
    return (
        f"at {REPORTED_PERCENTILE}% of the vehicles' places, the fit's standard error is within"
        f" {metres:.1f} m, and {share:.1%} of a speed{unchecked}"
    )


def _scale(ground: Ground, segment: int, fit: MapFit, xy: Array) -> float:
    """Return what `--gsd` would be; or the scale at the points, where a frame's middle is not known."""
    to_map = fit.to_map @ ground.to_plane[ground.at_reference_height & (ground.segments == segment)]
    gsd = across_scale(to_map[0], xy.mean(axis=0))
    if ground.frame_size:
        middles = to_map @ translations((np.array([ground.frame_size]) - 1) / 2)
        if (on_ground := middles[:, 2, 2] > 0).any():
            gsd = float(np.median(spans(middles[on_ground])[0]))
    return float(f"{gsd:.4g}")


def _too_few(points: ControlPoints, segments: Array) -> str:
    if (segments == 0).any():
        frames = ", ".join(map(str, np.unique(points.frames[segments == 0])[:FEWEST_POINTS]))
        return (
            f"frame {frames} cannot be registered to the frames that are tracked, which leaves fewer than"
            f" {FEWEST_POINTS} points; give them in other frames"
        )
    counts = ", ".join(f"{(segments == each).sum()} in segment {each}" for each in np.unique(segments))
    return f"the view is cut between the points, with {counts}; a segment needs {FEWEST_POINTS} of its own"


def _table(points: ControlPoints, segments: Array, residuals: Array) -> str:
    rows: list[Row] = []
    for row, (frame, (x, y)) in enumerate(zip(points.frames.tolist(), points.xy.tolist(), strict=True)):
        is_used = bool(np.isfinite(residuals[row]))
        why = f"too few in segment {segments[row]}" if segments[row] else "its frame cannot be registered"
        rows.append({"point": row + 1, "frame": frame, "x": f"{x:g}", "y": f"{y:g}"})
        rows[-1] |= {
            "residual (m)": residuals[row] if is_used else None,
            "not used": None if is_used else why,
        }
    return format_table(rows, decimals=2)
