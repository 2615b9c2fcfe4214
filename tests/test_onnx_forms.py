import pytest
import torch

from wamitrack.networks.architecture import DetailArchitecture, TransformerArchitecture, VqVaeArchitecture
from wamitrack.networks.attention import Attention, AttentionMaps
from wamitrack.networks.keypoints import KeypointNetwork
from wamitrack.training.onnx_forms import FoldedAttention, FoldedMaps, for_onnx


@pytest.mark.parametrize(
    ("encoding", "architecture"),
    [
        ({}, {"sizes": True}),
        ({"frames": 4}, {"detail": DetailArchitecture((1, 1, 1), (8, 8))}),
        ({"frames": 3, "temporal_contrast": False, "groups": 1}, {"window": None, "head_norm": "layer"}),
        ({}, {"features": "transformer"}),
    ],
)
@torch.no_grad()
def test_the_exported_forms_give_the_networks_own_numbers(encoding, architecture):
    torch.manual_seed(0)
    encoding = VqVaeArchitecture(tile=32, widths=(8, 8), **encoding)
    network = KeypointNetwork(encoding, TransformerArchitecture(**architecture)).eval()
    for weight in network.parameters():  # some start at zero, and would hide a wrong order
        weight.normal_(0, 0.1)
    inputs = [torch.randn(3, encoding.frames, 32, 32) / 5, torch.randn(3, 1, 64, 64) / 5]
    inputs = inputs[: 1 + network.clips.detail]
    torch.testing.assert_close(for_onnx(network)(*inputs), network(*inputs))


@pytest.mark.parametrize("heads", [1, 2])
@torch.no_grad()
def test_folded_attention_is_the_same_where_it_is_sharp(heads):
    torch.manual_seed(0)
    queries, keys, values = (3 * torch.randn(2, count, 8) for count in (5, 7, 7))
    attention, maps = Attention(8, heads), AttentionMaps(8, heads)
    assert maps(queries, keys).max() > 0.5
    torch.testing.assert_close(FoldedMaps(maps)(queries, keys), maps(queries, keys))
    torch.testing.assert_close(
        FoldedAttention(attention)(queries, keys, values), attention(queries, keys, values)
    )
