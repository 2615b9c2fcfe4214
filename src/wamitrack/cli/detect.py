"""`wamitrack detect`."""

import sys
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import closing

from wamitrack.cli.options import add_footage, add_model, add_vehicle_outputs, check_output, open_footage
from wamitrack.data.results.detections import Detections, write_detections
from wamitrack.data.results.writers import SUFFIXES
from wamitrack.data.sequences import Sequence
from wamitrack.detection.detector import Detector
from wamitrack.errors import InputError
from wamitrack.io.progress import progress_bar
from wamitrack.io.video_writer import WRITTEN_VIDEO_SUFFIXES
from wamitrack.report.overlay import filmed


def run(parser: ArgumentParser, arguments: list[str]) -> None:
    parser.epilog = "example:\n  wamitrack detect flight/ --gsd 0.5 --out found.csv"
    add_footage(parser)
    add_vehicle_outputs(parser, stationary="report parked and waiting vehicles too")
    add_model(parser)
    options = parser.parse_args(arguments)

    sequence = open_footage(options, options.gsd)
    check_output(options.out, SUFFIXES, sequence)
    if options.video:
        check_output(options.video, WRITTEN_VIDEO_SUFFIXES, sequence)
    detector = Detector.load(
        options.model,
        options.device,
        stationary=options.stationary,
        threshold=options.threshold,
        passes=options.passes,
    ).for_sequence(sequence)
    if detector.choice:
        print(detector.choice, file=sys.stderr)
    results = filmed(_watched(detector.detect(sequence), sequence), sequence, options.video)
    with closing(results):
        write_detections(results, options.out, sequence)


def _watched(results: Iterator[Detections], sequence: Sequence) -> Iterator[Detections]:
    """Pass results on with a progress bar; then sum them up, or fail if nothing could be compared."""
    vehicles = skipped = 0
    with progress_bar("detect", "frame", len(sequence)) as bar:
        for found in results:
            vehicles, skipped = vehicles + len(found), skipped + (not found.registered)
            bar.update()
            yield found
    if skipped == len(sequence.widened(1, 1)):  # a part of a flight may be all cloud
        raise InputError(
            f"{sequence.path}: no two frames can be registered; they must overlap and show some texture"
        )
    left_out = f"; {skipped} could not be registered and have none" if skipped else ""
    print(f"{vehicles} detections in {len(sequence)} frames{left_out}", file=sys.stderr)
