"""Stands in for `onnxruntime.quantization.shape_inference`."""

from skerry.compat.ort._pre_process import quant_pre_process

__all__ = ["quant_pre_process"]
