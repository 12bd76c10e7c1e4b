"""A script written for dAIEdge VLab's client runs on your own boards, with only a new import."""

from skerry.compat.vlab._api import dAIEdgeVLabAPI
from skerry.compat.vlab._config import OnDeviceTrainingConfig

__all__ = ["OnDeviceTrainingConfig", "dAIEdgeVLabAPI"]
