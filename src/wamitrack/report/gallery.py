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
from wamitrack.report.frame_tiles import save_picture
from wamitrack.report.shown_frames import ShownFrame

# So many false alarms, and so many misses, can be looked through in a minute.
ERRORS_OF_EACH_KIND = 12
# The frames of a strip, in steps of the detector's clip from the error's own.
STEPS = (-2, -1, 0, 1, 2)
# Pixels a side for each of them, which is sharp at the width of the page's panel.
CELL_PX = 128


@dataclass(frozen=True)
class DetectionMistake:
    kind: str
    index: int
    """The frame's place in the report."""
    xy: list[float]
    score: float | None
    file: str


def worst_errors(
    found: PointTable, wanted: PointTable, ranking: Ranking, numbers: range, reach: float
) -> list[DetectionMistake]:
    """Return the surest false alarms and the vehicles that were least found; one from each place."""
    false = np.flatnonzero(ranking.verdict == FALSE_ALARM)
    missed = np.flatnonzero(np.isinf(ranking.found_at))
    kinds = {
        "false alarm": (found, false[np.argsort(-ranking.score[false], kind="stable")]),
        "miss": (wanted, np.random.default_rng(0).permutation(missed)),
    }
    errors: list[DetectionMistake] = []
    for kind, (table, rows) in kinds.items():
        for _ in range(ERRORS_OF_EACH_KIND):
            if not len(rows):
                break
            row = rows[0]
            rows = rows[np.hypot(*(table.xy[rows] - table.xy[rows[0]]).T) > reach / 2]
            score = float(ranking.score[row]) if table is found else None
            errors.append(
                DetectionMistake(
                    kind,
                    numbers.index(table.frame[row]),
                    table.xy[row].tolist(),
                    score,
                    f"errors/{len(errors)}.jpg",
                )
            )
    return errors


def write_strips(
    errors: list[DetectionMistake], sequence: Sequence, frames: list[ShownFrame], reach: float, folder: Path
) -> None:
    """Each strip stays on its ground. Cells are black where the footage ends, is cut or is unreadable."""
    spacing = frame_spacing(sequence.selected_fps)
    strips = np.zeros((len(errors), len(STEPS), CELL_PX, CELL_PX, 3), np.float32)
    cells = [
        (error.index + step * spacing, n, slot)
        for n, error in enumerate(errors)
        for slot, step in enumerate(STEPS)
    ]
    # In order of their frames, since a video is slow to read backwards.
    for index, n, slot in sorted(cell for cell in cells if 0 <= cell[0] < len(frames)):
        frame, own = frames[index], frames[errors[n].index]
        if frame.tiles.levels and frame.pose.segment == own.pose.segment:
            to_frame = np.linalg.inv(frame.pose.to_plane) @ own.pose.to_plane @ translation(*errors[n].xy)
            strips[n, slot] = _cell(sequence, frame.tiles.number, to_frame, reach)
    (folder / "errors").mkdir()
    for error, strip in zip(errors, strips, strict=True):
        picture: Array = stretched(np.hstack(list(strip)))
        picture[:, CELL_PX::CELL_PX] = 0
        save_picture(picture, folder / error.file)


def _cell(sequence: Sequence, number: int, to_frame: Array, reach: float) -> Array:
    """Return what a frame shows around the place that `to_frame` takes (0, 0) to."""
    step = 2 * reach / CELL_PX
    from_cell = to_frame @ np.diag([step, step, 1]) @ translation(0.5 - CELL_PX / 2, 0.5 - CELL_PX / 2)
    left, top = (transform(to_frame, np.zeros((1, 2)))[0] - 2 * reach).clip(0).astype(int).tolist()
    window = Window(left, top, int(4 * reach), int(4 * reach))
    part = sequence.attempt(lambda number: sequence.read(number, window), number)
    if part is None or not part.size:
        return np.zeros(1)
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    to_part = translation(-left, -top) @ from_cell
    return np.atleast_3d(cv2.warpPerspective(part.astype(np.float32), to_part, (CELL_PX,) * 2, flags=flags))
