"""Sequences and optionals."""

import numpy as np
import pytest

from one_node import ints, onnx_reference, onnx_runtime, sample
from text_model import TextModel, assert_equal_values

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


@pytest.mark.parametrize("seed", range(5))
def test_sequences_that_share_items_stay_apart(seed):
    """Edits at random ends of random earlier results, of which only some are kept."""
    rng = np.random.default_rng(seed)
    lines, lengths = ["s0 = SequenceConstruct(x, x)"], [2]
    for i in range(1, 120):
        source = max(i - int(rng.geometric(0.7)), 0)
        inserts = lengths[source] == 0 or rng.random() < 0.6
        position = rng.choice([0, lengths[source] // 2, *[lengths[source] - (not inserts)] * 2])
        lengths.append(lengths[source] + (1 if inserts else -1))
        lines.append(f"p{i} = Constant<value = int64 {{{position}}}>()")
        if inserts:
            lines.append(f"c{i} = Constant<value = float {{{i}}}>() x{i} = Add(x, c{i})")
            lines.append(f"s{i} = SequenceInsert(s{source}, x{i}, p{i})")
        else:
            lines.append(f"s{i} = SequenceErase(s{source}, p{i})")
    outputs = ", ".join(f"seq(float[]) s{i}" for i in range(119, 0, -9))
    TextModel(f"g (float[2] x) => ({outputs}) {{ {' '.join(lines)} }}").agrees(x=sample(2))


def test_a_constant_sequence_is_the_same_in_every_run():
    model = TextModel(
        """g (float[2] x) => (seq(float[]) longer, seq(float[]) other) {
            none = SequenceEmpty()
            start = SequenceInsert(none, w)
            longer = SequenceInsert(start, x)
            other = SequenceInsert(start, w)
        }""",
        w=np.ones(2, np.float32),
    )
    session = model.open()
    for x in sample(3, 2):
        assert_equal_values(session.run([], {"x": x}), onnx_runtime(model.proto, {"x": x}))
