from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from wamitrack import InputError
from wamitrack.lightning_modules import SiameseCvaeTracker
from wamitrack.lightning_modules.muon import MuonAdamW
from wamitrack.model_files.folder import ModelFolder
from wamitrack.model_files.runners import OnnxRunner, TorchRunner
from wamitrack.model_files.weights import read_weights
from wamitrack.networks.architecture import TransformerArchitecture, VqVaeArchitecture
from wamitrack.networks.attention import STORED_NAMES, EncoderLayer, sine_positions
from wamitrack.networks.backbones import ConvNorm
from wamitrack.networks.codebook import Codebook
from wamitrack.networks.cvae import CvaeNetwork
from wamitrack.networks.keypoints import KeypointNetwork
from wamitrack.networks.siamese import PartCorrelation
from wamitrack.networks.tracker_architecture import CvaeArchitecture
from wamitrack.objectives.batches import PairBatch


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_each_group_of_a_latent_becomes_its_nearest_code_and_gradients_pass_through():
    codebook, latents = Codebook(6, 10, 2, moving_average=False), torch.randn(3, 6, 4, 5, requires_grad=True)
    embeddings = codebook(latents).embeddings
    for group, codes in enumerate(codebook.codes):
        part = np.s_[:, 3 * group : 3 * group + 3]
        nearest = torch.cdist(latents[part].permute(0, 2, 3, 1), codes).argmin(dim=-1)
        torch.testing.assert_close(embeddings[part].permute(0, 2, 3, 1), codes[nearest])
    embeddings.sum().backward()
    assert (latents.grad == 1).all()


def test_moving_averages_follow_the_latents_and_revive_dead_codes():
    codebook, corners = (
        Codebook(2, 4, 1, moving_average=True),
        torch.tensor([[9.0, 9], [9, -9], [-9, 9], [-9, -9]]),
    )
    codebook.codes.data += 1000
    for _ in range(500):
        latents = (corners[torch.randint(4, (2, 6, 6))] + 0.1 * torch.randn(2, 6, 6, 2)).permute(0, 3, 1, 2)
        quantised = codebook(latents)
    assert (codebook.count(quantised.indices) > 0).all()
    assert codebook.codes.abs().max() < 10


def test_attention_stays_inside_its_window():
    architecture = TransformerArchitecture(width=8, window=4)
    layer, tokens, positions = (
        EncoderLayer(architecture, 2, 8),
        torch.randn(1, 128, 8),
        sine_positions(2, 8, 8),
    )
    nudged = tokens.clone()
    nudged[0, 1 * 8 + 6] += torch.randn(8)
    changed = (layer(nudged, positions) != layer(tokens, positions)).any(dim=-1).reshape(2, 8, 8)
    assert changed[:, :4, 4:].all()
    assert changed.sum() == 32


@pytest.mark.parametrize("features", ["vqvae", "cnn", "transformer"])
@pytest.mark.parametrize(("frames", "contrast"), [(3, True), (8, True), (5, False)])
def test_every_ablation_gives_heatmaps_and_trains_all_its_parts(features, frames, contrast):
    encoding = VqVaeArchitecture(frames, 32, contrast, (8, 8), 8, 16, 1)
    network = KeypointNetwork(encoding, TransformerArchitecture(features, 8, 2, 16, head_widths=(8, 8)))
    prediction = network.predict(torch.randn(2, frames, 32, 32))
    assert prediction.logits.shape == (2, 1 if contrast else frames, 2, 32, 32)
    torch.testing.assert_close(
        prediction.attention.sum(dim=(-2, -1)), torch.ones(prediction.attention.shape[:3])
    )
    prediction.logits.sum().backward()
    assert [
        name for name, weight in network.named_parameters() if weight.requires_grad and weight.grad is None
    ] == []


def test_part_correlations_sum_to_the_cross_correlation():
    template, search = torch.randn(1, 4, 3, 3), torch.randn(1, 4, 7, 7)
    expected = torch.nn.functional.conv2d(search, template, padding=1)
    torch.testing.assert_close(PartCorrelation(1)(template, search).sum(dim=1, keepdim=True), expected)


@pytest.mark.parametrize(
    "architecture", [CvaeArchitecture(width=0.25), CvaeArchitecture("alexnet", 0.1, 8, 127, 255)]
)
def test_the_cvae_takes_any_size_and_samples_only_in_training(architecture):
    network, crops = CvaeNetwork(architecture), torch.randint(255, (2, 140, 171, 3), dtype=torch.uint8)
    assert not torch.equal(network(crops).outputs, network(crops).outputs)
    assert torch.equal(network.eval()(crops).outputs, network(crops).outputs)
    assert network(crops).outputs.shape == (2, 3, 140, 171)


def test_a_frozen_convolution_gives_what_its_two_layers_would():
    layer, features = ConvNorm(4, 4, 3, 2, groups=4), torch.randn(8, 4, 9, 9) * 3 + 1
    torch.nn.init.normal_(layer.norm.weight)
    layer(features)
    torch.testing.assert_close(layer.eval()(features), layer.norm(layer.conv(features)).relu())


def test_the_hourglass_head_learns_boxes_and_overlaps_on_near_fields_and_leaves_the_stem():
    torch.manual_seed(0)
    encoding = CvaeArchitecture("mobilenetv4", 0.25, 8, 49, 81)
    head = {"head": "hourglass", "width": 12, "layers": 1}
    module = SiameseCvaeTracker(from_scratch=True, encoding=encoding, architecture=head, freeze_stem=True)
    torch.nn.init.normal_(module.network.head.last.weight)
    first, recent, search = (
        torch.randint(255, (2, side, side, 3), dtype=torch.uint8) for side in (49, 49, 65)
    )
    target = torch.tensor([[3.0, -5, 20, 28]] * 2)
    module.losses(PairBatch(first, recent, search, target, torch.ones(2, dtype=bool), torch.rand(2)))[
        "loss"
    ].backward()
    assert module.network.head.last.bias.grad.abs().min() > 0
    untouched = {name for name, weight in module.named_parameters() if weight.grad is None}
    assert untouched == {
        name for name, _ in module.named_parameters() if "trunk.0" in name or "trunk.1" in name
    }
    assert module(first, search).shape == (2, 5, 9, 9)


def test_weights_that_are_not_mobilenets_are_refused(tmp_path):
    save_file({"conv1.weight": torch.zeros(1)}, tmp_path / "other.safetensors")
    with pytest.raises(InputError, match=r"other\.safetensors: cannot be read as timm"):
        SiameseCvaeTracker("cvae", pretrained=str(tmp_path / "other.safetensors"))


def test_muon_steps_equally_far_in_every_direction():
    weight = torch.nn.Parameter(torch.zeros(16, 4, 3, 3))
    weight.grad = torch.randn(16, 4, 3, 3) * torch.linspace(1, 20, 16)[:, None, None, None]
    MuonAdamW([{"params": [weight], "muon": True}], lr=1.0).step()
    strengths = torch.linalg.svdvals(weight.detach().flatten(1))
    assert strengths.max() / strengths.min() < 2
    assert (weight * weight.grad).sum() < 0


@pytest.mark.parametrize("name", ["roi", "keypoints", "encoder", "tracker"])
def test_shipped_onnx_agrees_with_the_shipped_weights(name):
    stage, rng = "tracker" if name == "encoder" else name, np.random.default_rng(0)
    network = read_weights("shipped", stage).network()
    inputs = {
        "roi": lambda: [rng.normal(0, 0.1, (3, 5, 72, 104)).astype(np.float32)],
        "keypoints": lambda: [rng.normal(0, 0.1, (3, 5, 64, 64)).astype(np.float32)],
        "encoder": lambda: [rng.integers(0, 255, (3, 65, 65, 3), np.uint8)],
        "tracker": lambda: [
            rng.integers(0, 255, (3, 129, 129, 3), np.uint8),
            *rng.standard_normal((2, 3, *network.template_shape), np.float32),
        ],
    }[name]()
    exported = OnnxRunner(
        ModelFolder.open("shipped", "tracker" if stage == "tracker" else "detector").file(name, ".onnx")
    )
    differences = np.abs(
        exported(*inputs) - TorchRunner(network.encoder if name == "encoder" else network, "cpu")(*inputs)
    )
    # A near tie between two codes may fall either way, and moves the few pixels around it.
    assert np.quantile(differences, 0.95) < 1e-3


def test_a_decoder_layer_loads_its_earlier_names_into_the_same_parameter_order():
    stored = read_weights("shipped", "keypoints")
    parts = ("among", "across", "among_norm", "across_norm", "feedforward")
    layer = stored.network().decoder[0]
    # An optimiser's state is stored by position, so each part must have kept its place.
    with_parameters = [child for child in layer.children() if list(child.parameters())]
    for old, new, child in zip(parts, map(STORED_NAMES.get, parts, parts), with_parameters, strict=True):
        assert child is getattr(layer, new)
        tensors = {key.replace(f".{new}.", f".{old}."): value for key, value in stored.tensors.items()}
        loaded = replace(stored, tensors=tensors).network().decoder[0].get_submodule(new)
        for name, value in loaded.state_dict().items():
            assert torch.equal(value, tensors[f"decoder.0.{old}.{name}"])
