"""The TDA4VM's cost model: its traffic, and its error against TI's times. `-s` prints the table."""

import importlib

import numpy as np
import onnx
import pytest

from camera_models import Net
from tda4vm_support import Compiled, normal_frames


def costs(folder, size, bits, channels=16):
    """Of three convolutions, with `channels` between them."""
    net = Net(x=(1, 1, size, size))
    x = net("Relu", net.conv("x", 1, channels))
    model = net.model(y=net.conv(net("Relu", net.conv(x, channels, channels)), channels, 2))
    flags = ["--bits", bits, "--accuracy-level", 0]
    layers = Compiled(folder, model, normal_frames(net, 1), flags).report["layers"]
    return [layer["estimate"] for layer in layers if layer["op"].startswith("Conv")]


@pytest.mark.parametrize(("size", "bits", "spills"), [(64, 8, 0), (400, 8, 0), (400, 16, 1)])
def test_tensors_stay_on_the_chip_where_they_fit(tmp_path, size, bits, spills):
    """Two tensors of 2.6 MB fit, and two of 5.1 MB do not."""
    layers = costs(tmp_path, size, bits)
    plane = size * size * bits // 8
    constants = [c * f * bits // 8 + 4 * f for c, f in ((1, 16), (16, 16), (16, 2))]
    read = np.subtract([layer["ddr_read_bytes"] for layer in layers], constants)
    assert read.tolist() == [plane, 0, spills * 16 * plane]
    assert [layer["ddr_written_bytes"] for layer in layers] == [0, spills * 16 * plane, 2 * plane]


def test_16_bits_take_longer(tmp_path):
    """A layer that fills the matrix unit takes four times as long, but for its start."""
    narrow, wide = (costs(tmp_path / str(bits), 128, bits, 128)[1]["ms"] for bits in (8, 16))
    assert 3.5 < wide / narrow < 4


def mobilenet_v1():
    net = Net(input=(1, 3, 224, 224))
    x, channels = net("Relu", net.conv("input", 3, 32, 3, 2)), 32
    for filters in (64, 128, 128, 256, 256, *[512] * 6, 1024, 1024):
        stride = 2 if filters > max(channels, 64) else 1
        x = net("Relu", net.conv(x, channels, channels, 3, stride, channels))
        x, channels = net("Relu", net.conv(x, channels, filters)), filters
    # As after training, a few classes stand out. Else rounding would keep the Softmax on the CPU.
    scores = net("Flatten", net.conv(net("GlobalAveragePool", x), 1024, 1001, gain=2000))
    return net.model(y=net("Softmax", scores))


# The least time in milliseconds for each network in test_data/golden_ref_j7es.csv of
# edgeai-tidl-tools 08.06.00.01, and the error allowed. The model is fitted to the first three.
PUBLISHED = {
    "mobilenet_v1": (1.5, 0.05),
    "resnet18": (2.31, 0.05),
    "squeezenet1_1": (1.15, 0.05),
    "mobilenet_v2": (2.11, 0.25),
    "inception_v3": (8.95, 0.25),
}


@pytest.mark.full
@pytest.mark.parametrize("name", PUBLISHED)
def test_estimate_against_published_time(tmp_path, torch, name):
    size = 299 if name == "inception_v3" else 224
    if name == "mobilenet_v1":
        model = mobilenet_v1()
    else:
        classifiers = importlib.import_module("torch_classifiers")
        model = onnx.load(classifiers.exported(name, "torchscript", size, symbolic=False))
    frames = normal_frames(Net(input=(1, 3, size, size)), 1)
    compiled = Compiled(tmp_path, model, frames, ["--accuracy-level", 0])
    assert not compiled.reasons
    published, allowed = PUBLISHED[name]
    estimate = compiled.report["estimate"]["accelerator_ms"]
    print(f"{name}: {estimate:.2f} ms against {published}, {estimate / published - 1:+.0%}")
    assert estimate == pytest.approx(published, rel=allowed)
