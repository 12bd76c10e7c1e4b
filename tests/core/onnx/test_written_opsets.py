"""Quantizing and training keep a model's opset, and write only standard operators."""

import numpy as np
import onnx
import pytest

import skerry
from camera_models import Net
from support import snr_db
from tda4vm_support import reference

X = np.random.default_rng(0).standard_normal((32, 4, 6, 6), np.float32)
MICROSOFT = {"domain": "com.microsoft"}


def tanh_gelu(net, x):
    cubic = net("Add", x, net("Mul", net("Pow", x, 3.0), 0.044715))
    gate = net("Add", net("Tanh", net("Mul", cubic, np.sqrt(2 / np.pi))), 1.0)
    return net("Mul", net("Mul", x, 0.5), gate)


def layer_norm(net, x):
    deviation = net("Sub", x, net("ReduceMean", x, axes=[-1]))
    variance = net("ReduceMean", net("Pow", deviation, 2.0), axes=[-1])
    y = net("Div", deviation, net("Sqrt", net("Add", variance, 1e-5)))
    return net("Add", net("Mul", y, net.normal(6) + 2), net.normal(6))


# Each with an opset that lacks the operator that Skerry makes of it.
SPELLED = {
    "erf_gelu": (17, Net.erf_gelu),
    "tanh_gelu": (17, tanh_gelu),
    "hard_swish": (13, lambda net, x: net("Mul", x, net("HardSigmoid", x, alpha=1 / 6))),
    "layer_norm": (14, layer_norm),
    "bias_gelu": (17, lambda net, x: net("BiasGelu", x, net.normal(6), **MICROSOFT)),
    "grid_sample": (16, lambda net, x: net("GridSample", x, net.normal(1, 6, 6, 2, deviation=0.4))),
}


def model_around(opset, build):
    net = Net(x=(1, 4, 6, 6))
    model = net.model(opset, y=net.conv(build(net, net.conv("x", 4, 4)), 4, 4))
    model.graph.output[0].type.CopyFrom(model.graph.input[0].type)
    return model


def quantized(model, folder, **options):
    skerry.quantize(model, X, folder / "out.onnx", threads=1, **options)
    return onnx.load(folder / "out.onnx")


def trained(model, folder):
    """At a rate that leaves the weights as they were."""
    onnx.save(model, folder / "in.onnx")
    skerry.train(folder / "in.onnx", X[:4], X[:4], folder / "run", epochs=1, lr=1e-9, threads=1)
    return onnx.load(folder / "run/model.onnx")


def opsets(model):
    return {opset.domain: opset.version for opset in model.opset_import}


def closeness(written, source):
    return snr_db(reference(written, {"x": X[:1]}), reference(source, {"x": X[:1]}))


@pytest.mark.parametrize("name", SPELLED)
def test_quantizing_keeps_the_opset(name, tmp_path):
    source = model_around(*SPELLED[name])
    written = quantized(source, tmp_path, bits=8)
    assert opsets(written) == {"": SPELLED[name][0]}
    assert closeness(written, source) > 25
    ours = skerry.InferenceSession(tmp_path / "out.onnx").run(None, {"x": X[:1]})
    assert snr_db(ours, reference(written, {"x": X[:1]})) > 35


def test_training_keeps_the_opset(tmp_path):
    source = model_around(*SPELLED["bias_gelu"])
    written = trained(source, tmp_path)
    assert opsets(written) == {"": 17}
    assert closeness(written, source) > 100


def test_sixteen_bits_need_opset_21(tmp_path):
    assert opsets(quantized(model_around(*SPELLED["erf_gelu"]), tmp_path, bits=16)) == {"": 21}


@pytest.mark.parametrize("write", [quantized, trained])
@pytest.mark.parametrize(
    ("activation", "settings"), [("Relu", {}), ("LeakyRelu", {"activation_params": [0.3]})]
)
def test_a_fused_convolution_comes_apart(write, activation, settings, tmp_path):
    def fused(net, x):
        weights = net.normal(4, 4, 1, 1)
        return net("FusedConv", x, weights, activation=activation, **settings, **MICROSOFT)

    source = model_around(17, fused)
    written = write(source, tmp_path)
    onnx.checker.check_model(written, full_check=True)
    operators = [node.op_type for node in written.graph.node if "uantize" not in node.op_type]
    assert operators == ["Conv", "Conv", activation, "Conv"]
    assert closeness(written, source) > 25


@pytest.mark.parametrize("op", ["AveragePool", "MaxPool"])
def test_a_pooling_whose_last_window_is_dropped_stays_valid(op, tmp_path):
    """Before opset 22 ONNX infers 3x3 for it, where runtimes give 2x3."""
    net = Net(x=(1, 4, 6, 6))
    window = {"kernel_shape": [2, 3], "strides": [4, 2], "pads": [0, 0, 1, 0], "ceil_mode": 1}
    source = net.model(17, y=net(op, net.conv("x", 4, 4), **window))
    written = quantized(source, tmp_path, bits=8)
    onnx.checker.check_model(written, full_check=True)
    assert opsets(written) == {"": 17}
    assert closeness(written, source) > 25
