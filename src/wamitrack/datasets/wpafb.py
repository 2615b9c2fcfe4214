"""WPAFB 2009 as it is downloaded: one flight, split at a frame, with a truth file for each level."""

import logging
import re
from pathlib import Path

from wamitrack.datasets.recording import Labels, Recording
from wamitrack.errors import InputError
from wamitrack.labels import wpafb
from wamitrack.labels.columns import Table
from wamitrack.sequences.wpafb import FIRST_TEST_FRAME, WpafbFrames, files_under

log = logging.getLogger(__name__)

LAYOUT = "WPAFB"


def find_wpafb(root: Path) -> list[Recording]:
    """Return a recording for each stretch of frames without a gap, on each side of the split."""
    frames, recordings = WpafbFrames(files_under(root)), []
    truths = [
        path
        for path in files_under(root, re.compile(r"[^.].*\.csv", re.IGNORECASE))
        if wpafb.level_of(path) in (frames.level, None) and Table.with_header(path, wpafb.HEADER)
    ]
    if not truths and (others := files_under(root, re.compile(r".*rset\d.*\.csv", re.IGNORECASE))):
        log.warning(
            "%s: is not of level r%d, as the frames are, so they have no labels", others[0], frames.level
        )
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


def _truth_of(numbers: range, truths: list[Path]) -> Path | None:
    """Go by the range in a name such as `20091021_truth_rset1_frames0100-0611.csv`, or else by the rows."""
    covering = {}
    for path in truths:
        table, named = Table.with_header(path, wpafb.HEADER), re.search(r"frames(\d+)-(\d+)", path.name)
        assert table is not None
        frames = list(map(int, named.groups())) if named else table.read("frame_number")["frame_number"]
        if len(frames) and min(frames) <= numbers[-1] and max(frames) >= numbers[0]:
            covering[path.name] = path  # each archive of the download has its own copy
    if len(covering) > 1:
        raise InputError(f"{' and '.join(map(str, covering.values()))}: both label the same frames; keep one")
    return next(iter(covering.values()), None)
