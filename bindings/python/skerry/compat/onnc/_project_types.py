"""How a caller of `skerry.Project` describes models, samples and tensors."""

import enum
import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from skerry._core import Error


class ModelFormat(enum.Enum):
    """What `Project.add_model` is given as a model. NON_SPECIFIED has it detected."""

    NON_SPECIFIED = enum.auto()
    ONNX = enum.auto()
    PT_NN_MODULE = enum.auto()
    PTH = enum.auto()
    TORCH_TRACED = enum.auto()
    KERAS_MODEL = enum.auto()
    TF_KERAS_MODEL = enum.auto()
    H5 = enum.auto()
    SAVED_MODEL = enum.auto()
    PB = enum.auto()
    GRAPHDEF = enum.auto()
    TFLITE = enum.auto()


class DatasetFormat(enum.Enum):
    """What `Project.add_model` is given as samples. It detects that by itself."""

    NON_SPECIFIED = enum.auto()
    NONE = enum.auto()
    NDARRAY = enum.auto()
    NP_MEMMAP = enum.auto()
    NPY = enum.auto()
    NPYDIR = enum.auto()
    NPZ = enum.auto()
    NPZ_OBJECT = enum.auto()
    PB = enum.auto()
    TORCH_DATASET = enum.auto()
    TORCH_DATALOADER = enum.auto()
    KERAS_DATASET = enum.auto()
    TFDS_PREFETCH = enum.auto()


class ModelDataType(enum.Enum):
    """The type of a `Tensor`. Each value is NumPy's name for it."""

    NON_SPECIFIED = ""
    FP16 = "float16"
    FP32 = "float32"
    FP64 = "float64"
    INT8 = "int8"
    INT16 = "int16"
    INT32 = "int32"
    INT64 = "int64"
    UINT8 = "uint8"
    UINT16 = "uint16"
    BOOL = "bool"


@dataclass
class Tensor:
    """An input or output. A size of None or -1 is open."""

    name: str
    shape: Sequence[int | None] | None = None
    dtype: Any = ModelDataType.NON_SPECIFIED


@dataclass
class TensorSpec:
    """A `Tensor` that was checked. An open size is -1."""

    name: str
    shape: tuple[int, ...] | None
    dtype: str  # Empty if not known

    def fixed_shape(self) -> tuple[int, ...] | None:
        """With an open batch as 1. None if more is open."""
        if self.shape is None or -1 in self.shape[1:]:
            return None
        return tuple(abs(size) for size in self.shape)


def open_sizes(shape: Sequence[object]) -> tuple[int, ...]:
    return tuple(int(n) if isinstance(n, numbers.Integral) and int(n) >= 0 else -1 for n in shape)


def specs_of(given: Any, what: str) -> list[TensorSpec]:
    """From a list of `Tensor`s, or of `[name, shape, dtype]`, or from one of those alone."""
    is_list = isinstance(given, list | tuple)
    if isinstance(given, Tensor | str) or (is_list and _is_one_tensor(given)):
        given = [given]
    if not (given is None or isinstance(given, list | tuple)):
        raise Error(f"{what} must be a list, such as [['input', (1, 3, 96, 96), float]]")
    return [_spec(item, what) for item in given or ()]


def _is_one_tensor(items: Sequence[Any]) -> bool:
    has_name = len(items) > 1 and isinstance(items[0], str)
    return has_name and isinstance(items[1], list | tuple) and str not in map(type, items[1])


def _spec(item: Any, what: str) -> TensorSpec:
    try:
        parts = [item] if isinstance(item, str) else item
        tensor = item if isinstance(item, Tensor) else Tensor(*parts)
        if not isinstance(tensor.name, str) or isinstance(tensor.shape, str):
            raise TypeError
        shape = None if tensor.shape is None else open_sizes(tensor.shape)
        return TensorSpec(tensor.name, shape, _dtype_name(tensor.dtype))
    except (TypeError, ValueError):
        raise Error(
            f"each of {what} must be a Tensor, or a list such as "
            f"['input', (1, 3, 96, 96), float], but got {item!r}"
        ) from None


def _dtype_name(dtype: Any) -> str:
    if isinstance(dtype, ModelDataType):
        return str(dtype.value)
    if dtype is None or dtype is float:
        return "" if dtype is None else "float32"
    if type(dtype).__module__.startswith(("torch", "tensorflow")):
        dtype = getattr(dtype, "name", None) or str(dtype).removeprefix("torch.")
    return str(np.dtype(dtype).name)
