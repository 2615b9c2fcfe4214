"""Starting the tracker's encoder, or the detector's detail branch, from public ImageNet weights."""

from collections.abc import Callable
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from wamitrack.errors import InputError


def start_from(take: Callable[[dict[str, Tensor]], None], source: str, model: str) -> str:
    """Give `take` the tensors of `source`, which should be timm's `model`."""
    is_file = source.endswith(".safetensors")
    try:
        take(load_file(source if is_file else _download(source)))
    except (OSError, SafetensorError, KeyError, ValueError, RuntimeError) as error:
        cause = str(error).strip().splitlines()[0]
        raise InputError(f"{source}: cannot be read as timm's {model} ({cause})") from error
    return f"pretrained: {Path(source).name if is_file else source}"


def _download(name: str) -> str:
    try:
        from huggingface_hub import hf_hub_download
    except ImportError as error:
        raise InputError(f"{name}: downloading it needs `pip install huggingface_hub`") from error
    return str(hf_hub_download(name, "model.safetensors"))
