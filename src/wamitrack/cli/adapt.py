"""`wamitrack adapt`."""

import sys
from argparse import ArgumentParser
from pathlib import Path

from wamitrack.cli.options import add_footage, add_gsd, add_model, open_footage
from wamitrack.cli.training_options import add_config
from wamitrack.errors import InputError
from wamitrack.model_files.folder import SHIPPED
from wamitrack.training.adaptation.rounds import Adaptation
from wamitrack.training.overrides import split_overrides

# The first round's model finds vehicles that the original cannot, and the second learns from those.
ROUNDS = 2
EPILOG = """\
The detector labels the footage, its tracks confirm or refute each label, and it trains on the result.
If it is then no better on frames that were held back, the run holds the original weights.
Any other option goes to training, as in `pipeline` (--keypoints.trainer.max_steps 3000).
The same command resumes.

example:
  wamitrack adapt flight/ --gsd 0.5 --run runs/flight
"""


def run(parser: ArgumentParser, arguments: list[str]) -> None:
    parser.epilog = EPILOG
    add_footage(parser)
    parser.add_argument("--run", type=Path, required=True, metavar="DIR", help="the run folder, for --model")
    add_gsd(parser)
    add_model(parser)
    parser.add_argument(
        "--rounds",
        type=int,
        default=ROUNDS,
        metavar="N",
        help=f"of labelling and training (default: {ROUNDS})",
    )
    add_config(parser)
    options, flags = parser.parse_known_args(arguments)
    if options.rounds < 1:
        raise InputError(f"--rounds must be 1 or more, not {options.rounds}")

    configs, overrides = split_overrides(options.config)
    sequence = open_footage(options, options.gsd)
    model = options.model or SHIPPED
    outcome = Adaptation(
        sequence, options.run, model, options.device, options.rounds, configs, flags + overrides
    ).run()
    verdict = "Adapted" if outcome.adapted else "Kept the original weights"
    print(f"{verdict}: {outcome.reason}.\nUse the model with --model {options.run}", file=sys.stderr)
