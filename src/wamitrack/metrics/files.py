"""Scoring a result file against a truth file."""

from pathlib import Path

import numpy as np

from wamitrack.arrays import Array
from wamitrack.boxes import centres, present, read_boxes
from wamitrack.csv_columns import read_columns
from wamitrack.errors import InputError
from wamitrack.metrics.boxes import BoxCurves, score_boxes
from wamitrack.metrics.detections import DetectionCounts
from wamitrack.metrics.tables import score_detections
from wamitrack.sequences import Selection
from wamitrack.tables import read_points

BOX_COLUMNS = ("left", "top", "width", "height")


def score_point_file(
    found_path: Path, truth_path: Path, selection: Selection, radius: float, score_all: bool
) -> DetectionCounts:
    found, truth = (read_points(path).selected(selection) for path in (found_path, truth_path))
    if selection != Selection() and not len(truth.frame) + len(found.frame):
        raise InputError(f"{truth_path}: has no labels in the frames and the area that were asked for")
    return score_detections(found, truth, radius, score_all)


def score_box_file(found_path: Path, truth_path: Path, selection: Selection) -> BoxCurves:
    """The results may be of every frame, or of the selected frames alone."""
    truth = read_boxes(truth_path)
    selected = selection.includes(np.arange(1, len(truth) + 1))
    found, truth = _read_followed(found_path, selection), truth[selected]
    if len(found) == len(selected):
        found = found[selected]
    if len(found) != len(truth):
        raise InputError(
            f"{found_path}: has {len(found)} boxes for the {len(truth)} frames of {truth_path};"
            " give the --frames and --stride that it was made with"
        )
    if selection.area:
        truth = np.where(selection.area.contains(centres(truth) - 0.5)[:, None], truth, np.nan)
    if not present(truth).any():
        raise InputError(f"{truth_path}: the target is absent from every frame that was asked for")
    return score_boxes(found, truth)


def _read_followed(path: Path, selection: Selection) -> Array:
    if path.suffix.lower() == ".txt":
        return read_boxes(path)
    columns = read_columns(path, BOX_COLUMNS)
    if len(np.unique(columns["frame"])) < len(columns["frame"]):
        raise InputError(f"{path}: holds several targets, but the truth is of one; follow it alone")
    return np.stack([columns[name] for name in BOX_COLUMNS], axis=1)[selection.includes(columns["frame"])]
