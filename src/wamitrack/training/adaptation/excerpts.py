"""The parts of a user's footage that are learned from, at the finest scale that the detector reads."""

import json
import math
import shutil
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.results.detections import Detections
from wamitrack.data.sequences import Sequence
from wamitrack.data.sequences.facts import FACTS_FILE
from wamitrack.data.sequences.spreading import spread_ranges
from wamitrack.detection.detector import Detector
from wamitrack.detection.model import DetectorModel
from wamitrack.errors import InputError
from wamitrack.geometry.pixels import Window, transform
from wamitrack.preprocessing.frames import DETAIL_SCALE, SMALLEST_SIDE_PX
from wamitrack.preprocessing.shots import Shot, read_shot

# So many pixels are labelled in about a minute on two cores.
LABELLING_BUDGET_PX = 48_000_000
# So many frames are more than a short training gets through.
LABELLING_BUDGET_FRAMES = 160
# Of a larger frame, a square of this many pixels a side is kept.
LARGEST_SIDE_PX = 1024
# Longer footage gives several excerpts of this many frames, spread over it.
EXCERPT_FRAMES = 40
# The busiest square is sought in steps of this many pixels.
WINDOW_STEP_PX = 128


def write_excerpts(model: DetectorModel, sequence: Sequence, folder: Path) -> list[Path]:
    """Write sequence folders to be labelled, and return them. Of large frames they show the busiest part."""
    detector = Detector(model).for_sequence(sequence)
    resolution = detector.resolution
    scale = detector.scale / DETAIL_SCALE if shows_detail(model, detector.scale) else detector.scale
    spacing = detector.spacing
    facts = {"gsd": round(resolution.gsd / scale, 6), "fps": resolution.selected_fps / spacing}
    if len(sequence.numbers[::spacing]) < 2:
        raise InputError(f"{sequence.path}: is too short; at its rate, frames are compared {spacing} apart")
    name, written = _base(sequence).resolve().stem.lstrip("."), list[Path]()
    for numbers in spread_ranges(sequence.numbers[::spacing], _frame_budget(sequence, scale), EXCERPT_FRAMES):
        samples = _samples(detector, sequence, numbers)
        if not any(found.registered for found in samples):
            continue
        out = folder / f"{name}-model-labelled-{len(written) + 1}"
        traffic = np.vstack([found.xy for found in samples])
        if _write_frames(replace(sequence, numbers=numbers), scale, traffic, out / "frames") < 2:
            shutil.rmtree(out)
            continue
        (out / FACTS_FILE).write_text(json.dumps(facts) + "\n")
        written.append(out)
    if not written:
        raise InputError(
            f"{sequence.path}: its frames cannot be registered; they must overlap and show some texture"
        )
    return written


def shows_detail(model: DetectorModel, scale: float) -> bool:
    """Whether the model's detail branch gives the results on footage that is shrunk by `scale`."""
    return model.reads_detail and scale <= DETAIL_SCALE


def check_outside(out: Path, sequence: Sequence) -> None:
    """Refuse to write excerpts where the footage is, or where its glob would find them."""
    reaches_down = sequence.path.is_dir() or not sequence.path.parent.exists()
    if reaches_down and out.resolve().is_relative_to(_base(sequence).resolve()):
        raise InputError(f"{out}: is inside the footage's folder, which is never written to")


def _base(sequence: Sequence) -> Path:
    """Return the footage's own path; or of a glob, the folder that it starts from."""
    return next(path for path in (sequence.path, *sequence.path.parents) if path.exists())


def _frame_budget(sequence: Sequence, scale: float) -> int:
    """Return how many frames all the excerpts may hold."""
    if area := sequence.area_at(sequence.numbers[0]):
        size = area.width, area.height
    else:
        size = sequence.first_readable(sequence.size)
    pixels = math.prod(min(side * scale, LARGEST_SIDE_PX) for side in size)
    return min(int(LABELLING_BUDGET_PX / pixels), LABELLING_BUDGET_FRAMES)


def _samples(detector: Detector, sequence: Sequence, numbers: range) -> list[Detections]:
    """Return the detections of a few frames, since any one may be blank or damaged."""
    chosen = sorted({numbers[0], numbers[len(numbers) // 2], numbers[-1]})
    step = sequence.numbers.step
    return [
        found for n in chosen for found in detector.detect(replace(sequence, numbers=range(n, n + 1, step)))
    ]


def _write_frames(sequence: Sequence, scale: float, traffic: Array, folder: Path) -> int:
    """Write the readable frames, where they show the most of the traffic, and return how many there are."""
    folder.mkdir(parents=True)
    count, window = 0, None
    for _, shot in sequence.read_each(lambda number: read_shot(sequence, number, scale)):
        if shot is None:
            continue
        count += 1
        pixels, corner = _searched(sequence, shot)
        window = window or _busiest(traffic, corner, shot, pixels)
        suffix = ".tif" if pixels.dtype == np.float32 else ".png"
        cv2.imencode(suffix, window.cut(pixels))[1].tofile(folder / f"{count:04d}{suffix}")
    return count


def _searched(sequence: Sequence, shot: Shot) -> tuple[Array, Array]:
    """Return a shot's pixels without the surroundings of its area, and where in the shot they begin."""
    area, scale = shot.searched, shot.frame.scale
    corner = np.rint(np.subtract((area.left, area.top), shot.origin) * scale).astype(int)
    left, top = corner.tolist()
    pixels = Window(left, top, round(area.width * scale), round(area.height * scale)).cut(shot.frame.pixels)
    if min(pixels.shape) < SMALLEST_SIDE_PX:
        raise InputError(f"{sequence.path}: the area {area} is too small to learn from")
    return pixels, corner.clip(0)


def _busiest(found: Array, corner: Array, shot: Shot, pixels: Array) -> Window:
    """Return the window of the searched pixels that holds the most of some points of the whole frame."""
    size = np.array(pixels.shape[::-1])
    xy = (transform(np.linalg.inv(shot.to_own), found) - corner).clip(0, size - 1)
    counts: Array = np.zeros(size[::-1] // WINDOW_STEP_PX + 1, np.float32)
    np.add.at(counts, tuple((xy[:, ::-1] // WINDOW_STEP_PX).astype(int).T), 1)
    cells = LARGEST_SIDE_PX // WINDOW_STEP_PX
    totals = cv2.blur(counts, (cells, cells), anchor=(0, 0), borderType=cv2.BORDER_CONSTANT)
    best = np.minimum(np.array(cv2.minMaxLoc(totals)[3]) * WINDOW_STEP_PX, size - LARGEST_SIDE_PX)
    left, top = best.clip(0).tolist()
    return Window(left, top, LARGEST_SIDE_PX, LARGEST_SIDE_PX)
