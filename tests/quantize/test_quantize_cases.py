"""Models and samples on which quantizers go wrong."""

import numpy as np
import onnx
import pytest

import skerry
from bench import shared
from quantize_models import Quantized, dense_pair, normal, parse
from support import shared_data


@pytest.mark.parametrize("level", [0, 1])
def test_scores_survive_beside_boxes(tmp_path, level):
    model = parse(
        """(float[N,8] x) => (float[N,7,1] y) {
            boxes = Gemm(x, a)  logits = Gemm(x, b)  scores = Sigmoid(logits)
            both = Concat<axis=1>(boxes, scores)  y = Unsqueeze(both, last) }""",
        a=normal(8, 4) * 60,
        b=normal(8, 3, seed=1) / 3,
        last=np.array([2]),
    )
    q = Quantized(tmp_path, model, normal(64, 8), accuracy_level=level)
    (expected,), (actual,) = q.both(x=normal(64, 8))
    assert expected[:, :4].max() > 400
    np.testing.assert_allclose(actual[:, 4:], expected[:, 4:], atol=0.03)
    assert q.bits("Concat") == [32]
    assert q.bits("Gemm") == [8, 8]
    assert any("joins parts" in note for note in q.report["notes"])


@pytest.mark.parametrize(
    "options", [{}, {"accuracy_level": 0}, {"bits": 16}, {"per_channel": False}]
)
def test_a_large_bias_beside_tiny_weights_does_not_overflow(tmp_path, options):
    model = parse(
        "(float[N,1,4,4] x) => (float[N,2,2,2] y) { y = Conv(x, w, b) }",
        w=normal(2, 1, 3, 3) * 1e-7,
        b=np.float32([5, -4.5]),
    )
    x = np.linspace(0, 127.5, 64, dtype=np.float32).reshape(4, 1, 4, 4)
    (actual,) = Quantized(tmp_path, model, x, **options).both(x=x)[1]
    np.testing.assert_allclose(actual[:, 0], 5, atol=0.04)
    np.testing.assert_allclose(actual[:, 1], -4.5, atol=0.04)


def test_relu_holds_on_a_symmetric_grid(tmp_path):
    model = parse("(float[N,8] x) => (float[N,6] y) { t = Gemm(x, w) y = Relu(t) }", w=normal(8, 6))
    q = Quantized(tmp_path, model, normal(32, 8), signed=True, symmetric=True)
    (actual,) = q.both(x=normal(32, 8))[1]
    assert actual.min() == 0
    assert q.snr_db(x=normal(32, 8)) > 35


def test_zeros_give_usable_scales(tmp_path):
    w = normal(8, 6)
    w[:, 2] = 0
    model = parse("(float[N,8] x) => (float[N,6] y) { y = Gemm(x, w) }", w=w)
    with pytest.warns(Warning, match="'x' is all zeros"):
        q = Quantized(tmp_path, model, np.zeros((4, 8), np.float32), bits=8)
    scales = np.concatenate([scale.ravel() for scale, _ in q.grids("DequantizeLinear")])
    assert len(scales) == 8
    assert np.all(np.isfinite(scales) & (scales > 0))

    # By default no range is made up, so real inputs still pass.
    with pytest.warns(Warning, match="'x' is all zeros"):
        q = Quantized(tmp_path, model, np.zeros((4, 8), np.float32))
    assert len(q.weights()) == 1
    assert q.snr_db(x=normal(4, 8)) > 35


def test_nan_names_the_sample_and_the_input(tmp_path):
    x = normal(8, 8)
    x[5, 1] = np.nan
    with pytest.raises(skerry.Error, match=r"sample.*5.*NaN in the input 'x'"):
        Quantized(tmp_path, dense_pair(), x)


def test_a_mask_that_the_samples_never_use_still_works(tmp_path):
    model = parse(
        """(float[N,8] x, int64[N,6] keep) => (float[N,6] y) {
            scores = Gemm(x, w)  flags = Cast<to=1>(keep)  dropped = Sub(one, flags)
            mask = Mul(dropped, huge)  masked = Add(scores, mask)  y = Softmax(masked) }""",
        w=normal(8, 6) / 3,
        one=np.float32(1),
        huge=np.float32(-1e4),
    )
    keep = np.ones((32, 6), np.int64)
    q = Quantized(tmp_path, model, {"x": normal(32, 8), "keep": keep})
    keep[:, 3:] = 0
    (expected,), (actual,) = q.both(x=normal(32, 8), keep=keep)
    assert actual[:, 3:].max() == 0
    np.testing.assert_allclose(actual, expected, atol=0.03)
    assert q.bits("Gemm") == [8]


def test_sizes_computed_in_float_stay_exact(tmp_path):
    model = parse(
        """(float[1,2,H] x) => (float[1,2,W] y) {
            t = Conv(x, w)  s = Shape(t)  f = Cast<to=1>(s)  g = Mul(f, factors)
            sizes = Cast<to=7>(g)  y = Resize(t, , , sizes) }""",
        w=normal(2, 2, 1),
        factors=np.float32([1, 1, 2]),
    )
    q = Quantized(tmp_path, model, [{"x": normal(1, 2, 9)}, {"x": normal(1, 2, 30)}])
    assert q.both(x=normal(1, 2, 701))[1][0].shape == (1, 2, 1402)


def test_infinite_values_stay_in_float(tmp_path):
    model = parse(
        """(float[N,8] x) => (float[N,6] y) {
            t = Gemm(x, w)  u = Relu(t)  v = Log(u)  s = Add(v, v)  y = Exp(s) }""",
        w=normal(8, 6),
    )
    q = Quantized(tmp_path, model, normal(32, 8))
    assert q.bits("Add") == [32]
    assert q.snr_db(x=normal(32, 8)) > 30


def test_recurrent_state_is_not_rounded(tmp_path):
    model = onnx.load(shared_data("models/dtln_1.onnx"))
    feeds = [
        {"input_2": abs(normal(1, 1, 257, seed=i)), "input_3": normal(1, 2, 128, 2, seed=i) / 4}
        for i in range(8)
    ]
    q = Quantized(tmp_path, model, feeds)
    expected, actual = q.both(**feeds[0])
    np.testing.assert_allclose(actual[1], expected[1], atol=1e-4)
    np.testing.assert_allclose(actual[0], expected[0], atol=0.05)
    assert q.bits("MatMul+Add") == [8]
    assert any("LSTM" in note for note in q.report["notes"])


def test_control_flow_reads_quantized_values(tmp_path):
    model = parse(
        """(float[1,8] x) => (float[1,8] y) {
            t = Gemm(x, w)  total = ReduceSum<keepdims=0>(x)  c = Greater(total, first)
            u = If(c) <then_branch = a () => (float[1,8] p) { p = Abs(t) },
                       else_branch = b () => (float[1,8] n) { n = Neg(t) }>
            y = Gemm(u, w) }""",
        w=normal(8, 8),
        first=np.float32(0),
    )
    x = normal(16, 8)
    q = Quantized(tmp_path, model, x)
    assert q.bits("Gemm") == [8, 8]
    assert min(q.snr_db(x=row[None]) for row in x) > 25


def test_a_quantized_model_is_refused(tmp_path):
    q = Quantized(tmp_path, dense_pair(), normal(8, 8))
    with pytest.raises(skerry.Error, match=r"already quantized.*float model"):
        skerry.quantize(q.path, normal(8, 8), tmp_path / "again.onnx")


@pytest.mark.parametrize(
    "name", ["mnist8_cntk", "micro_kws_fp32", "ppocr_cls_v2", "magika_v3_3", "silero_vad"]
)
@pytest.mark.filterwarnings("ignore:.*no layer of the model could be quantized")
def test_real_models_keep_their_signal_in_16_bits(tmp_path, name):
    model = onnx.load(shared_data(f"models/{name}.onnx"))
    feeds = shared.feeds(name)
    for value in model.graph.input:
        if value.name in feeds:
            dtype = onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
            feeds[value.name] = feeds[value.name].astype(dtype)
    assert Quantized(tmp_path, model, [feeds], bits=16).snr_db(**feeds) > 40


def test_stages_that_use_some_samples_see_classes_that_take_turns(tmp_path):
    """Layers are compared on 256 samples. Every second one here is silent, and so has no error."""
    samples = normal(512, 8)
    samples[::2] = 0
    first = Quantized(tmp_path, dense_pair(), samples, accuracy_level=0).layers[0]
    step = np.ptp(samples) / 255
    assert first["op"] == "input"
    assert first["snr_db"] == pytest.approx(10 * np.log10(12 / step**2), abs=1)
