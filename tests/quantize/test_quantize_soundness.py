"""By default no path hands over a model that rounding has spoiled, and each gives a verdict."""

import json

import numpy as np
import onnx
import pytest
from onnx.helper import make_node

import skerry
from cli_support import json_of, save_array, softmax
from compile_support import emulate
from quantize_models import Quantized, dense_pair, normal, parse, session
from skerry.quantization import QuantType, quantize_static
from support import make_model, run_skerry, snr_db

EYE = np.eye(4, dtype=np.float32)
ONE = np.float32(1)


def with_outlier():
    """Four layers. One channel of `b` is 3,000 times the others, and `c` hardly reads it."""
    bias, reads = np.zeros(16, np.float32), normal(16, 16, 1, 1, seed=2) / 4
    bias[0], reads[:, 0] = 3000, 1e-4
    return parse(
        """(float[N,8,4,4] x) => (float[N,4,4,4] y) {
            a = Conv(x, wa)  r = Relu(a)  b = Conv(r, wb, bias)  s = LeakyRelu(b)
            t = Min(s, top)  c = Conv(t, wc)  u = Relu(c)  y = Conv(u, wy) }""",
        wa=normal(16, 8, 1, 1) / 3,
        wb=normal(16, 16, 1, 1) / 3,
        wc=reads,
        wy=normal(4, 16, 1, 1) / 3,
        bias=bias,
        top=np.float32(4),
    )


SAMPLES, OTHERS = normal(40, 8, 4, 4), normal(20, 8, 4, 4, seed=1)


def closeness(run, model=None):
    actual = np.concatenate([run({"x": x[None]})[0] for x in OTHERS])
    return snr_db(actual, session(model or with_outlier()).run(None, {"x": OTHERS})[0])


def closeness_of_file(path):
    loaded = session(onnx.load(path))
    return closeness(lambda feeds: loaded.run(None, feeds))


@pytest.fixture
def files(tmp_path):
    onnx.save(with_outlier(), tmp_path / "m.onnx")
    return tmp_path / "m.onnx", "--samples", save_array(tmp_path, SAMPLES)


@pytest.mark.parametrize("level", [0, 1])
def test_only_what_would_spoil_the_model_is_widened(tmp_path, level):
    q = Quantized(tmp_path, with_outlier(), SAMPLES, accuracy_level=level)
    assert q.snr_db(x=OTHERS) > 22
    assert next(iter(q.report)) == "verdict"
    assert q.report["verdict"] == "good"
    assert (q.report["samples"], q.report["held_out_samples"]) == (40, 8)
    assert "b" in q.report["widening"]["layers"]
    assert q.report["widening"]["estimated_time_ratio"] > 1
    assert q.report["mac_share_8bit"] > 0.1
    assert q.model.opset_import[0].version == 17


def test_a_sound_model_stays_in_8_bits(tmp_path):
    q = Quantized(tmp_path, dense_pair(), normal(200, 8))
    assert q.report["verdict"] == "good"
    assert q.report["widening"] == {"layers": [], "estimated_time_ratio": 1, "size_ratio": 1}
    assert q.report["mac_share_8bit"] == q.report["activation_share_8bit"] == 1


def test_8_bits_are_obeyed_and_called_poor(files, tmp_path):
    out, page = tmp_path / "q.onnx", tmp_path / "q.html"
    done = run_skerry("quantize", *files, "--bits", "8", "-o", out, "--report", page)
    assert done.stdout.startswith("Poor: ")
    assert closeness_of_file(out) < 6
    html = page.read_text()
    assert html.index("Poor: ") < html.index("Signal to noise")
    report = json_of("quantize", *files, "--bits", "8", "-o", out)
    assert (report["verdict"], report["mac_share_8bit"]) == ("poor", 1)


def test_the_terminal_starts_with_the_verdict_and_its_cost(files, tmp_path):
    lines = run_skerry("quantize", *files, "-o", tmp_path / "q.onnx").stdout.splitlines()
    assert lines[0].startswith("Good: ")
    assert "8 of 40 samples held out" in lines[1]
    assert "times the time" in lines[2]
    assert "times the size" in lines[2]


def test_too_few_samples_both_calibrate_and_judge(tmp_path):
    q = Quantized(tmp_path, with_outlier(), SAMPLES[:3])
    assert q.report["held_out_samples"] == 0
    assert "too few samples to hold any out" in q.report["verdict_text"]
    assert "b" in q.report["widening"]["layers"]


def test_held_out_samples_show_ranges_that_do_not_carry_over(tmp_path):
    """Each sample is larger than all before it, or smaller, so some held-out one is clipped."""
    model = parse("(float[N,4] x) => (float[N,4] y) { y = MatMul(x, w) }", w=EYE)
    verdicts = set()
    for largest in range(10):
        x = normal(10, 4)
        x[largest] *= 30
        q = Quantized(tmp_path, model, x)
        assert q.snr_db(x=x) > 30
        verdicts.add(bool(q.report["widening"]["layers"]))
    assert verdicts == {False, True}


@pytest.mark.parametrize("target", ["cortex-m4", "tda4vm", "nvdla-small"])
def test_each_target_gets_a_sound_model(files, tmp_path, target):
    out = tmp_path / "out"
    command = ("compile", *files, "--target", target, "-o", out)
    assert run_skerry(*command).stdout.startswith("Good: ")
    report = json.loads((out / "report.json").read_text())
    assert next(iter(report)) == "verdict"
    assert report["quantization"]["widening"]["layers"]
    assert report["quantization"]["mac_share_8bit"] > 0
    assert closeness(lambda feeds: emulate(out, feeds)) > 18
    assert json_of(*command, "--bits", "8")["verdict"] == "poor"


@pytest.mark.parametrize("target", ["tda4vm", "nvdla-small"])
def test_widening_is_priced_by_the_accelerators_own_estimates(files, tmp_path, target):
    command = ("compile", *files, "--target", target)
    narrow = json_of(*command, "--bits", "8", "-o", tmp_path / "narrow")
    wide = json_of(*command, "-o", tmp_path / "wide")
    widening = wide["quantization"]["widening"]
    assert "b" in widening["layers"]
    expected = wide["estimate"]["ms"] / narrow["estimate"]["ms"]
    assert widening["estimated_time_ratio"] == pytest.approx(expected, rel=0.01)


def test_a_compilation_without_samples_is_unchecked(files, tmp_path):
    command = ("compile", files[0], "--float", "--target", "cortex-m4", "-o", tmp_path / "out")
    assert json_of(*command)["verdict"] == "unchecked"


def test_a_budget_that_only_a_spoiled_model_meets_is_an_error(files, tmp_path):
    command = ("compile", *files, "--target", "cortex-m4")
    narrow = json_of(*command, "--bits", "8", "-o", tmp_path / "narrow")["flash_size"]
    done = run_skerry(*command, "--flash", narrow, "-o", tmp_path / "out", status=1)
    assert "'b'" in done.stderr
    assert "--bits 8" in done.stderr
    assert not (tmp_path / "out").exists()


def test_an_accelerator_that_is_left_with_nothing_is_an_error(tmp_path):
    model = parse(
        "(float[N,8,4,4] x) => (float[N,1,4,4] y) { y = Conv(x, w, b) }",
        w=normal(1, 8, 1, 1),
        b=np.float32([1e4]),
    )
    with pytest.raises(skerry.Error, match=r"nothing is left(.|\n)*'y'"):
        skerry.compile(model, "nvdla-small", tmp_path / "out", SAMPLES)


@pytest.mark.parametrize(("options", "is_sound"), [({}, True), ({"tensor_bits": 8}, False)])
def test_the_providers(tmp_path, options, is_sound, recwarn):
    options = options | {"artifacts_folder": tmp_path / "out", "calibration_frames": 40}

    def opened(provider):
        model = with_outlier().SerializeToString()
        return skerry.InferenceSession(model, providers=[provider], provider_options=[options])

    compiling = opened("SkerryCompilationProvider")
    for x in SAMPLES:
        compiling.run(None, {"x": x[None]})
    executing = opened("SkerryExecutionProvider")
    assert (closeness(lambda feeds: executing.run(None, feeds)) > 18) == is_sound
    assert any("Poor: " in str(warning.message) for warning in recwarn) != is_sound


def test_a_project(tmp_path, monkeypatch):
    monkeypatch.setenv("SKERRY_HOME", str(tmp_path))
    project = skerry.Project("outlier")
    project.add_model(with_outlier(), SAMPLES)
    project.compile(target="cortex-m4")
    assert project.save(tmp_path / "out").report["verdict"] == "good"
    assert closeness(lambda feeds: emulate(tmp_path / "out", feeds)) > 18


@pytest.mark.parametrize("kind", [QuantType.QInt8, QuantType.QUInt8])
def test_quantize_static_keeps_its_types(tmp_path, kind):
    class Reader:
        feeds = ({"x": x[None]} for x in SAMPLES)

        def get_next(self):
            return next(self.feeds, None)

    quantize_static(with_outlier(), tmp_path / "q.onnx", Reader(), activation_type=kind)
    assert closeness_of_file(tmp_path / "q.onnx") > 22
    types = {tensor.data_type for tensor in onnx.load(tmp_path / "q.onnx").graph.initializer}
    assert onnx.TensorProto.INT8 in types
    assert not types & {onnx.TensorProto.INT16, onnx.TensorProto.UINT16}


def test_logits_that_share_an_offset_are_judged_by_their_classes(tmp_path):
    """As a language model's. In 8 bits they keep over 40 dB, and lose their best class."""
    model = parse(
        "(float[N,16] x) => (float[N,200] y) { y = Gemm(x, w, b) }",
        w=normal(16, 200) / 2,
        b=np.full(200, -400, np.float32),
    )
    x = normal(200, 16, seed=1)
    agreement = {}
    for bits in (8, "auto"):
        q = Quantized(tmp_path, model, normal(100, 16), bits=bits)
        (expected,), (actual,) = q.both(x=x)
        agreement[q.report["verdict"]] = np.mean(expected.argmax(1) == actual.argmax(1))
        assert snr_db(actual, expected) > 40
    assert agreement["poor"] < 0.8 < 0.93 < agreement["good"]


def linear(w):
    return parse(f"(float[N,8] x) => (float[N,{w.shape[1]}] y) {{ y = Gemm(x, w) }}", w=w)


def test_one_odd_sample_does_not_hide_the_errors_of_the_others(tmp_path):
    x = normal(100, 8)
    x[37, 3] = -9999
    assert Quantized(tmp_path, linear(normal(8, 1)), x).snr_db(x=normal(50, 8)) > 20


@pytest.mark.parametrize("target", ["tda4vm", "cortex-m4"])
def test_a_long_tail_does_not_hide_them_either(tmp_path, target):
    model = parse(
        "(float[N,8,4,4] x) => (float[N,1,4,4] y) { t = Conv(x, w)  y = Exp(t) }",
        w=normal(1, 8, 1, 1) / np.linalg.norm(normal(1, 8, 1, 1)) * 2,
    )
    skerry.compile(model, target, tmp_path / "out", SAMPLES)
    actual = np.concatenate([emulate(tmp_path / "out", {"x": x[None]})[0] for x in OTHERS])
    (expected,) = session(model).run(None, {"x": OTHERS})
    assert np.median(abs(actual / expected - 1)) < 0.2


@pytest.mark.parametrize("count", [1, 2, 10])
@pytest.mark.parametrize("copies", [1, 20])
def test_ranges_from_few_values_leave_room(tmp_path, count, copies):
    q = Quantized(tmp_path, linear(normal(8, 1)), np.tile(normal(count, 8), (copies, 1)))
    assert q.snr_db(x=normal(200, 8)) > 15
    assert ("too few to speak" in q.report["verdict_text"]) == (count < 8)


def test_one_sample_does_not_set_the_channels_apart(tmp_path):
    assert Quantized(tmp_path, dense_pair(), normal(1, 8)).snr_db(x=normal(200, 8)) > 20


def test_a_setting_goes_to_every_sample(tmp_path):
    model = parse(
        "(float[N,8] x, float[1] gain) => (float[N,4] y) { t = Gemm(x, w)  y = Mul(t, gain) }",
        w=normal(8, 4),
    )
    q = Quantized(tmp_path, model, {"x": normal(60, 8), "gain": np.float32([2])})
    assert (q.report["samples"], q.report["held_out_samples"]) == (60, 12)


@pytest.mark.parametrize("bits", [8, "auto"])
def test_errors_that_build_up_along_a_stream_count(tmp_path, bits):
    """A slow running mean, whose steps are under half of one of its state's."""
    model = parse(
        """(float[1,4] x, float[1,4] h) => (float[1,4] next) {
            a = MatMul(x, fresh)  b = MatMul(h, kept)  next = Add(a, b) }""",
        fresh=EYE / 1000,
        kept=EYE * np.float32(0.999),
    )
    frames = normal(1000, 4) / 10 + 1
    q = Quantized(tmp_path, model, {"x": frames}, state={"h": "next"}, bits=bits)
    ends = []
    for running in map(session, (q.model, model)):
        state = np.zeros((1, 4), np.float32)
        for frame in frames:
            (state,) = running.run(None, {"x": frame[None], "h": state})
        ends.append(state)
    assert (q.report["verdict"] == "good") == (snr_db(*ends) > 25) == (bits == "auto")


@pytest.mark.parametrize("channels", [3, 64])
def test_a_small_channel_survives_beside_large_ones(tmp_path, channels):
    w = normal(8, channels) * 1000
    w[:, 2] /= 1000
    model = linear(w)
    (expected,), (actual,) = Quantized(tmp_path, model, normal(100, 8)).both(x=normal(50, 8))
    assert snr_db(actual[:, 2], expected[:, 2]) > 20


def test_rare_confident_scores_decide_for_a_detector(tmp_path):
    """The boxes fill the signal, and the few scores that pass a threshold hardly show in it."""
    model = parse(
        """(float[N,8,16,16] x) => (float[N,5,16,16] y) {
            boxes = Conv(x, a)  logits = Conv(x, b, low)  scores = Sigmoid(logits)
            lifted = Add(boxes, lift)  y = Concat<axis=1>(lifted, scores) }""",
        a=normal(4, 8, 1, 1) / 4,
        b=normal(1, 8, 1, 1) * 30,
        low=np.float32([-170]),
        lift=np.float32(3),
    )
    x = normal(30, 8, 16, 16, seed=1)
    shifts = {}
    for bits in (8, "auto"):
        q = Quantized(tmp_path, model, normal(30, 8, 16, 16), bits=bits)
        (expected,), (actual,) = q.both(x=x)
        confident = expected[:, 4] > 0.2
        shifts[q.report["verdict"]] = np.std((actual - expected)[:, 4][confident])
        assert snr_db(actual, expected) > 30
    assert shifts["good"] < shifts["poor"] / 1.5


def test_a_model_that_gives_only_a_class_is_judged_by_its_scores(tmp_path):
    model = parse(
        "(float[N,16] x) => (int64[N,1] y) { s = Gemm(x, w, b)  y = ArgMax<axis=1>(s) }",
        w=normal(16, 10),
        b=np.full(10, 2000, np.float32),
    )
    (expected,), (actual,) = Quantized(tmp_path, model, normal(100, 16)).both(x=normal(200, 16))
    assert np.mean(expected == actual) > 0.95


def test_a_deep_model_is_searched_by_its_gradient(tmp_path):
    """Forty layers pass their input on. The 17th adds an offset, and the next removes it."""
    lines = " ".join(f"t{i + 1} = Gemm(t{i}, w, b{i})" for i in range(40))
    biases = {f"b{i}": np.full(4, {16: 500, 17: -500}.get(i, 0), np.float32) for i in range(40)}
    model = parse(f"(float[N,4] t0) => (float[N,4] t40) {{ {lines} }}", w=EYE, **biases)
    x = np.random.default_rng(0).uniform(-1, 1, (100, 4)).astype(np.float32)
    poor = Quantized(tmp_path, model, x, bits=8, accuracy_level=0)
    assert poor.report["layers"][0]["name"] == "t17"
    assert poor.report["layers"][0]["error_share"] > 0.9
    q = Quantized(tmp_path, model, x, accuracy_level=0)
    assert q.snr_db(t0=x) > 30
    assert q.report["mac_share_8bit"] > 0.7


def test_ten_times_the_layers_take_no_more_runs(tmp_path):
    """So the time grows in proportion to the depth, and not with its square."""

    def runs(depth):
        lines = " ".join(f"t{i + 1} = Gemm(t{i}, w)" for i in range(depth))
        model = parse(f"(float[N,4] t0) => (float[N,4] t{depth}) {{ {lines} }}", w=EYE)
        totals = {}

        def note(task, done, total):
            totals[task] = total

        Quantized(tmp_path, model, normal(16, 4), accuracy_level=0, bits=8, progress=note)
        return totals["Finding each layer's share"]

    assert runs(500) == runs(50)


GUARDED = {
    "Reciprocal": "e = Exp(m)  g = Add(e, one)  y = Reciprocal(g)",
    "Div": "e = Exp(m)  g = Add(one, e)  y = Div(one, g)",
    "Log": "e = Exp(m)  g = Add(e, one)  y = Log(g)",
    "Sqrt": "e = Exp(m)  g = Add(e, one)  s = Sqrt(g)  y = Reciprocal(s)",
    "Max": "e = Exp(m)  g = Max(e, one)  y = Reciprocal(g)",
    "bias": "e = Exp(m)  p = MatMul(e, w)  g = Add(p, one)  y = Log(g)",
}


@pytest.mark.parametrize("bits", ["auto", 8, 16])
@pytest.mark.parametrize("name", GUARDED)
def test_a_constant_that_guards_an_operator_survives(tmp_path, name, bits):
    text = f"(float[1,4] x) => (float[1,4] y) {{ m = MatMul(x, w)  {GUARDED[name]} }}"
    x = np.float32([[-8, -4, 0, 16 if bits == 16 else 8]])
    q = Quantized(tmp_path, parse(text, w=EYE, one=ONE), x, bits=bits)
    (expected,), (actual,) = q.both(x=x)
    np.testing.assert_allclose(actual, expected, atol=0.05 if "Log" in GUARDED[name] else 0.02)


def test_a_guarded_value_survives_beside_a_larger_one(tmp_path):
    model = parse(
        """(float[1,4] x) => (float[1,8] y) { m = MatMul(x, w)  e = Exp(m)  g = Add(e, one)
            r = Reciprocal(g)  y = Concat<axis=1>(m, r) }""",
        w=EYE,
        one=ONE,
    )
    x = np.float32([[5, 6, 7, 16]])
    (expected,), (actual,) = Quantized(tmp_path, model, x).both(x=x)
    np.testing.assert_allclose(actual, expected, rtol=0.1)


def test_a_new_nan_counts_as_total_loss(tmp_path):
    """Rounding takes the last value just past 1, where Acos has none."""
    model = parse(
        """(float[1,4] x) => (float[1,8] y) {
            m = MatMul(x, w)  a = Acos(m)  y = Concat<axis=1>(x, a) }""",
        w=EYE,
    )
    x = np.float32([[-0.31, 0.2, 0.5, 1]])
    poor = Quantized(tmp_path, model, x, bits=8, deny="Concat")
    assert np.isnan(poor.both(x=x)[1]).any()
    assert poor.report["outputs"][0]["snr_db"] <= 0
    assert poor.report["verdict"] == "poor"
    assert Quantized(tmp_path, model, x, deny="Concat").snr_db(x=x) > 30


@pytest.mark.parametrize("target", [None, "cortex-m4"])
def test_a_softmax_over_nearly_equal_classes_stays_wide(tmp_path, target):
    w, x = normal(8, 5000) / 30, normal(20, 8)
    model = parse("(float[N,8] x) => (float[N,5000] y) { s = Gemm(x, w) y = Softmax(s) }", w=w)
    if target:
        skerry.compile(model, target, tmp_path / "out", x)
        (actual,) = emulate(tmp_path / "out", {"x": x[:1]})
    else:
        (actual,) = Quantized(tmp_path, model, x).both(x=x[:1])[1]
    assert snr_db(actual, softmax(x[:1] @ w)) > 35


def test_names_of_nodes_that_no_longer_compute_are_passed_over(tmp_path):
    nodes = [
        make_node("Conv", ["x", "w"], ["c"], name="conv"),
        make_node("Shape", ["c"], ["size"], name="shape"),
        make_node("Reshape", ["c", "size"], ["same"], name="reshape"),
        make_node("Sigmoid", ["same"], ["y"], name="sigmoid"),
    ]
    model = make_model(nodes, {"x": SAMPLES[:1]}, {"w": normal(4, 8, 1, 1)})
    others = [node.name for node in nodes[1:]]
    for lists in ({"nodes_to_exclude": others}, {"nodes_to_quantize": ["conv", "shape"]}):
        quantize_static(model, tmp_path / "q.onnx", [{"x": x[None]} for x in SAMPLES], **lists)
        graph = onnx.load(tmp_path / "q.onnx").graph
        producers = {node.output[0]: node.op_type for node in graph.node}
        (conv,) = (node for node in graph.node if node.op_type == "Conv")
        assert producers[conv.input[1]] == "DequantizeLinear"
        assert producers["y"] == "Sigmoid"
    with pytest.raises(skerry.Error, match="no node 'shap'"):
        quantize_static(model, tmp_path / "q.onnx", [{"x": SAMPLES[:1]}], nodes_to_exclude=["shap"])
