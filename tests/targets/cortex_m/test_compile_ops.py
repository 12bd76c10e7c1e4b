"""Operators on the compiled targets that the random graphs lack, against ONNX Runtime."""

import warnings

import numpy as np
import pytest

import skerry
from compile_models import FUNCTIONS, model_of, network, noise
from compile_support import (
    assert_same_bits,
    assert_sizes_hold,
    emulate,
    kernels_of,
    needs_qemu,
    on_qemu,
    report_of,
)
from one_node import onnx_runtime
from support import snr_db


def check(folder, model, feeds, target="cortex-m4"):
    skerry.compile(model, target, folder, keep_float=True)
    for ours, theirs in zip(emulate(folder, feeds), onnx_runtime(model, feeds), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=2e-5, atol=2e-6, strict=True)


@pytest.mark.parametrize("op", [*FUNCTIONS.split(), 'Gelu<approximate="tanh">'])
def test_functions(tmp_path, op):
    x = np.concatenate([noise(200), noise(100, scale=1e-3), noise(100, scale=20), [0.5, -1.5, 2.5]])
    feeds = {"x": x.astype(np.float32)[None]}
    check(tmp_path, model_of(f"y = {op}(x)", feeds), feeds)


CASES = {
    "power": ("y = Pow(x, w)", "float y", {"w": np.float32([2.5, -1, 4, 0, 5])}),
    "where": ("c = Greater(x, w) d = Not(c) y = Where(d, x, w)", "float y", {"w": noise(5)}),
    "argmax": ("y = ArgMax<axis=2>(x) z = ArgMin<axis=1, keepdims=0>(x)", "int64 y, int64 z", {}),
    "product": ("y = ReduceProd(x, w)", "float y", {"w": np.int64([1, 3])}),
    "reflect": ('y = Pad<mode="reflect">(x, w)', "float y", {"w": np.int64([0, 0, 2, 1] * 2)}),
    "crop": ("y = Pad(x, w)", "float y", {"w": np.int64([0, -1, 2, 1, 0, 1, -1, 0])}),
    "cubic": ('y = Resize<mode="cubic">(x, , w)', "float y", {"w": np.float32([1, 1, 1.5, 2])}),
    "gather": ("y = Gather<axis=2>(x, w)", "float y", {"w": np.int64([[3, -1], [0, 0]])}),
    "shuffle": ("y = DepthToSpace<blocksize=2>(x)", "float y", {}),
    "tile": ("y = Tile(x, w)", "float y", {"w": np.int64([2, 2, 2, 2])}),
    "instance norm": ("y = InstanceNormalization(x, w, w)", "float y", {"w": noise(4)}),
    "ceil": (
        "y = AveragePool<kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 1, 0], ceil_mode=1,"
        " count_include_pad=1>(x)",
        "float y",
        {},
    ),
    "mask": ("c = Less(x, w) y = Cast<to=1>(c)", "bool c, float y", {"w": noise(5)}),
}


@pytest.mark.parametrize("name", CASES)
def test_one_input(tmp_path, name):
    body, outputs, weights = CASES[name]
    feeds = {"x": noise(1, 4, 6, 5)}
    check(tmp_path, model_of(body, feeds, outputs, **weights), feeds)


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
def test_a_pool_over_volumes(tmp_path, op):
    feeds = {"x": noise(1, 3, 5, 6, 4)}
    window = "kernel_shape=[2, 3, 2], strides=[2, 1, 2], pads=[1, 1, 0, 0, 1, 0]"
    check(tmp_path, model_of(f"y = {op}<{window}>(x)", feeds), feeds)


def test_an_embedding_and_bytes_as_inputs(tmp_path):
    feeds = {"i": np.int64([[2, 0, -1]]), "b": np.uint8([0, 100, 255, 7])}
    body = "e = Gather(w, i) f = Cast<to=1>(b) y = Mul(e, f) z = Identity(b)"
    check(tmp_path, model_of(body, feeds, "float y, uint8 z", w=noise(9, 4)), feeds)


def recurrent(op, attributes, directions=1, steps=5, batch=2):
    gates = {"RNN": 1, "GRU": 3, "LSTM": 4}[op]
    states = ["h", "c"][: 1 + (op == "LSTM")]
    feeds = {"x": noise(steps, batch, 7)} | {s: noise(directions, batch, 6) for s in states}
    shapes = {"w": (gates * 6, 7), "r": (gates * 6, 6), "b": (gates * 12,)}
    weights = {name: noise(directions, *shape, scale=0.4) for name, shape in shapes.items()}
    outputs = ["y", *(f"{s}1" for s in states)]
    body = (
        f"{', '.join(outputs)} = {op}<hidden_size=6{attributes}>(x, w, r, b, , {', '.join(states)})"
    )
    return model_of(body, feeds, ", ".join(f"float {name}" for name in outputs), **weights), feeds


@pytest.mark.parametrize(
    ("op", "attributes", "directions"),
    [
        ("LSTM", "", 1),
        ("LSTM", ', direction="bidirectional"', 2),
        ("LSTM", ", clip=0.7", 1),
        ("GRU", "", 1),
        ("GRU", ', direction="reverse", linear_before_reset=1', 1),
        ("RNN", "", 1),
        ("RNN", ', activations=["Relu"]', 1),
    ],
)
def test_recurrent_layers_with_state(tmp_path, op, attributes, directions):
    check(tmp_path, *recurrent(op, attributes, directions))
    is_unrolled = "clip" in attributes or "Relu" in attributes
    assert (kernels_of(tmp_path) == ["recurrence"]) != is_unrolled


@needs_qemu
@pytest.mark.parametrize("core", ["cortex-m4", "cortex-m55"])
def test_float_kernels_under_qemu(tmp_path, core):
    feeds = {"x": noise(4, 1, 7)}
    body = """p, h = GRU<hidden_size=6>(x, w, r) m, n, c = LSTM<hidden_size=6>(x, u, v)
        s = Resize<mode="linear">(h, , k) e = Gelu(s) a = Abs(c) q = Sqrt(a) l = Log(q)
        g = Gather<axis=2>(l, i) j = Concat<axis=2>(e, g) y = Softmax(j)"""
    weights = {
        "w": noise(1, 18, 7),
        "r": noise(1, 18, 6),
        "u": noise(1, 24, 7),
        "v": noise(1, 24, 6),
    }
    model = model_of(body, feeds, k=np.float32([1, 1, 1.5]), i=np.int64([4, 1]), **weights)
    check(tmp_path, model, feeds, core)
    assert_same_bits(on_qemu(tmp_path, feeds), emulate(tmp_path, feeds))
    assert_sizes_hold(tmp_path)


BEFORE_A_CONVOLUTION = {
    "normalize": ("a = Sub(x, c) b = Div(a, c)", np.float32([[[1]], [[2]], [[3]]])),
    "resize": ('b = Resize<mode="linear">(x, , c)', np.float32([1, 1, 1.5, 2])),
    "reflect": ('b = Pad<mode="reflect">(x, c)', np.int64([0, 0, 1, 1] * 2)),
}


@pytest.mark.parametrize("keep_float", [False, True])
@pytest.mark.parametrize("name", BEFORE_A_CONVOLUTION)
def test_an_image_is_channels_last_from_the_start(tmp_path, name, keep_float):
    body, constant = BEFORE_A_CONVOLUTION[name]
    samples = noise(8, 3, 6, 5)
    feeds = {"x": samples[:1]}
    model = model_of(f"{body} y = Conv(b, w)", feeds, c=constant, w=noise(4, 3, 3, 3))
    skerry.compile(model, "c", tmp_path, None if keep_float else samples, keep_float=keep_float)
    assert "copy" not in kernels_of(tmp_path)
    assert "INPUT_0_SHAPE {1, 6, 5, 3}" in (tmp_path / "build/inference.h").read_text()
    assert snr_db(emulate(tmp_path, feeds)[0], onnx_runtime(model, feeds)[0]) > 25


@pytest.mark.parametrize(
    ("options", "kernels", "least_db", "bytes_a_weight"),
    [
        ({}, "conv max_pool conv dense", 25, 1),
        ({"symmetric": True}, "conv table max_pool conv table dense", 22, 1),
        ({"bits": 16}, "float_conv pool float_conv float_conv", 70, 2),
        ({"deny_nodes": "second"}, "conv max_pool float_conv dense", 25, 2),
    ],
)
def test_no_transposes_are_left_at_any_precision(
    tmp_path, options, kernels, least_db, bytes_a_weight
):
    model, samples = network()
    skerry.compile(model, "cortex-m4", tmp_path, samples, **options)
    assert kernels_of(tmp_path) == kernels.split()
    assert report_of(tmp_path)["inputs"][0]["shape"] == [1, 12, 12, 3]
    assert report_of(tmp_path)["weight_bytes"] < (bytes_a_weight + 0.4) * 3938
    feeds = {"x": samples[:1]}
    assert snr_db(emulate(tmp_path, feeds)[0], onnx_runtime(model, feeds)[0]) > least_db


def steps_of(model, folder, samples):
    report = skerry.compile(model, "cortex-m4", folder, samples, bits=8)
    return [(step["kernel"], step["macs"], step["arena_bytes"]) for step in report["layers"]]


@pytest.mark.parametrize(
    ("op", "pool"), [("ReduceMean", "GlobalAveragePool"), ("ReduceMax", "GlobalMaxPool")]
)
def test_an_axis_of_one_costs_a_reduction_nothing(tmp_path, op, pool):
    """PyTorch's default exporter spells a pool over one axis so."""
    samples = noise(4, 3, 64)
    weights = {"w": noise(16, 3, 3), "new": np.int64([-2]), "axes": np.int64([-1, -2])}
    bodies = [f"y = {pool}(a)", f"b = Unsqueeze(a, new) c = {op}(b, axes) y = Squeeze(c, new)"]
    models = [model_of(f"a = Conv(x, w) {body}", {"x": samples[:1]}, **weights) for body in bodies]
    plain, spelt = tmp_path / "plain", tmp_path / "spelt"
    assert steps_of(models[1], spelt, samples) == steps_of(models[0], plain, samples)
    assert_same_bits(emulate(spelt, {"x": samples[:1]}), emulate(plain, {"x": samples[:1]}))


@pytest.mark.parametrize(
    ("axes", "passes"), [([0, 2, 4], 1), ([1, 3], 1), ([0, 1, 5], 2), ([2], 1), ([3, 5], 1)]
)
def test_reductions_around_axes_of_one(tmp_path, axes, passes):
    feeds = {"x": noise(1, 3, 1, 4, 1, 5)}
    check(tmp_path, model_of("y = ReduceSum(x, w)", feeds, w=np.int64(axes)), feeds)
    assert kernels_of(tmp_path) == ["pool"] * passes


@pytest.mark.full
@pytest.mark.parametrize(
    ("pool", "size"), [("AdaptiveAvgPool1d", 1), ("AdaptiveMaxPool1d", 1), ("AdaptiveAvgPool1d", 4)]
)
def test_both_of_pytorch_s_exporters_give_one_plan(tmp_path, torch, pool, size):
    nn = torch.nn
    layers = [nn.Conv1d(3, 16, 3, padding=1), nn.ReLU(), getattr(nn, pool)(size), nn.Flatten()]
    module = nn.Sequential(*layers, nn.Linear(16 * size, 4)).eval()
    samples, plans = noise(4, 3, 64), []
    for dynamo in False, True:
        file = tmp_path / f"{dynamo}.onnx"
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(module, (torch.from_numpy(samples[:1]),), file, dynamo=dynamo)
        plans.append(steps_of(file, tmp_path / file.stem, samples))
    assert plans[1] == plans[0]


def test_all_that_cannot_run_is_listed(tmp_path):
    feeds = {"x": noise(1, 4)}
    body = "[wave] a = Sin(x) b = Relu(a) [sums] y = CumSum(b, w) [hits] z = NonZero(x)"
    model = model_of(body, feeds, "float y, int64 z", w=np.array(1))
    with pytest.raises(skerry.Error, match=r"(?s)'wave' \(Sin\).*'sums' \(CumSum\).*'hits'"):
        skerry.compile(model, "c", tmp_path / "out", keep_float=True)
    assert not (tmp_path / "out").exists()


def test_arithmetic_that_floats_would_get_wrong_is_refused(tmp_path):
    feeds = {"x": np.int64([2**25 + 1])}
    with pytest.raises(skerry.Error, match="no arithmetic on int64"):
        skerry.compile(model_of("y = Add(x, x)", feeds, "int64 y"), "c", tmp_path, keep_float=True)
