"""Which models train, which of their weights, and what the result holds."""

import json
import logging

import numpy as np
import onnx
import pytest
from PIL import Image

import skerry
from cli_support import json_of
from support import run_skerry
from train_support import (
    blobs,
    changed,
    cnn,
    fit,
    learns,
    mlp,
    model_of,
    random,
    reference,
    weights_of,
)

X, CLASSES = blobs(30, 1, 8, 8)
ROWS = blobs(30, 6)[0]


@pytest.fixture
def notes(caplog):
    caplog.set_level(logging.INFO, "skerry")
    return caplog


# Each takes [B, 4, 6], and has its batch size B written into it.
FIXED = {
    "reshape": ("h = MatMul(x, w) y = Reshape(h, s)", lambda b: {"s": [b, 24]}),
    "reshape with -1": ("h = MatMul(x, w) y = Reshape(h, s)", lambda b: {"s": [b, -1]}),
    "resize": (
        'h = MatMul(x, w) y = Resize<mode="linear">(h, , , s)',
        lambda b: {"s": [b, 4, 12]},
    ),
    "class token": (
        "h = MatMul(x, w) t = Expand(token, s) y = Concat<axis=1>(t, h)",
        lambda b: {"token": (1, 1, 6), "s": [b, 1, 6]},
    ),
    "initial state": (
        "h = MatMul(x, w) t = Transpose<perm=[1, 0, 2]>(h)"
        " all, last = GRU<hidden_size=5>(t, wi, wr, , , start) y = Reshape(last, s)",
        lambda b: {
            "wi": (1, 15, 6),
            "wr": (1, 15, 5),
            "start": np.ones((1, b, 5), "f"),
            "s": [b, 5],
        },
    ),
    "heads into rows": (
        "s = Reshape(x, s1) t = Transpose<perm=[1, 0, 2, 3]>(s) flat = Reshape(t, s2)"
        " h = MatMul(flat, w) z = Reshape(h, s3) y = Transpose<perm=[1, 0, 2]>(z)",
        lambda b: {"s1": [b, 4, 2, 3], "s2": [4 * b, 6], "s3": [4, b, 6]},
    ),
    "time first, and heads": (
        "t = Transpose<perm=[1, 0, 2]>(x) flat = Reshape(t, s1)"
        " h = MatMul(flat, w) back = Reshape(h, s2)"
        " heads = Reshape(back, s3) p = Softmax<axis=0>(heads) z = Reshape(p, s2)"
        " y = Transpose<perm=[1, 0, 2]>(z)",
        lambda b: {"s1": [4 * b, 6], "s2": [4, b, 6], "s3": [4, 2 * b, 3]},
    ),
}


def fixed(body, batch, **weights):
    model = model_of(f"g (float[{batch}, 4, 6] x) => (float[] y) {{ {body} }}", w=(6, 6), **weights)
    return onnx.shape_inference.infer_shapes(model)


def assert_trains_as(model, other, tmp_path, rows, truth_shape):
    x, truth = random(12, 4, 6), random(12, *truth_shape, seed=1)
    settings = {"optimizer": "sgd", "lr": 0.1, "loss": "mse", "batch_size": 5}
    report = fit(model, x, truth, tmp_path / "a", test_data=x[:7], test_truth=truth[:7], **settings)
    assert learns(report)
    errors = reference(tmp_path / "a/model.onnx", x, rows) - truth
    assert report["epochs"][-1]["test_loss"] == pytest.approx((errors[:7] ** 2).mean(), rel=1e-5)
    fit(other, x, truth, tmp_path / "b", **(settings | {"batch_size": 1, "accumulate": 5}))
    a, b = (weights_of(tmp_path / name / "model.onnx")["w"] for name in "ab")
    np.testing.assert_allclose(a, b, atol=1e-5)


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize("name", FIXED)
def test_a_fixed_batch_trains_at_any_size(tmp_path, notes, name, batch):
    body, weights = FIXED[name]
    model, single = fixed(body, batch, **weights(batch)), fixed(body, 1, **weights(1))
    assert_trains_as(model, single, tmp_path, batch, reference(single, random(1, 4, 6)).shape[1:])
    assert "passes of" not in notes.text


@pytest.mark.parametrize("batch", [1, 3])
def test_a_batch_that_cannot_be_opened_runs_in_passes(tmp_path, notes, batch):
    def sliced(b):
        return fixed("h = MatMul(x, w) y = Slice(h, first, end)", b, first=[0], end=[b])

    assert_trains_as(sliced(batch), sliced(1), tmp_path, batch, (4, 6))
    assert f"passes of {batch} whose gradients add up" in notes.text


def test_a_rewrite_that_mixes_samples_is_refused(tmp_path, notes):
    model = fixed("h = MatMul(x, w) m = ReduceMean(h) y = Sub(h, m)", 1)
    assert_trains_as(model, model, tmp_path, 1, (4, 6))
    assert "passes of 1" in notes.text


@pytest.mark.parametrize("steps", [4, "T"])
def test_a_first_axis_of_time_is_not_cut_up(tmp_path, steps):
    text = f"""g (float[{steps}, 1, 6] x) => (float[{steps}, 1, 1, 5] y) {{
        y = RNN<hidden_size=5>(x, wi, wr)
    }}"""
    model = model_of(text, wi=(1, 5, 6), wr=(1, 5, 5))
    report = fit(model, random(9, 4, 1, 6), random(9, 4, 1, 1, 5), tmp_path)
    assert report["samples"] == 9
    assert learns(report)


@pytest.mark.parametrize(
    ("last", "weights", "size"),
    [
        ('Resize<mode="linear">(c, , s)', {"s": np.float32([1, 1, 2, 2])}, 16),
        ("ConvTranspose<strides=[2, 2]>(c, t)", {"t": (2, 2, 2, 2)}, 16),
        ("Atan(c)", {}, 8),
        ("LayerNormalization(c, scale)", {"scale": (8,)}, 8),
    ],
)
def test_what_follows_a_trainable_layer(tmp_path, last, weights, size):
    text = f"""g (float[N, 1, 8, 8] x) => (float[N, 2, {size}, {size}] y) {{
        c = Conv(x, w) y = {last}
    }}"""
    model = model_of(text, w=(2, 1, 1, 1), **weights)
    assert learns(fit(model, X, random(30, 2, size, size), tmp_path))
    assert changed(model, tmp_path) == {"w", *weights} - {"s"}


def test_an_mlp_of_opset_10(tmp_path):
    assert learns(fit(mlp("Softmax", opset=10), ROWS, CLASSES, tmp_path))


def test_every_initializer_listed_leaves_the_statistics_out(tmp_path, notes):
    report = fit(cnn(), X, CLASSES, tmp_path, only=list(weights_of(cnn())))
    assert report["parameters"] == ["w", "scale", "shift", "v", "b"]
    assert (
        "running statistics, which follow the data and have no gradient: mean, variance"
        in notes.text
    )


def test_batch_norm_is_exported_for_inference_with_its_new_statistics(tmp_path):
    report = fit(cnn(), X, CLASSES, tmp_path, epochs=1, lr=0, test_data=X, test_truth=CLASSES)
    result = onnx.load(tmp_path / "model.onnx")
    (norm,) = [node for node in result.graph.node if node.op_type == "BatchNormalization"]
    assert len(norm.output) == 1
    assert "training_mode" not in [a.name for a in norm.attribute]
    assert "Dropout" not in [node.op_type for node in result.graph.node]
    assert result.graph.input == cnn().graph.input

    text = "g (float[N, 1, 8, 8] x) => (float[] y) { y = Conv<pads=[1, 1, 1, 1]>(x, w) }"
    c = reference(model_of(text, w=weights_of(cnn())["w"]), X)
    after = weights_of(result)
    np.testing.assert_allclose(after["mean"], 0.1 * c.mean((0, 2, 3)), atol=1e-6)
    np.testing.assert_allclose(after["variance"], 0.9 + 0.1 * c.var((0, 2, 3), ddof=1), rtol=1e-5)
    right = reference(result, X, 1).argmax(1) == CLASSES
    assert report["epochs"][0]["test_accuracy"] == pytest.approx(right.mean())


def test_batch_norm_takes_a_last_batch_of_one_row(tmp_path):
    text = """g (float[N, 6] x) => (float[N, 3] y) {
        h = MatMul(x, w) y = BatchNormalization(h, one, zero, zero, one)
    }"""
    model = model_of(text, w=(6, 3), one=np.ones(3, "f"), zero=np.zeros(3, "f"))
    fit(model, ROWS, CLASSES, tmp_path, batch_size=29)
    after = weights_of(tmp_path / "model.onnx")
    assert len(after) == 5
    assert all(np.isfinite(value).all() for value in after.values())


def test_batch_norm_keeps_its_statistics_with_one_value_a_channel(tmp_path):
    text = """g (float[N, 6] x) => (float[N, 3] y) {
        h = MatMul(x, w) y = BatchNormalization(h, scale, shift, mean, variance)
    }"""
    model = model_of(text, w=(6, 3), scale=(3,), shift=(3,), mean=(3,), variance=np.ones(3, "f"))
    assert learns(fit(model, ROWS, CLASSES, tmp_path, batch_size=1))
    assert changed(model, tmp_path) == {"w", "scale", "shift"}


@pytest.mark.parametrize("trained", ["first", "last"])
def test_a_layer_before_or_after_frozen_int8_layers(tmp_path, trained):
    text = """g (float[N, 6] x) => (float[N, 3] y) {
        [first] a = MatMul(x, w1) b = Tanh(a) [middle] c = MatMul(b, w2) d = Tanh(c)
        [last] y = MatMul(d, w3)
    }"""
    model = model_of(text, w1=(6, 8), w2=(8, 8), w3=(8, 3))
    skerry.quantize(model, ROWS, tmp_path / "int8.onnx", deny_nodes=["first", "last"], threads=1)
    report = fit(tmp_path / "int8.onnx", ROWS, CLASSES, tmp_path, only=trained, lr=0.01)
    assert learns(report)
    (name,) = changed(tmp_path / "int8.onnx", tmp_path)
    assert report["parameters"] == [name]
    assert any(
        w.dtype == np.int8 and w.size == 64 for w in weights_of(tmp_path / "model.onnx").values()
    )


def test_constants_that_are_no_weights_stay(tmp_path):
    text = """g (float[N, 6] x) => (float[N, 3] y) {
        w = Constant<value = float[6, 3] {1, 2, 3, 4, 5, 6, 7, 8, 9, 1, 2, 3, 4, 5, 6, 7, 8, 9}>()
        twin = Identity(bias)
        n = Mul(x, normal) a = MatMul(n, w) b = Add(a, bias) c = Mul(b, factor)
        d = Clip(c, low, high) e = Add(d, mask) f = Mul(e, keep) y = Add(f, twin)
    }"""
    f = np.float32
    constants = {"factor": f(0.01), "low": f(-9), "high": f(9), "mask": f([0, 0, -1e9])}
    model = model_of(text, normal=(6,), bias=(3,), keep=f([1, 1, 0]), **constants)
    assert fit(model, ROWS, CLASSES, tmp_path / "a")["parameters"] == ["w", "bias", "twin"]
    after = weights_of(tmp_path / "a/model.onnx")
    assert not np.array_equal(after["bias"], after["twin"])
    assert fit(model, ROWS, CLASSES, tmp_path / "b", only="factor")["parameters"] == ["factor"]


def test_what_pytorch_adds_around_its_parameters(tmp_path):
    text = """g (float[N, 4, 6] x) => (float[N, 4, 3] y) {
        length = ReduceL2<axes=[0]>(v) direction = Div(v, length) w = Mul(direction, g)
        a = MatMul(x, w) b = InstanceNormalization(a, val_1, val_2) y = Add(b, window)
    }"""
    fillers = {"val_1": np.ones(4, "f"), "val_2": np.zeros(4, "f")}
    model = model_of(text, v=(6, 3), g=(1, 3), window=np.float32([0, -100, 0]), **fillers)
    assert fit(model, random(8, 4, 6), random(8, 4, 3), tmp_path)["parameters"] == ["v", "g"]


@pytest.mark.parametrize("exporter", ["dynamo", "TorchScript"])
@pytest.mark.parametrize("name", ["blocks.0", "blocks.*"])
def test_a_module_names_weights_that_have_no_name(tmp_path, exporter, name):
    text = "g (float[N, 6] x) => (float[N, 3] y) { h = MatMul(x, val_0) y = MatMul(h, val_1) }"
    model = model_of(text, val_0=(6, 6), val_1=(6, 3))
    if exporter == "dynamo":
        scopes = str(["", "blocks", "blocks.0", "blocks.0.fc", "linear"])
        model.graph.node[0].metadata_props.add(key="pkg.torch.onnx.name_scopes", value=scopes)
    else:
        model.graph.node[0].name = "/blocks/0/fc/MatMul"
    assert fit(model, ROWS, CLASSES, tmp_path / "a", freeze=name)["parameters"] == ["val_1"]
    again = fit(tmp_path / "a/model.onnx", ROWS, CLASSES, tmp_path / "b", only=name)
    assert again["parameters"] == ["val_0"]


def test_a_matrix_that_layers_share_gets_a_note(tmp_path, notes):
    text = "g (float[N, 6] x) => (float[N, 6] y) { h = MatMul(x, tied) y = MatMul(h, tied) }"
    fit(model_of(text, tied=(6, 6)), ROWS, CLASSES, tmp_path)
    assert "export layers that differ: tied" in notes.text


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"only": "head"}, {"v", "b"}),
        ({"freeze": ["c?nv", "b"]}, {"scale", "shift", "mean", "variance", "v"}),
        ({"only": "*", "freeze": "norm"}, {"w", "v", "b"}),
        ({"only": "head", "reinit": True, "lr": 0}, {"v", "b"}),
    ],
)
def test_only_the_chosen_weights_change(tmp_path, options, expected):
    fit(cnn(), X, CLASSES, tmp_path, weight_decay=0.1, **options)
    assert changed(cnn(), tmp_path) == expected


def test_names_that_leave_nothing_are_errors(tmp_path):
    with pytest.raises(skerry.Error, match=r"--freeze 'haed' names no.*the nearest is 'head'"):
        fit(cnn(), X, CLASSES, tmp_path, freeze="haed")
    with pytest.raises(skerry.Error, match="leave no weight"):
        fit(cnn(), X, CLASSES, tmp_path, freeze="*")


def test_fresh_weights_have_the_range_of_their_layer(tmp_path):
    for seed in (0, 1):
        fit(cnn(), X, CLASSES, tmp_path / str(seed), reinit=True, lr=0, epochs=1, seed=seed)
    a, b = (weights_of(tmp_path / name / "model.onnx") for name in "01")
    assert 0.25 < abs(a["w"]).max() <= 1 / 3
    assert 0.11 < abs(a["v"]).max() <= 1 / 8
    assert not np.array_equal(a["v"], b["v"])


def test_class_folders_get_a_new_head_and_their_labels(tmp_path):
    names = ["ant's", "bee", "zebra", "Ü"]
    x, classes = blobs(24, 8, 8, classes=4)
    for i, (pixels, k) in enumerate(zip(x, classes, strict=True)):
        (tmp_path / "data" / names[k]).mkdir(parents=True, exist_ok=True)
        image = Image.fromarray((128 + 50 * pixels).clip(0, 255).astype(np.uint8))
        image.save(tmp_path / "data" / names[k] / f"{i}.png")
    onnx.save(cnn(), tmp_path / "start.onnx")
    flags = ["--only", "conv", "--mean", 0.5, "--std", 0.2, "--lr", 0.02, "--batch-size", 8]
    data = ["--data", tmp_path / "data"]
    run_skerry(
        "train", tmp_path / "start.onnx", *data, *flags, "-o", tmp_path / "out", "--threads", 1
    )
    result = tmp_path / "out/model.onnx"
    onnx.checker.check_model(result, full_check=True)
    assert changed(cnn(), tmp_path / "out") == {"w", "v", "b"}
    assert reference(result, X[:1]).shape == (1, 4)
    metadata = {entry.key: entry.value for entry in onnx.load(result).metadata_props}
    assert json.loads(metadata["skerry.labels"]) == names
    assert metadata["skerry.image.std"] == "0.2"
    assert json_of("eval", result, *data)["top1"] == 1
    (answer,) = json_of("run", result, tmp_path / "data/zebra/2.png")["results"]
    assert answer["top"][0]["label"] == "zebra"

    again = ["train", tmp_path / "start.onnx", *data, *flags, "--threads", 3, "-o"]
    run_skerry(*again, tmp_path / "threads")
    assert (tmp_path / "threads/model.onnx").read_bytes() == result.read_bytes()
    (tmp_path / "data/bee/5.png").write_bytes(b"\x89PNG, cut off")
    assert "bee/5.png" in run_skerry(*again, tmp_path / "damaged", status=1).stderr


def test_a_new_head_on_request_replaces_a_quantized_one(tmp_path):
    skerry.quantize(mlp("Softmax"), ROWS, tmp_path / "int8.onnx", threads=1)
    x, classes = blobs(30, 6, classes=5)
    assert learns(fit(tmp_path / "int8.onnx", x, classes, tmp_path, new_head=True, lr=0.05))
    assert reference(tmp_path / "model.onnx", x).shape == (30, 5)
