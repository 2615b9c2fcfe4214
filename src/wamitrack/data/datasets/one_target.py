"""Where the one-target sets keep their labels."""

import functools
import re
from pathlib import Path

from wamitrack.data.datasets.places import Place
from wamitrack.data.datasets.recording import Labels
from wamitrack.data.labels import holds_one_target
from wamitrack.data.labels.columns import first_lines
from wamitrack.data.labels.mot import headless_table
from wamitrack.data.sequences.sequence import BOXES_FILE
from wamitrack.errors import InputError

# The sets whose toolkits are in MATLAB count pixels from 1. So does GOT-10k, as its authors say.
MATLAB_ORIGIN = 1
# OTB labels only these frames of these sequences.
_OTB_FRAMES = {
    "david": "300:770",
    "diving": "1:215",
    "football1": "1:74",
    "freeman3": "1:460",
    "freeman4": "1:283",
}
_PART = re.compile(r"'name'\s*,\s*'([^']+)'.*?'startFrame'\s*,\s*(\d+)\s*,\s*'endFrame'\s*,\s*(\d+)")


def find_targets(place: Place) -> list[Labels]:
    return _beside_frames(place) or _otb(place) or _uav123(place) or _uavdt(place)


def _beside_frames(place: Place) -> list[Labels]:
    if not (path := place.find(BOXES_FILE)):
        return []
    if place.find("full_occlusion.txt"):
        return [Labels(path, "LaSOT", True, MATLAB_ORIGIN)]
    if place.find("absence.label") or place.name.startswith("GOT-10k"):
        # Its test split gives the first box alone, and is scored on its authors' server.
        frames = None if len(first_lines(path)) > 1 else "1:1"
        return [Labels(path, "GOT-10k", True, MATLAB_ORIGIN, frames)]
    first = next(iter(first_lines(path)), "")
    is_vot = place.find("sequence") or re.match(r"m\d", first) or first.count(",") >= 7
    return [Labels(path, "VOT" if is_vot else "wamitrack", True)]


def _otb(place: Place) -> list[Labels]:
    found = []
    for path in place.with_suffix(".txt"):
        match = re.fullmatch(r"groundtruth_rect(?:\.(\d+))?\.txt", path.name, re.IGNORECASE)
        if match and path.stat().st_size:  # Human4's first file is empty
            is_tlp = headless_table(path) is not None
            part = match[1] and f"{place.name}.{match[1]}"
            frames = _OTB_FRAMES.get(place.name.casefold())
            found.append(
                Labels(path, "TLP", True)
                if is_tlp
                else Labels(path, "OTB", True, MATLAB_ORIGIN, frames, part)
            )
    return found


def _uav123(place: Place) -> list[Labels]:
    """`anno/SUBSET/car1_2.txt` labels a part of `data_seq/SUBSET/car1`, and `configSeqs.m` says which."""
    subset = place.footage.parent
    if subset.parent.name.casefold() != "data_seq":
        return []
    top, found = subset.parent.parent, []
    # UAV20L labels twenty of the same videos whole.
    folder = place.listings.find(top, "anno", subset.name) or place.listings.find(top, "anno", "UAV20L")
    for path in place.listings.entries(folder).values() if folder else []:
        if re.fullmatch(rf"{re.escape(place.name)}(_\d+)?\.txt", path.name, re.IGNORECASE):
            config = place.listings.find(top, "configSeqs.m")
            frames = _parts(config, path.parent.name.casefold()).get(path.stem) if config else None
            if frames is None and path.stem != place.name:
                raise InputError(f"{path}: labels part of a video; {top / 'configSeqs.m'} must say which")
            found.append(Labels(path, "UAV123", True, MATLAB_ORIGIN, frames, path.stem))
    return found


@functools.cache
def _parts(config: Path, subset: str) -> dict[str, str]:
    """Return each sequence's range of frames, from the MATLAB list that is named for the subset."""
    parts, inside = {}, True
    for line in config.read_text("utf-8", "replace").splitlines():
        if heading := re.match(r"\s*seq(\w+)\s*=\s*\{", line):
            inside = heading[1].casefold() in (subset, "s")
        if inside and (part := _PART.search(line)):
            parts[part[1]] = f"{part[2]}:{part[3]}"
    return parts


def _uavdt(place: Place) -> list[Labels]:
    """The download keeps `anno` in the toolkit's folder, beside that of the frames."""
    for folder in place.toolkit_folders("benchmark-sot"):
        path = place.listings.find(folder, "anno", f"{place.name}_gt.txt")
        if path and holds_one_target(path):
            return [Labels(path, "UAVDT", True, MATLAB_ORIGIN)]
    return []
