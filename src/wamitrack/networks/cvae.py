"""The fully convolutional VAE that pre-trains the tracker's encoder."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from wamitrack.networks.backbones import BACKBONES
from wamitrack.networks.layers import conv_block, upsample
from wamitrack.networks.tracker_architecture import CvaeArchitecture

# ImageNet's mean, in grey levels and RGB order, so that its weights can start the encoder.
PIXEL_MEAN = (123.675, 116.28, 103.53)
# And its standard deviation.
PIXEL_STD = (58.395, 57.12, 57.375)


class CropEncoder(nn.Module):
    def __init__(self, architecture: CvaeArchitecture) -> None:
        super().__init__()
        self.backbone = BACKBONES[architecture.encoder](architecture.width)
        self.mean = nn.Conv2d(self.backbone.channels, architecture.embedding, 1)
        self.pixels: Tensor
        self.register_buffer(
            "pixels", torch.tensor([PIXEL_MEAN, PIXEL_STD])[..., None, None], persistent=False
        )

    def normalise(self, crops: Tensor) -> Tensor:
        """(batch, height, width, 3) uint8 BGR to (batch, 3, height, width) RGB around 0."""
        planes = crops.permute(0, 3, 1, 2)
        rgb = torch.cat([planes[:, 2:], planes[:, 1:2], planes[:, :1]], dim=1)
        return (rgb.float() - self.pixels[0]) / self.pixels[1]

    def forward(self, crops: Tensor) -> Tensor:
        """(batch, height, width, 3) uint8 BGR to the latent's mean, (batch, embedding, rows, columns)."""
        return self.mean(self.backbone(self.normalise(crops)))


class Decoded(NamedTuple):
    inputs: Tensor
    outputs: Tensor
    divergence: Tensor
    """The KL divergence of each latent value from the unit Gaussian."""


class CvaeNetwork(nn.Module):
    def __init__(self, architecture: CvaeArchitecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.encoder = CropEncoder(architecture)
        channels = self.encoder.backbone.channels
        self.log_variance = nn.Conv2d(channels, architecture.embedding, 1)
        self.decoder = nn.Sequential(
            conv_block(1, architecture.embedding, channels),
            upsample(channels, channels // 2),
            conv_block(1, channels // 2, channels // 2),
            nn.Conv2d(channels // 2, 3 * 16, 3, padding=1),
            nn.PixelShuffle(4),
        )

    def forward(self, crops: Tensor) -> Decoded:
        """Rebuild (batch, height, width, 3) crops of any size, from a sampled latent in training."""
        inputs = self.encoder.normalise(crops)
        features = self.encoder.backbone(inputs)
        mean = self.encoder.mean(features)
        log_variance = self.log_variance(features).clamp(-12, 6)
        latent = mean + torch.randn_like(mean) * (log_variance / 2).exp() if self.training else mean
        outputs = nn.functional.interpolate(self.decoder(latent), inputs.shape[2:], mode="bilinear")
        return Decoded(inputs, outputs, (mean.square() + log_variance.exp() - 1 - log_variance) / 2)
