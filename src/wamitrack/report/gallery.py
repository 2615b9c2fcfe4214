"""The worst errors, each as a strip of the frames around it."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.labels import PointTable
from wamitrack.data.sequences import Sequence
from wamitrack.evaluation.metrics.tables import FALSE_ALARM, Ranking
from wamitrack.geometry.pixels import Window, transform, translation
from wamitrack.preprocessing.clips import frame_spacing
from wamitrack.preprocessing.frames import stretched
from wamitrack.report.frame_tiles import TiledFrame

# So many false alarms, and so many misses, can be looked through in a minute.
ERRORS_OF_EACH_KIND = 12
# The frames of a strip, in steps of the detector's clip from the error's own.
STEPS = (-2, -1, 0, 1, 2)
# Pixels a side for each of them, which is sharp at the width of the page's panel.
CELL_PX = 128


@dataclass(frozen=True)
class Error:
    kind: str
    index: int
    """The frame's place in the report."""
    xy: list[float]
    score: float | None
    file: str


def worst_errors(
    found: PointTable, wanted: PointTable, ranking: Ranking, numbers: range, reach: float
) -> list[Error]:
    """Return the surest false alarms and the vehicles that were least found; one from each place."""
    false = np.flatnonzero(ranking.verdict == FALSE_ALARM)
    missed = np.flatnonzero(np.isinf(ranking.found_at))
    kinds = {
        "false alarm": (found, false[np.argsort(-ranking.score[false], kind="stable")]),
        "miss": (wanted, np.random.default_rng(0).permutation(missed)),
    }
    errors: list[Error] = []
    for kind, (table, rows) in kinds.items():
        for _ in range(ERRORS_OF_EACH_KIND):
            if not len(rows):
                break
            row, rows = rows[0], rows[np.hypot(*(table.xy[rows] - table.xy[rows[0]]).T) > reach / 2]
            score = float(ranking.score[row]) if table is found else None
            errors.append(
                Error(
                    kind,
                    numbers.index(table.frame[row]),
                    table.xy[row].tolist(),
                    score,
                    f"errors/{len(errors)}.jpg",
                )
            )
    return errors


def write_strips(
    errors: list[Error], sequence: Sequence, frames: list[TiledFrame], reach: float, folder: Path
) -> None:
    """Each strip stays on its ground. Where the footage ends, its cells are black."""
    spacing, zoom = frame_spacing(sequence.selected_fps), CELL_PX / (2 * reach)
    strips = np.zeros((len(errors), len(STEPS), CELL_PX, CELL_PX, 3), np.float32)
    cells = [
        (error.index + step * spacing, n, slot)
        for n, error in enumerate(errors)
        for slot, step in enumerate(STEPS)
    ]
    for index, n, slot in sorted(cell for cell in cells if 0 <= cell[0] < len(frames)):
        error, frame = errors[n], frames[index]
        from_cell = (
            translation(*error.xy) @ np.diag([1 / zoom, 1 / zoom, 1]) @ translation(*[0.5 - CELL_PX / 2] * 2)
        )
        from_cell = np.linalg.inv(frame.to_ground) @ frames[error.index].to_ground @ from_cell
        x, y = (
            (transform(from_cell, np.full((1, 2), CELL_PX / 2))[0] - 2 * reach).clip(0).astype(int).tolist()
        )
        part = sequence.read(frame.number, Window(x, y, int(4 * reach), int(4 * reach)))
        if part.size:
            flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
            cell = cv2.warpPerspective(
                part.astype(np.float32), translation(-x, -y) @ from_cell, (CELL_PX,) * 2, flags=flags
            )
            strips[n, slot] = np.atleast_3d(cell)
    (folder / "errors").mkdir()
    for error, strip in zip(errors, strips, strict=True):
        picture: Array = stretched(np.hstack(list(strip)))
        picture[:, CELL_PX::CELL_PX] = 0
        np.asarray(cv2.imencode(".jpg", picture)[1]).tofile(folder / error.file)
