"""Takes an ONNX model to a small device: runs, trains, quantizes and compiles it.

`InferenceSession` runs a model, with ONNX Runtime's interface. `train`, `quantize` and `compile` do
what the commands of those names do. `Project` starts from PyTorch or TensorFlow, and `skerry.lab`
runs commands on boards and clusters. Failures raise `Error`.
"""

import importlib
from typing import TYPE_CHECKING

from skerry import _core
from skerry._commands import compile, quantize, train
from skerry._core import Error
from skerry._session import InferenceSession, ModelMetadata, NodeArg
from skerry.compat.onnc._project_types import DatasetFormat, ModelDataType, ModelFormat, Tensor
from skerry.compat.ort._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    set_default_logger_severity,
)
from skerry.compat.ort._providers import get_available_providers, get_device

# These are slow to import, and a program that only runs models needs none of them.
_ON_FIRST_USE = {"Deployment": "_deployment", "Project": "_project", "login": "_project"}

if TYPE_CHECKING:
    from skerry.compat.onnc._deployment import Deployment
    from skerry.compat.onnc._project import Project, login
else:

    def __getattr__(name: str) -> object:
        if name not in _ON_FIRST_USE:
            raise AttributeError(f"module 'skerry' has no attribute {name!r}")
        return getattr(importlib.import_module(f"skerry.compat.onnc.{_ON_FIRST_USE[name]}"), name)

    def __dir__() -> list[str]:
        return [*(globals().keys() - {"importlib", "TYPE_CHECKING"}), *_ON_FIRST_USE]


__version__: str = _core.version()

__all__ = [
    "DatasetFormat",
    "Deployment",
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "InferenceSession",
    "ModelDataType",
    "ModelFormat",
    "ModelMetadata",
    "NodeArg",
    "Project",
    "RunOptions",
    "SessionOptions",
    "Tensor",
    "__version__",
    "compile",
    "get_available_providers",
    "get_device",
    "login",
    "quantize",
    "set_default_logger_severity",
    "train",
]
