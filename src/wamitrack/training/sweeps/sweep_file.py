"""A Weights & Biases sweep file, read for running without their server."""

import itertools
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import optuna
from scipy.stats import norm

from wamitrack.errors import InputError
from wamitrack.model_files.folder import STAGES
from wamitrack.training.config_names import CONFIGS, read_config

METHODS = ("grid", "random", "bayes")
# W&B's names, less any `q_` in front: whether it is drawn as a normal, whether the result is
# raised to e, and whether `min` and `max` are given as results rather than as exponents.
DISTRIBUTIONS = {
    "uniform": (False, False, False),
    "log_uniform": (False, True, False),
    "log_uniform_values": (False, True, True),
    "normal": (True, False, False),
    "log_normal": (True, True, False),
}


@dataclass(frozen=True)
class Parameter:
    name: str
    spec: dict[str, Any]

    @property
    def choices(self) -> list[Any] | None:
        """Return every value, if they can be listed."""
        spec = self.spec
        if "value" in spec or "values" in spec:
            return [spec["value"]] if "value" in spec else list(spec["values"])
        return list(range(spec["min"], spec["max"] + 1)) if self._is_integer else None

    @property
    def _is_integer(self) -> bool:
        whole = all(isinstance(self.spec.get(end), int) for end in ("min", "max"))
        return bool(self.spec.get("distribution", "int_uniform" if whole else None) == "int_uniform")

    def suggest(self, trial: optuna.trial.BaseTrial) -> Any:
        spec = self.spec
        if self._is_integer:
            return trial.suggest_int(self.name, spec["min"], spec["max"])
        if (choices := self.choices) is not None:
            # By position, since Optuna stores no lists or mappings.
            return choices[trial.suggest_categorical(self.name, range(len(choices)))]
        kind = spec.get("distribution", "uniform")
        is_normal, is_log, given_as_values = DISTRIBUTIONS[kind.removeprefix("q_")]
        if is_normal:
            value = float(
                norm.ppf(
                    trial.suggest_float(self.name, 1e-6, 1 - 1e-6), spec.get("mu", 0), spec.get("sigma", 1)
                )
            )
        else:
            low, high = (
                math.log(float(spec[end])) if given_as_values else float(spec[end]) for end in ("min", "max")
            )
            value = trial.suggest_float(self.name, low, high)
        value = math.exp(value) if is_log else value
        return round(value / spec.get("q", 1)) * spec.get("q", 1) if kind.startswith("q_") else value


@dataclass(frozen=True)
class SweepFile:
    path: Path
    method: str
    metric: str
    maximise: bool
    parameters: list[Parameter]
    command: list[str]
    """The `fit` or `pipeline` arguments, without the run folder, W&B and the swept values."""
    run_cap: int | None
    early_terminate: dict[str, Any] | None

    @staticmethod
    def read(name: str) -> "SweepFile":
        """Read a file, or a packaged sweep by its name."""
        packaged = {path.stem: path for path in (CONFIGS / "sweeps").glob("*.yaml")}
        path = packaged.get(name, Path(name))
        if not path.is_file():
            raise InputError(f"{name}: no such file, and not one of {', '.join(sorted(packaged))}")
        config = read_config(path)
        try:
            sweep = SweepFile(
                path,
                config["method"],
                config["metric"]["name"],
                config["metric"].get("goal", "minimize") == "maximize",
                _parameters(config["parameters"]),
                _command(path, config["command"]),
                config.get("run_cap"),
                config.get("early_terminate"),
            )
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"{path}: a sweep needs method, metric.name, parameters and command ({error!r})"
            ) from error
        if sweep.method not in METHODS:
            raise InputError(f"{path}: method must be one of {', '.join(METHODS)}, not {sweep.method}")
        sweep.example()
        return sweep

    @property
    def pipeline(self) -> str | None:
        """Return the kind of model, if a trial is a whole pipeline."""
        kinds = (word for word in self.command if word in STAGES)
        return next(kinds, None) if self.command[0] == "pipeline" else None

    def example(self) -> dict[str, Any]:
        """Return one possible trial's values, and so check that each parameter can be drawn."""
        trial, values = optuna.create_study(sampler=optuna.samplers.RandomSampler(0)).ask(), {}
        for parameter in self.parameters:
            try:
                values[parameter.name] = parameter.suggest(trial)
            except (KeyError, TypeError, ValueError) as error:
                raise InputError(
                    f"{self.path}: {parameter.name} needs `values`, or `min` and `max` with a"
                    " distribution among"
                    f" int_uniform, {', '.join(DISTRIBUTIONS)} and their q_ forms ({error!r})"
                ) from error
            if self.method == "grid" and parameter.choices is None:
                raise InputError(f"{self.path}: a grid needs `values` for {parameter.name}")
        return values

    def grid(self) -> list[dict[str, Any]]:
        names = [parameter.name for parameter in self.parameters]
        combinations = itertools.product(*(parameter.choices or [] for parameter in self.parameters))
        return [dict(zip(names, values, strict=True)) for values in combinations]


def _parameters(specs: dict[str, Any], prefix: str = "") -> list[Parameter]:
    found = []
    for name, spec in specs.items():
        found += (
            _parameters(spec["parameters"], f"{prefix}{name}.")
            if "parameters" in spec
            else [Parameter(prefix + name, spec)]
        )
    return found


def _command(path: Path, command: list[Any]) -> list[str]:
    words = [str(word) for word in command]
    start = next((n for n, word in enumerate(words) if word in ("fit", "pipeline")), None)
    if start is None:
        raise InputError(f"{path}: its command must run `wamitrack fit` or `wamitrack pipeline`")
    joined: list[str] = []
    for word in words[start:]:
        if joined and joined[-1] in ("--config", "--run"):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return [
        word
        for word in joined
        if "${args" not in word and word != "--config=wandb" and not word.startswith("--run=")
    ]
