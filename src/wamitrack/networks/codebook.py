"""Vector quantisation."""

from typing import NamedTuple

import torch
import torch.distributed as distributed
from torch import Tensor, nn

# Of the exponential moving averages, at each step.
EMA_DECAY = 0.98
# A code is dead once its use falls under this share of an even one.
DEAD_SHARE = 0.02


class Quantised(NamedTuple):
    embeddings: Tensor
    """The nearest codes, through which gradients pass straight to the latents."""
    indices: Tensor
    """(batch, groups, height, width)."""
    codebook_loss: Tensor
    commitment_loss: Tensor


class Codebook(nn.Module):
    """Replaces each group of a latent's channels with the nearest of that group's codes."""

    def __init__(self, latent: int, codes: int, groups: int, moving_average: bool) -> None:
        super().__init__()
        self.moving_average = moving_average
        self.frozen = False
        self.codes = nn.Parameter(torch.randn(groups, codes, latent // groups), not moving_average)
        self.use: Tensor
        self.register_buffer("use", torch.zeros(groups, codes))

    def nearest(self, latents: Tensor) -> Tensor:
        """(batch, latent, height, width) to (batch, groups, height, width) indices."""
        # In half precision, near ties would fall differently on each device.
        with torch.autocast(latents.device.type, enabled=False), torch.no_grad():
            codes = self.codes.float()
            # The least |x - c|² is the greatest x·c - |c|² / 2.
            half_norms = codes.square().sum(-1)[:, None] / 2
            closeness = torch.baddbmm(-half_norms, self._split_groups(latents.float()), codes.mT)
            indices = closeness.max(-1).indices
            return indices.reshape(len(codes), -1, *latents.shape[2:]).transpose(0, 1)

    def look_up(self, indices: Tensor) -> Tensor:
        """(batch, groups, height, width) indices to (batch, latent, height, width) embeddings."""
        rows = indices.permute(0, 2, 3, 1) + self._group_offsets()
        return nn.functional.embedding(rows, self.codes.flatten(0, 1)).flatten(3).permute(0, 3, 1, 2)

    def forward(self, latents: Tensor) -> Quantised:
        indices = self.nearest(latents)
        codes = self.look_up(indices)
        if self.training and self.moving_average and not self.frozen:
            self._update_ema(self._split_groups(latents.detach().float()), indices)
        embeddings = codes.detach()
        if latents.requires_grad:  # the straight-through estimator
            embeddings = embeddings + (latents - latents.detach())
        return Quantised(
            embeddings,
            indices,
            codebook_loss=(codes - latents.detach()).square().mean(),
            commitment_loss=(latents - codes.detach()).square().mean(),
        )

    def count(self, indices: Tensor) -> Tensor:
        """Return how often each code occurs, as (groups, codes)."""
        rows = indices.permute(0, 2, 3, 1) + self._group_offsets()
        return torch.bincount(rows.flatten(), minlength=self.use.numel()).view_as(self.use)

    def _group_offsets(self) -> Tensor:
        return torch.arange(0, self.use.numel(), self.use.shape[1], device=self.use.device)

    def _split_groups(self, latents: Tensor) -> Tensor:
        """Return (groups, positions, channels of a group)."""
        groups, _, channels = self.codes.shape
        return latents.permute(0, 2, 3, 1).reshape(-1, groups, channels).transpose(0, 1)

    @torch.no_grad()
    def _update_ema(self, parts: Tensor, indices: Tensor) -> None:
        """Move each code toward the mean of its latents on all ranks, and restart the dead ones."""
        chosen = indices.transpose(0, 1).flatten(1)[..., None].expand_as(parts)
        sums = torch.zeros_like(self.codes).scatter_add_(1, chosen, parts)
        counts = self.count(indices).float()
        candidates = self._sample_candidates(parts)
        if distributed.is_initialized():
            for share in (sums, counts, candidates):
                distributed.all_reduce(share)
        even = counts.mean(dim=1, keepdim=True)
        dead = self.use < DEAD_SHARE * even
        self.use.lerp_(counts, 1 - EMA_DECAY)
        residuals = sums - counts[..., None] * self.codes
        step = (1 - EMA_DECAY) * residuals / self.use[..., None].clamp(min=1e-6)
        self.codes.copy_(torch.where(dead[..., None], candidates, self.codes + step))
        self.use.copy_(torch.where(dead, 10 * DEAD_SHARE * even, self.use))

    def _sample_candidates(self, parts: Tensor) -> Tensor:
        """Draw a latent for each code from the global batch; those on other ranks are 0 here."""
        count, shared = parts.shape[1], distributed.is_initialized()
        rank, ranks = (distributed.get_rank(), distributed.get_world_size()) if shared else (0, 1)
        picks = torch.randint(count * ranks, self.use.shape[1:]).to(parts.device)
        if shared:
            distributed.broadcast(picks, 0)
        return (parts[:, picks % count] * (picks // count == rank)[:, None]).contiguous()
