"""What the names of a folder's images say: their order, which are frames, and which are missing."""

import glob
import itertools
import logging
import re
import shlex
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path

from wamitrack.errors import InputError

log = logging.getLogger(__name__)

# More files than this with one kind of name are frames too.
MOST_STRAYS = 2
_DECIMAL = re.compile(r"(?<![\d.])(\d+)\.\d+[^\d.]*$")
_LAST_NUMBER = re.compile(r"(.*?)(\d+)(\D*)", re.DOTALL)
# Names such as 120059 and 120100 are times of day, whose numbers jump with no frame missing.
_TIME_LIKE = re.compile(r"[1-9]\d{5,}")


def natural_order(paths: Iterable[Path]) -> list[Path]:
    """In any letter case, put `2.png` before `10.png`, and `0.25.png` before `0.5.png`."""
    paths = list(paths)
    # `clip1.10.png` may be the tenth frame of a clip. Only times have several values before the point.
    wholes = {match[1] for path in paths if (match := _DECIMAL.search(path.stem))}
    number = r"(\d+(?:\.\d+)?)" if len(wholes) > 1 or wholes == {"0"} else r"(\d+)"

    def key(path: Path) -> list[Decimal | str]:
        return [
            Decimal(part) if n % 2 else part for n, part in enumerate(re.split(number, str(path).casefold()))
        ]

    return sorted(paths, key=key)


def quoted_glob(example: Path) -> str:
    """Return the pattern for a folder's files of this kind, as it is typed in a shell."""
    return shlex.quote(str(example.with_name(f"*{glob.escape(example.suffix)}")))


def frames_among(images: list[Path]) -> list[Path]:
    """Leave out a `preview.jpg` or a copy among frames named alike; refuse two files for one frame."""
    patterns = {path: re.sub(r"\d+", "#", path.stem.casefold()) for path in images}
    counts = Counter(patterns.values())
    usual, most = counts.most_common(1)[0]
    if "#" not in usual or most < 2:
        return images
    odd = {pattern for pattern, count in counts.items() if count <= min(MOST_STRAYS, most / 2)}
    if strays := [path.name for path in images if patterns[path] in odd]:
        log.warning(
            "%s: %s not named like the frames, and left out",
            images[0].parent,
            f"{', '.join(strays[:3])} {'is' if len(strays) == 1 else 'are'}",
        )
    seen: dict[tuple[int, ...], Path] = {}
    for path in natural_order(path for path in images if patterns[path] not in odd):
        other = seen.setdefault(tuple(map(int, re.findall(r"\d+", path.stem))), path)
        if other != path and patterns[path].count("#") and not _DECIMAL.search(path.stem):
            raise InputError(
                f"{path.parent}: {other.name} and {path.name} have the same number; remove one, or pick"
                " the frames with a quoted glob"
            )
    return [path for path in images if patterns[path] not in odd]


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
