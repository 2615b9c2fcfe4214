"""The detector paper's ablations: the packaged sweeps' trials at the default size, on equal budgets."""

import argparse
import functools
import itertools
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import torch
import yaml

from wamitrack import Detector, open_sequence
from wamitrack.data.labels import read_truth
from wamitrack.data.results.detections import as_table
from wamitrack.data.sequences.sequence import TRUTH_FILE
from wamitrack.datamodules.clip_samples import TEST, ClipMixture, RandomClips
from wamitrack.detection.cascade import CascadeStage
from wamitrack.detection.model import DetectorModel
from wamitrack.detection.tile_readers import HostTileReader
from wamitrack.evaluation.metrics.tables import Ranking, Rules
from wamitrack.io.text_tables import format_table
from wamitrack.lightning_modules import KeypointTransformer
from wamitrack.lightning_modules.scores import DetectionScore
from wamitrack.model_files.runners import TorchRunner
from wamitrack.networks.architecture import ClipSpec
from wamitrack.objectives.batches import ClipBatch
from wamitrack.simulation import Stills
from wamitrack.training.config_names import CONFIGS

SWEEPS = ("clip_length", "codebook_size", "features", "loss")
DEFAULTS = ("frames=5", "features=vqvae", "loss=focal", "beta=0.01")
VQVAE_STEPS = 100
TEST_BATCHES = 40
BATCH = 16
THRESHOLDS = [0.06 + 0.03 * n for n in range(12)]


@dataclass(frozen=True)
class Trial:
    settings: tuple[str, ...]
    """Those that differ from the defaults, so that sweeps share the default's runs."""
    seed: int

    def folder(self, work: Path) -> Path:
        return work / "-".join([*(short(each) for each in self.settings), f"seed={self.seed}"])

    @property
    def encoding(self) -> "Trial":
        return replace(self, settings=tuple(each for each in self.settings if each.startswith("vqvae.")))


def short(setting: str) -> str:
    name, _, value = setting.partition("=")
    return f"{name.rpartition('.')[2]}={value}"


def grid(sweep: str) -> dict[str, tuple[str, ...]]:
    parameters = yaml.safe_load((CONFIGS / f"sweeps/ablation_{sweep}.yaml").read_bytes())["parameters"]
    choices = [
        [f"{name}={each}" for each in spec.get("values") or [spec["value"]]]
        for name, spec in parameters.items()
    ]
    return {
        " ".join(map(short, row)): tuple(each for each in row if short(each) not in DEFAULTS)
        for row in itertools.product(*choices)
    }


def train(trial: Trial, options: argparse.Namespace) -> None:
    def fit(stage: str, steps: int, flags: list[str]) -> None:
        command = [
            *(
                sys.executable,
                "-m",
                "wamitrack",
                "fit",
                f"--config={stage}",
                f"--seed_everything={trial.seed}",
            ),
            *(f"--run={trial.folder(options.work) / stage}", f"--data.stills=[{options.stills}]"),
            *(f"--trainer.max_steps={steps}", f"--trainer.val_check_interval={steps}"),
            *("--data.num_workers=0", "--data.flight_reuse=24", "--data.val_samples=8"),
        ]
        subprocess.run([*command, *flags], check=True)

    fit("vqvae", VQVAE_STEPS, [f"--{each.removeprefix('vqvae.')}" for each in trial.encoding.settings])
    own = [f"--{each}" for each in trial.settings if each not in trial.encoding.settings]
    fit("keypoints", options.steps, [f"--model.vqvae={trial.folder(options.work) / 'vqvae'}", *own])


@functools.cache
def simulated_batches(spec: ClipSpec, stills: Path) -> list[ClipBatch]:
    clips = RandomClips(spec, ClipMixture([], 1, 0.3, Stills([stills]), 1), 0, TEST, augment=False)
    return [clips.collate([clips.sample(n * BATCH + m) for m in range(BATCH)]) for n in range(TEST_BATCHES)]


def score(trial: Trial, options: argparse.Namespace) -> dict[str, float]:
    """F1 at each set's best threshold, since the losses give scores of different sizes."""
    module = KeypointTransformer(init=str(trial.folder(options.work) / "keypoints")).eval()
    simulated = DetectionScore(THRESHOLDS, radius=5)
    with torch.inference_mode():
        for batch in simulated_batches(module.sample_spec, options.stills):
            simulated.update(module.validation_output(batch))
    figures, shipped = {"simulated": simulated.compute()["f1"]}, DetectorModel.load(device="cpu")
    keypoints = CascadeStage(
        HostTileReader(TorchRunner(module.network, "cpu")), module.sample_spec, THRESHOLDS[0]
    )
    detector = Detector(replace(shipped, cascade=replace(shipped.cascade, keypoints=keypoints)))
    for path, gsd, radius in options.on:
        found = as_table(detector.detect(open_sequence(path, float(gsd), fps=2)))
        _, precision, recall = Ranking.of(
            found, read_truth(Path(path, TRUTH_FILE)), Rules(float(radius))
        ).curve()
        figures[Path(path).name] = (2 * precision * recall / (precision + recall + 1e-9)).max(initial=0)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="for the runs; finished ones are not repeated")
    parser.add_argument("--stills", type=Path, required=True)
    parser.add_argument("--on", nargs=3, action="append", default=[], metavar=("SEQUENCE", "GSD", "RADIUS"))
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--jobs", type=int, default=2, help="runs at a time")
    parser.add_argument("--train-only", action="store_true")
    options = parser.parse_args()

    rows = {
        name: [Trial(settings, seed) for seed in range(options.seeds)]
        for sweep in SWEEPS
        for name, settings in grid(sweep).items()
    }
    trials = list(dict.fromkeys(itertools.chain(*rows.values())))
    waiting = [
        each
        for each in trials
        if not (each.folder(options.work) / "keypoints/checkpoints/best.ckpt").exists()
    ]
    with ThreadPoolExecutor(options.jobs) as pool:
        list(pool.map(lambda trial: train(trial, options), waiting))
    if options.train_only:
        return
    scores, table = {trial: score(trial, options) for trial in trials}, []
    for name, seeds in rows.items():
        columns = {key: [scores[trial][key] for trial in seeds] for key in scores[seeds[0]]}
        spreads = {
            key: f"{statistics.mean(each):.3f} ± {(max(each) - min(each)) / 2:.3f}"
            for key, each in columns.items()
        }
        table.append({"setting": name} | spreads)
    print(format_table(table))


if __name__ == "__main__":
    main()
