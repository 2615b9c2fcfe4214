"""F1 on labelled sequences, as it is and with the codebook's indices shuffled."""

import argparse
from dataclasses import replace
from pathlib import Path

import torch

from wamitrack import Detector, open_sequence
from wamitrack.data.labels import read_points
from wamitrack.data.results.detections import as_table
from wamitrack.data.sequences.sequence import TRUTH_FILE
from wamitrack.detection.cascade import HostTileReader
from wamitrack.evaluation.metrics.detections import DetectionCounts
from wamitrack.evaluation.metrics.tables import Rules, score_detections
from wamitrack.model_files.runners import TorchRunner
from wamitrack.model_files.weights import read_weights


def score(detector: Detector, folder: Path, gsd: float | None, radius: float) -> DetectionCounts:
    found = as_table(detector.detect(open_sequence(folder, gsd)))
    return score_detections(found, read_points(folder / TRUTH_FILE), Rules(radius, detector.stationary))


def with_shuffled_codes(model: str) -> Detector:
    """Each tile keeps the codes that it chose, but in the wrong places."""
    detector, network = Detector.load(model, "cpu"), read_weights(model, "keypoints").network()
    nearest = network.codebook.nearest

    def shuffled(latents: torch.Tensor) -> torch.Tensor:
        indices = nearest(latents)
        order = torch.randperm(indices[0, 0].numel(), generator=torch.Generator().manual_seed(0))
        return indices.flatten(2)[..., order].view(indices.shape)

    network.codebook.nearest = shuffled
    cascade = detector.model.cascade
    keypoints = replace(cascade.keypoints, read=HostTileReader(TorchRunner(network, "cpu")))
    return Detector(replace(detector.model, cascade=replace(cascade, keypoints=keypoints)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--on", nargs=3, action="append", required=True, metavar=("SEQUENCE", "GSD", "RADIUS")
    )
    parser.add_argument("--model", default="shipped")
    options = parser.parse_args()

    has_codebook = read_weights(options.model, "keypoints").network().codebook is not None
    for path, gsd, radius in options.on:
        rows = {
            "default": (Detector.load(options.model), float(gsd)),
            "--passes 1": (Detector.load(options.model, passes=1), float(gsd)),
            "without --gsd": (Detector.load(options.model), None),
            "--gsd a third too small": (Detector.load(options.model), float(gsd) * 2 / 3),
            "--gsd a third too large": (Detector.load(options.model), float(gsd) * 4 / 3),
            "all vehicles, --stationary": (Detector.load(options.model, stationary=True), float(gsd)),
        } | (
            {"code indices shuffled": (with_shuffled_codes(options.model), float(gsd))}
            if has_codebook
            else {}
        )
        for name, (detector, hint) in rows.items():
            print(f"{Path(path).name:14} {name:27} {score(detector, Path(path), hint, float(radius))}")


if __name__ == "__main__":
    main()
