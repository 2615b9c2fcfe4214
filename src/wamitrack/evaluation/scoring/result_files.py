"""Scoring a result file against a truth file."""

import logging
from pathlib import Path

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.labels import PointTable, read_boxes, read_points, read_truth
from wamitrack.data.labels.columns import BOX_HEADER, Table
from wamitrack.data.labels.wpafb import area_windows
from wamitrack.data.sequences import Selection, Sequence
from wamitrack.data.sequences.areas import NamedArea
from wamitrack.errors import InputError
from wamitrack.evaluation.metrics.boxes import BoxCurves, score_boxes
from wamitrack.geometry.boxes import centres, present
from wamitrack.geometry.pixels import Window

log = logging.getLogger(__name__)


def read_selected(
    found_path: Path, truth_path: Path, selection: Selection, sequence: Sequence | None
) -> tuple[PointTable, PointTable]:
    """Return the results and the truth, as far as they are in the selected frames and area."""
    found = read_points(found_path)
    whole_truth = read_truth(truth_path, sequence)
    area = selection.area
    if len(found) and len(whole_truth) and (found.frame[0] == 0) != (whole_truth.frame[0] == 0):
        log.warning(
            "%s: has a frame 0, but frames count from 1", truth_path if found.frame[0] else found_path
        )
    found, truth = (table[selection.includes(table.frame)] for table in (found, whole_truth))
    if isinstance(area, NamedArea):
        windows = area_windows(area, whole_truth, truth_path)
        found, truth = (table.inside(windows.get) for table in (found, truth))
    elif area:
        found, truth = (table[area.contains(table.xy)] for table in (found, truth))
    if selection != Selection() and not len(truth) + len(found):
        raise InputError(f"{truth_path}: has no labels in the frames and the area that were asked for")
    return found, truth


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
    if isinstance(selection.area, NamedArea):
        raise InputError(f"{truth_path}: holds one target's boxes, which WPAFB's areas do not apply to")
    if isinstance(selection.area, Window):
        truth = np.where(selection.area.contains(centres(truth) - 0.5)[:, None], truth, np.nan)
    if not present(truth).any():
        raise InputError(f"{truth_path}: the target is absent from every frame that was asked for")
    return score_boxes(found, truth)


def _read_followed(path: Path, selection: Selection) -> Array:
    # A table is read row for row, since some trackers write 0,0,0,0 while they are lost.
    if table := Table.with_header(path, BOX_HEADER):
        columns = table.read(*BOX_HEADER)
        order = np.argsort(columns["frame"], kind="stable")
        frames = columns["frame"][order]
        boxes = np.stack([columns[name] for name in BOX_HEADER[1:]], axis=1)[order]
    elif path.suffix.lower() == ".txt":
        return read_boxes(path)
    elif (points := read_points(path)).size is not None:
        frames, boxes = points.frame, points.boxes
    else:
        raise InputError(f"{path}: holds points, but the truth is one target's boxes")
    if len(np.unique(frames)) < len(frames):
        raise InputError(f"{path}: holds several targets, but the truth is of one; follow it alone")
    return boxes[selection.includes(frames)]
