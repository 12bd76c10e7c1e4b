"""The com.microsoft operators, alone and in files that ONNX Runtime's own tools write."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper

from one_node import OneNode, assert_same, codes, ints, onnx_runtime, run, sample, scales
from skerry.quantization import quant_pre_process
from support import make_model, shared_data, snr_db

u8, i8, i32, f32 = np.uint8, np.int8, np.int32, np.float32


def node(op, *inputs, **attributes):
    return OneNode(op, *inputs, domain="com.microsoft", **attributes)


def quantized(*shape, dtype=u8):
    return codes(*shape, dtype=dtype), f32(0.01 * sum(shape) / 3), dtype(sum(shape))


X = sample(2, 5, 8)
PROJECTION = sample(8, 24) / 3, sample(24)
MASK = i32([[1, 1, 0, 1, 0], [0, 1, 1, 1, 1]])
PAST = sample(2, 2, 2, 3, 4)
OUT = f32(0.037), u8(101)
IDS = codes(2, 5).astype(i32)
EMBEDDINGS = sample(256, 8), sample(9, 8), sample(2, 8), sample(8), sample(8) + 1
HEADS = {"num_heads": 2}
CLIP = {"activation": "Clip", "activation_params": [-1.0, 2.0]}
FOUR_BITS = {"K": 40, "N": 3, "bits": 4, "block_size": 16}


def grouped(new, past, lengths, total, tables=(), packed=False, **attributes):
    """Attention of four heads to a cache of two, with room for `past` positions."""
    batch = len(lengths)
    x, cache = sample(batch, new, 128), sample(2, batch, 2, past or 0, 16)
    operands = [x, None, None] if packed else np.split(x, [64, 96], 2)
    inputs = [*operands, *([None, None] if past is None else cache), i32(lengths) - 1, i32(total)]
    return node("GroupQueryAttention", *inputs, *tables, num_heads=4, kv_num_heads=2, **attributes)


ROTATIONS = tuple(sample(2, 9, 8))

FLOAT_RESULTS = [
    node(
        "FusedConv", sample(1, 2, 4, 4), sample(3, 2, 3, 3), sample(3), sample(1, 3, 2, 2), **CLIP
    ),
    node(
        "FusedGemm", X[0], X[1], transB=1, activation="LeakyRelu", activation_alpha=0.3, alpha=2.0
    ),
    node("FusedMatMul", X, sample(5, 3, 2), transA=1, transBatchA=1, transB=1, alpha=0.5),
    node("Gelu", X),
    node("BiasGelu", X, sample(8)),
    node("FastGelu", X, sample(8)),
    node("QuickGelu", X),
    node("SkipLayerNormalization", X, X[:1] * 2, sample(8), sample(8) + 1, sample(8) - 1),
    node("SkipSimplifiedLayerNormalization", X, X[::-1], sample(8), epsilon=0.1),
    OneNode("SimplifiedLayerNormalization", X, sample(8), opset=14),
    node("EmbedLayerNormalization", IDS, IDS % 2, *EMBEDDINGS, MASK, outputs=3),
    node(
        "EmbedLayerNormalization",
        IDS,
        None,
        *EMBEDDINGS[:2],
        None,
        *EMBEDDINGS[3:],
        None,
        IDS % 9,
        outputs=2,
    ),
    node("Attention", X, *PROJECTION, MASK, None, sample(1, 2, 5, 5), **HEADS),
    node("Attention", X, *PROJECTION, i32([3, 5]), qkv_hidden_sizes=[6, 6, 12], **HEADS),
    node("Attention", X, *PROJECTION, i32([4, 5, 1, 2]), scale=0.2, **HEADS),
    node("Attention", X, *PROJECTION, i32(sample(2, 5, 5) > -1), **HEADS),
    node("Attention", X, *PROJECTION, None, PAST, unidirectional=1, outputs=2, **HEADS),
    node(
        "QAttention",
        codes(2, 5, 8),
        codes(8, 24),
        sample(24),
        f32(0.002),
        scales(24) / 4,
        MASK,
        u8(99),
        codes(24),
        **HEADS,
    ),
    node("MultiHeadAttention", X[:, :2], X, sample(2, 5, 6), sample(22), MASK, **HEADS),
    node("MultiHeadAttention", X, *PAST, **HEADS),
    node(
        "MultiHeadAttention",
        X,
        -X,
        X * 2,
        None,
        None,
        None,
        *PAST,
        unidirectional=1,
        outputs=3,
        **HEADS,
    ),
    node(
        "QGemm",
        *quantized(7, 3),
        codes(4, 7),
        scales(4),
        codes(4),
        i32([5, 0, -900, 7]),
        transA=1,
        transB=1,
        alpha=0.5,
    ),
    node(
        "MatMulIntegerToFloat",
        codes(2, 3, 7),
        codes(7, 4),
        f32(0.1),
        scales(4),
        u8(9),
        codes(4),
        sample(4),
    ),
    node("DynamicQuantizeMatMul", X, codes(8, 4), scales(4), codes(4), sample(4)),
    node("MatMulNBits", sample(2, 2, 40), codes(3, 3, 8), scales(3, 3), **FOUR_BITS),
    node(
        "MatMulNBits",
        sample(2, 40),
        codes(3, 3, 8),
        scales(9),
        codes(6),
        None,
        sample(3),
        **FOUR_BITS,
    ),
    node("MatMulNBits", sample(2, 40), codes(3, 3, 8), scales(3, 3), sample(3, 3), **FOUR_BITS),
    node("DequantizeLinear", codes(2, 3, dtype=np.int16), scales(3), codes(3, dtype=np.int16)),
]

QUANTIZED_RESULTS = [
    node("QuantizeLinear", X, *OUT),
    node("QLinearAdd", *quantized(2, 3, 5), *quantized(3, 1), *OUT),
    node("QLinearMul", *quantized(4, 5, dtype=i8), *quantized(5, dtype=i8), f32(0.1)),
    node("QLinearSigmoid", *quantized(9, 9), f32(1 / 256), u8(0)),
    node("QLinearLeakyRelu", *quantized(9, 70), *OUT, alpha=0.2),
    node("QLinearAveragePool", *quantized(1, 2, 5, 6), *OUT, kernel_shape=[3, 2], pads=[1] * 4),
    node("QLinearAveragePool", *quantized(1, 5, 6, 2), *OUT, kernel_shape=[3, 2], channels_last=1),
    node("QLinearGlobalAveragePool", *quantized(2, 3, 4, 5), *OUT, channels_last=1),
    node("QLinearConcat", *OUT, *quantized(2, 3), *quantized(2, 5), axis=-1),
    node("QLinearWhere", X > 0, *quantized(2, 5, 8), *quantized(8), *OUT),
    node("QGemm", *quantized(3, 7), *quantized(7, 4), i32([[5], [0], [-900]]), f32(2), u8(3)),
]


@pytest.mark.parametrize("case", FLOAT_RESULTS, ids=lambda case: case.node.op_type)
def test_float_results(case):
    case.agrees(onnx_runtime, 1e-4)


@pytest.mark.parametrize("case", QUANTIZED_RESULTS, ids=lambda case: case.node.op_type)
def test_quantized_results(case):
    case.agrees(onnx_runtime)


@pytest.mark.parametrize(
    "case", FLOAT_RESULTS + QUANTIZED_RESULTS, ids=lambda case: case.node.op_type
)
def test_what_they_are_saved_as_is_valid_and_computes_the_same(case, tmp_path):
    (name, first), *others = case.inputs.items()
    feeds = {name: first}
    model = make_model(case.node, feeds, dict(others), opset=min(case.opset, 17))
    quant_pre_process(model, tmp_path / "saved.onnx")
    saved = onnx.load(tmp_path / "saved.onnx")
    onnx.checker.check_model(saved, full_check=True)
    for actual, expected in zip(onnx_runtime(saved, feeds), run(model, feeds), strict=True):
        np.testing.assert_allclose(
            actual, expected, rtol=1e-4, atol=1e-4 + (case in QUANTIZED_RESULTS)
        )


@pytest.mark.parametrize(
    "case",
    [
        grouped(5, None, [5, 5], 5, outputs=3),
        grouped(5, 0, [5], 5, ROTATIONS, outputs=3, do_rotary=1, rotary_interleaved=1),
        grouped(1, 6, [7, 7], 7, ROTATIONS, outputs=3, do_rotary=1, packed=True),
        grouped(3, 4, [7], 7, outputs=3, local_window_size=3, softcap=2.0, scale=0.4),
        grouped(1, 6, [7, 4], 7, ROTATIONS, outputs=3, do_rotary=1),
        grouped(2, 8, [5], 5, outputs=3),
    ],
)
def test_group_query_attention(case):
    expected = onnx_runtime(case.model(), case.inputs)
    for model, feeds in case.variants():
        output, *cache, _ = run(model, feeds)
        assert_same(output, expected[0], 1e-4)
        # What a cache holds past a sample's end is not specified.
        for actual, wanted in zip(cache, expected[1:], strict=True):
            assert actual.shape == wanted.shape
            for i, last in enumerate(case.inputs["in5"]):
                assert_same(actual[i, :, : last + 1], wanted[i, :, : last + 1], 1e-4)


# A cap on the scores sends the node through its expansion, as on a GPU.
@pytest.mark.parametrize("softcap", [0.0, 50.0])
@pytest.mark.parametrize("garbage", [np.nan, np.inf, 3e38])
def test_what_a_cache_holds_after_its_end_does_not_count(softcap, garbage):
    case = grouped(1, 8, [4, 6], 6, softcap=softcap, outputs=3)
    expected = onnx_runtime(case.model(), case.inputs)[0]
    for cache in (case.inputs["in3"], case.inputs["in4"]):
        cache[0, :, 3:] = cache[1, :, 5:] = garbage
    assert_same(run(case.model(), case.inputs)[0], expected, 1e-4)


@pytest.mark.parametrize("softcap", [0.0, 50.0])
@pytest.mark.parametrize(
    ("new", "past", "length", "total"),
    [(1, 8, -2, 8), (3, 8, 1, 8), (1, 8, 21, 21), (1, 8, 9, 8), (2, None, 5, 5)],
)
def test_lengths_that_cannot_be_are_an_error(softcap, new, past, length, total):
    grouped(new, past, [length], total, softcap=softcap, outputs=3).fails("positions|out of range")


def test_gather_block_quantized_of_a_table_that_is_fed():
    case = node("GatherBlockQuantized", codes(5, 16), ints(4, 0), scales(5, 2), block_size=16)
    case.agrees(onnx_runtime, 1e-6)


@pytest.mark.parametrize("version", [11, 13])
def test_qlinear_softmax_flattens_as_its_opset_did(version):
    case = node("QLinearSoftmax", *quantized(2, 3, 4), f32(1 / 256), u8(0), axis=1)
    case.node.attribute.append(helper.make_attribute("opset", version))
    case.agrees(onnx_runtime)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize(("direction", "count"), [("forward", 1), ("bidirectional", 2)])
def test_a_dynamically_quantized_lstm(direction, count, per_channel):
    shape = (count, 12) if per_channel else (count,)
    w, r = codes(count, 8, 12, dtype=i8) // 2, codes(count, 3, 12, dtype=i8) // 2
    scale, zero = scales(*shape) / 4, np.full(shape, 0 if per_channel else 3, i8)
    rest = sample(count, 24), i32([2, 1, 2, 2, 1]), sample(count, 5, 3) / 2, None, None
    options = {"hidden_size": 3, "direction": direction, "outputs": 3}
    case = node("DynamicQuantizeLSTM", X, w, r, *rest, scale, zero, scale * 2, zero, **options)

    def real(weights):
        return ((f32(weights) - zero.flat[0]) * scale.reshape(count, 1, -1)).transpose(0, 2, 1)

    plain = OneNode("LSTM", X, real(w), real(r) * 2, *rest, **options)
    # With constant weights, the input and the state are rounded to 8 bits, as in ONNX Runtime.
    exact = onnx_runtime(plain.model(), plain.inputs)
    case.gives(*exact, tolerance=0.02)
    case.agrees(onnx_runtime, 0.02)
    for actual, expected in zip(run(case.model(), case.inputs), exact, strict=True):
        assert_same(actual, expected, 1e-5)


@pytest.mark.parametrize("positions", [ints(3), ints(4, 0, 1, 1, 8, 2, 3, 4, 5, 6).reshape(2, 5)])
@pytest.mark.parametrize(
    ("x", "attributes"),
    [
        (X, {}),
        (sample(2, 3, 5, 4), {"interleaved": 1}),
        (sample(2, 5, 12), {"rotary_embedding_dim": 4, "num_heads": 2}),
    ],
)
def test_rotary_embedding(x, attributes, positions):
    angles = sample(9, 2)
    case = node("RotaryEmbedding", x, positions, np.cos(angles), np.sin(angles), **attributes)
    case.agrees(onnx_runtime, 1e-5)
    case.trains(0, 2, 3, reference=onnx_runtime)


def test_a_layout_for_one_cpu_is_refused_with_the_way_out():
    OneNode("ReorderInput", X, domain="com.microsoft.nchwc").fails("use the original model")


def test_unsupported_forms():
    node("Attention", X, *PROJECTION, do_rotary=1, **HEADS).fails("'do_rotary' is not supported")
    node("Attention", X, *PROJECTION, np.ones((2, 1, 5, 5), i32), **HEADS).fails("1 to 3 axes")
    node("MultiHeadAttention", sample(2, 5, 2, 3, 4), **HEADS).fails("packed")
    node("FusedGemm", X[0], X[1].T, activation="Shape").fails("activation is not supported")
    tables = sample(9, 2), sample(9, 2)
    node("RotaryEmbedding", X, ints(0), *tables, scale=2.0).fails("'scale' are not supported")
    node("RotaryEmbedding", X, ints(0, 1), *tables).fails("the first position")
    grouped(1, 2, [3], 3, smooth_softmax=1).fails("'smooth_softmax' is not supported")
    order = np.zeros(40, i32)
    node("MatMulNBits", sample(40), codes(3, 3, 8), scales(9), None, order, **FOUR_BITS).fails(
        "g_idx"
    )


NETWORK = """
    <ir_version: 8, opset_import: ["": 17]>
    network (float[2, 3, 6, 6] x) => (float[2, 5] y) {
        c = Conv <pads = [1, 1, 1, 1]> (x, filters)
        r = Relu (c)
        s = Sigmoid (r)
        m = Mul (r, s)
        a = Add (m, r)
        p = GlobalAveragePool (a)
        f = Flatten (p)
        h = MatMul (f, square)
        g = Gemm (h, last, bias)
        y = Tanh (g)
    }
"""


def write_with(tool, source, target, feeds):
    if tool == "optimizer":
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath = str(target)
        onnxruntime.InferenceSession(source, options)
        return
    from onnxruntime import quantization

    class Samples(quantization.CalibrationDataReader):
        left = iter([feeds])

        def get_next(self):
            return next(self.left, None)

    if tool == "dynamic":
        quantization.quantize_dynamic(source, target, weight_type=quantization.QuantType.QUInt8)
    else:
        types = dict.fromkeys(["activation_type", "weight_type"], quantization.QuantType.QUInt8)
        quantization.quantize_static(
            source, target, Samples(), quantization.QuantFormat[tool], **types
        )


@pytest.mark.parametrize(
    ("tools", "leaves"),
    [
        (["optimizer"], {"FusedConv", "FusedGemm", "QuickGelu"}),
        (["dynamic"], {"ConvInteger", "MatMulInteger"}),
        (["dynamic", "optimizer"], {"DynamicQuantizeMatMul"}),
        (["QOperator"], {"QLinearConv", "QLinearAdd", "QLinearMul", "QGemm"}),
        (["QDQ", "optimizer"], {"QLinearConv", "QLinearGlobalAveragePool"}),
    ],
)
def test_files_from_onnx_runtimes_tools(tmp_path, tools, leaves):
    feeds = {"x": sample(2, 3, 6, 6)}
    shapes = {"filters": (8, 3, 3, 3), "square": (8, 8), "last": (8, 5), "bias": (5,)}
    weights = {name: sample(*shape) / 4 for name, shape in shapes.items()}
    path = tmp_path / "float.onnx"
    onnx.save(make_model(onnx.parser.parse_model(NETWORK).graph.node, feeds, weights), path)
    for tool in tools:
        source, path = path, tmp_path / f"{tool}.onnx"
        write_with(tool, source, path, feeds)
    model = onnx.load(path)
    assert leaves <= {n.op_type for n in model.graph.node}
    assert_same(run(model, feeds)[0], onnx_runtime(model, feeds)[0], 1e-5)


@pytest.mark.parametrize(
    "name",
    [
        *(f"models/micro_kws_{name}.onnx" for name in ("fp32", "qdq", "qoperator")),
        *(f"mlperf-tiny/{name}.qdq.onnx" for name in ("autoencoder", "kws", "resnet8", "vww")),
    ],
)
def test_quantized_models(name):
    model = onnx.load(shared_data(name))
    tensor = model.graph.input[0].type.tensor_type
    shape = [dim.dim_value or 1 for dim in tensor.shape.dim]
    x = sample(*shape, dtype=helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    feeds = {model.graph.input[0].name: x}
    assert snr_db(run(model, feeds)[0], onnx_runtime(model, feeds)[0]) > 30
