"""The end of a sweep: a table and a plot of its trials, and the best one's config and weights."""

import csv
import json
import shutil
from pathlib import Path
from typing import Any

import optuna
from matplotlib.figure import Figure
from optuna.trial import FrozenTrial, TrialState

from wamitrack.errors import InputError
from wamitrack.io.atomic import whole_file, whole_folder
from wamitrack.io.text_tables import format_table
from wamitrack.training.runs import RunFolder
from wamitrack.training.sweeps.sweep_file import SweepFile

STATES = {TrialState.COMPLETE: "finished", TrialState.PRUNED: "stopped early", TrialState.FAIL: "failed"}
PLOTS_IN_A_ROW = 4


def trial_run(folder: Path, number: int) -> Path:
    return folder / f"trial-{number:03d}"


def summarise(study: optuna.Study, file: SweepFile, folder: Path) -> None:
    rows = [_row(trial, file.metric) for trial in study.trials]
    with whole_file(folder / "trials.csv") as draft, draft.open("w", newline="", encoding="utf-8") as table:
        csv.writer(table).writerows(map(_inert, cells) for cells in (rows[0], *map(dict.values, rows)))
    print(format_table([dict(row) for row in rows]))
    if not study.get_trials(states=[TrialState.COMPLETE]):
        raise InputError(f"{folder}: no trial finished and logged {file.metric}")
    best, plot = study.best_trial, folder / "trials.png"
    _plot([trial for trial in study.trials if trial.value is not None], best, file, plot)
    keep = _keep_pipeline if file.pipeline else _keep_stage
    config, weights = keep(trial_run(folder, best.number), folder)
    print(f"\nBest: trial {best.number}, {file.metric} {study.best_value:.6g}")
    print(f"Its config is {config}, its weights {weights}, and the plot {plot}")


def _row(trial: FrozenTrial, metric: str) -> dict[str, str]:
    state = ": ".join(filter(None, [STATES[trial.state], trial.user_attrs.get("failure")]))
    cells = {"trial": trial.number, "state": state, metric: trial.value} | trial.user_attrs["values"]
    return {name: _text(cell) for name, cell in cells.items()}


def _keep_stage(run: Path, folder: Path) -> tuple[Path, Path]:
    config, weights = folder / "best.yaml", folder / "best.ckpt"
    for source, copy in ((RunFolder(run).config, config), (RunFolder(run).best, weights)):
        with whole_file(copy) as draft:
            shutil.copyfile(source, draft)
    return config, weights


def _keep_pipeline(run: Path, folder: Path) -> tuple[Path, Path]:
    """Its config is a preset: a folder with a file for each stage."""
    with whole_folder(preset := folder / "best") as draft:
        for config in run.glob("*/config.yaml"):
            shutil.copyfile(config, draft / f"{config.parent.name}.yaml")
    with whole_folder(model := folder / "model") as draft:
        shutil.copytree(run / "model", draft, dirs_exist_ok=True)
    return preset, model


def _text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)


def _inert(cell: str) -> str:
    """Keep a spreadsheet from running a swept value as a formula."""
    is_negative = cell[:1] == "-" and cell[1:].replace(".", "").replace("e-", "").replace("e+", "").isdigit()
    return f"'{cell}" if cell[:1] in tuple("=+-@") and not is_negative else cell


def _plot(trials: list[FrozenTrial], best: FrozenTrial, file: SweepFile, path: Path) -> None:
    varied = [parameter for parameter in file.parameters if "value" not in parameter.spec]
    columns, rows = min(len(varied) + 1, PLOTS_IN_A_ROW), len(varied) // PLOTS_IN_A_ROW + 1
    figure = Figure((3.4 * columns, 3 * rows + 0.3), layout="constrained")
    for n, parameter in enumerate([None, *varied]):
        axes = figure.add_subplot(rows, columns, n + 1, ylabel=file.metric if n % columns == 0 else "")
        axes.set_xlabel(parameter.name if parameter else "trial", parse_math=False)
        groups = [
            [trial for trial in trials if trial.state == state]
            for state in (TrialState.COMPLETE, TrialState.PRUNED)
        ]
        for group, label, marker, colour in zip(
            [*groups, [best]],
            ("finished", "stopped early", "best"),
            "ox*",
            ("#0072B2", "#999999", "#D55E00"),
            strict=True,
        ):
            places = [
                trial.user_attrs["values"][parameter.name] if parameter else trial.number for trial in group
            ]
            if parameter and "values" in parameter.spec:
                places = [_text(place).replace("$", r"\$") or "null" for place in places]
            axes.scatter(
                places,
                [float(trial.value or 0) for trial in group],
                140 if label == "best" else 36,
                colour,
                marker=marker,
                label=label,
            )
        if parameter is None:
            axes.locator_params(axis="x", integer=True)
            figure.legend(loc="outside upper center", ncols=3, frameon=False)
        elif "log" in parameter.spec.get("distribution", ""):
            axes.set_xscale("log")
    with whole_file(path) as draft:
        figure.savefig(draft, dpi=110)
