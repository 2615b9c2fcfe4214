"""The parts of a user's footage that are learned from, at the detector's own scale and spacing."""

import json
import math
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.detection.detector import Detector
from wamitrack.geometry import Window, transform
from wamitrack.sequences import Sequence
from wamitrack.sequences.facts import FACTS_FILE
from wamitrack.shots import Shot
from wamitrack.vehicles import ASSUMED_FPS, ASSUMED_GSD

# So much is labelled in about a minute on two cores, and is more than a short training gets through.
MOST_PIXELS, MOST_FRAMES, LARGEST_SIDE_PX = 48_000_000, 160, 1024
# Longer footage gives several excerpts of this many frames, spread over it.
EXCERPT_FRAMES = 40
WINDOW_STEP_PX = 128


def write_excerpts(detector: Detector, sequence: Sequence, folder: Path) -> list[Path]:
    """Write sequence folders to be labelled, and return them. Of large frames they show the busiest part."""
    session = detector.for_sequence(sequence)
    assert session.calibration is not None
    spacing, rate_is_known = session.spacing, session.fps and not session.calibration.fps_is_false
    gsd = session.calibration.apparent_gsd or session.gsd
    facts = {
        "gsd": gsd / session.scale if gsd else detector.working_gsd or ASSUMED_GSD,
        "fps": session.fps / spacing if session.fps and rate_is_known else ASSUMED_FPS,
    }
    sides = (min(side * session.scale, LARGEST_SIDE_PX) for side in sequence.size(sequence.numbers[0]))
    affordable = min(int(MOST_PIXELS / math.prod(sides)), MOST_FRAMES)
    written = []
    for count, numbers in enumerate(_spread(sequence.numbers[::spacing], affordable), 1):
        out, window = folder / f"{sequence.path.resolve().stem}-model-labelled-{count}", None
        (out / "frames").mkdir(parents=True)
        (out / FACTS_FILE).write_text(json.dumps(facts) + "\n")
        for index, shot in enumerate(session.read(replace(sequence, numbers=numbers)), 1):
            window = window or _busiest(session, sequence, shot)
            suffix = ".tif" if shot.frame.pixels.dtype == np.float32 else ".png"
            cv2.imencode(suffix, window.cut(shot.frame.pixels))[1].tofile(out / f"frames/{index:04d}{suffix}")
        written.append(out)
    return written


def _spread(numbers: range, affordable: int) -> list[range]:
    if len(numbers) <= affordable:
        return [numbers]
    parts = max(affordable // EXCERPT_FRAMES, 1)
    length = affordable // parts
    starts = (np.arange(parts) + 0.5) / parts * (len(numbers) - length)
    return [numbers[start : start + length] for start in starts.astype(int).tolist()]


def _busiest(session: Detector, sequence: Sequence, shot: Shot) -> Window:
    """Return the window of a working frame that holds the most detections."""
    size = np.array(shot.frame.size)
    if size.max() <= LARGEST_SIDE_PX:
        return Window(0, 0, LARGEST_SIDE_PX, LARGEST_SIDE_PX)
    alone = replace(sequence, numbers=range(shot.number, shot.number + 1, sequence.numbers.step))
    xy = transform(np.linalg.inv(shot.to_own), next(session.detect(alone)).xy)
    counts: Array = np.zeros(size[::-1] // WINDOW_STEP_PX + 1, np.float32)
    np.add.at(counts, tuple((xy[:, ::-1] // WINDOW_STEP_PX).clip(0).astype(int).T), 1)
    cells = LARGEST_SIDE_PX // WINDOW_STEP_PX
    totals = cv2.blur(counts, (cells, cells), anchor=(0, 0), borderType=cv2.BORDER_CONSTANT)
    corner = np.minimum(np.array(cv2.minMaxLoc(totals)[3]) * WINDOW_STEP_PX, size - LARGEST_SIDE_PX)
    left, top = corner.clip(0).tolist()
    return Window(left, top, LARGEST_SIDE_PX, LARGEST_SIDE_PX)
