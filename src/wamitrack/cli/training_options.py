"""The options that `fit`, `validate`, `test` and `pipeline` share."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from wamitrack.training.overrides import split_overrides
from wamitrack.training.runs import NO_RUN
from wamitrack.training.wandb_runs import trial_folder


def add_config(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        action="append",
        default=[],
        metavar="NAME_OR_FILE",
        help="a packaged config, a YAML file or JSON values; later ones layer over earlier ones",
    )


def parse_training(parser: ArgumentParser, arguments: list[str]) -> tuple[Namespace, list[str]]:
    """Add the training commands' options; return their values, and the flags for LightningCLI."""
    add_config(parser)
    parser.add_argument(
        "--run", type=Path, metavar="DIR", help="the run folder (required, except to print options)"
    )
    parser.add_argument(
        "--init", metavar="RUN", help="start from these weights: a run, a model folder or `shipped`"
    )
    options, flags = parser.parse_known_args(arguments)
    options.config, overrides = split_overrides(options.config)
    if options.run is None and not any(flag.endswith((".help", "print_config")) for flag in flags):
        parser.error("the following arguments are required: --run")
    options.run = trial_folder(options.run) if options.run else NO_RUN.path
    return options, flags + overrides
