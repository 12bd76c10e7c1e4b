"""Layers with large tensors between them run band by band, and give the same bits as if whole."""

import numpy as np
import pytest
from onnx.helper import make_node

import skerry
from camera_models import Net
from one_node import assert_same, onnx_runtime
from support import make_model, snr_db


def session_of(model, threads=1):
    options = skerry.SessionOptions(intra_op_num_threads=threads)
    return skerry.InferenceSession(model.SerializeToString(), options)


def conv(net, x, channels, filters, kernel, stride=1, dilation=1, group=1):
    shape = (filters, channels // group, *kernel)
    pads = [int(net.random.integers(dilation * (k - 1) + 1)) for k in kernel]
    pads += [dilation * (k - 1) - before for k, before in zip(kernel, pads, strict=True)]
    return net(
        "Conv",
        x,
        net.normal(*shape, deviation=np.prod(shape[1:]) ** -0.5),
        net.normal(filters),
        strides=[stride] * len(kernel),
        dilations=[dilation] * len(kernel),
        pads=pads,
        group=group,
    )


def random_layers(net, x, channels, axes):
    def pick(*choices):
        return choices[net.random.integers(len(choices))]

    for _ in range(pick(3, 4, 6)):
        kind = pick("dense", "dense", "residual", "depthwise", "pool", "expression")
        kernel = pick((1, 1), (3, 3), (3, 3), (1, 5), (7, 1), (5, 3))[:axes]
        stride, dilation = pick((1, 1), (1, 1), (1, 2), (1, 3), (2, 1))
        if kind == "dense":
            filters = pick(19, 32, 48)
            x = net(pick("Relu", "Tanh"), conv(net, x, channels, filters, kernel, stride, dilation))
            channels = filters
        elif kind == "residual":
            y = conv(net, net("LeakyRelu", x), channels, 40, kernel, 1, dilation)
            x = net("Add", x, conv(net, net("Relu", y), 40, channels, (3,) * axes))
        elif kind == "depthwise":
            x = conv(net, x, channels, channels, kernel, stride, dilation, channels)
        elif kind == "pool":
            window = {"kernel_shape": [3] * axes, "strides": [stride] * axes}
            x = net(pick("MaxPool", "AveragePool"), x, pads=[1] * 2 * axes, **window)
        else:
            x = net("Mul", net("Sin", x), net("Add", x, net.normal(channels, *[1] * axes)))
    return x


@pytest.mark.parametrize("seed", range(24))
def test_an_image_has_the_same_bits_alone_and_in_a_chained_batch(seed):
    shape = [(24, 1500), (24, 45, 37)][seed % 3 > 0]
    net = Net(seed, x=(1, *shape))
    y = random_layers(net, "x", shape[0], len(shape) - 1)
    x = net.normal(17, *shape).astype(np.float32)
    model = make_model(net.nodes, {"x": x}, net.constants, outputs=[y], shapes={"x": ["n", *shape]})
    one = session_of(model)
    alone = np.concatenate([one.run(None, {"x": image[None]})[0] for image in x])
    assert snr_db(alone, onnx_runtime(model, {"x": x})[0]) > 100
    for threads in (1, 2, 3):
        assert_same(session_of(model, threads).run(None, {"x": x})[0], alone)


def pyramid():
    net = Net(x=(1, 3, 2400, 100))
    x = net("Relu", net.conv("x", 3, 32, 3))
    x = net("Add", x, net.conv(net("Relu", net.conv(x, 32, 32, 3)), 32, 32))
    x = net("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    return net, net.conv(x, 32, 4, 3, stride=4), 2400 * 100 * 32


def vocoder():
    net = Net(x=(1, 2, 200_000))
    x = conv(net, "x", 2, 32, (3,))
    for dilation in (1, 3):
        x = net("Add", x, conv(net, net("LeakyRelu", x), 32, 32, (7,), 1, dilation))
    return net, conv(net, x, 32, 1, (3,), stride=8), 200_000 * 32


def mlp():
    net = Net(x=(20_000, 32))
    x = net("LayerNormalization", "x", net.normal(32))
    x = net("MatMul", net.erf_gelu(net("MatMul", x, net.normal(32, 384))), net.normal(384, 32))
    return net, net("Add", x, "x"), 20_000 * 384


def attention(rest):
    """With 16 heads, which `rest` takes from their scores to their shares."""

    def build():
        net = Net(x=(2, 500, 8, 16))
        x = net("Transpose", "x", perm=[0, 2, 1, 3])
        scores = net("MatMul", x, net("Transpose", "x", perm=[0, 2, 3, 1]))
        by_key = net("Reshape", net("ReduceMax", "x", axes=[2, 3]), [2, 1, 1, 500])
        y = net("MatMul", rest(net, scores, by_key), x)
        return net, net("Transpose", y, perm=[0, 2, 1, 3]), 16 * 500 * 500

    return pytest.param(build, id=rest.__name__)


def filled(net, scores, by_key):
    hidden = net("Greater", by_key, 3.0)
    shares = net("Softmax", net("Where", hidden, -np.inf, net("Div", scores, 4.0)))
    return net("Where", hidden, 0.0, shares)


def capped(net, scores, by_key):
    return net("Softmax", net("Add", net("Mul", net("Tanh", scores), 9.0), by_key))


def in_windows(net, scores, by_key):
    biased = net("Reshape", net("Add", scores, net.normal(8, 1, 500)), [1, 2, 8, 500, 500])
    return net("Softmax", net("Reshape", net("Add", biased, by_key), [2, 8, 500, 500]))


@pytest.mark.parametrize(
    "build", [pyramid, vocoder, mlp, *map(attention, (filled, capped, in_windows))]
)
def test_inner_tensors_are_never_whole(build, isa):
    net, y, inner = build()
    model = net.model(17, y=y)
    feeds = {"x": net.normal(*net.shapes["x"]).astype(np.float32)}
    session = session_of(model)
    profile = session._model.profile(feeds)
    assert profile["arena_bytes"] < 4 * inner / 4
    assert all(step["seconds"] > 0 for step in profile["steps"] if step["macs"])
    (y,) = session.run(None, feeds)
    assert snr_db(y, onnx_runtime(model, feeds)[0]) > 100
    assert_same(session_of(model, 3).run(None, feeds)[0], y)


def test_an_inner_tensor_that_is_read_later_or_whole_is_kept():
    x = np.random.default_rng(0).standard_normal((3000, 256), np.float32)
    nodes = [
        make_node("Softmax", ["x"], ["a"]),
        make_node("Softmax", ["a"], ["b"]),
        make_node("Slice", ["b", "begin", "end"], ["part"]),
        make_node("Softmax", ["part"], ["c"]),
        make_node("Concat", ["c", "a"], ["y"], axis=0),
    ]
    model = make_model(nodes, {"x": x}, {"begin": [1000], "end": [3000]})
    assert snr_db(session_of(model).run(None, {"x": x})[0], onnx_runtime(model, {"x": x})[0]) > 120
