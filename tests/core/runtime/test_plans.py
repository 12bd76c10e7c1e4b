"""A run checks its inputs, and plans once for each set of shapes."""

import numpy as np
import pytest
from onnx.helper import make_node

import skerry
from one_node import assert_same, ints, sample
from support import make_model

IMAGE = sample(1, 3, 4, 5)
CACHED_PLANS = 32


def open_session(node, feeds, **options):
    return skerry.InferenceSession(make_model(node, feeds, **options).SerializeToString())


def plans(session):
    return session._model.planning()["plans"]


@pytest.fixture
def session():
    shapes = {"a": ["batch", 3, 4, 5], "b": ["batch", 3, 4, 5]}
    return open_session(
        make_node("Add", ["a", "b"], ["y"]), {"a": IMAGE, "b": IMAGE}, shapes=shapes
    )


def run_batch(session, size):
    x = sample(size, 3, 4, 5)
    assert_same(session.run(None, {"a": x, "b": x})[0], x + x)


@pytest.mark.parametrize(
    ("feeds", "message"),
    [
        ({}, r"inputs 'a' \(float32 \[batch, 3, 4, 5\]\), 'b' .* are missing"),
        ({"a": IMAGE, "c": IMAGE}, "no input named 'c'; it has 'a' .*, 'b'"),
        ({"a": IMAGE, "b": IMAGE.astype(float)}, "'b' must be float32, but got float64"),
        ({"a": IMAGE[0], "b": IMAGE}, r"4, 5\], but is float32 \[3, 4, 5\]; add a batch axis"),
        ({"a": sample(1, 4, 5, 3), "b": IMAGE}, "move the channels to axis 1"),
        ({"a": sample(2, 3, 4, 5), "b": sample(3, 3, 4, 5)}, r"\(Add\).*\[2, 3, 4, 5\].*\[3, 3"),
    ],
)
def test_wrong_inputs_leave_the_session_usable(session, feeds, message):
    with pytest.raises(skerry.Error, match=message):
        session.run(None, feeds)
    run_batch(session, 2)


def test_one_plan_a_shape(session):
    for size in (1, 2, 1, 0, 2, 0):
        run_batch(session, size)
    assert plans(session) == 3


def test_the_cache_drops_the_plan_that_was_used_longest_ago(session):
    for size in range(1, CACHED_PLANS + 1):
        run_batch(session, size)
        run_batch(session, 0)
    run_batch(session, 2)
    assert plans(session) == CACHED_PLANS + 1
    run_batch(session, 1)
    assert plans(session) == CACHED_PLANS + 2


def test_a_fed_shape_is_part_of_the_key():
    x, shape = sample(12), ints(3, 4)
    session = open_session(make_node("Reshape", ["x", "shape"], ["y"]), {"x": x, "shape": shape})
    for sides in [(3, 4), (2, 6), (3, 4)]:
        shape[:] = sides
        assert_same(session.run(None, {"x": x, "shape": shape})[0], x.reshape(sides))
    assert plans(session) == 2


def test_outputs_share_no_memory():
    nodes = [make_node("Relu", ["x"], ["a"]), make_node("Flatten", ["a"], ["b"])]
    outputs = ["x", "w", "a", "a", "b"]
    session = open_session(nodes, {"x": IMAGE}, initializers={"w": IMAGE}, outputs=outputs)
    arrays = [IMAGE, *session.run(None, {"x": IMAGE}), *session.run(None, {"x": IMAGE})]
    assert not any(np.shares_memory(a, b) for i, a in enumerate(arrays) for b in arrays[:i])
