"""Which of the places in a data folder hold labelled stills, and not a sequence."""

import contextlib
from collections import defaultdict
from collections.abc import Container
from pathlib import Path

from wamitrack.data.datasets.consecutive import are_stills
from wamitrack.data.datasets.places import Place
from wamitrack.data.datasets.recording import Labels
from wamitrack.data.datasets.still_sets import StillSet, find_still_sets
from wamitrack.data.datasets.walking import labels_at
from wamitrack.data.sequences.facts import FACTS_FILE
from wamitrack.errors import InputError

# These label frames and stills alike. The other formats are for one or the other.
_EITHER_LAYOUTS = ("YOLO", "COCO", "CVAT")
SEQUENCE_HINT = f"if they are consecutive frames, put a {FACTS_FILE} beside them"

LabelledPlace = tuple[Place, list[Labels]]


def separate_stills(root: Path, places: list[Place]) -> tuple[list[LabelledPlace], list[StillSet]]:
    """Return the sequences, but for WPAFB's, with their labels; and the sets of stills."""
    sure: dict[Path, list[Labels]] = {}
    for place in places:
        # Two label files are a fault in a sequence, and usual among stills.
        with contextlib.suppress(InputError):
            labels = [] if place.is_wpafb else labels_at(place)
            if place.is_wpafb or _is_sequence(place, labels):
                sure[place.footage] = labels
        place.listings.forget(place.footage)
    stills = {} if root.is_file() or (places and len(sure) == len(places)) else _find_stills(root, sure)
    taken = {up for folders in stills.values() for folder in folders for up in (folder, folder.parent)}
    sequences = [
        (place, sure[place.footage] if place.footage in sure else labels_at(place))
        for place in places
        if not place.is_wpafb and (place.footage in sure or place.footage not in taken)
    ]
    return sequences, list(stills)


def _find_stills(root: Path, sequences: Container[Path]) -> dict[StillSet, set[Path]]:
    """Return the sets, each with the folders of its pictures."""
    found = {each: folders for each in find_still_sets(root, sequences) if (folders := each.folders())}
    by_home = defaultdict[Path, dict[StillSet, set[Path]]](dict)
    for each, folders in found.items():
        if each.layout in _EITHER_LAYOUTS:
            by_home[each.home][each] = folders
    framed = {each for sets in by_home.values() if not _hold_stills(sets) for each in sets}
    return {each: folders for each, folders in found.items() if each not in framed}


def _is_sequence(place: Place, labels: list[Labels]) -> bool:
    """Whether it is one whatever its pictures show."""
    if place.is_file or place.find(FACTS_FILE):
        return True
    return bool(labels) and labels[0].layout not in _EITHER_LAYOUTS


def _hold_stills(sets: dict[StillSet, set[Path]]) -> bool:
    """One verdict serves all, so that a data set's splits are of one kind."""
    pictures: dict[Path, dict[Path, None]] = {}
    for each, folders in sets.items():
        for path in each.files:
            if path.parent in folders:
                pictures.setdefault(path.parent, {})[path] = None
    return are_stills([list(paths) for paths in pictures.values()]) and not _follows_vehicles(
        next(iter(sets))
    )


def _follows_vehicles(labels: StillSet) -> bool:
    try:
        table = labels.read()[0].table.vehicles()
    except InputError:
        return False
    return table.follows_vehicles()
