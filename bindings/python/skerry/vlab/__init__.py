"""A script written for dAIEdge VLab's client runs on your own boards, with only a new import."""

from skerry.vlab._api import dAIEdgeVLabAPI
from skerry.vlab._config import OnDeviceTrainingConfig

__all__ = ["OnDeviceTrainingConfig", "dAIEdgeVLabAPI"]
