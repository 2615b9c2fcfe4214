"""Registration error under real camera motions, on a mosaic of aerial stills with noise."""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np

from wamitrack.geometry.pixels import grid_points, transform
from wamitrack.preprocessing.frames import Frame
from wamitrack.preprocessing.registration import register
from wamitrack.simulation import Stills


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("homographies", type=Path, help="CSV with a header, and nine numbers a row")
    parser.add_argument("stills", type=Path, help="a folder of square pictures of one size")
    parser.add_argument("--side", type=int, default=2048, help="the motions are not scaled down to it")
    options = parser.parse_args()

    rng, stills, side = np.random.default_rng(0), Stills([options.stills]), options.side
    count = side // len(stills.pick(rng)) + 1
    ground = np.block([[stills.pick(rng) for _ in range(count)] for _ in range(count)])[:side, :side] // 2
    points, errors, seconds = grid_points(*[np.linspace(400, side - 400, 12)] * 2), [], 0.0
    noise = rng.normal(0, 2, (2, side, side)).astype(np.int8)
    source = Frame(cv2.add(ground, noise[0], dtype=cv2.CV_8U))
    for homography in np.loadtxt(options.homographies, delimiter=",", skiprows=1).reshape(-1, 3, 3):
        moved = cv2.warpPerspective(ground, homography, (side, side), flags=cv2.INTER_CUBIC)
        target = Frame(cv2.add(moved, noise[1], dtype=cv2.CV_8U))
        began = time.perf_counter()
        motion = register(source, target)
        seconds += time.perf_counter() - began
        errors.append(
            np.linalg.norm(motion.apply(points) - transform(homography, points), axis=1).mean()
            if motion
            else np.inf
        )
    print(
        f"{np.isfinite(errors).sum()} of {len(errors)} pairs registered; mean error: median"
        f" {np.median(errors):.3f} px,"
        f" worst pair {max(errors):.3f} px; {1000 * seconds / len(errors):.0f} ms a pair"
    )


if __name__ == "__main__":
    main()
