"""Running a network on arrays: ONNX Runtime on a CPU, torch anywhere else."""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

from wamitrack.arrays import Array
from wamitrack.errors import InputError
from wamitrack.model_files.folder import INT8_SUFFIX, ModelFolder

if TYPE_CHECKING:
    from torch import nn

# On rows as short as our tokens, the fused kernel takes five times as long as its two parts.
SLOW_FUSIONS = ["SkipLayerNormFusion"]


class Runner(Protocol):
    """One network. It may be called from several threads at once."""

    def __call__(self, *inputs: Array) -> Array: ...


class OnnxRunner:
    """Each call uses one thread: small batches side by side beat one batch split across cores."""

    def __init__(self, path: Path) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4  # its errors come as exceptions too
        try:
            self.session = onnxruntime.InferenceSession(
                path.read_bytes(), options, ["CPUExecutionProvider"], disabled_optimizers=SLOW_FUSIONS
            )
        except Exception as error:  # its exceptions share no narrower base class
            raise InputError(f"{path}: not a readable ONNX file ({str(error).splitlines()[0]})") from error
        self.names = [described.name for described in self.session.get_inputs()]

    def __call__(self, *inputs: Array) -> Array:
        return np.asarray(self.session.run(None, dict(zip(self.names, inputs, strict=True)))[0])


class TorchRunner:
    def __init__(self, network: "nn.Module", device: str) -> None:
        self.network, self.device = network.to(device).eval(), device

    def __call__(self, *inputs: Array) -> Array:
        import torch

        with torch.inference_mode():
            tensors = (torch.from_numpy(array).to(self.device) for array in inputs)
            return np.asarray(self.network(*tensors).float().cpu().numpy())


def choose_device(device: str) -> str:
    """Turn `auto` into `cuda` or `cpu`, and refuse a device that is not there."""
    # Importing torch takes longer than a short clip does, so do not where there is no NVIDIA driver.
    if device == "cpu" or (device == "auto" and not shutil.which("nvidia-smi")):
        return "cpu"
    import torch

    if device == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(
            f"--device {device}: not available; use cpu, cuda or cuda:N ({str(error).splitlines()[0][:80]})"
        ) from error
    return device


def choose_devices(devices: str) -> list[str]:
    """Read a list with commas. `auto` is every GPU, or else the CPU."""
    chosen = [choose_device(device.strip()) for device in devices.split(",")]
    if devices != "auto" or chosen == ["cpu"]:
        return chosen
    import torch

    return [f"cuda:{number}" for number in range(torch.cuda.device_count())]


def open_runner(folder: ModelFolder, stage: str, device: str, part: str | None = None) -> Runner:
    """Return a stage's network, or the submodule of it that is exported as `part`."""
    if device == "cpu":
        quick = folder.path / f"{part or stage}{INT8_SUFFIX}"
        return OnnxRunner(quick if quick.is_file() else folder.file(part or stage, ".onnx"))
    from wamitrack.model_files.weights import read_weights

    return TorchRunner(read_weights(folder.path, stage).network().get_submodule(part or ""), device)
