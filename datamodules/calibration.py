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
from wamitrack.io.atomic import whole_file
from wamitrack.preprocessing.clips import frame_spacing
from wamitrack.preprocessing.frames import working_scale

from .cache import cache_folder

log = logging.getLogger(__name__)


def as_stated(resolution: Resolution, working_gsd: float | None) -> Calibration:
    """Return how footage is read if nothing is measured."""
    fps = resolution.selected_fps if resolution.known_fps else None
    return Calibration(resolution, working_scale(resolution.known_gsd, working_gsd), frame_spacing(fps))


def calibrate(
    sequence: Sequence, truth: PointTable | None, working_gsd: float | None, cache: Path | None = None
) -> Calibration:
    """Take what the footage states; then the labels' size; then what the shipped detector sees of it.

    What is measured is cached, so that a resumed run reads its footage as it began to.
    """
    resolution = sequence.resolution
    if resolution.known_gsd and resolution.known_fps and resolution.fps_source is not Source.FOOTAGE:
        return as_stated(resolution, working_gsd)
    if truth is not None:
        resolution = resolution.or_else(truth.measured_resolution())
    path = cache_folder(cache, "calibrations", sequence, resolution, working_gsd).with_suffix(".json")
    if not path.is_file():
        measured = _measure(sequence, resolution, working_gsd)
        with whole_file(path) as draft:
            draft.write_text(json.dumps(vars(measured), default=vars))
    stored = json.loads(path.read_bytes())
    values = stored.pop("resolution")
    sources = {name: Source(values[name]) for name in ("gsd_source", "fps_source")}
    return Calibration(Resolution(**values | sources), **stored)


def _measure(sequence: Sequence, resolution: Resolution, working_gsd: float | None) -> Calibration:
    # Labels show the vehicles' size even where the detector sees none, so it must not judge that again.
    by_labels = resolution.gsd_source is Source.MEASURED
    believed = replace(resolution, gsd_source=Source.USER) if by_labels else resolution
    model = replace(DetectorModel.load(device="cpu"), working_gsd=working_gsd)
    found, _ = Calibrator(model, believed).read(sequence.reopened())
    notes = [found.summary] if found.summary else []
    if by_labels:
        found = replace(found, resolution=replace(found.resolution, gsd_source=Source.MEASURED))
        notes.insert(0, f"no --gsd, and the labels' boxes are cars at about {resolution.gsd:.2g} m a pixel")
    if notes:
        log.warning("%s: %s", sequence.path, "; ".join(notes).replace("--", "data."))
    return found
