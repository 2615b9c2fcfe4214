"""A model folder whose keypoint network has sizes and a detail branch, from export to detections."""

import json
import math
import shutil
from dataclasses import asdict

import numpy as np
import pytest
import torch

from footage import texture
from wamitrack import Detector
from wamitrack.model_files.folder import DETAILED_GRAPH, ModelFolder, check_replaceable
from wamitrack.model_files.weights import StageWeights
from wamitrack.networks.architecture import DetailArchitecture, TransformerArchitecture, VqVaeArchitecture
from wamitrack.networks.keypoints import KeypointNetwork
from wamitrack.training import export, int8

# What the untrained network says of every vehicle, in working pixels: with no detail, and with it.
COARSE_SIZE = (5, 2, 30)
DETAILED_SIZE = (8, 3, 120)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    torch.manual_seed(0)
    encoding = VqVaeArchitecture(tile=32, widths=(8, 8), latent=8)
    detail = DetailArchitecture((1, 1), (8, 8), 0)
    architecture = TransformerArchitecture("cnn", 8, 1, 8, 0, 0, 2, head_widths=(8, 8), detail=detail)
    network = KeypointNetwork(encoding, architecture).requires_grad_(False)
    for head, (length, width, angle) in (
        (network.head.sizes[-1], COARSE_SIZE),
        (network.detail.sizes, DETAILED_SIZE),
    ):
        doubled = math.radians(2 * angle)
        head.weight[:] = 0
        head.bias[:] = torch.tensor([math.log(length), math.log(width), math.cos(doubled), math.sin(doubled)])
    network.head.last.bias[:] = network.detail.vehicle.bias[:] = 0
    shipped, folder = ModelFolder.open("shipped", "detector"), tmp_path_factory.mktemp("model")
    settings = shipped.stages["keypoints"] | {
        "encoding": asdict(encoding),
        "architecture": asdict(architecture),
        "detail_gsd": 0.3,
        "knows_sizes": True,
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(int8, "FLIGHTS", 2)
        export.write_model([StageWeights("keypoints", settings, network.state_dict())], folder / "part")
    return shipped.combined(ModelFolder.open(folder / "part", "detector"), folder / "whole").path


def middle_frame(model, gsd, device="cpu"):
    """In one pass, since this network gives a mirrored tile the same angle."""
    detector = Detector.load(model, device, gsd=gsd, fps=2, stationary=True, passes=1)
    ground = texture(200, 160)
    results = [found for n in range(3) for found in detector.push(ground[:, n : n + 190])] + detector.flush()
    assert len(results[1])
    return results[1]


def test_it_is_of_format_2_and_has_both_graphs_in_both_precisions(model):
    assert json.loads((model / "model.json").read_text())["format_version"] == 2
    graphs = {f"{name}{bits}.onnx" for name in ("keypoints", DETAILED_GRAPH) for bits in ("", ".int8")}
    assert {file.name for file in model.glob("keypoints*.onnx")} == graphs
    check_replaceable(model, "detector")


@pytest.mark.parametrize("device", ["cpu", "cpu:0"])
@pytest.mark.parametrize(
    ("gsd", "size", "pixels"),
    [(1.0, COARSE_SIZE, 1), (0.5, COARSE_SIZE, 1.6), (0.45, DETAILED_SIZE, 2), (0.15, DETAILED_SIZE, 4)],
)
def test_fine_footage_is_read_with_detail_and_sizes_are_in_its_own_pixels(model, device, gsd, size, pixels):
    sizes = middle_frame(model, gsd, device).sizes
    np.testing.assert_allclose(sizes / size / (pixels, pixels, 1), 1, atol=0.03)


def test_sizes_that_were_never_learned_are_left_empty(model, tmp_path):
    description = shutil.copytree(model, tmp_path / "model") / "model.json"
    description.write_text(description.read_text().replace('"knows_sizes": true', '"knows_sizes": false'))
    assert np.isnan(middle_frame(description.parent, 0.3).sizes).all()


def test_a_missing_detail_graph_is_named(model, tmp_path, flight, refused):
    copy = shutil.copytree(model, tmp_path / "model", ignore=shutil.ignore_patterns(f"{DETAILED_GRAPH}*"))
    said = refused("detect", flight, "--gsd=0.3", "--model", copy, "--out", tmp_path / "found.csv")
    assert f"{DETAILED_GRAPH}.onnx: is missing" in said
