"""What the ROI stage keeps: the share of moving vehicles, against the share of the ground."""

import argparse
from pathlib import Path

import numpy as np

from wamitrack import Detector, open_sequence
from wamitrack.data.labels import read_points
from wamitrack.data.sequences.sequence import TRUTH_FILE
from wamitrack.datamodules.scenes import RecordedScene
from wamitrack.detection.cascade import BEYOND_CORE_PX
from wamitrack.geometry.pixels import Window
from wamitrack.preprocessing.clips import ClipBuilder
from wamitrack.preprocessing.tiles import MARGIN_PX


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequence", type=Path, help="a sequence folder with truth.csv")
    parser.add_argument("--gsd", type=float)
    parser.add_argument("--model")
    parser.add_argument("--thresholds", type=float, nargs="*", help="default: the model's")
    options = parser.parse_args()

    detector, sequence = Detector.load(options.model), open_sequence(options.sequence, options.gsd)
    truth, cascade = read_points(options.sequence / TRUTH_FILE), detector.model.cascade
    calibration = detector.for_sequence(sequence).calibration
    scene = RecordedScene(sequence, truth, None, detector.model.refine_registration, calibration=calibration)
    for threshold in options.thresholds or [cascade.roi.threshold]:
        cascade = detector.model.with_thresholds(roi=threshold).cascade
        kept, area = [], []
        for index in range(len(scene)):
            builder = ClipBuilder.around(scene, index, cascade.roi.clips.length, scene.spacing)
            assert builder is not None, f"frame {index + 1} does not register"
            vehicles, searched = scene.vehicles(index), np.zeros(builder.reference.size[::-1], bool)
            rim, tile = MARGIN_PX - BEYOND_CORE_PX, cascade.keypoints.clips.size
            for left, top in (cascade.regions(builder) + rim).tolist():
                Window(left, top, tile - 2 * rim, tile - 2 * rim).cut(searched)[:] = True
            column, row = (
                np.rint(vehicles.xy[vehicles.moving])
                .clip(0, np.array(builder.reference.size) - 1)
                .astype(int)
                .T
            )
            kept += searched[row, column].tolist()
            area.append(searched.mean())
        print(
            f"threshold {threshold}: {np.mean(kept):.2%} of {len(kept)} moving vehicles"
            f" in {np.mean(area):.2%} of the area"
        )


if __name__ == "__main__":
    main()
