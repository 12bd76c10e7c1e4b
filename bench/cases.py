"""What to run: a model's file, and the tensors that every engine gets."""

import dataclasses
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from bench import BenchError, models, shared, wide
from bench.engine import Case, Tensors
from bench.wide.files import model_and_feeds


def parse_cases(words: Sequence[str], batch: int) -> list[Case]:
    """Each word is a model's name, a set's, a path, or `INPUT=...` for the path before it."""
    groups: list[tuple[str, dict[str, str]]] = []
    for word in words:
        if word.endswith(".onnx"):
            groups.append((word, {}))
        elif word == "shared" and (reason := shared.why_absent()):
            print(f"Skipping the shared models: {reason}", file=sys.stderr)
        elif word == "shared" or word in shared.INPUTS:
            groups += [(name, {}) for name in shared.INPUTS if word in ("shared", name)]
        elif word in wide.SETS or word in wide.NAMES:
            names = wide.SETS.get(word, (word,))
            groups += [(n, {}) for n in names if n not in shared.INPUTS or not shared.why_absent()]
        elif "=" not in word:
            groups += [(name, {}) for name in models.expand([word])]
        elif groups and groups[-1][0].endswith(".onnx"):
            name, _, value = word.partition("=")
            groups[-1][1][name] = value
        else:
            raise BenchError(f"{word} must follow the path of the .onnx file that has this input")
    return [
        make_case(Path(model) if model.endswith(".onnx") else model, batch, given)
        for model, given in groups
    ]


def make_case(model: Path | str, batch: int, given: Mapping[str, str]) -> Case:
    """`given` maps inputs to a shape such as 1x3x48x192 or to a .npy file. All else is random."""
    known: Tensors = {}
    if isinstance(model, Path):
        path = model
    elif model in shared.INPUTS:
        path, known = shared.path(model), shared.feeds(model)
    elif model in wide.NAMES:
        path, known = model_and_feeds(model)
    else:
        path = models.model_path(model, batch)
    inputs, outputs, quantized = _read_signature(path)
    if unknown := given.keys() - inputs.keys():
        raise BenchError(f"{path} has no input {min(unknown)}; it has {', '.join(inputs)}")

    generator = np.random.default_rng(0)
    feeds: Tensors = {}
    sizes: dict[str, set[int]] = {}
    for name, declared in inputs.items():
        text = given.get(name, "")
        dtype = onnx.helper.tensor_dtype_to_np_dtype(declared.elem_type)
        if name in known:
            feeds[name] = known[name].astype(dtype)
        elif text.endswith(".npy"):
            feeds[name] = np.asarray(np.load(text), order="C")
        else:
            shape = _parse_shape(text) if text else _declared_shape(name, declared, batch)
            feeds[name] = np.asarray(_random(generator, name, shape, dtype), dtype)
        for dimension, size in zip(declared.shape.dim, feeds[name].shape, strict=False):
            if dimension.dim_param:
                sizes.setdefault(dimension.dim_param, set()).add(size)
    if batch != 1 and not any(feed.shape[:1] == (batch,) for feed in feeds.values()):
        raise BenchError(f"no input of {path} takes a batch of {batch}; leave out --batch")
    # Some exporters give every open dimension the same name.
    dimensions = {name: found.pop() for name, found in sizes.items() if len(found) == 1}
    name = path.stem if isinstance(model, Path) else model
    case = Case(name, path, feeds, dimensions, outputs, quantized)
    if not quantized or isinstance(model, Path):
        return case
    network, _, form = name.partition("@")[0].partition(".")
    float_path = path.with_name(path.name.replace(f".{form}", "", 1)) if form else None
    return dataclasses.replace(case, float_path=float_path, class_axis=wide.CLASS_AXES.get(network))


def _read_signature(path: Path) -> tuple[dict[str, onnx.TypeProto.Tensor], list[str], bool]:
    """The inputs, the outputs, and whether any activation is quantized."""
    try:
        graph = onnx.load(path, load_external_data=False).graph
    except Exception as error:
        raise BenchError(f"cannot read {path} as an ONNX model: {error}") from error
    weights = {tensor.name for tensor in graph.initializer}
    inputs = {
        value.name: value.type.tensor_type for value in graph.input if value.name not in weights
    }
    quantized = any(map(_quantizes_activations, graph.node))
    return inputs, [value.name for value in graph.output], quantized


def _quantizes_activations(node: onnx.NodeProto) -> bool:
    in_bytes = any(a.name == "accuracy_level" and a.i == 4 for a in node.attribute)
    return in_bytes or node.op_type.endswith(("QuantizeLinear", "QuantizeLSTM"))


def _parse_shape(text: str) -> list[int]:
    if not re.fullmatch(r"[0-9]+(x[0-9]+)*", text):
        raise BenchError(f"{text} is neither a shape, such as 1x3x224x224, nor a .npy file")
    return [int(size) for size in text.split("x")]


def _declared_shape(name: str, declared: onnx.TypeProto.Tensor, batch: int) -> list[int]:
    shape = [dimension.dim_value for dimension in declared.shape.dim]
    if shape and shape[0] <= 0:
        shape[0] = batch
    if any(size <= 0 for size in shape):
        known = "x".join(str(size) if size > 0 else "?" for size in shape)
        raise BenchError(
            f"input {name} has open sizes; put {name}={known}, filled in, after its model"
        )
    return shape


def _random(
    generator: np.random.Generator, name: str, shape: list[int], dtype: np.dtype[Any]
) -> NDArray[Any]:
    if dtype.kind == "f":
        return generator.standard_normal(shape)
    if "mask" in name:
        return np.ones(shape)
    # Integers are mostly indices: any vocabulary has 1,000 tokens, and any other table two rows.
    return generator.integers(0, 1000 if name == "input_ids" else 2, shape)
