"""Which of a data set's classes are vehicles."""

import functools
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import yaml

from wamitrack.arrays import Array
from wamitrack.errors import InputError

# A name a line: YOLO's, Darknet's, and that of CVAT's MOT export.
CLASS_LISTS = ("classes.txt", "obj.names", "labels.txt")
# Classes are named freely and in any language, so all count as vehicles but those known not to be.
_OTHER_NAMES = (
    # What is labelled beside traffic.
    "person, people, pedestrian, human, cyclist, rider, bicycle, bike, animal, plane, airplane, aeroplane,"
    " aircraft, helicopter, ship, boat, train, tram, building, house, tree, road, lane, traffic sign,"
    " traffic cone, license plate, licence plate, shadow, background,"
    # The aerial sets: DOTA, DIOR and NWPU VHR-10.
    " airport, baseball diamond, baseball field, basketball court, bridge, chimney, container crane, dam,"
    " expressway service area, expressway toll station, golf field, ground track field, harbor, helipad,"
    " overpass, roundabout, soccer ball field, stadium, storage tank, swimming pool, tennis court,"
    " train station, windmill,"
    # The rest of COCO and PASCAL VOC, which a stock detector reports on any footage.
    " traffic light, fire hydrant, stop sign, parking meter, bench, bird, cat, dog, horse, sheep, cow,"
    " elephant, bear, zebra, giraffe, backpack, umbrella, handbag, tie, suitcase, frisbee, skis, snowboard,"
    " sports ball, kite, baseball bat, baseball glove, skateboard, surfboard, tennis racket, bottle,"
    " wine glass, cup, fork, knife, spoon, bowl, banana, apple, sandwich, orange, broccoli, carrot, hot dog,"
    " pizza, donut, cake, chair, couch, sofa, potted plant, bed, dining table, toilet, tv, tv monitor,"
    " laptop, mouse, remote, keyboard, cell phone, microwave, oven, toaster, sink, refrigerator, book, clock,"
    " vase, scissors, teddy bear, hair drier, toothbrush"
)
_OTHERS = frozenset(_OTHER_NAMES.replace(" ", "").split(","))
IGNORED_CLASS = "ignore"
_IGNORED = re.compile(r"(ignored?([ _-]?(region|area))?|don'?t[ _-]?care)s?", re.IGNORECASE)
_NO_CARS = re.compile(
    r"bus|truck|lorry|coach|trailer|large|long|heavy|motor ?(cy|bi|$)|scooter|moped|tricycle", re.IGNORECASE
)


def may_be_car(class_name: str) -> bool:
    """Whether a vehicle of this class tells the scale by its length."""
    return not _NO_CARS.search(class_name)


@functools.lru_cache(1024)
def is_ignored_region(class_name: str) -> bool:
    return bool(_IGNORED.fullmatch(class_name.strip()))


@functools.lru_cache(1024)
def is_vehicle(class_name: str) -> bool:
    name = re.sub(r"[\s_-]", "", class_name.casefold())
    return not ({name, name.removesuffix("s")} & _OTHERS or is_ignored_region(class_name))


def named(numbers: Array, names: Mapping[int, str]) -> Array:
    """Return the name of each class number, or an empty one."""
    distinct, places = np.unique(numbers, return_inverse=True)
    return np.asarray(np.array([names.get(number, "") for number in distinct.tolist()], object)[places])


def class_names(folder: Path) -> dict[int, str]:
    """Return the names, by their numbers from 0, that a list in or above the folder gives."""
    for place in (folder, *folder.absolute().parents[:2]):
        for path in (place / name for name in CLASS_LISTS):
            if path.is_file():
                return dict(enumerate(map(str.strip, path.read_text("utf-8-sig", "replace").splitlines())))
        for path in (place / name for name in ("data.yaml", "dataset.yaml")):
            if path.is_file():
                try:
                    names = yaml.safe_load(path.read_bytes()).get("names", [])
                    pairs = names.items() if isinstance(names, dict) else enumerate(names)
                    return {int(number): str(name) for number, name in pairs}
                except (yaml.YAMLError, AttributeError, TypeError, ValueError) as error:
                    raise InputError(f"{path}: expected YAML with the classes under `names`") from error
    return {}
