"""`wamitrack fit`, `validate` and `test`."""

from argparse import ArgumentParser

from wamitrack.cli.options import add_configs
from wamitrack.training.runs import RunFolder

EPILOG = """\
Any other option sets one value of the config: --model.lr 1e-3, --data.root DIR,
--trainer.devices 2. --print_config shows them all with their values.

example:
  wamitrack {command} --config keypoints --run runs/keypoints --model.vqvae runs/vqvae
"""


def run(parser: ArgumentParser, arguments: list[str]) -> None:
    command = parser.prog.split()[-1]
    parser.epilog = EPILOG.format(command=command)
    add_configs(parser)
    options, flags = parser.parse_known_args(arguments)

    from wamitrack.training.lightning_cli import run_stage  # Lightning takes seconds to import

    run_stage(command, RunFolder(options.run), options.config, options.init, flags)
