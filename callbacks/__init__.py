"""Callbacks. Each meets the LightningModules through a small Protocol."""

from .attention_maps import LogAttentionMaps
from .checkpoints import Checkpoints
from .distributed_metrics import DistributedMetrics
from .freeze_codebook import FreezeCodebook
from .progress import StepProgress
from .starting_weights import KeepStartingWeights

__all__ = [
    "Checkpoints",
    "DistributedMetrics",
    "FreezeCodebook",
    "KeepStartingWeights",
    "LogAttentionMaps",
    "StepProgress",
]
