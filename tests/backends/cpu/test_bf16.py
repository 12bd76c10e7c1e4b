"""The bf16 option rounds the operands of deep layers, and nothing else."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from onnx import helper

import skerry
from one_node import onnx_runtime
from support import make_model, snr_db

needs_bf16 = pytest.mark.skipif(
    "avx512_bf16" not in Path("/proc/cpuinfo").read_text(), reason="this CPU lacks AVX-512 BF16"
)


def session(model, precision, threads=1):
    options = skerry.SessionOptions()
    options.precision = precision
    options.intra_op_num_threads = threads
    return skerry.InferenceSession(model.SerializeToString(), options)


def rounded(values):
    return values.astype(ml_dtypes.bfloat16).astype(np.float32)


@needs_bf16
@pytest.mark.parametrize(
    ("op", "x_shape", "w_shape", "attributes"),
    [
        ("MatMul", (3, 37, 65), (65, 70), {}),
        ("Gemm", (5, 1301), (33, 1301), {"transB": 1}),
        ("Conv", (2, 97, 9, 8), (40, 97, 3, 3), {"strides": [2, 1], "pads": [1, 0, 2, 1]}),
        ("Conv", (1, 64, 50), (32, 64, 5), {"dilations": [2], "pads": [4, 4]}),
    ],
)
def test_a_deep_layer_sums_rounded_operands_in_float32(op, x_shape, w_shape, attributes):
    rng = np.random.default_rng(0)
    x, w = (rng.standard_normal(shape, np.float32) for shape in (x_shape, w_shape))
    node = helper.make_node(op, ["x", "w"], ["y"], **attributes)
    model = make_model(node, {"x": x}, {"w": w})
    (expected,) = onnx_runtime(make_model(node, {"x": x}, {"w": rounded(w)}), {"x": rounded(x)})

    (y,) = session(model, "bf16").run(None, {"x": x})
    assert snr_db(y, expected) > 110
    np.testing.assert_array_equal(session(model, "bf16", threads=3).run(None, {"x": x})[0], y)
    (default,) = skerry.InferenceSession(model.SerializeToString()).run(None, {"x": x})
    assert snr_db(default, expected) < 60


def test_a_precision_that_cannot_be_had_is_an_error(monkeypatch):
    model = make_model(helper.make_node("Relu", ["x"], ["y"]), {"x": np.float32([1])})
    with pytest.raises(skerry.Error, match="'fp32' or 'bf16'"):
        session(model, "int8")
    monkeypatch.setenv("SKERRY_ISA", "avx2")
    with pytest.raises(skerry.Error, match="bf16 needs"):
        session(model, "bf16")
