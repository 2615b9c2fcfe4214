"""Single pictures whose vehicles are all labelled, standing or moving."""

import logging
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.datasets.splits import split_of
from wamitrack.data.datasets.still_sets import TABLE_FILE, StillSet, find_still_sets
from wamitrack.data.labels.classes import is_ignored_region, is_vehicle, may_be_car
from wamitrack.data.resolution import Source
from wamitrack.data.sequences.frame_files import FrameFiles
from wamitrack.data.vehicles import CAR_LENGTH_METRES
from wamitrack.errors import InputError, require_positive
from wamitrack.geometry.oriented_boxes import corners

log = logging.getLogger(__name__)

# The median of fewer boxes says less of a picture's scale than that of its whole set does.
FEWEST_CARS_TO_MEASURE = 5


@dataclass(frozen=True)
class LabelledStill:
    path: Path
    gsd: float
    xy: Array
    """(n, 2) vehicle centres; (0, 0) is the top-left pixel's centre."""
    sizes: Array
    """(n, 3), as in `geometry.oriented_boxes`; NaN for a vehicle that is marked by a point."""
    oriented: Array
    """False where a box is upright, and so only bounds its vehicle."""
    ignored: Array
    """(m, 4, 2) corners of the ground that is not labelled, in the coordinates of `xy`."""
    split: str | None
    source: str
    """The name of its set."""
    classes: Array = field(default_factory=lambda: np.empty(0, object))
    gsd_source: Source = Source.USER

    def car_lengths(self) -> list[float]:
        """Return the lengths in pixels of those whose class does not say that they are no cars."""
        classes = self.classes if len(self.classes) else [""] * len(self.xy)
        lengths = zip(self.sizes[:, 0].tolist(), classes, strict=True)
        return [length for length, name in lengths if length > 0 and may_be_car(name)]


@dataclass(frozen=True)
class StillsRead:
    """What one label file, or one folder of them, came to."""

    origin: StillSet
    stills: list[LabelledStill]
    """Their `gsd` is NaN unless it is stated."""
    missing: list[str]
    """The names of labelled pictures that are not there."""
    left_out: dict[str, int]

    @property
    def lacking(self) -> str:
        return f"{len(self.missing)} of the pictures that it labels are not there, such as {self.missing[0]}"


def find_labelled_stills(folder: Path, gsd: float | None = None) -> list[LabelledStill]:
    """Return those at or under a folder. Pictures that state no scale get `gsd`, or a measured one."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder of labelled stills")
    return load_stills(folder, find_still_sets(folder.absolute()), gsd)


def load_stills(root: Path, sets: list[StillSet], gsd: float | None = None) -> list[LabelledStill]:
    taken = set[Path]()
    read = [read_stills(root, origin, taken) for origin in sets]
    if not (stills := [still for each in read for still in each.stills]):
        if first := next((each for each in read if each.missing), None):
            raise InputError(f"{first.origin.labels}: {first.lacking}")
        raise InputError(
            f"{root}: holds no pictures with a {TABLE_FILE}, or with YOLO, COCO, DOTA or CVAT labels"
        )
    for each in read:
        if each.missing:
            log.warning("%s: %s", each.origin.labels, each.lacking)
    return with_scales(stills, gsd)


def read_stills(root: Path, origin: StillSet, taken: set[Path]) -> StillsRead:
    """Pictures that an earlier format has `taken` are passed over, and these are added to them."""
    labels, paths = origin.read()
    table, stills = labels.table, []
    is_kept, is_region = table.of_class(is_vehicle), table.of_class(is_ignored_region)
    vehicles, regions = table[is_kept], table[is_region & np.isfinite(table.extent[:, 0])]
    top = origin.home
    listed = dict(_listed_splits(origin))
    root = root.absolute()
    above = root.relative_to(top).parts if root.is_relative_to(top) else [root.name]
    words = re.split("[_.-]", origin.labels.stem) if origin.labels.is_file() else []
    for place, path in enumerate(paths):
        if path is None or path in taken:
            continue
        taken.add(path)
        own, ignored = vehicles.in_frame(place), regions.in_frame(place)
        stated = math.nan if labels.gsd is None else float(labels.gsd[place])
        split = (
            split_of([*words, *path.parent.relative_to(root).parts])
            or listed.get(path.stem)
            or split_of(above)
        )
        stills.append(
            LabelledStill(
                path=path,
                gsd=_georeferenced_gsd(path) if math.isnan(stated) else stated,
                xy=own.xy,
                sizes=own.sizes_or_nan,
                oriented=np.zeros(len(own), bool) if own.oriented is None else own.oriented,
                ignored=corners(ignored.xy, ignored.sizes_or_nan),
                split=split,
                source=top.name,
                classes=np.full(len(own), "", object) if own.classes is None else own.classes,
                gsd_source=Source.FOOTAGE if math.isnan(stated) else Source.SEQUENCE_FILE,
            )
        )
    missing = [name for name, path in zip(labels.names, paths, strict=True) if path is None]
    others = Counter(() if table.classes is None else table.classes[~is_kept & ~is_region])
    return StillsRead(origin, stills, missing, dict(others + Counter(table.left_out)))


def with_scales(stills: list[LabelledStill], gsd: float | None) -> list[LabelledStill]:
    """Give those that state no scale this one; or else that which makes their median car a usual one."""
    if gsd is not None:
        given = require_positive("gsd", gsd)
        return [
            replace(each, gsd=given, gsd_source=Source.USER) if math.isnan(each.gsd) else each
            for each in stills
        ]
    cars, by_source = [still.car_lengths() for still in stills], defaultdict[str, list[float]](list)
    for still, lengths in zip(stills, cars, strict=True):
        by_source[still.source] += lengths
    usual = {source: np.median(lengths) for source, lengths in by_source.items() if lengths}
    scaled = []
    for still, lengths in zip(stills, cars, strict=True):
        if math.isnan(still.gsd):
            if still.source not in usual:
                raise InputError(
                    f"{still.path.parent}: has no boxes of cars to measure its scale by; give its gsd"
                )
            length = np.median(lengths) if len(lengths) >= FEWEST_CARS_TO_MEASURE else usual[still.source]
            scaled.append(replace(still, gsd=float(CAR_LENGTH_METRES / length), gsd_source=Source.MEASURED))
        else:
            scaled.append(still)
    return scaled


def _georeferenced_gsd(path: Path) -> float:
    return FrameFiles([path]).gsd(0) or math.nan


def _listed_splits(origin: StillSet) -> Iterator[tuple[str, str]]:
    """Yield each picture's stem and split from lists such as Darknet's `valid.txt`."""
    folders = [up for up in (origin.labels, *origin.labels.parents) if up.is_relative_to(origin.home)]
    lists = [
        (path, split_of([path.stem.removeprefix("autosplit_")]))
        for up in folders
        for path in up.glob("*.txt")
    ]
    for split in ("train", "val", "test"):  # a picture in two lists is held out
        for path, named in lists:
            if named == split:
                lines = path.read_text("utf-8-sig", "replace").splitlines()
                yield from ((PureWindowsPath(line.strip()).stem, split) for line in lines)
