"""Refusing results and labels that are of other footage, as far as their size shows it."""

from pathlib import Path

import numpy as np

from wamitrack.data.labels import PointTable
from wamitrack.data.results.ground import Ground
from wamitrack.data.sequences import Sequence
from wamitrack.errors import InputError, UnreadableFrameError

# A vehicle's centre may lie past the edge by half its box, and by this share of the frame.
EDGE_SHARE = 0.02
# Trackers carry a few vehicles on out of the frame, so this share of the rows may lie further out.
MOST_OUTSIDE_SHARE = 0.02
# So many frames' sizes are looked up, since each may open a file.
MOST_CHECKED_FRAMES = 50


def check_frame_size(ground: Ground | None, sequence: Sequence, path: Path) -> None:
    """A ground file states the size of its first frame, so smaller footage is refused as well."""
    if ground is None or ground.frame_size is None:
        return
    first = sequence.numbers[0] if ground.is_still else int(ground.frames[0])
    size = _size(sequence, first) if first in sequence.all_numbers else None
    if size and size != ground.frame_size:
        raise _other_footage(path, "is of frames of {} x {} px".format(*ground.frame_size), sequence, size)


def check_rows(table: PointTable, sequence: Sequence, path: Path) -> None:
    """Rows that were filled in, or whose target is lost, may be anywhere."""
    seen = np.isin(table.frame, sequence.numbers)
    for name in table.extras.keys() & {"filled", "lost"}:
        seen &= ~(table.extras[name] > 0)
    table = table[seen]
    numbers = np.unique(table.frame)
    checked, outside, example = 0, 0, None
    for number in numbers[:: len(numbers) // MOST_CHECKED_FRAMES + 1].tolist():
        if size := _size(sequence, number):
            rows, middle = table.in_frame(number), np.array(size) / 2
            reach = middle * (1 + 2 * EDGE_SHARE) + np.nan_to_num(rows.extent) / 2
            beyond = rows.xy[(np.abs(rows.xy - middle) > reach).any(axis=1)]
            checked, outside = checked + len(rows), outside + len(beyond)
            example = (number, *beyond[0], size) if len(beyond) else example
    if example and outside > MOST_OUTSIDE_SHARE * checked:
        number, x, y, size = example
        fault = f"has vehicles outside the frames, as at {x:.0f},{y:.0f} in frame {number}"
        raise _other_footage(path, fault, sequence, size)


def _size(sequence: Sequence, number: int) -> tuple[int, int] | None:
    try:
        return sequence.size(number)
    except UnreadableFrameError:
        return None  # it is named when its tiles are due


def _other_footage(path: Path, fault: str, sequence: Sequence, size: tuple[int, int]) -> InputError:
    return InputError(
        f"{path}: {fault}, but {sequence.path} is {size[0]} x {size[1]} px; give the footage that it is of"
    )
