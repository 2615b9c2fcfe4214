"""Which of a data set's classes are vehicles."""

import re
from pathlib import Path

import yaml

from wamitrack.errors import InputError

# A name a line: YOLO's, Darknet's, and that of CVAT's MOT export.
CLASS_LISTS = ("classes.txt", "obj.names", "labels.txt")
# Classes are named freely, so everything counts as a vehicle but what is known not to be one.
_OTHERS = re.compile(
    r"(person|people|pedestrian|human|cyclist|bicycle|bike|(air|aero)?plane|aircraft|helicopter|ship|boat"
    r"|train|building|tree|road)s?",
    re.IGNORECASE,
)
_IGNORED = re.compile(r"(ignored?([ _-]?(region|area))?|don'?t[ _-]?care)s?", re.IGNORECASE)


def is_ignored_region(class_name: str) -> bool:
    return bool(_IGNORED.fullmatch(class_name.strip()))


def is_vehicle(class_name: str) -> bool:
    return not _OTHERS.fullmatch(class_name.strip()) and not is_ignored_region(class_name)


def other_classes(folder: Path) -> list[int]:
    """Return the classes, counted from 0, that a list in or above the folder names as no vehicles."""
    return [number for number, name in class_names(folder).items() if not is_vehicle(name)]


def class_names(folder: Path) -> dict[int, str]:
    """Return the names, by their numbers from 0, that a list in or above the folder gives."""
    for place in (folder, *folder.absolute().parents[:2]):
        for path in (place / name for name in CLASS_LISTS):
            if path.is_file():
                return dict(enumerate(path.read_text("utf-8-sig", "replace").splitlines()))
        for path in (place / name for name in ("data.yaml", "dataset.yaml")):
            if path.is_file():
                try:
                    names = yaml.safe_load(path.read_bytes()).get("names", [])
                    pairs = names.items() if isinstance(names, dict) else enumerate(names)
                    return {int(number): str(name) for number, name in pairs}
                except (yaml.YAMLError, AttributeError, TypeError, ValueError) as error:
                    raise InputError(f"{path}: expected YAML with the classes under `names`") from error
    return {}
