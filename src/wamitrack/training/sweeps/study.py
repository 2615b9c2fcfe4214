"""The record of a sweep's trials: an Optuna study in `sweep.db`."""

import math
from pathlib import Path

import optuna
from optuna.distributions import BaseDistribution, FloatDistribution
from optuna.trial import FrozenTrial
from pydantic import ValidationError

from wamitrack.errors import InputError
from wamitrack.training.sweeps.parameters import Parameter
from wamitrack.training.sweeps.sweep_file import SweepFile

STUDY_NAME = "trials"
# Release 0.1.0's study, which holds the logarithm of whatever is drawn log-uniformly.
EARLIER_STUDY_NAME = "sweep"


def open_study(file: SweepFile, folder: Path) -> optuna.Study:
    """Begin the folder's study, or open it if it is of this search."""
    storage = optuna.storages.RDBStorage(f"sqlite:///{folder.resolve() / 'sweep.db'}")
    stored = {name: optuna.load_study(study_name=name, storage=storage) for name in _names_in(storage)}
    for name, study in stored.items():
        _check_same_search(study, file, folder)
        if name == STUDY_NAME and study.direction.name.lower() != file.metric.goal:
            optuna.delete_study(study_name=name, storage=storage)  # it has judged no trial yet
    study = optuna.create_study(
        storage=storage,
        study_name=STUDY_NAME,
        direction=file.metric.goal,
        pruner=file.early_terminate.pruner() if file.early_terminate else optuna.pruners.NopPruner(),
        load_if_exists=True,
    )
    specs = [
        [name, each.model_dump(mode="json", exclude_unset=True)] for name, each in file.parameters.items()
    ]
    study.set_user_attr("space", [file.metric.name, file.metric.goal == "maximize", specs])
    study.set_user_attr("is_grid", file.method == "grid")
    if earlier := stored.get(EARLIER_STUDY_NAME):
        study.add_trials(_migrated(trial, file) for trial in earlier.trials[len(study.trials) :])
    return study


def _names_in(storage: optuna.storages.BaseStorage) -> list[str]:
    return [name for name in optuna.get_all_study_names(storage) if name in (STUDY_NAME, EARLIER_STUDY_NAME)]


def _check_same_search(study: optuna.Study, file: SweepFile, folder: Path) -> None:
    if not study.trials:
        return
    metric, maximises, specs = study.user_attrs["space"]
    try:
        stored = [(name, Parameter.model_validate(spec)) for name, spec in specs]
    except ValidationError:
        stored = []
    if stored != list(file.parameters.items()):
        raise InputError(f"{folder}: holds a sweep over other parameters")
    if study.user_attrs.get("is_grid", file.method == "grid") != (file.method == "grid"):
        raise InputError(f"{folder}: holds a sweep by another method")
    # A misspelt metric may be mended, since it has judged no trial.
    is_judged = any(trial.state.is_finished() or trial.intermediate_values for trial in study.trials)
    if is_judged and (metric, maximises) != (file.metric.name, file.metric.goal == "maximize"):
        raise InputError(f"{folder}: holds a sweep that {'maximises' if maximises else 'minimises'} {metric}")


def _migrated(trial: FrozenTrial, file: SweepFile) -> FrozenTrial:
    """Keep the trial's values and results, and restate its draws for today's distributions."""
    params: dict[str, float] = {}
    distributions: dict[str, BaseDistribution] = {}
    for name, drawn in trial.params.items():
        space = file.search_space[name]
        if isinstance(space, FloatDistribution) and space.log:
            params[name], distributions[name] = min(max(math.exp(drawn), space.low), space.high), space
        elif space == trial.distributions[name]:
            params[name], distributions[name] = drawn, space
    trial.params, trial.distributions = params, distributions
    return trial
