"""Sequences and optionals."""

import numpy as np
import pytest

from one_node import ints, onnx_reference, sample
from text_model import TextModel

ITEMS = [sample(2), sample(1, 3), sample(0)]


@pytest.mark.parametrize("position", [-3, -1, 0, 2])
def test_positions(position):
    TextModel("""g (seq(float[]) s, float[] x, int32 p) => (a, b, c, n) {
        a = SequenceInsert(s, x, p)
        b = SequenceErase(s, p)
        c = SequenceAt(s, p)
        longer = SequenceInsert(a, x)
        shorter = SequenceErase(longer)
        n = SequenceLength(shorter)
    }""").agrees(s=ITEMS, x=sample(4), p=np.array(position, np.int32))


@pytest.mark.parametrize(("name", "dtype"), [("float", np.float32), ("string", object)])
@pytest.mark.parametrize(
    ("split", "join"),
    [
        ("<axis = 1>(x)", "<axis = 0>"),
        ("<axis = -1, keepdims = 0>(x)", "<axis = -2, new_axis = 1>"),
        ("<axis = 1, keepdims = 0>(x, list)", "<axis = 1>"),
        ("<axis = 1>(x, two)", "<axis = -2>"),
    ],
)
def test_splitting_and_joining(split, join, name, dtype):
    TextModel(
        f"""g ({name}[2, 5, 3] x) => (seq({name}[]) s, {name}[] y, int64[] shape) {{
            s = SplitToSequence{split} y = ConcatFromSequence{join}(s) shape = Shape(y)
        }}""",
        list=ints(1, 0, 4),
        two=np.array(2),
    ).agrees(onnx_reference, x=sample(2, 5, 3, dtype=dtype))


def test_the_type_of_what_a_loop_collects_is_known_at_load_time():
    model = TextModel("""g (int64 n, float[k, 3] x) => (float[] y) {
        none = SequenceEmpty()
        s, last = Loop(n, "", none, x) <body = b (int64 i, bool go, seq(float[]) a, float[] v)
                                              => (bool on, seq(float[]) b, float[] w) {
            on = Identity(go) w = Concat<axis = 0>(v, x) b = SequenceInsert(a, w)
        }>
        y = ConcatFromSequence<axis = 0>(s)
    }""")
    model.agrees(n=np.array(3), x=sample(2, 3))
    assert "float32 [?, 3] = ConcatFromSequence" in model.open().graph()


@pytest.mark.parametrize("items", [[sample(2, 3), sample(1)], []])
def test_map(items):
    model = TextModel("""g (seq(float[]) s, seq(float[]) t, float[3] x) => (a, b) {
        k = Neg(x)
        a, b = SequenceMap(s, x, t) <body = f (p, q, r) => (u, v) {
            u = Sum(p, q, r, k) v = Shape(p)
        }>
    }""")
    expected = [[2 * p + np.zeros(3, p.dtype) for p in items], [ints(*p.shape) for p in items]]
    model.gives(expected, s=items, t=items, x=sample(3))
    model.fails("items like the first", s=items, t=ITEMS, x=sample(3))


@pytest.mark.parametrize("x", [None, sample(2)])
def test_optionals(x):
    TextModel("""g (optional(float[2]) x) => (bool has, optional(float[]) y) {
        has = OptionalHasElement(x)
        y = If(has) <
            then_branch = t () => (optional(float[]) a) {
                v = OptionalGetElement(x) w = Neg(v) a = Optional(w)
            },
            else_branch = e () => (optional(float[]) a) { a = Optional() }>
    }""").gives([np.array(x is not None), None if x is None else -x], x=x)


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = SequenceAt(s, three)", "position 3 is out of range for a sequence of 3"),
        ("y = SequenceAt(s, list)", "should be one integer"),
        ("e = SequenceEmpty() y = SequenceErase(e)", "out of range"),
        ("e = SequenceEmpty() y = ConcatFromSequence<axis = 0>(e)", "is empty"),
        ("y = SequenceInsert(s, three)", "cannot hold both"),
        ("y = SequenceConstruct(s)", "should be a tensor"),
        ("y = SequenceLength(three)", "should be a sequence"),
        ("y = ConcatFromSequence<axis = 0>(s)", "cannot join"),
        ("y = ConcatFromSequence<axis = 0, new_axis = 1>(s)", "cannot stack"),
        ("y = SplitToSequence(list, list)", "add up to 3"),
        ("y = Relu(s)", "sequence"),
        ("e = Optional() y = OptionalGetElement(e)", "is empty"),
        ("e = Optional() y = Neg(e)", "empty optional"),
    ],
)
def test_faults(nodes, message):
    model = TextModel(
        f"g (seq(float[]) s) => (y) {{ {nodes} }}", three=np.array(3), list=ints(1, 2)
    )
    model.fails(message, s=ITEMS)
