"""Stands in for `onnxruntime.training`. For a whole training run, see `skerry.train`."""

from skerry.training import api, artifacts

__all__ = ["api", "artifacts"]
