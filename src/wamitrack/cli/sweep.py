"""`wamitrack sweep`."""

from argparse import ArgumentParser
from pathlib import Path

from wamitrack.cli import Parser, pipeline, stage
from wamitrack.errors import InputError

EPILOG = """\
FILE is a Weights & Biases sweep file, or a packaged one's name. No account or server is
used. Any other option goes to every trial. The same command resumes.

example:
  wamitrack sweep roi --run runs/roi-sweep --trials 12 --data data/
"""


def run(parser: ArgumentParser, arguments: list[str]) -> None:
    parser.epilog = EPILOG
    parser.add_argument("file", metavar="FILE")
    parser.add_argument(
        "--run", type=Path, required=True, metavar="DIR", help="the folder for the trials and their table"
    )
    parser.add_argument(
        "--trials",
        type=int,
        metavar="N",
        help="how many in all (default: the file's run_cap, its whole grid, or 20)",
    )
    options, flags = parser.parse_known_args(arguments)
    if options.trials is not None and options.trials < 1:
        raise InputError(f"--trials must be 1 or more, not {options.trials}")

    import optuna

    from wamitrack.training.sweeps.runner import Sweep
    from wamitrack.training.sweeps.sweep_file import SweepFile

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    Sweep(SweepFile.read(options.file), options.run, flags).run(options.trials, check_trial)


def check_trial(command: list[str]) -> None:
    module = pipeline if command[0] == "pipeline" else stage
    module.parse(Parser(f"wamitrack {command[0]}", allow_abbrev=False), command[1:]).check()
