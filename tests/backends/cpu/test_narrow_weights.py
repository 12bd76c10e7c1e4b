"""Weights that 16 bits hold exactly are stored so, and gated products are one step."""

import ml_dtypes
import numpy as np
import pytest
from onnx.helper import make_node

import skerry
from one_node import assert_same, onnx_runtime
from support import make_model, snr_db

DEPTH = 700


def noise(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape, np.float32)


def open_model(nodes, x, **weights):
    model = make_model(nodes, {"x": x}, weights, shapes={"x": ["rows", x.shape[1]]})
    return model, skerry.InferenceSession(model.SerializeToString())


def product(x, w):
    return open_model(make_node("MatMul", ["x", "w"], ["y"]), x, w=w)[1]


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("columns", [128, 149])
def test_they_take_half_the_memory_and_change_no_bit(dtype, columns, isa):
    x, w = noise(30, DEPTH), (noise(DEPTH, columns) / 32).astype(dtype).astype(np.float32)
    x[1, 5] = np.inf
    inexact = w.copy()
    inexact[-1, -1] = np.nextafter(w[-1, -1], 1)
    narrow, wide = product(x, w), product(x, inexact)
    assert narrow._model.weight_bytes() < 0.55 * wide._model.weight_bytes()
    (expected,) = wide.run(None, {"x": x})
    assert snr_db(expected[2:], x[2:].astype(float) @ w) > 120
    for rows in (1, 2, 3, 30):
        assert_same(narrow.run(None, {"x": x[:rows]})[0][:, :-1], expected[:rows, :-1])


def test_a_model_in_float16_keeps_its_size(isa):
    x, w = noise(1, DEPTH).astype(np.float16), (noise(DEPTH, 256) / 32).astype(np.float16)
    session = product(x, w)
    assert session._model.weight_bytes() < 1.1 * w.nbytes
    assert snr_db(session.run(None, {"x": x})[0], x.astype(float) @ w) > 70


@pytest.mark.parametrize("value", [np.inf, np.nan, 2.0**-24, -0.0, 65504])
def test_a_rare_weight_keeps_its_value(value, isa):
    x, w = np.eye(1, DEPTH, dtype=np.float32), noise(DEPTH, 128).astype(np.float16)
    w[0, 3] = value
    np.testing.assert_array_equal(product(x, w.astype(np.float32)).run(None, {"x": x})[0], w[:1])


@pytest.mark.parametrize("rows", [1, 37])
def test_a_gated_mlp_has_no_step_but_its_products(rows, isa):
    nodes = [
        make_node("MatMul", ["x", "gate"], ["g"]),
        make_node("Sigmoid", ["g"], ["s"]),
        make_node("Mul", ["g", "s"], ["a"]),
        make_node("MatMul", ["x", "up"], ["u"]),
        make_node("Mul", ["a", "u"], ["m"]),
        make_node("MatMul", ["m", "down"], ["y"]),
    ]
    x = noise(rows, DEPTH)
    weights = {"gate": noise(DEPTH, 150), "up": noise(150, DEPTH).T / 9, "down": noise(150, 40)}
    model, session = open_model(nodes, x, **weights)
    assert len(session._model.profile({"x": x})["steps"]) == 3
    assert snr_db(session.run(None, {"x": x})[0], onnx_runtime(model, {"x": x})[0]) > 110
