"""Runs ONNX models on the CPU. A script written for onnxruntime needs only a new import."""

from skerry import _core
from skerry._core import Error
from skerry._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    set_default_logger_severity,
)
from skerry._providers import get_available_providers, get_device
from skerry._quantize import quantize
from skerry._session import InferenceSession, ModelMetadata, NodeArg
from skerry._train import train

__version__: str = _core.version()

__all__ = [
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "RunOptions",
    "SessionOptions",
    "__version__",
    "get_available_providers",
    "get_device",
    "quantize",
    "set_default_logger_severity",
    "train",
]
