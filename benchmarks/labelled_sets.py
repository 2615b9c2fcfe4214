"""The real sequences that the detector's benchmarks score, and their options."""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wamitrack import open_sequence
from wamitrack.data.labels import PointTable, read_truth
from wamitrack.data.sequences import Sequence
from wamitrack.data.sequences.sequence import TRUTH_FILE

# Slower footage is scored whole, whatever the stride.
LEAST_VIDEO_FPS = 10
# Each one's place in the data folder, metres per pixel, frames a second, and radius in pixels.
VAL = (
    ("detect/val/wpafb_north", 1.0, 1.25, 5),
    ("detect/val/kit_street", 0.4, 2, 10),
    ("drone/val/junction", 0.06, 30, 40),
    ("drone/val/night", 0.2, 30, 15),
)
TRAIN = (("detect/train/kit_crossroad", 0.4, 2, 10), ("drone/train/crossing", 0.06, 30, 40))


@dataclass(frozen=True)
class LabelledSet:
    folder: Path
    gsd: float
    fps: float
    radius: float
    stride: int

    def open(self, gsd_factor: float = 1) -> Sequence:
        return open_sequence(self.folder, self.gsd * gsd_factor, self.fps, stride=self.stride)

    def truth(self) -> PointTable:
        truth = read_truth(self.folder / TRUTH_FILE)
        return truth[np.isin(truth.frame, self.open().numbers)]


def add_sets(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, help="the folder with detect/ and drone/")
    parser.add_argument("--model", default="shipped")
    parser.add_argument("--sets", nargs="*", help="by name, the training sets too (default: the val sets)")
    parser.add_argument(
        "--stride",
        type=int,
        default=1,
        metavar="N",
        help="score every Nth frame of the videos; with a divisor of 12, their clips stay the same",
    )


def chosen_sets(options: argparse.Namespace) -> list[LabelledSet]:
    by_name = {Path(row[0]).name: row for row in VAL + TRAIN}
    rows = VAL if options.sets is None else [by_name[name] for name in options.sets]
    return [
        LabelledSet(options.data / place, gsd, fps, radius, options.stride if fps >= LEAST_VIDEO_FPS else 1)
        for place, gsd, fps, radius in rows
    ]
