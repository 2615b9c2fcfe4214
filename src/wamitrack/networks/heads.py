"""From the keypoint Transformer's features to maps of vehicles and of their sizes."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from wamitrack.networks.architecture import TransformerArchitecture, VqVaeArchitecture
from wamitrack.networks.layers import conv, conv_block, upsample

# The heatmaps: moving, then stationary.
CHANNELS = 2
# Heatmaps start at 1%, or the empty ground swamps the first steps of a focal loss.
INITIAL_LOGIT = -4.6
# Hidden channels on the way to the size maps: few, since every tile of a city pays for them.
SIZE_WIDTH = 24
# Size maps start at a car of 7 by 3 working pixels that faces any way.
INITIAL_SIZE = (2.0, 1.1, 0.0, 0.0)


class Maps(NamedTuple):
    logits: Tensor
    """(images, 2, height, width)."""
    sizes: Tensor | None
    """(images, 4, height / 2, width / 2): log length, log width, and the doubled angle's cosine and sine."""


class HeadFeatures(NamedTuple):
    coarse: Tensor
    """At quarter size."""
    fine: Tensor
    """At half size."""


def size_head(inputs: int) -> nn.Conv2d:
    head = nn.Conv2d(inputs, len(INITIAL_SIZE), 3, padding=1)
    nn.init.zeros_(head.weight)
    head.bias = nn.Parameter(Tensor(INITIAL_SIZE))
    return head


class HeatmapHead(nn.Module):
    """Three convolutions, 3D if there are several frames, that upsample to full size."""

    def __init__(
        self, encoding: VqVaeArchitecture, architecture: TransformerArchitecture, skipped: int
    ) -> None:
        super().__init__()
        frames, norm = encoding.latent_frames, architecture.head_norm
        coarse, fine = architecture.head_widths
        joined = encoding.latent + architecture.queries + architecture.join_encoded * architecture.width
        self.coarse = nn.Sequential(
            nn.Conv2d(joined, coarse, 1),
            conv_block(frames, coarse, coarse, norm=norm),
            upsample(coarse, fine),
        )
        self.skip = nn.Conv2d(skipped, fine, 1, bias=False) if architecture.skip else None
        self.fine = conv_block(frames, fine, fine, norm=norm)
        self.last = conv(frames, fine, 4 * CHANNELS)
        assert self.last.bias is not None
        nn.init.constant_(self.last.bias, INITIAL_LOGIT)
        self.sizes = (
            nn.Sequential(
                nn.Conv2d(fine + skipped, SIZE_WIDTH, 1), nn.ReLU(inplace=True), size_head(SIZE_WIDTH)
            )
            if architecture.sizes
            else None
        )

    def forward(self, joined: Tensor, encoded_fine: Tensor) -> tuple[Maps, HeadFeatures]:
        project, convolve, enlarge = self.coarse
        coarse = convolve(project(joined))
        features = enlarge(coarse)
        if self.skip is not None:
            features = features + self.skip(encoded_fine)
        fine = self.fine(features)
        logits = nn.functional.pixel_shuffle(self.last(fine), 2)
        sizes = None if self.sizes is None else self.sizes(torch.cat([fine, encoded_fine], dim=1))
        return Maps(logits, sizes), HeadFeatures(coarse, fine)
