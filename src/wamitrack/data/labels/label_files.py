"""Opening a label file, within the limits."""

import functools
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from wamitrack.errors import InputError
from wamitrack.limits import LARGEST_JSON_BYTES, LARGEST_LABEL_BYTES, MOST_LABEL_ROWS


@contextmanager
def open_labels(path: Path, largest_bytes: int = LARGEST_LABEL_BYTES) -> Iterator[TextIO]:
    try:
        if path.stat().st_size > largest_bytes:
            raise InputError(f"{path}: is over the limit of {largest_bytes / 2**30:g} GiB for such a file")
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            yield file
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error


def check_row_count(path: Path, count: int) -> None:
    if count > MOST_LABEL_ROWS:
        raise InputError(f"{path}: has over {MOST_LABEL_ROWS:,} rows, which is the limit")


def load_json(path: Path) -> Any:
    with open_labels(path, LARGEST_JSON_BYTES):
        return _parse(path.resolve(), path.stat().st_mtime_ns, path.stat().st_size)


@functools.lru_cache(1)  # one file may label all the sequences of a data set
def _parse(path: Path, *version: int) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not whole JSON ({error})") from None
