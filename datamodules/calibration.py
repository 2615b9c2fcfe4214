"""The scale and the frame spacing of training footage: the same that `detect` would work at."""

import json
import logging
from dataclasses import replace
from pathlib import Path

from wamitrack.data.labels import PointTable
from wamitrack.data.resolution import Resolution, Source
from wamitrack.data.sequences import Sequence
from wamitrack.detection.calibration.calibrator import Calibration, Calibrator
from wamitrack.detection.model import DetectorModel
from wamitrack.io.atomic import atomic_file

from .cache import cache_folder

log = logging.getLogger(__name__)


def calibrate(
    sequence: Sequence,
    truth: PointTable | None,
    working_gsd: float | None,
    cache: Path | None = None,
    detail_gsd: float | None = None,
) -> Calibration:
    """Take what the footage states; then the labels' size; then what the shipped detector sees of it.

    What is measured is cached, so that a resumed run reads its footage as it began to.
    """
    resolution = sequence.resolution
    if resolution.known_gsd and resolution.known_fps and resolution.fps_source is not Source.FOOTAGE:
        return Calibration.as_stated(resolution, working_gsd, detail_gsd)
    if truth is not None:
        resolution = resolution.or_else(truth.measured_resolution())
    scales = (working_gsd, detail_gsd) if detail_gsd else (working_gsd,)
    path = cache_folder(cache, "calibrations", sequence, resolution, *scales).with_suffix(".json")
    if not path.is_file():
        measured = _measure(sequence, resolution, working_gsd, detail_gsd)
        with atomic_file(path) as draft:
            draft.write_text(json.dumps(vars(measured), default=vars))
    stored = json.loads(path.read_bytes())
    return Calibration(Resolution.from_json(stored.pop("resolution")), **stored)


def _measure(
    sequence: Sequence, resolution: Resolution, working_gsd: float | None, detail_gsd: float | None
) -> Calibration:
    model = replace(DetectorModel.load(device="cpu"), working_gsd=working_gsd, detail_gsd=detail_gsd)
    found, _ = Calibrator(model, resolution).read(sequence)
    notes = [found.summary] if found.summary else []
    if resolution.gsd_source is Source.MEASURED:
        notes.insert(0, f"no --gsd, and the labels' boxes are cars at about {resolution.gsd:.2g} m a pixel")
    if notes:
        log.warning("%s: %s", sequence.path, "; ".join(notes).replace("--", "data."))
    return found
