"""`track --control-points`, whose file may be corrected without repeating the first pass."""

import hashlib
from argparse import ArgumentParser
from pathlib import Path

import numpy as np

from wamitrack.data.control_points import HEADER, ControlPoints
from wamitrack.detection.heights import differ
from wamitrack.io.journal import JobFolder, Journal

# The journal of the points that a job's later passes were made with.
POINTS_JOURNAL = "control-points"


def add_control_points(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--control-points",
        type=Path,
        metavar="FILE",
        help=f"four or more rows of {','.join(HEADER)}, which give the scale, the tilt, north and GeoJSON",
    )


def go_on_with(points: ControlPoints, gsd: float | None, folder: JobFolder, first_pass: str) -> float | None:
    """Drop the progress that other points led to, and return the rough scale for the first pass.

    That is the one which it began with, unless these points' `gsd` is so different that it must start again.
    """
    folder.make()
    journal = Journal(folder, POINTS_JOURNAL)
    digest = hashlib.sha256(np.c_[points.frames, points.xy, points.lonlat].tobytes()).hexdigest()
    began_with = float(journal.state.get("gsd", 0)) or None
    if not journal.state or (gsd and began_with and differ(gsd, began_with)):
        folder.keep_only(POINTS_JOURNAL)
        began_with = gsd
    elif journal.state["digest"] != digest:
        folder.keep_only(POINTS_JOURNAL, first_pass)
    journal.complete(lambda: {"digest": np.array(digest), "gsd": np.array(began_with or 0)})
    return began_with
