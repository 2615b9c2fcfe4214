"""`wamitrack follow`."""

import sys
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from wamitrack.arrays import Array
from wamitrack.cli.options import add_footage, add_model, add_video, check_output, open_footage, parse_four
from wamitrack.data.results.followed import Followed, write_followed
from wamitrack.data.results.writers import SUFFIXES
from wamitrack.data.sequences import Sequence
from wamitrack.data.sequences.targets import USUAL_VIDEO_FPS
from wamitrack.errors import InputError
from wamitrack.following.follower import Follower
from wamitrack.geometry.boxes import centres
from wamitrack.io.progress import progress_bar
from wamitrack.io.video_writer import WRITTEN_VIDEO_SUFFIXES, video_writer
from wamitrack.report.overlay import draw_followed


def run(parser: ArgumentParser, arguments: list[str]) -> None:
    parser.epilog = "example:\n  wamitrack follow drone.mp4 --box 412,230,38,22 --out car.csv --video car.mp4"
    parser.add_argument(
        "--box",
        action="append",
        required=True,
        metavar="LEFT,TOP,WIDTH,HEIGHT",
        help="a target in the first frame; repeat it for more",
    )
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="FILE",
        help=".csv for a table, .txt for one target's boxes, .json for COCO, or .geojson",
    )
    add_video(parser)
    add_footage(parser)
    add_model(parser, device="cpu")
    options = parser.parse_args(arguments)

    boxes = np.array([parse_four("--box", text, "LEFT,TOP,WIDTH,HEIGHT") for text in options.box])
    sequence = open_footage(options)
    check_output(options.out, SUFFIXES, sequence)
    if len(boxes) > 1 and options.out.suffix.lower() == ".txt":
        raise InputError(f"{options.out}: a .txt file holds one target; name a .csv for {len(boxes)}")
    if options.video:
        check_output(options.video, WRITTEN_VIDEO_SUFFIXES, sequence)
    area = sequence.area_at(sequence.numbers[0])
    if area and not area.contains(centres(boxes) - 0.5).all():
        raise InputError(f"--box: a target lies outside --area {area}")
    follower = Follower.load(options.model, options.device, fps=sequence.selected_fps)
    write_followed(_follow(follower, sequence, boxes, options.video), options.out, sequence)


def _follow(
    follower: Follower, sequence: Sequence, boxes: Array, video: Path | None
) -> Iterator[tuple[int, list[Followed]]]:
    lost = 0
    with ExitStack() as stack:
        add_frame = video and stack.enter_context(
            video_writer(video, sequence.selected_fps or USUAL_VIDEO_FPS)
        )
        bar = stack.enter_context(progress_bar("follow", "frame", len(sequence)))
        for number, (image, corner) in sequence.read_ahead(sequence.read_area):
            origin = np.array([*corner, 0, 0])
            with sequence.blamed(number):
                is_first = number == sequence.numbers[0]
                targets = follower.init_all(image, boxes - origin) if is_first else follower.update_all(image)
            if add_frame:
                add_frame(draw_followed(image, targets))
            lost += any(target.lost for target in targets)
            bar.update()
            yield number, [replace(target, box=tuple(target.box + origin)) for target in targets]
    print(f"{len(sequence)} frames; a target was lost in {lost}", file=sys.stderr)
