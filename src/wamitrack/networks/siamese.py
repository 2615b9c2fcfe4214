"""The Siamese matcher: where in a search field the remembered target is, and how large."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from wamitrack.networks.backbones import ConvNorm, enlarged
from wamitrack.networks.cvae import CropEncoder
from wamitrack.networks.layers import Residual, conv_block
from wamitrack.networks.tracker_architecture import CvaeArchitecture, MatchingArchitecture

# A response has a score's logit, then the target's offset from the cell, in cells, and the
# logarithms of its width and height over the expected ones.
RESPONSE_CHANNELS = 5


class PartCorrelation(nn.Module):
    """Correlates each cell of a template with the cell that it would lie on, for every position.

    The sum over its channels is the plain cross-correlation.
    """

    def __init__(self, pad: int) -> None:
        super().__init__()
        self.pad = pad

    def forward(self, templates: Tensor, search: Tensor) -> Tensor:
        """(batch, channels, t, t) and (batch, channels, s, s) to (batch, t * t, side, side)."""
        batch, parts, padded = search.shape[0], templates.shape[-1], search.shape[-1] + 2 * self.pad
        cells, side = padded * padded, padded - parts + 1
        products = templates.flatten(2).mT @ pad(search, (self.pad,) * 4).flatten(2)
        # Read in rows that are a little longer, each part's map starts one cell further on than that of
        # the part to its left, and one line further than that of the part above. A gather is slower.
        flat = pad(products.flatten(1), (0, parts * padded))
        rows = flat.reshape(batch, parts, parts * cells + padded)[..., : parts * (cells + 1)]
        maps = rows.reshape(batch, parts * parts, cells + 1)[..., : side * padded]
        return maps.reshape(batch, parts * parts, side, padded)[..., :side]


class CorrelationHead(nn.Module):
    """As published: the memory's correlation with the search field, and no size."""

    def __init__(self) -> None:
        super().__init__()
        self.correlate = PartCorrelation(0)
        self.calibrate = nn.BatchNorm2d(1)

    def forward(self, search: Tensor, memory: Tensor, first: Tensor) -> Tensor:
        logits = self.calibrate(self.correlate(memory, search).mean(dim=1, keepdim=True))
        return pad(logits, (0, 0, 0, 0, 0, RESPONSE_CHANNELS - 1))


class PartsHead(nn.Module):
    """Reads how each part of the target has shifted, which is what tells its new size."""

    def __init__(self, template: int, embedding: int, architecture: MatchingArchitecture) -> None:
        super().__init__()
        inner, width = template - 2, architecture.width  # the outermost cells see mostly padding
        self.correlate = PartCorrelation(inner // 2)
        self.layers = nn.Sequential(
            nn.Conv2d(2 * inner**2 + embedding, width, 1, bias=False),
            nn.BatchNorm2d(width),
            nn.ReLU(),
            *(Residual(conv_block(1, width, width)) for _ in range(architecture.layers)),
        )
        self.last = _last_layer(width, RESPONSE_CHANNELS)

    def forward(self, search: Tensor, memory: Tensor, first: Tensor) -> Tensor:
        search = nn.functional.normalize(search)
        correlations = [
            self.correlate(nn.functional.normalize(template[..., 1:-1, 1:-1]), search)
            for template in (memory, first)
        ]
        return self.last(self.layers(torch.cat([*correlations, search], dim=1)))


class HourglassHead(nn.Module):
    """Reads the same correlations at two scales, so that a cell sees where an object ends beyond its box."""

    def __init__(self, template: int, embedding: int, architecture: MatchingArchitecture) -> None:
        super().__init__()
        inner, width = template - 2, architecture.width
        wide = width * 4 // 3
        self.correlate = PartCorrelation(inner // 2)
        self.before = nn.Sequential(
            ConvNorm(2 * inner**2 + embedding, width), Residual(ConvNorm(width, width, 3))
        )
        self.halved = nn.Sequential(
            ConvNorm(width, wide, 3, 2),
            *(Residual(ConvNorm(wide, wide, 3)) for _ in range(architecture.layers)),
            ConvNorm(wide, width, relu=False),
        )
        self.after = nn.Sequential(Residual(ConvNorm(width, width, 3)), ConvNorm(width, 2 * width))
        self.last = _last_layer(2 * width, RESPONSE_CHANNELS + 1)

    def forward(self, search: Tensor, memory: Tensor, first: Tensor) -> tuple[Tensor, Tensor]:
        search = _unit(search)
        correlations = [self.correlate(_unit(each[..., 1:-1, 1:-1]), search) for each in (memory, first)]
        features = torch.cat([*correlations, search], dim=1)
        if self.training:
            features = features.contiguous(memory_format=torch.channels_last)
        features = self.before(features)
        outputs = self.last(self.after(features + enlarged(self.halved(features), features)))
        return outputs[:, :RESPONSE_CHANNELS], outputs[:, RESPONSE_CHANNELS:]


def _unit(embeddings: Tensor) -> Tensor:
    return embeddings * ((embeddings * embeddings).sum(dim=1, keepdim=True) + 1e-6).rsqrt()


def _last_layer(inputs: int, outputs: int) -> nn.Conv2d:
    """At first it finds nothing, and leaves the box as it is."""
    layer = nn.Conv2d(inputs, outputs, 1)
    nn.init.zeros_(layer.weight)
    assert layer.bias is not None
    layer.bias.data = torch.tensor([-4.0] + [0.0] * (outputs - 1))
    return layer


class SiameseNetwork(nn.Module):
    def __init__(self, encoding: CvaeArchitecture, architecture: MatchingArchitecture) -> None:
        super().__init__()
        self.encoding = encoding
        self.architecture = architecture
        self.encoder = CropEncoder(encoding)
        with torch.no_grad():
            template = self.encoder.eval()(torch.zeros(1, encoding.template, encoding.template, 3)).shape[-1]
        self.encoder.train()
        self.template_shape = encoding.embedding, template, template
        self.head: nn.Module = CorrelationHead()
        if architecture.head != "correlation":
            kind = HourglassHead if architecture.head == "hourglass" else PartsHead
            self.head = kind(template, encoding.embedding, architecture)

    def forward(self, search: Tensor, memory: Tensor, first: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        """(batch, side, side, 3) uint8 fields and two embeddings to (batch, 5, cells, cells) responses.

        The middle cell stands for the middle of the field, and cells are 8 px apart. The `hourglass` head
        adds (batch, 1, cells, cells): the logit of each box's overlap with the target, if that is there.
        """
        return self.head(self.encoder(search), memory, first)
