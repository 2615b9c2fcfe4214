"""Run the benchmarks one after another, and keep each one's commands and output in results/NAME.txt."""

import argparse
import os
import platform
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "benchmarks/results"

VAL = "$SHARED/data/detect/val"
DRONE = "$SHARED/data/drone/val"
REAL = f"--on {VAL}/wpafb_north 1 5 --on {VAL}/kit_street 0.4 10"
STILLS = "--stills $SHARED/data/stills"
BESIDE_PEER = (
    "detector_speed.py --peer $SHARED/tools/median_peer.py --gsd 1"
    " $WORK/city $WORK/tiled $SHARED/data/satellite/val/jilin"
)
FOLLOWED = "tracker_floors.py $SHARED/data/follow/val $SHARED/data/drone/val"
CITY = "$SHARED/tools/make_city.py --seed 7"
# Each is made in $WORK when a benchmark first names it. Its folder is the command's last word.
INPUTS = {
    "flight": "-m wamitrack simulate --gsd 1 --fps 1.25 --seed 7 --out",
    "town": "-m wamitrack simulate --town --width 480 --height 320 --gsd 0.25 --fps 15 --frames 300 --out",
    "city": CITY,
    "city-4096": f"{CITY} --width 4096 --height 4096",
    "black_start": "$SHARED/tools/make_flight.py black_start",
    "4k": "$SHARED/tools/make_4k.py",
    "tiled": f"benchmarks/tiled_sequence.py {VAL}/wpafb_north",
}
BENCHMARKS = {
    "accuracy": [
        "detector_accuracy.py $SHARED/data",
        "detector_peer.py $SHARED/data --peer $SHARED/tools/median_peer.py --sets wpafb_north kit_street",
    ],
    "calibration": ["calibration.py $SHARED/data --stride 12 --black-start $WORK/black_start"],
    "calibration-simulated": [f"calibration_simulated.py {STILLS}"],
    "adaptation": [f"adaptation.py {STILLS} --seed 23", f"adaptation.py {STILLS} --sensors {REAL}"],
    "fine-tuning": [
        f"fine_tuning.py --sensors --data $SHARED/data/detect/train {REAL}",
        f"fine_tuning.py {STILLS} --sensors thermal intensifier {REAL}",
        f"fine_tuning.py {STILLS} --sensors analogue --others 6 {REAL}",
    ],
    "ablations": [f"ablations.py $WORK/ablations {STILLS} {REAL}"],
    "regions": ["detector_regions.py $WORK/city-4096 --gsd 1"],
    "registration": ["registration.py $SHARED/data/detect/wpafb_homographies.csv $SHARED/data/stills"],
    "detect": [BESIDE_PEER],
    "detect-avx2": [f"{BESIDE_PEER} --avx2-only"],
    "video": [f"video_speed.py $WORK/4k {DRONE}/night"],
    "follow": [
        "tracker_peers.py $SHARED/data/follow/val --nano $WORK/peers"
        " --plot benchmarks/results/tracker-plots.png"
    ],
    "lost": [f"{FOLLOWED} --nano $WORK/peers"],
    "held-out": [f"{FOLLOWED} $SHARED/data/follow/test --nano $WORK/peers --only success"],
    "tracks": ["tracks.py --on $SHARED/data/track/wpafb 1 1.25 --on $SHARED/data/track/skysat 1 30"],
    "tracks-from-frames": [f"tracks_from_frames.py --on {VAL}/wpafb_north 1 1.25"],
    "surveys": [
        f"survey.py {DRONE}/junction --radius 40 --zone 0,305,200,305,200,510,0,510",
        f"survey.py {DRONE}/night --radius 15 --only-frames",
    ],
    "counts": ["counts.py"],
    "ground": ["ground.py $SHARED --flights $WORK/flights"],
    "intervals": ["interval_coverage.py"],
    "training": [
        "training_speed.py --clips $SHARED/data/detect --videos $SHARED/data/follow",
        "training_speed.py --clips $SHARED/data/drone --init shipped --stages roi keypoints",
    ],
    "long-jobs": ["long_jobs.py"],
    "readers": ["readers.py"],
    "features": [
        "features.py --on $WORK/flight 1 1.25 --on $WORK/town 0.25 15 --on $WORK/city-4096 1 1.25"
        " --rows 100000 --without-input"
    ],
}
# Their peers need packages that would overwrite our OpenCV, so those are kept in a folder of their own.
WITH_PEERS = ("follow", "tracks")


def output_of(command: str, places: dict[str, str], peers: bool = False) -> str:
    words = [re.sub(r"\$(SHARED|WORK)", lambda name: places[name[1]], word) for word in shlex.split(command)]
    extra = {"WAMITRACK_CACHE": f"{places['WORK']}/cache"} | (
        {"PYTHONPATH": f"{places['WORK']}/peers"} if peers else {}
    )
    output = subprocess.check_output([sys.executable, *words], cwd=ROOT, env=os.environ | extra, text=True)
    for name, place in sorted(places.items(), key=lambda item: -len(item[1])):  # one may lie in the other
        output = output.replace(place, f"${name}")
    return "\n".join(line.rstrip() for line in output.splitlines())


def make_inputs(command: str, places: dict[str, str]) -> None:
    """Make those that the command names and that are not there. One that was interrupted is made again."""
    for name in re.findall(r"\$WORK/([\w-]+)", command):
        folder = Path(places["WORK"], name)
        if name in INPUTS and not folder.exists():
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                output_of(f"{INPUTS[name]} {shlex.quote(f'{scratch}/{name}')}", places)
                Path(scratch, name).rename(folder)


def conditions() -> str:
    """Return the commit and the processor. The commit is marked if any file but a result differs from it."""

    def git(*words: str) -> str:
        return subprocess.check_output(["git", *words], cwd=ROOT, text=True).strip()

    edited = git("status", "--porcelain", "--", ".", f":!{RESULTS.relative_to(ROOT)}")
    cpu = Path("/proc/cpuinfo").read_text()
    model = next(iter(re.findall(r"model name\s*: (.*)", cpu)), platform.machine())
    model += "".join(f" (family {number})" for number in set(re.findall(r"cpu family\s*: (.*)", cpu)))
    return (
        f"# Commit {git('rev-parse', '--short', 'HEAD')}{', with edits' if edited else ''}\n"
        f"# {len(os.sched_getaffinity(0))} cores of {model}, {'with' if 'vnni' in cpu else 'without'} VNNI"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder with data/ and tools/")
    parser.add_argument(
        "work", type=Path, help="for generated inputs (8 GB), the peers and the ablated models"
    )
    parser.add_argument("--only", nargs="+", choices=list(BENCHMARKS), default=list(BENCHMARKS))
    options = parser.parse_args()

    places = {"SHARED": str(options.shared.resolve()), "WORK": str(options.work.resolve())}
    options.work.mkdir(parents=True, exist_ok=True)
    RESULTS.mkdir(exist_ok=True)
    failed = []
    for name in options.only:
        parts = [conditions()]
        try:
            for command in BENCHMARKS[name]:
                make_inputs(command, places)
                output = output_of(f"benchmarks/{command}", places, name in WITH_PEERS)
                parts.append(f"$ python benchmarks/{command}\n{output}")
                print(parts[-1], flush=True)
        except subprocess.CalledProcessError:
            failed.append(name)  # the others take hours, and need not wait for this one to be mended
        else:
            (RESULTS / f"{name}.txt").write_text("\n\n".join(parts) + "\n", "utf-8")
    if failed:
        sys.exit(f"These failed, and their results were left as they were: {', '.join(failed)}")


if __name__ == "__main__":
    main()
