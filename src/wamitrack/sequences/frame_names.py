"""What the names of a folder's images say: their order, which are frames, and which are missing."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from wamitrack.errors import InputError

_LAST_NUMBER = re.compile(r"(.*?)(\d+)(\D*)", re.DOTALL)
# Names such as 120059 and 120100 are times of day, whose numbers jump with no frame missing.
_TIME_LIKE = re.compile(r"[1-9]\d{5,}")


def natural_order(paths: Iterable[Path]) -> list[Path]:
    """Sort so that `2.png` comes before `10.png`, whatever the letter case."""

    def key(path: Path) -> list[int | str]:
        return [
            int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d+)", str(path).casefold()))
        ]

    return sorted(paths, key=key)


def frames_among(images: list[Path]) -> list[Path]:
    """Leave out a `preview.jpg` among numbered frames, and refuse two files for one frame."""
    numbered = [path for path in images if re.search(r"\d", path.stem)]
    if len(numbered) < max(len(images) / 2, 2):
        return images
    seen: dict[tuple[int, ...], Path] = {}
    for path in natural_order(numbered):
        stem = re.sub(r"\s*\(\d+\)$", "", path.stem)  # a file manager's copy
        other = seen.setdefault(tuple(map(int, re.findall(r"\d+", stem))), path)
        if other != path:
            raise InputError(
                f"{path.parent}: {other.name} and {path.name} have the same number; remove one, or pick"
                " the frames with a quoted glob"
            )
    return numbered


def first_gap(frames: list[Path]) -> tuple[int, str] | None:
    """Return the position and the name of the first frame that evenly numbered ones lack."""
    parts = [match for path in frames if (match := _LAST_NUMBER.fullmatch(path.stem.casefold()))]
    if len(parts) < len(frames) or len({(part[1], part[3]) for part in parts}) != 1 or len(parts) < 3:
        return None
    steps = [int(later[2]) - int(earlier[2]) for earlier, later in itertools.pairwise(parts)]
    usual = min(steps)
    if _TIME_LIKE.fullmatch(parts[0][2]) or not usual or 2 * Counter(steps)[usual] < len(steps):
        return None
    for position, step in enumerate(steps):
        if step > usual and not step % usual:
            before, digits, after = parts[position].groups()
            number = str(int(digits) + usual).zfill(len(digits))
            return position + 1, f"{before}{number}{after}{frames[position].suffix}"
    return None
