"""The sizes and parts of the tracker's networks. The shipped ones are in recipes/tracker."""

from dataclasses import dataclass
from typing import Literal

from wamitrack.errors import InputError
from wamitrack.preprocessing.crops import CropSpec

# Every encoder has one embedding for each square of this many pixels.
EMBEDDING_STRIDE = 8


@dataclass
class CvaeArchitecture:
    """The fully convolutional VAE, and the crops that it embeds.

    Args:
        encoder: `mobilenet` is MobileNetV3-small, and `mobilenetv4` MobileNetV4-Conv-S, each down to a
            sixteenth of the size.
        width: Multiplies the encoder's channels.
        embedding: Channels of the latent, whose mean is the embedding.
        template: Pixels a side of a target's crop.
        search: Pixels a side of a search field.
        stretch: Scale a crop's axes apart, so that every target is a square in it.
    """

    encoder: Literal["mobilenet", "mobilenetv4", "alexnet"] = "mobilenet"
    width: float = 1.0
    embedding: int = 48
    template: int = 65
    search: int = 129
    stretch: bool = True

    def __post_init__(self) -> None:
        # These put a cell of the embedding on the middle of the crop.
        least, remainder = (95, 15) if self.encoder == "alexnet" else (49, 1)
        if not least <= self.template < self.search or {self.template % 16, self.search % 16} != {remainder}:
            raise InputError(
                f"with {self.encoder}, architecture.template and the larger architecture.search must be"
                f" {remainder} more than a multiple of 16, and at least {least}"
            )

    @property
    def crops(self) -> CropSpec:
        return CropSpec(self.template, self.search, self.stretch)


@dataclass
class MatchingArchitecture:
    """How the memory is matched with a search field.

    Args:
        head: `correlation` is plain cross-correlation, as published. `parts` correlates each cell
            of the memory and of the first embedding apart, and regresses a score and a box from that.
            `hourglass` reads the same over a wider reach, and predicts its box's overlap with the target.
        width: Channels of those two heads.
        layers: Their convolutions; of `hourglass`, those at half the size.
    """

    head: Literal["hourglass", "parts", "correlation"] = "parts"
    width: int = 48
    layers: int = 3
