"""Which frame an image's name stands for, in formats that label images by name."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from wamitrack.sequences import Sequence
from wamitrack.sequences.frame_names import natural_order


def frames_by_name(names: Iterable[str], sequence: Sequence | None) -> dict[str, int]:
    """Return the numbers of the names that are of this sequence; a file may label others too."""
    names = list(names)
    if sequence is None or sequence.file(sequence.numbers[0]) is None:
        ordered = natural_order(map(Path, names))
        places = {path: number for number, path in enumerate(ordered, 1)}
        return {name: _video_frame(name) or places[Path(name)] for name in names}
    # A tool may have written either kind of slash, and the frames may have been converted since.
    by_parts = {_parts(PureWindowsPath(name)): name for name in names}
    stems = Counter(parts[-1] for parts in by_parts)
    by_stem = {parts[-1]: name for parts, name in by_parts.items() if stems[parts[-1]] == 1}
    found, by_path = {}, {}
    for number in sequence.numbers:
        parts = _parts(PureWindowsPath((sequence.file(number) or Path()).absolute()))
        if name := next((by_parts[parts[at:]] for at in range(len(parts)) if parts[at:] in by_parts), None):
            by_path[name] = number
        elif parts[-1] in by_stem:
            found[by_stem[parts[-1]]] = number
    return by_path or found


def _parts(path: PureWindowsPath) -> tuple[str, ...]:
    return tuple(part.casefold() for part in (*path.parent.parts, path.stem))


def _video_frame(name: str) -> int | None:
    """CVAT names a video's first frame `frame_000000`, and so do our own exports."""
    match = re.fullmatch(r"frame_(\d{6,})", PureWindowsPath(name).stem)
    return int(match[1]) + 1 if match else None
