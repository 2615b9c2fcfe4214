"""Training a model's stages in order, each in a child process, and writing the model."""

import os
import sys
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from wamitrack.errors import InputError
from wamitrack.model_files.folder import STAGES, check_replaceable
from wamitrack.model_files.outcome import Outcome
from wamitrack.training.children import run_child
from wamitrack.training.config_names import STAGE_NAMES, WARM_START, stage_of
from wamitrack.training.job import StageJob
from wamitrack.training.runs import RunFolder
from wamitrack.training.wandb_runs import before_the_trials_run, log_model, stage_environment

# Stage: the option by which it is given an earlier stage's run, and that stage.
UPSTREAM = {
    "vqvae": ("data.roi", "roi"),
    "keypoints": ("model.vqvae", "vqvae"),
    "tracker": ("model.cvae", "cvae"),
}
# A fine-tuned model keeps its own encoder, so these stages' results would go unused.
PRETRAINING = ("vqvae", "cvae")


@dataclass(frozen=True)
class Pipeline:
    kind: str
    folder: Path
    configs: list[str]
    init: str | None
    flags: list[str]

    def run(self) -> None:
        jobs = self.jobs()
        if asked := [job for job in jobs.values() if job.questions]:
            print("\n---\n".join(job.answers() for job in asked))
            return
        self.check()
        if self.train():
            outcome = Outcome.read(self.folder)
            verdict = f"== model\n{outcome}\nUse the model" if outcome else "The model is ready: use it"
            print(f"{verdict} with --model {self.folder}", file=sys.stderr)

    def train(self) -> bool:
        """Run the stages; return whether this is the process that then wrote the model."""
        jobs = self.jobs()
        last = list(jobs)[-1]
        for number, (stage, job) in enumerate(jobs.items()):
            environment = stage_environment(self.folder, stage == last) | _rendezvous(number)
            print(f"== {stage}", file=sys.stderr)
            with nullcontext() if stage == last else before_the_trials_run(self.folder):
                status = run_child(job.words(), environment).status
            if status:
                sys.exit(status)
        # torchrun and SLURM start this command once for each rank.
        if is_first := int(os.environ.get("RANK", os.environ.get("SLURM_PROCID", 0))) == 0:
            self.write_model()
            log_model(self.model, jobs[last].folder.path)
        return is_first

    @property
    def model(self) -> Path:
        return self.folder / "model"

    def write_model(self) -> None:
        """Write `model` from the finished stages. One that did not run is copied from `init`."""
        from wamitrack.model_files.weights import read_weights
        from wamitrack.training.export import write_model  # torch takes seconds to import
        from wamitrack.training.fine_tuned_detector import write_fine_tuned_detector

        jobs = self.jobs()
        outcome = Outcome.read(jobs[STAGES[self.kind][-1]].folder.path)
        if self.init and outcome and self.kind == "detector":
            outcome = write_fine_tuned_detector(self.init, self.folder, self.model)
        else:  # a tracker's validation follows whole sequences, so its stage has judged the whole model
            sources = {
                stage: jobs[stage].folder.path if stage in jobs else str(self.init)
                for stage in STAGES[self.kind]
            }
            write_model([read_weights(source, stage) for stage, source in sources.items()], self.model)
        if outcome:
            outcome.write(self.folder)

    def check(self) -> None:
        """Raise if any stage's options are wrong, before the first one trains."""
        check_replaceable(self.model, self.kind)
        for stage, job in self.jobs().items():
            try:
                job.check()
            except InputError as error:
                raise InputError(f"{stage} stage: {error}") from error

    def jobs(self) -> dict[str, StageJob]:
        return {
            stage: self._job(stage) for stage in STAGES[self.kind] if not (self.init and stage in PRETRAINING)
        }

    def _job(self, stage: str) -> StageJob:
        """A config file that names a stage goes to that one alone."""
        configs = [name for name in self.configs if stage_of([name]) in (None, stage)]
        configs += [WARM_START] if self.init and self._began_as_warm_start() else []
        option, upstream = UPSTREAM.get(stage, (None, ""))
        wiring = [f"--{option}={self.folder / upstream}"] if option and not self.init else []
        return StageJob(
            "fit",
            RunFolder(self.folder / stage),
            [stage, *configs],
            self.init,
            wiring + self._flags_for(stage),
        )

    def _began_as_warm_start(self) -> bool:
        """Earlier releases had no other `--init`, and a pipeline's later stages go on as its first began."""
        first = RunFolder(self.folder / STAGES[self.kind][0])
        return first.latest.is_file() and "KeepStartingWeights" not in first.config.read_text("utf-8")

    def _flags_for(self, stage: str) -> list[str]:
        """Return the flags for all stages, then this stage's own without its name."""
        shared: list[str] = []
        own: list[str] = []
        into = shared
        for word in self.flags:
            if word.startswith("--"):
                prefix, _, rest = word[2:].partition(".")
                into = shared
                if prefix in STAGE_NAMES:
                    if self.init and prefix in PRETRAINING:
                        raise InputError(
                            f"{word}: with --init the model keeps its own encoder, so no {prefix} stage runs"
                        )
                    if prefix not in STAGES[self.kind]:
                        raise InputError(f"{word}: the {self.kind} has no {prefix} stage")
                    into, word = own if prefix == stage else [], f"--{rest}"
            into.append(word)
        return shared + own


def _rendezvous(stage_number: int) -> dict[str, str]:
    """Under torchrun or SLURM, give each stage a port of its own, free of the last one's stale keys."""
    launcher = os.environ.get("MASTER_PORT") or os.environ.get("SLURM_JOB_ID")
    if launcher is None:
        return {}
    # Below the ports that Linux hands out by itself, and apart from those of jobs next in line.
    port = 15000 + (int(launcher) + 3001 * (stage_number + 1)) % 15000
    return {"MASTER_PORT": str(port), "TORCHELASTIC_USE_AGENT_STORE": "False"}
