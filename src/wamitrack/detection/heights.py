"""The detector's scale under a camera whose height changes. After a climb, cars would shrink to nothing."""

import contextlib
from collections.abc import Generator
from dataclasses import replace

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.resolution import Resolution, Source
from wamitrack.data.results.ground import Ground
from wamitrack.data.sequences import Sequence
from wamitrack.detection.model import DetectorModel
from wamitrack.detection.scan import Scan
from wamitrack.detection.schedule import Schedule
from wamitrack.errors import InputError
from wamitrack.geometry.pixels import Window, translation
from wamitrack.io.journal import JobFolder, Journal, Record, Watch
from wamitrack.limits import MOST_FRAMES
from wamitrack.preprocessing.ground import Stabiliser, ground_scale
from wamitrack.preprocessing.ground.camera import spans
from wamitrack.preprocessing.shots import Shot, read_shot

# The detector takes a new scale once a change of height has put its own out by this factor.
MOST_SCALE_ERROR = 1.5
# However low the camera comes, frames keep this many pixels a side to be registered by.
LEAST_SIDE_PX = 48


def zooms(to_plane: Array, size: tuple[int, int]) -> Array:
    """Return how many units of the plane a pixel spans, at the middle of frames of this size."""
    return spans(to_plane @ translation(size[0] / 2, size[1] / 2))[0]


def scale_at(zoom: float, resolution: Resolution, model: DetectorModel, searched: Window) -> float:
    """Return what frames should be shrunk by, when a pixel spans `zoom` times the `gsd`."""
    if resolution.gsd_source is Source.ASSUMED:
        return 1.0
    return max(model.scale_for(resolution.gsd * zoom), least_scale(searched))


def differ(scale: float, other: float) -> bool:
    return max(scale / other, other / scale) > MOST_SCALE_ERROR


def with_scale_of_plane(ground: Ground, measured_at: int | None) -> Ground:
    """The plane's unit is that of the height held longest, and a scale may have been measured at another.

    That is the height of the frame it was `measured_at`, if the ground has it, and else the median.
    """
    resolution = ground.resolution
    if resolution.gsd_source is not Source.MEASURED or ground.at_reference_height.all():
        return ground
    assert ground.frame_size is not None
    to_plane = ground.to_plane
    if measured_at is not None and ground.frames[0] <= measured_at <= ground.frames[-1]:
        to_plane = to_plane[np.searchsorted(ground.frames, [measured_at])]
    zoom = float(np.median(zooms(to_plane, ground.frame_size)))
    return replace(ground, resolution=replace(resolution, gsd=resolution.gsd / zoom))


def measure_ground(scan: Scan, folder: JobFolder, watch: Watch) -> Ground:
    """Place a few frames a second.

    A stated scale is that of the scan's own frames, but a measured one may come from anywhere in the footage.
    """
    margin = 0 if scan.calibration.measured_at is None else MOST_FRAMES
    placed = scan.sequence.widened(margin, margin)
    numbers = placed.numbers[:: Schedule.of(scan.calibration.spacing).every]
    resolution = scan.calibration.resolution.strided(numbers.step)
    size = scan.sequence.first_readable(scan.sequence.size)
    stabiliser, journal = Stabiliser(resolution, size), Journal(folder, "heights")
    if journal.state:
        stabiliser.restore(journal.state)
    with (
        watch("measure heights", numbers, journal) as reached,
        contextlib.closing(_shots(replace(placed, numbers=numbers[journal.count :]), resolution)) as shots,
    ):
        for number, shot in shots:
            if shot:
                stabiliser.register(shot)
            journal.append(Record([number], np.empty((0, 0))))
            reached(number)
            journal.save_if_due(stabiliser.state)
    journal.complete(stabiliser.state)
    return with_scale_of_plane(stabiliser.finish(), scan.calibration.measured_at)


def _shots(sequence: Sequence, resolution: Resolution) -> Generator[tuple[int, Shot | None]]:
    def read(number: int) -> Shot | None:
        # A frame that is unfit is the scan's to report, if it was asked for.
        with contextlib.suppress(InputError):
            shot = read_shot(streamed, number, 1, luma=True)
            return shot.shrunk_to(ground_scale(resolution, shot.frame.size))
        return None

    if len(sequence):
        with sequence.streamed() as streamed:
            yield from streamed.read_ahead(read)


def least_scale(searched: Window) -> float:
    return min(LEAST_SIDE_PX / min(searched.width, searched.height), 1)
