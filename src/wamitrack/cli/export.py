"""`wamitrack export`."""

import logging
import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from wamitrack.errors import InputError
from wamitrack.model_files.folder import SHIPPED, STAGES, kind_of

log = logging.getLogger(__name__)


def run(parser: ArgumentParser, arguments: list[str]) -> None:
    parser.epilog = (
        "Each stage's best checkpoint is taken from RUN, unless the stage is given a run of its own."
        " If RUN is one checkpoint, the other stages are the shipped ones.\n\n"
        "example:\n  wamitrack export shipped --keypoints runs/keypoints --out my-model/"
    )
    parser.add_argument(
        "source", metavar="RUN", help="a pipeline's run, a model folder, a checkpoint or `shipped`"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the model folder to write")
    parser.add_argument(
        "--kind", choices=list(STAGES), help="which model, where RUN does not show it (default: detector)"
    )
    for stage in (stage for stages in STAGES.values() for stage in stages):
        parser.add_argument(f"--{stage}", metavar="RUN", help=f"take the {stage} stage from this run")
    options = vars(parser.parse_args(arguments))

    from wamitrack.model_files.weights import StageWeights, read_checkpoint, read_weights
    from wamitrack.training.export import write_model  # torch takes seconds to import

    source = options["source"]
    is_checkpoint = Path(options["source"]).is_file()
    if is_checkpoint:
        stage = StageWeights.of(read_checkpoint(source)).stage
        _require_part_of_model(stage, source, options)
        options["kind"], options[stage], source = kind_of(stage), options[stage] or source, SHIPPED
    is_tracker = (Path(source) / "tracker").is_dir() or (Path(source) / "tracker.onnx").is_file()
    kind = options["kind"] or (
        "tracker" if is_tracker or options["cvae"] or options["tracker"] else "detector"
    )
    stages = {stage: read_weights(options[stage] or source, stage) for stage in STAGES[kind]}
    write_model(list(stages.values()), options["out"])
    if is_checkpoint and (borrowed := [stage for stage in stages if not options[stage]]):
        print(f"Took {' and '.join(borrowed)} from the shipped {kind}", file=sys.stderr)
    if kind == "detector":
        trained, running = (stages[stage].settings["working_gsd"] for stage in ("roi", "keypoints"))
        if trained != running:
            log.warning(
                "the roi stage was trained with working_gsd=%s, and will run with the keypoints stage's %s;"
                " train one at that scale, and give it as --roi",
                trained,
                running,
            )


def _require_part_of_model(stage: str, source: str, options: dict[str, Any]) -> None:
    """Pre-training alone would give the shipped model under another name."""
    last = STAGES[kind_of(stage)][-1]
    if stage in ("vqvae", "cvae") and not options[last]:
        raise InputError(f"{source}: holds {stage} weights, which only pre-train; train {last} from them")
    if options["kind"] not in (None, kind_of(stage)):
        raise InputError(f"{source}: holds {stage} weights, which are no part of a {options['kind']}")
