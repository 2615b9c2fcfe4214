"""Training a model's stages in order, each in a child process, and writing the model."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from wamitrack.errors import InputError
from wamitrack.models.folder import STAGES
from wamitrack.training.children import run_child
from wamitrack.training.config_names import STAGE_NAMES, config_paths, stage_of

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
        commands = {stage: self.fit_command(stage) for stage in STAGES[self.kind]}
        trained = [stage for stage in commands if not (self.init and stage in PRETRAINING)]
        for stage in trained:
            print(f"== {stage}", file=sys.stderr)
            run_child(commands[stage])
        # torchrun and SLURM start this command once for each rank.
        if int(os.environ.get("RANK", os.environ.get("SLURM_PROCID", 0))) == 0:
            from wamitrack.models.export import write_model
            from wamitrack.models.weights import read_weights

            sources = {
                stage: self.folder / stage if stage in trained else str(self.init) for stage in commands
            }
            write_model(
                [read_weights(source, stage) for stage, source in sources.items()], self.folder / "model"
            )
            print(f"The model is ready: use it with --model {self.folder}", file=sys.stderr)

    def fit_command(self, stage: str) -> list[str]:
        """Return a stage's arguments: configs, then what the pipeline wires up, then the user's flags."""
        stages = {name: stage_of([name]) for name in self.configs}
        configs = [name for name in self.configs if stages[name] in (None, stage)]
        config_paths(stage, configs)  # a misspelt name fails before any stage trains
        command = ["fit", f"--run={self.folder / stage}", *(f"--config={name}" for name in (stage, *configs))]
        if self.init:
            command.append(f"--init={self.init}")
        elif stage in UPSTREAM:
            option, upstream = UPSTREAM[stage]
            command.append(f"--{option}={self.folder / upstream}")
        return command + self._flags_for(stage)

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
                    if prefix not in STAGES[self.kind]:
                        raise InputError(f"{word}: the {self.kind} has no {prefix} stage")
                    into, word = own if prefix == stage else [], f"--{rest}"
            into.append(word)
        return shared + own
