"""Walking a data folder for its sequences, and giving each its labels and its split."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from wamitrack.datasets.one_target import find_targets
from wamitrack.datasets.places import Listings, Place
from wamitrack.datasets.recording import Labels, Recording
from wamitrack.datasets.traffic import TRAFFIC_FINDERS, find_traffic
from wamitrack.datasets.wpafb import find_wpafb
from wamitrack.errors import InputError
from wamitrack.sequences.frame_names import natural_order
from wamitrack.sequences.images import is_image
from wamitrack.sequences.opening import FRAME_FOLDERS, footage_among, is_video, sequence_folder
from wamitrack.sequences.wpafb import DEEPEST, is_wpafb_frame

_SPLIT_NAMES = {
    "train": re.compile(r"train(ing)?"),
    "val": re.compile(r"val(id|idation)?"),
    "test": re.compile(r"test(ing|-dev)?"),
    "unlabelled": re.compile(r"unlabell?ed"),
}
_SPLIT_SUFFIX = re.compile(r"[ _-]?(20\d\d|data(set)?|set|split|images|videos|seq(uence)?s)$")
# Folders of labels, and what toolkits leave beside the footage.
_NO_FOOTAGE = {"labels", "annotations", "anno", "gt", "det", "depth", "ir"}


@dataclass(frozen=True)
class DataSet:
    root: Path
    recordings: list[Recording]

    def split(self, name: str) -> list[Recording]:
        return [recording for recording in self.recordings if recording.split == name]


def find_dataset(root: Path) -> DataSet:
    """Sequences that are under no split's folder, and in no split's list, are all `train`."""
    if not root.exists():
        raise InputError(f"{root}: no such data folder")
    root = sequence_folder(root)
    top, listings, recordings = root.absolute(), Listings(), list[Recording]()
    test_names, has_wpafb = _listed_for_test(top, listings), False
    for place in _places(top, listings, DEEPEST):
        if place is None:
            has_wpafb = True
            continue
        parts = place.footage.relative_to(top).parts
        split = "test" if place.name in test_names else _split_of((*parts, top.name) if parts else ())
        found: list[Labels | None] = [*(find_targets(place) or find_traffic(place))]
        for labels in found or [None]:
            name = "/".join([*parts[:-1], labels.part if labels and labels.part else place.footage.name])
            recordings.append(
                Recording(name, split, root.joinpath(*parts), labels, labels.frames if labels else None)
            )
        listings.forget(place.footage)
    # Beside named splits, a folder with no labels and no split is of previews, exports and the like.
    in_split = [bool(_split_of(each.footage.absolute().relative_to(top).parts, "")) for each in recordings]
    if has_wpafb or any(in_split):
        recordings = [
            each for each, placed in zip(recordings, in_split, strict=True) if placed or each.labels
        ]
    recordings += find_wpafb(root) if has_wpafb else []
    if not recordings:
        raise InputError(
            f"{root}: holds no sequences (folders of frames, or videos), in our layout or in a public set's"
        )
    return DataSet(root, recordings)


def recording_of(labels: Path) -> Recording | None:
    """Return the sequence that is this folder, or that this label file lies in."""
    listings, labels = Listings(), labels.absolute()
    for folder in [labels] if labels.is_dir() else labels.parents[:2]:
        place = Place(folder, listings)
        for found in find_targets(place) or find_traffic(place):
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
    return found


def _places(folder: Path, listings: Listings, depth: int) -> Iterator[Place | None]:
    """Yield the places that hold a sequence or its labels; or None on meeting WPAFB's frames."""
    if folder.is_file():
        yield Place(folder, listings)
        return
    entries = listings.entries(folder)
    images, videos = footage_among(list(entries.values()))
    inner = next((entries[name] for name in FRAME_FOLDERS if name in entries), None)
    framed = (
        [path for path in listings.entries(inner).values() if is_image(path) or is_video(path)]
        if inner
        else []
    )
    if inner:
        listings.forget(inner)
    if any(map(is_wpafb_frame, images + framed)):
        yield None
        return
    if framed:
        yield Place(folder, listings)
        return
    named = {path.stem for path in images + videos}
    folders = [
        path
        for name, path in entries.items()
        if depth and path.stem not in named and name not in _NO_FOOTAGE and path.is_dir()
    ]
    # VISO sorts its videos by class, and one class is called `train`.
    if "car" in entries and (folder.name.casefold() in ("mot", "viso") or {"plane", "ship"} & set(entries)):
        folders = [entries["car"]]
    inside = [place for path in natural_order(folders) for place in _places(path, listings, depth - 1)]
    if inside and len(images) < len(inside) + 3:  # a few pictures beside sequences are figures
        yield from inside
    elif len(images) > 1:
        yield Place(folder, listings)
    elif len(videos) > 1 or (videos and not _has_labels(Place(folder, listings))):
        if len(videos) > 1 and _has_labels(Place(folder, listings), own=True):
            yield Place(folder, listings)  # which cannot be opened, and says why
            return
        lone = len(videos) == 1 and not _has_labels(Place(videos[0], listings))
        yield from (Place(folder if lone else video, listings) for video in natural_order(videos))
    elif videos or images or _has_labels(Place(folder, listings), own=True):
        yield Place(folder, listings)


def _has_labels(place: Place, own: bool = False) -> bool:
    """With `own`, only labels inside the place count, and not those that a whole data set shares."""
    found = find_targets(place) or find_traffic(place)
    return any(not own or labels.path.is_relative_to(place.footage) for labels in found)


def _split_of(parts: tuple[str, ...], otherwise: str = "train") -> str:
    for part in parts:
        for split, name in _SPLIT_NAMES.items():
            if name.fullmatch(_SPLIT_SUFFIX.sub("", part.casefold())):
                return split
    return otherwise


def _listed_for_test(root: Path, listings: Listings) -> set[str]:
    """LaSOT gives its split as a list of names."""
    path = listings.find(root, "testing_set.txt")
    return set(path.read_text("utf-8-sig", "replace").split()) if path else set()
