"""`wamitrack track`."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from wamitrack.cli.options import add_footage, add_model, add_vehicle_outputs, check_output, open_footage
from wamitrack.data.labels import PointTable, read_points
from wamitrack.data.results.tracks import Tracks, write_tracks
from wamitrack.data.results.writers import SUFFIXES
from wamitrack.data.sequences import Selection, Sequence
from wamitrack.data.sequences.areas import NamedArea
from wamitrack.errors import InputError
from wamitrack.io.progress import with_progress
from wamitrack.io.video_writer import WRITTEN_VIDEO_SUFFIXES
from wamitrack.limits import MOST_FRAMES
from wamitrack.report.overlay import filmed
from wamitrack.tracking.appearance import Appearance
from wamitrack.tracking.tracker import Tracker

EPILOG = """\
With --detections alone the camera is taken to be still; give INPUT too if it moved.

examples:
  wamitrack track flight/ --gsd 0.5 --fps 2 --out tracks.csv
  wamitrack track --detections found.csv --gsd 1 --fps 30 --out tracks.csv
"""


def run(parser: ArgumentParser, arguments: list[str]) -> None:
    parser.epilog = EPILOG
    add_footage(parser, optional=True)
    parser.add_argument(
        "--detections", type=Path, metavar="FILE", help="anyone's, in place of our detector's"
    )
    add_vehicle_outputs(parser, stationary="also write a row for each frame that a vehicle waits in")
    parser.add_argument(
        "--appearance",
        nargs="?",
        const="shipped",
        metavar="RUN",
        help="compare vehicles' looks with the Siamese model",
    )
    add_model(parser)
    options = parser.parse_args(arguments)

    if options.input is None and options.detections is None:
        parser.error("give footage, or --detections FILE")
    if options.input is None and (options.video or options.appearance):
        parser.error("--video and --appearance need the footage too")
    sequence = None if options.input is None else open_footage(options, options.gsd)
    check_output(options.out, SUFFIXES, sequence, options.detections)
    if options.video:
        check_output(options.video, WRITTEN_VIDEO_SUFFIXES, sequence)
    tracker, results, count = _from_footage(options, sequence) if sequence else _from_table(options)
    results = _summed_up(with_progress(results, "track", "frame", count))
    with closing(filmed(results, sequence, options.video) if sequence else results) as rows:
        write_tracks(rows, tracker.speed_unit, options.out, sequence, tracker.gsd)
    if missing := [name for name, value in (("--gsd", tracker.gsd), ("--fps", tracker.fps)) if not value]:
        print(f"give {' and '.join(missing)} for speeds in km/h, and for better tracks", file=sys.stderr)


def _from_footage(options: Namespace, sequence: Sequence) -> tuple[Tracker, Iterator[Tracks], int]:
    if options.detections is None:
        tracker = Tracker.load(
            options.model,
            options.device,
            stationary=options.stationary,
            threshold=options.threshold,
            passes=options.passes,
            appearance=options.appearance,
        ).for_sequence(sequence)
        if tracker.detector and tracker.detector.choice:
            print(tracker.detector.choice, file=sys.stderr)
        return tracker, tracker.track(sequence), len(sequence)
    table = _read(options, sequence)
    table.require_frames(sequence.all_numbers, options.detections)
    table = table[np.isin(table.frame, sequence.numbers)].inside(sequence.area_at)
    if (step := _step(table)) > sequence.numbers.step:
        raise InputError(
            f"{options.detections}: has every {step}th frame; give the --frames and --stride it was made with"
        )
    looks = Appearance(options.appearance) if options.appearance else None
    tracker = Tracker(stationary=options.stationary, appearance=looks).for_sequence(sequence, detect=False)
    return tracker, tracker.track(sequence, table), len(sequence)


def _from_table(options: Namespace) -> tuple[Tracker, Iterator[Tracks], int]:
    table, selection = _read(options, None), Selection.parse(options.frames, options.stride, options.area)
    if isinstance(selection.area, NamedArea):
        raise InputError(f"--area {selection.area}: a named area needs the footage too")
    held, table = len(table), table[selection.includes(table.frame)]
    table = table[selection.area.contains(table.xy)] if selection.area else table
    if held and not len(table):
        raise InputError(
            f"{options.detections}: has no detections in the frames and the area that were asked for"
        )
    numbers = (
        range(table.frame[0], table.frame[-1] + 1, _step(table) or options.stride) if len(table) else range(0)
    )
    if len(numbers) > MOST_FRAMES:
        raise InputError(f"{options.detections}: spans over {MOST_FRAMES:,} frames, which is the limit")
    tracker = Tracker(options.gsd, options.fps, stationary=options.stationary)
    return tracker, tracker.track_table(table, numbers), len(numbers)


def _read(options: Namespace, sequence: Sequence | None) -> PointTable:
    table = read_points(options.detections, sequence and sequence.whole())
    if options.threshold is None or table.score is None:
        return table
    if options.threshold > table.score.max():
        raise InputError(f"{options.detections}: has no score as high as --threshold {options.threshold:g}")
    return table[table.score >= options.threshold]


def _step(table: PointTable) -> int:
    """Return the stride that detections were made with, or 0 if they are too few to tell."""
    frames = np.unique(table.frame)
    return int(np.gcd.reduce(np.diff(frames))) if len(frames) > 3 else 0


def _summed_up(results: Iterator[Tracks]) -> Generator[Tracks, None, None]:
    vehicles = frames = 0
    for tracks in results:
        vehicles, frames = max(vehicles, tracks.ids.max(initial=0)), frames + 1
        yield tracks
    print(f"{vehicles} vehicles in {frames} frames", file=sys.stderr)
