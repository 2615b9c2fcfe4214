"""`wamitrack simulate`."""

from argparse import ArgumentParser
from pathlib import Path

from wamitrack.cli.options import check_empty
from wamitrack.errors import InputError
from wamitrack.io.atomic import atomic_folder
from wamitrack.io.progress import progress_bar
from wamitrack.io.video_writer import LONGEST_SIDE_PX
from wamitrack.simulation import Flight, FlightPlan, Stills
from wamitrack.simulation.chase import Chase
from wamitrack.simulation.storage import FORMATS
from wamitrack.simulation.writing import write_chase, write_flight

SPLITS = ("train", "val", "test")
PLAN_OPTIONS = {
    "width": "pixels",
    "height": "pixels",
    "frames": "in each sequence",
    "gsd": "metres per pixel",
    "fps": "frames a second",
    "hardship": "from 0 to 1: how bad noise, blur, parallax and light may get",
}
FLIGHT_ONLY = ("width", "height", "gsd", "fps", "hardship", "stills", "format")


def run(parser: ArgumentParser, arguments: list[str]) -> None:
    parser.epilog = (
        "DIR becomes one sequence folder; with --train, --val or --test, a data folder of that many.\n\n"
        "example:\n  wamitrack simulate --out data/ --train 8 --val 2 --stills aerial-photos/"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    for split in SPLITS:
        parser.add_argument(f"--{split}", type=int, default=0, metavar="N", help=f"sequences under {split}/")
    for name, meaning in PLAN_OPTIONS.items():
        default = getattr(FlightPlan, name)
        parser.add_argument(
            f"--{name}", type=type(default), default=default, help=f"{meaning} (default: {default})"
        )
    parser.add_argument(
        "--stills",
        type=Path,
        action="append",
        metavar="DIR",
        help="aerial pictures for the ground (default: procedural)",
    )
    parser.add_argument(
        "--seed", type=int, default=0, help="the same seed gives the same footage (default: 0)"
    )
    parser.add_argument("--format", choices=FORMATS, default="png", help="of the frames (default: png)")
    parser.add_argument(
        "--chase", action="store_true", help="drone video of one car and its boxes, for `follow`"
    )
    options = vars(parser.parse_args(arguments))

    out = options["out"]
    plan = FlightPlan(**{name: options[name] for name in PLAN_OPTIONS})
    check_empty(out)
    if negative := [name for name in (*SPLITS, "seed") if options[name] < 0]:
        raise InputError(f"--{negative[0]} must be 0 or more")
    given = [name for name in FLIGHT_ONLY if options[name] != parser.get_default(name)]
    if options["chase"] and given:
        raise InputError(f"--{given[0]} does not apply to --chase, which takes --frames, --seed and splits")
    sides = plan.width, plan.height
    if options["format"] == "mp4" and any(side % 2 or side > LONGEST_SIDE_PX for side in sides):
        raise InputError(f"--format mp4 needs an even --width and --height, of at most {LONGEST_SIDE_PX}")
    stills = Stills(options["stills"]) if options["stills"] else None
    seeds = _seeds("chase" if options["chase"] else "flight", [options[split] for split in SPLITS])
    with atomic_folder(out) as folder, progress_bar("simulate", "frame", len(seeds) * plan.frames) as bar:
        for name, seed in seeds.items():
            if options["chase"]:
                write_chase(Chase([options["seed"], *seed], plan.frames), folder / name, bar.update)
            else:
                flight = Flight(plan, [options["seed"], *seed], stills)
                write_flight(flight, folder / name, bar.update, options["format"])


def _seeds(kind: str, counts: list[int]) -> dict[str, list[int]]:
    """Return each sequence's folder, and what it adds to the seed. With no split, DIR is the one folder."""
    seeds = {}
    for split_number, (split, count) in enumerate(zip(SPLITS, counts, strict=True), 1):
        for index in range(count):
            seeds[f"{split}/{kind}_{index + 1:03d}"] = [split_number, index]
    return seeds or {"": []}
