"""The VQ-VAE: regions to discrete codes, and back."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from wamitrack.errors import InputError
from wamitrack.networks.architecture import LATENT_STRIDE, VqVaeArchitecture
from wamitrack.networks.codebook import Codebook, Quantised
from wamitrack.networks.layers import ClipInput, Residual, conv, conv_block, upsample
from wamitrack.networks.plugins import build_plugin, plugin_error


class Encoded(NamedTuple):
    inputs: Tensor
    fine: Tensor
    """Features at half size."""
    latents: Tensor
    """At quarter size, before the codebook."""


class Reconstruction(NamedTuple):
    inputs: Tensor
    outputs: Tensor
    quantised: Quantised


class Encoder(nn.Module):
    def __init__(self, architecture: VqVaeArchitecture) -> None:
        super().__init__()
        frames, (fine, coarse) = architecture.latent_frames, architecture.widths
        self.input = ClipInput(architecture.frames, architecture.temporal_contrast)
        self.fine_channels = fine
        self.fine = nn.Sequential(
            conv_block(frames, self.input.channels, fine, stride=2), conv_block(frames, fine, fine)
        )
        self.coarse = nn.Sequential(
            conv_block(frames, fine, coarse, stride=2),
            *(
                Residual(conv_block(frames, coarse, coarse, dilation=n + 1))
                for n in range(architecture.blocks)
            ),
            *_to_latents(coarse, architecture.latent),
        )

    def forward(self, clips: Tensor) -> Encoded:
        """(batch, frames, height, width) to features of (batch * latent frames, channels, ...)."""
        inputs = self.input(clips)
        fine = self.fine(inputs)
        return Encoded(inputs, fine, self.coarse(fine))


class PluggedEncoder(nn.Module):
    """The user's own module, between the clip's features and the latents."""

    def __init__(self, architecture: VqVaeArchitecture, import_path: str) -> None:
        super().__init__()
        self.input = ClipInput(architecture.frames, architecture.temporal_contrast)
        self.own = build_plugin(import_path, {"in_channels": self.input.channels} | architecture.encoder_args)
        self.fine_channels, coarse = self._measure(architecture, import_path)
        self.latents = _to_latents(coarse, architecture.latent)

    def forward(self, clips: Tensor) -> Encoded:
        inputs = self.input(clips)
        fine, coarse = self.own(inputs)
        return Encoded(inputs, fine, self.latents(coarse))

    def _measure(self, architecture: VqVaeArchitecture, import_path: str) -> list[int]:
        """Return the channels of its two outputs, after checking their sizes."""
        tile = architecture.tile
        inputs = self.input(torch.zeros(2, architecture.frames, tile, tile))
        try:
            with torch.no_grad():
                outputs = self.own.eval()(inputs)  # so that its norms learn nothing from these zeros
            shapes = [tuple(each.shape) for each in ([outputs] if isinstance(outputs, Tensor) else outputs)]
        except Exception as error:  # the user's code may raise anything
            raise plugin_error(import_path, f"fails on an input of {tuple(inputs.shape)}", error) from error
        self.own.train()
        wanted = [(len(inputs), side, side) for side in (tile // 2, tile // LATENT_STRIDE)]
        if [shape[:1] + shape[2:] for shape in shapes] != wanted:
            raise InputError(
                f"encoder {import_path}: must return two feature maps, at half and at quarter size,"
                f" but for {tuple(inputs.shape)} it returns {shapes}"
            )
        return [shape[1] for shape in shapes]


def _to_latents(channels: int, latent: int) -> nn.Sequential:
    # Latents of a fixed scale cannot run away from their codes.
    return nn.Sequential(nn.Conv2d(channels, latent, 1, bias=False), nn.BatchNorm2d(latent, affine=False))


def build_encoder(architecture: VqVaeArchitecture) -> Encoder | PluggedEncoder:
    return (
        PluggedEncoder(architecture, architecture.encoder) if architecture.encoder else Encoder(architecture)
    )


def build_codebook(architecture: VqVaeArchitecture) -> Codebook:
    return Codebook(architecture.latent, architecture.codes, architecture.groups, architecture.moving_average)


class VqVaeNetwork(nn.Module):
    def __init__(self, architecture: VqVaeArchitecture) -> None:
        super().__init__()
        self.architecture = architecture
        frames, (fine, coarse) = architecture.latent_frames, architecture.widths
        self.encoder = build_encoder(architecture)
        self.codebook = build_codebook(architecture)
        self.decoder = nn.Sequential(
            conv_block(frames, architecture.latent, coarse),
            upsample(coarse, fine),
            nn.ReLU(inplace=True),
            conv(frames, fine, 4 * self.encoder.input.channels),
            nn.PixelShuffle(2),
        )

    def forward(self, clips: Tensor) -> Reconstruction:
        """Encode (batch, frames, height, width) clips, and rebuild what the encoder was given."""
        encoded = self.encoder(clips)
        quantised = self.codebook(encoded.latents)
        return Reconstruction(encoded.inputs, self.decoder(quantised.embeddings), quantised)
