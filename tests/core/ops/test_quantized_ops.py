"""ONNX's quantized operators."""

import ml_dtypes
import numpy as np
import pytest

from one_node import OneNode, codes, floats, onnx_runtime, sample, scales

u8, i8, f32 = np.uint8, np.int8, np.float32


def test_quantize_rounds_to_even_and_then_adds():
    OneNode("QuantizeLinear", floats(0.25, 0.75, 1.25, 1.75), f32(0.5), u8(1)).gives(
        u8([1, 3, 3, 5])
    )


@pytest.mark.parametrize("dtype", [u8, i8, np.uint16, np.int16, ml_dtypes.int4, ml_dtypes.uint2])
def test_quantize_saturates(dtype):
    limits = ml_dtypes.iinfo(dtype)
    x = np.tile(floats(-np.inf, -1e30, 0, 1e30, np.inf), 9)
    expected = np.tile([limits.min, limits.min, 1, limits.max, limits.max], 9).astype(dtype)
    OneNode("QuantizeLinear", x, f32(0.1), np.array(1, dtype), opset=25).gives(expected)


@pytest.mark.parametrize("dtype", [i8, np.uint16, ml_dtypes.uint4])
@pytest.mark.parametrize(
    ("shape", "attributes"),
    [
        ((), {}),
        ((1,), {}),
        ((6,), {}),
        ((37,), {"axis": -1}),
        ((2, 2, 37), {"block_size": 3}),
        ((2, 6, 5), {"block_size": 8, "axis": 2}),
    ],
)
def test_granularities(dtype, shape, attributes):
    parameters = scales(*shape), codes(*shape, dtype=dtype)
    OneNode("QuantizeLinear", sample(2, 6, 37), *parameters, **attributes).agrees()
    OneNode("DequantizeLinear", codes(2, 6, 37, dtype=dtype), *parameters, **attributes).agrees()


@pytest.mark.parametrize(
    "x", [sample(3, 50), sample(0, 4), floats(0, 0), floats(-3, -1), floats(2)]
)
def test_dynamic_quantization(x):
    node = OneNode("DynamicQuantizeLinear", x, outputs=3)
    node.agrees() if x.size else node.gives(u8(x), f32(1), u8(0))


@pytest.mark.parametrize("depth", [64, 259, 1001, 70001])
def test_integer_products_do_not_saturate_or_round(isa, depth):
    a, b = np.full((1, depth), 255, u8), np.full((depth, 1), 127, i8)
    OneNode("MatMulInteger", a, b).gives(np.array([[255 * 127 * depth]]).astype(np.int32))
    expected = np.array([[255 * 255 * depth]]).astype(np.int32)
    OneNode("MatMulInteger", a, b, None, i8(-128)).gives(expected)


def test_zero_points_of_rows_and_columns():
    a, b, rows, columns = codes(5, 1500), codes(2, 1500, 7, dtype=i8), codes(5), codes(7, dtype=i8)
    expected = (np.int32(a) - rows[:, None]) @ (np.int32(b) - columns)
    OneNode("MatMulInteger", a, b, rows, columns).gives(expected)
    OneNode("MatMulInteger", a[:0], b).gives(np.zeros((2, 0, 7), np.int32))
    OneNode("MatMulInteger", a[:, :0], b[0, :0]).gives(np.zeros((5, 7), np.int32))
    OneNode("MatMulInteger", a, b[0, :, :0]).gives(np.zeros((5, 0), np.int32))


@pytest.mark.parametrize(
    ("x", "w", "attributes"),
    [
        ((1, 32, 16, 16), (32, 32, 3, 3), {"pads": [1] * 4}),  # Where floats would use Winograd
        ((1, 200, 4, 4), (3, 200, 3, 3), {}),
        ((1, 400, 4, 4), (4, 200, 3, 3), {"group": 2}),
        ((2, 8, 9), (8, 1, 3), {"group": 8, "strides": [2], "auto_pad": "SAME_UPPER"}),
        ((1, 1, 20, 20), (2, 1, 19, 19), {}),
    ],
)
def test_integer_convolutions_are_exact(isa, x, w, attributes):
    node = OneNode("ConvInteger", codes(*x) | 192, codes(*w) | 128, u8(3), u8(1), **attributes)
    node.agrees(onnx_runtime)


@pytest.mark.parametrize("bias", [[-900, 0, 70, 4000], [2**30, -(2**30), 2**24 + 1, 0]])
def test_qlinear_conv(bias):
    x = codes(2, 3, 6, 5), f32(0.02), u8(120)
    w = codes(4, 3, 3, 3), scales(4), u8([128] * 4)
    OneNode("QLinearConv", *x, *w, f32(0.3), u8(99), np.int32(bias), pads=[1] * 4).agrees(
        onnx_runtime
    )


def test_qlinear_matmul_with_a_scale_for_each_column():
    a = codes(2, 3, 600), f32(0.02), u8(120)
    b = codes(600, 5), scales(5), codes(5)
    OneNode("QLinearMatMul", *a, *b, f32(2), u8(99)).agrees(onnx_runtime)


def test_errors():
    OneNode("QuantizeLinear", sample(2, 3), scales(4)).fails("does not broadcast")
    OneNode("QuantizeLinear", sample(2, 1), scales(4)).fails("does not broadcast")
    OneNode("QuantizeLinear", sample(2, 8), scales(2, 3), block_size=4).fails("for blocks of 4")
    OneNode("DequantizeLinear", codes(3), f32(1), i8(0)).fails("zero point should be uint8")
    OneNode("MatMulInteger", codes(2, 700), codes(600, 2)).fails("differ|channels")
    OneNode("MatMulInteger", np.int32([[1]]), np.int32([[1]])).fails("8-bit")
