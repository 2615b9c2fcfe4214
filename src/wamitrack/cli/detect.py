"""`wamitrack detect`."""

import sys
from argparse import ArgumentParser
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain

from wamitrack.cli.long_jobs import check_outputs, frame_progress, long_job, model_files
from wamitrack.cli.options import add_footage, add_model, add_vehicle_outputs, open_footage
from wamitrack.data.results.detections import Detections, write_detections
from wamitrack.data.sequences import Sequence
from wamitrack.detection.detector import Detector
from wamitrack.detection.scan import Scan
from wamitrack.errors import InputError
from wamitrack.io.journal import JobFolder, Journal
from wamitrack.report.overlay import film_vehicles


def run(parser: ArgumentParser, arguments: list[str]) -> None:
    parser.epilog = "example:\n  wamitrack detect flight/ --gsd 0.5 --out found.csv"
    add_footage(parser)
    add_vehicle_outputs(parser, stationary="report parked and waiting vehicles too")
    add_model(parser)
    options = parser.parse_args(arguments)

    sequence = open_footage(options, options.gsd)
    check_outputs(options, sequence)
    detector = Detector.load(
        options.model,
        options.device,
        stationary=options.stationary,
        threshold=options.threshold,
        passes=options.passes,
    ).for_sequence(sequence)
    if detector.choice:
        print(detector.choice, file=sys.stderr)
    with long_job("detect", options, sequence, model=model_files(options.model, "detector")) as folder:
        results = _search(detector.scan(sequence), folder)
        summary = sum_up(results(), sequence)
        sequence = replace(sequence, resolution=detector.resolution)
        write_detections(results(), options.out, sequence.resolution, sequence)
        if options.video:
            film_vehicles(results(), sequence, options.video, folder)
    print(summary, file=sys.stderr)


def _search(scan: Scan, folder: JobFolder) -> Callable[[], Iterator[Detections]]:
    """Return a function that reads the results back."""
    journal, numbers = Journal(folder, "detections"), scan.sequence.numbers
    with frame_progress("detect", numbers, journal) as reached:
        scan.record(journal, reached)
    if scan.steady_until not in numbers:
        return lambda: map(Detections.from_record, journal)
    from wamitrack.detection import heights, rescans  # slow, and a steady camera needs neither

    ground = heights.measure_ground(scan, folder, frame_progress)
    again = rescans.recorded(scan, ground, folder, frame_progress)
    return lambda: rescans.merged(*(map(Detections.from_record, each) for each in (journal, chain(*again))))


def sum_up(results: Iterable[Detections], sequence: Sequence) -> str:
    """Return a line on what was found, or fail if nothing could be compared."""
    vehicles = unregistered = skipped = 0
    for found in results:
        vehicles += len(found)
        unregistered += not found.registered
        skipped += not found.searched
    # A part of a flight may be all cloud, so only the whole of it is refused.
    if unregistered + skipped + len(sequence.lost) == len(sequence.widened(1, 1)):
        raise InputError(
            f"{sequence.path}: no two frames can be registered; they must overlap and show some texture"
        )
    left_out = f"; {unregistered} could not be registered and have none" if unregistered else ""
    return f"{vehicles} detections in {len(sequence)} frames{left_out}{sequence.lost.summary()}"
