"""Real footage with neither its scale nor its rate stated: what is measured, and what that costs."""

import argparse
import sys
import time
from dataclasses import replace
from pathlib import Path

from labelled_sets import LabelledSet, add_sets, chosen_sets

from wamitrack import Detector, open_sequence
from wamitrack.data.labels import PointTable
from wamitrack.data.resolution import Resolution
from wamitrack.data.results.detections import as_table
from wamitrack.data.sequences import Sequence
from wamitrack.detection.model import DetectorModel
from wamitrack.detection.stream import DetectionStream
from wamitrack.evaluation.metrics.tables import Rules, score_detections
from wamitrack.io.text_tables import format_table
from wamitrack.preprocessing.shots import read_shot

# Their places in the data folder, metres per pixel and frames a second. They have no labels of all vehicles.
UNLABELLED = (("satellite/val/jilin", 0.92, 10), ("follow/train/car10", 0.1, 10))
# The scale, the rate and the radius of the flight that opens on a black second.
BLACK_START = (0.5 / 3, 10, 15)


def moving_vehicles(detector: Detector, sequence: Sequence, stride: int) -> PointTable:
    """Every frame is read, so that any spacing can be kept, but only every `stride`-th is searched."""
    model, wanted = detector.model, range(sequence.numbers[0], sys.maxsize, stride)
    stream = DetectionStream(model, detector.spacing, False, wanted)
    shots = (read_shot(sequence, number, detector.scale, model.reads_detail) for number in sequence.numbers)
    return as_table([found for shot in shots for found in stream.add(shot)] + stream.flush())


def compare(model: DetectorModel, on: LabelledSet) -> dict[str, object]:
    sequence = open_sequence(on.folder, on.gsd, on.fps)
    stated, began = Detector(model).for_sequence(sequence), time.process_time()
    unaided = Detector(model).for_sequence(replace(sequence, resolution=Resolution()))
    assert unaided.calibration is not None
    row: dict[str, object] = {
        "sequence": on.folder.name,
        "gsd": on.gsd,
        "measured": unaided.calibration.apparent_gsd,
        "spacing": stated.spacing,
        "chosen": unaided.spacing,
        "CPU s": time.process_time() - began,
    }
    found = [moving_vehicles(detector, sequence, on.stride) for detector in (stated, unaided)]
    if on.radius:
        f1 = [score_detections(each, on.truth(), Rules(on.radius)).f1 for each in found]
        row |= {"F1 stated": f1[0], "F1 unstated": f1[1], "F1 lost": f1[0] - f1[1]}
    return row | {"detections kept": len(found[1]) / max(len(found[0]), 1)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_sets(parser)
    parser.add_argument("--black-start", type=Path, metavar="FLIGHT", help="as make_flight.py writes it")
    options = parser.parse_args()

    sets = chosen_sets(options)
    if options.sets is None:
        sets += chosen_sets(argparse.Namespace(**vars(options) | {"sets": ["crossing"]}))
        sets += [LabelledSet(options.data / place, *facts, 0, options.stride) for place, *facts in UNLABELLED]
    if options.black_start:
        sets.append(LabelledSet(options.black_start, *BLACK_START, options.stride))
    model = DetectorModel.load(options.model, "cpu")
    print(format_table([compare(model, on) for on in sets]))


if __name__ == "__main__":
    main()
