"""Searching again, each at its own scale, the stretches that were flown at quite another height."""

import contextlib
import itertools
import logging
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from wamitrack.data.results.detections import Detections
from wamitrack.data.results.ground import Ground
from wamitrack.detection.heights import differ, least_scale, measure_ground, scale_at, zooms
from wamitrack.detection.scan import Scan
from wamitrack.geometry.pixels import Window
from wamitrack.io.journal import JobFolder, Journal, OnProgress, Watch, ignore_progress

log = logging.getLogger(__name__)


def recorded(scan: Scan, ground: Ground, folder: JobFolder, watch: Watch) -> list[Journal]:
    """Search again the stretches that were flown at quite another height. Return their `Detections`."""
    journals = []
    for part in _parts(scan, ground):
        numbers = part.sequence.numbers
        journals.append(journal := Journal(folder, f"detections-from-{numbers[0]}"))
        with watch(f"detect {numbers[0]}:{numbers[-1]} at their own height", numbers, journal) as reached:
            part.record(journal, reached)
    return journals


def streamed(scan: Scan) -> Iterator[Detections]:
    """As `recorded`, for a scan whose results up to its change of height have been given out."""

    def unwatched(*_: object) -> contextlib.AbstractContextManager[OnProgress]:
        return contextlib.nullcontext(ignore_progress)

    with tempfile.TemporaryDirectory() as scratch, JobFolder(Path(scratch), {}) as folder:
        parts = _parts(scan, measure_ground(scan, folder, unwatched))
    for part in parts:
        numbers = part.sequence.numbers
        if given := [number for number in numbers if number < scan.steady_until]:
            log.warning(
                "%s: frames %d to %d were flown at another height, and were returned before that was known;"
                " `wamitrack detect` searches them again",
                *(scan.sequence.path, given[0], given[-1]),
            )
        if rest := numbers[len(given) :]:
            yield from part.part(rest[0], rest[-1], part.calibration.scale)


def merged(first_pass: Iterable[Detections], rescanned: Iterable[Detections]) -> Iterator[Detections]:
    """Yield each frame's detections from its rescan, if it had one that could be registered."""
    again = iter(rescanned)
    better = next(again, None)
    for found in first_pass:
        while better is not None and better.frame < found.frame:
            better = next(again, None)
        yield better if better is not None and better.frame == found.frame and better.registered else found


def _parts(scan: Scan, ground: Ground) -> list[Scan]:
    """Return a scan, at the right scale, of each stretch that was flown far above or below the rest."""
    assert ground.frame_size is not None
    searched = scan.sequence.area_at(scan.sequence.numbers[0]) or Window(0, 0, *ground.frame_size)
    scales = [
        scale_at(zoom, ground.resolution, scan.model, searched)
        for zoom in zooms(ground.to_plane, ground.frame_size).tolist()
    ]
    starts = [0]
    for index, scale in enumerate(scales):
        if differ(scale, scales[starts[-1]]):
            starts.append(index)
    used, scans = max(scan.calibration.scale, least_scale(searched)), []
    # The ground may be of more frames than the scan, and of only some of its own.
    numbers = scan.sequence.numbers
    places = [0, *np.searchsorted(numbers, ground.frames[starts[1:]]), len(numbers)]
    for stretch, (start, stop) in zip(np.split(scales, starts[1:]), itertools.pairwise(places), strict=True):
        if start < stop and differ(scale := float(np.median(stretch)), used):
            scans.append(scan.part(numbers[start], numbers[stop - 1], scale))
    return scans
