"""Layers that run as another kernel than the model names still give ONNX Runtime's results."""

import numpy as np
import pytest
from onnx import TensorProto
from onnx.helper import make_node

import skerry
from one_node import ints, onnx_runtime
from support import make_model, snr_db


def noise(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape, np.float32)


def check(nodes, feeds, constants, shapes=None):
    """Gives the operators and kernels of the steps."""
    model = make_model(nodes, feeds, constants, shapes=shapes)
    session = skerry.InferenceSession(model.SerializeToString())
    for actual, expected in zip(session.run(None, feeds), onnx_runtime(model, feeds), strict=True):
        assert snr_db(actual, expected) > 110
    return [(step["op"], step["kernel"]) for step in session._model.profile(feeds)["steps"]]


@pytest.mark.parametrize(
    "attributes",
    [
        {"pads": [1, 1, 1, 1, 1, 1]},
        {"strides": [2, 1, 2], "dilations": [2, 1, 1], "pads": [0, 1, 2, 3, 0, 1]},
        {"group": 2, "auto_pad": "SAME_LOWER", "strides": [3, 2, 1]},
    ],
)
def test_a_convolution_over_volumes_uses_the_fast_kernels(isa, attributes):
    weights = noise(10, 6 // attributes.get("group", 1), 3, 3, 2)
    node = make_node("Conv", ["x", "w", "b"], ["y"], **attributes)
    steps = check(node, {"x": noise(2, 6, 7, 5, 6)}, {"w": weights, "b": noise(10)})
    assert sum("Conv" in op for op, _ in steps) == 3
    assert all(kernel != "plain" for _, kernel in steps)


@pytest.mark.parametrize("half", [2, 10, 34])
@pytest.mark.parametrize("by_slice", [False, True])
def test_a_channel_shuffle_is_one_pass(isa, half, by_slice):
    nodes = [
        make_node("Conv", ["x", "u"], ["a"]),
        make_node("Conv", ["x", "v"], ["b"]),
        make_node("Concat", ["a", "b"], ["joined"], axis=1),
        make_node("Reshape", ["joined", "halves"], ["split"]),
        make_node("Transpose", ["split"], ["swapped"], perm=[0, 2, 1, 3, 4]),
        make_node("Reshape", ["swapped", "whole"], ["shuffled"]),
        make_node("Slice", ["shuffled", "half", "end", "one"], ["right"])
        if by_slice
        else make_node("Split", ["shuffled"], ["left", "right"], axis=1, num_outputs=2),
        make_node("Conv", ["right", "w"], ["y"]),
    ]
    constants = {
        "u": noise(half, 3, 1, 1),
        "v": noise(half, 3, 1, 1)[::-1] + 1,
        "w": noise(4, half, 1, 1),
        "halves": ints(2, 2, half, 5, 3),
        "whole": ints(2, -1, 5, 3),
        "half": ints(half),
        "end": ints(999),
        "one": ints(1),
    }
    steps = [op for op, _ in check(nodes, {"x": noise(2, 3, 5, 3)}, constants)]
    assert steps[1:-1] == ["Conv", "Conv", "Concat+Shuffle", "Conv"]


def test_half_precision_stays_wide_between_layers_but_a_cast_rounds():
    x, w = noise(1, 4, 5, 5).astype(np.float16), noise(4, 4, 1, 1).astype(np.float16)
    nodes = [
        make_node("Conv", ["x", "w"], ["a"]),
        make_node("Relu", ["a"], ["b"]),
        make_node("Cast", ["b"], ["y"], to=TensorProto.FLOAT),
    ]
    model = make_model(nodes, {"x": x}, {"w": w})
    session = skerry.InferenceSession(model.SerializeToString())
    exact = np.einsum("oc,nchw->nohw", w[:, :, 0, 0].astype(float), x.astype(float)).clip(0)
    np.testing.assert_array_equal(session.run(None, {"x": x})[0], exact.astype(np.float16))
    assert "Conv+Relu" in [step["op"] for step in session._model.profile({"x": x})["steps"]]
