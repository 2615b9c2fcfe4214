"""The one function that writes a model folder."""

import json
import logging
import warnings
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save

from wamitrack.atomic import whole_folder
from wamitrack.errors import InputError
from wamitrack.models.folder import DESCRIPTION_FILE, FORMAT_VERSION, kind_of
from wamitrack.models.weights import StageWeights


def write_model(stages: list[StageWeights], out: Path) -> None:
    """Write each stage's safetensors, the ONNX of those that run at inference, and their JSON."""
    if out.exists() and not (out / DESCRIPTION_FILE).is_file() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out}: exists and is not a model folder, so it is left alone")
    with whole_folder(out) as folder:
        for weights in stages:
            tensors = {name: tensor.contiguous() for name, tensor in weights.tensors.items()}
            (folder / f"{weights.stage}.safetensors").write_bytes(save(tensors))
            network = weights.network()
            if weights.stage == "roi":
                spec = network.architecture.clips
                free = {0: "batch", 2: "height", 3: "width"}
                _export(
                    network, torch.zeros(2, spec.length, spec.size, spec.size + 8), free, folder / "roi.onnx"
                )
            elif weights.stage == "keypoints":
                spec = network.encoding.clips
                _export(
                    network,
                    torch.zeros(2, spec.length, spec.size, spec.size),
                    {0: "batch"},
                    folder / "keypoints.onnx",
                )
        description = {
            "format_version": FORMAT_VERSION,
            "kind": kind_of(stages[0].stage),
            "trained_on": sorted({name for weights in stages for name in weights.settings["trained_on"]}),
            "stages": {weights.stage: weights.settings for weights in stages},
        }
        (folder / DESCRIPTION_FILE).write_text(json.dumps(description, indent=2) + "\n")


def _export(network: torch.nn.Module, example: torch.Tensor, free_axes: dict[int, str], path: Path) -> None:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program: Any = torch.onnx.export(
            network,
            (example,),
            input_names=["clips"],
            output_names=["heatmaps"],
            dynamic_shapes=(free_axes,),
            verbose=False,
        )
    # The exporter notes each node's Python stack, and with it the paths of whoever trained the model.
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()
    program.model.graph.metadata_props.clear()
    program.save(path, external_data=False)
