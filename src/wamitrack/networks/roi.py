"""The ROI regressor: a light CNN that says roughly where vehicles move."""

import torch
from torch import Tensor, nn

from wamitrack.networks.architecture import RoiArchitecture
from wamitrack.networks.layers import conv_block


class RoiNetwork(nn.Module):
    def __init__(self, architecture: RoiArchitecture) -> None:
        super().__init__()
        self.architecture = architecture
        frames, width = architecture.frames, architecture.width
        # Row n makes frame n's difference from the reference. The first layer could learn this,
        # and at inference the two are one convolution, but it starts far sooner with it.
        mixing = torch.eye(frames)
        if architecture.temporal_contrast:
            mixing = 4 * (mixing[frames // 2] - mixing)
            mixing[frames // 2, frames // 2] = 1
        self.mixing: Tensor
        self.register_buffer("mixing", mixing, persistent=False)
        self.first = nn.Conv2d(frames, width, 2, stride=2, bias=False)
        self.body = nn.Sequential(
            nn.BatchNorm2d(width),
            nn.ReLU(inplace=True),
            conv_block(1, width, width, stride=2),
            *(conv_block(1, width, width) for _ in range(architecture.layers)),
        )
        self.last = nn.Conv2d(width, 1, 1)
        nn.init.zeros_(self.last.weight)

    def forward(self, clips: Tensor) -> Tensor:
        """(batch, frames, height, width) to a (batch, height / 4, width / 4) heatmap.

        A lone vehicle peaks at about 1.
        """
        weight = torch.einsum("ocyx,cf->ofyx", self.first.weight, self.mixing)
        heatmap: Tensor = self.last(self.body(nn.functional.conv2d(clips, weight, stride=2)))
        return heatmap[:, 0]
