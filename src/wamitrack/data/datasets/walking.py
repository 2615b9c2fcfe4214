"""Walking a data folder for the places that hold a sequence."""

from dataclasses import replace
from pathlib import Path

from wamitrack.data.datasets.one_target import find_targets
from wamitrack.data.datasets.places import Place
from wamitrack.data.datasets.recording import Labels
from wamitrack.data.datasets.traffic import find_traffic
from wamitrack.data.sequences.frame_names import natural_order
from wamitrack.data.sequences.images import is_image
from wamitrack.data.sequences.opening import FRAME_FOLDERS, footage_among, is_video
from wamitrack.data.sequences.wpafb import DEEPEST, is_wpafb_frame

# Folders of labels, and what toolkits leave beside the footage.
_NO_FOOTAGE = {"labels", "annotations", "anno", "gt", "det", "depth", "ir"}
# Beside sequences, a picture of each and this many more are figures, and no frames.
SPARE_FIGURES = 2


def find_places(place: Place, depth: int = DEEPEST) -> list[Place]:
    """Return the places at or under this one that hold a sequence, or its labels alone."""
    if place.is_file:
        return [place]
    images, videos = footage_among(list(place.listings.entries(place.footage).values()))
    framed = _in_frame_folder(place)
    if any(map(is_wpafb_frame, images + framed)):
        return [replace(place, is_wpafb=True)]
    if framed:
        return [place]
    folders = _subfolders(place, images + videos) if depth else []
    inside = [found for folder in folders for found in find_places(place.at(folder), depth - 1)]
    if inside and len(images) <= len(inside) + SPARE_FIGURES:
        return inside
    if videos and len(images) < 2:
        return _video_places(place, videos)
    return [place] if images or _has_own_labels(place) else []


def labels_at(place: Place) -> list[Labels]:
    return find_targets(place) or find_traffic(place)


def _in_frame_folder(place: Place) -> list[Path]:
    """Return the footage in a sequence folder's `frames/`, or whatever its data set calls that."""
    inner = next(filter(None, map(place.find, FRAME_FOLDERS)), None)
    if inner is None:
        return []
    footage = [path for path in place.listings.entries(inner).values() if is_image(path) or is_video(path)]
    place.listings.forget(inner)
    return footage


def _subfolders(place: Place, footage: list[Path]) -> list[Path]:
    """Return those that may hold sequences. One named like a file of footage holds what was made from it."""
    entries = place.listings.entries(place.footage)
    named = {path.stem for path in footage}
    # VISO sorts its videos by class, and one class is called `train`.
    if "car" in entries and (place.name.casefold() in ("mot", "viso") or {"plane", "ship"} & set(entries)):
        return [entries["car"]]
    return natural_order(
        path
        for name, path in entries.items()
        if path.stem not in named and name not in _NO_FOOTAGE and path.is_dir()
    )


def _video_places(folder: Place, videos: list[Path]) -> list[Place]:
    """Each video is a sequence. A lone one goes by its folder, unless only its own name finds labels."""
    each = list(map(folder.at, natural_order(videos)))
    if len(each) == 1:
        return each if not labels_at(folder) and labels_at(each[0]) else [folder]
    # One label file for several videos: the folder cannot be opened, and will say why.
    return [folder] if _has_own_labels(folder) else each


def _has_own_labels(place: Place) -> bool:
    """Those that a whole data set shares do not count."""
    return any(labels.path.is_relative_to(place.footage) for labels in labels_at(place))
