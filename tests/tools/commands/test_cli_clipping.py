"""What `run`, `eval` and `bench` do with inputs that a quantized model cannot hold."""

import re

import numpy as np
import pytest
from onnx.helper import make_node

from cli_support import json_of, save_array, save_model
from support import run_skerry

SAMPLES = np.random.default_rng(0).uniform(-1, 1, (40, 8)).astype(np.float32)
WEIGHTS = np.random.default_rng(1).normal(size=(8, 6)).astype(np.float32)
GRID = {"scale": np.float32(1 / 128), "zero": np.int8(0)}


def rounded(x, y, zero="zero"):
    return [
        make_node("QuantizeLinear", [x, "scale", zero], [f"{y}_bytes"]),
        make_node("DequantizeLinear", [f"{y}_bytes", "scale", zero], [y]),
    ]


def clipped_share(model, folder, x):
    text = run_skerry("run", model, save_array(folder, x)).stdout
    shown = re.search(r"([\d.]+)% of the values .* were clipped", text)
    return float(shown[1]) / 100 if shown else 0


@pytest.fixture(scope="module", params=["onnx", "cortex-m4", "nvdla-small", "tda4vm"])
def quantized(request, tmp_path_factory):
    """A classifier that was calibrated on -1 to 1: a file, or a compiled folder."""
    folder = tmp_path_factory.mktemp("quantized")
    node = make_node("MatMul", ["x", "w"], ["y"])
    model = save_model(folder, node, {"x": SAMPLES[:1]}, {"w": WEIGHTS})
    common = ["--samples", save_array(folder, SAMPLES), "--bits", "8", "-o"]
    if request.param == "onnx":
        run_skerry("quantize", model, *common, folder / "q.onnx")
        return folder / "q.onnx"
    run_skerry("compile", model, "--target", request.param, *common, folder / "out")
    return folder / "out"


def commands(model, folder, x):
    data, truth = save_array(folder, x), save_array(folder, np.arange(len(x)) % 6, "truth")
    return ["run", model, data], ["eval", model, "--data", data, "--truth", truth]


def test_the_share_that_is_clipped_is_shown(quantized, tmp_path):
    x = SAMPLES / 2
    for command in commands(quantized, tmp_path, x):
        assert "clipped to" not in run_skerry(*command).stdout
        assert json_of(*command)["clipped"][0]["share"] == 0
    x[:, 0], x[:, 1] = 50, -np.inf
    for command in commands(quantized, tmp_path, x):
        done = run_skerry(*command, "--report", tmp_path / "page.html")
        for text in (done.stdout, (tmp_path / "page.html").read_text()):
            assert re.search(r"25\.00% of the values from the input \S*x\S* were clipped", text)
        (entry,) = json_of(*command)["clipped"]
        assert (entry["input"], entry["share"]) == ("x", 0.25)
        assert -2.1 < entry["low"] < -0.9
        assert 0.9 < entry["high"] < 2.1


def test_clipping_most_values_is_an_error(quantized, tmp_path):
    to_run, to_score = commands(quantized, tmp_path, SAMPLES * 255)
    for command in ([*to_run, "-o", tmp_path / "out"], to_score):
        done = run_skerry(*command, status=1)
        assert re.search(r"9\d\.\d% of the values from the input 'x' lie outside", done.stderr)
        assert not done.stdout
    assert not list(tmp_path.glob("out/*"))


def test_a_nan_is_an_error(quantized, tmp_path):
    x = SAMPLES.copy()
    x[3, 1] = np.nan
    for command in commands(quantized, tmp_path, x):
        assert re.search(r"\[3\]'.*input 'x' holds NaN", run_skerry(*command, status=1).stderr)
    done = run_skerry("bench", quantized, save_array(tmp_path, x[3:4]), "--runs", 1, status=1)
    assert "input 'x' holds NaN" in done.stderr


def test_the_range_is_found_behind_moves_and_scalings(tmp_path):
    nodes = [
        make_node("Cast", ["x"], ["real"], to=1),
        make_node("Div", ["real", "divisor"], ["scaled"]),
        make_node("Transpose", ["scaled"], ["moved"]),
        *rounded("moved", "y"),
    ]
    x = np.array([[0, 50, 99, 200]], np.uint8)
    model = save_model(tmp_path, nodes, {"x": x}, GRID | {"divisor": np.float32(100)})
    assert clipped_share(model, tmp_path, x) == 0.25


def test_the_range_is_found_behind_a_float_layer_whose_relu_it_stands_for(tmp_path):
    nodes = [make_node("MatMul", ["x", "w"], ["sums"]), *rounded("sums", "y", "lowest")]
    constants = GRID | {"w": np.eye(4, dtype=np.float32), "lowest": np.int8(-128)}
    x = np.float32([[-9, -9, -9, 9]])
    model = save_model(tmp_path, nodes, {"x": x}, constants)
    assert clipped_share(model, tmp_path, x) == 0.25
    assert "lie outside" in run_skerry("run", model, save_array(tmp_path, -x), status=1).stderr


def test_values_just_past_the_range_are_shown_but_no_error(tmp_path):
    x = np.full((1, 4), 1.03, np.float32)
    assert clipped_share(save_model(tmp_path, rounded("x", "y"), {"x": x}, GRID), tmp_path, x) == 1


FUNCTIONS = ["Relu", "Sigmoid", "Tanh", "Softmax", "HardSwish", "HardSigmoid", "Gelu", "Elu", "Exp"]
FUNCTIONS += ["Softplus", "Softsign", "Mish", "Erf", "Atan", "LeakyRelu", "Selu", "Clip", "SiLU"]


@pytest.mark.parametrize("first", FUNCTIONS)
def test_clipping_where_the_next_function_is_flat_does_not_count(tmp_path, first):
    """The quantizer leaves that part out of the range, though most samples lie there."""
    x = SAMPLES * 30 - 25
    nodes = {
        "Clip": [make_node("Clip", ["x", "low", "high"], ["h"])],
        "SiLU": [make_node("Sigmoid", ["x"], ["s"]), make_node("Mul", ["x", "s"], ["h"])],
    }.get(first, [make_node(first, ["x"], ["h"])])
    constants = {"w": WEIGHTS, "low": np.float32(-1), "high": np.float32(2)}
    model = save_model(tmp_path, [*nodes, make_node("MatMul", "hw", "y")], {"x": x[:1]}, constants)
    data = save_array(tmp_path, x)
    run_skerry("quantize", model, "--samples", data, "--bits", "8", "-o", tmp_path / "q.onnx")
    assert clipped_share(tmp_path / "q.onnx", tmp_path, x) < 0.1


def test_clipping_where_the_next_function_still_rises_counts(tmp_path):
    x = np.float32([[0, 0.5, 0.9, 9]])
    model = save_model(tmp_path, [*rounded("x", "r"), make_node("Tanh", "r", "y")], {"x": x}, GRID)
    assert clipped_share(model, tmp_path, x) == 0.25


def test_a_nan_is_an_error_where_the_scale_is_dynamic_too(tmp_path):
    x = np.float16([[1, np.nan]])
    nodes = [
        make_node("Cast", ["x"], ["wide"], to=1),
        make_node("DynamicQuantizeLinear", ["wide"], ["y", "scale", "zero"]),
    ]
    model = save_model(tmp_path, nodes, {"x": x})
    assert "holds NaN" in run_skerry("run", model, save_array(tmp_path, x), status=1).stderr


def test_a_model_may_deal_with_nan_itself(tmp_path):
    nodes = [
        make_node("IsNaN", ["x"], ["missing"]),
        make_node("Where", ["missing", "scale", "x"], ["filled"]),
        *rounded("filled", "y"),
    ]
    x = np.float32([[0.5, np.nan]])
    done = run_skerry("run", save_model(tmp_path, nodes, {"x": x}, GRID), save_array(tmp_path, x))
    assert not done.stderr


def test_a_float_model_has_no_range(tmp_path):
    model = save_model(tmp_path, make_node("Relu", ["x"], ["y"]), {"x": SAMPLES[:1]})
    assert "clipped" not in json_of("run", model, save_array(tmp_path, SAMPLES * 1e9))
