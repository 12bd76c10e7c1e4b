"""Stands in for `onnxruntime.training.api`."""

from skerry.compat.ort._checkpoint_state import CheckpointState
from skerry.compat.ort._training_api import LinearLRScheduler, Module, Optimizer

__all__ = ["CheckpointState", "LinearLRScheduler", "Module", "Optimizer"]
