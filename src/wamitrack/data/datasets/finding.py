"""Giving each sequence of a data folder its labels and its split, and setting its stills apart."""

import contextlib
from dataclasses import dataclass, field
from pathlib import Path

from wamitrack.data.datasets.drones import published_split
from wamitrack.data.datasets.one_target import find_targets
from wamitrack.data.datasets.places import Listings, Place
from wamitrack.data.datasets.recording import Labels, Recording
from wamitrack.data.datasets.splits import split_of
from wamitrack.data.datasets.still_places import separate_stills
from wamitrack.data.datasets.still_sets import StillSet
from wamitrack.data.datasets.stills import LabelledStill, load_stills
from wamitrack.data.datasets.traffic import TRAFFIC_FINDERS
from wamitrack.data.datasets.walking import find_places, labels_at
from wamitrack.data.datasets.wpafb import find_wpafb
from wamitrack.data.labels.ignore_files import ignore_files
from wamitrack.data.sequences.opening import sequence_folder
from wamitrack.errors import InputError


@dataclass(frozen=True)
class DataSet:
    root: Path
    recordings: list[Recording]
    stills: list[StillSet] = field(default_factory=list)
    """Labelled pictures that are no sequence's frames."""

    def labelled_stills(self, gsd: float | None = None) -> list[LabelledStill]:
        """Read them. Those that state no scale get `gsd`, or a measured one."""
        return load_stills(self.root, self.stills, gsd) if self.stills else []

    def split(self, name: str) -> list[Recording]:
        return [recording for recording in self.recordings if recording.split == name]


def find_dataset(root: Path) -> DataSet:
    """Sequences that are under no split's folder, and in no split's list, are all `train`."""
    if not root.exists():
        raise InputError(f"{root}: no such data folder")
    root = sequence_folder(root)
    top, listings = root.absolute(), Listings()
    places = find_places(Place(top, listings))
    test_names = _listed_for_test(top, listings)
    has_wpafb = any(place.is_wpafb for place in places)
    sequences, stills = separate_stills(top, places)
    recordings, unplaced = list[Recording](), set[Path]()
    for place, found in sequences:
        parts = place.footage.relative_to(top).parts
        split = "test" if place.name in test_names else published_split(place, found) or split_of(parts)
        footage = root.joinpath(*parts)
        if split is None:
            unplaced.add(footage)
            split = (split_of([top.name]) if parts else None) or "train"
        alternatives: list[Labels | None] = [*found]
        for labels in alternatives or [None]:
            name = "/".join([*parts[:-1], labels.part if labels and labels.part else place.footage.name])
            recordings.append(Recording(name, split, footage, labels, labels.frames if labels else None))
    # Beside named splits, a folder with no labels and no split is of previews, exports and the like.
    if has_wpafb or stills or any(each.footage not in unplaced for each in recordings):
        recordings = [each for each in recordings if each.labels or each.footage not in unplaced]
    recordings += find_wpafb(root) if has_wpafb else []
    if not recordings and not stills:
        raise InputError(
            f"{root}: holds no sequences (folders of frames, or videos) and no labelled stills,"
            " in our layout or in a public set's"
        )
    return DataSet(root, recordings, stills)


def recording_of(labels: Path) -> Recording | None:
    """Return the sequence that is this folder, or that this label file lies in."""
    listings, labels = Listings(), labels.absolute()
    for folder in [labels] if labels.is_dir() else labels.parents[:2]:
        for found in labels_at(Place(folder, listings)):
            if labels in (folder, found.path):
                return Recording(folder.name, "train", folder, found, found.frames)
    return None


def labels_of(footage: Path) -> list[Path]:
    """Return every label file that belongs to footage, whether its frames' folder or its own is given."""
    listings, found, footage = Listings(), list[Path](), footage.absolute()
    for place in (Place(path, listings) for path in (footage, *footage.parents[:2])):
        for find in (find_targets, *TRAFFIC_FINDERS):
            with contextlib.suppress(InputError):
                found += [labels.path for labels in find(place)]
    return [*found, *(path for labels in found for path in ignore_files(labels))]


def _listed_for_test(root: Path, listings: Listings) -> set[str]:
    """LaSOT gives its split as a list of names."""
    path = listings.find(root, "testing_set.txt")
    return set(path.read_text("utf-8-sig", "replace").split()) if path else set()
