"""What a module learns of the loaders that it is given, and which of them it refuses."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Protocol, runtime_checkable

from lightning.pytorch import Trainer

from wamitrack.errors import InputError


@runtime_checkable
class DescribedSamples(Protocol):
    """A dataset of one of our DataModules."""

    sample_spec: Any
    provenance: dict[str, Any]


def as_list(loaders: Any) -> list[Any]:
    if isinstance(loaders, Mapping):
        return list(loaders.values())
    return list(loaders) if isinstance(loaders, list | tuple) else [loaders]


def provenance_of(trainer: Trainer) -> dict[str, Any]:
    """Return what a model must know of the Trainer's training data; nothing, if that does not say."""
    for dataset in _described(trainer.train_dataloader):
        return dataset.provenance
    provenance = getattr(getattr(trainer, "datamodule", None), "provenance", dict)
    return dict(provenance())


def check_samples(loaders: Any, wanted: Any) -> None:
    """A network would take clips of another size or reduction without a word, and learn the wrong scale."""
    for dataset in _described(loaders):
        made = dataset.sample_spec
        # Samples may hold more than a module needs.
        if getattr(made, "needs_labels", False) and hasattr(wanted, "needs_labels"):
            made = replace(made, needs_labels=wanted.needs_labels)
        elif not getattr(made, "templates_only", True) and hasattr(wanted, "templates_only"):
            made = replace(made, templates_only=wanted.templates_only)
        if hasattr(made, "detail") and hasattr(wanted, "detail"):  # a branch runs on the clips that have it
            made = replace(made, detail=wanted.detail)
        if made != wanted:
            raise InputError(
                f"the loader makes {dataset.sample_spec}, but the module takes {wanted}.\nGive the Trainer"
                " the DataModule itself, or set data.sample_spec = module.sample_spec before making loaders."
            )


def check_scale(loaders: Any, trained: dict[str, Any]) -> None:
    for dataset in _described(loaders):
        # Data with no detail is at the working scale, which every detector reads.
        names = ["working_gsd", "detail_gsd"] if dataset.provenance.get("detail_gsd") else ["working_gsd"]
        for name in names:
            if name in trained and (given := dataset.provenance.get(name, trained[name])) != trained[name]:
                raise InputError(
                    f"the weights were trained with {name}={trained[name]}, and `detect` runs them"
                    f" so, but the data has {given}; give it theirs, or train them at the new scale"
                )


def _described(loaders: Any) -> list[DescribedSamples]:
    """A user's loader may wrap our dataset, as in a Subset, but it has the dataset's `collate`."""
    found = []
    for loader in as_list(loaders):
        owner = getattr(getattr(loader, "collate_fn", None), "__self__", None)
        candidates = getattr(loader, "dataset", None), owner
        found += [each for each in candidates if isinstance(each, DescribedSamples)][:1]
    return found
