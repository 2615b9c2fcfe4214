"""`wamitrack track`."""

import sys
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

import numpy as np

from wamitrack.cli.control_points import add_control_points, go_on_with
from wamitrack.cli.detect import sum_up
from wamitrack.cli.long_jobs import check_outputs, frame_progress, long_job, model_files
from wamitrack.cli.options import add_footage, add_model, add_vehicle_outputs, open_footage
from wamitrack.cli.track_summary import TrackSummary, doubts_on_scale, left_out, tally, tilts_found
from wamitrack.data.control_points import ControlPoints
from wamitrack.data.labels import PointTable, read_points
from wamitrack.data.results.ground_file import read_ground
from wamitrack.data.results.paths import write_paths
from wamitrack.data.results.tracks import write_tracks
from wamitrack.data.sequences import Selection, Sequence
from wamitrack.data.sequences.areas import NamedArea
from wamitrack.detection.scan import Scan
from wamitrack.errors import InputError
from wamitrack.following.follower import Follower
from wamitrack.io.journal import JobFolder
from wamitrack.limits import MOST_FRAMES
from wamitrack.preprocessing.ground.georeferencing import with_rough_scale
from wamitrack.preprocessing.ground.map_checks import check_before_reading
from wamitrack.report.overlay import film_tracks
from wamitrack.tracking.passes import FIRST_PASS, Sightings
from wamitrack.tracking.settings import scaled_by_boxes
from wamitrack.tracking.still_views import guessed_frame_size
from wamitrack.tracking.tracker import Tracker

EPILOG = """\
With --detections alone the camera is taken to be still; give INPUT too if it moved.

examples:
  wamitrack track flight/ --gsd 0.5 --fps 2 --out tracks.csv
  wamitrack track --detections found.csv --gsd 1 --fps 30 --out tracks.csv
  wamitrack track drone.mp4 --control-points points.csv --out tracks.csv --paths paths.geojson
"""


def run(parser: ArgumentParser, arguments: list[str]) -> None:
    parser.epilog = EPILOG
    add_footage(parser, optional=True)
    parser.add_argument(
        "--detections", type=Path, metavar="FILE", help="anyone's, in place of our detector's"
    )
    add_vehicle_outputs(parser, stationary="also look for parked and waiting vehicles, and write their rows")
    parser.add_argument(
        "--paths",
        type=Path,
        metavar="FILE",
        help="also write a .geojson with a line for each vehicle that moves, for a GIS",
    )
    parser.add_argument(
        "--appearance",
        nargs="?",
        const="shipped",
        metavar="RUN",
        help="compare vehicles' looks with the Siamese model",
    )
    parser.add_argument(
        "--detect-every",
        type=int,
        metavar="N",
        help="search one frame in N; every frame still gets its rows (default: about five a second)",
    )
    add_control_points(parser)
    add_model(parser)
    options = parser.parse_args(arguments)

    if not options.input and options.detections is None:
        parser.error("give footage, or --detections FILE")
    if not options.input and (options.video or options.appearance or options.detect_every is not None):
        parser.error("--video, --appearance and --detect-every need the footage too")
    sequence = open_footage(options, options.gsd) if options.input else None
    check_outputs(options, sequence, options.detections, options.control_points)
    points = ControlPoints.read(options.control_points) if options.control_points else None
    if sequence:
        _track_footage(options, sequence, points)
    else:
        _track_table(options, points)


def _track_footage(options: Namespace, sequence: Sequence, points: ControlPoints | None) -> None:
    files = {"appearance": model_files(options.appearance, "tracker") if options.appearance else []}
    rough_gsd = table = None
    if points:
        rough_gsd = check_before_reading(points, sequence)
        files["control_points"] = []  # the job stays the same when they are corrected
    if options.detections:
        table, files["detections"] = _table_of(options, sequence), [options.detections]
        matcher = Follower.load(options.appearance).matcher if options.appearance else None
        tracker = Tracker(
            stationary=options.stationary, appearance=matcher, detect_every=options.detect_every
        )
    else:
        tracker = Tracker.load(
            options.model,
            options.device,
            stationary=options.stationary,
            threshold=options.threshold,
            passes=options.passes,
            appearance=options.appearance,
            detect_every=options.detect_every,
        )
        files["model"] = model_files(options.model, "detector")
    stationary = _shows_stationary(options, table)
    with long_job("track", options, sequence, **files) as folder:
        if points:
            rough_gsd = go_on_with(points, None if sequence.gsd else rough_gsd, folder, FIRST_PASS)
            sequence = with_rough_scale(sequence, rough_gsd)
        tracker = tracker.for_sequence(sequence, table)
        if tracker.detector and tracker.detector.choice:
            print(tracker.detector.choice, file=sys.stderr)
        source = tracker.scan(sequence) if table is None else tracker.table_scan(table, sequence)
        sequence = replace(sequence, resolution=tracker.resolution)
        sightings = Sightings.of_footage(sequence, source, points, folder, frame_progress)
        if isinstance(source, Scan):
            sum_up((frame.found for frame in sightings.frames()), sequence)
        _link_and_write(options, tracker, sightings, folder, stationary)


def _track_table(options: Namespace, points: ControlPoints | None) -> None:
    whole = _read(options, None)
    table, numbers = _selected(whole, options)
    tracker = Tracker(options.gsd, options.fps, stationary=options.stationary, stride=numbers.step)
    resolution = scaled_by_boxes(tracker.resolution, table)
    sightings = Sightings.of_table(table, guessed_frame_size(whole), numbers, resolution, points)
    files = {"detections": [options.detections], "control_points": [points.path] if points else []}
    stationary = _shows_stationary(options, whole)
    with long_job("track", options, None, **files) as folder:
        _link_and_write(options, tracker, sightings, folder, stationary)


def _shows_stationary(options: Namespace, given: PointTable | None) -> bool | None:
    """Say whether the tracks will have the vehicles that stand. Given detections may have left them out."""
    if given is None or not options.stationary:
        return bool(options.stationary)
    source = read_ground(options.detections, given.frame, given.xy) if given.has_tracks() else None
    return source.stationary if source else None


def _link_and_write(
    options: Namespace, tracker: Tracker, sightings: Sightings, folder: JobFolder, stationary: bool | None
) -> None:
    linked, sequence = sightings.link(tracker.settings, folder, frame_progress), sightings.sequence
    summary = TrackSummary(linked.ground)
    write_tracks(
        summary.counted(linked), options.out, replace(linked.ground, stationary=stationary), sequence
    )
    if options.paths:
        write_paths(linked, options.paths, linked.ground, sequence)
    if options.video and sequence:
        film_tracks(linked, linked.ground, sequence, options.video, folder)
    if linked.mapped:
        print(linked.mapped.report, file=sys.stderr)
    frames = f"{len(sightings.numbers)} frames{sequence.lost.summary() if sequence else ''}"
    remarks = (
        *summary.remarks(),
        *tilts_found(linked.tilts, linked.ground),
        *doubts_on_scale(linked.bodies, linked.ground),
    )
    print(f"{tally(linked.bodies.classes)} in {frames}", *remarks, sep="\n", file=sys.stderr)


def _table_of(options: Namespace, sequence: Sequence) -> PointTable:
    table = _read(options, sequence).within(sequence, options.detections, frames=options.frames)
    if (step := _step(table)) > sequence.numbers.step:
        raise InputError(
            f"{options.detections}: has every {step}th frame; give the --frames and --stride it was made with"
        )
    return table


def _selected(table: PointTable, options: Namespace) -> tuple[PointTable, range]:
    """Return the selected detections, and the numbers of the frames that they span."""
    selection = Selection.parse(options.frames, options.stride, options.area)
    if isinstance(selection.area, NamedArea):
        raise InputError(f"--area {selection.area}: a named area needs the footage too")
    if not len(table):
        return table, range(0)
    table = table[selection.includes(table.frame)]
    table = table[selection.area.contains(table.xy)] if selection.area else table
    if not len(table):
        raise InputError(
            f"{options.detections}: has no detections in the frames and the area that were asked for"
        )
    numbers = range(table.frame[0], table.frame[-1] + 1, _step(table) or options.stride)
    if len(numbers) > MOST_FRAMES:
        raise InputError(f"{options.detections}: spans over {MOST_FRAMES:,} frames, which is the limit")
    return table, numbers


def _read(options: Namespace, sequence: Sequence | None) -> PointTable:
    table = read_points(options.detections, sequence and sequence.whole())
    if table.left_out:
        print(f"{options.detections}: {left_out(table.left_out)}", file=sys.stderr)
    if options.threshold is None or table.score is None:
        return table
    if options.threshold > table.score.max():
        raise InputError(f"{options.detections}: has no score as high as --threshold {options.threshold:g}")
    return table[table.score >= options.threshold]


def _step(table: PointTable) -> int:
    """Return the stride that detections were made with, or 0 if they are too few to tell."""
    frames = np.unique(table.frame)
    return int(np.gcd.reduce(np.diff(frames))) if len(frames) > 3 else 0
