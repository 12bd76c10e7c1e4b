"""Stands in for `onnxruntime.quantization.quant_utils`."""

from skerry.compat.ort._quant_utils import QuantFormat, QuantType

__all__ = ["QuantFormat", "QuantType"]
