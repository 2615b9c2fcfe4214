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
from wamitrack.simulation.town import TownFlight, TownPlan
from wamitrack.simulation.writing import write_chase, write_flight, write_town

SPLITS = ("train", "val", "test")
PLAN_OPTIONS = {
    "width": "pixels",
    "height": "pixels",
    "frames": "in each sequence",
    "gsd": "metres per pixel",
    "fps": "frames a second",
    "hardship": "from 0 to 1: how bad noise, blur, parallax and light may get",
}
KINDS = {
    "town": "drone video of a town's junction, in colour, with a site file and control points",
    "chase": "drone video of one car and its boxes, for `follow`",
}
FOREIGN_OPTIONS = {
    "flight": (),
    "town": ("hardship", "stills"),
    "chase": ("width", "height", "gsd", "fps", "hardship", "stills", "format"),
}


def run(parser: ArgumentParser, arguments: list[str]) -> None:
    parser.epilog = (
        "Without --town or --chase, the footage is the harsh grey ground that the detector trains on.\n"
        "DIR becomes one sequence folder; with --train, --val or --test, a data folder of that many.\n\n"
        "examples:\n  wamitrack simulate --town --out town/\n"
        "  wamitrack simulate --out data/ --train 8 --val 2 --stills aerial-photos/"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    for split in SPLITS:
        parser.add_argument(f"--{split}", type=int, default=0, metavar="N", help=f"sequences under {split}/")
    for name, meaning in PLAN_OPTIONS.items():
        default = getattr(FlightPlan, name)
        in_town = f"; {getattr(TownPlan, name)} with --town" if hasattr(TownPlan, name) else ""
        parser.add_argument(f"--{name}", type=type(default), help=f"{meaning} (default: {default}{in_town})")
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
    parser.add_argument("--format", choices=FORMATS, help="of the frames (default: png; mp4 with --town)")
    kinds = parser.add_mutually_exclusive_group()
    for kind, meaning in KINDS.items():
        kinds.add_argument(f"--{kind}", dest="kind", action="store_const", const=kind, help=meaning)
    options = vars(parser.parse_args(arguments))

    out, kind = options["out"], options["kind"] or "flight"
    if foreign := [name for name in FOREIGN_OPTIONS[kind] if options[name] is not None]:
        raise InputError(f"--{foreign[0]} does not apply to --{kind}")
    given = {name: options[name] for name in PLAN_OPTIONS if options[name] is not None}
    plan = TownPlan(**given) if kind == "town" else FlightPlan(**given)
    check_empty(out)
    if negative := [name for name in (*SPLITS, "seed") if options[name] < 0]:
        raise InputError(f"--{negative[0]} must be 0 or more")
    format = options["format"] or ("mp4" if kind == "town" else "png")
    if format == "mp4" and any(side % 2 or side > LONGEST_SIDE_PX for side in (plan.width, plan.height)):
        raise InputError(f"--format mp4 needs an even --width and --height, of at most {LONGEST_SIDE_PX}")
    stills = Stills(options["stills"]) if options["stills"] else None
    seeds = _seeds(kind, [options[split] for split in SPLITS])
    with atomic_folder(out) as folder, progress_bar("simulate", "frame", len(seeds) * plan.frames) as bar:
        for name, own_seed in seeds.items():
            seed = [options["seed"], *own_seed]
            if isinstance(plan, TownPlan):
                write_town(TownFlight(plan, seed), folder / name, bar.update, format)
            elif kind == "chase":
                write_chase(Chase(seed, plan.frames), folder / name, bar.update)
            else:
                write_flight(Flight(plan, seed, stills), folder / name, bar.update, format)


def _seeds(kind: str, counts: list[int]) -> dict[str, list[int]]:
    """Return each sequence's folder, and what it adds to the seed. With no split, DIR is the one folder."""
    seeds = {}
    for split_number, (split, count) in enumerate(zip(SPLITS, counts, strict=True), 1):
        for index in range(count):
            seeds[f"{split}/{kind}_{index + 1:03d}"] = [split_number, index]
    return seeds or {"": []}
