"""Options that several commands share."""

from argparse import ArgumentParser
from collections.abc import Iterable
from pathlib import Path

from wamitrack.errors import InputError


def add_selection(parser: ArgumentParser) -> None:
    parser.add_argument("--frames", metavar="A:B", help="only these frames, both included")
    parser.add_argument("--stride", type=int, default=1, metavar="N", help="only every Nth frame")
    parser.add_argument("--area", metavar="LEFT,TOP,WIDTH,HEIGHT", help="only this part of each frame")


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--model", metavar="RUN", help="a pipeline's run or a model folder (default: the shipped weights)"
    )
    parser.add_argument(
        "--device", default="auto", help="cpu, cuda or cuda:N (default: a GPU if there is one)"
    )


def add_configs(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        action="append",
        default=[],
        metavar="NAME_OR_FILE",
        help="a packaged config or a YAML file; later ones layer over earlier ones",
    )
    parser.add_argument("--run", type=Path, required=True, metavar="DIR", help="the run folder")
    parser.add_argument(
        "--init", metavar="RUN", help="start from these weights: a run, a model folder or `shipped`"
    )


def check_output(out: Path, suffixes: tuple[str, ...], protected: Iterable[Path]) -> None:
    """Refuse an output of a kind that is not written, or one that would replace an input."""
    if out.suffix.lower() not in suffixes:
        raise InputError(f"{out}: the output's name must end in {' or '.join(suffixes)}")
    if out.exists() and any(path.exists() and out.samefile(path) for path in protected):
        raise InputError(f"{out}: is part of the input, and would be overwritten")
