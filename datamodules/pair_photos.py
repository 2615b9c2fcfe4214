"""The objects of labelled pictures, as targets for the tracker."""

import functools
import logging
import math
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.datasets.splits import split_of
from wamitrack.data.datasets.still_sets import StillSet, find_still_sets
from wamitrack.data.datasets.stills import find_labelled_stills
from wamitrack.data.labels.label_files import load_json
from wamitrack.data.sequences.images import read_image
from wamitrack.errors import InputError
from wamitrack.geometry.oriented_boxes import axes
from wamitrack.preprocessing.crops import as_bgr, as_picture
from wamitrack.simulation.solids import Rendering
from wamitrack.simulation.world import SUBPIXEL_BITS

log = logging.getLogger(__name__)

# A thinner object is left out: its label is too rough to learn edges from.
THINNEST_PX = 6
# Smaller objects are drawn less often, in proportion, and are not cut out.
WELL_SEEN_PX = 44
# Of a kind with n objects, each is drawn n to this power times as often, so that no kind crowds out the rest.
COMMON_KIND_POWER = -0.3
# Cut-outs that each process keeps, and the longest side that they are kept at.
KEPT_CUT_OUTS = 4096
CUT_OUT_PX = 56
# Decoded pictures that each process keeps.
KEPT_PICTURES = 8
HELD_OUT_SPLITS = ("val", "test")
_ANGLES = np.arange(32) * math.tau / 32
_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]).round(9)
# What is taken to fill a box of side 1, when it is turned: a car has tighter corners than most things.
_CAR = np.sign(_CIRCLE) * np.abs(_CIRCLE) ** 0.35 / 2
_ANYTHING = np.sign(_CIRCLE) * np.abs(_CIRCLE) ** 0.75 / 2


@dataclass(frozen=True, eq=False)
class PhotoObject:
    path: Path
    hull: Array
    """(n, 2) points whose bounds are its box, however it is turned. The picture's corner is (0, 0)."""
    kind: str
    """Objects of one kind are look-alikes."""
    outline: tuple[Array, ...] = ()
    """Polygons, where they are labelled."""
    from_above: bool = False
    turns_freely: bool = False
    picture_size: tuple[int, int] | None = None
    """The width and height that the labels state."""

    @functools.cached_property
    def box(self) -> Array:
        return np.concatenate([self.hull.min(axis=0), np.ptp(self.hull, axis=0)])

    @property
    def cuts_well(self) -> bool:
        return len(self.outline) == 1 and self.box[2:].prod() > WELL_SEEN_PX**2

    def picture(self) -> Array:
        image = _picture(self.path)
        if self.picture_size not in (None, size := image.shape[1::-1]):
            sizes = ("{}x{}".format(*each or ()) for each in (size, self.picture_size))
            raise InputError("{}: is {} px, but was labelled at {}".format(self.path, *sizes))
        return image

    def cut_out(self) -> Rendering:
        return _cut_out(self)


class Photos:
    """Objects to draw from, and their share of all pairs."""

    def __init__(self, objects: list[PhotoObject], share: float) -> None:
        self.objects = objects
        self.share = share
        self._by_kind = defaultdict(list)
        for thing in objects:
            self._by_kind[thing.kind].append(thing)
        weights = np.minimum(np.sqrt([thing.box[2:].prod() for thing in objects]), WELL_SEEN_PX)
        weights *= np.array([len(self._by_kind[thing.kind]) for thing in objects]) ** COMMON_KIND_POWER
        self._ends = np.cumsum(weights) / weights.sum()

    def pick(self, rng: np.random.Generator) -> PhotoObject:
        return self.objects[np.searchsorted(self._ends[:-1], rng.random())]

    def look_alike(self, thing: PhotoObject, rng: np.random.Generator) -> PhotoObject | None:
        """Draw one of the same kind; None if that is from the same picture."""
        alike = self._by_kind[thing.kind]
        other = alike[rng.integers(len(alike))]
        return None if other.path == thing.path else other


def coco_objects(path: Path) -> list[PhotoObject]:
    """Read one file, or those under a folder that are not of a val or a test split."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder of photographs")
    path = path.absolute()
    top = path if path.is_dir() else path.parent
    found = find_still_sets(top.parent if top.name.casefold() == "annotations" else top)
    sets = [each for each in found if each.layout == "COCO" and each.labels.is_relative_to(path)]
    if not sets:
        if path.is_file():
            load_json(path)  # which names a fault in its syntax
        raise InputError(f"{path}: is not, and does not hold, a JSON file in COCO's format")
    sets = [each for each in sets if each.labels == path or not _is_held_out(each.labels.relative_to(path))]
    return _usable([thing for each in sets for thing in _coco_objects(each)], path)


def still_objects(folder: Path) -> list[PhotoObject]:
    """Read the vehicles of aerial stills, but for those of a val or a test split."""
    objects = []
    for still in find_labelled_stills(folder, gsd=1):  # any scale will do
        if still.split not in HELD_OUT_SPLITS:
            hulls = (_CAR * still.sizes[:, None, :2]) @ axes(still.sizes) + still.xy[:, None] + 0.5
            objects += [
                PhotoObject(still.path, hull, still.source, from_above=True, turns_freely=bool(oriented))
                for hull, oriented in zip(hulls, still.oriented, strict=True)
            ]
    return _usable(objects, folder)


def filled(outline: list[Array], shape: tuple[int, ...]) -> Array:
    """Return a mask that is 255 inside the polygons."""
    mask = np.zeros(shape[:2], np.uint8)
    for polygon in outline:
        cv2.fillPoly(mask, [((polygon - 0.5) * 2**SUBPIXEL_BITS).astype(np.int32)], 255, shift=SUBPIXEL_BITS)
    return mask


def _is_held_out(labels: Path) -> bool:
    return split_of([*re.split("[_.-]", labels.stem), *labels.parent.parts]) in HELD_OUT_SPLITS


def _usable(objects: list[PhotoObject], source: Path) -> list[PhotoObject]:
    if usable := [thing for thing in objects if thing.box[2:].min() >= THINNEST_PX]:
        return usable
    raise InputError(f"{source}: has no object to train on with a box of {THINNEST_PX} px or more each way")


def _coco_objects(source: StillSet) -> list[PhotoObject]:
    content, objects, where = load_json(source.labels), [], ""
    try:
        names = {image["id"]: image["file_name"] for image in content["images"]}
        sizes = {image["id"]: _stated_size(image) for image in content["images"]}
        paths = dict(zip(names, source.pictures_named(list(names.values())), strict=True))
        for number, annotation in enumerate(content["annotations"], 1):
            where = f", annotation {annotation.get('id', number)}"
            if (path := paths[annotation["image_id"]]) and not int(annotation.get("iscrowd") or 0):
                objects.append(_coco_object(path, sizes[annotation["image_id"]], annotation))
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{source.labels}{where}: cannot be read as COCO's JSON ({cause})") from None
    if missing := [names[image] for image, path in paths.items() if path is None]:
        fault = f"{source.labels}: {len(missing)} of its pictures are not there, such as {missing[0]}"
        if not objects:
            raise InputError(fault)
        log.warning("%s", fault)
    return objects


def _stated_size(image: dict[str, Any]) -> tuple[int, int] | None:
    return (int(image["width"]), int(image["height"])) if image.get("width") and image.get("height") else None


def _coco_object(path: Path, picture_size: tuple[int, int] | None, annotation: dict[str, Any]) -> PhotoObject:
    """A mask in run lengths is passed over, and its box is used."""
    polygons, kind = annotation.get("segmentation"), str(annotation.get("category_id"))
    parts = polygons if isinstance(polygons, list) and any(polygons) else []
    parts = [parts] if parts and not isinstance(parts[0], list) else parts
    if outline := tuple(np.array(part, np.float32).reshape(-1, 2) for part in parts if len(part) >= 6):
        hull = cv2.convexHull(np.concatenate(outline))[:, 0].astype(float)
    else:
        corner, size = np.array(annotation["bbox"], float).reshape(2, 2)
        hull = corner + (_ANYTHING + 0.5) * size.clip(0)
    if not np.isfinite(hull).all() or (hull.min(axis=0) > (picture_size or math.inf)).any():
        raise ValueError("the object lies outside its picture")
    return PhotoObject(path, hull, kind, outline, picture_size=picture_size)


@functools.lru_cache(KEPT_PICTURES)
def _picture(path: Path) -> Array:
    return as_bgr(as_picture(read_image(path)))


@functools.lru_cache(KEPT_CUT_OUTS)
def _cut_out(thing: PhotoObject) -> Rendering:
    zoom = CUT_OUT_PX / thing.box[2:].max()
    box = np.concatenate([[2, 2], thing.box[2:] * zoom])
    shift = box[:2] - thing.box[:2] * zoom
    matrix = np.column_stack([zoom * np.eye(2), shift + (zoom - 1) / 2])
    image = cv2.warpAffine(thing.picture(), matrix, (box[2:] + 5).astype(int).tolist())
    opacity = cv2.blur(filled([part * zoom + shift for part in thing.outline], image.shape), (3, 3))
    image = cv2.multiply(cv2.cvtColor(image, cv2.COLOR_BGR2BGRA), cv2.merge([opacity] * 4), scale=1 / 255)
    return Rendering(image, box)
