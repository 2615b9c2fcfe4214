"""What `evaluate` says of the results, at each step of the page's score slider."""

import contextlib
import math
from typing import Any

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.labels import PointTable
from wamitrack.data.sequences import Selection
from wamitrack.data.vehicles import car_length_px
from wamitrack.errors import InputError
from wamitrack.evaluation.metrics.detections import ON_NEUTRAL, judge_detections
from wamitrack.evaluation.metrics.tables import Pairing, Ranking, Rules
from wamitrack.evaluation.scoring.result_files import score_box_file, score_track_lines
from wamitrack.geometry.assignment import near_pairs
from wamitrack.preprocessing.clips import frame_spacing
from wamitrack.report.marks import Marks, ReportInputs
from wamitrack.report.packing import Columns, drawn_columns, packed

# Points of the precision-recall curve, which is about as many as its chart has pixels.
CURVE_POINTS = 200
# The slider's step for scores from 0 to 1. Scores of a wider range get ten times that, and so on.
SCORE_STEP = 0.01
# A cell of the gallery reaches a vehicle's length each way, and so many pixels more, for the smallest.
REACH_PX = 20


def slider_steps(score: Array | None) -> Array:
    """Return the least scores that can be chosen, of which the first shows every row. There may be none."""
    known = np.empty(0) if score is None else score[np.isfinite(score)]
    if not len(known) or known.min() == known.max():
        return np.empty(0)
    low, high = float(known.min()), float(known.max())
    step = SCORE_STEP * 10 ** max(math.ceil(math.log10(high - low)), 0)
    steps = ((math.floor(low / step) + np.arange(-1, (high - low) / step + 2)) * step).round(2)
    return np.asarray(steps[np.searchsorted(steps, low, "right") - 1 : np.searchsorted(steps, high) + 1])


def verdict_data(sources: ReportInputs, marks: Marks, truth: PointTable, gsd: float) -> dict[str, Any]:
    """Only the frames that are shown are judged, as by `evaluate` with the same options."""
    numbers, rules, table = sources.sequence.numbers, sources.rules, marks.results.table
    shown = np.flatnonzero(np.isin(table.frame, numbers))
    found = table[shown]
    pairing, ranking = Pairing.of(found, truth, rules), Ranking.of(found, truth, rules)
    partner = np.full(len(table), ON_NEUTRAL)
    partner[shown] = pairing.partner
    rows, thresholds, partners = _changes(pairing, truth, rules, slider_steps(table.score))
    curve = np.stack(ranking.curve(), axis=1)
    drawn = np.unique(np.linspace(0, len(curve) - 1, min(CURVE_POINTS, len(curve))).astype(int))
    ignored = PointTable.of_boxes(truth.ignored.frame, truth.ignored.boxes)
    changes: Columns = {"row": shown[rows], "threshold": thresholds, "partner": partners}
    return {
        "marks": packed(drawn_columns(pairing.wanted, numbers)),
        "ignored": packed(drawn_columns(ignored[np.isin(ignored.frame, numbers)], numbers)),
        "verdicts": packed({"partner": partner}),
        "changes": packed(changes),
        "curve": curve[drawn].round(4).tolist(),
        "average_precision": ranking.average_precision(),
        "radius": rules.radius,
        "score_all": bool(rules.wanted(truth).all()),
        "lines": _box_lines(sources) if marks.followed else score_track_lines(found, truth, rules)[1],
        "reach": max(car_length_px(gsd), pairing.wanted.usual_length()) + REACH_PX,
        "spacing": frame_spacing(sources.sequence.selected_fps),
    }


def _changes(pairing: Pairing, truth: PointTable, rules: Rules, steps: Array) -> tuple[Array, Array, Array]:
    """Return the rows whose partners change as the least score rises, from which step, and to what.

    Only detections that share a label with another can be affected, so only those are matched again.
    """
    found, partner = pairing.found, pairing.partner.copy()
    changes = [(np.empty(0, int), np.empty(0), np.empty(0, int))]
    if found.score is None or not len(steps):
        return changes[0]
    scored = ~found.covered_by(truth.ignored)
    for number in np.unique(found.frame).tolist():
        here, labels = found.rows_in(number), truth.in_frame(number)
        rows = here.start + np.flatnonzero(scored[here])
        near, label, _ = near_pairs(found.xy[rows], labels.xy, rules.radius)
        rivals = rows[np.unique(near[np.bincount(label)[label] > 1])]
        wanted, neutral = labels.xy[rules.wanted(labels)], labels.xy[rules.neutral(labels)]
        dropped_at = np.searchsorted(steps, found.score[rivals], "right")
        for step in np.unique(dropped_at)[:-1]:
            left = rivals[dropped_at > step]
            judged = judge_detections(found.xy[left], wanted, neutral, rules.radius, rules.match)
            judged[judged >= 0] += pairing.wanted.rows_in(number).start
            changed = judged != partner[left]
            changes.append((left[changed], np.full(changed.sum(), steps[step]), judged[changed]))
            partner[left] = judged
    rows, thresholds, partners = map(np.concatenate, zip(*changes, strict=True))
    return rows, thresholds, partners


def _box_lines(sources: ReportInputs) -> list[str]:
    """`evaluate` scores boxes only where both files hold one target."""
    numbers = sources.sequence.numbers
    if sources.truth and not sources.sequence.area:
        with contextlib.suppress(InputError):
            selection = Selection(numbers[0], numbers[-1], numbers.step)
            return [str(score_box_file(sources.results, sources.truth, selection))]
    return []
