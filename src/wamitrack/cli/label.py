"""`wamitrack label`."""

import sys
from argparse import ArgumentParser
from pathlib import Path

from wamitrack.cli.options import add_footage, add_gsd, add_model, check_empty, open_footage
from wamitrack.data.sequences import open_frames
from wamitrack.detection.model import DetectorModel
from wamitrack.io.atomic import atomic_folder
from wamitrack.training.adaptation.confirming import label_vehicles, with_parked_in_doubt
from wamitrack.training.adaptation.excerpts import check_outside, write_excerpts
from wamitrack.training.adaptation.registered import RegisteredExcerpt
from wamitrack.training.adaptation.writing import write_labels


def run(parser: ArgumentParser, arguments: list[str]) -> None:
    parser.epilog = (
        "It writes excerpts at the detector's scale, with the detections that their tracks confirm.\n"
        "They are for training beside other data; `wamitrack adapt` does it all for one flight.\n\n"
        "example:\n  wamitrack label flight/ --gsd 0.5 --out data/train/flight/"
    )
    add_footage(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    add_gsd(parser)
    add_model(parser)
    parser.add_argument("--stationary", action="store_true", help="label parked and waiting vehicles too")
    options = parser.parse_args(arguments)

    sequence, out = open_footage(options, options.gsd), options.out
    check_empty(out)
    check_outside(out, sequence)
    model, moving, standing, doubtful = DetectorModel.load(options.model, options.device), 0, 0, 0
    with atomic_folder(out) as folder:
        for path in write_excerpts(model, sequence, folder):
            excerpt = RegisteredExcerpt.of(open_frames(path), model)
            labels = label_vehicles(model, excerpt, options.stationary)
            if not options.stationary:
                labels = with_parked_in_doubt(labels, model, excerpt)
            write_labels(labels.confirmed, labels.doubtful, path, excerpt.sequence.resolution)
            moving += int(labels.confirmed.moving.sum())
            standing += int((~labels.confirmed.moving).sum())
            doubtful += len(labels.doubtful)
    also = f", {standing} of stationary ones" if options.stationary else ""
    print(
        f"{out}: {moving} model-labelled positions of moving vehicles{also}, and {doubtful} doubtful"
        f"{sequence.lost.summary()}",
        file=sys.stderr,
    )
