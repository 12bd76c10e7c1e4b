"""Stands in for `onnxruntime.training.artifacts`."""

from skerry.compat.ort._training_artifacts import LossType, OptimType, generate_artifacts

__all__ = ["LossType", "OptimType", "generate_artifacts"]
