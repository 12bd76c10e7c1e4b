"""Models that come quantized: which the TDA4VM takes, and the emulator's exact arithmetic."""

import numpy as np
import pytest

from camera_models import Net
from tda4vm_support import IMAGE, Compiled, assert_within_a_step, normal_frames, reference


def rounded(net, value, scale, zero):
    return net("DequantizeLinear", net("QuantizeLinear", value, scale, zero), scale, zero)


def quantized(name, weights, bias=None, shape=(1, 4), x=None, w=None, y=None, **attributes):
    """A QDQ model of one layer, named "layer". `x`, `w` and `y` are scales and zero points."""
    net = Net(x=shape)
    plain = (1.0, np.int8(0))
    x, w, y = x or plain, w or plain, y or plain

    inputs = [rounded(net, "x", *x)]
    if weights is not None:
        inputs.append(net("DequantizeLinear", weights, *w, axis=1))
    if bias is not None:
        inputs.append(net("DequantizeLinear", bias, x[0] * w[0], np.int32(0)))
    result = net(name, *inputs, **attributes)
    net.nodes[-1].name = "layer"
    return net.model(opset=21, y=rounded(net, result, *y))


WEIGHTS = np.int8([[1, -2], [3, 4], [-5, 6], [7, 0]])
CODINGS = {
    "its input has the zero point 128": {"x": (1.0, np.uint8(128))},
    "its result has the zero point -3": {"y": (1.0, np.int8(-3))},
    "its weight tensor has the zero point 1": {"w": (1.0, np.int8(1))},
    "a scale for each channel": {"w": ([1.0, 2.0], np.int8([0, 0]))},
    "its weights are unsigned": {"weights": np.uint8(abs(WEIGHTS)), "w": (1.0, np.uint8(0))},
    "it mixes 8 and 16 bits": {"y": (1.0, np.int16(0))},
    "its inputs are signed and its result is not": {"y": (1.0, np.uint8(0))},
}


@pytest.mark.parametrize("reason", [*CODINGS, None])
def test_a_quantized_model_is_judged_by_its_codings(tmp_path, reason):
    model = quantized("MatMul", **{"weights": WEIGHTS} | CODINGS.get(reason, {}))
    compiled = Compiled(tmp_path, model)
    if reason:
        assert reason in compiled.reasons["layer"]
    else:
        assert compiled.offloaded() == ["MatMul"]
    feeds = {"x": np.float32([[3, -1, 2, 5]])}
    np.testing.assert_array_equal(compiled.run(feeds), reference(model, feeds))


def test_a_product_cannot_mix_signs(tmp_path):
    net = Net(x=(4, 4))
    y = net("MatMul", rounded(net, "x", 1.0, np.uint8(0)), rounded(net, "x", 1.0, np.int8(0)))
    compiled = Compiled(tmp_path, net.model(y=rounded(net, y, 1.0, np.int8(0))))
    assert list(compiled.reasons.values()) == ["one input is signed and the other is not"]


def batch_norm(net, x):
    gain = net("DequantizeLinear", net.random.integers(-99, 99, 8, np.int8), 0.013)
    return net("BatchNormalization", x, gain, *net.normal(2, 8), 0.5 + net.random.random(8))


# Of a float model, the constants are rounded and a BatchNorm is spelled out.
FLOAT_CONSTANTS = {
    "BatchNormalization": batch_norm,
    "Add": lambda net, x: net("Add", net.normal(8, 1, 1), x),
    "Div": lambda net, x: net("Div", x, 1 + net.random.random(12)),
    "Concat": lambda net, x: net("Concat", x, net.normal(*IMAGE), axis=2),
    "Identity": lambda _, x: x,
}


@pytest.mark.parametrize(("dtype", "step"), [(np.int8, 0.0317), (np.int16, 0.000131)])
@pytest.mark.parametrize("name", FLOAT_CONSTANTS)
def test_layers_of_quantized_models(tmp_path, name, dtype, step):
    net = Net(x=IMAGE)
    y = FLOAT_CONSTANTS[name](net, rounded(net, "x", 0.8713 * step, dtype(0)))
    model = net.model(opset=21, y=rounded(net, y, step, dtype(0)))
    compiled = Compiled(tmp_path, model)
    assert compiled.offloaded() == [name]
    [feeds] = normal_frames(net, 1)
    assert_within_a_step(compiled.run(feeds)[0], reference(model, feeds)[0], step)


def test_halves_round_up(tmp_path):
    model = quantized("AveragePool", None, shape=(1, 1, 1, 8), kernel_shape=[1, 2], strides=[1, 2])
    x = np.float32([0, 1, 2, 3, 0, -1, -1, -2]).reshape(1, 1, 1, 8)
    assert Compiled(tmp_path, model).run({"x": x})[0].ravel().tolist() == [1, 3, 0, -1]


@pytest.mark.parametrize("depth", [32_000, 80_000])
@pytest.mark.parametrize(("x_type", "w_type"), [("u1", "i1"), ("u2", "i2"), ("i2", "i2")])
def test_sums_are_exact(tmp_path, x_type, w_type, depth):
    """Huge products cancel, so that what is left shows the lowest bits of the sum."""
    random = np.random.default_rng(0)
    most, top = np.iinfo(x_type).max, np.iinfo(w_type).max
    half = random.integers(top - 3, top, (depth // 2, 3), endpoint=True)
    weights = np.vstack([half, -random.permuted(half, axis=0), [[1, -1, 2]]]).astype(w_type)
    x = np.full((1, depth + 1), most)
    x[0, -1] = 21
    bias = np.int32([5, -7, 0])
    signed = (1.0, np.zeros((), w_type))
    unit = (1.0, np.zeros((), x_type))
    model = quantized("Gemm", weights, bias, x.shape, x=unit, w=signed, y=signed)
    compiled = Compiled(tmp_path, model)
    assert compiled.offloaded() == ["Gemm"]
    np.testing.assert_array_equal(compiled.run({"x": np.float32(x)})[0], x @ weights + bias)
