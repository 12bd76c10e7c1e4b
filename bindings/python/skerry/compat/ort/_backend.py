"""ONNX's backend interface, as `onnxruntime.backend` has it. This module alone needs `onnx`."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from skerry._core import Error
from skerry._session import InferenceSession
from skerry.compat.ort._options import SessionOptions
from skerry.compat.ort._providers import why_no_gpu

_Model = onnx.ModelProto | InferenceSession | str | os.PathLike[str] | bytes


class _Prepared(base.BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self._session = session
        self._names = [value.name for value in session.get_inputs()]

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a list in the order of the model's inputs, a dict by name, or one array."""
        return tuple(self._session.run(None, _by_name(self._names, inputs)))


def supports_device(device: str) -> bool:
    """Whether it is "CPU", or is "CUDA" or "GPU" on a machine with a usable GPU."""
    if device in ("CUDA", "CUDA:0", "GPU"):
        return not why_no_gpu()
    return device.partition(":")[0] == "CPU"


def is_compatible(model: _Model, device: str = "CPU", **kwargs: Any) -> bool:
    """Only the device counts: `prepare` says why it refuses a model."""
    return supports_device(device)


def prepare(model: _Model | base.BackendRep, device: str = "CPU", **kwargs: Any) -> base.BackendRep:
    """Loads a model. Keywords that name a member of `SessionOptions` set it; others are ignored."""
    if not supports_device(device):
        raise Error(
            f"Skerry has no device {device!r} here; use 'CPU', or 'CUDA' if `skerry backends` "
            "lists a usable GPU"
        )
    if isinstance(model, base.BackendRep):
        return model
    if isinstance(model, InferenceSession):
        return _Prepared(model)
    options = SessionOptions(backend="cpu" if device.startswith("CPU") else "gpu")
    for name, value in kwargs.items():
        if hasattr(options, name):
            setattr(options, name, value)
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return _Prepared(InferenceSession(source, options))


def run_model(
    model: _Model | base.BackendRep, inputs: Any, device: str = "CPU", **kwargs: Any
) -> tuple[Any, ...]:
    """Loads the model and runs it once, on a list of inputs, a dict by name, or one array."""
    return prepare(model, device, **kwargs).run(inputs)


run = run_model


def run_node(
    node: onnx.NodeProto,
    inputs: Any,
    device: str = "CPU",
    outputs_info: Sequence[Any] | None = None,
    *,
    opset_version: int | None = None,
    **kwargs: Any,
) -> tuple[Any, ...]:
    """Runs one node, by default in its newest version. A list has a value for each named input."""
    given = _by_name([name for name in node.input if name], inputs)
    feeds = {name: v if isinstance(v, list) else np.asarray(v) for name, v in given.items()}
    graph = helper.make_graph(
        [node],
        node.op_type,
        [_declare(name, value) for name, value in feeds.items()],
        [helper.make_empty_tensor_value_info(name) for name in node.output if name],
    )
    if opset_version is None:
        known = onnx.defs.has(node.op_type, node.domain)
        opset_version = (
            onnx.defs.get_schema(node.op_type, node.domain).since_version if known else 1
        )
    opsets = [helper.make_opsetid(node.domain, opset_version)]
    return run_model(helper.make_model(graph, opset_imports=opsets), feeds, device, **kwargs)


def _by_name(names: list[str], inputs: Any) -> Mapping[str, Any]:
    if isinstance(inputs, Mapping):
        return inputs
    values = inputs if isinstance(inputs, list | tuple) else [inputs]
    if len(values) != len(names):
        raise Error(f"got {len(values)} inputs; pass one for each of {names}")
    return dict(zip(names, values, strict=True))


def _declare(name: str, value: Any) -> onnx.ValueInfoProto:
    """A list is a sequence."""
    if isinstance(value, list):
        element = helper.np_dtype_to_tensor_dtype(np.asarray(value[0] if value else value).dtype)
        return helper.make_tensor_sequence_value_info(name, element, None)
    element = helper.np_dtype_to_tensor_dtype(value.dtype)
    return helper.make_tensor_value_info(name, element, value.shape)
