"""The tracker's encoders. Each takes normalised RGB of any size, and gives features at an eighth."""

from typing import NamedTuple

from torch import Tensor, cat, compiler, nn

from wamitrack.networks.layers import Residual, conv_block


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
# MobileNetV4-Conv-S at stride 16 (Qin et al. 2024): for each block, the depthwise kernels before and
# after it widens (0 for none), and how many times it widens.
UNIVERSAL_BLOCKS = ((5, 5, 3), (0, 3, 2), (0, 3, 2), (0, 3, 2), (0, 3, 2), (3, 0, 4))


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

    timm_name = "mobilenetv3_small_100"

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
        return self.merge(cat([fine, enlarged(self.trunk[1](fine), fine)], dim=1))

    def freeze_stem(self) -> None:
        self.trunk[0].requires_grad_(False).eval()

    def start_from(self, timm: dict[str, Tensor]) -> None:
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
        _load_in_order(self.trunk, names, timm)


def _load_in_order(trunk: nn.Module, names: list[str], timm: dict[str, Tensor]) -> None:
    layers = [layer for layer in trunk.modules() if isinstance(layer, nn.Conv2d | nn.BatchNorm2d)]
    for layer, name in zip(layers, names, strict=True):
        layer.load_state_dict({key: timm[f"{name}.{key}"] for key in layer.state_dict()})


class ConvNorm(nn.Module):
    """A convolution and its batch norm. With fixed statistics they run as one, which is much quicker."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1, relu: bool = True
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
        self.norm = nn.BatchNorm2d(outputs)
        self.relu = relu

    def forward(self, features: Tensor) -> Tensor:
        conv, norm = self.conv, self.norm
        if self.training or compiler.is_exporting():
            features = norm(conv(features))
        else:
            assert norm.running_mean is not None
            assert norm.running_var is not None
            gain = norm.weight * (norm.running_var + norm.eps).rsqrt()
            weight, bias = conv.weight * gain[:, None, None, None], norm.bias - norm.running_mean * gain
            features = nn.functional.conv2d(features, weight, bias, conv.stride, conv.padding, 1, conv.groups)
        return features.relu_() if self.relu else features


def _universal_block(inputs: int, outputs: int, before: int, after: int, widening: int) -> nn.Sequential:
    """One that changes the number of channels also halves the size."""
    wide, stride = inputs * widening, 1 if inputs == outputs else 2
    return nn.Sequential(
        *([ConvNorm(inputs, inputs, before, groups=inputs, relu=False)] if before else []),
        ConvNorm(inputs, wide),
        *([ConvNorm(wide, wide, after, stride, groups=wide)] if after else []),
        ConvNorm(wide, outputs, relu=False),
    )


class MobileNetV4(nn.Module):
    """MobileNetV4-Conv-S down to a sixteenth. Its plain convolutions suit a CPU better than V3's blocks."""

    timm_name = "mobilenetv4_conv_small"

    def __init__(self, width: float) -> None:
        super().__init__()
        thin, fine = _scaled(32, width), _scaled(64, width)
        self.channels = wide = thin + fine
        stem = nn.Sequential(
            ConvNorm(3, thin, 3, 2),
            ConvNorm(thin, thin, 3, 2),
            ConvNorm(thin, thin),
            ConvNorm(thin, wide, 3, 2),
            ConvNorm(wide, fine),
        )
        halving = _universal_block(fine, wide, *UNIVERSAL_BLOCKS[0])
        blocks = (Residual(_universal_block(wide, wide, *sizes)) for sizes in UNIVERSAL_BLOCKS[1:])
        self.trunk = nn.ModuleList([stem, halving, nn.Sequential(*blocks)])
        self.from_fine = nn.Conv2d(fine, wide, 1)
        self.from_coarse = nn.Conv2d(wide, wide, 1, bias=False)

    def forward(self, images: Tensor) -> Tensor:
        fine = self.trunk[0](images)
        coarse = self.from_coarse(self.trunk[2](self.trunk[1](fine)))
        return nn.functional.relu(self.from_fine(fine) + enlarged(coarse, fine))

    def freeze_stem(self) -> None:
        """The later blocks' statistics stay too: templates and search fields would each have their own."""
        self.trunk[:2].requires_grad_(False)
        self.trunk.eval()

    def start_from(self, timm: dict[str, Tensor]) -> None:
        names = ["conv_stem", "bn1"]
        names += [
            f"blocks.{stage}.{n}.{part}" for stage in (0, 1) for n in (0, 1) for part in ("conv", "bn1")
        ]
        for n, (before, after, _) in enumerate(UNIVERSAL_BLOCKS):
            parts = ["dw_start"] * bool(before) + ["pw_exp"] + ["dw_mid"] * bool(after) + ["pw_proj"]
            names += [f"blocks.2.{n}.{part}.{layer}" for part in parts for layer in ("conv", "bn")]
        _load_in_order(self.trunk, names, timm)


def enlarged(coarse: Tensor, like: Tensor) -> Tensor:
    """Undo a stride of 2 over an odd number of cells."""
    return nn.functional.interpolate(coarse, like.shape[2:], mode="bilinear", align_corners=True)


Backbone = AlexNet | MobileNet | MobileNetV4
BACKBONES: dict[str, type[Backbone]] = {
    "mobilenet": MobileNet,
    "mobilenetv4": MobileNetV4,
    "alexnet": AlexNet,
}
