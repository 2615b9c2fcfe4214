"""Sorting a detector's proposals by the whole sequence: confirmed, doubtful, or refuted and left out."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from wamitrack.arrays import Array
from wamitrack.data.labels import PointTable
from wamitrack.data.vehicles import MOVING_SPEED, PARKED_SPEED
from wamitrack.detection.model import DetectorModel
from wamitrack.geometry.assignment import near_pairs
from wamitrack.training.adaptation.registered import RegisteredExcerpt
from wamitrack.training.adaptation.trajectories import ON_TRACK_PX, Trajectories, around

# Lengths here are in the detector's working pixels, and scores are in thresholds.
# Both stages propose down to this share of their thresholds.
PROPOSED_SHARE = 0.35
# Tracks are made of the proposals above this score. A track that keeps it on average may be a vehicle.
TRACKED_SCORE = 0.5
# What clutter usually scores at the most. A detection on a steady course counts for its score less this.
USUAL_CLUTTER = 0.8
# A track is confirmed once its detections count for this much.
CONFIRMING_SCORE = 1.0
# A detection is on a steady course if it is this near to midway between those before and after it.
STEADY_PX = 1.2
# Roofs that slide from parallax make steady tracks too, but slower ones than this, in pixels a frame.
SLOWEST_PX = 2.0
# A shadow or a trailer, this near to its vehicle, keeps as steady a course.
ECHO_PX = 7.0
# But it scores under this share of the vehicle.
ECHO_SHARE = 0.75
# Clutter confirms a short track now and then, so only one that counts for this much shows a road.
ROAD_SCORE = 3.0
# Ground this near to such a track, in any frame, is road, where nothing is refuted.
ROAD_PX = 5.0
# A weaker peak this near to another is on the same vehicle.
SECOND_PEAK_PX = 4.5
# Two points this close are of one vehicle.
SAME_PX = 4.0
# Errors are fewest at the score where half of the proposals are false. Fewer than half of those can be
# refuted, since the rest lie on roads.
BREAK_EVEN_REFUTED = 0.2
# Thresholds are tried in steps of this size.
THRESHOLD_STEP = 0.005
# Tracks are judged by no less than this share of the best threshold, or clutter would make them by chance.
LEAST_LABELLING_SHARE = 0.8


@dataclass(frozen=True)
class ModelLabels:
    proposed: PointTable
    """Every detection, with its score."""
    confirmed: PointTable
    """With the ids of their tracks."""
    doubtful: PointTable
    """What may be a vehicle; and what is one, but neither clearly moves nor clearly stands."""
    labelled_at: float
    """The threshold that the scores were judged by."""
    refuted: Array
    """Which of the proposals are neither, or are a second peak on a vehicle."""


def label_vehicles(model: DetectorModel, excerpt: RegisteredExcerpt, stationary: bool = False) -> ModelLabels:
    """Label the moving vehicles; with `stationary`, those that stand too."""
    keen = model.with_thresholds(
        PROPOSED_SHARE * model.threshold, PROPOSED_SHARE * model.cascade.roi.threshold
    )
    labels = confirm(excerpt.detect(keen, stationary), model.threshold, excerpt, stationary)
    stricter = LEAST_LABELLING_SHARE * choose_threshold([labels])
    return confirm(labels.proposed, stricter, excerpt, stationary) if stricter > model.threshold else labels


def choose_threshold(labels: list[ModelLabels]) -> float:
    """Return the score down to which proposals are more often right than wrong.

    It goes by the refuted ones. The share that is confirmed would mislead: faint vehicles seldom are.
    Nothing refutes clutter that stands still, so where parked vehicles are sought it is never lowered.
    """
    score = np.concatenate([np.asarray(each.proposed.score) for each in labels])
    refuted = np.concatenate([each.refuted for each in labels])
    labelled_at = min(each.labelled_at for each in labels)
    all_move = all(each.proposed.moving.all() for each in labels)
    candidates = np.arange(labelled_at * (TRACKED_SCORE if all_move else 1), 1, THRESHOLD_STEP).round(3)
    worth = np.array([(BREAK_EVEN_REFUTED - refuted[score > least]).sum() for least in candidates])
    best = candidates[np.isclose(worth, worth.max())]
    # Where no score lies between the vehicles' and the clutter's, nothing speaks for a change.
    return float(best[np.abs(best - labelled_at).argmin()])


def with_parked_in_doubt(
    labels: ModelLabels, model: DetectorModel, excerpt: RegisteredExcerpt
) -> ModelLabels:
    """Labels of moving vehicles alone must not teach that the ground under a parked one is empty."""
    found = excerpt.detect(model, stationary=True)
    parked = apart_from(found[~found.moving], labels.confirmed, SAME_PX / excerpt.scale)
    return replace(labels, doubtful=joined(labels.doubtful, parked))


def confirm(
    proposed: PointTable, threshold: float, excerpt: RegisteredExcerpt, stationary: bool
) -> ModelLabels:
    assert proposed.score is not None
    strong = proposed[proposed.score > TRACKED_SCORE * threshold]
    strong = strong if stationary else strong[~_echoes(strong, ECHO_PX / excerpt.scale)]
    tracks = Trajectories.link(strong, proposed, excerpt, stationary)
    score, steps, resolution = tracks.score / threshold, tracks.steps(), excerpt.sequence.resolution
    speed, pooled = steps / excerpt.scale * resolution.gsd * resolution.fps, tracks.pooled(score)

    # Any two points make a course, so only the middles of three count.
    middle = tracks.bends() < STEADY_PX
    driving = middle & (steps > SLOWEST_PX)
    evidence = ((score - USUAL_CLUTTER) * driving).sum(axis=1, keepdims=True)
    is_vehicle = tracks.present & ((evidence >= CONFIRMING_SCORE) | (stationary & (pooled > 1)))
    steady = around(middle if stationary else driving, 1) > 0
    # One missed frame, between two steady courses, can be filled in.
    steady |= tracks.tracked & (around(steady, 1) == 2) & ~tracks.detected
    moving = is_vehicle & steady & (speed > MOVING_SPEED)
    stands = speed < PARKED_SPEED
    parked = stationary & is_vehicle & stands & (pooled > USUAL_CLUTTER) & (tracks.tracked | (score > 0))
    same_px = ON_TRACK_PX / excerpt.scale
    confirmed = _each_once(tracks, moving | parked, moving, same_px)

    possible = tracks.present & (is_vehicle | (pooled > TRACKED_SCORE))
    # A track's guess of where a vehicle drove off to soon goes wrong.
    possible &= tracks.tracked | (score > 0) | (stationary & (speed < MOVING_SPEED))
    roads = KDTree(tracks.place[moving & (evidence >= ROAD_SCORE)])
    on_road = roads.query(excerpt.places(proposed))[0] < ROAD_PX
    on_road &= proposed.moving | (proposed.score > TRACKED_SCORE * threshold)  # the rest are its markings
    unrefuted = proposed[on_road | (stationary & (proposed.score > threshold))]
    doubtful = merged(tracks.table(possible, ~parked), unrefuted, same_px)
    refuted = _echoes(proposed, SECOND_PEAK_PX / excerpt.scale) | ~_near(proposed, doubtful, same_px)
    refuted &= ~_near(proposed, confirmed, same_px)
    return ModelLabels(proposed, confirmed, apart_from(doubtful, confirmed, same_px), threshold, refuted)


def joined(*tables: PointTable) -> PointTable:
    columns = (np.concatenate([getattr(each, name) for each in tables]) for name in ("frame", "xy", "moving"))
    return PointTable.of(*columns, sizes=np.concatenate([each.sizes_or_nan for each in tables]))


def merged(points: PointTable, others: PointTable, within_px: float) -> PointTable:
    """Return the points, and those of the others that are not close to one."""
    return joined(points, apart_from(others, points, within_px))


def apart_from(points: PointTable, others: PointTable, within_px: float = SAME_PX) -> PointTable:
    """Return the points that have none of the others close by in their frame."""
    return points[~_near(points, others, within_px)]


def _near(points: PointTable, others: PointTable, within_px: float) -> Array:
    near = np.zeros(len(points), bool)
    for number in np.unique(points.frame).tolist():
        rows = points.rows_in(number)
        near[rows][near_pairs(points.xy[rows], others.in_frame(number).xy, within_px)[0]] = True
    return near


def _each_once(tracks: Trajectories, chosen: Array, moving: Array, within_px: float) -> PointTable:
    """A track that is only filled in may lie on another's vehicle."""
    rank = np.where(tracks.detected, np.inf, tracks.tracked * len(chosen) + np.arange(len(chosen))[:, None])
    chosen = chosen.copy()
    for column in range(chosen.shape[1]):
        rows = np.flatnonzero(chosen[:, column])
        one, other, _ = near_pairs(tracks.xy[rows, column], tracks.xy[rows, column], within_px)
        chosen[rows[one[rank[rows[one], column] < rank[rows[other], column]]], column] = False
    return tracks.table(chosen, moving)


def _echoes(proposed: PointTable, within_px: float) -> Array:
    assert proposed.score is not None
    echoes = np.zeros(len(proposed), bool)
    for number in np.unique(proposed.frame).tolist():
        rows = proposed.rows_in(number)
        one, other, _ = near_pairs(proposed.xy[rows], proposed.xy[rows], within_px)
        echoes[rows][one[proposed.score[rows][one] < ECHO_SHARE * proposed.score[rows][other]]] = True
    return echoes
