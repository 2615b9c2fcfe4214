"""Run the benchmarks one after another, and write each one's command and output into docs/figures.md."""

import argparse
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/figures.md"

VAL = "$SHARED/data/detect/val"
REAL = f"--on {VAL}/wpafb_north 1 5 --on {VAL}/kit_street 0.4 10"
STILLS = "--stills $SHARED/data/stills"
BESIDE_PEER = "detector_speed.py --peer $SHARED/tools/median_peer.py --gsd 1"
CITY = "$SHARED/tools/make_city.py --seed 7"
INPUTS = {
    "flight": "-m wamitrack simulate --gsd 1 --fps 1.25 --seed 7 --out",
    "city": CITY,
    "city-4096": f"{CITY} --width 4096 --height 4096",
    "city-8192": f"{CITY} --width 8192 --height 8192",
    "city-4096-44-frames": f"{CITY} --width 4096 --height 4096 --frames 44",
    "black_start": "$SHARED/tools/make_flight.py black_start",
    "tiled": f"benchmarks/tiled_sequence.py {VAL}/wpafb_north",
}
BENCHMARKS = {
    "accuracy": ["detector_accuracy.py $SHARED/data"],
    "calibration": ["calibration.py $SHARED/data --stride 12 --black-start $WORK/black_start"],
    "adaptation": [f"adaptation.py {STILLS} --seed 7"],
    "ablations": [f"ablations.py $WORK/ablations {STILLS} {REAL}"],
    "regions": ["detector_regions.py $WORK/city-4096 --gsd 1"],
    "registration": ["registration.py $SHARED/data/detect/wpafb_homographies.csv $SHARED/data/stills"],
    "detect": [
        f"{BESIDE_PEER} {footage}"
        for footage in ("$WORK/city", "$WORK/city-4096", "$WORK/tiled", f"{VAL}/wpafb_north")
    ],
    "follow": [
        "tracker_peers.py $SHARED/data/follow/val --nano $WORK/peers --plot docs/tracker-plots.png"
        " --also 'wamitrack, from the CVAE' $WORK/with-cvae"
    ],
    "lost": ["tracker_floors.py $SHARED/data/follow/val $SHARED/data/drone/val --nano $WORK/peers"],
    "tracks": ["tracks.py --on $SHARED/data/track/wpafb 1 1.25 --on $SHARED/data/track/skysat 1 30"],
    "tracks-from-frames": [f"tracks_from_frames.py --on {VAL}/wpafb_north 1 1.25"],
    "training": [
        "training_speed.py --clips $WORK/city --clips $SHARED/data/detect --videos $SHARED/data/follow"
        " --stills $SHARED/data/stills"
    ],
    "long-jobs": ["long_jobs.py"],
    "readers": ["readers.py"],
    "features": [
        "features.py $WORK/flight $WORK/city --detect $WORK/city-4096 $WORK/city-8192"
        " $WORK/city-4096-44-frames"
    ],
}
# Their peers need packages that would overwrite our OpenCV, so those are kept in a folder of their own.
WITH_PEERS = ("follow", "tracks")


def output_of(command: str, places: dict[str, str], peers: bool = False) -> str:
    words = [re.sub(r"\$(SHARED|WORK)", lambda name: places[name[1]], word) for word in shlex.split(command)]
    extra = {"WAMITRACK_CACHE": f"{places['WORK']}/cache"} | (
        {"PYTHONPATH": f"{places['WORK']}/peers"} if peers else {}
    )
    done = subprocess.run(
        [sys.executable, *words],
        cwd=ROOT,
        env=os.environ | extra,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return "\n".join(line.rstrip() for line in done.stdout.splitlines())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder with data/ and tools/")
    parser.add_argument(
        "work", type=Path, help="for generated inputs (8 GB), the peers and the ablated models"
    )
    parser.add_argument("--only", nargs="+", choices=list(BENCHMARKS), default=list(BENCHMARKS))
    options = parser.parse_args()

    places = {"SHARED": str(options.shared.resolve()), "WORK": str(options.work.resolve())}
    for name, command in INPUTS.items():
        if not (options.work / name).exists():
            output_of(f"{command} $WORK/{name}", places)
    for name in options.only:
        runs = (
            f"$ python benchmarks/{command}\n{output_of(f'benchmarks/{command}', places, name in WITH_PEERS)}"
            for command in BENCHMARKS[name]
        )
        block = "<!-- {} -->\n```console\n{}\n```\n".format(name, "\n".join(runs))
        print(block, flush=True)
        page = PAGE.read_text("utf-8")
        old = re.search(rf"<!-- {name} -->\n(```console\n.*?```\n)?", page, re.DOTALL)
        assert old, f"{PAGE} has no place for {name}"
        PAGE.write_text(page.replace(old[0], block), "utf-8")


if __name__ == "__main__":
    main()
