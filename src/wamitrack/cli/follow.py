"""`wamitrack follow`."""

import sys
from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path

import numpy as np

from wamitrack.arrays import Array
from wamitrack.cli.long_jobs import check_outputs, frame_progress, long_job, model_files
from wamitrack.cli.options import add_footage, add_model, add_video, open_footage, parse_four
from wamitrack.data.results.followed import FollowedFrame, write_followed
from wamitrack.data.sequences import Sequence
from wamitrack.errors import InputError
from wamitrack.following.follower import Follower
from wamitrack.geometry.boxes import centres
from wamitrack.io.journal import Journal, State, nested, part_of
from wamitrack.report.overlay import film_followed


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
    sequence = replace(sequence, resolution=sequence.resolution.as_video())
    check_outputs(options, sequence)
    if len(boxes) > 1 and options.out.suffix.lower() == ".txt":
        raise InputError(f"{options.out}: a .txt file holds one target; name a .csv for {len(boxes)}")
    area = sequence.area_at(sequence.numbers[0])
    if area and not area.contains(centres(boxes) - 0.5).all():
        raise InputError(f"--box: a target lies outside --area {area}")
    follower = Follower.load(options.model, options.device, fps=sequence.selected_fps)
    with long_job("follow", options, sequence, model=model_files(options.model, "tracker")) as folder:
        journal = Journal(folder, "boxes")
        _follow(follower, sequence, boxes, journal)
        write_followed(map(FollowedFrame.from_record, journal), options.out, sequence)
        if options.video:
            film_followed(map(FollowedFrame.from_record, journal), sequence, options.video, folder)
        lost = sum(any(each.lost for each in FollowedFrame.from_record(row).targets) for row in journal)
    print(f"{len(sequence)} frames; a target was lost in {lost}{sequence.lost.summary()}", file=sys.stderr)


def _follow(follower: Follower, sequence: Sequence, boxes: Array, journal: Journal) -> None:
    """A frame that cannot be read keeps its row: the box where the target is expected, marked as lost."""
    origin = 0, 0
    if journal.state:
        follower.restore(part_of(journal.state, "follower"))
        sequence.lost.restore(journal.state["lost"].tolist())
        origin = tuple(journal.state["origin"].tolist())

    def state() -> State:
        own = {"lost": np.array(sequence.lost.numbers, int), "origin": np.array(origin)}
        return own | nested("follower", follower.state())

    rest = replace(sequence, numbers=sequence.numbers[journal.count :])
    with frame_progress("follow", sequence.numbers, journal) as reached:
        for number, read in rest.read_each(sequence.read_area) if len(rest) else ():
            is_first = number == sequence.numbers[0]
            if read is None and is_first:
                raise InputError(
                    f"--box: is of frame {number}, which cannot be read; start later with --frames"
                )
            if read is None:
                targets = follower.pass_over()
            else:
                image, origin = read
                with sequence.blamed(number):
                    first_boxes = boxes - (*origin, 0, 0)
                    targets = (
                        follower.init_all(image, first_boxes) if is_first else follower.update_all(image)
                    )
            journal.append(FollowedFrame(number, [target.moved(*origin) for target in targets]).to_record())
            reached(number)
            journal.save_if_due(state)
    journal.complete(state)
