"""Transposed convolution, normalization, and half-precision conversion."""

import ml_dtypes
import numpy as np
import pytest
from onnx import helper

from one_node import OneNode, floats, onnx_reference, onnx_runtime, run, sample
from support import make_model


@pytest.mark.parametrize(
    ("x", "w", "attributes"),
    [
        ((2, 5, 300), (5, 19, 8), {"strides": [4], "pads": [2, 2]}),
        ((1, 2, 5), (2, 3, 2), {"strides": [5], "output_padding": [3]}),
        ((2, 4, 3, 5), (4, 3, 3, 2), {"group": 2, "dilations": [2, 3], "pads": [0, 3, 1, 2]}),
        ((1, 6, 4, 4), (6, 1, 4, 4), {"group": 6, "strides": [2, 2], "pads": [1] * 4}),
        ((1, 3, 4, 3), (3, 2, 3, 3), {"strides": [2, 2], "auto_pad": "SAME_UPPER"}),
        ((1, 3, 4, 3), (3, 2, 3, 3), {"strides": [2, 2], "auto_pad": "SAME_LOWER"}),
        ((1, 3, 4, 3), (3, 2, 3, 3), {"strides": [2, 3], "output_shape": [8, 6]}),
        ((2, 4, 2, 3, 4), (4, 3, 2, 3, 2), {"strides": [2, 1, 3], "pads": [1, 0, 1, 0, 2, 0]}),
        ((1, 4, 2, 3, 2), (4, 1, 2, 2, 2), {"group": 2}),
    ],
)
def test_conv_transpose(x, w, attributes):
    inputs = sample(*x), sample(*w), sample(w[1] * attributes.get("group", 1))
    node = OneNode("ConvTranspose", *inputs, **attributes)
    (y,) = onnx_runtime(node.model(), node.inputs)
    node.gives(y, tolerance=1e-5)
    node.ignores_threads()
    doubles = OneNode("ConvTranspose", *map(np.float64, inputs), **attributes)
    doubles.gives(np.float64(y), tolerance=1e-5)
    OneNode("ConvTranspose", inputs[0][:0], inputs[1], **attributes).gives(y[:0])


def test_conv_transpose_errors():
    x, w = sample(1, 2, 3), sample(2, 4, 2)
    OneNode("ConvTranspose", x, w[:1]).fails("channels")
    OneNode("ConvTranspose", x, w, sample(3)).fails("bias should have 4")
    OneNode("ConvTranspose", x, w, pads=[3, 3]).fails("crop more")
    OneNode("ConvTranspose", x, w, output_shape=[-1]).fails("should list 1 sizes")


@pytest.mark.parametrize("shape", [(2, 6, 7), (2, 6, 4, 5), (1, 6, 2, 3, 4)])
@pytest.mark.parametrize(
    ("op", "parameters", "attributes"),
    [
        ("InstanceNormalization", [6, 6], {}),
        ("GroupNormalization", [6, 6], {"num_groups": 2}),
        ("MeanVarianceNormalization", [], {"axes": [0, 2]}),
        ("LpNormalization", [], {"axis": 1, "p": 1}),
        ("LRN", [], {"size": 4, "alpha": 0.5}),
        ("LRN", [], {"size": 9, "beta": 0.4}),
    ],
)
def test_normalization(shape, op, parameters, attributes):
    x, parameters = sample(*shape), [sample(size) for size in parameters]
    node = OneNode(op, x, *parameters, **attributes)
    node.agrees(onnx_reference if op == "LRN" else onnx_runtime, tolerance=2e-5)
    OneNode(op, x[:0], *parameters, **attributes).gives(x[:0])


def test_group_normalization_18_has_parameters_for_each_group():
    node = OneNode(
        "GroupNormalization", sample(2, 6, 5), sample(3), sample(3), num_groups=3, opset=18
    )
    node.agrees(tolerance=1e-5)


def test_lp_normalization_of_extremes():
    x = np.float32([[0, 0], [3e30, 4e30], [3e-30, -4e-30]])
    OneNode("LpNormalization", x).gives(
        np.float32([[0, 0], [0.6, 0.8], [0.6, -0.8]]), tolerance=1e-6
    )


@pytest.mark.parametrize("p", [1, 2, 3])
def test_pooling_by_norms(p):
    x = sample(2, 3, 7, 8)
    OneNode("GlobalLpPool", x, p=p).agrees(onnx_runtime, 1e-5)
    window = {"kernel_shape": [3, 2], "strides": [2, 3], "pads": [1, 1, 0, 0]}
    for ceil_mode in (0, 1):
        OneNode("LpPool", x, p=p, ceil_mode=ceil_mode, **window).agrees(onnx_runtime, 1e-5)


def test_overhang_is_not_padding():
    window = {"kernel_shape": [2], "strides": [2], "ceil_mode": 1, "count_include_pad": 1}
    OneNode("AveragePool", floats([[1, 2, 3, 4, 5]]), **window).gives(floats([[1.5, 3.5, 5]]))


def test_no_window_starts_in_the_padding_at_the_end():
    window = {"kernel_shape": [2], "strides": [2], "pads": [1, 1], "ceil_mode": 1}
    OneNode("MaxPool", floats([[1, 2, 3]]), opset=19, **window).gives(floats([[1, 3]]))


@pytest.mark.parametrize(("opset", "share"), [(11, 1 / 12), (13, 1 / 3)])
def test_softmax_flattens_only_in_old_opsets(opset, share):
    x = np.zeros((2, 3, 4), np.float32)
    OneNode("Softmax", x, axis=1, opset=opset).gives(x + share, tolerance=1e-7)


def test_log_softmax_keeps_a_probability_near_one():
    x = {"x": floats(0, -30, -np.inf)}
    (y,) = run(make_model(helper.make_node("LogSoftmax", ["x"], ["y"]), x), x)
    np.testing.assert_allclose(y, [-np.exp(-30), -30, -np.inf], rtol=1e-5)


@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])
def test_half_precision_converts_exactly(half):
    def check(x, dtype):
        node = OneNode("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
        (y,) = run(node.model(), node.inputs)
        with np.errstate(all="ignore"):
            expected = x.astype(dtype)
            numbers = ~np.isnan(expected)
            assert np.isnan(y[~numbers]).all()
        assert y[numbers].tobytes() == expected[numbers].tobytes()
        return y

    every = check(np.arange(2**16, dtype=np.uint16).view(half), np.float32)
    with np.errstate(all="ignore"):
        ties = np.float32((np.float64(every[1:]) + every[:-1]) / 2)
    exact = np.concatenate([every, ties, floats(65520, 1e10, 3.4e38)]).view(np.uint32)
    check(np.concatenate([exact - 1, exact, exact + 1]).view(np.float32), half)
