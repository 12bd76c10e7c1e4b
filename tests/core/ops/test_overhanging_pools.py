"""With `ceil_mode`, a quantized average's window may overhang its input, or be larger than it."""

import itertools

import numpy as np
import onnx
import pytest
from onnx.helper import make_node

from cli_support import save_array, save_model
from one_node import assert_same, onnx_runtime, run, sample
from support import make_model, run_skerry, snr_db

POOL = {"kernel_shape": [3, 3], "strides": [2, 2], "ceil_mode": 1}


@pytest.mark.parametrize("counts_padding", [0, 1])
def test_quantized_pools_agree_with_onnx_runtime(counts_padding):
    grid = {"scale": np.float32(1 / 32), "zero": np.uint8(128)}
    for height, width, pad in itertools.product((2, 3, 4), (2, 5), (0, 1)):
        attributes = POOL | {"count_include_pad": counts_padding, "pads": [pad] * 4}
        nodes = [
            make_node("QuantizeLinear", ["x", *grid], ["bytes"]),
            make_node("DequantizeLinear", ["bytes", *grid], ["real"]),
            make_node("AveragePool", ["real"], ["y"], **attributes),
        ]
        feeds = {"x": sample(1, 4, height, width)}
        model = make_model(nodes, feeds, grid)
        assert_same(run(model, feeds)[0], onnx_runtime(model, feeds)[0], 1e-5)


def test_a_window_larger_than_its_map_quantizes(tmp_path):
    x = sample(32, 4, 2, 2)
    nodes = [
        make_node("Conv", ["x", "w"], ["c"]),
        make_node("AveragePool", ["c"], ["p"], **POOL, count_include_pad=1),
        make_node("Conv", ["p", "w"], ["y"]),
    ]
    model = save_model(tmp_path, nodes, {"x": x}, {"w": sample(4, 4, 1, 1)})
    run_skerry("quantize", model, "--samples", save_array(tmp_path, x), "-o", tmp_path / "q.onnx")
    (actual,) = run(onnx.load(tmp_path / "q.onnx"), {"x": x})
    assert snr_db(actual, onnx_runtime(onnx.load(model), {"x": x})[0]) > 25
