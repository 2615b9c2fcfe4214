"""Where VisDrone and UAVDT keep their many-vehicle labels, and how they are split."""

import re
from pathlib import Path

from wamitrack.data.datasets.places import Place
from wamitrack.data.datasets.recording import Labels
from wamitrack.data.labels import holds_one_target

# Their labels are of every vehicle, and do not say which are parked.
LAYOUTS_WITH_PARKED = ("VisDrone", "UAVDT-M")
_VISDRONE_SPLIT = re.compile(r"visdrone.*?[-_](train|val|test)(?![a-z]).*", re.IGNORECASE)
# As the download's M_attr/test lists them. The other 30 are for training.
_UAVDT_TEST = re.compile(
    r"M(020[3589]|0403|060[126]|0701|080[12]|100[1479]|1101|130[123]|1401)", re.IGNORECASE
)


def find_visdrone(place: Place) -> list[Labels]:
    """`annotations/NAME.txt` labels `sequences/NAME`. Its one-target set is laid out likewise."""
    sequences = place.footage.parent
    if sequences.name.casefold() != "sequences":
        return []
    path = place.listings.find(sequences.parent, "annotations", f"{place.name}.txt")
    if path is None:
        return []
    return [Labels(path, "VisDrone-SOT", True) if holds_one_target(path) else Labels(path, "VisDrone")]


def find_uavdt(place: Place) -> list[Labels]:
    """The download keeps `GT` in the toolkit's folder, beside that of the frames."""
    for folder in place.toolkit_folders("benchmark-motd"):
        for ending in ("gt", "gt_whole"):
            path = place.listings.find(folder, "GT", f"{place.name}_{ending}.txt")
            if path and not holds_one_target(path):
                return [Labels(path, "UAVDT-M")]
    return []


def published_split(place: Place, labels: list[Labels]) -> str | None:
    """Return the split that VisDrone or UAVDT gives a sequence, whichever of their folders was named."""
    if named := _VISDRONE_SPLIT.fullmatch(place.footage.parent.parent.name):
        return named[1].casefold()
    if not labels or labels[0].layout != "UAVDT-M":
        return None
    for folder in place.toolkit_folders("benchmark-motd"):
        for split in ("test", "train"):
            if _lists(place, place.listings.find(folder, "M_attr", split)):
                return split
    return "test" if _UAVDT_TEST.fullmatch(place.name) else None


def _lists(place: Place, folder: Path | None) -> bool:
    """One of the download's names has a stray space: `M0701 _attr.txt`."""
    names = place.listings.entries(folder) if folder else {}
    return any(name.replace(" ", "") == f"{place.name.casefold()}_attr.txt" for name in names)
