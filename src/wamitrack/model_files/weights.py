"""One stage's weights, read from wherever they are kept."""

import os
import pickle
from collections.abc import Mapping
from dataclasses import asdict, dataclass, is_dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from wamitrack.errors import InputError
from wamitrack.model_files.folder import SHIPPED, ModelFolder, check_version, kind_of
from wamitrack.model_files.outcome import OUTCOME_FILE
from wamitrack.networks.architecture import RoiArchitecture, TransformerArchitecture, VqVaeArchitecture
from wamitrack.networks.cvae import CvaeNetwork
from wamitrack.networks.keypoints import KeypointNetwork
from wamitrack.networks.roi import RoiNetwork
from wamitrack.networks.siamese import SiameseNetwork
from wamitrack.networks.tracker_architecture import CvaeArchitecture, MatchingArchitecture
from wamitrack.networks.vqvae import VqVaeNetwork

CHECKPOINT_KEY = "wamitrack"


@dataclass(frozen=True)
class StageWeights:
    stage: str
    settings: dict[str, Any]
    tensors: dict[str, Tensor]

    @staticmethod
    def of(checkpoint: dict[str, Any]) -> "StageWeights":
        about, state = checkpoint[CHECKPOINT_KEY], checkpoint["state_dict"]
        tensors = {
            name.removeprefix("network."): tensor
            for name, tensor in state.items()
            if name.startswith("network.")
        }
        return StageWeights(about["stage"], about["settings"], tensors)

    def require_stage(self, stage: str, source: object) -> None:
        if self.stage != stage:
            raise InputError(f"{source}: holds {self.stage} weights, but {stage} weights are needed")

    def network(self) -> Any:
        """Return the stage's network with these weights, in evaluation mode."""
        architecture = self.settings["architecture"]
        network: nn.Module
        if self.stage == "roi":
            network = RoiNetwork(RoiArchitecture(**architecture))
        elif self.stage == "vqvae":
            network = VqVaeNetwork(VqVaeArchitecture(**architecture))
        elif self.stage == "cvae":
            network = CvaeNetwork(CvaeArchitecture(**architecture))
        elif self.stage == "tracker":
            network = SiameseNetwork(
                CvaeArchitecture(**self.settings["encoding"]), MatchingArchitecture(**architecture)
            )
        else:
            network = KeypointNetwork(
                VqVaeArchitecture(**self.settings["encoding"]), TransformerArchitecture(**architecture)
            )
        try:
            network.load_state_dict(self.tensors)
        except RuntimeError as error:
            raise mismatch_error(self.stage, error) from error
        return network.eval()


def mismatch_error(stage: str, error: RuntimeError) -> InputError:
    """Shorten torch's list of tensors that are missing, unexpected or of another size."""
    first = str(error).splitlines()[1].strip()[:160]
    return InputError(f"the {stage} weights do not fit their network; has its code changed? ({first})")


def read_weights(source: str | Path, stage: str) -> StageWeights:
    """Read `shipped`, a model folder, a checkpoint, or the best checkpoint of a run or a pipeline."""
    path = Path(source)
    is_model = ModelFolder.find(source, kind_of(stage)) is not None
    # A fine-tuned pipeline chose its model as a whole, and may have refused a stage's best checkpoint.
    runs = [] if is_model and (path / OUTCOME_FILE).is_file() else [path, path / stage]
    checkpoints = [run / "checkpoints" / name for run in runs for name in ("best.ckpt", "latest.ckpt")]
    for checkpoint in [path, *checkpoints]:
        if source != SHIPPED and checkpoint.is_file():
            weights = StageWeights.of(read_checkpoint(checkpoint))
            weights.require_stage(stage, checkpoint)
            return weights
    if not is_model:
        raise InputError(
            f"{source}: " + (f"holds no {stage} weights" if path.exists() else "no such run or model folder")
        )
    folder = ModelFolder.open(source, kind_of(stage))
    try:
        tensors = load_file(folder.file(stage, ".safetensors"))
    except SafetensorError as error:
        raise InputError(f"{folder.file(stage, '.safetensors')}: is damaged ({error})") from error
    return StageWeights(stage, folder.stages[stage], tensors)


def read_checkpoint(path: str | Path | IO[bytes]) -> dict[str, Any]:
    """Read a checkpoint without running any code in it. An open file is left at its start."""
    try:
        checkpoint: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
        version = checkpoint.get(CHECKPOINT_KEY, {}).get("format_version")
    except FileNotFoundError as error:
        raise InputError(f"{path}: no such checkpoint") from error
    except (
        RuntimeError,
        OSError,
        EOFError,
        AttributeError,
        KeyError,
        IndexError,
        pickle.UnpicklingError,
    ) as error:
        raise InputError(
            f"{path}: not a readable checkpoint (damaged, or not written by wamitrack)"
        ) from error
    check_version(version, Path(str(path)))
    if not isinstance(path, str | os.PathLike):
        path.seek(0)
    return checkpoint


def as_plain_data(value: Any) -> Any:
    """Turn dataclasses, paths and NumPy's numbers into what loads with `weights_only=True`."""
    if is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    if isinstance(value, Mapping):
        return {key: as_plain_data(each) for key, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(as_plain_data, value))
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return os.fspath(value) if isinstance(value, os.PathLike) else value
