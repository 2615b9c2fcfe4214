"""Layers that several networks share.

Features are (batch * frames, channels, height, width), so that only convolutions need know of time.
"""

import torch
from torch import Tensor, nn

# Differences of this size, in a frame's spread, are halfway to saturation: faint cars then weigh
# nearly as much as white ones.
CONTRAST_KNEE = 0.25


class ClipInput(nn.Module):
    """Turns (batch, frames, height, width) clips into features."""

    def __init__(self, frames: int, temporal_contrast: bool) -> None:
        super().__init__()
        self.frames = frames
        self.temporal_contrast = temporal_contrast
        self.channels = 2 * frames + 1 if temporal_contrast else 1

    def forward(self, clips: Tensor) -> Tensor:
        """Return each frame alone; or the reference, and how it differs from the other frames."""
        if not self.temporal_contrast:
            return clips.clamp(-0.5, 0.5).flatten(0, 1)[:, None]
        return torch.tanh(torch.cat(self.contrasts(clips), dim=1))

    def contrasts(self, clips: Tensor) -> list[Tensor]:
        middle, gain = self.frames // 2, 0.5 / CONTRAST_KNEE
        before, reference, after = clips.split([middle, 1, self.frames - middle - 1], dim=1)
        own, others = gain * reference, gain * torch.cat([before, after], dim=1)
        differences = own - others
        # What no shift of a pixel explains: parallax and misregistration leave little here.
        nearest = torch.minimum(torch.maximum(own, -self.dilate(-others)), self.dilate(others))
        extremes = differences.amin(dim=1, keepdim=True), differences.amax(dim=1, keepdim=True)
        return [reference, differences, 2 * (own - nearest), *extremes]

    def dilate(self, images: Tensor) -> Tensor:
        """A 3x3 maximum. In torch, on so few channels, slices are several times quicker than pooling."""
        images = nn.functional.pad(images, (1, 1, 1, 1), value=-1e4)
        rows = torch.maximum(torch.maximum(images[..., :-2, :], images[..., 2:, :]), images[..., 1:-1, :])
        return torch.maximum(torch.maximum(rows[..., :-2], rows[..., 2:]), rows[..., 1:-1])


class ClipConv3d(nn.Conv3d):
    """A 3D convolution over features that hold `frames` frames for each clip."""

    def __init__(
        self, frames: int, inputs: int, outputs: int, kernel: int, stride: int, dilation: int, bias: bool
    ) -> None:
        reach = (1, dilation, dilation)
        super().__init__(inputs, outputs, (3, kernel, kernel), (1, stride, stride), reach, reach, bias=bias)
        self.frames = frames

    def forward(self, features: Tensor) -> Tensor:
        volume = features.unflatten(0, (-1, self.frames)).transpose(1, 2)
        return super().forward(volume).transpose(1, 2).flatten(0, 1)


class ChannelNorm(nn.LayerNorm):
    """Layer normalisation over the channels of each pixel."""

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


def conv(
    frames: int, inputs: int, outputs: int, stride: int = 1, dilation: int = 1, bias: bool = True
) -> nn.Conv2d | nn.Conv3d:
    """Return a convolution over space, and over time too if there are several frames."""
    kernel = 2 + stride  # an even kernel keeps a halved grid centred on the pixels under it
    if frames > 1:
        return ClipConv3d(frames, inputs, outputs, kernel, stride, dilation, bias)
    return nn.Conv2d(inputs, outputs, kernel, stride, padding=dilation, dilation=dilation, bias=bias)


def conv_block(
    frames: int, inputs: int, outputs: int, stride: int = 1, dilation: int = 1, norm: str = "batch"
) -> nn.Sequential:
    normalise = nn.BatchNorm2d(outputs) if norm == "batch" else ChannelNorm(outputs)
    return nn.Sequential(
        conv(frames, inputs, outputs, stride, dilation, bias=norm != "batch"),
        normalise,
        nn.ReLU(inplace=True),
    )


class PixelShuffle(nn.PixelShuffle):
    def forward(self, features: Tensor) -> Tensor:
        if self.training and not len(features):  # torch's gives an empty batch a gradient of the wrong shape
            _, channels, height, width = features.shape
            return features.reshape(0, channels // 4, 2 * height, 2 * width)
        return super().forward(features)


def upsample(inputs: int, outputs: int) -> nn.Sequential:
    """Return a layer that doubles the height and the width."""
    return nn.Sequential(nn.Conv2d(inputs, 4 * outputs, 1), PixelShuffle(2))


class Residual(nn.Module):
    def __init__(self, block: nn.Module) -> None:
        super().__init__()
        self.block = block

    def forward(self, features: Tensor) -> Tensor:
        changed: Tensor = self.block(features)
        return features + changed
