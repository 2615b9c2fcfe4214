"""The sizes and parts of each network."""

from dataclasses import dataclass, field
from typing import Any, Literal

from wamitrack.errors import InputError

# The VQ-VAE has one latent for each square of this many pixels.
LATENT_STRIDE = 4
# The ROI heatmap has one cell for each square of this many pixels.
ROI_STRIDE = 4
# Size maps have one cell for each square of this many pixels.
SIZE_STRIDE = 2
# A smaller tile is mostly margin.
SMALLEST_TILE_PX = 32


@dataclass(frozen=True)
class ClipSpec:
    """The clips that a network takes."""

    length: int
    size: int
    """Pixels a side, after the reduction."""
    reduction: int = 1
    every_frame: bool = False
    """Whether it answers for every frame of a clip, or for the reference frame alone."""
    needs_labels: bool = True
    detail: bool = False
    """Whether it also takes fine footage's reference frame at twice the resolution."""


@dataclass
class RoiArchitecture:
    """The ROI regressor.

    Args:
        frames: Frames in a clip.
        tile: Pixels a side of a training clip, after the reduction.
        reduction: The network sees frames shrunk by this power of two.
        temporal_contrast: Feed it differences from the reference frame, in place of the frames.
        width: Channels of each layer.
        layers: Convolutions after the two that reduce the size.
    """

    frames: int = 5
    tile: int = 40
    reduction: int = 2
    temporal_contrast: bool = True
    width: int = 16
    layers: int = 1

    def __post_init__(self) -> None:
        _check_clip(self.frames, self.tile)
        if self.reduction not in (1, 2, 4):
            raise InputError(f"architecture.reduction must be 1, 2 or 4, not {self.reduction}")

    @property
    def clips(self) -> ClipSpec:
        return ClipSpec(self.frames, self.tile, self.reduction)


@dataclass
class VqVaeArchitecture:
    """The VQ-VAE.

    Args:
        frames: Frames in a clip.
        tile: Pixels a side of a region.
        temporal_contrast: Encode the reference frame with its differences from the others, in 2D.
            Otherwise every raw frame gets latents of its own, from 3D convolutions.
        widths: Channels at half and at quarter size.
        blocks: Residual convolutions at quarter size. Each reaches further than the last.
        latent: Channels of a latent.
        codes: Entries of each codebook.
        groups: A latent is split into this many parts, each with a codebook of its own.
        moving_average: Learn the codes as moving averages, and revive unused ones. Otherwise
            they learn from the codebook term of the loss.
        encoder: The import path of a torch module of your own, to encode in place of the built-in
            convolutions. It is built with `in_channels`, and returns features at half and at quarter size.
        encoder_args: Its other arguments.
    """

    frames: int = 5
    tile: int = 64
    temporal_contrast: bool = True
    widths: tuple[int, int] = (24, 48)
    blocks: int = 1
    latent: int = 32
    codes: int = 64
    groups: int = 4
    moving_average: bool = True
    encoder: str | None = None
    encoder_args: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _check_clip(self.frames, self.tile)
        if self.encoder_args and not self.encoder:
            raise InputError("architecture.encoder_args are for architecture.encoder, which is not set")
        if self.latent % self.groups:
            raise InputError(
                f"architecture.latent ({self.latent}) must be a multiple of groups ({self.groups})"
            )

    @property
    def latent_frames(self) -> int:
        return 1 if self.temporal_contrast else self.frames

    @property
    def clips(self) -> ClipSpec:
        return ClipSpec(self.frames, self.tile, every_frame=not self.temporal_contrast)


@dataclass
class DetailArchitecture:
    """The branch that reads fine footage's reference frame at twice the clips' resolution.

    Args:
        blocks: Blocks in each of ResNet-18's first two or three stages. Its own has 2 in each.
        widths: Channels at a quarter and at half of the clips' size.
        context: Dilated convolutions, where appearance has met motion.
        own_base: Read motion from a frozen copy of the rest of the network. Fine-tuning on coarse footage
            sets this, and fills the copy with the starting weights.
    """

    blocks: tuple[int, ...] = (1, 2)
    widths: tuple[int, int] = (96, 48)
    context: int = 2
    own_base: bool = False

    def __post_init__(self) -> None:
        self.blocks, self.widths = tuple(self.blocks), (self.widths[0], self.widths[1])  # JSON has lists
        if len(self.blocks) not in (2, 3) or min(self.blocks) < 1:
            raise InputError(f"architecture.detail.blocks must be two or three counts, not {self.blocks}")


@dataclass
class TransformerArchitecture:
    """The keypoint Transformer and its head.

    Args:
        features: What it reads: the VQ-VAE's codes; the same encoder with no codebook (`cnn`);
            or patches encoded by two Transformer layers.
        width: Channels of a token.
        heads: Attention heads.
        feedforward: Hidden channels of each feed-forward block.
        encoder_layers: Layers of the Transformer's encoder.
        decoder_layers: Layers of the Transformer's decoder.
        queries: Queries for each frame. Their attention maps are input channels of the head.
        window: Tokens a side of a self-attention window; null attends over the whole clip.
        dropout: Dropout on each block's output.
        head_widths: Channels of the head at quarter and at half size.
        head_norm: The head's normalisation.
        join_encoded: Give the head the Transformer's encoded tokens too.
        skip: Give the head the encoder's half-size features too, unquantised.
        smooth: Blur the heatmap slightly before its peaks are taken, so that a vehicle has one.
        sizes: Give each vehicle's length, width and angle too. They are learned from labels with boxes.
        detail: A branch for footage of 0.45 m or finer, which sees what vehicles look like.
    """

    features: Literal["vqvae", "cnn", "transformer"] = "vqvae"
    width: int = 48
    heads: int = 2
    feedforward: int = 96
    encoder_layers: int = 1
    decoder_layers: int = 1
    queries: int = 8
    window: int | None = 8
    dropout: float = 0.0
    head_widths: tuple[int, int] = (48, 24)
    head_norm: Literal["batch", "layer"] = "batch"
    join_encoded: bool = True
    skip: bool = True
    smooth: bool = True
    sizes: bool = False
    detail: DetailArchitecture | None = None

    def __post_init__(self) -> None:
        if isinstance(self.detail, dict):  # as stored weights hold it
            self.detail = DetailArchitecture(**self.detail)
        self.sizes = self.sizes or self.detail is not None

    @property
    def is_published(self) -> bool:
        """Whether it is the paper's design: attention over the whole clip, and no path around the codes."""
        return self.window is None and not (self.skip or self.join_encoded or self.smooth)

    def check(self, encoding: VqVaeArchitecture) -> None:
        if self.width % self.heads:
            raise InputError(f"architecture.width ({self.width}) must be a multiple of heads ({self.heads})")
        if self.detail and not encoding.temporal_contrast:
            raise InputError("architecture.detail needs a VQ-VAE with temporal_contrast")
        if self.window and encoding.tile // LATENT_STRIDE % self.window:
            side = encoding.tile // LATENT_STRIDE
            raise InputError(f"architecture.window ({self.window}) must divide a tile's {side} tokens a side")


def _check_clip(frames: int, tile: int) -> None:
    if frames < 2:
        raise InputError(f"architecture.frames must be 2 or more, not {frames}")
    if tile < SMALLEST_TILE_PX or tile % 8:
        raise InputError(f"architecture.tile must be a multiple of 8, {SMALLEST_TILE_PX} or more, not {tile}")
