"""The model tier: slower readers of finished traces.

Importing this package imports no torch, transformers or numpy; the first check does.
"""

from thinktap_detectors.models.settings import Models
from thinktap_detectors.models.tier import ModelTier
from thinktap_detectors.models.trace import ModelError, Trace

__all__ = ["ModelError", "ModelTier", "Models", "Trace"]
