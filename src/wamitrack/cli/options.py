"""Options that several commands share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path

from wamitrack.errors import InputError
from wamitrack.sequences import Sequence, open_sequence


def add_selection(parser: ArgumentParser) -> None:
    parser.add_argument("--frames", metavar="A:B", help="only these frames, both included")
    parser.add_argument("--stride", type=int, default=1, metavar="N", help="only every Nth frame")
    parser.add_argument("--area", metavar="LEFT,TOP,WIDTH,HEIGHT", help="only this part of each frame")


def add_footage(parser: ArgumentParser) -> None:
    parser.add_argument(
        "input", metavar="INPUT", help="a folder of frames, a sequence folder, a video or a quoted glob"
    )
    parser.add_argument(
        "--fps", type=float, metavar="N", help="frames a second (default: what the footage states)"
    )
    add_selection(parser)


def open_footage(options: Namespace, gsd: float | None = None) -> Sequence:
    return open_sequence(
        options.input, gsd, options.fps, frames=options.frames, stride=options.stride, area=options.area
    )


def add_model(parser: ArgumentParser, device: str = "auto") -> None:
    parser.add_argument(
        "--model", metavar="RUN", help="a pipeline's run or a model folder (default: the shipped weights)"
    )
    parser.add_argument(
        "--device",
        default=device,
        help=f"cpu, cuda, cuda:N, or auto for a GPU if there is one (default: {device})",
    )


def check_output(out: Path, suffixes: tuple[str, ...], protected: Iterable[Path]) -> None:
    """Refuse an output of a kind that is not written, or one that would replace an input."""
    if out.suffix.lower() not in suffixes:
        raise InputError(f"{out}: the output's name must end in {' or '.join(suffixes)}")
    if out.exists() and any(path.exists() and out.samefile(path) for path in protected):
        raise InputError(f"{out}: is part of the input, and would be overwritten")
