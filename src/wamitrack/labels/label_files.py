"""Opening a label file, within the limits."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from wamitrack.errors import InputError
from wamitrack.limits import LARGEST_LABEL_BYTES, MOST_LABEL_ROWS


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
