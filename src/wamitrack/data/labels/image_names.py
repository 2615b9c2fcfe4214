"""Which frame an image's name stands for, in formats that label images by name."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from wamitrack.data.sequences import Sequence
from wamitrack.data.sequences.frame_names import natural_order


def frames_by_name(names: Iterable[str], sequence: Sequence | None) -> dict[str, int]:
    """Return the numbers of the names that are of this sequence. Raises ValueError if none is."""
    names = list(names)
    if sequence is None or (first := sequence.file(sequence.numbers[0])) is None:
        return _without_files(names, sequence)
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
    # A name whose folder is there, beside this sequence's, is of another sequence.
    folders = {PureWindowsPath(name).parent.as_posix() for name in found} - {"."}
    if any((above / folder).is_dir() for folder in folders for above in first.absolute().parents[:3]):
        found = {}
    if not by_path and not found:
        raise ValueError(
            f"none of its images, such as {next(iter(names), '')}, is a frame of {sequence.path}"
        )
    return by_path or found


def _without_files(names: list[str], sequence: Sequence | None) -> dict[str, int]:
    places = {path: number for number, path in enumerate(natural_order(map(Path, names)), 1)}
    digits = [re.findall(r"\d+", PureWindowsPath(path).stem) for path in places]
    numbers = [int(found[-1]) for found in digits if found]
    counted = numbers in (list(range(len(places))), list(range(1, len(places) + 1)))
    if (len(places) == len(sequence)) if sequence else (counted or not numbers):
        return {name: places[Path(name)] for name in names}
    # CVAT names a video's first frame `frame_000000`.
    if sequence and all(re.fullmatch(r"frame_\d{6}", PureWindowsPath(path).stem) for path in places):
        return {name: numbers[places[Path(name)] - 1] + 1 for name in names}
    raise ValueError(
        f"its images, such as {names[0]}, cannot be told apart as frames without the frames' own files;"
        " keep it in their sequence's folder"
    )


def _parts(path: PureWindowsPath) -> tuple[str, ...]:
    return tuple(part.casefold() for part in (*path.parent.parts, path.stem))
