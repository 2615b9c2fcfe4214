"""What `detect`, `track` and `follow` share: their progress is kept beside the output until it is whole."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wamitrack.cli.options import check_output
from wamitrack.data.results.writers import SUFFIXES, check_format
from wamitrack.data.sequences import Sequence
from wamitrack.errors import ControlPointError, InputError, Stopped
from wamitrack.io.atomic import check_writable, remove_drafts
from wamitrack.io.journal import JobFolder, Journal, OnProgress
from wamitrack.io.progress import progress_bar
from wamitrack.io.video_writer import WRITTEN_VIDEO_SUFFIXES
from wamitrack.model_files.folder import SHIPPED, ModelFolder

# The results do not depend on these options; or they depend on the files that these name.
_NOT_COMPARED = ("input", "out", "video", "paths", "model", "appearance", "detections")


def check_outputs(options: Namespace, sequence: Sequence | None, *inputs: Path | None) -> None:
    """Refuse now what could not be written at the end."""
    check_output(options.out, SUFFIXES, sequence, *inputs)
    if paths := getattr(options, "paths", None):
        check_output(paths, (".geojson",), sequence, *inputs)
        if paths.resolve() == options.out.resolve():
            raise InputError(f"{paths}: is named by both --out and --paths")
    if not getattr(options, "control_points", None):
        for path in filter(None, (options.out, paths)):
            check_format(path, sequence)
    if options.video:
        check_output(options.video, WRITTEN_VIDEO_SUFFIXES, sequence)
    for path in _outputs(options):
        check_writable(path)


def _outputs(options: Namespace) -> list[Path]:
    return list(filter(None, (options.out, options.video, getattr(options, "paths", None))))


@contextmanager
def long_job(
    command: str, options: Namespace, sequence: Sequence | None, **files: list[Path]
) -> Iterator[JobFolder]:
    """Yield the folder for the job's progress. `files` are those besides the footage that it depends on."""
    job: dict[str, object] = {"command": command}
    job["footage"] = sequence and [sequence.fingerprint(), sequence.resolution]
    job |= {f"--{name}": value for name, value in vars(options).items() if name not in _NOT_COMPARED}
    job |= {f"--{name}": [_stamp(path) for path in paths] for name, paths in files.items()}
    folder = JobFolder(options.out.with_name(f"{options.out.name}.progress"), job)
    with folder:
        for path in _outputs(options) if folder.is_made else ():
            remove_drafts(path.parent, of=path)
        try:
            yield folder
        except (Stopped, KeyboardInterrupt, ControlPointError):
            if folder.is_made:
                print(f"{folder.path}: holds the progress; the same command goes on from it", file=sys.stderr)
            raise


def model_files(model: str | None, kind: str) -> list[Path]:
    return sorted(ModelFolder.open(model or SHIPPED, kind).path.iterdir())


@contextmanager
def frame_progress(label: str, numbers: range, journal: Journal) -> Iterator[OnProgress]:
    """Yield a function that moves a progress bar to a frame. Say so if the pass is resumed."""
    done = len(numbers) if journal.is_complete else journal.count
    if done or journal.state:
        print(
            f"{journal.folder.path}: {label} goes on after {done} of {len(numbers)} frames", file=sys.stderr
        )
    with progress_bar(label, "frame", len(numbers), done) as bar:
        yield lambda number: bar.update(max(numbers.index(number) + 1 - bar.n, 0))


def _stamp(path: Path) -> tuple[str, int, int]:
    status = path.stat()
    return path.name, status.st_size, status.st_mtime_ns
