"""Running a network on arrays: ONNX Runtime on a CPU, torch anywhere else."""

import logging
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from wamitrack.arrays import Array
from wamitrack.errors import InputError
from wamitrack.model_files.folder import INT8_SUFFIX, ModelFolder

if TYPE_CHECKING:
    from torch import Tensor, nn

log = logging.getLogger(__name__)

# On rows as short as our tokens, the fused kernel takes five times as long as its two parts.
SLOW_FUSIONS = ["SkipLayerNormFusion"]


class Runner(Protocol):
    """One network. It may be called from several threads at once."""

    def __call__(self, *inputs: Array) -> Array:
        """Return its first output."""

    def outputs(self, *inputs: Array) -> list[Array]: ...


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
        return self.outputs(*inputs)[0]

    def outputs(self, *inputs: Array) -> list[Array]:
        return list(self.session.run(None, dict(zip(self.names, inputs, strict=True))))


class TorchRunner:
    def __init__(self, network: "nn.Module", device: str) -> None:
        self.network = network.to(device).eval()
        self.device = device

    def __call__(self, *inputs: Array) -> Array:
        return self.outputs(*inputs)[0]

    def outputs(self, *inputs: Array) -> list[Array]:
        import torch

        with torch.inference_mode():
            tensors = (torch.from_numpy(array).to(self.device) for array in inputs)
            return [each.float().cpu().numpy() for each in outputs_of(self.network, *tensors)]


def outputs_of(network: "nn.Module", *inputs: "Tensor") -> "list[Tensor]":
    outputs = network(*inputs)
    return list(outputs) if isinstance(outputs, tuple) else [outputs]


def choose_device(device: str) -> str:
    """Turn `auto` into the first GPU that works, or else `cpu`, and refuse a device that does not."""
    if device == "auto":
        first = next(_working_gpus(), "cpu")
        return "cuda" if first == "cuda:0" else first
    if fault := device_fault(device):
        raise InputError(f"--device {device}: not available; use cpu, cuda or cuda:N ({fault})")
    return device


def choose_devices(devices: str) -> list[str]:
    """Read a list with commas. `auto` is every GPU that works, or else the CPU."""
    if devices == "auto":
        return list(_working_gpus()) or ["cpu"]
    return [choose_device(device.strip()) for device in devices.split(",")]


def device_fault(device: str) -> str | None:
    """Return why torch cannot compute on a device, if it cannot."""
    if device == "cpu":
        return None
    import torch

    try:
        # A GPU that this torch has no kernels for counts as available, and even allocates.
        (torch.ones(1, device=device) + 1).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        return str(error).partition("\n")[0][:80]
    return None


def _working_gpus() -> Iterator[str]:
    # Importing torch takes longer than a short clip does, so do not where there is no NVIDIA driver.
    if not shutil.which("nvidia-smi"):
        return
    import torch

    for number in range(torch.cuda.device_count() if torch.cuda.is_available() else 0):
        if fault := device_fault(gpu := f"cuda:{number}"):
            log.warning("%s is passed over, since this torch cannot run on it (%s)", gpu, fault)
        else:
            yield gpu


def open_onnx(folder: ModelFolder, graph: str) -> OnnxRunner:
    """Return a graph's 8-bit copy if it has one."""
    quick = folder.path / f"{graph}{INT8_SUFFIX}"
    return OnnxRunner(quick if quick.is_file() else folder.file(graph, ".onnx"))


def open_runner(folder: ModelFolder, stage: str, device: str, part: str | None = None) -> Runner:
    """Return a stage's network, or the submodule of it that is exported as `part`."""
    if device == "cpu":
        return open_onnx(folder, part or stage)
    from wamitrack.model_files.weights import read_weights

    return TorchRunner(read_weights(folder.path, stage).network().get_submodule(part or ""), device)
