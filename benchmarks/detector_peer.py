"""The F1 of median background subtraction on moving vehicles, at the best settings for each sequence."""

import argparse
import itertools
import subprocess
import sys
import tempfile
from pathlib import Path

from labelled_sets import LabelledSet, add_sets, chosen_sets

from wamitrack.data.labels import read_points
from wamitrack.evaluation.metrics.tables import Rules, score_detections
from wamitrack.io.text_tables import format_table

# In grey levels, and in pixels.
THRESHOLDS = (10, 13, 16, 20, 26, 32)
LEAST_AREAS = (1, 8, 24, 48, 96)


def score(peer: str, on: LabelledSet, threshold: int, least_area: int) -> dict[str, object]:
    with tempfile.TemporaryDirectory() as scratch:
        out, settings = Path(scratch, "found.csv"), [f"--threshold={threshold}", f"--min-area={least_area}"]
        subprocess.check_call([sys.executable, peer, on.folder / "frames", out, *settings])
        f1 = score_detections(read_points(out), on.truth(), Rules(on.radius)).f1
    return {"sequence": on.folder.name, "threshold": threshold, "least area": least_area, "F1": f1}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_sets(parser)
    parser.add_argument("--peer", required=True, help="a Python script that takes FRAME_FOLDER OUT.csv")
    options = parser.parse_args()

    grid = list(itertools.product(THRESHOLDS, LEAST_AREAS))
    tried = ([score(options.peer, on, *settings) for settings in grid] for on in chosen_sets(options))
    print(format_table([max(rows, key=lambda row: row["F1"]) for rows in tried]))


if __name__ == "__main__":
    main()
