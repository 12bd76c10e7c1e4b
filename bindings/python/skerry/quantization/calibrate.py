"""Stands in for `onnxruntime.quantization.calibrate`."""

from skerry.compat.ort._calibrate import CalibrationDataReader, CalibrationMethod

__all__ = ["CalibrationDataReader", "CalibrationMethod"]
