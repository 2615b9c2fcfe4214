"""One LightningModule for each model, thin over a plain network."""

from .keypoints import KeypointTransformer
from .roi import RoiRegressor
from .tracker import SiameseCvaeTracker
from .vqvae import VqVae

__all__ = ["KeypointTransformer", "RoiRegressor", "SiameseCvaeTracker", "VqVae"]
