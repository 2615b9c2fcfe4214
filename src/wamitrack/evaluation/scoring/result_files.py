"""Scoring a result file against a truth file."""

import contextlib
import logging
from pathlib import Path

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.datasets.finding import recording_of
from wamitrack.data.labels import PointTable, read_boxes, read_points, read_truth
from wamitrack.data.labels.columns import BOX_HEADER, Table
from wamitrack.data.labels.wpafb import area_windows
from wamitrack.data.sequences import Selection, Sequence
from wamitrack.data.sequences.areas import NamedArea
from wamitrack.errors import InputError
from wamitrack.evaluation.metrics.boxes import BoxCurves, score_boxes
from wamitrack.evaluation.metrics.hota import score_hota
from wamitrack.evaluation.metrics.tables import Pairing, Rules
from wamitrack.evaluation.metrics.tracks import score_tracks, without_stationary
from wamitrack.geometry.boxes import centres, present
from wamitrack.geometry.pixels import Window

log = logging.getLogger(__name__)


def find_truth(path: Path) -> tuple[Path, Sequence | None]:
    """Return the labels that a file or a sequence's folder stands for.

    Those that go by images' names come with the frames, to tell which number each name has.
    """
    recording = recording_of(path) if path.is_dir() or path.suffix.lower() in (".json", ".xml") else None
    if recording is None or recording.labels is None:
        return path, None
    with contextlib.suppress(InputError):  # labels may have come without their frames
        return recording.labels.path, recording.open()
    return recording.labels.path, None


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


def score_points(found: PointTable, truth: PointTable, rules: Rules) -> tuple[dict[str, float], list[str]]:
    """Return the figures for a program, and the lines for a person."""
    pairing = Pairing.of(found, truth, rules)
    figures, lines = pairing.counts.metrics(), [str(pairing.counts)]
    overlaps = pairing.overlaps()
    if boxed := np.isfinite(overlaps).sum():
        figures["mean_iou"] = float(np.nanmean(overlaps))
        lines.append(f"mean IoU {figures['mean_iou']:.4f}  (of the upright boxes of {boxed} hits)")
    track_figures, track_lines = score_track_lines(found, truth, rules)
    return figures | track_figures, lines + track_lines


def score_track_lines(
    found: PointTable, truth: PointTable, rules: Rules
) -> tuple[dict[str, float], list[str]]:
    """As `score_points`, for the tracks alone. There is nothing unless both tables have ids."""
    figures, lines = dict[str, float](), list[str]()
    if not (found.has_tracks() and truth.has_tracks()):
        return figures, lines
    scored = [("", "", (found, truth))]
    if not rules.wanted(truth).all():
        scored.append(("moving_", ", of the moving vehicles alone", without_stationary(found, truth, rules)))
    for prefix, remark, tables in scored:
        tracks = score_tracks(*tables, rules.radius)
        hota = score_hota(*tables, rules.radius)
        figures |= {prefix + name: value for name, value in (tracks.metrics() | hota).items()}
        lines.append(f"{tracks}  HOTA {hota['hota']:.4f}{remark}")
    return figures, lines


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
    elif (points := read_points(path)).sizes is not None:
        frames, boxes = points.frame, points.boxes
    else:
        raise InputError(f"{path}: holds points, but the truth is one target's boxes")
    if len(np.unique(frames)) < len(frames):
        raise InputError(f"{path}: holds several targets, but the truth is of one; follow it alone")
    return boxes[selection.includes(frames)]
