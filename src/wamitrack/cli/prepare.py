"""`wamitrack prepare`."""

from argparse import ArgumentParser
from pathlib import Path

from wamitrack.cli.options import add_data
from wamitrack.data.datasets import find_dataset
from wamitrack.errors import InputError

EPILOG = """\
Training makes the same pieces when it first needs them; this makes them sooner, on all cores.
Stop it at any time: the same command goes on from there. Give training the same --data.cache,
--data.gsd, --data.fps and --config. Footage of 0.45 m or finer is prepared twice, for new weights
and for the shipped ones, unless --init says which.

example:
  wamitrack prepare WPAFB/ --cache cache/
"""


def run(parser: ArgumentParser, arguments: list[str]) -> None:
    parser.epilog = EPILOG
    add_data(parser)
    parser.add_argument(
        "--cache", type=Path, metavar="DIR", help="(default: $WAMITRACK_CACHE, or the user's cache folder)"
    )
    parser.add_argument(
        "--config", action="append", default=[], metavar="NAME_OR_FILE", help="as training will be given"
    )
    parser.add_argument(
        "--init", metavar="RUN", help="the weights that training will start from, or `shipped`"
    )
    options = parser.parse_args(arguments)

    dataset = find_dataset(options.data)
    if options.cache and options.cache.resolve().is_relative_to(options.data.resolve()):
        raise InputError(f"{options.cache}: is inside the data folder, which is never written to")

    from wamitrack.training.preparing import prepare  # Lightning takes seconds to import

    print(prepare(dataset, options.cache, options.config, options.gsd, options.fps, options.init))
