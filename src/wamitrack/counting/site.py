"""The site file: named lines and zones, as JSON that people type and that the report's page saves."""

import json
import os
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from wamitrack.counting.places import Line, Place, Zone
from wamitrack.errors import InputError

FORMAT_VERSION = 1
# Of lines, and again of zones. Each takes a pass over the tracks, and each pair of lines has rows.
MOST_PLACES = 200
MOST_POINTS = 1000
LONGEST_NAME = 100
# Room for the most that is allowed, even with a line for each number.
LARGEST_SITE_BYTES = 2**25
# No ground reaches so many pixels, and the squares of such numbers are still exact enough.
LARGEST_NUMBER = 1e9

Kind = TypeVar("Kind", bound=Place)


@dataclass(frozen=True)
class Site:
    """Names differ among the lines, and among the zones."""

    lines: list[Line] = field(default_factory=list)
    zones: list[Zone] = field(default_factory=list)

    def __post_init__(self) -> None:
        for kind, places in (("line", self.lines), ("zone", self.zones)):
            names = Counter(place.name for place in places)
            for place in places:
                place.check()
                if names[place.name] > 1:
                    raise place.fault(f"another {kind} is also named {place.name!r}")

    @staticmethod
    def read(path: str | os.PathLike[str]) -> "Site":
        try:
            with Path(path).open("rb") as file:
                text = file.read(LARGEST_SITE_BYTES + 1)
        except OSError as error:
            raise InputError(f"{path}: cannot be read ({error.strerror})") from None
        if len(text) > LARGEST_SITE_BYTES:
            raise InputError(f"{path}: is over {LARGEST_SITE_BYTES // 2**20} MB, too large for a site file")
        try:
            content = json.loads(text, object_pairs_hook=_without_repeats)
        except UnicodeDecodeError:
            raise InputError(f"{path}: is not UTF-8 text; save it as that") from None
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{path}: a site file is JSON, and this cannot be read as that: {error}"
            ) from None
        return Site.from_json(content, str(path))

    @staticmethod
    def from_json(content: object, source: str = "the site") -> "Site":
        """Take what a site file holds. Messages name it as `source`."""
        version = content.get("version", FORMAT_VERSION) if isinstance(content, Mapping) else FORMAT_VERSION
        if version != FORMAT_VERSION:
            raise InputError(
                f"{source}: is of version {version!r:.20}, and only the number {FORMAT_VERSION} is known"
            )
        site = _mapping(content, ("version", "lines", "zones"), source)
        return Site(_places(Line, site.get("lines"), source), _places(Zone, site.get("zones"), source))

    def as_json(self) -> dict[str, Any]:
        lines, zones = (list(map(_as_json, places)) for places in (self.lines, self.zones))
        return {"version": FORMAT_VERSION, "lines": lines, "zones": zones}


def _as_json(place: Place) -> dict[str, Any]:
    content: dict[str, Any] = {"name": place.name, "points": place.points.tolist()}
    if place.frame is not None:
        return content | {"frame": place.frame}
    return content if place.segment == 1 else content | {"segment": place.segment}


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON's own rule is to keep the last, which would lose places without a word."""
    if repeated := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise ValueError(f"{repeated[0]!r:.40} is given twice")
    return dict(pairs)


def _mapping(content: object, keys: tuple[str, ...], where: str) -> dict[str, Any]:
    """Return it without its nulls."""
    expected = ", ".join(f'"{key}"' for key in keys)
    if not isinstance(content, Mapping):
        raise InputError(f"{where}: expected {{...}} with the keys {expected}")
    if unknown := [key for key in content if key not in keys]:
        raise InputError(f"{where}: has the key {unknown[0]!r:.40}, which is none of {expected}")
    return {key: value for key, value in content.items() if value is not None}


def _places(kind: type[Kind], entries: object, source: str) -> list[Kind]:
    word = kind.__name__.lower()
    if not isinstance(entries := entries or [], list | tuple):
        raise InputError(f'{source}: "{word}s" must be a list, as in [{{"name": ..., "points": ...}}]')
    if len(entries) > MOST_PLACES:
        raise InputError(f"{source}: has over {MOST_PLACES} {word}s, which is the limit")
    return [_place(kind, entry, number, source) for number, entry in enumerate(entries, 1)]


def _place(kind: type[Kind], content: object, number: int, source: str) -> Kind:
    word = kind.__name__.lower()
    origin = f'{source}, entry {number} of "{word}s"'
    entry = _mapping(content, ("name", "points", "segment", "frame"), origin)
    name = _name(entry.get("name", number), origin)
    origin = f"{source}, {word} {name!r}"
    if "segment" in entry and "frame" in entry:
        raise InputError(f'{origin}: give "segment" or "frame", not both')
    for key in entry.keys() & {"segment", "frame"}:
        if not _is_number(entry[key]) or entry[key] % 1:
            raise InputError(f'{origin}: "{key}" must be a whole number, not {entry[key]!r:.40}')
    points = np.array(entry.get("points"), object)
    if points.ndim != 2 or points.shape[1] != 2 or not all(map(_is_number, points.flat)):
        raise InputError(f'{origin}: "points" must be pairs of pixel numbers, as in [[120, 40], [180, 95]]')
    if len(points) > MOST_POINTS:
        raise InputError(f"{origin}: has over {MOST_POINTS:,} points, which is the limit")
    frame = int(entry["frame"]) if "frame" in entry else None
    return kind(points.astype(float), name, int(entry.get("segment", 1)), frame, origin)


def _name(given: object, where: str) -> str:
    name = str(given).strip() if type(given) in (str, int) else ""
    is_text = not any(unicodedata.category(mark) in ("Cc", "Cs") for mark in name[:LONGEST_NAME])
    if not 0 < len(name) <= LONGEST_NAME or not is_text:
        raise InputError(f'{where}: "name" must be one line of 1 to {LONGEST_NAME} characters, in quotes')
    return name


def _is_number(value: object) -> bool:
    is_real = isinstance(value, int | float | np.integer | np.floating) and not isinstance(value, bool)
    return is_real and -LARGEST_NUMBER < value < LARGEST_NUMBER  # type: ignore[operator]
