"""Fine-tuning the detector on unlabelled footage: label, train, label again, and keep it if it is better."""

import hashlib
import json
import shutil
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

from wamitrack.data.sequences import Sequence, open_frames
from wamitrack.detection.detector import Detector
from wamitrack.errors import InputError
from wamitrack.io.atomic import whole_file, whole_folder
from wamitrack.model_files.folder import ModelFolder
from wamitrack.training.adaptation.comparing import Standing, compare
from wamitrack.training.adaptation.confirming import ModelLabels, label_vehicles
from wamitrack.training.adaptation.excerpts import check_outside, write_excerpts
from wamitrack.training.adaptation.writing import write_labels
from wamitrack.training.pipeline import Pipeline
from wamitrack.training.runs import RunFolder

REQUEST_FILE, OUTCOME_FILE = "request.json", "outcome.json"
# This share at the end of each excerpt is never a training clip's reference frame.
HELD_BACK = 0.25
# With fewer model-labelled points than this, no gain could be told from chance.
FEWEST_CONFIRMED = 30
# After the first round the model labels are fuller, and only they show what the sensor does to a vehicle.
LATER_SIMULATED_SHARE = 0.4
# A model scores high on the frames that it has learned, so it labels them at a higher threshold.
STRICTER, HIGHEST_THRESHOLD = 1.3, 0.6


@dataclass(frozen=True)
class Outcome:
    adapted: bool
    reason: str


@dataclass(frozen=True)
class Adaptation:
    sequence: Sequence
    folder: Path
    model: str
    device: str
    rounds: int
    configs: list[str]
    flags: list[str]
    """For each round's pipeline."""

    def run(self) -> Outcome:
        """Leave a model in the run folder: the adapted one, or else a copy of the original."""
        original = Detector.load(self.model, self.device)
        self._pipeline(1, original).check()
        self._check_folder()
        with RunFolder(self.folder).claimed():
            _write_json(self.folder / REQUEST_FILE, self._request())
            if not (self.folder / OUTCOME_FILE).is_file():
                _write_json(self.folder / OUTCOME_FILE, asdict(self._adapt(original)))
            return Outcome(**json.loads((self.folder / OUTCOME_FILE).read_bytes()))

    def _adapt(self, original: Detector) -> Outcome:
        excerpts = self._excerpts(original)
        last_trained = [int(len(excerpt) * (1 - HELD_BACK)) for excerpt in excerpts]
        teacher = original
        labels = first_labels = [label_vehicles(original, excerpt) for excerpt in excerpts]
        for number in range(1, self.rounds + 1):
            count = sum(
                int((each.confirmed.frame <= last).sum())
                for each, last in zip(labels, last_trained, strict=True)
            )
            if count < FEWEST_CONFIRMED:
                return self._keep_original(
                    f"tracks confirm only {count} positions of moving vehicles, too few to learn from"
                )
            print(f"== round {number} of {self.rounds}: {count} model-labelled points", file=sys.stderr)
            pipeline = self._pipeline(number, original)
            if not pipeline.model.is_dir():
                _write_data(pipeline.folder / "data", teacher, excerpts, labels, last_trained)
                pipeline.train()
            teacher = Detector.load(pipeline.model, self.device)
            labels = [label_vehicles(teacher, excerpt) for excerpt in excerpts]
        before, after = compare(first_labels, labels, last_trained)
        if not after.clearly_beats(before):
            return self._keep_original(f"no clear gain: {_summary(before, after)}")
        ModelFolder.open(pipeline.model, "detector").copy_to(self.folder / "model", after.threshold)
        return Outcome(True, _summary(before, after))

    def _keep_original(self, reason: str) -> Outcome:
        ModelFolder.open(self.model, "detector").copy_to(self.folder / "model")
        return Outcome(False, reason)

    def _excerpts(self, detector: Detector) -> list[Sequence]:
        folder = self.folder / "excerpts"
        if not folder.is_dir():
            with whole_folder(folder) as draft:
                write_excerpts(detector, self.sequence, draft)
        return [open_frames(path) for path in sorted(folder.iterdir())]

    def _pipeline(self, number: int, original: Detector) -> Pipeline:
        folder = self.folder / f"round-{number}"
        flags = [
            f"--data.root={folder / 'data'}",
            f"--data.cache={self.folder / 'cache'}",
            f"--keypoints.model.threshold={min(STRICTER * original.model_threshold, HIGHEST_THRESHOLD):.3f}",
            *_device_flags(self.device),
        ]
        flags += [f"--data.simulated_share={LATER_SIMULATED_SHARE}"] if number > 1 else []
        init = self.model if number == 1 else str(self.folder / f"round-{number - 1}/model")
        return Pipeline("detector", folder, ["adapt", *self.configs], init, flags + self.flags)

    def _request(self) -> dict[str, object]:
        sequence = self.sequence
        return {
            "footage": sequence.path.resolve().name,
            "bytes": sum(file.stat().st_size for file in sequence.store.files),
            "first frame": hashlib.sha256(sequence.read_area(sequence.numbers[0])[0].tobytes()).hexdigest(),
            "frames": str(sequence.numbers),
            "area": str(sequence.area_at(sequence.numbers[0])),
            "gsd": sequence.gsd,
            "fps": sequence.fps,
            "model": ModelFolder.open(self.model, "detector").digest(),
            "rounds": self.rounds,
            "options": [*self.configs, *self.flags],
        }

    def _check_folder(self) -> None:
        """Refuse a folder that holds anything but this same job."""
        check_outside(self.folder, self.sequence)
        path = self.folder / REQUEST_FILE
        if path.is_file():
            saved = json.loads(path.read_bytes())
            if changed := [name for name, value in self._request().items() if saved.get(name) != value]:
                raise InputError(
                    f"{self.folder}: has other settings ({', '.join(changed)}); use another --run"
                )
        elif self.folder.is_dir() and any(not entry.name.startswith(".") for entry in self.folder.iterdir()):
            raise InputError(f"{self.folder}: holds something other than a run of adapt, so it is left alone")


def _write_data(
    out: Path, teacher: Detector, excerpts: list[Sequence], labels: list[ModelLabels], last_trained: list[int]
) -> None:
    if out.is_dir():  # a stopped round resumes on the labels that it began with
        return
    with whole_folder(out) as draft:
        for excerpt, each, last in zip(excerpts, labels, last_trained, strict=True):
            write_labels(teacher, each, shutil.copytree(excerpt.path, draft / excerpt.path.name), last)


def _device_flags(device: str) -> list[str]:
    kind, _, number = device.partition(":")
    return [f"--trainer.accelerator={kind}", *([f"--trainer.devices=[{number}]"] if number else [])]


def _summary(before: Standing, after: Standing) -> str:
    return (
        f"on held-back frames, against {after.counts.hits + after.counts.misses} model-labelled points,"
        f" errors went from {before.counts.errors} to {after.counts.errors}"
    )


def _write_json(path: Path, content: dict[str, object]) -> None:
    with whole_file(path) as draft:
        draft.write_text(json.dumps(content, indent=2) + "\n", "utf-8")
