"""The end of a sweep: a table and plots of its trials, and the best one's config and weights."""

import csv
import json
import shutil
from pathlib import Path
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState

from wamitrack.errors import InputError
from wamitrack.io.atomic import atomic_file, atomic_folder
from wamitrack.io.spreadsheets import as_spreadsheet_text
from wamitrack.io.text_tables import format_table
from wamitrack.model_files.outcome import Outcome
from wamitrack.training.runs import RunFolder
from wamitrack.training.sweeps.plots import plot_trials
from wamitrack.training.sweeps.sweep_file import SweepFile

STATES = {TrialState.COMPLETE: "finished", TrialState.PRUNED: "stopped early", TrialState.FAIL: "failed"}


def trial_run(folder: Path, number: int) -> Path:
    return folder / f"trial-{number:03d}"


def summarise(study: optuna.Study, file: SweepFile, folder: Path) -> None:
    finished = study.get_trials(states=[TrialState.COMPLETE])
    unchanged = {trial.number for trial in finished if _kept_its_start(trial_run(folder, trial.number))}
    rows = [_row(trial, file, trial.number in unchanged) for trial in study.trials]
    with atomic_file(folder / "trials.csv") as draft, draft.open("w", newline="", encoding="utf-8") as table:
        lines = [list(rows[0]), *(row.values() for row in rows)]
        csv.writer(table).writerows(map(as_spreadsheet_text, cells) for cells in lines)
    print(format_table([dict(row) for row in rows]))
    if not finished:
        raise InputError(f"{folder}: no trial finished and logged {file.metric.name}")
    # Such a trial's figure is that of weights which it did not keep.
    best = _best([trial for trial in finished if trial.number not in unchanged] or finished, file)
    keep = _keep_pipeline if file.pipeline else _keep_stage
    config, weights = keep(trial_run(folder, best.number), folder)
    plots = plot_trials(study, best, file, folder)
    print(f"\nBest: trial {best.number}, {file.metric.name} {best.value:.6g}")
    if best.number in unchanged:
        print(f"No trial beat the starting weights by more than chance, so {weights} holds those")
        print(f"That trial's config is {config}")
    else:
        print(f"Its config is {config}, and its weights {weights}")
    print(f"The plots are {' and '.join(map(str, plots))}")


def _kept_its_start(run: Path) -> bool:
    outcome = Outcome.read(run)
    return outcome is not None and not outcome.adapted


def _best(trials: list[FrozenTrial], file: SweepFile) -> FrozenTrial:
    figures = [trial.values[0] for trial in trials]
    return trials[figures.index(file.metric.best_of(figures))]


def _row(trial: FrozenTrial, file: SweepFile, is_unchanged: bool) -> dict[str, str]:
    remark = "kept the starting weights" if is_unchanged else trial.user_attrs.get("failure")
    state = ": ".join(filter(None, [STATES[trial.state], remark]))
    values = trial.user_attrs.get("values") or dict.fromkeys(file.parameters)
    cells = {"trial": trial.number, "state": state, file.metric.name: trial.value} | values
    return {name: _text(cell) for name, cell in cells.items()}


def _keep_stage(run: Path, folder: Path) -> tuple[Path, Path]:
    config, weights = folder / "best.yaml", folder / "best.ckpt"
    for source, copy in ((RunFolder(run).config, config), (RunFolder(run).best, weights)):
        with atomic_file(copy) as draft:
            shutil.copyfile(source, draft)
    return config, weights


def _keep_pipeline(run: Path, folder: Path) -> tuple[Path, Path]:
    """Its config is a preset: a folder with a file for each stage."""
    with atomic_folder(preset := folder / "best") as draft:
        for config in run.glob("*/config.yaml"):
            shutil.copyfile(config, draft / f"{config.parent.name}.yaml")
    with atomic_folder(model := folder / "model") as draft:
        shutil.copytree(run / "model", draft, dirs_exist_ok=True)
    return preset, model


def _text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)
