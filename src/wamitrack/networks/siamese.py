"""The Siamese matcher: where in a search field the remembered target is, and how large."""

import torch
from torch import Tensor, nn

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

    def __init__(self, template: int, search: int, pad: int) -> None:
        super().__init__()
        self.pad = pad
        self.side = search + 2 * pad - template + 1
        parts, cells = torch.arange(template), torch.arange(self.side)
        i, j, y, x = torch.cartesian_prod(parts, parts, cells, cells).T
        padded = search + 2 * pad
        self.index: Tensor
        self.register_buffer(
            "index", ((i * template + j) * padded + y + i) * padded + x + j, persistent=False
        )

    def forward(self, templates: Tensor, search: Tensor) -> Tensor:
        """(batch, channels, t, t) and (batch, channels, s, s) to (batch, t * t, side, side)."""
        products = templates.flatten(2).mT @ nn.functional.pad(search, (self.pad,) * 4).flatten(2)
        aligned = products.flatten(1).index_select(1, self.index)
        return aligned.reshape(products.shape[0], -1, self.side, self.side)


class CorrelationHead(nn.Module):
    """As published: the memory's correlation with the search field, and no size."""

    def __init__(self, template: int, search: int) -> None:
        super().__init__()
        self.correlate = PartCorrelation(template, search, 0)
        self.calibrate = nn.BatchNorm2d(1)

    def forward(self, search: Tensor, memory: Tensor, first: Tensor) -> Tensor:
        logits = self.calibrate(self.correlate(memory, search).mean(dim=1, keepdim=True))
        return nn.functional.pad(logits, (0, 0, 0, 0, 0, RESPONSE_CHANNELS - 1))


class PartsHead(nn.Module):
    """Reads how each part of the target has shifted, which is what tells its new size."""

    def __init__(
        self, template: int, search: int, embedding: int, architecture: MatchingArchitecture
    ) -> None:
        super().__init__()
        inner, width = template - 2, architecture.width  # the outermost cells see mostly padding
        self.correlate = PartCorrelation(inner, search, inner // 2)
        self.layers = nn.Sequential(
            nn.Conv2d(2 * inner**2 + embedding, width, 1, bias=False),
            nn.BatchNorm2d(width),
            nn.ReLU(),
            *(Residual(conv_block(1, width, width)) for _ in range(architecture.layers)),
        )
        self.last = nn.Conv2d(width, RESPONSE_CHANNELS, 1)
        nn.init.zeros_(self.last.weight)
        assert self.last.bias is not None
        self.last.bias.data = torch.tensor([-4.0, 0, 0, 0, 0])

    def forward(self, search: Tensor, memory: Tensor, first: Tensor) -> Tensor:
        search = nn.functional.normalize(search)
        correlations = [
            self.correlate(nn.functional.normalize(template[..., 1:-1, 1:-1]), search)
            for template in (memory, first)
        ]
        return self.last(self.layers(torch.cat([*correlations, search], dim=1)))


class SiameseNetwork(nn.Module):
    def __init__(self, encoding: CvaeArchitecture, architecture: MatchingArchitecture) -> None:
        super().__init__()
        self.encoding = encoding
        self.architecture = architecture
        self.encoder = CropEncoder(encoding)
        with torch.no_grad():
            blanks = (torch.zeros(1, side, side, 3) for side in (encoding.template, encoding.search))
            template, search = (self.encoder.eval()(blank).shape[-1] for blank in blanks)
        self.encoder.train()
        self.template_shape = encoding.embedding, template, template
        self.head = (
            PartsHead(template, search, encoding.embedding, architecture)
            if architecture.head == "parts"
            else CorrelationHead(template, search)
        )

    def forward(self, search: Tensor, memory: Tensor, first: Tensor) -> Tensor:
        """(batch, search, search, 3) uint8 fields and two embeddings to (batch, 5, cells, cells).

        The middle cell stands for the middle of the field, and cells are 8 px apart.
        """
        return self.head(self.encoder(search), memory, first)
