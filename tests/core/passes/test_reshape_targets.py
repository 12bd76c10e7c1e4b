"""A size of 0 in a Reshape's computed target copies the input's size, as a written 0 does."""

import itertools

import numpy as np
import pytest
from onnx.helper import make_node

import skerry
from one_node import assert_same, ints, onnx_reference, onnx_runtime, sample
from support import make_model


def reshaped(source, target, output):
    """Reshapes `source`. Each of `target` is a number, or a tensor and the axis to take."""
    nodes, parts = [], []
    for i, size in enumerate(target):
        parts.append(f"{output}_{i}")
        if isinstance(size, int):
            nodes.append(make_node("Constant", [], parts[-1:], value_ints=[size]))
        else:
            nodes.append(make_node("Shape", size[:1], parts[-1:], start=size[1], end=size[1] + 1))
    return [
        *nodes,
        make_node("Concat", parts, [f"{output}_target"], axis=0),
        make_node("Reshape", [source, f"{output}_target"], [output]),
    ]


@pytest.mark.parametrize("declared", [["a", 3], [2, "b"], ["a", 3, 2], [2, "b", "c"]], ids=str)
def test_every_target_of_two_or_three_sizes(declared):
    sizes = [*(("x", axis) for axis in range(len(declared))), ("z", 0), -1, 1]
    choices = [(size,) if isinstance(size, int) else (0, 3) for size in declared]
    feeds = {"x": sample(2), "z": sample(2)}
    checked = 0
    for target in [*itertools.permutations(sizes, 2), *itertools.permutations(sizes, 3)]:
        nodes = [
            *reshaped("x", target, "r"),
            make_node("Transpose", ["r"], ["y"]),
            make_node("Shape", ["y"], ["shape"]),
        ]
        shapes = {"x": declared, "z": ["z"]}
        model = make_model(nodes, feeds, outputs=["y", "shape"], shapes=shapes)
        session = skerry.InferenceSession(model.SerializeToString())
        for *shape, other in itertools.product(*choices, (0, 3)):
            fed = {"x": sample(*shape), "z": sample(other)}
            try:
                expected = onnx_reference(model, fed)
            except (ValueError, IndexError):
                continue
            checked += 1
            for actual, wanted in zip(session.run(None, fed), expected, strict=True):
                assert_same(actual, wanted)
    assert checked > 50


def steps_of(nodes, weights, x):
    """The operators of a run with open sides, which is checked against ONNX Runtime."""
    model = make_model(nodes, {"x": x}, weights, shapes={"x": ["n", x.shape[1], "h", "w"]})
    session = skerry.InferenceSession(model.SerializeToString())
    assert_same(session.run(None, {"x": x})[0], onnx_runtime(model, {"x": x})[0], 1e-3)
    return [step["op"] for step in session._model.profile({"x": x})["steps"]]


def test_the_width_of_a_convolution_is_never_zero_and_so_may_be_moved():
    """A text recognizer folds the height into the channels, which must stay known."""
    nodes = [make_node("Conv", ["x", "w"], ["map"]), *reshaped("map", [1, -1, ("map", 3)], "y")]
    feeds = {"x": sample(1, 16, 2, 7)}
    model = make_model(nodes, feeds, {"w": sample(16, 16, 1, 1)}, shapes={"x": [1, 16, 2, "w"]})
    session = skerry.InferenceSession(model.SerializeToString())
    assert_same(session.run(None, feeds)[0], onnx_runtime(model, feeds)[0], 1e-4)
    assert "[1, 32, ?]" in session._model.graph()
    assert "Shape" not in session._model.graph()


@pytest.mark.parametrize("first", ["Relu", "Conv"])
def test_group_normalization_with_open_sides_is_still_fused(first):
    nodes = [
        make_node(first, ["x", "w"] if first == "Conv" else ["x"], ["image"]),
        make_node("Reshape", ["image", "groups"], ["grouped"]),
        make_node("InstanceNormalization", ["grouped", "scale", "shift"], ["normal"]),
        make_node("Shape", ["image"], ["shape"]),
        make_node("Reshape", ["normal", "shape"], ["y"]),
    ]
    weights = {"w": sample(16, 16, 1, 1), "groups": ints(0, 4, -1)}
    weights |= {"scale": np.ones(4, np.float32), "shift": np.zeros(4, np.float32)}
    assert "GroupNormalization" in steps_of(nodes, weights, sample(2, 16, 5, 7))
