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


@pytest.mark.parametrize(
    "attributes",
    [
        {"kernel_shape": [2, 2, 2], "strides": [2, 2, 2], "ceil_mode": 1},
        {"kernel_shape": [3, 2, 3], "strides": [2, 1, 3], "pads": [2, 0, 1, 1, 1, 0]},
        {"kernel_shape": [2, 3, 4], "strides": [1, 2, 3], "auto_pad": "SAME_UPPER"},
        {"kernel_shape": [2, 1, 2], "dilations": [3, 1, 2]},
    ],
)
@pytest.mark.parametrize("kind", ["MaxPool", "AveragePool", "padded"])
@pytest.mark.parametrize("batch", [2, "n"])
def test_a_pool_over_volumes_uses_the_fast_kernels(attributes, kind, batch):
    if kind == "padded":
        kind, attributes = "AveragePool", {**attributes, "count_include_pad": 1}
    node = make_node(kind, ["x"], ["y"], **attributes)
    steps = check(node, {"x": noise(2, 6, 7, 5, 9)}, {}, {"x": [batch, 6, 7, 5, 9]})
    assert all(kernel != "plain" for _, kernel in steps)


@pytest.mark.parametrize(
    ("size", "dilation", "groups", "kernel"),
    [(21, 2, 1, "winograd"), (21, 1, 2, "winograd"), (10, 12, 1, "sparse taps")],
)
def test_dilated_and_grouped_layers_save_multiplications(isa, size, dilation, groups, kernel):
    window = {"dilations": [dilation] * 2, "pads": [dilation] * 4}
    node = make_node("Conv", ["x", "w", "b"], ["y"], group=groups, **window)
    constants = {"w": noise(64, 64 // groups, 3, 3), "b": noise(64)}
    steps = check(node, {"x": noise(2, 64, size, size + 1)}, constants)
    assert dict(steps)["Conv"].startswith(kernel)


@pytest.mark.parametrize("width", [3, 8, 16, 17, 41])
@pytest.mark.parametrize("dtype", [np.float32, np.uint8, np.int64])
def test_every_other_element_is_copied_in_pieces(width, dtype):
    x = np.arange(3 * width).reshape(3, width).astype(dtype)
    bounds = {"start": ints(0), "end": ints(99), "axis": ints(1), "step": ints(2)}
    model = make_model(make_node("Slice", ["x", *bounds], ["y"]), {"x": x}, bounds)
    (y,) = skerry.InferenceSession(model.SerializeToString()).run(None, {"x": x})
    np.testing.assert_array_equal(y, x[:, ::2])


def test_a_huge_dilation_needs_no_padded_copy():
    node = make_node("Conv", ["x", "w"], ["y"], dilations=[10**6] * 2, pads=[10**6] * 4)
    x, w = noise(1, 3, 6, 5), noise(20, 3, 3, 3)
    session = skerry.InferenceSession(make_model(node, {"x": x}, {"w": w}).SerializeToString())
    expected = np.einsum("oc,nchw->nohw", w[:, :, 1, 1], x)
    assert snr_db(session.run(None, {"x": x})[0], expected) > 110


@pytest.mark.parametrize("copies", [2, 4])
@pytest.mark.parametrize("sides", [(9, 8), (11,)])
def test_a_depthwise_layer_with_several_filters_a_channel(isa, copies, sides):
    node = make_node("Conv", ["x", "w", "b"], ["y"], group=5, strides=[2] * len(sides))
    constants = {"w": noise(5 * copies, 1, *[3] * len(sides)), "b": noise(5 * copies)}
    steps = check(node, {"x": noise(2, 5, *sides)}, constants)
    assert dict(steps)["Conv"] == "depthwise" or isa.startswith(("scalar", "neon"))


@pytest.mark.parametrize(
    ("sides", "attributes"),
    [
        ((7, 24), {"pads": [1, 4, 2, 4]}),
        ((9, 31), {"strides": [1, 2], "dilations": [2, 1]}),
        ((8, 23), {"strides": [3, 2], "auto_pad": "SAME_LOWER"}),
        ((44,), {}),
    ],
)
def test_a_layer_with_few_filters_makes_several_pixels_at_once(isa, sides, attributes):
    nodes = [make_node("Conv", ["x", "w", "b"], ["a"], **attributes), make_node("Relu", "a", "y")]
    feeds = {"x": noise(2, 5, *sides)}
    constants = {"w": noise(2, 5, *(3, 9)[-len(sides) :]), "b": noise(2)}
    assert "Conv+Relu" in dict(check(nodes, feeds, constants, {"x": ["n", 5, *sides]}))
    session = skerry.InferenceSession(make_model(nodes, feeds, constants).SerializeToString())
    (layer,) = (step for step in session._model.profile(feeds)["steps"] if "Conv" in step["op"])
    assert layer["macs"] == np.prod(layer["output_shape"]) * constants["w"][0].size
    assert layer["output_shape"][-1] > 2 or isa == "scalar"


@pytest.mark.parametrize("batch", [1, 2])
def test_a_layer_with_few_filters_takes_a_residual(isa, batch):
    nodes = [
        make_node("Conv", ["x", "u"], ["skip"]),
        make_node("Conv", ["z", "w", "b"], ["a"], pads=[2] * 4),
        make_node("Add", ["a", "skip"], ["sum"]),
        make_node("Tanh", ["sum"], ["y"]),
    ]
    feeds = {"x": noise(batch, 3, 9, 24), "z": noise(2, 5, 9, 24)}
    constants = {"u": noise(2, 3, 1, 1), "w": noise(2, 5, 5, 5) / 10, "b": noise(2)}
    shapes = {"x": ["m", 3, 9, 24], "z": ["n", 5, 9, 24]}
    steps = check(nodes, feeds, constants, shapes)
    assert "Conv+Add+Tanh" in dict(steps) or batch == 1

    feeds["z"][1, 0, 4, 10] = np.nan
    model = make_model(nodes, feeds, constants, shapes=shapes)
    (y,) = skerry.InferenceSession(model.SerializeToString()).run(None, feeds)
    assert np.isnan(y).sum() == 2 * 5 * 5
    np.testing.assert_allclose(y, onnx_runtime(model, feeds)[0], atol=1e-5)


def group_norm(form, groups, rank):
    """From `a` to `b`, with 24 channels."""
    row = {"scale": noise(24), "shift": noise(24)[::-1]}
    if form == "instance":
        return [make_node("InstanceNormalization", ["a", "scale", "shift"], ["b"])], row
    if form == "onnx":
        inputs = ["a", "scale", "shift"]
        return [make_node("GroupNormalization", inputs, ["b"], num_groups=groups)], row
    nodes = [
        make_node("Reshape", ["a", "grouped"], ["g"]),
        make_node("InstanceNormalization", ["g", "gain", "offset"], ["n"], epsilon=0.1),
        make_node("Shape", ["a"], ["shape"]),
        make_node("Reshape", ["n", "shape"], ["back"]),
        make_node("Mul", ["back", "scale"], ["scaled"]),
        make_node("Add", ["scaled", "shift"], ["b"]),
    ]
    constants = {name: value.reshape(-1, *[1] * (rank - 2)) for name, value in row.items()}
    by_group = {"gain": noise(groups) + 2, "offset": noise(groups), "grouped": ints(0, groups, -1)}
    return nodes, constants | by_group


@pytest.mark.parametrize(
    ("form", "groups"), [("instance", 24), ("onnx", 1), ("onnx", 3), ("torch", 1), ("torch", 8)]
)
@pytest.mark.parametrize("sides", [(300,), (13, 11), (1, 5)])
@pytest.mark.parametrize("is_open", [False, True])
def test_a_group_normalization_is_one_step_between_layers(isa, form, groups, sides, is_open):
    norm, constants = group_norm(form, groups, len(sides) + 2)
    nodes = [
        make_node("Conv", ["x", "w", "bias"], ["a"]),
        *norm,
        make_node("Relu", ["b"], ["c"]),
        make_node("Conv", ["c", "w"], ["y"]),
    ]
    constants |= {"w": noise(24, 24, *[1] * len(sides)), "bias": 10 * noise(24)}
    shapes = {"x": ["n", 24, *"hw"[: len(sides)]]} if is_open else None
    steps = [op for op, _ in check(nodes, {"x": noise(2, 24, *sides)}, constants, shapes)]
    assert steps[1:-1] == ["Conv", "GroupNormalization+Relu", "Conv"]


@pytest.mark.parametrize(("channels", "groups"), [(1, 1), (3, 3), (6, 2)])
@pytest.mark.parametrize("pixels", [2, 16, 19, 2048, 2063])
def test_a_normalization_of_few_channels_is_one_step(isa, channels, groups, pixels):
    node = make_node("GroupNormalization", ["x", "scale", "shift"], ["y"], num_groups=groups)
    constants = {"scale": noise(channels), "shift": noise(channels + 1)[1:]}
    steps = check(node, {"x": noise(2, channels, pixels)}, constants)
    assert [op for op, _ in steps if op != "Transpose"] == ["GroupNormalization"]


def test_an_instance_normalization_keeps_a_small_spread_around_a_large_mean(isa):
    x = 1000 + noise(1, 16, 40, 40)
    x[0, 3], x[0, 5, 7, 7] = 2.5, np.nan
    constants = {"scale": np.ones(16, np.float32), "shift": np.zeros(16, np.float32)}
    model = make_model(
        make_node("InstanceNormalization", ["x", *constants], "y"), {"x": x}, constants
    )
    (y,) = skerry.InferenceSession(model.SerializeToString()).run(None, {"x": x})
    deviation = x - x.mean((2, 3), np.float64, keepdims=True)
    expected = deviation / np.sqrt((deviation**2).mean((2, 3), keepdims=True) + 1e-5)
    np.testing.assert_allclose(y, expected, atol=4 * np.spacing(np.float32(1000)))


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
