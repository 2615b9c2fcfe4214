"""Fine-tuning the detector on unlabelled footage: label, train, label again, and keep it if it is better."""

import hashlib
import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from wamitrack.data.sequences import Sequence, open_frames
from wamitrack.detection.model import DetectorModel
from wamitrack.errors import InputError
from wamitrack.io.atomic import atomic_file, atomic_folder
from wamitrack.model_files.folder import ModelFolder
from wamitrack.model_files.outcome import Outcome
from wamitrack.training.adaptation.comparing import compare
from wamitrack.training.adaptation.confirming import ModelLabels, label_vehicles, with_parked_in_doubt
from wamitrack.training.adaptation.excerpts import check_outside, shows_detail, write_excerpts
from wamitrack.training.adaptation.registered import RegisteredExcerpt
from wamitrack.training.adaptation.writing import write_labels
from wamitrack.training.config_names import WARM_START
from wamitrack.training.pipeline import Pipeline
from wamitrack.training.runs import RunFolder

REQUEST_FILE = "request.json"
# This share at the end of each excerpt is never a training clip's reference frame.
HELD_BACK_SHARE = 0.25
# With fewer model-labelled points than this, no gain could be told from chance.
FEWEST_CONFIRMED = 30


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
        original = DetectorModel.load(self.model, self.device)
        self._pipeline(1, original, detailed=False).check()
        self._check_folder()
        with RunFolder(self.folder).claimed():
            with atomic_file(self.folder / REQUEST_FILE) as draft:
                draft.write_text(json.dumps(self._request(), indent=2) + "\n", "utf-8")
            outcome = Outcome.read(self.folder) or self._adapt(original)
            outcome.write(self.folder)
            return outcome

    def _adapt(self, original: DetectorModel) -> Outcome:
        excerpts = [RegisteredExcerpt.of(each, original) for each in self._excerpts(original)]
        last_trained = [int(len(excerpt.sequence) * (1 - HELD_BACK_SHARE)) for excerpt in excerpts]
        # The detail branch sees parked vehicles well, and keeps that only if they are labelled too.
        teacher, detailed = original, shows_detail(original, excerpts[0].scale)
        labels = first_labels = [label_vehicles(original, excerpt, detailed) for excerpt in excerpts]
        for number in range(1, self.rounds + 1):
            count = sum(
                int(each.confirmed.moving[each.confirmed.frame <= last].sum())
                for each, last in zip(labels, last_trained, strict=True)
            )
            if count < FEWEST_CONFIRMED:
                return self._keep_original(
                    f"tracks confirm only {count} positions of moving vehicles, too few to learn from"
                )
            print(f"== round {number} of {self.rounds}: {count} model-labelled points", file=sys.stderr)
            pipeline = self._pipeline(number, original, detailed)
            if not pipeline.model.is_dir():
                if not detailed:
                    labels = [
                        with_parked_in_doubt(each, teacher, excerpt)
                        for each, excerpt in zip(labels, excerpts, strict=True)
                    ]
                _write_data(pipeline.folder / "data", excerpts, labels, last_trained)
                pipeline.train()
            teacher = DetectorModel.load(pipeline.model, self.device)
            labels = [label_vehicles(teacher, excerpt, detailed) for excerpt in excerpts]
        held_back = [each.sequence.numbers[last:] for each, last in zip(excerpts, last_trained, strict=True)]
        comparison = compare(first_labels, labels, excerpts, held_back, original.threshold)
        if not comparison.gain.is_clear:
            return self._keep_original(f"no clear gain: {comparison}")
        ModelFolder.open(pipeline.model, "detector").copy_to(self.folder / "model", comparison.threshold)
        return Outcome(True, str(comparison))

    def _keep_original(self, reason: str) -> Outcome:
        ModelFolder.open(self.model, "detector").copy_to(self.folder / "model")
        return Outcome(False, reason)

    def _excerpts(self, model: DetectorModel) -> list[Sequence]:
        folder = self.folder / "excerpts"
        if not folder.is_dir():
            with atomic_folder(folder) as draft:
                write_excerpts(model, self.sequence, draft)
        return [open_frames(path) for path in sorted(folder.iterdir())]

    def _pipeline(self, number: int, original: DetectorModel, detailed: bool) -> Pipeline:
        folder = self.folder / f"round-{number}"
        flags = [
            f"--data.root={folder / 'data'}",
            f"--data.cache={self.folder / 'cache'}",
            f"--seed_everything={number - 1}",
            # A branch that is left untrained no longer fits the features that it reads, so it is turned off.
            f"--data.detail_gsd={original.detail_gsd if detailed else 'null'}",
            *_device_flags(self.device),
        ]
        flags += [f"--keypoints.model.threshold={original.threshold}"] if detailed else []
        init = self.model if number == 1 else str(self.folder / f"round-{number - 1}/model")
        # A round's result is judged here, since its validation is on the simulator.
        presets = [WARM_START, "adapt", *(["adapt-detail"] if detailed else [])]
        return Pipeline("detector", folder, [*presets, *self.configs], init, flags + self.flags)

    def _request(self) -> dict[str, object]:
        sequence = self.sequence
        first, _ = sequence.first_readable(sequence.read_area)
        return {
            "footage": sequence.path.resolve().name,
            "bytes": sum(file.stat().st_size for file in sequence.store.files),
            "first frame": hashlib.sha256(first.tobytes()).hexdigest(),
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
    out: Path,
    excerpts: list[RegisteredExcerpt],
    labels: list[ModelLabels],
    last_trained: list[int],
) -> None:
    if out.is_dir():  # a stopped round resumes on the labels that it began with
        return
    with atomic_folder(out) as draft:
        for excerpt, each, last in zip(excerpts, labels, last_trained, strict=True):
            folder = shutil.copytree(excerpt.sequence.path, draft / excerpt.sequence.path.name)
            write_labels(
                each.confirmed[each.confirmed.frame <= last],
                each.doubtful,
                folder,
                excerpt.sequence.resolution,
            )


def _device_flags(device: str) -> list[str]:
    kind, _, number = device.partition(":")
    return [f"--trainer.accelerator={kind}", *([f"--trainer.devices=[{number}]"] if number else [])]
