"""Stands in for `onnxruntime.backend`."""

from skerry.compat.ort._backend import (
    is_compatible,
    prepare,
    run,
    run_model,
    run_node,
    supports_device,
)

__all__ = ["is_compatible", "prepare", "run", "run_model", "run_node", "supports_device"]
