"""The tracker's encoders. Each takes normalised RGB of any size, and gives features at an eighth."""

from typing import NamedTuple

from torch import Tensor, cat, nn

from wamitrack.networks.layers import conv_block


class BlockSizes(NamedTuple):
    kernel: int
    expanded: int
    outputs: int
    stride: int
    squeezed: int
    """Channels of the squeeze-and-excitation; 0 for none."""
    hard_swish: bool


# MobileNetV3-small down to stride 16 (Howard et al. 2019, table 2), stage by stage.
MOBILENET_STAGES = (
    (BlockSizes(3, 16, 16, 2, 8, False),),
    (BlockSizes(3, 72, 24, 2, 0, False), BlockSizes(3, 88, 24, 1, 0, False)),
    (
        BlockSizes(5, 96, 40, 2, 24, True),
        BlockSizes(5, 240, 40, 1, 64, True),
        BlockSizes(5, 240, 40, 1, 64, True),
    ),
    (BlockSizes(5, 120, 48, 1, 32, True), BlockSizes(5, 144, 48, 1, 40, True)),
)


def _scaled(channels: int, width: float) -> int:
    return max(round(channels * width / 8), 1) * 8


class AlexNet(nn.Sequential):
    """Without padding, as SiamFC has it, so that it is strictly translation-equivariant."""

    def __init__(self, width: float) -> None:
        sizes = [3, *(_scaled(channels, width) for channels in (96, 256, 384, 384, 256))]
        layers: list[nn.Module] = []
        for n, (kernel, stride) in enumerate(((11, 2), (5, 1), (3, 1), (3, 1), (3, 1))):
            layers += [
                nn.Conv2d(sizes[n], sizes[n + 1], kernel, stride, bias=False),
                nn.BatchNorm2d(sizes[n + 1]),
                nn.ReLU(),
            ]
            layers += [nn.MaxPool2d(3, 2)] if n < 2 else []
        super().__init__(*layers)
        self.channels = sizes[-1]


class SqueezeExcite(nn.Module):
    def __init__(self, channels: int, squeezed: int) -> None:
        super().__init__()
        self.reduce = nn.Conv2d(channels, squeezed, 1)
        self.expand = nn.Conv2d(squeezed, channels, 1)

    def forward(self, features: Tensor) -> Tensor:
        summary = features.mean(dim=(2, 3), keepdim=True)
        return features * nn.functional.hardsigmoid(self.expand(self.reduce(summary).relu()))


class InvertedResidual(nn.Sequential):
    def __init__(self, inputs: int, sizes: BlockSizes, width: float) -> None:
        kernel, expanded, outputs, stride, squeezed, swish = sizes
        expanded, outputs = _scaled(expanded, width), _scaled(outputs, width)
        activation = nn.Hardswish if swish else nn.ReLU
        layers: list[nn.Module] = []
        if expanded != inputs:
            layers += [nn.Conv2d(inputs, expanded, 1, bias=False), nn.BatchNorm2d(expanded), activation()]
        depthwise = nn.Conv2d(expanded, expanded, kernel, stride, kernel // 2, groups=expanded, bias=False)
        layers += [depthwise, nn.BatchNorm2d(expanded), activation()]
        layers += [SqueezeExcite(expanded, _scaled(squeezed, width))] if squeezed else []
        super().__init__(*layers, nn.Conv2d(expanded, outputs, 1, bias=False), nn.BatchNorm2d(outputs))
        self.outputs = outputs
        self.residual = stride == 1 and inputs == outputs

    def forward(self, features: Tensor) -> Tensor:
        changed: Tensor = super().forward(features)
        return features + changed if self.residual else changed


class MobileNet(nn.Module):
    """MobileNetV3-small's first stages, with the deepest brought back up to an eighth."""

    def __init__(self, width: float) -> None:
        super().__init__()
        channels = _scaled(16, width)
        stem = nn.Sequential(
            nn.Conv2d(3, channels, 3, 2, 1, bias=False), nn.BatchNorm2d(channels), nn.Hardswish()
        )
        blocks = []
        for sizes in (sizes for stage in MOBILENET_STAGES for sizes in stage):
            blocks.append(InvertedResidual(channels, sizes, width))
            channels = blocks[-1].outputs
        self.trunk = nn.ModuleList([nn.Sequential(stem, *blocks[:3]), nn.Sequential(*blocks[3:])])
        self.channels = _scaled(48, width)
        self.merge = conv_block(1, blocks[2].outputs + channels, self.channels)

    def forward(self, images: Tensor) -> Tensor:
        fine = self.trunk[0](images)
        coarse = nn.functional.interpolate(
            self.trunk[1](fine), fine.shape[2:], mode="bilinear", align_corners=True
        )
        return self.merge(cat([fine, coarse], dim=1))

    def start_from(self, timm: dict[str, Tensor]) -> None:
        """Take the trunk's weights from timm's `mobilenetv3_small_100`."""
        names = ["conv_stem", "bn1"]
        for stage, rows in enumerate(MOBILENET_STAGES):
            for block in range(len(rows)):
                squeeze = ["se.conv_reduce", "se.conv_expand"]
                parts = (
                    ["conv_pw", "bn1", "conv_dw", "bn2", *squeeze, "conv_pwl", "bn3"]
                    if stage
                    else ["conv_dw", "bn1", *squeeze, "conv_pw", "bn2"]
                )
                possible = [f"blocks.{stage}.{block}.{part}" for part in parts]
                names += [name for name in possible if f"{name}.weight" in timm]
        layers = [layer for layer in self.trunk.modules() if isinstance(layer, nn.Conv2d | nn.BatchNorm2d)]
        for layer, name in zip(layers, names, strict=True):
            layer.load_state_dict({key: timm[f"{name}.{key}"] for key in layer.state_dict()})
