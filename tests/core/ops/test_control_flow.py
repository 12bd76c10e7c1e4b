"""If, Loop and Scan, and what is inferred about their outputs."""

import signal
import threading

import numpy as np
import onnx
import pytest

import skerry
from one_node import floats, ints, sample
from support import run_skerry
from text_model import TextModel

YES, NO = np.array(True), np.array(False)


def loop(body, after="", outputs="float[] y", inputs="float[2, 3] x", **weights):
    """`n` trips that carry `x` to `y`, and scan into `all`. The body turns `v` into `w` and `s`."""
    return TextModel(
        f"""g (int64 n, {inputs}) => ({outputs}) {{
            y, all = Loop(n, "", x) <body = b (int64 i, bool go, float[] v) => (bool on, w, s) {{
                on = Identity(go)
                {body}
            }}>
            {after}
        }}""",
        **weights,
    )


@pytest.mark.parametrize("condition", [YES, NO])
def test_branches_of_different_shapes(condition):
    TextModel("""g (bool c, float[n, 3] x) => (float[] y, int64[] shape, float[] z) {
        y, z = If(c) <
            then_branch = t () => (a, b) { a = Concat<axis = 0>(x, x) b = Neg(x) },
            else_branch = e () => (a, b) { a = Transpose(x) b = Flatten<axis = 0>(x) }>
        shape = Shape(y)
    }""").agrees(c=condition, x=sample(2, 3))


@pytest.mark.parametrize(
    "fault", ["a = Reshape(x, five)", "k = Gather(two, five) a = Add(x, k)", "a = MatMul(x, two)"]
)
def test_a_fault_is_raised_only_in_the_branch_that_is_taken(fault):
    model = TextModel(
        f"""g (bool c, float[3] x) => (float[] y) {{
            y = If(c) <then_branch = t () => (float[] a) {{ {fault} }},
                       else_branch = e () => (float[] a) {{ a = Neg(x) }}>
        }}""",
        five=ints(5),
        two=floats(1, 2),
    )
    model.gives([-sample(3)], c=NO, x=sample(3))
    model.fails(r"\(If\).*\((Reshape|Gather|MatMul)\)", c=YES, x=sample(3))


def test_a_faulty_branch_outlives_the_model_s_file(tmp_path):
    model = TextModel("""g (bool c, float[3] x) => (float[] y) {
        y = If(c) <else_branch = e () => (a) { a = Neg(x) }, then_branch = t () => (a) {
            yes = Constant<value = bool {1}>()
            a = If(yes) <then_branch = t () => (b) { k = Neg(w) b = Add(x, k) },
                         else_branch = e () => (b) { b = Neg(x) }>
        }>
    }""")
    inner = model.proto.graph.node[0].attribute[1].g.node[1].attribute[0].g
    inner.initializer.append(onnx.numpy_helper.from_array(sample(99_999), "w"))
    onnx.save(model.proto, tmp_path / "m.onnx")
    session = skerry.InferenceSession(tmp_path / "m.onnx")
    (tmp_path / "m.onnx").write_bytes(b"")
    with pytest.raises(skerry.Error, match="broadcast"):
        session.run(None, {"c": YES, "x": sample(3)})


def test_branches_share_one_packed_copy_of_a_weight():
    w = sample(64, 64)
    model = TextModel(
        """g (bool c, float[2, 64] x) => (float[] y) {
            y = If(c) <then_branch = t () => (float[] a) { a = MatMul(x, w) },
                       else_branch = e () => (float[] a) { k = Neg(x) a = MatMul(k, w) }>
        }""",
        w=w,
    )
    model.agrees(c=NO, x=sample(2, 64))
    assert model.open().weight_bytes() == w.nbytes


def test_a_body_is_packed_and_planned_once():
    model = loop("w = MatMul(v, k) s = Neg(w)", outputs="float[] y, float[] all", k=sample(3, 3))
    feeds = {"n": np.array(4), "x": sample(2, 3)}
    model.agrees(**feeds)
    engine = model.open()
    engine.run([], feeds)
    assert engine.planning()["plans"] == 1
    assert "skerry.PackedConv" in engine.graph()
    assert "skerry.Pack(" not in engine.graph()


@pytest.mark.parametrize("trips", [1, 3])
@pytest.mark.parametrize(
    ("body", "inferred"),
    [
        ("w = Add(v, v)", "float32 [2, 3]"),
        ("w = Concat<axis = 0>(v, v)", "float32 [?, 3]"),
        ("w = Transpose(v)", "float32 [?, ?]"),
        ("w = Unsqueeze(v, zero)", "float32"),
    ],
)
def test_what_a_loop_preserves(body, inferred, trips):
    model = loop(f"{body} s = Neg(x)", "shape = Shape(y)", "float[] y, int64[] shape", zero=ints(0))
    model.agrees(n=np.array(trips), x=sample(2, 3))
    model.gives([sample(2, 3), ints(2, 3)], n=np.array(0), x=sample(2, 3))
    line = next(line for line in model.open().graph().splitlines() if "Loop(" in line)
    assert f"{inferred}," in line


def test_a_change_of_shape_that_takes_many_trips_to_arrive():
    names = [f"v{i}" for i in range(7)]
    shifts = " ".join(f"w{i} = Identity(v{i - 1})" for i in range(1, 7))
    values = ", ".join(f"float[] {name}" for name in names)
    TextModel(f"""g (int64 n, float[1] x) => (int64[] shape) {{
        {", ".join(names).replace("v", "y")} = Loop(n, "" {", x" * 7}) <body =
            b (int64 i, bool go, {values}) => (bool on, {values.replace("v", "w")}) {{
                on = Identity(go) w0 = Concat<axis = 0>(v0, v0) {shifts}
            }}>
        shape = Shape(y6)
    }}""").agrees(n=np.array(9), x=sample(1))


def test_no_trips_give_scan_outputs_of_the_right_type_and_shape():
    model = loop("w = Neg(v) s = Cast<to = 6>(v)", outputs="int32[] all", inputs="float[k, 3] x")
    for trips in (0, -1):
        model.gives([np.zeros((0, 5, 3), np.int32)], n=np.array(trips), x=sample(5, 3))


def test_no_trips_fall_back_on_the_declared_type():
    TextModel("""g (int64 n, optional(int32[2]) x) => (int32[] all) {
        all = Loop(n, "") <body = b (int64 i, bool go) => (bool on, int32[k] s) {
            on = Identity(go) s = OptionalGetElement(x)
        }>
    }""").gives([np.zeros((0, 0), np.int32)], n=np.array(0), x=None)


@pytest.mark.parametrize("limits", ["n, c", '"", c', 'n, ""', '"", ""'])
@pytest.mark.parametrize("counter", ["", "[1]"])
def test_trip_counts_and_conditions(limits, counter):
    model = TextModel(
        f"""g (int64 n, bool{counter} c, float x) => (float[] y, int64[] all) {{
            y, all = Loop({limits}, x) <body =
                b (int64{counter} i, bool{counter} go, float v) => (on, w, s) {{
                    on = Less(i, four) w = Add(v, v) s = Identity(i)
                }}>
        }}""",
        four=np.array(4),
    )
    for trips, condition in ((3, YES), (9, YES), (3, NO)):
        c = condition.reshape([1] if counter else [])
        model.agrees(n=np.array(trips), c=c, x=np.array(1, np.float32))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("w = Concat<axis = 0>(v, v) s = Neg(w)", r"cannot stack float32 \[4, 3\] and float32 \[8"),
        ("w = Cast<to = 6>(v) s = Neg(v)", "must keep its type"),
        ("w = Neg(v) s = SequenceConstruct(v)", "should be a tensor"),
    ],
)
def test_faults_of_loops(body, message):
    loop(body, outputs="float[] all").fails(message, n=np.array(2), x=sample(2, 3))


def test_an_endless_loop_answers_ctrl_c():
    engine = loop("w = Identity(v) s = Constant<value = float[0] {}>()").open()
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        engine.run([], {"n": np.array(2**62), "x": sample(2, 3)})
    signal.signal(signal.SIGINT, previous)
    assert engine.run([], {"n": np.array(1), "x": sample(2, 3)})[0].shape == (2, 3)


@pytest.mark.parametrize(
    ("start", "body"),
    [
        ("Identity(x)", "w = Neg(v) s = Neg(v)"),
        ("SequenceEmpty()", "w = SequenceInsert(v, x) s = Size(x)"),
        ("Cast<to = 8>(x)", "w = StringConcat(v, v) s = Size(x)"),
    ],
)
def test_an_endless_loop_stops_at_the_size_limit(start, body, tmp_path):
    model = TextModel(f"""g (float[1, 999] x) => (float[] all) {{
        first = {start}
        y, all = Loop("", "", first) <body = b (int64 i, bool go, v) => (bool on, w, s) {{
            on = Identity(go) {body}
        }}>
    }}""")
    onnx.save(model.proto, tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", sample(1, 999))
    limit = {"SKERRY_MAX_TENSOR_MB": "1"}
    done = run_skerry("run", tmp_path / "m.onnx", tmp_path / "x.npy", status=1, env=limit)
    assert "over the limit" in done.stderr


def test_deeply_nested_loops_capture_from_every_level():
    depth = 20
    text = f"w{depth} = Concat<axis = 0>(v{depth}, x, v1)"
    for d in range(depth, 0, -1):
        text = f"""w{d - 1} = Loop(n, "", v{d - 1}) <body =
            b (int64 i{d}, bool go{d}, float[] v{d}) => (bool on{d}, float[] w{d}) {{
                on{d} = Identity(go{d}) {text}
            }}>"""
    model = TextModel(f"g (int64 n, float[2] x) => (float[] w0) {{ v0 = Neg(x) {text} }}")
    model.gives([floats(-1, -2, 1, 2, -1, -2)], n=np.array(1), x=floats(1, 2))


def test_a_branch_in_a_loop_in_half_precision():
    TextModel(
        """g (int64 n, float16[3] x) => (float16[] y) {
            y = Loop(n, "", x) <body = b (int64 i, bool go, float16[3] v) => (bool on, w) {
                on = Identity(go)
                early = Less(i, two)
                w = If(early) <then_branch = t () => (float16[3] a) { a = Add(v, x) },
                               else_branch = e () => (float16[3] a) { a = Mul(v, x) }>
            }>
        }""",
        two=np.array(2),
    ).agrees(n=np.array(4), x=np.array([1, 2, 3], np.float16))


def scan(attributes="", opset=21):
    lengths, row = ("lengths,", "float[3]") if opset < 9 else ("", "float[2, 3]")
    return TextModel(
        f"""g (int64[n] lengths, float[] first, float[] a, float[] b) => (last, p, q) {{
            last, p, q = Scan({lengths} first, a, b) <num_scan_inputs = 2, {attributes}
                body = f ({row} v, {row} x, float[] y) => ({row} w, {row} s, {row} t) {{
                    w = Add(v, x) s = Mul(w, y) t = Neg(x)
                }}>
        }}""",
        opset,
    )


@pytest.mark.parametrize(
    ("attributes", "shape"),
    [
        ("", (4, 2, 3)),
        ("scan_input_axes = [0, 1], scan_output_axes = [2, -2],", (2, 4, 3)),
        ("scan_input_axes = [0, -1], scan_input_directions = [1, 0],", (2, 3, 4)),
        ("scan_output_directions = [0, 1], scan_output_axes = [0, 1],", (4, 1, 3)),
    ],
)
def test_scan(attributes, shape):
    scan(attributes).agrees(lengths=ints(), first=sample(2, 3), a=sample(4, 2, 3), b=sample(*shape))


def test_scan_of_no_steps():
    TextModel("""g (float[t, k] x) => (float[] all) {
        all = Scan(x) <num_scan_inputs = 1, scan_output_axes = [1],
                       body = b (v) => (s) { s = Neg(v) }>
    }""").gives([sample(3, 0)], x=sample(0, 3))


def test_scan_over_a_batch_in_opset_8():
    model = scan("directions = [1, 0],", opset=8)
    x = sample(2, 4, 3)
    model.agrees(lengths=ints(4, 2), first=sample(2, 3), a=x, b=x + 1)
    model.fails("a sequence length is 5", lengths=ints(5, 2), first=sample(2, 3), a=x, b=x)
    TextModel(
        """g (float[n, t, 3] x) => (float[] all) {
            all = Scan("", x) <num_scan_inputs = 1, body = b (v) => (s) { s = Neg(v) }>
        }""",
        opset=8,
    ).gives([x[:0]], x=x[:0])


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ("", "the lengths 4 and 5"),
        ("scan_input_axes = [0, 2],", "axis 2 is out of range"),
        ("scan_output_axes = [0],", "should have 2 entries"),
    ],
)
def test_faults_of_scans(attributes, message):
    scan(attributes).fails(message, lengths=ints(), first=sample(3), a=sample(4, 3), b=sample(5, 3))
