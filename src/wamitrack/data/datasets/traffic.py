"""Where the many-vehicle formats keep their labels."""

import re
from pathlib import Path

from wamitrack.data.datasets.drones import find_uavdt, find_visdrone
from wamitrack.data.datasets.places import Place
from wamitrack.data.datasets.recording import Labels
from wamitrack.data.labels.coco import RESULTS_MARK
from wamitrack.data.labels.columns import BOX_HEADER, POINT_HEADER, Table
from wamitrack.data.labels.label_files import open_labels
from wamitrack.data.sequences.facts import is_viso
from wamitrack.data.sequences.images import is_image
from wamitrack.data.sequences.sequence import TRUTH_FILE
from wamitrack.errors import InputError

# A format shows within this many characters.
HEAD = 4096
# A file of labels for several sequences is looked for this many folders up.
FOLDERS_UP = 4


def find_traffic(place: Place) -> list[Labels]:
    """Return the labels of the first format that is there, in order of how much each can say."""
    for find in TRAFFIC_FINDERS:
        found = find(place)
        if len(found) > 1:
            raise InputError(
                f"{place.footage}: both {found[0].path.name} and {found[1].path.name} could be its labels;"
                " keep one"
            )
        if found:
            return found
    return []


def _ours(place: Place) -> list[Labels]:
    paths = (
        filter(_is_truth, place.with_suffix(".csv"))
        if place.is_file
        else filter(None, [place.find(TRUTH_FILE)])
    )
    return [Labels(path, "wamitrack") for path in paths]


def _mot(place: Place) -> list[Labels]:
    paths = [place.find("gt", "gt.txt") or place.find("gt.txt")]
    return [Labels(path, "VISO" if is_viso(place.footage) else "MOT") for path in paths if path]


def _cvat(place: Place) -> list[Labels]:
    return [Labels(path, "CVAT") for path in place.beside_or_above(".xml") if is_cvat(path)]


def _coco(place: Place) -> list[Labels]:
    """Beside the frames; or in an `annotations` folder, named for the split where there are several."""
    if beside := [path for path in place.with_suffix(".json") if is_coco(path)]:
        return [Labels(path, "COCO") for path in beside]
    for above in () if place.is_file else (place.footage, *place.footage.parents[:FOLDERS_UP]):
        folder = place.listings.find(above, "annotations")
        entries = place.listings.entries(folder).values() if folder else []
        paths = [path for path in entries if path.suffix.lower() == ".json" and is_coco(path)]
        names = {part.casefold() for part in place.footage.relative_to(above).parts} - {"images"}
        named = [
            path for path in paths if names & {path.stem.casefold(), *re.split("[_.-]", path.stem.casefold())}
        ]
        # One file for another split does not label this one.
        general = [path for path in paths if not names or not re.search("train|val|test", path.stem, re.I)]
        if paths := named or general:
            paths = [path for path in paths if path.name.startswith("instances")] or paths
            return [Labels(path, "COCO") for path in paths]
    return []


def _yolo(place: Place) -> list[Labels]:
    """Under `labels` in place of `images`, or among the images."""
    if place.is_file:
        return []
    mirrors = [
        place.listings.find(above.parent, "labels", *place.footage.relative_to(above).parts)
        for above in place.footage.parents[:FOLDERS_UP]
        if above.name.casefold() == "images"
    ]
    stems = {path.stem for path in place.with_suffix(".txt")}
    among = any(
        path.stem in stems and is_image(path) for path in place.listings.entries(place.footage).values()
    )
    folders = [place.find("labels"), *mirrors, place.footage if among else None]
    return [Labels(folder, "YOLO") for folder in folders if folder and folder.is_dir()][:1]


TRAFFIC_FINDERS = (_ours, _mot, find_visdrone, find_uavdt, _cvat, _coco, _yolo)


def _is_truth(path: Path) -> bool:
    """A table named like a video may also be its telemetry, or our results."""
    table = Table.with_header(path, POINT_HEADER, BOX_HEADER)
    return table is not None and "score" not in table.names


def is_cvat(path: Path) -> bool:
    return "<annotations" in _head(path)


def is_coco(path: Path) -> bool:
    head = _head(path)
    return RESULTS_MARK not in head and bool(
        re.search(r'"(images|annotations|categories|licenses)"\s*:', head)
    )


def _head(path: Path) -> str:
    with open_labels(path) as file:
        return file.read(HEAD)
