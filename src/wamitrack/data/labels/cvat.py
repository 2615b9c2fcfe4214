"""CVAT's XML, for video (tracks) and for images. Frames count from 0, and coordinates are edges."""

import math
import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from wamitrack.data.labels.ignored import IgnoredRegions
from wamitrack.data.labels.image_names import frames_by_name
from wamitrack.data.labels.label_files import open_labels
from wamitrack.data.labels.points import PointTable
from wamitrack.data.labels.shapes import Shape, Shapes, bounds, fit_shape, mask_bounds
from wamitrack.data.sequences import Sequence
from wamitrack.errors import InputError

# What a track or an image may hold beside its shapes.
_NO_SHAPES = ("tag", "attribute")


def read_shapes(path: Path) -> tuple[PointTable, list[str]]:
    """Return the vehicles and ignored regions, and the names of the images that `frame` counts from 0."""
    shapes, images = Shapes(path), list[str]()
    with open_labels(path) as file:
        try:
            for _, element in ElementTree.iterparse(file):
                if element.tag in ("track", "image"):
                    _add(element, len(images), shapes)
                    images += [element.get("name", "")] * (element.tag == "image")
                    element.clear()
        except ElementTree.ParseError as error:
            raise InputError(f"{path}, line {error.position[0]}: not whole XML ({error})") from None
    if element.tag != "annotations":
        raise InputError(f"{path}: is not CVAT's XML, whose root is <annotations>")
    return shapes.table(), images


def read_cvat(path: Path, sequence: Sequence | None) -> PointTable:
    table, images = read_shapes(path)
    table = table.vehicles()
    if not images:
        return table
    try:
        numbers = frames_by_name(images, sequence)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    frame_of_image = np.array([numbers.get(name, -1) for name in images])
    frame = frame_of_image[table.frame]
    ignored = IgnoredRegions.of(frame_of_image[table.ignored.frame], table.ignored.boxes)
    table = replace(table, frame=frame, ignored=ignored[ignored.frame >= 0])[np.argsort(frame, kind="stable")]
    return table[table.frame >= 0]


def _add(parent: ElementTree.Element, image: int, shapes: Shapes) -> None:
    """Add a track's shapes under their frames, or an image's under its place in the file."""
    is_track = parent.tag == "track"
    for shape in parent:
        label = (parent if is_track else shape).get("label", "")
        if shape.tag in _NO_SHAPES or shape.get("outside") == "1" or not shapes.wants(label):
            continue
        flags = {flag.get("name", "").casefold(): (flag.text or "").strip().casefold() for flag in shape}
        moving = flags.get("moving") not in ("false", "0", "no") and flags.get("parked") != "true"
        try:
            frame = int(shape.attrib["frame"]) + 1 if is_track else image
            for each in _shapes(shape):
                shapes.add(frame, each, label, parent.get("id") if is_track else None, moving=moving)
        except (ValueError, KeyError) as error:
            where = (
                f"track {parent.get('id')}, frame {shape.get('frame')}" if is_track else parent.get("name")
            )
            cause = f"a {shape.tag} has no {error}" if isinstance(error, KeyError) else error
            raise InputError(f"{shapes.path}, {where}: {cause}") from None


def _shapes(shape: ElementTree.Element) -> list[Shape]:
    """Return the box around a shape; of `points`, one on each."""

    def numbers(*names: str, of: ElementTree.Element = shape) -> list[float]:
        return [float(cell) for name in names for cell in re.split("[,;]", of.attrib[name])]

    rotation = float(shape.get("rotation") or 0) or math.nan
    match shape.tag:
        case "box":
            left, top, right, bottom = numbers("xtl", "ytl", "xbr", "ybr")
            return [Shape([left, top, right - left, bottom - top], rotation)]
        case "ellipse":
            x, y, across, down = numbers("cx", "cy", "rx", "ry")
            return [Shape([x - across, y - down, 2 * across, 2 * down], rotation)]
        case "polygon" | "polyline":
            return [fit_shape(numbers("points"))]
        case "points":
            corners = numbers("points")
            return [Shape(bounds(corners[at : at + 2])) for at in range(0, len(corners), 2)]
        case "mask":
            box = mask_bounds(numbers("left", "top", "width", "height", "rle"))
            return [Shape(box)] if box else []
        case "cuboid":
            corners_named = (f"{corner}{face}" for face in "12" for corner in ("tl", "bl", "tr", "br"))
            return [Shape(bounds(numbers(*(axis + corner for corner in corners_named for axis in "xy"))))]
        case "skeleton":
            joints = [joint for joint in shape.findall("points") if joint.get("outside") != "1"]
            corners = [number for joint in joints for number in numbers("points", of=joint)]
            return [Shape(bounds(corners))] if corners else []
    raise ValueError(f"<{shape.tag}> is no shape that can be read; export boxes, polygons or masks")
