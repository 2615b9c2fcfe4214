"""Options that several commands share."""

import contextlib
import re
from argparse import ArgumentParser, Namespace
from pathlib import Path

from wamitrack.data.datasets.finding import labels_of
from wamitrack.data.labels.target_boxes import parse_numbers
from wamitrack.data.sequences import Sequence
from wamitrack.data.sequences.facts import FACTS_FILE
from wamitrack.errors import InputError
from wamitrack.model_files.folder import DESCRIPTION_FILE
from wamitrack.preprocessing.opening import open_sequence

_LABEL_NAMES = re.compile(
    r"truth\.csv|.*_truth_rset.*|(.*_)?gt\.txt|groundtruth.*|full_occlusion\.txt|out_of_view\.txt",
    re.IGNORECASE,
)
OUT_HELP = ".csv, .txt for MOT's rows, .json for COCO, or .geojson for georeferenced frames"


def add_selection(parser: ArgumentParser) -> None:
    parser.add_argument("--frames", metavar="A:B", help="only these frames, both included")
    parser.add_argument("--stride", type=int, default=1, metavar="N", help="only every Nth frame")
    parser.add_argument(
        "--area",
        metavar="LEFT,TOP,WIDTH,HEIGHT",
        help="only this part of each frame, or a WPAFB area by its name",
    )


def add_footage(parser: ArgumentParser, optional: bool = False) -> None:
    parser.add_argument(
        "input",
        nargs="*" if optional else "+",
        metavar="INPUT",
        help="a folder of frames, a sequence folder, a video or a quoted glob; several videos are one flight",
    )
    add_fps(parser)
    add_selection(parser)


def add_fps(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--fps", type=float, metavar="N", help="frames a second, as filmed (default: what the footage states)"
    )


def add_gsd(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--gsd",
        type=float,
        metavar="METRES",
        help="metres per pixel (default: what the footage states)",
    )


def add_vehicle_outputs(parser: ArgumentParser, stationary: str) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help=OUT_HELP)
    add_video(parser)
    add_gsd(parser)
    parser.add_argument("--stationary", action="store_true", help=stationary)
    parser.add_argument(
        "--threshold",
        type=float,
        metavar="SCORE",
        help="the least score of a detection (default: the model's)",
    )
    parser.add_argument(
        "--passes",
        type=int,
        metavar="N",
        help="mirrored reads of each tile, 1 (quickest) to 4; by default 1, or 2 or 3 in small frames",
    )


def add_video(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--video",
        type=Path,
        metavar="FILE",
        help="also write the footage with the results drawn (.mp4, .mkv, .mov)",
    )


def add_radius(parser: ArgumentParser, default: str) -> None:
    parser.add_argument(
        "--radius", type=float, metavar="PX", help=f"how near a point must be (default: {default})"
    )
    parser.add_argument("--all", action="store_true", help="score stationary vehicles too")


def add_data(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data", type=Path, metavar="DATA", help="a data folder, in our layout or a public set's"
    )
    add_gsd(parser)
    add_fps(parser)


def open_footage(options: Namespace, gsd: float | None = None) -> Sequence:
    return open_sequence(
        options.input,
        gsd,
        options.fps,
        frames=options.frames,
        stride=options.stride,
        area=options.area,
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


def parse_four(option: str, text: str, meaning: str) -> list[float]:
    with contextlib.suppress(ValueError):
        if len(numbers := parse_numbers(text)) == 4:
            return numbers
    raise InputError(f"{option}: expected four numbers, {meaning}, but got {text.strip()[:60]!r}")


def check_empty(out: Path) -> None:
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out}: is not empty; --out must be a new or empty folder")


def check_output(
    out: Path, suffixes: tuple[str, ...], sequence: Sequence | None, *inputs: Path | None
) -> None:
    """Refuse a kind of output that is not written, or one that would replace footage, labels or a model."""
    if out.suffix.lower() not in suffixes:
        raise InputError(f"{out}: the output's name must end in {' or '.join(suffixes)}")
    if not out.exists():
        return
    protected = [*filter(None, inputs), out.with_name(DESCRIPTION_FILE), out.with_name(FACTS_FILE)]
    if sequence:
        protected += [*sequence.store.files, *labels_of(sequence.store.files[0]), *labels_of(sequence.path)]
    # YOLO's labels are a folder.
    targets = (out, out.parent) if out.suffix.lower() == ".txt" else (out,)
    if _LABEL_NAMES.fullmatch(out.name):
        raise InputError(
            f"{out}: is named as labels are, and would be overwritten; remove it first, if you mean to"
        )
    if any(path.exists() and target.samefile(path) for path in protected for target in targets):
        raise InputError(f"{out}: is part of the input, and would be overwritten")
