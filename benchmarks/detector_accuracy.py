"""F1 and box overlap on labelled sequences at the model's one threshold, beside each one's best threshold."""

import argparse
from dataclasses import replace

import numpy as np
from labelled_sets import LabelledSet, add_sets, chosen_sets

from wamitrack import Detector
from wamitrack.data.results.detections import as_table
from wamitrack.detection.model import DetectorModel
from wamitrack.detection.tile_readers import HostTileReader
from wamitrack.evaluation.metrics.tables import Pairing, Ranking, Rules
from wamitrack.io.text_tables import format_table
from wamitrack.model_files.runners import TorchRunner

# The best threshold is sought down to this share of the model's.
LOWEST_SHARE = 0.3


def score(
    model: DetectorModel, on: LabelledSet, stationary: bool, gsd_factor: float = 1
) -> dict[str, object]:
    """One run at a low threshold gives the results at every higher one."""
    detector = Detector(model, stationary=stationary, threshold=LOWEST_SHARE * model.threshold)
    found, truth = as_table(detector.detect(on.open(gsd_factor))), on.truth()
    rules = Rules(on.radius, stationary)
    pairing = Pairing.of(found[found.score > model.threshold], truth, rules)
    counts, overlaps = pairing.counts, pairing.overlaps()
    thresholds, precision, recall = Ranking.of(found, truth, rules).curve()
    f1 = np.append(2 * precision * recall / np.maximum(precision + recall, 1e-9), 0)
    return {
        "precision": counts.precision,
        "recall": counts.recall,
        "F1": counts.f1,
        "box IoU": float(np.nanmean(overlaps)) if np.isfinite(overlaps).any() else None,
        "best threshold": float(np.append(thresholds, np.nan)[f1.argmax()]),
        "F1 lost to it": max(float(f1.max()) - counts.f1, 0.0),
    }


def with_shuffled_codes(model: DetectorModel, source: str) -> DetectorModel | None:
    """Each tile keeps the codes that it chose, but in the wrong places."""
    import torch  # it takes seconds

    from wamitrack.model_files.weights import read_weights

    network = read_weights(source, "keypoints").network()
    if network.codebook is None:
        return None
    nearest, runner = network.codebook.nearest, TorchRunner(network, "cpu")

    def shuffled(latents: torch.Tensor) -> torch.Tensor:
        indices = nearest(latents)
        order = torch.randperm(indices[0, 0].numel(), generator=torch.Generator().manual_seed(0))
        return indices.flatten(2)[..., order].view(indices.shape)

    network.codebook.nearest = shuffled
    keypoints = replace(model.cascade.keypoints, read=HostTileReader(runner, lambda: runner))
    return replace(model, cascade=replace(model.cascade, keypoints=keypoints))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_sets(parser)
    parser.add_argument("--threshold", type=float, help="default: the model's")
    parser.add_argument(
        "--variants", action="store_true", help="also with 4 passes, a wrong scale and shuffled codes"
    )
    options = parser.parse_args()

    model = DetectorModel.load(options.model, "cpu").with_thresholds(options.threshold)
    runs = {"moving": (model, False, 1.0), "all": (model, True, 1.0)}
    if options.variants:
        runs["moving, --passes 4"] = replace(model, passes=4), False, 1
        runs["moving, --gsd a third too small"] = model, False, 2 / 3
        runs["moving, --gsd a third too large"] = model, False, 4 / 3
        if shuffled := with_shuffled_codes(model, options.model):
            runs["moving, code indices shuffled"] = shuffled, False, 1
    rows = [
        {"sequence": on.folder.name, "vehicles": name} | score(each, on, stationary, gsd_factor)
        for on in chosen_sets(options)
        for name, (each, stationary, gsd_factor) in runs.items()
    ]
    print(f"threshold {model.threshold:.3f}\n{format_table(rows)}")


if __name__ == "__main__":
    main()
