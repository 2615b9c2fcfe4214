"""Running a sweep file on this machine, with Optuna in place of the W&B server."""

import json
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import optuna
from optuna.trial import TrialState

from wamitrack.errors import InputError
from wamitrack.model_files.folder import STAGES, check_replaceable
from wamitrack.training.children import run_child
from wamitrack.training.overrides import as_flags
from wamitrack.training.runs import RunFolder
from wamitrack.training.sweeps.summary import summarise, trial_run
from wamitrack.training.sweeps.sweep_file import SweepFile

DEFAULT_TRIALS = 20
RANDOM_FIRST_TRIALS = 5


@dataclass(frozen=True)
class Sweep:
    file: SweepFile
    folder: Path
    flags: list[str]
    """Given to every trial."""

    def command(self, values: dict[str, Any], run: Path) -> list[str]:
        # The swept values come last, so that they win over every flag.
        return [*self.file.command, f"--run={run}", *self.flags, *as_flags(values)]

    def run(self, trials: int | None, check: Callable[[list[str]], None]) -> None:
        """Run trials until there are so many. `check` raises if a command could not start."""
        grid = self.file.grid() if self.file.method == "grid" else None
        asked = trials or self.file.run_cap
        wanted = len(grid[:asked]) if grid else asked or DEFAULT_TRIALS
        check(self.command(self.file.example(), self.folder / "unused"))
        if self.file.pipeline:
            check_replaceable(self.folder / "model", self.file.pipeline)
        with RunFolder(self.folder).claimed():
            study = self._open_study()
            for interrupted in study.get_trials(states=[TrialState.RUNNING]):
                self._run_trial(study, optuna.Trial(study, interrupted._trial_id), grid)
            while (number := len(study.trials)) < wanted:
                # A seed for each trial, so that a resumed sweep does not draw its first trials again.
                bayes = optuna.samplers.TPESampler(n_startup_trials=RANDOM_FIRST_TRIALS, seed=number)
                study.sampler = (
                    bayes if self.file.method == "bayes" else optuna.samplers.RandomSampler(number)
                )
                self._run_trial(study, study.ask(), grid)
            summarise(study, self.file, self.folder)

    def _open_study(self) -> optuna.Study:
        stopping = self.file.early_terminate
        eta = int(stopping.get("eta", 3)) if stopping else 0
        pruner: optuna.pruners.BasePruner = optuna.pruners.NopPruner()
        if stopping:
            first = stopping.get("min_iter") or stopping.get("max_iter", 1) / eta ** stopping.get("s", 1)
            pruner = optuna.pruners.SuccessiveHalvingPruner(max(round(first), 1), eta)
        study = optuna.create_study(
            storage=f"sqlite:///{self.folder.resolve() / 'sweep.db'}",
            study_name="sweep",
            direction="maximize" if self.file.maximise else "minimize",
            pruner=pruner,
            load_if_exists=True,
        )
        space = [
            self.file.metric,
            self.file.maximise,
            [[parameter.name, parameter.spec] for parameter in self.file.parameters],
        ]
        if study.user_attrs.get("space", space) != space:
            raise InputError(f"{self.folder}: holds a sweep over other parameters, or for another metric")
        study.set_user_attr("space", space)
        return study

    def _run_trial(self, study: optuna.Study, trial: optuna.Trial, grid: list[dict[str, Any]] | None) -> None:
        values = (
            grid[trial.number]
            if grid
            else {parameter.name: parameter.suggest(trial) for parameter in self.file.parameters}
        )
        trial.set_user_attr("values", values)
        run = trial_run(self.folder, trial.number)
        last_stage = RunFolder(run / STAGES[self.file.pipeline][-1] if self.file.pipeline else run)
        print(f"== trial {trial.number}: {json.dumps(values)}", file=sys.stderr)
        reported = len(study.trials[trial.number].intermediate_values)

        def is_hopeless() -> bool:
            nonlocal reported
            for value in last_stage.logged(self.file.metric)[reported:]:
                reported += 1
                trial.report(value, reported)
                if trial.should_prune():
                    return True
            return False

        child = run_child(self.command(values, run), stop_when=is_hopeless)
        figures = [value for value in last_stage.logged(self.file.metric) if math.isfinite(value)]
        if child.was_stopped:
            study.tell(trial, state=TrialState.PRUNED)
        elif child.status or not figures:
            trial.set_user_attr(
                "failure",
                f"exit status {child.status}"
                if child.status
                else f"no finite {self.file.metric} was logged",
            )
            study.tell(trial, state=TrialState.FAIL)
        else:
            is_hopeless()  # so that later trials are measured against all of this one
            study.tell(trial, (max if self.file.maximise else min)(figures))
