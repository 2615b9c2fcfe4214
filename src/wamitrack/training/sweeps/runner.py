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
from wamitrack.training.sweeps.study import open_study
from wamitrack.training.sweeps.summary import summarise, trial_run
from wamitrack.training.sweeps.sweep_file import SweepFile

# For a search with no `run_cap`, which W&B would run for ever.
DEFAULT_TRIALS = 20
# Trials that `bayes` draws at random, before its model has enough to go on.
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
        check(self.command(self.file.example(), self.folder / "unused"))
        if self.file.pipeline:
            check_replaceable(self.folder / "model", self.file.pipeline)
        with RunFolder(self.folder).claimed():
            study, wanted = open_study(self.file, self.folder), self._wanted(trials)
            for interrupted in study.get_trials(states=[TrialState.RUNNING]):
                self._run_trial(study, optuna.Trial(study, interrupted._trial_id), wanted)
            while len(study.trials) < wanted and not self._has_reached_target(study):
                self._run_trial(study, self._ask(study), wanted)
            summarise(study, self.file, self.folder)

    def _wanted(self, trials: int | None) -> int:
        asked = trials or self.file.run_cap
        if self.file.method == "grid":
            return min(asked or self.file.grid_size, self.file.grid_size)
        return asked or DEFAULT_TRIALS

    def _has_reached_target(self, study: optuna.Study) -> bool:
        is_any_finished = bool(study.get_trials(states=[TrialState.COMPLETE]))
        return is_any_finished and self.file.metric.is_reached_by(study.best_value)

    def _ask(self, study: optuna.Study) -> optuna.Trial:
        # A seed for each trial, so that a resumed sweep does not draw its first trials again.
        seed = len(study.trials)
        if self.file.method == "bayes":
            study.sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_FIRST_TRIALS, seed=seed)
        else:
            study.sampler = optuna.samplers.RandomSampler(seed)
        return study.ask({} if self.file.method == "grid" else self.file.search_space)

    def _run_trial(self, study: optuna.Study, trial: optuna.Trial, wanted: int) -> None:
        if "values" not in trial.user_attrs:
            if self.file.method != "grid" and trial.params.keys() != self.file.parameters.keys():
                trial.set_user_attr("failure", "stopped while it was drawn")
                study.tell(trial, state=TrialState.FAIL)
                return
            trial.set_user_attr("values", self.file.values_of(trial))
        values, metric = trial.user_attrs["values"], self.file.metric.name
        run = trial_run(self.folder, trial.number)
        last_stage = RunFolder(run / STAGES[self.file.pipeline][-1] if self.file.pipeline else run)
        to_come = max(wanted - trial.number - 1, 0)
        print(f"== trial {trial.number}, with {to_come} more to come: {json.dumps(values)}", file=sys.stderr)
        reported = len(study.trials[trial.number].intermediate_values)

        def is_hopeless() -> bool:
            nonlocal reported
            # Fine-tuning scores its starting weights at step 0, which are the same for every trial.
            for value in last_stage.logged(metric, from_step=1)[reported:]:
                reported += 1
                trial.report(value, reported)
                if trial.should_prune():
                    return True
            return False

        child = run_child(self.command(values, run), stop_when=is_hopeless)
        figures = [value for value in last_stage.logged(metric) if math.isfinite(value)]
        if child.was_stopped:
            study.tell(trial, state=TrialState.PRUNED)
        elif figures and not child.status:
            is_hopeless()  # so that later trials are measured against all of this one
            study.tell(trial, self.file.metric.best_of(figures))
        else:
            if not child.status and trial.number == 0:
                _require_column(last_stage, metric)
            failure = f"exit status {child.status}" if child.status else f"no finite {metric} was logged"
            trial.set_user_attr("failure", failure)
            study.tell(trial, state=TrialState.FAIL)


def _require_column(run: RunFolder, metric: str) -> None:
    """A misspelt metric shows only once a trial has logged its figures, and would waste all the others."""
    columns = [name for row in run.metric_rows()[:1] for name in row if name != "step"]
    if metric not in columns:
        raise InputError(f"{run.metrics}: has no {metric}, the sweep's metric, but only {', '.join(columns)}")
