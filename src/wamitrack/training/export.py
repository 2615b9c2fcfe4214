"""The one function that writes a model folder."""

import io
import logging
import warnings
from contextlib import redirect_stderr
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save

from wamitrack.errors import InputError
from wamitrack.io.atomic import atomic_folder
from wamitrack.io.progress import with_progress
from wamitrack.model_files.folder import (
    INT8_SUFFIX,
    check_replaceable,
    kind_of,
    write_description,
)
from wamitrack.model_files.weights import StageWeights
from wamitrack.training.int8 import write_int8


@dataclass(frozen=True)
class Graph:
    """One ONNX file to be."""

    name: str
    network: torch.nn.Module
    examples: dict[str, torch.Tensor]
    output: str
    free_axes: dict[int, str]


def write_model(stages: list[StageWeights], out: Path) -> None:
    """Write each stage's safetensors, the ONNX of those that run at inference, and their JSON."""
    check_replaceable(out, kind_of(stages[0].stage))
    with atomic_folder(out) as folder:
        for weights in with_progress(stages, "export", "stage", len(stages)):
            tensors = {name: tensor.contiguous() for name, tensor in weights.tensors.items()}
            (folder / f"{weights.stage}.safetensors").write_bytes(save(tensors))
            for graph in _graphs(weights):
                _export(graph, folder / f"{graph.name}.onnx")
            # ONNX Runtime's 8-bit convolutions are quicker only in two dimensions.
            if weights.stage == "keypoints" and (encoding := weights.network().encoding).temporal_contrast:
                write_int8(folder / "keypoints.onnx", encoding.clips, folder / f"keypoints{INT8_SUFFIX}")
        write_description(folder, {weights.stage: weights.settings for weights in stages})


def _graphs(weights: StageWeights) -> list[Graph]:
    network, batch = weights.network(), {0: "batch"}
    if weights.stage == "roi":
        spec = network.architecture.clips
        clips = torch.zeros(2, spec.length, spec.size, spec.size + 8)
        return [Graph("roi", network, {"clips": clips}, "heatmaps", batch | {2: "height", 3: "width"})]
    if weights.stage == "keypoints":
        spec = network.encoding.clips
        return [
            Graph(
                "keypoints",
                network,
                {"clips": torch.zeros(2, spec.length, spec.size, spec.size)},
                "heatmaps",
                batch,
            )
        ]
    if weights.stage == "tracker":
        sides = network.encoding.template, network.encoding.search
        crops, fields = (torch.zeros(2, side, side, 3, dtype=torch.uint8) for side in sides)
        memories = {name: torch.zeros(2, *network.template_shape) for name in ("memory", "first")}
        return [
            Graph("encoder", network.encoder, {"crops": crops}, "embeddings", batch),
            Graph("tracker", network, {"fields": fields} | memories, "responses", batch),
        ]
    return []


def _export(graph: Graph, path: Path) -> None:
    for name in ("torch.onnx", "torch.fx.experimental.symbolic_shapes"):
        logging.getLogger(name).setLevel(logging.ERROR)
    # Where it fails, it prints the whole graph so far.
    with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()), torch.no_grad():
        try:
            program: Any = torch.onnx.export(
                graph.network,
                tuple(graph.examples.values()),
                input_names=list(graph.examples),
                output_names=[graph.output],
                dynamic_shapes=(graph.free_axes,) * len(graph.examples),
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            cause = str(error.__cause__ or error).strip().partition("\n")[0][:200]
            raise InputError(
                f"the {graph.name} network cannot be written as ONNX ({cause})."
                "\nAn encoder of your own must not branch on a tensor's values, or loop over the batch."
            ) from error
    # The exporter notes each node's Python stack, and with it the paths of whoever trained the model.
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()
    program.model.graph.metadata_props.clear()
    program.save(path, external_data=False)
