"""The `wamitrack` command. Each subcommand is a module with `run(parser, arguments)`."""

import argparse
import atexit
import importlib
import logging
import os
import re
import signal
import sys
from typing import NoReturn

from wamitrack.errors import InputError, Stopped

# Name: the module, and a line of help. Only the module that is asked for is imported.
COMMANDS = {
    "detect": ("detect", "find the vehicles in footage"),
    "track": ("track", "give every vehicle a track, with its speed and heading"),
    "count": ("count", "count the tracks that cross lines, and the queues in zones"),
    "report": ("report", "write a page that shows results over their footage"),
    "follow": ("follow", "follow targets from a box in the first frame"),
    "evaluate": ("evaluate", "score a result file against the truth"),
    "adapt": ("adapt", "fine-tune the detector on footage that has no labels"),
    "label": ("label", "write model-labelled excerpts of footage, to train on"),
    "inspect": ("inspect", "say what a data folder holds, and what is wrong with it"),
    "prepare": ("prepare", "register and cache a data folder ahead of training"),
    "score": ("score", "run a model over a data set's test split and print its table"),
    "simulate": ("simulate", "write simulated sequences with their truth"),
    "demo": ("demo", "track and count the traffic of a simulated town, and write its report"),
    "fit": ("stage", "train one stage, or resume it"),
    "validate": ("stage", "score a run's best checkpoint on the val split"),
    "test": ("stage", "score a run's best checkpoint on the test split"),
    "pipeline": ("pipeline", "train all of a model's stages and write the model"),
    "sweep": ("sweep", "run a sweep file's trials on this machine"),
    "export": ("export", "write a model folder from trained stages"),
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def main(argv: list[str] | None = None) -> None:
    argv = sys.argv[1:] if argv is None else argv
    logging.getLogger("wamitrack").handlers = [logging.StreamHandler()]
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")  # what it cannot read is reported by name
    # OpenBLAS's idle threads would spin on cores that the job needs. Now they sleep after 2^16 cycles.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    # An exception unwinds, and so removes half-written files; the default action would not.
    signal.signal(signal.SIGTERM, _stop)
    try:
        name = _top_parser().parse_args(argv[:1]).command
        module, summary = COMMANDS[name]
        parser = Parser(
            f"wamitrack {name}",
            description=summary,
            allow_abbrev=False,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        # argparse would take a box or a line that starts left of the frame, -2,4,12,8, for an option.
        arguments = [f" {word}" if re.match(r"-[\d.]+,", word) else word for word in argv[1:]]
        importlib.import_module(f"wamitrack.cli.{module}").run(parser, arguments)
    except InputError as error:
        _fail(str(error), 2)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)
    except Stopped as error:
        # A scheduler's signal comes again from a pipeline or a sweep, and would interrupt Python's exit.
        atexit.register(signal.signal, signal.SIGTERM, signal.SIG_IGN)
        _fail(str(error), error.exit_status)
    except KeyboardInterrupt:
        _fail("interrupted", 128 + signal.SIGINT)


def _top_parser() -> Parser:
    parser = Parser("wamitrack", description="Find and follow tiny vehicles in aerial and satellite video.")
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (_, summary) in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"wamitrack {version('wamitrack')}")
        parser.exit()


def _stop(number: int, frame: object) -> None:
    raise Stopped(number, "the job is not done")


def _fail(message: str, status: int) -> NoReturn:
    sys.stderr.write(f"wamitrack: {message}\n")  # in one piece, since several ranks may fail at once
    sys.exit(status)
