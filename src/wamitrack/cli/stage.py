"""`wamitrack fit`, `validate` and `test`."""

import os
from argparse import ArgumentParser

from wamitrack.cli.training_options import parse_training
from wamitrack.training.job import StageJob
from wamitrack.training.runs import RunFolder

EPILOG = """\
Any other option sets one value of the config: --model.lr 1e-3, --data.root DIR,
--trainer.devices 2. --model.help, --data.help and --trainer.help list them with their
values and meanings, and --print_config prints the whole config.

examples:
  wamitrack fit --config keypoints --run runs/keypoints --model.vqvae runs/vqvae
  wamitrack fit --config keypoints --config large --model.help
  wamitrack validate --run runs/keypoints --data data/
  wamitrack test --run runs/keypoints
"""


def parse(parser: ArgumentParser, arguments: list[str]) -> StageJob:
    parser.epilog = EPILOG
    parser.add_argument(
        "--data", metavar="DIR", help="a data folder (default: the simulator), or a DataModule's import path"
    )
    options, flags = parse_training(parser, arguments)
    if options.data:
        is_folder = options.data.endswith("/") or os.path.isdir(options.data)
        flags.insert(0, f"--data.root={options.data}" if is_folder else f"--data={options.data}")
    return StageJob(parser.prog.split()[-1], RunFolder(options.run), options.config, options.init, flags)


def run(parser: ArgumentParser, arguments: list[str]) -> None:
    parse(parser, arguments).run()
