"""`wamitrack export`."""

from argparse import ArgumentParser
from pathlib import Path

from wamitrack.errors import InputError
from wamitrack.model_files.folder import STAGES, kind_of


def run(parser: ArgumentParser, arguments: list[str]) -> None:
    parser.epilog = (
        "Each stage's best checkpoint is taken from RUN, unless the stage is given a run of its own.\n\n"
        "example:\n  wamitrack export shipped --keypoints runs/keypoints --out my-model/"
    )
    parser.add_argument("source", metavar="RUN", help="a pipeline's run, a model folder or `shipped`")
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
    if Path(source).is_file():
        stage = StageWeights.of(read_checkpoint(source)).stage
        if not all(options[other] for other in STAGES[kind_of(stage)] if other != stage):
            raise InputError(
                f"{source}: holds the {stage} stage alone; name a model for the others, as in"
                f" `wamitrack export shipped --{stage} {source}`"
            )
    is_tracker = (Path(source) / "tracker").is_dir() or (Path(source) / "tracker.onnx").is_file()
    kind = options["kind"] or (
        "tracker" if is_tracker or options["cvae"] or options["tracker"] else "detector"
    )
    write_model([read_weights(options[stage] or source, stage) for stage in STAGES[kind]], options["out"])
