"""A Weights & Biases sweep file, read and checked for running without their server."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import optuna
from optuna.distributions import BaseDistribution
from pydantic import Field, ValidationError, field_validator, model_validator

from wamitrack.errors import InputError
from wamitrack.model_files.folder import STAGES
from wamitrack.training.config_names import CONFIGS, read_config
from wamitrack.training.sweeps.parameters import Number, Parameter, Section, Whole

Count = Annotated[Whole, Field(ge=1)]


class Metric(Section):
    name: Annotated[str, Field(min_length=1)]
    goal: Literal["minimize", "maximize"] = "minimize"
    target: Number | None = None
    # How W&B's own search scores a trial that failed or is still running. Optuna leaves those out.
    impute: Literal["latest", "best", "worst"] = "worst"
    impute_while_running: Literal["latest", "best", "worst", "false", False] = "false"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if "goal" not in self.model_fields_set and "loss" not in self.name:
            raise ValueError(f"{self.name} is no loss, so it needs a goal: minimize or maximize")
        return self

    def best_of(self, figures: list[float]) -> float:
        return max(figures) if self.goal == "maximize" else min(figures)

    def is_reached_by(self, figure: float) -> bool:
        return self.target is not None and self.best_of([figure, self.target]) == figure


class EarlyTermination(Section):
    """Hyperband's brackets, counted in validations: from `min_iter` up, or `s` of them below `max_iter`."""

    type: Literal["hyperband"] = "hyperband"
    min_iter: Count | None = None
    max_iter: Count | None = None
    s: Count = 1
    eta: Annotated[Whole, Field(ge=2)] = 3
    strict: bool = True

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.min_iter is None) == (self.max_iter is None):
            raise ValueError("needs either min_iter or max_iter")
        return self

    def pruner(self) -> optuna.pruners.BasePruner:
        first = self.min_iter or math.floor((self.max_iter or 1) * self.eta**-self.s + 1e-9)
        return optuna.pruners.SuccessiveHalvingPruner(max(first, 1), self.eta)


class SweepFile(Section):
    method: Literal["grid", "random", "bayes"]
    metric: Metric
    parameters: Annotated[dict[str, Parameter], Field(min_length=1)]
    """By their dotted names, however the file nests them."""
    command: list[str]
    """The `fit` or `pipeline` arguments, without the run folder, W&B and the swept values."""
    run_cap: Count | None = None
    early_terminate: EarlyTermination | None = None
    # These tell W&B where to show the sweep and how to launch it.
    name: Any = None
    description: Any = None
    entity: Any = None
    project: Any = None
    program: Any = None
    controller: Any = None
    job: Any = None
    image_uri: Any = None
    kind: Any = None
    api_version: Any = Field(None, alias="apiVersion")

    @staticmethod
    def read(name: str) -> "SweepFile":
        """Read a file, or a packaged sweep by its name."""
        packaged = {path.stem: path for path in (CONFIGS / "sweeps").glob("*.yaml")}
        path = packaged.get(name, Path(name))
        if not path.is_file():
            raise InputError(f"{name}: no such file, and not one of {', '.join(sorted(packaged))}")
        try:
            return SweepFile.model_validate(read_config(path))
        except ValidationError as error:
            raise InputError(f"{path}: {_describe(error)}") from error

    @field_validator("parameters", mode="before")
    @classmethod
    def _flatten(cls, nested: Any) -> Any:
        if not isinstance(nested, dict):
            return nested
        flat: dict[str, Any] = {}
        for name, spec in _leaves(nested):
            if name in flat:
                raise ValueError(f"{name} is given twice")
            flat[name] = spec
        return flat

    @field_validator("command", mode="before")
    @classmethod
    def _training_words(cls, command: Any) -> list[str]:
        words = [str(word) for word in command] if isinstance(command, list) else []
        start = next((n for n, word in enumerate(words) if word in ("fit", "pipeline")), None)
        if start is None:
            raise ValueError("must be a list of words that runs `wamitrack fit` or `wamitrack pipeline`")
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

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name, parameter in self.parameters.items():
            if self.method == "grid" and (parameter.choices is None or parameter.probabilities):
                raise ValueError(f"a grid needs plain `values` or whole numbers for {name}")
        return self

    @property
    def pipeline(self) -> str | None:
        """Return the kind of model, if a trial is a whole pipeline."""
        kinds = (word for word in self.command if word in STAGES)
        return next(kinds, None) if self.command[0] == "pipeline" else None

    @property
    def search_space(self) -> dict[str, BaseDistribution]:
        return {name: parameter.search_space for name, parameter in self.parameters.items()}

    def values_of(self, trial: optuna.Trial) -> dict[str, Any]:
        """Return a trial's values. On a grid its number decides them, and the last parameter runs fastest."""
        if self.method != "grid":
            return {name: each.value_of(trial.params[name]) for name, each in self.parameters.items()}
        values, rest = {}, trial.number
        for name, parameter in reversed(self.parameters.items()):
            choices = parameter.choices or []
            rest, position = divmod(rest, len(choices))
            values[name] = choices[position]
        return dict(reversed(values.items()))

    @property
    def grid_size(self) -> int:
        return math.prod(len(parameter.choices or []) for parameter in self.parameters.values())

    def example(self) -> dict[str, Any]:
        """Return one possible trial's values."""
        study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
        return self.values_of(study.ask(self.search_space))


def _leaves(specs: dict[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, spec in specs.items():
        if isinstance(spec, dict) and list(spec) == ["parameters"] and isinstance(spec["parameters"], dict):
            yield from _leaves(spec["parameters"], f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", spec


def _describe(error: ValidationError) -> str:
    """Say the first mistake in a line. A misspelt key comes before the one that is missing because of it."""
    first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    place = ": ".join(str(key) for key in first["loc"] if key not in ("int", "float", "list", "dict"))
    given = f", not {first['input']!r:.60}"
    match first["type"]:
        case "extra_forbidden":
            cause = "is not a key that a sweep has here"
        case "missing":
            cause = "is missing"
        case "value_error":
            cause = first["msg"].removeprefix("Value error, ")
            cause += "" if isinstance(first["input"], dict | list) else given
        case "model_type" | "dict_type":
            cause = f"should map keys to values{given}"
        case _:
            cause = first["msg"].removeprefix("Input ") + given
    return f"{place}: {cause}" if place else cause
