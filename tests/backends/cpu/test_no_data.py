"""A NaN, an infinity or a no-data value reaches only the outputs whose window holds it."""

import numpy as np
import pytest
from onnx.helper import make_node

import skerry
from one_node import onnx_runtime, run
from support import make_model

MARKS = [np.nan, np.inf, -np.inf, -3.4e38, 1e20, -99999, -2999]

# Each has the shape of its input, that of its weights, and its attributes.
WINOGRAD = {
    "large": ((1, 64, 30, 30), (64, 64, 3, 3), {"pads": [1] * 4}),
    "small": ((2, 64, 6, 6), (70, 64, 3, 3), {"pads": [1] * 4}),
    "unpadded": ((1, 40, 23, 27), (50, 40, 3, 3), {}),
    "dilated": ((1, 48, 32, 32), (48, 48, 3, 3), {"pads": [2] * 4, "dilations": [2, 2]}),
    "deep": ((1, 256, 32, 32), (256, 256, 3, 3), {"pads": [1] * 4}),
    "grouped": ((1, 96, 24, 24), (96, 48, 3, 3), {"pads": [1] * 4, "group": 2}),
}
ONE_AXIS = {
    "three taps": ((2, 128, 300), (128, 128, 3), {"pads": [1, 1]}),
    "eleven taps": ((1, 48, 400), (64, 48, 11), {"pads": [15, 15], "dilations": [3]}),
    "stride 2": ((1, 96, 900), (128, 96, 10), {"strides": [2]}),
    "tall": ((1, 64, 24, 20), (64, 64, 7, 1), {"pads": [3, 0, 3, 0]}),
    "five by five": ((1, 32, 20, 32), (64, 32, 5, 5), {"pads": [2] * 4}),
}
FEW_FILTERS = {
    "blur": ((1, 1, 24, 32), (1, 1, 5, 5), {"pads": [2] * 4}),
    "two": ((2, 2, 16, 24), (2, 2, 3, 5), {"pads": [1] * 4}),
    "strided": ((1, 3, 20, 48), (1, 3, 7, 7), {"pads": [3] * 4, "strides": [2, 2]}),
    "signal": ((1, 4, 256), (1, 4, 9), {"pads": [4, 4]}),
    "mostly padding": ((1, 64, 4, 4), (1, 64, 5, 5), {"pads": [2] * 4}),
}


def layer(shape, weights, attributes, after="Identity"):
    rng = np.random.default_rng(0)
    x = rng.normal(size=shape).astype(np.float32)
    w = (rng.normal(size=weights) / np.sqrt(np.prod(weights[1:]))).astype(np.float32)
    nodes = [make_node("Conv", ["x", "w", "b"], ["c"], **attributes), make_node(after, "c", "y")]
    bias = rng.normal(size=weights[0]).astype(np.float32)
    return make_model(nodes, {"x": x}, {"w": w, "b": bias}), x


def places(shape):
    """One element, one whole pixel, a half of the image, and pixels scattered over it."""
    rng = np.random.default_rng(1)
    middle = tuple(size // 2 for size in shape[2:])
    masks = np.zeros((4, *shape), bool)
    masks[0][(-1, -1, *middle)] = True
    masks[1][(0, slice(None), *middle)] = True
    masks[2][..., shape[-1] // 2 + 1 :] = True
    masks[3] = rng.random((shape[0], 1, *shape[2:])) < 0.04
    return masks


@pytest.mark.parametrize("name", [*WINOGRAD, *ONE_AXIS, *FEW_FILTERS])
def test_only_windows_that_hold_a_mark_change(name, isa):
    model, x = layer(*(WINOGRAD | ONE_AXIS | FEW_FILTERS)[name])
    one, three = (
        skerry.InferenceSession(
            model.SerializeToString(), skerry.SessionOptions(intra_op_num_threads=threads)
        )
        for threads in (1, 3)
    )
    (clean,) = onnx_runtime(model, {"x": x})
    for mask in places(x.shape):
        reached = np.isnan(onnx_runtime(model, {"x": np.where(mask, np.float32("nan"), x)})[0])
        for mark in MARKS:
            feeds = {"x": np.where(mask, np.float32(mark), x)}
            (y,) = one.run(None, feeds)
            np.testing.assert_allclose(y[~reached], clean[~reached], atol=2e-4, err_msg=str(mark))
            assert np.isfinite(mark) or not np.isfinite(y[reached]).any()
            np.testing.assert_array_equal(three.run(None, feeds)[0], y)


@pytest.mark.parametrize("name", ["large", "tall", "blur"])
@pytest.mark.parametrize("after", ["Relu", "Tanh"])
def test_an_infinity_keeps_its_sign_for_the_activation(name, after, isa):
    model, x = layer(*(WINOGRAD | ONE_AXIS | FEW_FILTERS)[name], after)
    x[0, 0, 9, 10] = -np.inf
    (expected,) = onnx_runtime(model, {"x": x})
    assert not np.isnan(expected).any()
    np.testing.assert_allclose(run(model, {"x": x})[0], expected, atol=1e-4)


def test_the_cases_above_take_the_methods_that_mix_pixels():
    def step(case):
        model, x = layer(*case)
        steps = skerry.InferenceSession(model.SerializeToString())._model.profile({"x": x})["steps"]
        return next(step for step in steps if step["macs"])

    def kernels(cases):
        return {step(case)["kernel"].removeprefix("paired ") for case in cases.values()}

    assert kernels(WINOGRAD) == {"winograd 4x4", "winograd 2x2"}
    assert kernels(ONE_AXIS) == {"line winograd"}
    for case in FEW_FILTERS.values():
        assert step(case)["output_shape"][-1] > case[1][0]


@pytest.mark.parametrize("name", ["large", "tall"])
def test_large_values_that_are_alike_stay_with_winograd(name):
    """A power of two scales every rounding alike, so only another method could change the bits."""
    model, x = layer(*(WINOGRAD | ONE_AXIS)[name])
    model.graph.node[0].input.pop()
    x = np.maximum(x, 0)
    np.testing.assert_array_equal(
        run(model, {"x": x * 2**30})[0], run(model, {"x": x})[0] * np.float32(2**30)
    )


@pytest.mark.parametrize("name", [*WINOGRAD, *ONE_AXIS])
def test_a_window_of_zeros_gives_exactly_zero(name, isa):
    model, x = layer(*(WINOGRAD | ONE_AXIS)[name])
    model.graph.node[0].input.pop()
    x[..., 1 : x.shape[-1] * 2 // 3] = 0
    x[:, :, 1 : x.shape[2] // 2] = 0
    (expected,) = onnx_runtime(model, {"x": x})
    assert (expected == 0).any()
    assert not run(model, {"x": x})[0][expected == 0].any()


@pytest.mark.parametrize("name", ["large", "five by five", "stride 2"])
def test_a_filter_that_counts_gives_whole_numbers(name, isa):
    shape, weights, attributes = (WINOGRAD | ONE_AXIS)[name]
    x = np.random.default_rng(0).integers(0, 2, shape).astype(np.float32)
    node = make_node("Conv", ["x", "w"], ["y"], **attributes)
    model = make_model(node, {"x": x}, {"w": np.ones(weights, np.float32)})
    np.testing.assert_array_equal(run(model, {"x": x})[0], onnx_runtime(model, {"x": x})[0])
