"""Quantizing and training keep a model's opset, and write only standard operators."""

import onnx
import pytest

import skerry
from camera_models import Net
from spelled_operators import MICROSOFT, SPELLED, X, model_around
from support import snr_db
from tda4vm_support import reference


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
