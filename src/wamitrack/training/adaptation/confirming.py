"""Sorting a detector's proposals by their tracks: confirmed, doubtful, or refuted and left out."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from wamitrack.arrays import Array
from wamitrack.data.labels import PointTable
from wamitrack.data.results.detections import as_table
from wamitrack.data.results.ground import Ground
from wamitrack.detection.model import DetectorModel
from wamitrack.geometry.assignment import near_pairs
from wamitrack.geometry.pixels import Window, transform
from wamitrack.tracking.tracker import Tracker
from wamitrack.training.adaptation.registered import RegisteredExcerpt

# Both stages propose down to this share of their thresholds.
PROPOSED_SHARE = 0.35
# Tracks are made of the proposals above this share of the threshold.
TRACKED_SHARE = 0.5
# A detection on a steady course counts for its score, in thresholds, less what clutter usually scores.
USUAL_CLUTTER = 0.8
# A track is confirmed once its detections count for this much.
CONFIRMING_SCORE = 1.0
# A detection is on a steady course if it is this near to midway between those before and after it.
STEADY_PX = 1.2
# Roofs that slide from parallax make steady tracks too, but slower ones than this, in pixels a frame.
SLOWEST_PX = 2.0
# A track with so many detections over the threshold may be a vehicle that creeps or turns.
LASTING_FRAMES = 4
# A shadow or a trailer, this near to its vehicle, keeps as steady a course.
ECHO_PX = 7.0
# But it scores under this share of the vehicle.
ECHO_SHARE = 0.75
# A vehicle this near to the edge may leave before it has a track.
EDGE_PX = 10
# Ground this near to a confirmed vehicle of any frame is road, where nothing is refuted.
ROAD_PX = 5.0
# Two points this close are of one vehicle.
SAME_PX = 4.0


@dataclass(frozen=True)
class ModelLabels:
    proposed: PointTable
    """Every detection of a moving vehicle, with its score."""
    confirmed: PointTable
    """With the ids of their tracks."""
    doubtful: PointTable
    """On a track that may be a vehicle's."""
    unrefuted: PointTable
    """On no such track, but on a road or at the edge, where the lack of one proves little."""


def label_vehicles(model: DetectorModel, excerpt: RegisteredExcerpt) -> ModelLabels:
    """Label the moving vehicles."""
    sequence, threshold = excerpt.sequence, model.threshold
    keen = model.with_thresholds(PROPOSED_SHARE * threshold, PROPOSED_SHARE * model.cascade.roi.threshold)
    proposed = excerpt.detect(keen)
    grounded = replace(proposed, xy=excerpt.ground.on_plane(proposed.frame, proposed.xy))
    on_ground = np.isfinite(grounded.xy[:, 0])  # nothing above the horizon is a vehicle
    proposed, grounded = proposed[on_ground], grounded[on_ground]
    assert proposed.score is not None
    strong = _without_echoes(grounded[proposed.score > TRACKED_SHARE * threshold])
    tracker = Tracker().for_sequence(sequence, detect=False)
    tracks = list(tracker.track_table(strong, sequence.numbers))
    tracked = as_table(tracks)
    filled = np.concatenate([each.filled for each in tracks])
    steady, is_vehicle, lasts = _judge_tracks(tracked, filled, threshold)
    confirmed = is_vehicle & steady
    # Most vehicles that the tracks fail to confirm drive where confirmed ones do, and most clutter does not.
    on_road = KDTree(tracked.xy[is_vehicle]).query(grounded.xy)[0] < ROAD_PX
    inside = Window(EDGE_PX, EDGE_PX, *(side - 2 * EDGE_PX for side in sequence.size(sequence.numbers[0])))
    at_edge = ~inside.contains(proposed.xy) & (proposed.score > threshold)
    tracked = _in_own_pixels(tracked, excerpt.ground)
    sure = tracked[confirmed]
    doubtful = tracked[~confirmed & (is_vehicle | (lasts & ~filled))]
    return ModelLabels(
        proposed, sure, doubtful, apart_from(proposed[on_road | at_edge], joined(sure, doubtful), 1)
    )


def parked_candidates(model: DetectorModel, excerpt: RegisteredExcerpt) -> PointTable:
    """No track can confirm a vehicle that stands, so these are only ever doubtful."""
    found = excerpt.detect(model, stationary=True)
    return found[~found.moving]


def joined(*tables: PointTable) -> PointTable:
    return PointTable.of(
        *(np.concatenate([getattr(table, name) for table in tables]) for name in ("frame", "xy", "moving"))
    )


def apart_from(points: PointTable, others: PointTable, within_px: float = SAME_PX) -> PointTable:
    """Return the points that have none of the others close by in their frame."""
    kept = np.ones(len(points), bool)
    for number in np.unique(points.frame).tolist():
        rows = points.rows_in(number)
        kept[rows][near_pairs(points.xy[rows], others.in_frame(number).xy, within_px)[0]] = False
    return points[kept]


def _in_own_pixels(table: PointTable, ground: Ground) -> PointTable:
    moved = (transform(np.linalg.inv(pose.to_plane), table.in_frame(pose.frame).xy) for pose in ground)
    return replace(table, xy=np.concatenate(list(moved)))


def _without_echoes(proposed: PointTable) -> PointTable:
    assert proposed.score is not None
    kept = np.ones(len(proposed), bool)
    for number in np.unique(proposed.frame).tolist():
        rows = proposed.rows_in(number)
        one, other, _ = near_pairs(proposed.xy[rows], proposed.xy[rows], ECHO_PX)
        kept[rows][one[proposed.score[rows][one] < ECHO_SHARE * proposed.score[rows][other]]] = False
    return proposed[kept]


def _judge_tracks(tracked: PointTable, filled: Array, threshold: float) -> tuple[Array, Array, Array]:
    """Return which rows are detections on a steady course, of a confirmed track, and of a lasting one."""
    assert tracked.ids is not None and tracked.score is not None
    order = np.lexsort((tracked.frame, tracked.ids))
    ids, xy, seen = tracked.ids[order], tracked.xy[order], ~filled[order]
    triples = (ids[:-2] == ids[2:]) & seen[:-2] & seen[1:-1] & seen[2:]
    triples &= np.linalg.norm((xy[:-2] + xy[2:]) / 2 - xy[1:-1], axis=1) < STEADY_PX
    triples &= np.linalg.norm(xy[2:] - xy[:-2], axis=1) > 2 * SLOWEST_PX
    steady, middle = np.zeros((2, len(ids)), bool)
    middle[order[1:-1][triples]] = True
    for shift in range(3):
        steady[order[shift : len(triples) + shift][triples]] = True
    # Any two points make a course, so only the middles of three count.
    track_score = np.bincount(tracked.ids, middle * (tracked.score / threshold - USUAL_CLUTTER))
    plain = np.bincount(tracked.ids, ~filled & (tracked.score > threshold))
    return steady, track_score[tracked.ids] >= CONFIRMING_SCORE, plain[tracked.ids] >= LASTING_FRAMES
