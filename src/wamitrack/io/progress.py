"""Progress on standard error, with a rate and a time left."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from tqdm import tqdm

T = TypeVar("T")

# A log file gets a line now and then, in place of ten a second.
LOG_INTERVAL_SECONDS = 30


def progress_bar(label: str, unit: str, total: int, done: int = 0, delay: float = 1) -> "tqdm[Any]":
    """Return a bar that stays hidden if the work is over within `delay` seconds."""
    interval = 0.2 if sys.stderr.isatty() else LOG_INTERVAL_SECONDS
    return tqdm(
        desc=label,
        unit=unit,
        total=total,
        initial=done,
        mininterval=interval,
        maxinterval=2 * interval,
        delay=delay,
    )


def with_progress(items: Iterable[T], label: str, unit: str, total: int) -> Iterator[T]:
    with progress_bar(label, unit, total) as bar:
        for item in items:
            yield item
            bar.update()
