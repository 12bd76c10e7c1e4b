"""What a step of training does beyond gradients: modes, frozen layers, accumulation."""

import numpy as np
import pytest
from onnx import helper

from one_node import codes, sample
from skerry import _core
from support import make_model

f32 = np.float32


def learner_of(nodes, feeds, constants, trained, threads=1, opset=21):
    """The loss is the sum of the last node's output times the input "by"."""
    y = nodes[-1].output[0]
    nodes = [
        *nodes,
        helper.make_node("Mul", [y, "by"], ["terms"]),
        helper.make_node("ReduceSum", ["terms"], ["loss"], keepdims=0),
    ]
    model = make_model(nodes, feeds, constants, outputs=["loss", y], opset=opset)
    return _core.Learner(model.SerializeToString(), trained, threads)


def test_batch_norm_uses_the_batch_and_keeps_the_unbiased_variance():
    feeds = {"x": f32([[1], [2], [3], [6]]), "by": f32([[1], [0], [0], [0]])}
    constants = {"scale": f32([2]), "bias": f32([1]), "mean": f32([0]), "variance": f32([1])}
    node = helper.make_node("BatchNormalization", ["x", *constants], ["y"], epsilon=0.0)
    learner = learner_of([node], feeds, constants, ["scale", "bias"])
    _, y = learner.differentiate(feeds)
    standard = (feeds["x"] - 3) / np.sqrt(3.5)
    np.testing.assert_allclose(y, 2 * standard + 1, rtol=1e-6)
    assert learner.gradients()["scale"] == pytest.approx(standard[0])
    assert learner.state()["mean"] == pytest.approx(0.3)
    assert learner.state()["variance"] == pytest.approx(0.9 + 0.1 * 14 / 3)


@pytest.mark.parametrize("opset", [10, 21])
def test_dropout_follows_its_seed_on_any_threads(opset):
    feeds = {"by": sample(300, 400)}
    node = helper.make_node("Dropout", ["w"], ["y"], ratio=0.25)
    constants = {"w": np.ones((300, 400), f32)}
    if opset > 11:
        node, constants["ratio"] = helper.make_node("Dropout", ["w", "ratio"], ["y"]), f32(0.25)
    one, two = (learner_of([node], feeds, constants, ["w"], n, opset) for n in (1, 2))
    _, y = one.differentiate(feeds, seed=5)
    assert set(y.flat) == {0, f32(1) / f32(0.75)}
    assert np.mean(y == 0) == pytest.approx(0.25, abs=0.005)
    np.testing.assert_array_equal(one.gradients()["w"], y * feeds["by"])
    np.testing.assert_array_equal(two.differentiate(feeds, seed=5)[1], y)
    assert np.mean(one.differentiate(feeds, seed=6)[1] == y) == pytest.approx(10 / 16, abs=0.01)


def test_passes_accumulate_with_their_weights():
    feeds = {"by": sample(3, 4)}
    learner = learner_of([helper.make_node("Neg", ["w"], ["y"])], feeds, {"w": sample(3, 4)}, ["w"])
    learner.differentiate(feeds, weight=7)
    learner.differentiate(feeds, weight=0.5)
    learner.differentiate(feeds, weight=0.25, accumulates=True)
    np.testing.assert_allclose(learner.gradients()["w"], -0.75 * feeds["by"], rtol=1e-6)


def test_frozen_layers_cost_no_gradient_and_keep_no_activation():
    def profile(depth):
        feeds = {"v0": sample(4, 8, 16, 16), "by": sample(4, 8, 16, 16)}
        constants = {f"w{i}": sample(8, 8, 1, 1) for i in range(depth)}
        nodes = []
        for i in range(depth):
            nodes.append(helper.make_node("Conv", [f"v{i}", f"w{i}"], [f"s{i}"]))
            nodes.append(helper.make_node("Relu", [f"s{i}"], [f"v{i + 1}"]))
        return learner_of(nodes, feeds, constants, [f"w{depth - 1}"]).profile(feeds)

    short, long = profile(3), profile(13)
    assert len(long["steps"]) == len(short["steps"]) + 10
    assert long["arena_bytes"] == short["arena_bytes"]


W = codes(6, 5, dtype=np.int8)
INT8 = {"w": W, "step": f32(1 / 64), "zero": np.uint8(128), "w_zero": np.int8(0), "coarse": f32(4)}
QUANTIZE = helper.make_node("QuantizeLinear", ["a", "step", "zero"], ["q"])


@pytest.mark.parametrize(
    "nodes",
    [
        [
            QUANTIZE,
            helper.make_node("DequantizeLinear", ["q", "step", "zero"], ["real"]),
            helper.make_node("DequantizeLinear", ["w", "step"], ["weights"]),
            helper.make_node("MatMul", ["real", "weights"], ["y"]),
        ],
        [
            QUANTIZE,
            helper.make_node(
                "QLinearMatMul",
                ["q", "step", "zero", "w", "step", "w_zero", "coarse", "zero"],
                ["p"],
            ),
            helper.make_node("DequantizeLinear", ["p", "coarse", "zero"], ["y"]),
        ],
        [
            helper.make_node("DynamicQuantizeLinear", ["a"], ["q", "scale", "offset"]),
            helper.make_node("MatMulInteger", ["q", "w", "offset"], ["sums"]),
            helper.make_node("Cast", ["sums"], ["real"], to=1),
            helper.make_node("Mul", ["scale", "step"], ["factor"]),
            helper.make_node("Mul", ["real", "factor"], ["y"]),
        ],
    ],
    ids=["qdq", "qoperator", "dynamic"],
)
def test_gradients_pass_straight_through_frozen_int8_layers(nodes):
    feeds, a = {"by": sample(3, 5)}, sample(3, 6) * 1.5
    learner = learner_of(nodes, feeds, INT8 | {"a": a}, ["a"])
    learner.differentiate(feeds)
    saturates = (np.abs(a) > 2) & (nodes[0] is QUANTIZE)
    assert np.abs(a).max() > 2
    expected = np.where(saturates, 0, feeds["by"] @ (W.T / 64))
    np.testing.assert_allclose(learner.gradients()["a"], expected, atol=1e-5)
    assert any("int" in step["kernel"] for step in learner.profile(feeds)["steps"])


@pytest.mark.parametrize("momentum", [0, 0.5])
def test_sgd_with_decay_and_clipping(momentum):
    w, by = sample(70), sample(70) * 3
    learner = learner_of([helper.make_node("Identity", ["w"], ["y"])], {"by": by}, {"w": w}, ["w"])
    optimizer = _core.Optimizer(learner, False, momentum, weight_decay=0.1, max_gradient_norm=2)
    velocity = 0
    for _ in range(3):
        learner.differentiate({"by": by})
        optimizer.step(0.1)
        velocity = momentum * velocity + by * 2 / np.linalg.norm(by) + 0.1 * w
        w = w - 0.1 * velocity
        np.testing.assert_allclose(learner.state()["w"], w, atol=1e-6)


def test_a_moment_that_would_be_subnormal_is_zero_and_nan_stays():
    by = np.tile(f32([1e-37, -1e-37, 1e-30, np.nan]), 9)
    constants = {"w": np.zeros_like(by)}
    learner = learner_of([helper.make_node("Identity", ["w"], ["y"])], {"by": by}, constants, ["w"])
    learner.differentiate({"by": by})
    _core.Optimizer(learner, False, momentum=0.9).step(1)
    np.testing.assert_array_equal(learner.state()["w"], np.tile(f32([0, 0, -1e-30, np.nan]), 9))
