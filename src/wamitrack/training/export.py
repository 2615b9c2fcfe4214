"""The one function that writes a model folder."""

import io
import logging
import warnings
from contextlib import redirect_stderr
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
import torch
from safetensors.torch import save

from wamitrack.errors import InputError
from wamitrack.io.atomic import atomic_folder
from wamitrack.io.progress import with_progress
from wamitrack.model_files.folder import (
    DETAILED_GRAPH,
    INT8_SUFFIX,
    check_replaceable,
    kind_of,
    write_description,
)
from wamitrack.model_files.weights import StageWeights
from wamitrack.networks.architecture import ClipSpec
from wamitrack.training.int8 import write_int8
from wamitrack.training.onnx_forms import for_onnx


@dataclass(frozen=True)
class Graph:
    """One ONNX file to be."""

    name: str
    network: torch.nn.Module
    examples: dict[str, torch.Tensor]
    outputs: tuple[str, ...]
    free_axes: dict[int, str]
    int8_clips: ClipSpec | None = None
    """What it reads, if it gets an 8-bit copy."""
    first_axes: dict[int, str] | None = None
    """The first input's free axes, if it has more than the others."""


def write_model(stages: list[StageWeights], out: Path) -> None:
    """Write each stage's safetensors, the ONNX of those that run at inference, and their JSON."""
    check_replaceable(out, kind_of(stages[0].stage))
    with atomic_folder(out) as folder:
        for weights in with_progress(stages, "export", "stage", len(stages)):
            tensors = {name: tensor.contiguous() for name, tensor in weights.tensors.items()}
            (folder / f"{weights.stage}.safetensors").write_bytes(save(tensors))
            for graph in _graphs(weights):
                _export(graph, folder / f"{graph.name}.onnx")
                if graph.int8_clips:
                    paths = (folder / f"{graph.name}{suffix}" for suffix in (".onnx", INT8_SUFFIX))
                    write_int8(graph.int8_clips, *paths)
        for path in folder.glob("*.onnx"):
            _strip(path)
        settings = {weights.stage: weights.settings for weights in stages}
        if "roi" in settings and "detail_gsd" in settings.get("keypoints", ()):
            # It runs at the keypoints stage's scale, and so must be fine-tuned at it.
            settings["roi"] = settings["roi"] | {"detail_gsd": settings["keypoints"]["detail_gsd"]}
        write_description(folder, settings)


def _graphs(weights: StageWeights) -> list[Graph]:
    network, batch = weights.network(), {0: "batch"}
    if weights.stage == "roi":
        spec = network.architecture.clips
        clips = torch.zeros(2, spec.length, spec.size, spec.size + 8)
        return [Graph("roi", network, {"clips": clips}, ("heatmaps",), batch | {2: "height", 3: "width"})]
    if weights.stage == "keypoints":
        spec, network = network.encoding.clips, for_onnx(network)
        examples = {"clips": torch.zeros(2, spec.length, spec.size, spec.size)}
        outputs = ("heatmaps", "sizes") if network.architecture.sizes else ("heatmaps",)
        # ONNX Runtime's 8-bit convolutions are quicker only in two dimensions.
        int8_clips = spec if network.encoding.temporal_contrast else None
        graphs = [Graph("keypoints", network, examples, outputs, batch, int8_clips)]
        if network.clips.detail and weights.settings.get("detail_gsd"):
            examples = examples | {"detail": torch.zeros(2, 1, 2 * spec.size, 2 * spec.size)}
            graphs.append(Graph(DETAILED_GRAPH, network, examples, outputs, batch, network.clips))
        return graphs
    if weights.stage == "tracker":
        sides = network.encoding.template, network.encoding.search
        crops, fields = (torch.zeros(2, side, side, 3, dtype=torch.uint8) for side in sides)
        memories = {name: torch.zeros(2, *network.template_shape) for name in ("memory", "first")}
        outputs, any_side = ("responses",), None
        if network.architecture.head == "hourglass":
            outputs, any_side = ("responses", "overlaps"), batch | {1: "side", 2: "side"}
        return [
            Graph("encoder", network.encoder, {"crops": crops}, ("embeddings",), batch),
            Graph("tracker", network, {"fields": fields} | memories, outputs, batch, first_axes=any_side),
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
                output_names=list(graph.outputs),
                dynamic_shapes=(
                    graph.first_axes or graph.free_axes,
                    *[graph.free_axes] * (len(graph.examples) - 1),
                ),
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            cause = str(error.__cause__ or error).strip().partition("\n")[0][:200]
            raise InputError(
                f"the {graph.name} network cannot be written as ONNX ({cause})."
                "\nAn encoder of your own must not branch on a tensor's values, or loop over the batch."
            ) from error
    program.save(path, external_data=False)


def _strip(path: Path) -> None:
    """Leave out what running it does not need.

    The exporter notes each node's Python stack, and with it the paths of whoever trained the model.
    """
    model = onnx.load(path)
    graph = model.graph
    for part in (graph, *graph.node, *graph.initializer, *graph.input, *graph.output):
        part.ClearField("metadata_props")
    for node in graph.node:
        node.ClearField("name")
    graph.ClearField("value_info")
    onnx.save(model, path)
