"""`skerry inspect` and `skerry bench`."""

import re

import numpy as np
import pytest
from onnx import TensorProto, helper

from cli_support import json_of, on_terminal, peak_memory, save_array, save_model
from support import run_skerry, shared_data


@pytest.fixture
def convnet(tmp_path):
    """Two padded 3x3 convolutions, 3 to 8 to 8 channels, with open sizes."""
    nodes = [
        helper.make_node("Conv", ["x", "w1", "b1"], ["a"], name="first", pads=[1] * 4),
        helper.make_node("Relu", ["a"], ["b"]),
        helper.make_node("Conv", ["b", "w2"], ["y"], name="second", pads=[1] * 4),
    ]
    shapes = {"w1": (8, 3, 3, 3), "b1": (8,), "w2": (8, 8, 3, 3)}
    weights = {name: np.ones(shape, np.float32) for name, shape in shapes.items()}
    x = np.zeros((1, 3, 1, 1), np.float32)
    return save_model(tmp_path, nodes, {"x": x}, weights, shapes={"x": ["batch", 3, "h", "w"]})


MACS_A_PIXEL = {"first": 8 * 3 * 9, "second": 8 * 8 * 9}


def fed(shape, assumed, name="x"):
    return {"name": name, "dtype": "float32", "shape": shape, "assumed": assumed}


def test_inspect_counts(convnet):
    result = json_of("inspect", convnet, "--shape", "x=2x3x10x20")
    assert result["inputs"] == [{"name": "x", "dtype": "float32", "shape": ["batch", 3, "h", "w"]}]
    assert [output["name"] for output in result["outputs"]] == ["y"]
    assert result["operators"] == [
        {"op": "Conv", "count": 2, "supported": True},
        {"op": "Relu", "count": 1, "supported": True},
    ]
    assert (result["parameters"], result["parameter_bytes"]) == (800, 3200)
    cost = result["cost"]
    assert cost["inputs"] == [fed([2, 3, 10, 20], False)]
    assert cost["macs"] == 2 * 10 * 20 * sum(MACS_A_PIXEL.values())
    assert cost["weight_bytes"] >= 3200
    assert cost["working_bytes"] >= 2 * 8 * 10 * 20 * 4


def test_inspect_says_what_it_assumed(convnet):
    assert json_of("inspect", convnet)["cost"]["inputs"] == [fed([1, 3, 224, 224], True)]
    text = run_skerry("inspect", convnet).stdout
    assert "[1, 3, 224, 224], assumed" in text
    assert re.search(r"MACs +39\.7 M\n", text)


def test_inspect_fills_no_large_input(convnet):
    assert peak_memory("inspect", convnet, "--shape", "64x3x1000x1000") < 64 * 3 * 10**6 * 4 / 2


def test_axes_of_one_name_get_one_size(tmp_path):
    feeds = dict.fromkeys("ab", np.zeros((1, 4), np.float32))
    node = helper.make_node("Add", ["a", "b"], ["y"])
    model = save_model(tmp_path, node, feeds, shapes={name: ["n", 4] for name in feeds})
    inputs = json_of("inspect", model, "--shape", "b=6x4")["cost"]["inputs"]
    assert inputs == [fed([6, 4], False, "a"), fed([6, 4], False, "b")]


def test_inspect_describes_a_model_that_cannot_run(tmp_path):
    nodes = [
        helper.make_node("Warp", ["x", "w"], ["a"], domain="acme"),
        helper.make_node("Relu", ["a"], ["b"]),
        helper.make_node("Weft", ["b"], ["y"], domain="acme"),
    ]
    x = np.zeros(5, np.float32)
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, [5])
    model = save_model(tmp_path, nodes, {"x": x}, {"w": x}, outputs=[y])
    result = json_of("inspect", model)
    unsupported = [entry["op"] for entry in result["operators"] if not entry["supported"]]
    assert unsupported == ["acme.Warp", "acme.Weft"]
    assert (result["parameters"], result["cost"]) == (5, None)
    assert "does not support acme.Warp, acme.Weft" in run_skerry("inspect", model).stdout


def test_inspect_counts_inside_subgraphs():
    operators = json_of("inspect", shared_data("models/silero_vad.onnx"))["operators"]
    assert {"If", "LSTM"} <= {entry["op"] for entry in operators}


@pytest.mark.parametrize("command", ["inspect", "bench"])
@pytest.mark.parametrize(("shape", "words"), [("z=1x3x8x8", "'z'"), ("x=1x4x8x8", "[batch, 3,")])
def test_a_shape_that_does_not_fit_is_refused(command, shape, words, convnet):
    assert words in run_skerry(command, convnet, "--shape", shape, status=1).stderr


def test_a_wrong_assumption_names_the_way_out(tmp_path):
    node = helper.make_node("Reshape", ["x", "shape"], ["y"])
    feeds = {"x": np.zeros(6, np.float32)}
    model = save_model(tmp_path, node, feeds, {"shape": [2, 3]}, shapes={"x": ["n"]})
    way_out = "assumed 'x' as [1]; set other sizes with --shape"
    assert way_out in json_of("inspect", model)["problem"]
    assert way_out in run_skerry("bench", model, status=1).stderr
    assert json_of("bench", model, "--shape", "6", "--runs", 1)["runs"] == 1


def test_bench_figures(convnet):
    result = json_of("bench", convnet, "--runs", 7, "--threads", 2, "--shape", "1x3x8x8")
    assert (result["runs"], result["threads"]) == (7, 2)
    assert result["inputs"] == [fed([1, 3, 8, 8], False)]
    latency = result["latency_ms"]
    assert latency["min"] <= latency["mean"] <= latency["max"] >= latency["p90"]
    assert 0 < latency["std"] <= latency["max"] - latency["min"]
    assert 0 < latency["min"] <= latency["median"] <= latency["p90"]
    assert result["load_ms"] > 0
    assert "profile" not in result


def test_peak_memory_covers_the_tensors(convnet):
    result = json_of("bench", convnet, "--runs", 1, "--shape", "1x3x500x500")
    assert result["peak_memory_bytes"] > (3 + 8 + 8) * 500 * 500 * 4


def test_bench_takes_data_files(convnet, tmp_path):
    x = save_array(tmp_path, np.zeros((1, 3, 5, 6), np.float32))
    assert json_of("bench", convnet, x, "--seconds", 0.01)["inputs"] == [fed([1, 3, 5, 6], False)]


def test_random_indices_are_in_range(tmp_path):
    node = helper.make_node("Gather", ["table", "x"], ["y"])
    model = save_model(tmp_path, node, {"x": np.zeros(500, np.int64)}, {"table": np.ones(2)})
    assert json_of("bench", model, "--runs", 2)["runs"] == 2


def test_profile_adds_up(convnet):
    args = ["bench", convnet, "--runs", 3, "--shape", "1x3x16x16", "--profile"]
    profile = json_of(*args)["profile"]
    layers = profile["layers"]
    convs = [layer for layer in layers if layer["op"].startswith("Conv")]
    assert {c["name"]: c["macs"] / 256 for c in convs} == MACS_A_PIXEL
    for conv in convs:
        speed = conv["macs"] / conv["ms"] * 1000
        assert conv["share_of_peak"] == pytest.approx(speed / profile["peak_macs_per_second"])
        assert conv["bytes"] > 8 * 256 * 4
    assert sum(layer["share_of_time"] for layer in layers) == pytest.approx(1)
    (total,) = (entry for entry in profile["operators"] if entry["op"] == "Conv")
    assert total["count"] == 2
    assert total["ms"] == pytest.approx(sum(conv["ms"] for conv in convs))
    assert re.search(rf"Total +{len(layers)} .* 100\.0%", run_skerry(*args).stdout)


@pytest.fixture
def gated(tmp_path):
    """A convolution that takes in the scaling before it."""
    nodes = [
        helper.make_node("Conv", ["x", "w"], ["wide"]),
        helper.make_node("GlobalAveragePool", ["wide"], ["gate"]),
        helper.make_node("Mul", ["wide", "gate"], ["a"]),
        helper.make_node("Conv", ["a", "w"], ["y"], name="/block/project/Conv"),
    ]
    x, w = np.zeros((1, 32, 8, 8), np.float32), np.ones((32, 32, 1, 1), np.float32)
    return save_model(tmp_path, nodes, {"x": x}, {"w": w})


def test_a_fused_layer_counts_as_its_convolution(gated):
    profile = json_of("bench", gated, "--runs", 1, "--profile")["profile"]
    assert "Mul+Conv" in [layer["op"] for layer in profile["layers"]]
    assert [entry["op"] for entry in profile["operators"] if entry["macs"]] == ["Conv"]


@pytest.mark.parametrize(("columns", "name"), [(80, "/project"), (130, "/block/project/Conv")])
def test_a_narrow_profile_does_not_repeat_the_operator(columns, name, gated):
    text = on_terminal("bench", gated, "--runs", 1, "--profile", columns=columns)
    assert re.search(rf"{name} +Mul\+Conv ", text)
