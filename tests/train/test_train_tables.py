"""Which constants are learned and which are fixed, from what a file holds."""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose

import skerry
from support import run_skerry
from train_support import changed, command, fit, model_of, random, reference, weights_of

X, Y = random(8, 9, 4), random(8, 9, 8)
ANGLES = np.arange(9)[:, None] / 100 ** (np.arange(4) / 4)
SINUSOIDS = np.float32(np.stack([np.sin(ANGLES), np.cos(ANGLES)], -1).reshape(1, 9, 8))
CELLS = np.stack(np.meshgrid(np.arange(3), np.arange(3)), -1).reshape(9, 2)
PLANE = (CELLS[:, :, None] / [1, 30]).reshape(9, 4)
NOISE = random(1, 9, 8) / 25


def with_table(name, table, op="Add", after="Identity"):
    text = f"""g (float[N, 9, 4] x) => (float[N, 9, 8] y) {{
        m = MatMul(x, w) h = {after}(m) [last] y = {op}(h, "{name}")
    }}"""
    return model_of(text, w=(4, 8), **{name: np.float32(table)})


@pytest.mark.parametrize(
    ("name", "table", "more"),
    [
        ("table", SINUSOIDS, {}),
        ("pos_embed", SINUSOIDS, {"after": "Tanh"}),
        ("onnx::Add_7", np.sin(np.arange(9)[:, None] / 2 ** np.arange(8)), {}),
        ("pos_embed", np.hstack([np.sin(PLANE), np.cos(PLANE)]), {}),
        ("table", np.tile(CELLS, 4) * 8 + 0.5, {}),
        ("table", np.linspace(0, 1, 72).reshape(9, 8), {}),
        ("head.anchors", abs(random(9, 8)), {}),
        ("anchors", abs(random(8)), {}),
        ("onnx::Mul_3", [10, 13, 16, 30, 33, 23, 30, 61], {"op": "Mul", "after": "Exp"}),
        ("/Constant_3_output_0", NOISE, {}),
    ],
)
def test_a_fixed_table_is_left_alone(tmp_path, name, table, more):
    model = with_table(name, table, **more)
    assert fit(model, X, Y, tmp_path / "a", weight_decay=0.1)["parameters"] == ["w"]
    assert changed(model, tmp_path / "a") == {"w"}
    assert fit(model, X, Y, tmp_path / "b", only="*")["parameters"] == ["w"]
    assert fit(model, X, Y, tmp_path / "c", only=name)["parameters"] == [name]


@pytest.mark.parametrize(
    ("name", "table", "more"),
    [
        ("pos_embed", NOISE, {}),
        ("encoder.pos_embedding", NOISE, {"after": "Tanh"}),
        ("pos_embed", SINUSOIDS + NOISE, {}),
        ("anchor_head.bias", random(8), {}),
        ("onnx::Add_7", random(8), {}),
        ("onnx::Add_7", np.zeros((1, 9, 8)), {}),
        ("onnx::Mul_7", 1 + random(8) / 1e4, {"op": "Mul"}),
    ],
)
def test_a_learned_table_is_trained(tmp_path, name, table, more):
    model = with_table(name, table, **more)
    fit(model, X, Y, tmp_path)
    assert changed(model, tmp_path) == {"w", name}


def test_positions_that_are_added_to_the_input_are_trained(tmp_path):
    text = """g (float[N, 9, 4] x) => (float[N, 9, 8] y) {
        a = Add(x, offset) b = Add(a, pos_embed) y = MatMul(b, w)
    }"""
    model = model_of(text, offset=(4,), pos_embed=(1, 9, 4), w=(4, 8))
    assert fit(model, X, Y, tmp_path)["parameters"] == ["pos_embed", "w"]


@pytest.mark.parametrize(
    ("name", "table", "more"),
    [
        ("table", NOISE, {}),
        ("onnx::Mul_7", NOISE, {"op": "Mul"}),
        ("anchors", NOISE, {}),
        ("offset", random(8), {"after": "Tanh"}),
    ],
)
def test_a_table_that_may_be_either_is_asked_about(tmp_path, name, table, more):
    model = with_table(name, table, **more)
    args = [*command(tmp_path, model, X, Y), "--threads", 1, "-o"]
    said = run_skerry(*args, tmp_path / "a", status=1).stderr
    assert f"--only '*,{name}'" in said
    assert f"--freeze '{name}'" in said
    assert not (tmp_path / "a").exists()
    run_skerry(*args, tmp_path / "a", "--only", f"*,{name}")
    assert changed(model, tmp_path / "a") == {"w", name}
    assert fit(model, X, Y, tmp_path / "b", freeze=name)["parameters"] == ["w"]
    assert fit(model, X, Y, tmp_path / "c", only="w")["parameters"] == ["w"]
    with pytest.raises(skerry.Error, match="does not tell"):
        fit(model, X, Y, tmp_path / "d", only="last")


def test_layers_that_only_constants_go_through_are_trained(tmp_path):
    text = """g (float[N, 9, 4] x) => (float[N, 9, 8] y) {
        a = Gemm(cells, w1, b1) r = Tanh(a) m = MatMul(r, w2) places = Add(m, b2)
        low = MatMul(down, up) w = Add(base, low) h = MatMul(x, w) y = Add(h, places)
    }"""
    weights = {"w1": (2, 4), "b1": (4,), "w2": (4, 8), "b2": (8,), "base": (4, 8), "up": (2, 8)}
    model = model_of(text, cells=np.float32(CELLS), down=np.zeros((4, 2), "f"), **weights)
    fit(model, X, Y, tmp_path)
    assert changed(model, tmp_path) == {*weights, "down"}


def record(model, tensors, calls=(), folded=()):
    """Adds what PyTorch's default exporter records. `tensors` has kinds by name."""
    lines = [f"{kind[0].lower()}_{n}: {kind} target='{n}'" for n, kind in tensors.items()]
    key = "pkg.torch.export.ExportedProgram.graph_signature"
    model.graph.metadata_props.add(key=key, value="\n".join(["# inputs", *lines]))
    for node in model.graph.node:
        if node.output[0] in calls:
            target, arguments = calls[node.output[0]]
            text = f"%y : call_function[target=torch.ops.aten.{target}](args = ({arguments}))"
            node.metadata_props.add(key="pkg.torch.onnx.fx_node", value=text)
    for name in folded:
        value = model.graph.value_info.add(name=name)
        key = "pkg.onnxscript.optimizer.folded_from"
        value.metadata_props.add(key=key, value=str([folded[name], "val_1"]))
    return model


def test_the_exporters_records_decide_and_outlast_training(tmp_path):
    text = """g (float[N, 9, 4] x) => (float[N, 9, 8] y) {
        f = MatMul(x, filters) m = MatMul(f, w) a = Add(m, pos_embed) b = Add(a, anchors)
        c = Add(b, slice_1) d = Add(c, slice_2) e = Exp(temperature) y = Mul(d, e)
    }"""
    tables = dict.fromkeys(["pos_embed", "anchors", "slice_1", "slice_2"], (1, 9, 8))
    model = model_of(text, filters=(4, 4), w=(4, 8), temperature=np.float32(0.3), **tables)
    kinds = dict.fromkeys(["w", "anchors", "whole", "temperature"], "PARAMETER")
    kinds |= dict.fromkeys(["filters", "pos_embed", "pe"], "BUFFER")
    record(model, kinds, folded={"slice_1": "whole", "slice_2": "pe"})
    learned = ["w", "anchors", "slice_1", "temperature"]
    assert fit(model, X, Y, tmp_path / "a")["parameters"] == learned
    assert changed(model, tmp_path / "a") == set(learned)
    assert fit(tmp_path / "a/model.onnx", X, Y, tmp_path / "b")["parameters"] == learned


def test_a_parameter_of_exact_sinusoids_may_be_frozen_in_pytorch(tmp_path):
    model = record(with_table("table", SINUSOIDS), {"w": "PARAMETER", "table": "PARAMETER"})
    with pytest.raises(skerry.Error, match="does not tell"):
        fit(model, X, Y, tmp_path)


def test_matrices_that_the_exporter_merged_are_parted_and_tied_ones_are_not(tmp_path):
    text = """g (float[N, 9, 8] x) => (float[N, 9, 8] y) {
        a = MatMul(x, u) b = MatMul(a, u) y = MatMul(b, u)
    }"""
    calls = {k: ("linear.default", f"%x, %p_{w}") for k, w in zip("aby", "uvu", strict=True)}
    model = record(model_of(text, u=(8, 8)), {"u": "PARAMETER", "v": "PARAMETER"}, calls)
    assert fit(model, Y, Y, tmp_path)["parameters"] == ["u", "v"]
    assert [n.input[1] for n in onnx.load(tmp_path / "model.onnx").graph.node] == list("uvu")


def test_a_bias_of_zeros_that_the_exporter_dropped_is_trained(tmp_path):
    model = model_of("g (float[N, 4] x) => (float[N, 8] y) { y = Gemm(x, w) }", w=(4, 8))
    record(model, dict.fromkeys("wb", "PARAMETER"), {"y": ("linear.default", "%x, %p_w, %p_b")})
    fit(model, X[:, 0], Y[:, 0], tmp_path, optimizer="sgd", lr=1, epochs=1)
    error = X[:, 0] @ weights_of(model)["w"] - Y[:, 0]
    assert_allclose(weights_of(tmp_path / "model.onnx")["b"], -error.mean(0) / 4, atol=1e-6)


def test_a_token_that_was_folded_for_a_fixed_batch_stays_one_token(tmp_path):
    text = """g (float[2, 8, 4] x) => (float[2, 9, 8] y) {
        m = MatMul(x, w) y = Concat<axis=1>(cls_token, m)
    }"""
    model = model_of(text, w=(4, 8), cls_token=np.repeat(random(1, 1, 8), 2, 0))
    fit(model, X[:, :8], Y, tmp_path, lr=0.1)
    tokens = reference(tmp_path / "model.onnx", X[:2, :8])[:, 0]
    assert_allclose(tokens[0], tokens[1])
    assert not np.allclose(tokens[0], random(1, 1, 8))


def test_weights_of_another_float_type_are_an_error_unless_frozen(tmp_path):
    text = """g (float[N, 9, 4] x) => (float[N, 9, 8] y) {
        wide = Cast<to=1>(narrow) h = MatMul(x, wide) y = MatMul(h, w)
    }"""
    model = model_of(text, narrow=np.float16(random(4, 4)), w=(4, 8))
    with pytest.raises(skerry.Error, match=r"another type: narrow.*--freeze"):
        fit(model, X, Y, tmp_path)
    assert fit(model, X, Y, tmp_path, freeze="narrow")["parameters"] == ["w"]


def bare_norm(exporter):
    """Linear, BatchNorm(affine=False), Linear, as each of PyTorch's exporters writes it."""
    one, zero = np.ones(4, "f"), np.zeros(4, "f")
    text = """g (float[N, 4] x) => (float[N, 8] y) {{
        [fc] h = MatMul(x, "fc.weight") {}
        [bn] n = BatchNormalization(h, {}) [head] y = MatMul(n, v)
    }}"""
    weights = {"fc.weight": (4, 4), "v": (4, 8)}
    if exporter == "TorchScript":
        made_up = """s = Constant<value=float[4] {1, 1, 1, 1}>()
            b = Constant<value=float[4] {0, 0, 0, 0}>()"""
        return model_of(text.format(made_up, "s, b, mean, var"), **weights, mean=zero, var=one)
    model = model_of(text.format("", "var, mean, mean, var"), **weights, mean=zero, var=one)
    call = ("_native_batch_norm_legit_no_training.default", "%h, None, None, %b_mean, %b_var")
    return record(model, {"mean": "BUFFER", "var": "BUFFER"}, {"n": call})


@pytest.mark.parametrize("exporter", ["TorchScript", "dynamo"])
@pytest.mark.parametrize("only", [None, ["fc.weight", "v"]])
def test_batch_norm_without_parameters_gains_none_and_follows_the_batch(tmp_path, exporter, only):
    model, x, y = bare_norm(exporter), X[:, 0], Y[:, 0]
    report = fit(model, x, y, tmp_path / "a", epochs=1, optimizer="sgd", lr=0.5, only=only)
    assert report["parameters"] == ["fc.weight", "v"]
    before, after = weights_of(model), weights_of(tmp_path / "a/model.onnx")
    h = x @ before["fc.weight"]
    n = (h - h.mean(0)) / np.sqrt(h.var(0) + 1e-5)
    error = n @ before["v"] - y
    assert report["epochs"][0]["train_loss"] == pytest.approx((error**2).mean(), rel=1e-5)
    assert_allclose(after["v"], before["v"] - n.T @ error / error.size, atol=1e-5)
    assert_allclose(after["mean"], 0.1 * h.mean(0), atol=1e-6)
    assert_allclose(after["var"], 0.9 + 0.1 * h.var(0, ddof=1), rtol=1e-5)
    n = (x @ after["fc.weight"] - after["mean"]) / np.sqrt(after["var"] + 1e-5)
    assert_allclose(reference(tmp_path / "a/model.onnx", x), n @ after["v"], atol=1e-5)
    assert fit(tmp_path / "a/model.onnx", x, y, tmp_path / "b")["parameters"] == ["fc.weight", "v"]


@pytest.mark.parametrize("flags", [{"freeze": "bn"}, {"only": "head"}])
def test_batch_norm_without_parameters_can_be_frozen(tmp_path, flags):
    fit(bare_norm("TorchScript"), X[:, 0], Y[:, 0], tmp_path, **flags)
    assert not changed(bare_norm("TorchScript"), tmp_path) & {"mean", "var"}
