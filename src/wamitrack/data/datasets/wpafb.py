"""WPAFB 2009 as it is downloaded: one flight, split at a frame, with a truth file for each level."""

import logging
import re
from pathlib import Path

from wamitrack.data.datasets.recording import Labels, Recording
from wamitrack.data.labels import wpafb
from wamitrack.data.labels.columns import Table
from wamitrack.data.sequences.wpafb import FIRST_TEST_FRAME, WpafbFrames, files_under, is_wpafb_frame
from wamitrack.errors import InputError

log = logging.getLogger(__name__)

LAYOUT = "WPAFB"


def find_wpafb(root: Path) -> list[Recording]:
    """Return a recording for each stretch of frames without a gap, on each side of the split."""
    files, recordings = files_under(root), []
    frames = WpafbFrames(list(filter(is_wpafb_frame, files)))
    truths = _truths([path for path in files if path.suffix.lower() == ".csv"], frames.level)
    for run in frames.runs():
        for split, numbers in (
            ("train", range(run.start, min(run.stop, FIRST_TEST_FRAME))),
            ("test", range(max(run.start, FIRST_TEST_FRAME), run.stop)),
        ):
            if len(numbers) > 1:
                span, path = f"{numbers[0]}:{numbers[-1]}", _truth_of(numbers, truths)
                labels = Labels(path, LAYOUT) if path else None
                recordings.append(Recording(f"WPAFB {span}", split, root, labels, span))
    return recordings


def _truths(tables: list[Path], level: int) -> dict[Path, range]:
    """Return the truth files of a level, each with the frames that it labels."""
    truths = {
        path: _labelled(table)
        for path in tables
        if wpafb.level_of(path) in (level, None) and (table := Table.with_header(path, wpafb.HEADER))
    }
    if not truths and (others := [path for path in tables if re.search(r"rset\d", path.name, re.IGNORECASE)]):
        log.warning("%s: is not of level r%d, as the frames are, so they have no labels", others[0], level)
    return truths


def _labelled(truth: Table) -> range:
    """Go by the range in a name such as `20091021_truth_rset1_frames0100-0611.csv`, or else by the rows."""
    if named := re.search(r"frames(\d+)-(\d+)", truth.path.name):
        return range(int(named[1]), int(named[2]) + 1)
    frames = truth.read("frame_number")["frame_number"]
    return range(int(frames.min()), int(frames.max()) + 1) if len(frames) else range(0)


def _truth_of(numbers: range, truths: dict[Path, range]) -> Path | None:
    # Each archive of the download has its own copy, so files go by their names.
    covering = {
        path.name: path
        for path, span in truths.items()
        if span.start < numbers.stop and numbers.start < span.stop
    }
    if len(covering) > 1:
        raise InputError(f"{' and '.join(map(str, covering.values()))}: both label the same frames; keep one")
    return next(iter(covering.values()), None)
