"""Sorting a detector's proposals by their tracks: confirmed, doubtful, or refuted and left out."""

import copy
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from wamitrack.arrays import Array
from wamitrack.data.labels import PointTable
from wamitrack.data.results.detections import as_table
from wamitrack.data.sequences import Sequence
from wamitrack.detection.detector import Detector
from wamitrack.geometry.assignment import near_pairs
from wamitrack.geometry.pixels import Window, transform
from wamitrack.io.progress import with_progress
from wamitrack.preprocessing.shots import read_shots
from wamitrack.preprocessing.stabiliser import Stabiliser
from wamitrack.tracking.tracker import Tracker

# Both stages propose down to this share of their thresholds, and tracks are made down to the next.
PROPOSED_SHARE, TRACKED_SHARE = 0.35, 0.5
# Each detection on a steady course counts for its score, in thresholds, less this. So much confirms a track.
USUAL_CLUTTER, ENOUGH_EVIDENCE = 0.8, 1.0
# A detection is on a steady course if it is this near to midway between those before and after it.
STEADY_PX = 1.2
# Roofs that slide from parallax make steady tracks too, but slower ones than this, in pixels a frame.
SLOWEST_PX = 2.0
# A track with so many detections over the threshold may be a vehicle that creeps or turns.
LASTING_FRAMES = 4
# A shadow or a trailer keeps as steady a course as its vehicle, but scores under this share of it.
ECHO_PX, ECHO_SHARE = 7.0, 0.75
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


def label_vehicles(detector: Detector, sequence: Sequence) -> ModelLabels:
    """Label the moving vehicles of footage that is at the detector's scale and spacing."""
    threshold = detector.model_threshold
    proposed = as_table(with_progress(_keen(detector).detect(sequence), "label", "frame", len(sequence)))
    assert proposed.score is not None
    stabiliser = Stabiliser(1)
    to_ground = {shot.number: stabiliser.place(shot) for shot in read_shots(sequence, 1)}
    grounded = _mapped(proposed, to_ground)
    strong = _without_echoes(grounded[proposed.score > TRACKED_SHARE * threshold])
    tracks = list(Tracker(sequence.gsd, sequence.fps).track_table(strong, sequence.numbers))
    tracked, filled = as_table(tracks), np.concatenate([each.filled for each in tracks])
    steady, is_vehicle, lasts = _judge_tracks(tracked, filled, threshold)
    confirmed = is_vehicle & steady
    # Most vehicles that the tracks fail to confirm drive where confirmed ones do, and most clutter does not.
    on_road = KDTree(tracked.xy[is_vehicle]).query(grounded.xy)[0] < ROAD_PX
    inside = Window(EDGE_PX, EDGE_PX, *(side - 2 * EDGE_PX for side in sequence.size(sequence.numbers[0])))
    at_edge = ~inside.contains(proposed.xy) & (proposed.score > threshold)
    tracked = _mapped(tracked, {number: np.linalg.inv(each) for number, each in to_ground.items()})
    sure, doubtful = tracked[confirmed], tracked[~confirmed & (is_vehicle | (lasts & ~filled))]
    return ModelLabels(
        proposed, sure, doubtful, apart_from(proposed[on_road | at_edge], joined(sure, doubtful), 1)
    )


def parked_candidates(detector: Detector, sequence: Sequence) -> PointTable:
    """No track can confirm a vehicle that stands, so these are only ever doubtful."""
    session = copy.copy(detector)
    session.stationary = True
    found = as_table(with_progress(session.detect(sequence), "label parked", "frame", len(sequence)))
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


def _keen(detector: Detector) -> Detector:
    keen, cascade = copy.copy(detector), copy.copy(detector.cascade)
    cascade.roi, cascade.keypoints = (
        replace(stage, threshold=stage.threshold * PROPOSED_SHARE)
        for stage in (cascade.roi, cascade.keypoints)
    )
    keen.cascade = cascade
    return keen


def _mapped(table: PointTable, homographies: dict[int, Array]) -> PointTable:
    moved = (transform(each, table.in_frame(number).xy) for number, each in homographies.items())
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
    # Any two points make a course, so only the middles of three are evidence.
    evidence = np.bincount(tracked.ids, middle * (tracked.score / threshold - USUAL_CLUTTER))
    plain = np.bincount(tracked.ids, ~filled & (tracked.score > threshold))
    return steady, evidence[tracked.ids] >= ENOUGH_EVIDENCE, plain[tracked.ids] >= LASTING_FRAMES
