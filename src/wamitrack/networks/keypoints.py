"""The keypoint network: encoder, codebook, Transformer and heatmap head, as one module."""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor, nn

from wamitrack.networks.architecture import (
    LATENT_STRIDE,
    ClipSpec,
    DetailArchitecture,
    TransformerArchitecture,
    VqVaeArchitecture,
)
from wamitrack.networks.attention import AttentionMaps, DecoderLayer, EncoderLayer, sine_positions
from wamitrack.networks.codebook import Quantised
from wamitrack.networks.detail import DetailBranch, detail_heatmaps
from wamitrack.networks.heads import CHANNELS, HeadFeatures, HeatmapHead, Maps
from wamitrack.networks.layers import ClipInput
from wamitrack.networks.vqvae import Encoded, build_codebook, build_encoder


class Prediction(NamedTuple):
    logits: Tensor
    """(batch, latent frames, 2, height, width): moving, then stationary."""
    attention: Tensor
    """(batch, latent frames, queries, height / 4, width / 4); each map sums to 1."""
    quantised: Quantised | None
    sizes: Tensor | None
    """(batch * latent frames, 4, height / 2, width / 2), as in `Maps`."""
    features: HeadFeatures


class PatchEncoder(nn.Module):
    """Features from a Transformer over patches: the paper's rival to the VQ-VAE's."""

    def __init__(self, encoding: VqVaeArchitecture, architecture: TransformerArchitecture) -> None:
        super().__init__()
        self.frames = encoding.latent_frames
        self.side = encoding.tile // LATENT_STRIDE
        self.input = ClipInput(encoding.frames, encoding.temporal_contrast)
        self.fine_channels = encoding.widths[0]
        self.fine = nn.Conv2d(self.input.channels, encoding.widths[0], 2, stride=2)
        self.patches = nn.Conv2d(encoding.widths[0], architecture.width, 2, stride=2)
        self.transformer = TransformerEncoder(architecture, self.frames, self.side, layers=2)
        self.output = nn.Linear(architecture.width, encoding.latent)

    def forward(self, clips: Tensor) -> Encoded:
        inputs = self.input(clips)
        fine = self.fine(inputs)
        tokens = self.transformer(_to_tokens(self.patches(fine), self.frames))
        return Encoded(inputs, fine, _to_features(self.output(tokens), self.side))


class TransformerEncoder(nn.Module):
    def __init__(self, architecture: TransformerArchitecture, frames: int, side: int, layers: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(EncoderLayer(architecture, frames, side) for _ in range(layers))
        self.norm = nn.LayerNorm(architecture.width)
        self.positions: Tensor
        self.register_buffer("positions", sine_positions(frames, side, architecture.width), persistent=False)

    def forward(self, tokens: Tensor) -> Tensor:
        for layer in self.layers:
            tokens = layer(tokens, self.positions)
        return self.norm(tokens)


class KeypointNetwork(nn.Module):
    def __init__(self, encoding: VqVaeArchitecture, architecture: TransformerArchitecture) -> None:
        super().__init__()
        architecture.check(encoding)
        self.encoding = encoding
        self.architecture = architecture
        self.frames = encoding.latent_frames
        self.side = encoding.tile // LATENT_STRIDE
        by_patches = architecture.features == "transformer"
        self.encoder = PatchEncoder(encoding, architecture) if by_patches else build_encoder(encoding)
        self.codebook = build_codebook(encoding) if architecture.features == "vqvae" else None
        self.embed = nn.Linear(encoding.latent, architecture.width)
        self.transformer = TransformerEncoder(
            architecture, self.frames, self.side, architecture.encoder_layers
        )
        self.queries = nn.Parameter(torch.randn(self.frames * architecture.queries, architecture.width))
        self.decoder = nn.ModuleList(DecoderLayer(architecture) for _ in range(architecture.decoder_layers))
        self.maps = AttentionMaps(architecture.width, architecture.heads)
        self.head = HeatmapHead(encoding, architecture, self.encoder.fine_channels)
        self.detail = (
            DetailBranch(architecture.detail, architecture.head_widths) if architecture.detail else None
        )
        self.detail_base: KeypointNetwork | None = None
        if architecture.detail and architecture.detail.own_base:
            self.detail_base = KeypointNetwork(encoding, replace(architecture, detail=None))

    @property
    def clips(self) -> ClipSpec:
        return replace(self.encoding.clips, detail=self.detail is not None)

    def forward(self, clips: Tensor, detail: Tensor | None = None) -> Tensor | tuple[Tensor, Tensor]:
        """(batch, frames, tile, tile) clips to the reference frame's (batch, 2, tile, tile) heatmaps.

        A network with sizes returns (batch, 4, tile / 2, tile / 2) size maps too. One with a detail
        branch may be given the reference frames as (batch, 1, 2 * tile, 2 * tile) `detail`.
        """
        if detail is not None:
            logits, sizes = self.read_detail(clips, detail)
            assert sizes is not None
            return detail_heatmaps(logits), sizes
        prediction = self.predict(clips)
        heatmaps, sizes = self.heatmaps(prediction), self.size_maps(prediction)
        return heatmaps if sizes is None else (heatmaps, sizes)

    def read_detail(
        self, clips: Tensor, detail: Tensor, rows: Tensor | None = None, prediction: Prediction | None = None
    ) -> Maps:
        """`rows` are the clips that `detail` is of, if not all. `prediction` is theirs, if it is at hand."""
        assert self.detail is not None
        if self.detail_base or prediction is None:
            prediction = (self.detail_base or self).predict(clips)
        features = prediction.features
        if rows is not None:
            features = HeadFeatures(features.coarse[rows], features.fine[rows])
        maps: Maps = self.detail(detail, features)
        return maps

    def grown(self, sizes: bool, detail: DetailArchitecture | None) -> "KeypointNetwork":
        """Return a network with these parts too. It takes every tensor of this one that fits it."""
        own = self.architecture
        architecture = replace(own, sizes=own.sizes or sizes, detail=detail or own.detail)
        if architecture == own:
            return self
        network = KeypointNetwork(self.encoding, architecture)
        shapes = {name: tensor.shape for name, tensor in network.state_dict().items()}
        kept = {
            name: tensor for name, tensor in self.state_dict().items() if shapes.get(name) == tensor.shape
        }
        network.load_state_dict(kept, strict=False)
        return network

    def size_maps(self, prediction: Prediction) -> Tensor | None:
        """Return the reference frames'."""
        if prediction.sizes is None or self.frames == 1:
            return prediction.sizes
        return prediction.sizes[self.frames // 2 :: self.frames]

    def heatmaps(self, prediction: Prediction) -> Tensor:
        heatmaps = prediction.logits[:, self.frames // 2].sigmoid()
        if not self.architecture.smooth:
            return heatmaps
        taps = heatmaps.new_tensor([0.2, 0.6, 0.2])
        return nn.functional.conv2d(
            heatmaps, torch.outer(taps, taps).expand(CHANNELS, 1, 3, 3), padding=1, groups=CHANNELS
        )

    def predict(self, clips: Tensor) -> Prediction:
        encoded = self.encoder(clips)
        quantised = None if self.codebook is None else self.codebook(encoded.latents)
        embeddings = encoded.latents if quantised is None else quantised.embeddings
        tokens = self.transformer(self.embed(_to_tokens(embeddings, self.frames)))
        attention = self._attention_maps(tokens)
        # Scaled so that even attention is log 2 whatever the tile's size, and a sharp one is bounded.
        joined = [embeddings, torch.log(1 + attention * self.side**2)]
        if self.architecture.join_encoded:
            joined.append(_to_features(tokens, self.side))
        maps, features = self.head(torch.cat(joined, dim=1), encoded.fine)
        logits, attention = (each.unflatten(0, (-1, self.frames)) for each in (maps.logits, attention))
        return Prediction(logits, attention, quantised, maps.sizes, features)

    def _attention_maps(self, tokens: Tensor) -> Tensor:
        """Return each frame's queries' attention over that frame, as features."""
        keys = tokens + self.transformer.positions
        state = self.queries.expand(tokens.shape[0], -1, -1)
        for layer in self.decoder:
            state = layer(state, self.queries, keys, tokens)
        queries, width = self.architecture.queries, self.architecture.width
        weights: Tensor = self.maps(state.reshape(-1, queries, width), keys.reshape(-1, self.side**2, width))
        return weights.reshape(-1, queries, self.side, self.side)


def _to_tokens(features: Tensor, frames: int) -> Tensor:
    _, channels, height, width = features.shape
    return features.permute(0, 2, 3, 1).reshape(-1, frames * height * width, channels)


def _to_features(tokens: Tensor, side: int) -> Tensor:
    return tokens.reshape(-1, side, side, tokens.shape[-1]).permute(0, 3, 1, 2)
