"""`optimizer` and `lr_scheduler` by `class_path`, in place of a module's own."""

from dataclasses import dataclass
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.cli import ReduceLROnPlateau, instantiate_class
from torch.optim import Optimizer
from torch.optim.lr_scheduler import CyclicLR, OneCycleLR

from wamitrack.errors import InputError


@dataclass(frozen=True)
class ChosenOptimizer:
    """Each choice is a `class_path` with its `init_args`, or None."""

    optimizer: dict[str, Any] | None
    lr_scheduler: dict[str, Any] | None
    counts_epochs: bool

    def apply(self, module: LightningModule) -> list[Callback]:
        """Replace the module's `configure_optimizers`; return the callbacks that this needs."""
        if not (self.optimizer or self.lr_scheduler):
            return []
        optimizer = self._build(module)
        configured: dict[str, Any] = {"optimizer": optimizer}
        module.configure_optimizers = lambda: configured  # type: ignore[method-assign,assignment,return-value]
        if not self.lr_scheduler:
            return []
        scheduler = _instantiate(optimizer, self.lr_scheduler)
        if isinstance(scheduler, ReduceLROnPlateau):
            return [StepOnValidation(scheduler)]
        by_epoch = self.counts_epochs and not isinstance(scheduler, OneCycleLR | CyclicLR)
        configured["lr_scheduler"] = {"scheduler": scheduler, "interval": "epoch" if by_epoch else "step"}
        return []

    def can_load(self, module: LightningModule, state: dict[str, Any]) -> bool:
        """Whether a checkpoint's optimiser is of the same kind, over the same groups of weights."""
        ours, stored = self._build(module).param_groups, state["param_groups"]
        return len(ours) == len(stored) and all(
            len(group["params"]) == len(other["params"]) and _kind(group) == _kind(other)
            for group, other in zip(ours, stored, strict=True)
        )

    def _build(self, module: Any) -> Any:
        if not self.optimizer:
            return module.build_optimizer()
        return _instantiate(
            [weight for weight in module.parameters() if weight.requires_grad], self.optimizer
        )


class StepOnValidation(Callback):
    """Lightning would step `ReduceLROnPlateau` at each epoch's end, whether or not there is a new figure."""

    def __init__(self, scheduler: ReduceLROnPlateau) -> None:
        self.scheduler = scheduler

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.sanity_checking:
            return
        monitor, figures = self.scheduler.monitor, trainer.callback_metrics
        if monitor not in figures:
            raise InputError(f"lr_scheduler monitors {monitor}, but the figures are {', '.join(figures)}")
        self.scheduler.step(float(figures[monitor]))

    def state_dict(self) -> dict[str, Any]:
        return self.scheduler.state_dict()

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.scheduler.load_state_dict(state_dict)


def _kind(group: dict[str, Any]) -> tuple[bool | None, bool]:
    """Tells Muon, the Adams and the rest apart. A checkpoint does not name its optimiser's class."""
    return group.get("muon"), "betas" in group


def _instantiate(first_argument: Optimizer | list[Any], choice: dict[str, Any]) -> Any:
    try:
        return instantiate_class(first_argument, choice)
    except (TypeError, ValueError, KeyError) as error:
        raise InputError(f"{choice['class_path']}: {error}") from error
