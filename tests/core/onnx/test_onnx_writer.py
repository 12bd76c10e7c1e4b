"""The portable stage and the writer: what they save, ONNX's checker accepts and others can run."""

import os

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, numpy_helper
from onnx.helper import make_node

import skerry
from agreement import reference_session
from motifs import grow
from random_graph import assert_close
from skerry import _core, backend
from support import make_model, shared_data, snr_db
from text_model import TextModel, assert_equal_values
from tools.node_tests import judge, node_tests

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape, "f4")


def save(model, path, optimize=True, external=False):
    is_path = isinstance(model, os.PathLike)
    source = os.fsencode(model) if is_path else model.SerializeToString()
    _core.save_portable(source, is_path, os.fsencode(path), optimize, external)
    return onnx.load(path)


@pytest.fixture
def rewritten(tmp_path):
    """Saves a model, has it checked, and compares ONNX Runtime's results before and after."""

    def rewrite(model, *feeds, optimize=True):
        saved = save(model, tmp_path / "out.onnx", optimize)
        onnx.checker.check_model(saved, full_check=True)
        before, after = (reference_session(m.SerializeToString(), False) for m in (model, saved))
        for feed in feeds:
            for a, e in zip(after.run(None, feed), before.run(None, feed), strict=True):
                assert a.dtype == e.dtype
                assert snr_db(a, e) > 100
        return saved

    return rewrite


def operators(model):
    return [node.op_type for node in model.graph.node]


def made_up_feeds(session, size):
    feeds = {}
    for value in session.get_inputs():
        shape = [n if isinstance(n, int) else size if i else 1 for i, n in enumerate(value.shape)]
        dtype = value.type[7:-1].replace("float", "float32")
        feeds[value.name] = (RANDOM.random(shape) * (1 if "float" in dtype else 99)).astype(dtype)
    if "sr" in feeds:
        feeds = {"input": normal(1, 512), "state": normal(2, 1, 128), "sr": np.array(16000)}
    return feeds


@pytest.mark.parametrize(
    "name",
    [
        *(
            f"models/{name}.onnx"
            for name in [
                "dtln_1",
                "magika_v3_3",
                "micro_kws_fp32",
                "micro_kws_qdq",
                "micro_kws_qoperator",
                "mnist8_cntk",
                "ppocr_cls_v2",
                "silero_vad",
                "super_resolution10",
                "yolox_nano",
                "yunet_n_dynamic",
            ]
        ),
        *(f"mlperf-tiny/{name}.qdq.onnx" for name in ("autoencoder", "kws", "resnet8", "vww")),
        "mlperf-tiny/vww.onnx",
    ],
)
def test_real_models(name, tmp_path):
    source, path = shared_data(name), tmp_path / "out.onnx"
    saved = save(source, path)
    onnx.checker.check_model(saved, full_check=True)
    before, after = reference_session(source, False), reference_session(path, False)
    for ours, theirs in zip(after.get_inputs(), before.get_inputs(), strict=True):
        assert (ours.name, ours.type, ours.shape) == (theirs.name, theirs.type, theirs.shape)
    assert [o.name for o in after.get_outputs()] == [o.name for o in before.get_outputs()]
    assert after.get_modelmeta().custom_metadata_map == before.get_modelmeta().custom_metadata_map
    assert "BatchNormalization" not in operators(saved)
    assert path.stat().st_size < 1.05 * source.stat().st_size
    for size in (64, 96):
        feeds = made_up_feeds(before, size)
        for a, e in zip(after.run(None, feeds), before.run(None, feeds), strict=True):
            np.testing.assert_allclose(a, e, rtol=0, atol=1e-4 * max(1, np.abs(e).max()))

    first = path.read_bytes()
    save(source, path)
    assert path.read_bytes() == first
    assert sorted(operators(save(path, tmp_path / "again.onnx"))) == sorted(operators(saved))


def is_valid(model):
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    return True


@pytest.mark.parametrize(
    "first", [0, 100, *(pytest.param(n, marks=pytest.mark.full) for n in range(200, 2000, 100))]
)
def test_random_graphs(first, tmp_path):
    compared = 0
    for seed in range(first, first + 100):
        g, names = grow(seed)
        model, expected = g.model(names), [g.values[name] for name in names]
        saved = save(model, tmp_path / "out.onnx")
        try:
            if is_valid(model):
                onnx.checker.check_model(saved, full_check=True)
            ours = skerry.InferenceSession(saved.SerializeToString()).run(names, g.feeds)
            assert_close(g, names, ours, expected)
            if runs_right_in_onnx_runtime(g, names, model):
                theirs = reference_session(saved.SerializeToString(), False).run(names, g.feeds)
                assert_close(g, names, theirs, expected)
                compared += 1
        except Exception as error:
            error.add_note(f"Seed {seed}:\n{onnx.printer.to_text(saved.graph)[-2000:]}")
            raise
    assert compared > 70


def runs_right_in_onnx_runtime(g, names, model):
    state = onnxruntime.capi.onnxruntime_pybind11_state
    try:
        results = reference_session(model.SerializeToString(), False).run(names, g.feeds)
        assert_close(g, names, results, [g.values[name] for name in names])
    except (AssertionError, state.Fail, state.NotImplemented, state.InvalidArgument):
        return False
    return True


def test_onnx_s_node_tests_still_pass_once_saved(tmp_path):
    refusals = ["(Scan) has the form of opset 8", "(Optional) names a type"]
    faults, passed = [], 0
    for case in node_tests():
        if judge(case, backend.prepare, skerry.Error)[0] != "pass":
            continue

        def prepare(model):
            saved = save(model, tmp_path / "out.onnx")
            if is_valid(model):
                onnx.checker.check_model(saved, full_check=True)
            return backend.prepare(saved)

        verdict, cause = judge(case, prepare, skerry.Error)
        passed += verdict == "pass"
        if verdict != "pass" and not any(refusal in cause for refusal in refusals):
            faults.append(f"{case.name}: {cause[:300]}")
    assert not faults, "\n".join(faults)
    assert passed > 1500


OLD_FORMS = {
    "Softmax<axis = 1>(x)": 11,
    "Hardmax<axis = 2>(x)": 11,
    "LogSoftmax<axis = 3>(x)": 11,
    "Clip<min = 0.0, max = 0.5>(x)": 9,
    "Pad<pads = [0, 0, 1, 0, 0, 0, 0, 2], value = 1.5>(x)": 9,
    "Slice<starts = [1], ends = [3], axes = [2]>(x)": 9,
    "Unsqueeze<axes = [0]>(x)": 11,
    "ReduceSum<axes = [1]>(x)": 11,
    "ReduceMean<axes = [2, 3], keepdims = 0>(x)": 13,
    "ReduceMax(x)": 13,
    'Upsample<mode = "linear", scales = [1.0, 1.0, 2.0, 2.0]>(x)': 7,
    'Resize<mode = "nearest">(x, scales)': 10,
    "Resize(x, empty, empty, sizes)": 11,
    "Dropout<ratio = 0.5>(x)": 7,
    'GridSample<mode = "bilinear">(x, grid)': 16,
    "RoiAlign<output_height = 2>(x, boxes, first)": 10,
    "y, z = TopK<k = 2>(x)": 9,
    "y, z = Split<axis = 2, split = [1, 3]>(x)": 11,
    "y, z = Split<axis = 2>(x)": 13,
}


@pytest.mark.parametrize("text", OLD_FORMS)
def test_old_forms_are_brought_up_to_date(text, rewritten):
    x = normal(1, 2, 4, 4)
    constants = {
        "scales": np.array([1, 1, 1.5, 2], "f4"),
        "empty": normal(0),
        "sizes": np.array([1, 2, 6, 6]),
        "grid": normal(1, 3, 3, 2),
        "boxes": np.array([[0, 0, 3, 2]], "f4"),
        "first": np.array([0]),
    }
    node = onnx.parser.parse_node(text if text.startswith("y") else f"y = {text}")
    used = {name: value for name, value in constants.items() if name in node.input}
    model = make_model(node, {"x": x}, used, opset=OLD_FORMS[text], shapes={"x": ["n", 2, 4, 4]})
    saved = rewritten(model, {"x": x})
    assert saved.opset_import[0].version == max(OLD_FORMS[text], 13)


def test_old_forms_beside_a_node_that_raises_the_opset(rewritten):
    text = """g (float[n, 8] x) => (float[n, 1] y, float[n, 4] b) {
        scaled = Div(x, root)
        curve = Erf(scaled)
        gate = Add(curve, one)
        product = Mul(x, gate)
        gelu = Mul(product, half)
        q = com.microsoft.QuantizeLinear(gelu, step, zero)
        real = com.microsoft.DequantizeLinear(q, step, zero)
        a, b = Split<axis = 1>(real)
        y = ReduceMean<axes = [1]>(a)
    }"""
    f = np.float32
    numbers = {"root": f(2**0.5), "one": f(1), "half": f(0.5), "step": f(0.125)}
    model = TextModel(text, 11, zero=np.int16(0), **numbers).proto
    model.opset_import.add(domain="com.microsoft", version=1)
    saved = rewritten(model, {"x": normal(3, 8)})
    assert operators(saved) == ["Gelu", "QuantizeLinear", "DequantizeLinear", "Split", "ReduceMean"]
    assert (saved.opset_import[0].version, saved.ir_version) == (21, 10)


def test_layers_take_in_their_neighbours_and_keep_their_names(rewritten):
    statistics = ["gamma", "beta", "mean", "variance"]
    nodes = [
        make_node("Pad", ["x", "pads"], ["padded"]),
        make_node("Conv", ["padded", "w"], ["c"], name="conv"),
        make_node("BatchNormalization", ["c", *statistics], ["normed"], name="bn"),
        make_node("Sigmoid", ["normed"], ["gate"]),
        make_node("Mul", ["normed", "gate"], ["silu"], name="gate"),
        make_node("GlobalAveragePool", ["silu"], ["pooled"]),
        make_node("Flatten", ["pooled"], ["flat"], name="flatten"),
        make_node("Gemm", ["flat", "m", "beta"], ["g"], name="fc", alpha=0.5, beta=2.0, transB=1),
        make_node("BatchNormalization", ["g", *statistics], ["h"]),
        make_node("MatMul", ["h", "m"], ["p"], name="product"),
        make_node("Add", ["p", "mean"], ["q"], name="bias"),
        make_node("BatchNormalization", ["q", *statistics], ["r"]),
        make_node("LogSoftmax", ["r"], ["y"], name="scores", axis=0),
    ]
    constants = {name: np.abs(normal(4)) + 0.1 for name in statistics}
    constants |= {"w": normal(4, 3, 3, 3), "m": normal(4, 4), "pads": np.array([0, 0, 1, 1] * 2)}
    x = normal(2, 3, 5, 5)
    model = make_model(nodes, {"x": x}, constants, opset=13, shapes={"x": ["batch", 3, "h", "w"]})
    saved = rewritten(model, {"x": x}, {"x": normal(3, 3, 4, 7)})
    assert [(node.name, node.op_type, len(node.input)) for node in saved.graph.node] == [
        ("conv", "Conv", 3),
        ("gate", "Sigmoid", 1),
        ("gate_1", "Mul", 2),
        ("pooled", "GlobalAveragePool", 1),
        ("flatten", "Flatten", 1),
        ("fc", "Gemm", 3),
        ("product", "MatMul", 2),
        ("r", "Add", 2),
        ("scores", "LogSoftmax", 1),
    ]
    assert saved.graph.node[0].output == ["normed"]
    assert [a.name for a in saved.graph.node[5].attribute] == ["transB"]
    assert saved.graph.input[0] == model.graph.input[0]
    assert operators(rewritten(model, {"x": x}, optimize=False)) == operators(model)


def test_outputs_that_are_inputs_constants_or_each_other(rewritten):
    text = """g (float[2] x) => (float[2] x, float[2] w, float[2] a, float[2] b, float[2] c) {
        a = Relu(x)
        b = Identity(a)
        c = Identity(x)
    }"""
    saved = rewritten(TextModel(text, w=normal(2)).proto, {"x": normal(2)})
    assert [output.name for output in saved.graph.output] == ["x", "w", "a", "b", "c"]


def test_subgraphs_with_captures_and_old_forms(tmp_path):
    text = """g (float[n] x, int64 trips, bool flag) => (float[m] y, float[t, 1, k] all) {
        y, all = Loop(trips, , x) <body = b (int64 i, bool go, float[j] v)
            => (bool go, float[l] next, float[1, k] row) {
            next = If(flag) <
                then_branch = t () => (float[?] r) { r = Concat<axis = 0>(v, w) },
                else_branch = e () => (float[?] r) { r = Identity(v) }>
            row = Unsqueeze<axes = [0]>(x)
        }>
    }"""
    model = TextModel(text, 11, w=normal(2)).proto
    saved = save(model, tmp_path / "out.onnx")
    onnx.checker.check_model(saved, full_check=True)
    before, after = (reference_session(m.SerializeToString(), False) for m in (model, saved))
    for flag in (True, False):
        feeds = {"x": normal(3), "trips": np.array(3), "flag": np.array(flag)}
        assert_equal_values(after.run(None, feeds), before.run(None, feeds))


def test_microsoft_s_operators_become_standard_ones(rewritten):
    x = normal(1, 3, 8)
    microsoft = {"domain": "com.microsoft"}
    nodes = [
        make_node("BiasGelu", ["x", "b"], ["g"], **microsoft),
        make_node("QuickGelu", ["g"], ["q"], **microsoft),
        make_node("FusedMatMul", ["q", "w"], ["p"], alpha=0.5, transB=1, **microsoft),
        make_node("SkipLayerNormalization", ["p", "x", "b", "b"], ["y"], **microsoft),
    ]
    model = make_model(nodes, {"x": x}, {"b": normal(8), "w": normal(8, 8)}, opset=13)
    saved = rewritten(model, {"x": x})
    assert [opset.domain for opset in saved.opset_import] == [""]


def test_a_small_constant_is_not_folded_into_a_large_one(rewritten):
    nodes = [make_node("Expand", ["one", "shape"], ["big"]), make_node("Add", ["x", "big"], ["y"])]
    model = make_model(nodes, {"x": normal(1)}, {"one": normal(1), "shape": np.array([1 << 20])})
    assert rewritten(model, {"x": normal(1)}).ByteSize() < 1000


def test_sixteen_bit_quantization_raises_the_opset(rewritten):
    nodes = [
        make_node("QuantizeLinear", ["x", "s", "z"], ["q"], domain="com.microsoft"),
        make_node("DequantizeLinear", ["q", "s", "z"], ["y"], domain="com.microsoft"),
    ]
    model = make_model(nodes, {"x": normal(9)}, {"s": np.float32(0.01), "z": np.int16(3)}, opset=13)
    saved = rewritten(model, {"x": normal(9)})
    assert [(opset.domain, opset.version) for opset in saved.opset_import] == [("", 21)]


def test_weights_beside_the_model_from_another_folder_and_written_twice(tmp_path, monkeypatch):
    x, weights = normal(1, 64), {"a": normal(64, 33), "b": normal(33, 64)}
    nodes = [make_node("MatMul", ["x", "a"], ["h"]), make_node("MatMul", ["h", "b"], ["y"])]
    path = tmp_path / "ö d" / "it's.onnx"
    sizes = []
    for source in (make_model(nodes, {"x": x}, weights), path):
        saved = save(source, path, external=True)
        sizes.append({file.name: file.stat().st_size for file in path.parent.iterdir()})
    assert sizes[0] == sizes[1]
    assert sizes[0].keys() == {"it's.onnx", "it's.onnx.data"}
    assert sizes[0]["it's.onnx"] < 1000
    for tensor in saved.graph.initializer:
        np.testing.assert_array_equal(numpy_helper.to_array(tensor), weights[tensor.name])
    monkeypatch.chdir("/")
    onnx.checker.check_model(path, full_check=True)
    assert (
        snr_db(reference_session(path).run(None, {"x": x})[0], x @ weights["a"] @ weights["b"]) > 99
    )


@pytest.mark.full
def test_weights_past_two_gigabytes_go_beside_the_model(tmp_path):
    count = 275_000_000
    feeds = {"i": np.array([0, count - 1])}
    nodes = [make_node("Gather", [name, "i"], [f"from {name}"]) for name in "ab"]
    model = make_model(nodes, feeds, dict.fromkeys("ab", normal(1)), outputs=["from a", "from b"])
    for last, tensor in enumerate(model.graph.initializer, 7):
        with (tmp_path / tensor.name).open("wb") as file:
            file.seek(4 * (count - 1))
            file.write(np.float32(last).tobytes())
        tensor.ClearField("raw_data")
        tensor.dims[0], tensor.data_location = count, TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value=tensor.name)
    (tmp_path / "in.onnx").write_bytes(model.SerializeToString())
    paths = [os.fsencode(tmp_path / name) for name in ("in.onnx", "out.onnx")]
    _core.save_portable(paths[0], True, paths[1], True, False)
    results = reference_session(tmp_path / "out.onnx", optimize=False).run(None, feeds)
    assert [result.tolist() for result in results] == [[0, 7], [0, 8]]
    (tmp_path / "out.onnx.data").unlink()


def test_a_failure_leaves_the_earlier_file(tmp_path):
    path = tmp_path / "out.onnx"
    path.write_text("earlier")
    with pytest.raises(skerry.Error, match="does not support: Frob"):
        save(make_model(make_node("Frob", ["x"], ["y"]), {"x": normal(1)}), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
