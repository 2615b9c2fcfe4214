"""Leaving fine footage as it was, when a detector is tuned on coarse footage alone.

The detail branch reads features of the rest of the network, its base. Such tuning moves those, and never
runs the branch, which then no longer fits them.
"""

from dataclasses import asdict, replace
from typing import Any

import torch

from wamitrack.datamodules import WamiDataModule
from wamitrack.model_files.weights import StageWeights


def has_stale_branch(start: StageWeights, tuned: StageWeights, data_arguments: dict[str, Any]) -> bool:
    """Whether it has the starting branch, which its `WamiDataModule` showed no real detail."""
    detail_gsd = start.settings.get("detail_gsd")
    if not detail_gsd or tuned.settings.get("detail_gsd") != detail_gsd:
        return False
    if start.network().architecture != tuned.network().architecture:
        return False
    data = WamiDataModule(**data_arguments | {"detail_gsd": detail_gsd})
    frames = data.training_frames()
    return bool(frames) and not (data.labelled_stills or any(scene.detailed for scene, _ in frames))


def with_starting_detail(start: StageWeights, tuned: StageWeights, threshold: float) -> StageWeights:
    """Return the tuned weights with the starting branch, which reads a copy of the starting base.

    Its scores are shifted, so that what passed the starting threshold passes the new one.
    """
    network = start.network()
    base = (network.detail_base or network).state_dict(prefix="detail_base.")
    base = {name: tensor for name, tensor in base.items() if not name.startswith("detail_base.detail.")}
    branch = network.detail.state_dict(prefix="detail.")
    branch["detail.vehicle.bias"] += torch.tensor([start.settings["threshold"], threshold]).logit().diff()
    architecture = replace(network.architecture, detail=replace(network.architecture.detail, own_base=True))
    settings = tuned.settings | {"architecture": asdict(architecture), "threshold": threshold}
    return replace(tuned, settings=settings, tensors=tuned.tensors | base | branch)
