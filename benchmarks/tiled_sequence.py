"""Repeat a labelled sequence side by side, so that its traffic is everywhere in a large frame."""

import argparse
from pathlib import Path

import cv2
import numpy as np

from wamitrack import open_sequence
from wamitrack.data.labels import read_points
from wamitrack.data.sequences.sequence import TRUTH_FILE
from wamitrack.geometry.pixels import Window, grid_points


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequence", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--side", type=int, default=4096)
    options = parser.parse_args()

    sequence, truth, whole = (
        open_sequence(options.sequence),
        read_points(options.sequence / TRUTH_FILE),
        Window(0, 0, options.side, options.side),
    )
    size = np.array(sequence.size(1))
    across, down = options.side // size + 1
    (options.out / "frames").mkdir(parents=True)
    for number in sequence.numbers:
        image = whole.cut(np.tile(sequence.read(number), (down, across)))
        cv2.imwrite(str(options.out / f"frames/{number:06d}.tif"), image, [cv2.IMWRITE_TIFF_COMPRESSION, 1])
    offsets = grid_points(np.arange(across), np.arange(down)) * size
    rows = np.concatenate(
        [np.column_stack([truth.frame, truth.xy + offset, truth.moving]) for offset in offsets]
    )
    np.savetxt(
        options.out / TRUTH_FILE,
        rows[whole.contains(rows[:, 1:3])],
        "%g",
        ",",
        header="frame,x,y,moving",
        comments="",
    )


if __name__ == "__main__":
    main()
