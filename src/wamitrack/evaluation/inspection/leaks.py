"""Footage that is in two splits, which would flatter every figure."""

import zlib
from collections import Counter
from pathlib import Path

from wamitrack.evaluation.inspection.survey import Survey

# One block of a disk: enough to tell two pictures apart.
SAMPLE_BYTES = 4096


def find_leaks(surveys: list[Survey]) -> list[str]:
    """Files are compared by their size and their middle. One shared frame may be a blank one."""
    surveys = [each for each in surveys if each.split]
    if len({each.split for each in surveys}) < 2:
        return []
    owners: dict[tuple[int, int], dict[str | None, int]] = {}
    shared = Counter[tuple[int, int]]()
    for number, each in enumerate(surveys):
        for mark in set(map(_mark, each.files)):
            by_split = owners.setdefault(mark, {})
            shared.update((other, number) for split, other in by_split.items() if split != each.split)
            by_split.setdefault(each.split, number)
    leaks = []
    for (first, second), count in shared.items():
        if count >= min(len(surveys[second].files), 2):
            a, b = surveys[first], surveys[second]
            leaks.append(f"{a.name} ({a.split}) and {b.name} ({b.split}) share {count} of their files")
    return leaks


def _mark(path: Path) -> tuple[int, int]:
    size = path.stat().st_size
    with path.open("rb") as file:
        file.seek(size // 2)
        return size, zlib.crc32(file.read(SAMPLE_BYTES))
