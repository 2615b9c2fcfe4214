"""Walking a folder for labelled stills, and giving each label its picture."""

import contextlib
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from wamitrack.data.datasets.places import Listings
from wamitrack.data.datasets.splits import split_of
from wamitrack.data.datasets.traffic import is_coco, is_cvat
from wamitrack.data.labels import pictures
from wamitrack.data.labels.columns import Table, is_blank
from wamitrack.data.labels.dota import is_dota
from wamitrack.data.labels.pictures import STILLS_HEADER, PictureLabels
from wamitrack.data.sequences.frame_names import natural_order
from wamitrack.data.sequences.images import is_image
from wamitrack.data.sequences.wpafb import DEEPEST
from wamitrack.errors import InputError

TABLE_FILE = "labels.csv"
TABLE_LAYOUT = "wamitrack"
_TEXT_LAYOUTS = ("YOLO", "DOTA")
# What stands in place of `images`: YOLO's, DOTA's with or without its version, and MMRotate's.
_LABEL_FOLDER = re.compile(r"labels|labeltxt.*|annfiles")
# Folders with these names are parts of a set, and do not name it.
_PARTS = re.compile(rf"images|annotations|obj_\w+_data|{_LABEL_FOLDER.pattern}", re.IGNORECASE)
# COCO's download has these beside its boxes.
_OTHER_COCO_TASKS = ("captions", "person_keypoints", "panoptic", "stuff", "image_info")


@dataclass(frozen=True, eq=False)
class StillSet:
    """The pictures of one label file, or of one folder of them."""

    labels: Path
    layout: str
    files: dict[Path, Path | None]
    """The pictures that it may label, each with its own label file where it has one."""

    @property
    def home(self) -> Path:
        """The folder that names the data set, and holds all its splits."""
        folder = self.labels if self.layout in _TEXT_LAYOUTS else self.labels.parent
        upwards = (folder, *folder.parents)
        return next(up for up in upwards if not (_PARTS.fullmatch(up.name) or split_of([up.name])))

    def read(self) -> tuple[PictureLabels, list[Path | None]]:
        """Return the labels, and the picture that each of their names stands for, if it is there."""
        if self.layout in _TEXT_LAYOUTS:
            read = pictures.read_yolo_pictures if self.layout == "YOLO" else pictures.read_dota_pictures
            labels = read(self.labels, self.files)
            return labels, [Path(name) for name in labels.names]
        readers = {"COCO": pictures.read_coco_pictures, "CVAT": pictures.read_cvat_pictures}
        labels = readers.get(self.layout, pictures.read_stills_table)(self.labels)
        return labels, self.pictures_named(labels.names)

    def folders(self) -> set[Path]:
        """Return those of its pictures. If its labels are faulty, all that they may be in."""
        if self.layout not in _TEXT_LAYOUTS:
            with contextlib.suppress(InputError):  # it is reported when the stills are needed
                return {path.parent for path in self.read()[1] if path}
        return {path.parent for path in self.files}

    def pictures_named(self, names: list[str]) -> list[Path | None]:
        """Splits often number their pictures alike, so a name may fit a picture in each of them."""
        by_name = defaultdict(list)
        for path in self.files:
            by_name[path.name.casefold()].append(path)
        wanted = [PureWindowsPath(name.casefold()).parts[::-1] or ("",) for name in names]
        votes = Counter(path.parent for parts in wanted for path in by_name[parts[0]])
        words = {self.labels.stem.casefold(), *re.split("[_.-]", self.labels.stem.casefold())}

        def fit(path: Path, parts: tuple[str, ...]) -> tuple[int, ...]:
            own = [part.casefold() for part in reversed(path.parts)]
            shared = sum(own[:count] == list(parts[:count]) for count in range(len(parts) + 1))
            return shared, not words.isdisjoint(own[1:3]), votes[path.parent], -len(own)

        return [max(by_name[parts[0]], key=lambda path: fit(path, parts), default=None) for parts in wanted]


def find_still_sets(root: Path, skipped: Container[Path] = ()) -> list[StillSet]:
    """Return those at or under an absolute folder, in order of how much each format can say."""
    listings, sets = Listings(), list[StillSet]()
    folders = list(_folders(root, listings, skipped, DEEPEST))
    images = {each: natural_order(filter(is_image, listings.entries(each).values())) for each in folders}
    for folder in folders:
        for path in listings.entries(folder).values():
            if layout := _layout(path):
                top = folder.parent if folder.name.casefold() == "annotations" else folder
                under = (image for each in folders if each.is_relative_to(top) for image in images[each])
                sets.append(StillSet(path, layout, dict.fromkeys(under)))
    sets.sort(key=lambda each: each.layout != TABLE_LAYOUT)
    texts = (_text_labels(folder, found, listings) for folder, found in images.items() if found)
    return [*sets, *filter(None, texts)]


def _folders(folder: Path, listings: Listings, skipped: Container[Path], depth: int) -> Iterator[Path]:
    if folder in skipped:
        return
    yield folder
    for path in listings.entries(folder).values() if depth else ():
        if not is_image(path) and path.is_dir():
            yield from _folders(path, listings, skipped, depth - 1)


def _layout(path: Path) -> str | None:
    """Return the format of a file that labels many pictures."""
    name = path.name.casefold()
    if not name.endswith((".csv", ".json", ".xml")) or not path.is_file():
        return None
    if name.endswith(".csv"):
        return TABLE_LAYOUT if name == TABLE_FILE or Table.with_header(path, STILLS_HEADER) else None
    if name.endswith(".json"):
        return "COCO" if not name.startswith(_OTHER_COCO_TASKS) and is_coco(path) else None
    return "CVAT" if is_cvat(path) else None


def _text_labels(folder: Path, images: list[Path], listings: Listings) -> StillSet | None:
    """A folder of pictures of which none has a label file is unlabelled, and not background."""
    for labels in _label_folders(folder, listings):
        entries = listings.entries(labels)
        files = {image: entries.get(f"{image.stem.casefold()}.txt") for image in images}
        if any(files.values()):
            first = next((path for path in files.values() if path and not is_blank(path)), None)
            return StillSet(labels, "DOTA" if first and is_dota(first) else "YOLO", files)
    return None


def _label_folders(folder: Path, listings: Listings) -> Iterator[Path]:
    """Yield the folders that mirror `images`, with the latest version first; then the pictures' own."""
    mirrored = [each for each in (folder, *folder.parents) if each.name.casefold() == "images"][:2]
    places = [(each.parent, folder.relative_to(each).parts) for each in mirrored]
    for above, parts in [*places, (folder, ())]:
        for name, path in reversed(listings.entries(above).items()):
            if _LABEL_FOLDER.fullmatch(name) and (mirror := listings.find(path, *parts)):
                yield mirror
    yield folder
