"""`Detector.detect` on each device, after start-up: frames read from disk, registered and searched."""

import argparse
import math
import time
from pathlib import Path

from wamitrack import Detector, open_sequence
from wamitrack.data.labels import read_points
from wamitrack.data.results.detections import as_table
from wamitrack.data.sequences.sequence import TRUTH_FILE
from wamitrack.evaluation.metrics.tables import Rules, score_detections


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequence", type=Path, help="a sequence folder at 1 m, with truth.csv")
    parser.add_argument("devices", nargs="+", help="name one twice to see it warm")
    options = parser.parse_args()

    sequence, truth = open_sequence(options.sequence, gsd=1), read_points(options.sequence / TRUTH_FILE)
    megapixels = len(sequence) * math.prod(sequence.size(sequence.numbers[0])) / 1e6
    for device in options.devices:
        detector, began = Detector.load(device=device), time.perf_counter()
        found = as_table(detector.detect(sequence))
        seconds, f1 = time.perf_counter() - began, score_detections(found, truth, Rules(5)).f1
        print(
            f"{device:5} {seconds:6.2f} s  {megapixels / seconds:5.0f} megapixels a second  F1 {f1:.4f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
