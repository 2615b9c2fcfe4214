"""The VQ-VAE: regions to discrete codes, and back."""

from typing import NamedTuple

from torch import Tensor, nn

from wamitrack.networks.architecture import VqVaeArchitecture
from wamitrack.networks.codebook import Codebook, Quantised
from wamitrack.networks.layers import ClipInput, Residual, conv, conv_block, upsample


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
        self.fine = nn.Sequential(
            conv_block(frames, self.input.channels, fine, stride=2), conv_block(frames, fine, fine)
        )
        self.coarse = nn.Sequential(
            conv_block(frames, fine, coarse, stride=2),
            Residual(conv_block(frames, coarse, coarse)),
            nn.Conv2d(coarse, architecture.latent, 1, bias=False),
            # Latents of a fixed scale cannot run away from their codes.
            nn.BatchNorm2d(architecture.latent, affine=False),
        )

    def forward(self, clips: Tensor) -> Encoded:
        """(batch, frames, height, width) to features of (batch * latent frames, channels, ...)."""
        inputs = self.input(clips)
        fine = self.fine(inputs)
        return Encoded(inputs, fine, self.coarse(fine))


def build_codebook(architecture: VqVaeArchitecture) -> Codebook:
    return Codebook(architecture.latent, architecture.codes, architecture.groups, architecture.moving_average)


class VqVaeNetwork(nn.Module):
    def __init__(self, architecture: VqVaeArchitecture) -> None:
        super().__init__()
        self.architecture = architecture
        frames, (fine, coarse) = architecture.latent_frames, architecture.widths
        self.encoder, self.codebook = Encoder(architecture), build_codebook(architecture)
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
