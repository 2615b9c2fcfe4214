"""Looking the labelled stills of a data folder over."""

from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from wamitrack.data.datasets import DataSet
from wamitrack.data.datasets.stills import LabelledStill, StillsRead, read_stills, with_scales
from wamitrack.data.labels import PointTable
from wamitrack.data.resolution import Source
from wamitrack.data.sequences import open_frames
from wamitrack.data.sequences.images import image_size
from wamitrack.data.vehicles import CAR_LENGTH_METRES
from wamitrack.errors import InputError
from wamitrack.evaluation.inspection.contact_sheet import COLUMNS, Thumbnail, cut_thumbnail, short_name
from wamitrack.evaluation.inspection.survey import Survey, class_facts
from wamitrack.io.text_tables import Row

# Cars that are this many times too long or too short show a wrong scale.
SCALE_TOLERANCE = 2


def survey_stills(dataset: DataSet, gsd: float | None, rows_on_sheet: int) -> list[Survey]:
    """Return one for each split of each set."""
    surveys, parts, taken = list[Survey](), list[StillsRead](), set[Path]()
    for origin in dataset.stills:
        try:
            parts.append(read_stills(dataset.root, origin, taken))
        except InputError as error:
            name = origin.labels.name
            surveys.append(Survey(name, None, {"stills": name, "layout": origin.layout}, [str(error)]))
    by_source = defaultdict(list)
    for part in parts:
        if part.stills:
            by_source[part.stills[0].source].append(part)
    for source, own in by_source.items():
        surveys += _survey_set(source, own, gsd, draw=len(surveys) < rows_on_sheet)
    return surveys


def _survey_set(source: str, parts: list[StillsRead], gsd: float | None, draw: bool) -> list[Survey]:
    stills = [still for part in parts for still in part.stills]
    problems = [f"{part.origin.labels.name}: {part.lacking}" for part in parts if part.missing]
    try:
        stills = with_scales(stills, gsd)
    except InputError as error:
        problems.append(str(error))
    by_split, surveys = defaultdict(list), []
    for still in stills:
        by_split[still.split].append(still)
    for split, own in by_split.items():
        labelling = [part for part in parts if any(still.split == split for still in part.stills)]
        facts: Row = {"stills": source, "split": split}
        facts["layout"] = ", ".join(dict.fromkeys(part.origin.layout for part in labelling))
        facts |= _facts(own, sum((Counter(part.left_out) for part in labelling), Counter()))
        found = Survey(source, split, facts, _picture_problems(own) + _label_problems(own))
        found.files = [still.path for still in own]
        found.thumbnails = _thumbnails(own, found.problems) if draw else []
        surveys.append(found)
    surveys[0].problems += problems
    return surveys


def _facts(stills: list[LabelledStill], left_out: Counter[str]) -> Row:
    scales = [still.gsd for still in stills]
    least, most = (f"{extreme(scales):.3g}" for extreme in (np.min, np.max))
    scale = f"{least} m" if least == most else f"{least} to {most} m"
    is_measured = any(still.gsd_source is Source.MEASURED for still in stills)
    return {
        "pictures": len(stills),
        "empty": sum(not len(still.xy) for still in stills),
        "gsd": "unknown" if np.isnan(scales).any() else scale + ", measured" * is_measured,
        "vehicles": sum(len(still.xy) for still in stills),
        "oriented": sum(int(still.oriented.sum()) for still in stills),
        "ignored_regions": sum(len(still.ignored) for still in stills) or None,
        **class_facts(_classes(stills), left_out),
    }


def _classes(stills: list[LabelledStill]) -> Counter[str]:
    return Counter(name for still in stills for name in still.classes if name)


def _picture_problems(stills: list[LabelledStill]) -> list[str]:
    unreadable, outside = [], []
    for still in stills:
        try:
            size = image_size(still.path)
        except InputError:
            unreadable.append(still.path.name)
            continue
        outside += [still.path.name] * int(((still.xy < -1) | (still.xy > size)).any(axis=1).sum())
    faults = (
        (unreadable, "pictures are unreadable, such as"),
        (outside, "labels lie outside their picture, as in"),
    )
    return [f"{len(names)} {fault} {names[0]}" for names, fault in faults if names]


def _label_problems(stills: list[LabelledStill]) -> list[str]:
    problems = []
    metres = [length * still.gsd for still in stills for length in still.car_lengths()]
    if metres and abs(np.log(np.median(metres) / CAR_LENGTH_METRES)) > np.log(SCALE_TOLERANCE):
        problems.append(f"at this gsd the median car is {np.median(metres):.1f} m long")
    if len(unnamed := [name for name in _classes(stills) if name.isdecimal()]) > 1:
        problems.append(
            f"{len(unnamed)} classes have no names, so all count as vehicles; name them in classes.txt"
        )
    return problems


def _thumbnails(stills: list[LabelledStill], problems: list[str]) -> list[Thumbnail]:
    """Draw the first, the middle and the last of those that have vehicles."""
    shown, thumbnails = [still for still in stills if len(still.xy)] or stills, []
    for place in np.unique(np.linspace(0, len(shown) - 1, COLUMNS).astype(int)):
        try:
            thumbnails.append(_thumbnail(shown[place]))
        except InputError as error:
            problems.append(str(error))
    return thumbnails


def _thumbnail(still: LabelledStill) -> Thumbnail:
    picture = open_frames(still.path, None if np.isnan(still.gsd) else still.gsd)
    labels = PointTable.of(np.ones(len(still.xy)), still.xy, sizes=still.sizes)
    name = f"{still.source}/{still.path.name}"
    return replace(
        cut_thumbnail(picture, 1, labels, name), title=short_name(name), ignored=still.ignored + 0.5
    )
