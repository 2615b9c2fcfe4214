"""Stage `vqvae`: learning discrete codes for regions, without labels."""

from dataclasses import replace
from typing import Any

from torch import Tensor

from wamitrack.evaluation.validation import Panel, ValidationOutput
from wamitrack.networks.architecture import ClipSpec, VqVaeArchitecture
from wamitrack.networks.vqvae import VqVaeNetwork
from wamitrack.objectives.batches import ClipBatch

from .stage import StageModule, as_array

# Of the inputs. The reconstruction error is given as a share of it, as in the original VQ-VAE.
TYPICAL_VARIANCE = 0.01


class VqVae(StageModule):
    stage = "vqvae"
    measures = ("code_counts",)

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
        self.adopt(
            self.initial.network() if self.initial else VqVaeNetwork(architecture or VqVaeArchitecture())
        )

    @property
    def sample_spec(self) -> ClipSpec:
        return replace(self.network.architecture.clips, needs_labels=False)

    def losses(self, batch: ClipBatch) -> dict[str, Tensor]:
        inputs, outputs, quantised = self.network(batch.frames)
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

    def evidence(self, batch: ClipBatch) -> ValidationOutput:
        inputs, outputs, quantised = self.network(batch.frames)
        errors = (outputs - inputs).square().float() / TYPICAL_VARIANCE
        return ValidationOutput(
            float(errors.sum()),
            errors.numel(),
            code_counts=as_array(self.network.codebook.count(quantised.indices)),
        )

    def figures(self, batch: ClipBatch) -> dict[str, list[list[Panel]]]:
        inputs, outputs, _ = self.network(batch.frames)
        names = (
            ["frame", "difference"] if self.network.architecture.temporal_contrast else ["frame 1", "frame 2"]
        )
        clips = (as_array(side.reshape(len(batch.frames), -1, *side.shape[2:])) for side in (inputs, outputs))
        rows = [
            [
                panel
                for n, name in enumerate(names)
                for panel in (Panel(name, given[n]), Panel("rebuilt", rebuilt[n]))
            ]
            for given, rebuilt in zip(*clips, strict=True)
        ]
        return {"reconstructions": rows}
