"""`wamitrack pipeline`."""

from argparse import ArgumentParser

from wamitrack.cli.training_options import parse_training
from wamitrack.model_files.folder import STAGES
from wamitrack.training.pipeline import Pipeline

EPILOG = """\
Any other option goes to every stage (--trainer.devices 2), or to the one whose name
is in front of it (--keypoints.model.lr 1e-4). The same command resumes.
--print_config, --model.help, --data.help and --trainer.help show the stages' options.

example:
  wamitrack pipeline detector --run runs/first --data data/ --init shipped
"""


def parse(parser: ArgumentParser, arguments: list[str]) -> Pipeline:
    parser.epilog = EPILOG
    parser.add_argument("kind", choices=list(STAGES), help="the model to train")
    parser.add_argument("--data", metavar="DIR", help="a data folder (default: the simulator)")
    options, flags = parse_training(parser, arguments)
    flags = flags if options.data is None else ["--data.root", options.data, *flags]
    return Pipeline(options.kind, options.run, options.config, options.init, flags)


def run(parser: ArgumentParser, arguments: list[str]) -> None:
    parse(parser, arguments).run()
