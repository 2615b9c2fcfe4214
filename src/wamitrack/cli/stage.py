"""`wamitrack fit`, `validate` and `test`."""

from argparse import ArgumentParser

from wamitrack.cli.training_options import parse_training
from wamitrack.training.job import StageJob
from wamitrack.training.runs import RunFolder

EPILOG = """\
Any other option sets one value of the config: --model.lr 1e-3, --data.root DIR,
--trainer.devices 2. --print_config shows them all with their values.

examples:
  wamitrack fit --config keypoints --run runs/keypoints --model.vqvae runs/vqvae
  wamitrack validate --run runs/keypoints --data.root data/
"""


def parse(parser: ArgumentParser, arguments: list[str]) -> StageJob:
    parser.epilog = EPILOG
    options, flags = parse_training(parser, arguments)
    return StageJob(parser.prog.split()[-1], RunFolder(options.run), options.config, options.init, flags)


def run(parser: ArgumentParser, arguments: list[str]) -> None:
    parse(parser, arguments).run()
