"""A sweep's parameters: W&B's distributions, checked and then drawn by Optuna."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, model_validator
from scipy import stats

# The keys that each of W&B's distributions takes. With `q_` in front it takes `q` too.
KEYS = {
    "constant": {"value"},
    "categorical": {"values"},
    "categorical_w_probabilities": {"values", "probabilities"},
    "int_uniform": {"min", "max"},
    "uniform": {"min", "max"},
    "log_uniform": {"min", "max"},
    "log_uniform_values": {"min", "max"},
    "inv_log_uniform": {"min", "max"},
    "inv_log_uniform_values": {"min", "max"},
    "normal": {"mu", "sigma"},
    "log_normal": {"mu", "sigma"},
    "beta": {"a", "b"},
}
QUANTISED = ("uniform", "log_uniform", "log_uniform_values", "normal", "log_normal", "beta")
DISTRIBUTIONS = (*KEYS, *(f"q_{name}" for name in QUANTISED))
# Optuna lacks the other distributions, so it draws a quantile of them, short of their infinite ends.
QUANTILE = FloatDistribution(1e-6, 1 - 1e-6)


def _no_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def _whole_or_real(value: Any) -> Any:
    """YAML takes `1e-4` for text. Whether a number is whole decides the default distribution."""
    try:
        return value if type(value) is int else float(_no_switch(value))
    except (TypeError, ValueError) as error:
        raise ValueError("should be a number") from error


Whole = Annotated[int, BeforeValidator(_no_switch)]
Number = Annotated[int | float, BeforeValidator(_whole_or_real)]
Positive = Annotated[Number, Field(gt=0)]


class Section(BaseModel):
    """A part of a sweep file, in which an unknown key is a mistake."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Parameter(Section):
    distribution: Literal[DISTRIBUTIONS] | None = None  # type: ignore[valid-type]
    value: JsonValue = None
    values: Annotated[list[JsonValue], Field(min_length=1)] = []
    probabilities: list[Annotated[Number, Field(ge=0)]] = []
    min: Number = 0
    max: Number = 0
    q: Positive = 1
    mu: Number = 0
    sigma: Positive = 1
    a: Positive = 1
    b: Positive = 1

    @model_validator(mode="after")
    def _check(self) -> Self:
        given, keys = self.model_fields_set - {"distribution"}, KEYS[self.kind]
        if missing := keys - given - {"mu", "sigma", "a", "b"}:
            either = "" if self.distribution or given else ", or `values`"
            raise ValueError(f"needs `{'` and `'.join(sorted(missing, reverse=True))}`{either}")
        if unused := given - keys - ({"q"} if self.is_quantised else set()):
            raise ValueError(f"a {self.distribution or self.kind} distribution takes no `{min(unused)}`")
        if self.min > self.max:
            raise ValueError(f"its min, {self.min}, is above its max, {self.max}")
        if self.kind == "int_uniform" and (self.min % 1 or self.max % 1):
            raise ValueError("int_uniform needs whole numbers")
        if self.kind.endswith("_values") and self.min <= 0:
            raise ValueError(f"{self.kind} needs a min above 0")
        if self.kind.endswith("log_uniform") and max(-self.min, self.max) > math.log(np.finfo(float).max):
            raise ValueError(f"{self.kind} takes exponents of e; for the values use {self.kind}_values")
        if "probabilities" in keys and (
            len(self.probabilities) != len(self.values) or not math.isclose(sum(self.probabilities), 1)
        ):
            raise ValueError("needs a probability for each value, and they must add up to 1")
        return self

    @property
    def kind(self) -> str:
        """Return its distribution less any `q_`, or else the one that W&B takes its keys to mean."""
        if self.distribution:
            return str(self.distribution).removeprefix("q_")
        if "values" in self.model_fields_set:
            return "categorical_w_probabilities" if self.probabilities else "categorical"
        if "value" in self.model_fields_set:
            return "constant"
        return "int_uniform" if isinstance(self.min, int) and isinstance(self.max, int) else "uniform"

    @property
    def is_quantised(self) -> bool:
        return str(self.distribution).startswith("q_")

    @property
    def is_logarithmic(self) -> bool:
        return "log_" in self.kind

    @property
    def choices(self) -> Sequence[Any] | None:
        """Return every value, if they can be listed."""
        if self.kind == "int_uniform":
            return range(int(self.min), int(self.max) + 1)
        return [self.value] if self.kind == "constant" else self.values or None

    @property
    def search_space(self) -> BaseDistribution:
        """Return what Optuna draws from. `value_of` makes a value of its draw."""
        match self.kind:
            case "constant" | "categorical":
                # By position, since Optuna stores no lists or mappings.
                return CategoricalDistribution(range(len(self.choices or [])))
            case "int_uniform":
                return IntDistribution(int(self.min), int(self.max))
            case "uniform" | "log_uniform_values" | "inv_log_uniform_values":
                return FloatDistribution(self.min, self.max, log=self.is_logarithmic)
            case "log_uniform":
                return FloatDistribution(math.exp(self.min), math.exp(self.max), log=True)
            case "inv_log_uniform":
                return FloatDistribution(math.exp(-self.max), math.exp(-self.min), log=True)
        return QUANTILE

    def value_of(self, drawn: Any) -> Any:
        match self.kind:
            case "constant" | "categorical":
                return (self.choices or [])[drawn]
            case "categorical_w_probabilities":
                return self.values[int(np.searchsorted(np.cumsum(self.probabilities), drawn))]
            case "normal" | "log_normal":
                drawn = float(stats.norm.ppf(drawn, self.mu, self.sigma))
                drawn = math.exp(drawn) if self.is_logarithmic else drawn
            case "beta":
                drawn = float(stats.beta.ppf(drawn, self.a, self.b))
        return round(drawn / self.q) * self.q if self.is_quantised else drawn
