"""Looking one recording over, on a few of its frames."""

import functools
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.datasets import Recording
from wamitrack.data.datasets.drones import LAYOUTS_WITH_PARKED
from wamitrack.data.labels import PointTable, read_truth
from wamitrack.data.sequences import Sequence
from wamitrack.errors import InputError
from wamitrack.evaluation.inspection.alignment import AlignmentCheck
from wamitrack.evaluation.inspection.contact_sheet import Thumbnail, cut_thumbnail
from wamitrack.geometry.boxes import present
from wamitrack.geometry.pixels import Window
from wamitrack.io.text_tables import Cell

# The first, the middle and the last are decoded.
SAMPLED_FRAMES = 3
# A problem names this many of the frames that have it.
NAMED_FRAMES = 5
# A cell of the table names this many classes.
NAMED_CLASSES = 5


@dataclass
class Survey:
    name: str
    split: str | None
    facts: dict[str, Cell] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    thumbnails: list[Thumbnail] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)


def survey(recording: Recording, gsd: float | None, fps: float | None, draw: bool) -> Survey:
    """A fault that would stop training is one more problem here."""
    labels = recording.labels
    found = Survey(recording.name, recording.split, {"sequence": recording.name, "split": recording.split})
    found.facts["layout"] = labels.layout if labels else "no labels"
    try:
        sequence = recording.open(gsd, fps)
    except InputError as error:
        found.problems.append(str(error))
        sequence = None
    try:
        if sequence:
            _look(found, recording, sequence, draw)
        elif labels and recording.has_traffic:
            found.facts["labels"] = len(read_truth(labels.path))
    except InputError as error:
        found.problems.append(str(error))
    return found


def _look(found: Survey, recording: Recording, sequence: Sequence, draw: bool) -> None:
    numbers = sequence.numbers
    found.files = [file for file in map(sequence.file, numbers) if file] or sequence.store.files
    sizes = np.array([sequence.attempt(sequence.size, number) or (np.nan, np.nan) for number in numbers])
    found.facts |= _footage_facts(sequence, sizes)
    truth = _read_labels(found, recording, sequence)
    if truth is not None:
        found.problems += _outside(truth, sizes[truth.frame - numbers[0]])
    readable = np.setdiff1d(np.array(numbers), sequence.lost.numbers)
    if truth and np.isin(readable, truth.frame).any():
        readable = np.intersect1d(readable, truth.frame)
    sampled = np.unique(readable[np.linspace(0, len(readable) - 1, SAMPLED_FRAMES).astype(int)]).tolist()
    if draw:
        thumbnail = functools.partial(cut_thumbnail, sequence, truth=truth, name=recording.name)
        found.thumbnails = [each for number in sampled if (each := sequence.attempt(thumbnail, number))]
    if not recording.has_target and len(numbers) > 1:
        alignment = AlignmentCheck(sequence, truth)
        for number in sampled:
            alignment.measure(number)
        found.facts["registration"] = alignment.registration()
        found.problems += alignment.problems()
    if sequence.lost:
        found.problems.append(_some_frames(sequence.lost.numbers, numbers, "are unreadable"))


def _footage_facts(sequence: Sequence, sizes: Array) -> dict[str, Cell]:
    corner = sequence.first_readable(functools.partial(sequence.read, window=Window(0, 0, 8, 8)))
    least, most = ("{:.0f}x{:.0f}".format(*extreme(sizes, axis=0)) for extreme in (np.nanmin, np.nanmax))
    return {
        "frames": len(sequence),
        "size": least if least == most else f"{least} to {most}",
        "depth": f"{corner.dtype} {'colour' if corner.ndim == 3 else 'grey'}",
        "gsd": f"{sequence.gsd:.3g} m" if sequence.gsd else "unknown",
        "fps": f"{sequence.fps:.4g}" if sequence.fps else "unknown",
    }


def _read_labels(found: Survey, recording: Recording, sequence: Sequence) -> PointTable | None:
    """Return them, and add their facts and problems to the survey."""
    if recording.has_target:
        boxes = recording.target(sequence.fps).boxes
        truth = PointTable.of_boxes(np.array(sequence.numbers)[present(boxes)], boxes[present(boxes)])
        found.facts |= {"labels": len(truth), "absent": len(boxes) - len(truth)}
        return truth
    if not recording.has_traffic:
        return None
    truth = recording.truth(sequence)
    found.facts |= {
        "labels": len(truth),
        "moving": "not stated" if recording.layout in LAYOUTS_WITH_PARKED else int(truth.moving.sum()),
        "ids": None if truth.ids is None else len(np.unique(truth.ids)),
        "ignored_regions": len(truth.ignored) or None,
        **class_facts(Counter(() if truth.classes is None else truth.classes), Counter(truth.left_out)),
    }
    found.problems += _traffic_problems(truth, sequence.numbers)
    if not sequence.gsd and (measured := truth.measured_resolution().estimated_gsd):
        found.facts["gsd"] = f"{measured:.2g} m, measured"
    return truth


def class_facts(kept: Counter[str], left_out: Counter[str]) -> dict[str, Cell]:
    facts: dict[str, Cell] = {}
    for fact, counts in (("classes", kept), ("left_out", left_out)):
        named = [f"{name} {count}" for name, count in counts.most_common() if name]
        facts[fact] = ", ".join(named[:NAMED_CLASSES]) + ", ..." * (len(named) > NAMED_CLASSES) or None
    return facts


def _some_frames(some: list[int], numbers: range, fault: str) -> str:
    shown = ", ".join(map(str, some[:NAMED_FRAMES])) + ", ..." * (len(some) > NAMED_FRAMES)
    return f"{len(some)} of {len(numbers)} frames {fault} ({shown})"


def _traffic_problems(truth: PointTable, numbers: range) -> list[str]:
    problems = []
    if empty := np.setdiff1d(np.array(numbers), np.append(truth.frame, truth.ignored.frame)).tolist():
        problems.append(_some_frames(empty, numbers, "have no labels"))
    if strays := int((~np.isin(truth.ignored.frame, numbers)).sum()):
        problems.append(f"{strays} ignored regions are of frames that the footage lacks")
    if truth.ids is not None and (repeated := truth.repeated_ids()):
        problems.append(f"{repeated} labels repeat an id within their frame")
    if truth.sizes is not None and 0 < (flat := int(np.isnan(truth.sizes[:, 0]).sum())) < len(truth):
        problems.append(f"{flat} boxes have no area; their centres are used")
    return problems


def _outside(truth: PointTable, sizes: Array) -> list[str]:
    outside = ((truth.xy < -1) | (truth.xy > sizes)).any(axis=1)
    if not outside.any():
        return []
    (x, y), frame = truth.xy[outside][0], truth.frame[outside][0]
    return [f"{outside.sum()} labels lie outside their frame, such as ({x:.0f}, {y:.0f}) in frame {frame}"]
