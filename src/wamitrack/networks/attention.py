"""Transformer layers that add positions at every attention layer, as DETR and VisTR do."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from wamitrack.networks.architecture import TransformerArchitecture

# What earlier releases' weights and checkpoints call the parts of a decoder layer.
STORED_NAMES = {
    "among": "self_attention",
    "among_norm": "self_attention_norm",
    "across": "cross_attention",
    "across_norm": "cross_attention_norm",
}


def sine_positions(frames: int, side: int, width: int) -> Tensor:
    """Return (frames * side * side, width) positional encodings of each token's frame, row and column."""
    places = torch.cartesian_prod(torch.arange(frames), torch.arange(side), torch.arange(side)).float()
    places = places if frames > 1 else places[:, 1:]
    count = math.ceil(width / places.shape[1] / 2)
    frequencies = math.pi / 2 * float(side) ** -torch.linspace(0, 1, count)
    angles = places[:, None] * frequencies[:, None]
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)[:, :width]


class Attention(nn.Module):
    """Multi-head attention.

    `nn.MultiheadAttention` packs the three projections into one matrix, and Muon needs them apart.
    """

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.output = (nn.Linear(width, width) for _ in range(4))

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """All are (batch, tokens, width)."""
        projected = self.query(queries), self.key(keys), self.value(values)
        query, key, value = (_split_heads(part, self.heads) for part in projected)
        mixed = nn.functional.scaled_dot_product_attention(query, key, value)
        return self.output(mixed.transpose(1, 2).flatten(2))


class AttentionMaps(nn.Module):
    """An attention layer that returns only its weights, as in DETR's mask head. It has no values."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width, bias=False)

    def forward(self, queries: Tensor, keys: Tensor) -> Tensor:
        """Return (batch, queries, keys) weights that sum to 1 over the keys, averaged over heads."""
        query = _split_heads(self.query(queries), self.heads)
        key = _split_heads(self.key(keys), self.heads)
        return (query @ key.mT * query.shape[-1] ** -0.5).softmax(dim=-1).mean(dim=1)


class EncoderLayer(nn.Module):
    """Self-attention within square windows that span all frames, then a feed-forward block."""

    def __init__(self, architecture: TransformerArchitecture, frames: int, side: int) -> None:
        super().__init__()
        self.frames = frames
        self.window = architecture.window or side
        self.windows = side // self.window
        self.norm = nn.LayerNorm(architecture.width)
        self.dropout = nn.Dropout(architecture.dropout)
        self.attention = Attention(architecture.width, architecture.heads)
        self.feedforward = _feedforward(architecture)

    def forward(self, tokens: Tensor, positions: Tensor) -> Tensor:
        """`tokens` are (batch, frames * side * side, width), frame by frame and row by row."""
        values = self.norm(tokens)
        keys = self._to_windows(values + positions)
        attended = self.attention(keys, keys, self._to_windows(values))
        tokens = tokens + self.dropout(self._from_windows(attended))
        return tokens + self.feedforward(tokens)

    def _to_windows(self, tokens: Tensor) -> Tensor:
        n, w, width = self.windows, self.window, tokens.shape[-1]
        grid = tokens.reshape(-1, self.frames, n, w, n, w * width)
        return grid.permute(0, 2, 4, 1, 3, 5).reshape(-1, self.frames * w * w, width)

    def _from_windows(self, windows: Tensor) -> Tensor:
        n, w, width = self.windows, self.window, windows.shape[-1]
        grid = windows.reshape(-1, n, n, self.frames, w, w * width)
        return grid.permute(0, 3, 1, 4, 2, 5).reshape(-1, self.frames * (n * w) ** 2, width)


class DecoderLayer(nn.Module):
    """Self-attention among the queries, then cross-attention to the encoded tokens of the whole clip."""

    def __init__(self, architecture: TransformerArchitecture) -> None:
        super().__init__()
        width = architecture.width
        # A checkpoint's optimiser state knows parameters by their order, so this order must stay.
        self.self_attention = Attention(width, architecture.heads)
        self.cross_attention = Attention(width, architecture.heads)
        self.self_attention_norm = nn.LayerNorm(width)
        self.cross_attention_norm = nn.LayerNorm(width)
        self.dropout = nn.Dropout(architecture.dropout)
        self.feedforward = _feedforward(architecture)
        self.register_load_state_dict_pre_hook(_rename_stored)

    def forward(self, state: Tensor, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """`queries` serve as the state's positions; `keys` are the values with theirs added."""
        normed = self.self_attention_norm(state)
        state = state + self.dropout(self.self_attention(normed + queries, normed + queries, normed))
        normed = self.cross_attention_norm(state)
        state = state + self.dropout(self.cross_attention(normed + queries, keys, values))
        return state + self.feedforward(state)


def _rename_stored(layer: nn.Module, tensors: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for old, new in STORED_NAMES.items():
        for key in [key for key in tensors if key.startswith(f"{prefix}{old}.")]:
            tensors[prefix + new + key.removeprefix(prefix + old)] = tensors.pop(key)


def _feedforward(architecture: TransformerArchitecture) -> nn.Sequential:
    return nn.Sequential(
        nn.LayerNorm(architecture.width),
        nn.Linear(architecture.width, architecture.feedforward),
        nn.ReLU(),
        nn.Linear(architecture.feedforward, architecture.width),
        nn.Dropout(architecture.dropout),
    )


def _split_heads(tokens: Tensor, heads: int) -> Tensor:
    return tokens.unflatten(-1, (heads, -1)).transpose(1, 2)
