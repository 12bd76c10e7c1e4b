"""Runs one operator in each way that a model may state it, and compares with a reference."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator

import skerry
from agreement import reference_session
from gradient_support import check_gradients
from support import make_model


def sample(*shape, dtype=np.float32):
    """Seeded values that every type can hold."""
    rng = np.random.default_rng(len(shape))
    if dtype is object:
        return np.array(rng.integers(0, 99, shape).astype(str), object)
    if np.dtype(dtype).kind == "f":
        return np.array(rng.standard_normal(shape), dtype)
    return np.array(rng.integers(0, 2 if dtype is bool else 100, shape), dtype)


def codes(*shape, dtype=np.uint8):
    """Seeded integers over the whole range of a type."""
    limits = ml_dtypes.iinfo(dtype)
    rng = np.random.default_rng(sum(shape))
    return np.array(rng.integers(limits.min, limits.max + 1, shape)).astype(dtype)


def scales(*shape):
    return np.array(np.abs(sample(*shape)) / 50 + 0.01, np.float32)


def ints(*values):
    return np.array(values, np.int64)


def floats(*values):
    return np.array(values, np.float32)


def onnx_reference(model, feeds):
    with np.errstate(all="ignore"):
        return ReferenceEvaluator(model).run(None, feeds)


def onnx_runtime(model, feeds):
    return reference_session(model, threads=1).run(None, feeds)


def run(model, feeds, threads=1):
    options = skerry.SessionOptions()
    options.intra_op_num_threads = threads
    return skerry.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def assert_same(actual, expected, tolerance=0):
    expected = np.asarray(expected)
    assert actual.shape == expected.shape
    assert actual.dtype == expected.dtype or expected.dtype.kind == "U"
    if tolerance:
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)
    else:
        np.testing.assert_array_equal(actual, expected)


def symbolic(feeds):
    """Shapes for `make_model` in which every axis has its own name."""
    return {name: [f"{name}{i}" for i in range(value.ndim)] for name, value in feeds.items()}


class OneNode:
    """An operator with its inputs, of which `None` leaves one out."""

    def __init__(self, op, *inputs, outputs=1, opset=21, **attributes):
        names = ["" if value is None else f"in{i}" for i, value in enumerate(inputs)]
        self.inputs = {n: np.asarray(v) for n, v in zip(names, inputs, strict=True) if n}
        self.node = helper.make_node(op, names, [f"out{i}" for i in range(outputs)], **attributes)
        self.opset = opset

    def model(self):
        return make_model(self.node, self.inputs, opset=self.opset)

    def variants(self):
        """Models and feeds, with constant or fed operands and fixed or named axes.

        Each also gives its first output's shape, to expose what was inferred at load time.
        """
        nodes = [self.node, helper.make_node("Shape", ["out0"], ["shape"])]
        outputs = [*self.node.output, "shape"]
        for fed, named in itertools.product(sorted({0, 1, len(self.inputs)}), (False, True)):
            items = list(self.inputs.items())
            feeds, constants = dict(items[:fed]), dict(items[fed:])
            shapes = symbolic(feeds) if named else None
            if feeds or not named:
                options = {"outputs": outputs, "shapes": shapes, "opset": self.opset}
                yield make_model(nodes, feeds, constants, **options), feeds

    def gives(self, *expected, tolerance=0):
        for model, feeds in self.variants():
            *actual, shape = run(model, feeds)
            assert tuple(shape) == np.shape(expected[0])
            for a, e in zip(actual, expected, strict=True):
                assert_same(a, e, tolerance)

    def agrees(self, reference=onnx_reference, tolerance=0):
        self.gives(*reference(self.model(), self.inputs), tolerance=tolerance)

    def trains(self, *positions, reference=onnx_reference):
        """The gradients of the inputs at `positions` agree with differences of the reference."""
        wide = {n: v.astype(float) if v.dtype == np.float32 else v for n, v in self.inputs.items()}
        # ONNX Runtime has few operators in float64.
        dtype = np.float32 if reference is onnx_runtime else np.float64
        trained = [f"in{i}" for i in positions]
        check_gradients([self.node], wide, trained, reference, dtype, opset=self.opset)

    def ignores_threads(self):
        alone = run(self.model(), self.inputs)
        for threads in (2, 3):
            for a, e in zip(run(self.model(), self.inputs, threads), alone, strict=True):
                assert_same(a, e)

    def fails(self, message):
        for model, feeds in self.variants():
            with pytest.raises(skerry.Error, match=message):
                run(model, feeds)
