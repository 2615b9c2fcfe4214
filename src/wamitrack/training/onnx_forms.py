"""The keypoint network's layers in other forms, which give the same numbers sooner in ONNX Runtime.

They exist only in the exported graphs. Each is built from the trained layer that it stands in for.
"""

from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn import functional

from wamitrack.networks.attention import Attention, AttentionMaps
from wamitrack.networks.codebook import Codebook
from wamitrack.networks.keypoints import KeypointNetwork
from wamitrack.networks.layers import ClipInput, PixelShuffle
from wamitrack.networks.vqvae import Encoder

# The quick 8-bit kernel takes input channels in groups of this many.
CHANNEL_GROUP = 4
# These convolutions have so few outputs that four times as many cost no more.
FEW_OUTPUTS = ("head.last", "head.sizes.2")
# Folding widens each head of an attention layer to the tokens' width. With more, that costs what it saves.
MOST_FOLDED_HEADS = 2


def for_onnx(network: KeypointNetwork) -> KeypointNetwork:
    """Return a copy that is for inference alone."""
    network = deepcopy(network)
    detail_base, network.detail_base = network.detail_base, None
    if isinstance(encoder := network.encoder, Encoder) and network.encoding.temporal_contrast:
        encoder.input = PaddedClipInput(encoder.input.frames, temporal_contrast=True)
        first = encoder.get_submodule("fine.0.0")
        spare = -encoder.input.channels % CHANNEL_GROUP
        first.weight = nn.Parameter(functional.pad(first.get_parameter("weight"), (0, 0, 0, 0, 0, spare)))
    if network.codebook is not None:
        network.codebook = DenseCodebook(network.codebook)
    for find_form in (_folded_form, _quicker_form):  # the first makes layers that the second replaces
        for name, layer in list(network.named_modules()):
            # A user's own encoder may use its layers in any way.
            if not name.startswith("encoder.") and (form := find_form(name, layer)):
                network.set_submodule(name, form)
    network.detail_base = detail_base and for_onnx(detail_base)
    return network.eval()


def _folded_form(_: str, layer: nn.Module) -> nn.Module | None:
    match layer:
        case Attention() if layer.heads <= MOST_FOLDED_HEADS:
            return FoldedAttention(layer)
        case AttentionMaps() if layer.heads <= MOST_FOLDED_HEADS:
            return FoldedMaps(layer)
    return None


def _quicker_form(name: str, layer: nn.Module) -> nn.Module | None:
    match layer:
        case nn.Linear():
            return RowLinear(layer)
        case nn.Sequential() if [type(each) for each in layer] == [nn.Conv2d, PixelShuffle]:
            return ChannelsLastUpsample(layer)
        case nn.Conv2d(kernel_size=(3, 3)) if name in FEW_OUTPUTS:
            return FourAtOnce(layer)
    return None


class PaddedClipInput(ClipInput):
    """It pools, which ONNX Runtime does quickly, and repeats channels up to a whole group."""

    def dilate(self, images: Tensor) -> Tensor:
        return functional.max_pool2d(images, 3, 1, 1)

    def contrasts(self, clips: Tensor) -> list[Tensor]:
        channels = super().contrasts(clips)
        return channels + channels[:1] * (-self.channels % CHANNEL_GROUP)


class RowLinear(nn.Module):
    """On plain rows the bias is part of the product, where on a batch of tokens it is a pass of its own."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, tokens: Tensor) -> Tensor:
        rows: Tensor = self.layer(tokens.reshape(-1, self.layer.in_features))
        return rows.reshape(-1, *tokens.shape[1:-1], self.layer.out_features)


class FoldedMaps(nn.Module):
    """Attention weights, with each head's projection of the keys folded into that of the queries.

    A head is then one more query of the keys as they are, and no token is split or transposed.
    """

    def __init__(self, layer: Attention | AttentionMaps) -> None:
        super().__init__()
        self.heads = layer.heads
        # The keys' bias adds the same to all of a query's scores, and so changes no weight.
        of_heads = layer.key.weight.chunk(self.heads)
        to_keys = torch.block_diag(*of_heads).T * len(of_heads[0]) ** -0.5
        self.query = _linear(to_keys @ layer.query.weight, to_keys @ layer.query.bias)

    def forward(self, queries: Tensor, keys: Tensor) -> Tensor:
        return self.of_each_head(queries, keys).unflatten(1, (-1, self.heads)).mean(dim=2)

    def of_each_head(self, queries: Tensor, keys: Tensor) -> Tensor:
        """Return (batch, queries * heads, keys)."""
        _, count, width = queries.shape
        return (self.query(queries).reshape(-1, count * self.heads, width) @ keys.mT).softmax(dim=-1)


class FoldedAttention(nn.Module):
    """The values' projection is folded into the output's in the same way."""

    def __init__(self, layer: Attention) -> None:
        super().__init__()
        self.maps = FoldedMaps(layer)
        of_heads = torch.block_diag(*layer.value.weight.chunk(layer.heads))
        self.output = _linear(layer.output.weight @ of_heads, layer.output(layer.value.bias))

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        _, count, width = queries.shape
        mixed = self.maps.of_each_head(queries, keys) @ values
        return self.output(mixed.reshape(-1, count, self.maps.heads * width))


def _linear(weight: Tensor, bias: Tensor) -> nn.Linear:
    layer = nn.Linear(*weight.shape[::-1])
    layer.weight, layer.bias = nn.Parameter(weight), nn.Parameter(bias)
    return layer


class DenseCodebook(Codebook):
    """One product, with its bias, measures every group against its codes."""

    def __init__(self, codebook: Codebook) -> None:
        groups, count, channels = codebook.codes.shape
        super().__init__(groups * channels, count, groups, moving_average=False)
        self.codes = codebook.codes
        self.weight = nn.Parameter(torch.block_diag(*self.codes))
        self.bias = nn.Parameter(-self.codes.square().sum(-1).flatten() / 2)

    def nearest(self, latents: Tensor) -> Tensor:
        _, channels, height, width = latents.shape
        rows = latents.permute(0, 2, 3, 1).reshape(-1, channels)
        closeness = functional.linear(rows, self.weight, self.bias).reshape(
            -1, height, width, *self.use.shape
        )
        return closeness.argmax(-1).permute(0, 3, 1, 2)


class ChannelsLastUpsample(nn.Module):
    """With channels last, a pixel shuffle moves whole rows of them, and not one number at a time."""

    def __init__(self, upsample: nn.Sequential) -> None:
        super().__init__()
        self.weight, self.bias = (
            nn.Parameter(each.unflatten(0, (-1, 4)).transpose(0, 1).flatten(0, 1))
            for each in upsample.parameters()
        )

    def forward(self, features: Tensor) -> Tensor:
        (height, width), channels = features.shape[2:], len(self.bias) // 4
        blocks = functional.conv2d(features, self.weight, self.bias).permute(0, 2, 3, 1)
        rows = blocks.reshape(-1, width, 2, 2 * channels).transpose(1, 2)
        return rows.reshape(-1, 2 * height, 2 * width, channels).permute(0, 3, 1, 2)


class FourAtOnce(nn.Module):
    """A 3x3 convolution as a 4x4 one of stride 2, which gives a square of four pixels at each step."""

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        shifted = [functional.pad(conv.weight, (x, 1 - x, y, 1 - y)) for y in (0, 1) for x in (0, 1)]
        self.weight = nn.Parameter(torch.stack(shifted, dim=1).flatten(0, 1))
        self.bias = None if conv.bias is None else nn.Parameter(conv.bias.repeat_interleave(4))

    def forward(self, features: Tensor) -> Tensor:
        return functional.pixel_shuffle(functional.conv2d(features, self.weight, self.bias, 2, 1), 2)
