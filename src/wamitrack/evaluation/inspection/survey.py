"""Looking one recording over, on a few of its frames."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.datasets import Recording
from wamitrack.data.labels import PointTable, read_points
from wamitrack.data.resolution import ASSUMED_GSD
from wamitrack.data.sequences import Sequence
from wamitrack.errors import InputError
from wamitrack.evaluation.inspection.alignment import Alignment
from wamitrack.evaluation.inspection.contact_sheet import Thumbnail, cut_thumbnail
from wamitrack.geometry.boxes import present
from wamitrack.geometry.pixels import Window
from wamitrack.io.text_tables import Cell
from wamitrack.preprocessing.frames import working_scale

SAMPLED_FRAMES = 3


@dataclass
class Survey:
    recording: Recording
    facts: dict[str, Cell] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    thumbnails: list[Thumbnail] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)


def survey(recording: Recording, gsd: float | None, fps: float | None, draw: bool) -> Survey:
    """A fault that would stop training is one more problem here."""
    labels = recording.labels
    found = Survey(recording, {"sequence": recording.name, "split": recording.split})
    found.facts["layout"] = labels.layout if labels else "no labels"
    try:
        sequence = recording.open(gsd, fps)
    except InputError as error:
        found.problems.append(str(error))
        sequence = None
    try:
        if sequence:
            _look(found, sequence, draw)
        elif labels and recording.has_traffic:
            found.facts["labels"] = len(read_points(labels.path))
    except InputError as error:
        found.problems.append(str(error))
    return found


def _look(found: Survey, sequence: Sequence, draw: bool) -> None:
    recording, numbers = found.recording, sequence.numbers
    found.files = [file for file in map(sequence.file, numbers) if file] or sequence.store.files
    sizes = np.array([sequence.size(number) for number in numbers])
    corner = sequence.read(numbers[0], Window(0, 0, 8, 8))
    least, most = ("{}x{}".format(*size) for size in (sizes.min(axis=0), sizes.max(axis=0)))
    found.facts |= {
        "frames": len(numbers),
        "size": least if least == most else f"{least} to {most}",
        "depth": f"{corner.dtype} {'colour' if corner.ndim == 3 else 'grey'}",
        "gsd": f"{sequence.gsd:.3g} m" if sequence.gsd else "unknown",
        "fps": f"{sequence.fps:.4g}" if sequence.fps else "unknown",
    }
    truth = None
    if recording.has_target:
        boxes = recording.target(sequence.fps).boxes
        truth = PointTable.of_boxes(np.array(numbers)[present(boxes)], boxes[present(boxes)])
        found.facts |= {"labels": len(truth), "absent": len(boxes) - len(truth)}
    elif recording.has_traffic:
        truth = recording.truth(sequence)
        ids = None if truth.ids is None else len(np.unique(truth.ids))
        found.facts |= {"labels": len(truth), "moving": int(truth.moving.sum()), "ids": ids}
        found.problems += _traffic_problems(truth, numbers)
        if not sequence.gsd and working_scale(gsd := truth.apparent_gsd(), ASSUMED_GSD) < 1:
            found.problems.append(
                f"the scale is not stated; if the boxes are cars, give a gsd of about {gsd:.2f}"
            )
    if truth is not None:
        found.problems += _outside(truth, sizes[truth.frame - numbers[0]])
    labelled = np.unique(truth.frame) if truth else np.array(numbers)
    sampled = np.unique(labelled[np.linspace(0, len(labelled) - 1, SAMPLED_FRAMES).astype(int)]).tolist()
    if draw:
        found.thumbnails = [cut_thumbnail(sequence, number, truth, recording.name) for number in sampled]
    if not recording.has_target and len(numbers) > 1:
        alignment = Alignment(sequence, truth)
        for number in sampled:
            alignment.measure(number)
        found.facts["registration"] = alignment.registration()
        found.problems += alignment.problems()


def _traffic_problems(truth: PointTable, numbers: range) -> list[str]:
    problems, empty = [], np.setdiff1d(np.array(numbers), truth.frame)
    if len(empty):
        shown = ", ".join(map(str, empty[:5])) + ", ..." * (len(empty) > 5)
        problems.append(f"{len(empty)} of {len(numbers)} frames have no labels ({shown})")
    if truth.ids is not None and (repeated := truth.repeated_ids()):
        problems.append(f"{repeated} labels repeat an id within their frame")
    if truth.size is not None and 0 < (flat := int((truth.size == 0).any(axis=1).sum())) < len(truth):
        problems.append(f"{flat} boxes have no area; their centres are used")
    return problems


def _outside(truth: PointTable, sizes: Array) -> list[str]:
    outside = ((truth.xy < -1) | (truth.xy > sizes)).any(axis=1)
    if not outside.any():
        return []
    (x, y), frame = truth.xy[outside][0], truth.frame[outside][0]
    return [f"{outside.sum()} labels lie outside their frame, such as ({x:.0f}, {y:.0f}) in frame {frame}"]
