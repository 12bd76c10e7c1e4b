"""Stands in for `onnxruntime.quantization`. New code is better served by `skerry.quantize`."""

from skerry.compat.ort._quantize_static import quantize_static
from skerry.quantization.calibrate import CalibrationDataReader, CalibrationMethod
from skerry.quantization.quant_utils import QuantFormat, QuantType
from skerry.quantization.shape_inference import quant_pre_process

__all__ = [
    "CalibrationDataReader",
    "CalibrationMethod",
    "QuantFormat",
    "QuantType",
    "quant_pre_process",
    "quantize_static",
]
