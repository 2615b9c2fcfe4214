"""The detail branch: for fine footage, it reads the reference frame at twice the clips' resolution.

Clips say what moves. Only at this resolution does a vehicle that stands still look like one.
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from wamitrack.networks.architecture import DetailArchitecture
from wamitrack.networks.heads import INITIAL_LOGIT, HeadFeatures, Maps, size_head
from wamitrack.networks.layers import PixelShuffle, Residual, conv_block, upsample

# Channels of ResNet-18's stages. The first has a cell for each 2 working pixels, and each halves that.
STAGE_WIDTHS = (64, 128, 256)
# Contrast is measured in squares of this many pixels, and over three of them: about three cars' lengths.
CONTRAST_CELL_PX = 16
# Ground that varies by less than this share of the frame's contrast is even, and is not stretched further.
LEAST_CONTRAST = 0.04
# The reference frame, and the same at an even local contrast.
INPUT_CHANNELS = 2


class BasicBlock(nn.Module):
    """ResNet's block, with the names that its published weights use."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample = (
            nn.Sequential(nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs))
            if stride > 1
            else nn.Identity()
        )

    def forward(self, features: Tensor) -> Tensor:
        change = self.bn2(self.conv2(self.bn1(self.conv1(features)).relu_()))
        summed: Tensor = change + self.downsample(features)
        return summed.relu_()


class ResNetTrunk(nn.Module):
    """The first stages of ResNet-18."""

    def __init__(self, blocks: tuple[int, ...]) -> None:
        super().__init__()
        inputs = STAGE_WIDTHS[0]
        self.conv1 = nn.Conv2d(INPUT_CHANNELS, inputs, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(inputs)
        self.stages = nn.ModuleDict()
        for number, (count, width) in enumerate(zip(blocks, STAGE_WIDTHS, strict=False), 1):
            rest = (BasicBlock(width, width) for _ in range(count - 1))
            self.stages[f"layer{number}"] = nn.Sequential(BasicBlock(inputs, width), *rest)
            inputs = width

    def forward(self, images: Tensor) -> list[Tensor]:
        """Return each stage's features."""
        features = [nn.functional.max_pool2d(self.bn1(self.conv1(images)), 3, 2, 1).relu_()]
        for stage in self.stages.values():
            features.append(stage(features[-1]))
        return features[1:]

    def start_from(self, resnet: Mapping[str, Tensor]) -> None:
        """Take the weights of torchvision's or timm's `resnet18`."""
        tensors = {name: resnet[name.removeprefix("stages.")] for name in self.state_dict()}
        for_grey = tensors["conv1.weight"].sum(dim=1, keepdim=True)
        self.load_state_dict(tensors | {"conv1.weight": for_grey.repeat(1, INPUT_CHANNELS, 1, 1)})


class DetailBranch(nn.Module):
    def __init__(self, architecture: DetailArchitecture, head_widths: tuple[int, int]) -> None:
        super().__init__()
        coarse, fine = architecture.widths
        self.trunk = ResNetTrunk(architecture.blocks)
        self.deepest = upsample(STAGE_WIDTHS[2], coarse) if len(architecture.blocks) > 2 else None
        self.join_coarse = nn.Conv2d(STAGE_WIDTHS[1] + head_widths[0], coarse, 1)
        self.coarse = nn.Sequential(
            nn.BatchNorm2d(coarse),
            nn.ReLU(inplace=True),
            *(Residual(conv_block(1, coarse, coarse, dilation=n + 2)) for n in range(architecture.context)),
            upsample(coarse, fine),
        )
        self.join_fine = nn.Conv2d(STAGE_WIDTHS[0] + head_widths[1], fine, 1, bias=False)
        self.fine = nn.Sequential(nn.BatchNorm2d(fine), nn.ReLU(inplace=True), conv_block(1, fine, fine))
        self.vehicle = nn.Conv2d(fine, 4, 3, padding=1)
        self.to_pixels = PixelShuffle(2)
        self.moves = nn.Conv2d(fine, 1, 3, padding=1)
        self.sizes = size_head(fine)
        assert self.vehicle.bias is not None
        nn.init.constant_(self.vehicle.bias, INITIAL_LOGIT)

    def forward(self, detail: Tensor, motion: HeadFeatures) -> Maps:
        """`detail` is (batch, 1, 2 * tile, 2 * tile). The logits are of a vehicle, and of its moving."""
        fine, coarse, *deepest = self.trunk(_with_even_contrast(detail))
        joined = self.join_coarse(torch.cat([coarse, motion.coarse], dim=1))
        if self.deepest is not None:
            joined = joined + self.deepest(deepest[0])
        features = self.fine(self.coarse(joined) + self.join_fine(torch.cat([fine, motion.fine], dim=1)))
        vehicle = self.to_pixels(self.vehicle(features))
        moves = nn.functional.interpolate(self.moves(features), scale_factor=2.0, mode="bilinear")
        return Maps(torch.cat([vehicle, moves], dim=1), self.sizes(features))


def detail_heatmaps(logits: Tensor) -> Tensor:
    """Return the moving and the stationary heatmap.

    The likelier state has the vehicle's whole score, so that one which creeps is not lost between the two.
    """
    vehicle, moves = logits.sigmoid().split(1, dim=1)
    return vehicle * (2 * torch.cat([moves, 1 - moves], dim=1)).clamp(max=1)


def _with_even_contrast(detail: Tensor) -> Tensor:
    """A car in a shadow, or beside a lamp at night, then looks like any other."""
    moments, side = torch.cat([detail, detail.square()], dim=1), detail.shape[-1] // CONTRAST_CELL_PX
    # Two means are several times quicker than pooling, in ONNX Runtime.
    rows = moments.unflatten(2, (side, CONTRAST_CELL_PX)).mean(dim=3)
    moments = rows.unflatten(3, (side, CONTRAST_CELL_PX)).mean(dim=4)
    mean, square = nn.functional.avg_pool2d(moments, 3, 1, 1, count_include_pad=False).split(1, dim=1)
    gain = ((square - mean.square()).clamp(min=0) + LEAST_CONTRAST**2).rsqrt()
    mean, gain = nn.functional.interpolate(
        torch.cat([mean, gain], dim=1), scale_factor=float(CONTRAST_CELL_PX), mode="bilinear"
    ).split(1, dim=1)
    return torch.tanh(torch.cat([detail * 1.5, (detail - mean) * gain * 0.3], dim=1))
