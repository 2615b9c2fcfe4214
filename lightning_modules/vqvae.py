"""Stage `vqvae`: learning discrete codes for regions, without labels."""

from dataclasses import replace
from typing import Any

from torch import Tensor

from wamitrack.evaluation.figures import Example, Panel
from wamitrack.evaluation.validation import ValidationOutput
from wamitrack.networks.architecture import ClipSpec, VqVaeArchitecture
from wamitrack.networks.plugins import trust
from wamitrack.networks.vqvae import Reconstruction, VqVaeNetwork
from wamitrack.objectives.batches import ClipBatch, frames_of

from .panels import clip_examples, reconstruction_panels
from .stage import StageModule, as_array, options_of

# Of the inputs. The reconstruction error is given as a share of it, as in the original VQ-VAE.
TYPICAL_VARIANCE = 0.01


def own_encoding(given: VqVaeArchitecture | None) -> VqVaeArchitecture:
    """Return the sizes that the user gave. An encoder named there may be imported, unlike a checkpoint's."""
    encoding = options_of(VqVaeArchitecture, given)
    if encoding.encoder:
        trust(encoding.encoder)
    return encoding


class VqVae(StageModule):
    stage = "vqvae"
    figure_name = "reconstructions"
    batch_types = (ClipBatch, Tensor)

    def __init__(
        self, architecture: VqVaeArchitecture | None = None, commitment: float = 0.25, **kwargs: Any
    ) -> None:
        """Reconstructs what its encoder is given, through the codebook.

        Args:
            architecture: The network's sizes.
            commitment: Weight of the term that holds latents near their codes.
        """
        super().__init__(**kwargs)
        self.commitment = commitment
        self.adopt(self.initial.network() if self.initial else VqVaeNetwork(own_encoding(architecture)))

    def forward(self, clips: Tensor | ClipBatch) -> Reconstruction:
        """(batch, frames, tile, tile) clips to the encoder's inputs, their reconstruction and their codes."""
        return self.network(frames_of(clips))

    def predict_step(self, batch: Tensor | ClipBatch, batch_idx: int = 0, dataloader_idx: int = 0) -> Tensor:
        """Return the codes, as (batch, groups, tile / 4, tile / 4) indices."""
        return self(batch).quantised.indices

    @property
    def sample_spec(self) -> ClipSpec:
        return replace(self.network.architecture.clips, needs_labels=False)

    def losses(self, batch: Tensor | ClipBatch) -> dict[str, Tensor]:
        inputs, outputs, quantised = self(batch)
        reconstruction = (outputs - inputs).square().mean() / TYPICAL_VARIANCE
        loss = reconstruction + self.commitment * quantised.commitment_loss
        if not self.network.codebook.moving_average:
            loss = loss + quantised.codebook_loss
        return {
            "loss": loss,
            "reconstruction": reconstruction,
            "codebook": quantised.codebook_loss,
            "commitment": quantised.commitment_loss,
        }

    def validation_output(self, batch: Tensor | ClipBatch) -> ValidationOutput:
        inputs, outputs, quantised = self(batch)
        errors = (outputs - inputs).square().float() / TYPICAL_VARIANCE
        return ValidationOutput(
            float(errors.sum()),
            errors.numel(),
            code_counts=as_array(self.network.codebook.count(quantised.indices)),
        )

    def examples(self, batch: Tensor | ClipBatch) -> list[Example]:
        return clip_examples(batch, self._panels) if isinstance(batch, ClipBatch) else []

    def _panels(self, batch: ClipBatch, clip: int) -> list[Panel]:
        """Show the reference frame; then its difference from the frame before it, or that frame."""
        inputs, outputs, _ = self.network(batch.frames[clip : clip + 1])
        given = as_array(inputs.flatten(0, 1))
        rebuilt = as_array(outputs.flatten(0, 1))
        middle = self.network.architecture.frames // 2
        if self.network.architecture.temporal_contrast:
            shown = {"frame": 0, "frame difference": middle}
        else:
            shown = {"frame": middle, "frame before": middle - 1}
        return [
            panel
            for title, channel in shown.items()
            for panel in reconstruction_panels(title, given[channel], rebuilt[channel])
        ]
