"""How `count` scales with the rows of a tracks file: CPU seconds and peak memory, start-up included."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from wamitrack.data.resolution import Resolution
from wamitrack.data.results.ground import Ground
from wamitrack.data.results.ground_file import write_ground

GSD = 0.1
FPS = 30
# A vehicle sets out every so many frames, and has so many rows. It waits for the middle third of them.
HEADWAY_FRAMES = 15
TRACK_FRAMES = 600
HEADER = (
    "frame,id,x,y,score,time,ground_x,ground_y,speed_kmh,heading,filled,moving,"
    "segment,length,width,class,angle,box_length,box_width"
)
SITE = {
    "lines": [{"points": [[x, 0], [x, 500]]} for x in (200, 600, 1000, 1400)],
    "zones": [{"points": [[700, y], [900, y], [900, y + 250], [700, y + 250]]} for y in (0, 250)],
}


def write_traffic(path: Path, rows: int) -> None:
    """Write tracks as `track --stationary` does."""
    ids, age = np.divmod(np.arange(rows), TRACK_FRAMES)
    frames, third = 1 + ids * HEADWAY_FRAMES + age, TRACK_FRAMES // 3
    xs = 4 * (age - (age - third).clip(0, third))
    moves = age // third != 1
    with path.open("w") as file:
        print(HEADER, file=file)
        for start in range(0, rows, 100_000):
            order = slice(start, start + 100_000)
            columns = (each[order].tolist() for each in (frames, ids, xs, 20 + ids % 12 * 40, moves))
            file.writelines(
                f"{frame},{n},{x}.25,{y}.25,0.9,{(frame - 1) / FPS:.3f},{x}.25,{y}.25,{43.2 * on},90,0,"
                f"{on:d},1,{'45,18,car,90,45,18' if n % 9 else '120,25,heavy,90,120,25'}\n"
                for frame, n, x, y, on in zip(*columns, strict=True)
            )
    numbers = np.arange(frames.max()) + 1
    every, poses = np.ones(len(numbers), bool), np.tile(np.eye(3), (len(numbers), 1, 1))
    resolution, segments = Resolution.of(GSD, FPS), np.ones_like(numbers)
    ground = Ground(
        resolution, (1920, 540), numbers, segments, poses, every, every, poses[:1], stationary=True
    )
    write_ground(path, ground)


def cost(*words: object) -> str:
    command = [sys.executable, "-m", "wamitrack", "count", *map(str, words)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return f"{usage.ru_utime + usage.ru_stime:5.2f} s, {usage.ru_maxrss / 1024:4.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[250_000, 1_000_000])
    options = parser.parse_args()

    print(f"{'rows':>9}  {'one line, CSV':19}4 lines and 2 zones, workbook")
    for rows in options.rows:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            write_traffic(tracks := folder / "tracks.csv", rows)
            (site := folder / "site.json").write_text(json.dumps(SITE))
            line = cost(tracks, "--line=600,0,600,500", "--out", folder / "counts.csv")
            whole = cost(tracks, "--site", site, "--start-time=07:00", "--out", folder / "survey.xlsx")
            print(f"{rows:9,}  {line:19}{whole}")


if __name__ == "__main__":
    main()
