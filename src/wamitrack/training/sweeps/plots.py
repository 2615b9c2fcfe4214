"""Optuna's plots of a sweep."""

import json
import warnings
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.trial import FrozenTrial, TrialState, create_trial
from optuna.visualization.matplotlib import plot_intermediate_values, plot_slice

from wamitrack.io.atomic import atomic_file
from wamitrack.training.sweeps.sweep_file import SweepFile

# Sharp on a screen, at about 350 pixels a panel.
PLOT_DPI = 110


def plot_trials(study: optuna.Study, best: FrozenTrial, file: SweepFile, folder: Path) -> list[Path]:
    """Draw the trials' results against each parameter, and their validations."""
    plt.switch_backend("agg")
    slices, curves = folder / "trials.png", folder / "curves.png"
    # Optuna sets a style for the whole process, and warns that its matplotlib plots are experimental.
    with plt.rc_context(), warnings.catch_warnings(action="ignore"):
        panels: Any = plot_slice(_as_given(study, file), target_name=file.metric.name)  # one, or an array
        for axes in np.ravel(panels):
            axes.set_title("")
            axes.tick_params("x", which="both", labelrotation=45)
        has_pruned = bool(study.get_trials(states=[TrialState.PRUNED]))
        plt.suptitle("Grey trials were stopped early" if has_pruned else "")
        _save(slices)

        axes = plot_intermediate_values(study)
        line = axes.plot(list(best.intermediate_values), list(best.intermediate_values.values()), "ko-")
        axes.legend(line, [f"trial {best.number}, the best"])
        axes.set(xlabel="validation", ylabel=file.metric.name, title="")
        axes.locator_params("x", integer=True)
        _save(curves)
    return [slices, curves]


def _as_given(study: optuna.Study, file: SweepFile) -> optuna.Study:
    """Return the trials with the values that they were given, in place of Optuna's draws."""
    scored = [trial for trial in study.trials if _has_result(trial)]
    varied = {name: each for name, each in file.parameters.items() if each.kind != "constant"}
    axes: dict[str, BaseDistribution] = {}
    for name, parameter in (varied or file.parameters).items():
        values = [_label(trial.user_attrs["values"][name]) for trial in scored]
        if parameter.values or parameter.kind == "constant":
            axes[name] = CategoricalDistribution([_label(choice) for choice in parameter.choices or []])
        else:
            is_log = parameter.is_logarithmic and min(values) > 0
            axes[name] = FloatDistribution(min(values), max(values), log=is_log)
    shown = optuna.create_study()
    for trial in study.trials:
        if not _has_result(trial):
            shown.add_trial(create_trial(state=TrialState.FAIL))  # so that the others keep their numbers
            continue
        params = {name: _label(trial.user_attrs["values"][name]) for name in axes}
        # Optuna leaves a pruned trial out, and draws one that breaks a constraint in grey.
        grey = {"constraints": [float(trial.state == TrialState.PRUNED)]}
        shown.add_trial(create_trial(value=trial.value, params=params, distributions=axes, system_attrs=grey))
    return shown


def _has_result(trial: FrozenTrial) -> bool:
    return trial.value is not None and bool(np.isfinite(trial.value))


def _label(value: Any) -> Any:
    text = json.dumps(value) if isinstance(value, list | dict) else value
    return text.replace("$", r"\$") if isinstance(text, str) else text  # or matplotlib reads it as a formula


def _save(path: Path) -> None:
    with atomic_file(path) as draft:
        plt.savefig(draft, dpi=PLOT_DPI, bbox_inches="tight")
    plt.close()
