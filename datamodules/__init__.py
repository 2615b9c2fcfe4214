"""DataModules. A training sample is a pure function of the seed and its index in the run."""

import os

# Without this, importing albumentations asks PyPI for its latest version.
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"

from .rt import RtDataModule
from .wami import WamiDataModule

__all__ = ["RtDataModule", "WamiDataModule"]
