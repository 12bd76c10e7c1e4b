"""Where the quantizer rounds, what each step of level 1 gains, and a target's constraints."""

import numpy as np
import onnx
import pytest

import skerry
from quantize_models import Quantized, dense_pair, normal, parse, session
from support import snr_db

IMAGES = normal(24, 3, 8, 8)


def residual_network():
    return parse(
        """(float[N,3,8,8] x) => (float[N,5] y) {
            c1 = Conv<pads=[1,1,1,1]>(x, w1, b1)  r1 = Relu(c1)
            c2 = Conv<pads=[1,1,1,1], group=8>(r1, w2)  sum = Add(c2, r1)  r2 = Relu(sum)
            pooled = MaxPool<kernel_shape=[2,2], strides=[2,2]>(r2)
            mean = GlobalAveragePool(pooled)  flat = Flatten(mean)
            y = Gemm<transB=1>(flat, w3, b3) }""",
        w1=normal(8, 3, 3, 3) / 5,
        b1=normal(8),
        w2=normal(8, 1, 3, 3) / 3,
        w3=normal(5, 8),
        b3=normal(5),
    )


def gain_db(folder, model, samples, held_out, **options):
    """Of level 1 over level 0."""
    plain, tuned = (
        Quantized(folder, model, samples, bits=8, accuracy_level=level, **options).snr_db(
            x=held_out
        )
        for level in (0, 1)
    )
    return tuned - plain


@pytest.mark.parametrize("level", [0, 1])
def test_onnx_runtime_fuses_every_layer_and_agrees(tmp_path, level):
    q = Quantized(tmp_path, residual_network(), IMAGES, accuracy_level=level)
    (theirs,) = session(q.model, tmp_path / "fused.onnx").run(None, {"x": IMAGES})
    ops = [node.op_type for node in onnx.load(tmp_path / "fused.onnx").graph.node]
    assert not {"Conv", "Gemm", "Add", "Relu", "GlobalAveragePool"} & set(ops)
    assert ops.count("QuantizeLinear") == ops.count("DequantizeLinear") == 1
    assert snr_db(skerry.InferenceSession(q.path).run(None, {"x": IMAGES})[0], theirs) > 45
    assert q.report["outputs"][0]["snr_db"] == pytest.approx(q.snr_db(x=IMAGES), abs=1)
    assert q.snr_db(x=IMAGES) > 35


OPERATORS = {
    "y = ConvTranspose<group=2, strides=[2,2]>(x, w, b)": {"w": (4, 3, 2, 2), "b": (6,)},
    "y = Conv<group=2, dilations=[2,1], strides=[1,2], pads=[1,0,1,2]>(x, w)": {"w": (6, 2, 2, 3)},
    "t = MatMul(x, w) u = Add(b, t) y = Relu(u)": {"w": (6, 5), "b": (5,)},
    "t = MatMul(x, w) y = Add(t, b)": {"w": (4, 6, 5), "b": (6, 1)},
    "t = Transpose<perm=[0,1,3,2]>(x) u = MatMul(x, t) y = Tanh(u)": {},
    "t = Conv(x, w) u = Conv(t, w) y = Concat<axis=1>(t, u, x)": {"w": (4, 4, 1, 1)},
    "t = Conv(x, w) a, b = Split<axis=1>(t) y = Sub(a, b)": {"w": (4, 4, 1, 1)},
    "t = LayerNormalization(x, s, b) y = LeakyRelu(t)": {"s": (6,), "b": (6,)},
    "t = Conv(x, w) u = Relu(t) y = Add(t, u)": {"w": (4, 4, 1, 1)},
}


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("nodes", OPERATORS)
def test_operators(tmp_path, nodes, bits):
    weights = {name: normal(*shape) for name, shape in OPERATORS[nodes].items()}
    model = parse(f"(float[N,4,6,6] x) => (float[N,C,H,W] y) {{ {nodes} }}", **weights)
    x = normal(16, 4, 6, 6) / 2
    q = Quantized(tmp_path, model, x, bits=bits)
    assert {layer["bits"] for layer in q.layers} == {bits}
    assert q.snr_db(x=x) > (28 if bits == 8 else 68)


def test_gemm_with_factors(tmp_path):
    model = parse(
        "(float[N,8] x) => (float[N,6] y) { y = Gemm<alpha=0.5, beta=3.0>(x, w, b) }",
        w=normal(8, 6),
        b=normal(1, 6),
    )
    assert Quantized(tmp_path, model, normal(32, 8)).snr_db(x=normal(32, 8)) > 35


def test_a_table_is_stored_in_8_bits(tmp_path):
    model = parse(
        "(int64[N,5] x) => (float[N,5,4] y) { t = Gather(table, x) y = MatMul(t, w) }",
        table=normal(50, 8),
        w=normal(8, 4),
    )
    x = np.arange(50).reshape(10, 5)
    q = Quantized(tmp_path, model, x)
    assert [c.dtype for c in q.constants.values() if c.shape == (50, 8)] == [np.uint8]
    assert q.snr_db(x=x) > 35


@pytest.mark.parametrize("per_channel", [True, False])
@pytest.mark.parametrize("function", ["u = Relu(t)", "u = LeakyRelu(t)"])
def test_uneven_channels_are_equalized(tmp_path, function, per_channel):
    sizes = np.geomspace(1, 40, 8, dtype=np.float32)[:, None, None, None]
    model = parse(
        f"""(float[N,3,8,8] x) => (float[N,8,8,8] y) {{
            t = Conv(x, a)  {function}  y = Conv<group=8>(u, b) }}""",
        a=normal(8, 3, 1, 1) * sizes,
        b=1 / sizes,
    )
    assert gain_db(tmp_path, model, IMAGES, normal(9, 3, 8, 8), per_channel=per_channel) > 5


@pytest.mark.parametrize("function", ["s = Sigmoid(t) u = Mul(t, s)", "u = HardSwish(t)"])
def test_very_uneven_channels_are_equalized_across_a_gate(tmp_path, function):
    sizes = np.float32([1, 1, 1, 1, 1, 1, 1, 200])[:, None, None, None]
    model = parse(
        f"""(float[N,3,8,8] x) => (float[N,8,8,8] y) {{
            t = Conv(x, a)  {function}  y = Conv<group=8>(u, b) }}""",
        a=normal(8, 3, 1, 1) * sizes,
        b=1 / sizes,
    )
    assert gain_db(tmp_path, model, IMAGES, normal(9, 3, 8, 8)) > 10


def test_a_range_covers_only_where_the_reader_changes(tmp_path):
    model = parse(
        "(float[N,8] x) => (float[N,6] y) { t = Gemm(x, w) y = Tanh(t) }", w=normal(8, 6) * 4
    )
    layer = Quantized(tmp_path, model, normal(200, 8)).layers[1]
    assert layer["seen_max"] > 30
    assert 2 < layer["max"] < 6
    assert layer["clipped"] > 0.3


def test_rounding_errors_cancel_on_correlated_inputs(tmp_path):
    model = parse("(float[N,64] x) => (float[N,16] y) { y = MatMul(x, w) }", w=normal(64, 16))
    samples, held_out = (normal(count, 4) @ normal(4, 64) for count in (256, 50))
    assert gain_db(tmp_path, model, samples, held_out, weight_bits=4) > 8


def test_bias_correction_removes_the_mean_error(tmp_path):
    model = parse(
        "(float[N,4,8,8] x) => (float[N,6,8,8] y) { y = ConvTranspose(x, w) }", w=normal(4, 6, 1, 1)
    )
    x = normal(48, 4, 8, 8) + 8
    errors = []
    for iterations in (0, 1, 3):
        q = Quantized(tmp_path, model, x, bits=8, weight_bits=4, iterations=iterations)
        (expected,), (actual,) = q.both(x=x)
        errors.append(abs((actual - expected).mean((0, 2, 3))).max())
    assert errors[0] > 5 * errors[1] > 5 * errors[2]


def test_any_number_of_threads_gives_the_same_file(tmp_path):
    one, three = (Quantized(tmp_path, residual_network(), IMAGES, threads=n) for n in (1, 3))
    assert one.model == three.model
    assert one.layers == three.layers


@pytest.fixture
def one_bad_layer():
    """An outlier that nothing reads takes the range of `b`, and Softsign bars equalization."""
    second, third = normal(8, 8, seed=1) / 3, normal(8, 8, seed=2) / 3
    second[:, 0] *= 100
    third[0] = 0
    return parse(
        """(float[N,8] x) => (float[N,8] y) {
            a = Gemm(x, first)  b = Gemm(a, second)  s = Softsign(b)  y = Gemm(s, third) }""",
        first=normal(8, 8) / 3,
        second=second,
        third=third,
    )


def test_the_report_finds_the_layer_at_fault(tmp_path, one_bad_layer):
    q = Quantized(tmp_path, one_bad_layer, normal(64, 8), bits=8)
    shares = {layer["name"]: layer["error_share"] for layer in q.layers}
    assert shares["b"] > 0.95
    assert sum(shares.values()) == pytest.approx(1)


@pytest.mark.parametrize("options", [{"bits": "mixed", "min_snr": 25}, {"widen": "b"}])
def test_widening_that_layer_mends_the_model(tmp_path, one_bad_layer, options):
    x = normal(64, 8)
    assert Quantized(tmp_path, one_bad_layer, x, bits=8).snr_db(x=x) < 15
    q = Quantized(tmp_path, one_bad_layer, x, **options)
    assert q.bits("Gemm") == [8, 16, 8]
    assert q.snr_db(x=x) > 25


def test_mixed_precision_meets_a_loss_of_accuracy(tmp_path, one_bad_layer):
    x = normal(200, 8)
    truth = session(one_bad_layer).run(None, {"x": x})[0].argmax(1)
    q = Quantized(tmp_path, one_bad_layer, x, bits="mixed", max_accuracy_loss=0.05, truth=truth)
    assert q.bits("Gemm") == [8, 16, 8]
    assert np.mean(q.both(x=x)[1][0].argmax(1) == truth) >= 0.95


def test_a_goal_out_of_reach_is_an_error(tmp_path):
    with pytest.raises(skerry.Error, match=r"reaches \d+\.\d dB, short of 150"):
        Quantized(tmp_path, dense_pair(), normal(16, 8), bits="mixed", min_snr=150)


def test_names(tmp_path):
    q = Quantized(tmp_path, residual_network(), IMAGES, deny="Gemm", deny_nodes="?2")
    layers = q.nodes("Conv") + q.nodes("Gemm")
    assert [q.input_type(node, 1) for node in layers] == [np.int8, None, None]
    with pytest.raises(skerry.Error, match="no node 'poolde'; the nearest is 'pooled'"):
        Quantized(tmp_path, residual_network(), IMAGES, deny_nodes="poolde")


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("signed", [False, True])
def test_signed_and_symmetric(tmp_path, signed, symmetric, bits):
    q = Quantized(
        tmp_path, residual_network(), IMAGES, bits=bits, signed=signed, symmetric=symmetric
    )
    zeros = [zero for _, zero in q.grids()]
    assert {zero.dtype.name for zero in zeros} == {f"{'' if signed else 'u'}int{bits}"}
    assert ({int(zero) for zero in zeros} == {0 if signed else 2 ** (bits - 1)}) == symmetric
    assert q.snr_db(x=IMAGES) > (30 if bits == 8 else 70)


@pytest.mark.parametrize("level", [0, 1])
def test_powers_of_two_and_one_scale_a_tensor(tmp_path, level):
    options = {"power_of_two": True, "per_channel": False, "accuracy_level": level}
    q = Quantized(tmp_path, residual_network(), IMAGES, **options)
    assert {(s.shape, np.frexp(s)[0].item()) for s, _ in q.grids("DequantizeLinear")} == {((), 0.5)}
    assert q.snr_db(x=IMAGES) > 25


@pytest.mark.parametrize(
    ("options", "largest"),
    [({}, 127), ({"weight_bits": 7}, 63), ({"bits": 16, "wide_weight_bits": 8}, 127)],
)
def test_weight_bits(tmp_path, options, largest):
    weights = Quantized(tmp_path, residual_network(), IMAGES, **options).weights()
    assert [(w.dtype, abs(w.astype(int)).max()) for w, _ in weights] == [(np.int8, largest)] * 3


def test_operators_run_only_in_the_widths_that_the_target_has(tmp_path):
    operators = {"Conv": [8], "Relu": [8, 16], "Add": [16], "MaxPool": [8]}
    q = Quantized(tmp_path, residual_network(), IMAGES, operators=operators)
    types = {op: {q.input_type(n, 0) for n in q.nodes(op)} for op in ("Conv", "Add", "MaxPool")}
    narrow, wide = np.dtype(np.uint8), np.dtype(np.uint16)
    assert types == {"Conv": {narrow}, "Add": {wide}, "MaxPool": {narrow}}
    assert q.input_type(q.nodes("Gemm")[0], 1) is None
    assert q.bits("Add+Relu") == [16]
    assert q.snr_db(x=IMAGES) > 35
