"""QDQ graphs run on integer kernels, and give what their float arithmetic means."""

import random
import re

import numpy as np
import onnxruntime
import pytest
from onnx import helper

from one_node import run
from skerry import _core
from support import make_model, shared_data


class Qdq:
    """Builds a QDQ graph. Scales that are powers of two make its float arithmetic exact."""

    def __init__(self, seed=0, exact=True):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.exact = exact
        self.nodes, self.constants, self.feeds, self.scales = [], {}, {}, {}
        self.dtype = self.random.choice([np.uint8, np.int8])

    def constant(self, value, dtype=None):
        name = f"c{len(self.constants)}"
        self.constants[name] = np.asarray(value, dtype)
        return name

    def op(self, op, *inputs, **attributes):
        self.nodes.append(helper.make_node(op, inputs, [f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def scale(self, power, shape=()):
        exponent = power + self.numbers.integers(-1, 1, shape)
        return np.float32(
            2.0**exponent * (1 if self.exact else self.numbers.uniform(0.7, 1, shape))
        )

    def q(self, x, power=-4):
        """`x`, quantized and dequantized."""
        scale = self.scale(power)
        limits = np.iinfo(self.dtype)
        zero = limits.min + 2 ** (limits.bits - 1) + self.random.choice([0, 0, -31, 12])
        grid = self.constant(scale), self.constant(zero, self.dtype)
        y = self.op("DequantizeLinear", self.op("QuantizeLinear", x, *grid), *grid)
        self.scales[y] = scale
        return y

    def input(self, *shape):
        name = f"x{len(self.feeds)}"
        self.feeds[name] = self.numbers.standard_normal(shape, np.float32) * 2
        return self.q(name)

    def weights(self, x, shape, axis):
        """Dequantized weights and a bias."""
        each = (shape[axis],) if self.random.random() < 0.7 else ()
        scale = self.scale(-5 - int(np.log2(np.prod(shape) / shape[axis]) / 2), each)
        dtype = self.random.choice([np.int8, np.int8, np.uint8])
        zero = np.zeros(each, dtype) if dtype is np.int8 else self.numbers.integers(99, 150, each)
        codes = self.numbers.integers(0, 256, shape).astype(dtype)
        parameters = self.constant(scale), self.constant(zero, dtype)
        w = self.op("DequantizeLinear", self.constant(codes), *parameters, axis=axis)
        bias = self.constant(self.numbers.integers(-2000, 2000, shape[axis]), np.int32)
        return w, self.op("DequantizeLinear", bias, self.constant(scale * self.scales[x]), axis=0)

    def conv(self, x, channels, filters, side=3, group=1, **attributes):
        w, bias = self.weights(x, (filters, channels // group, side, side), 0)
        reach = side // 2 * attributes.get("dilations", [1])[0]
        return self.op("Conv", x, w, bias, group=group, pads=[reach] * 4, **attributes)

    def model(self, *outputs, batch=None):
        shapes = {name: [batch or x.shape[0], *x.shape[1:]] for name, x in self.feeds.items()}
        return make_model(self.nodes, self.feeds, self.constants, outputs=outputs, shapes=shapes)

    def compiled(self, *outputs):
        """Checks the outputs, and gives the operators that are left between the two ends."""
        model = self.model(*outputs)
        engine = _core.open_bytes(model.SerializeToString(), 1, optimize=True)
        for actual, expected in zip(
            engine.run([], self.feeds), meaning(model, self.feeds), strict=True
        ):
            np.testing.assert_array_equal(actual, expected)
        ops = re.findall(r" = (?:skerry\.(?:Packed)?)?([\w.]+)\(", engine.graph())
        return [op for op in ops if op not in ("Reshape", "Flatten", "Transpose")]


def meaning(model, feeds):
    """What ONNX Runtime computes in floats, with nothing fused."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def grow(g, x, channels):
    """One more block on `x`, and its number of channels."""
    pick = g.random.choice
    filters = pick([3, 8, 20, 33])
    match pick(["conv", "conv", "depthwise", "residual", "join", "pool", "gate", "pad", "resize"]):
        case "conv":
            window = pick([{}, {"strides": [2, 1]}, {"dilations": [2, 2]}])
            y = g.conv(x, channels, filters, pick([1, 3]), **window)
            y = g.q(y) if g.random.random() < 0.3 else y
            bounds = g.constant(-0.5, np.float32), g.constant(3, np.float32)
            y = pick(
                [y, g.op("Relu", y), g.op("Clip", y, *bounds), g.op("LeakyRelu", y, alpha=0.25)]
            )
            return g.q(y), filters
        case "depthwise":
            return g.q(g.conv(x, channels, channels, pick([3, 5]), group=channels)), channels
        case "residual":
            pair = [x, g.q(g.conv(x, channels, channels, 1))]
            y = g.op(pick(["Add", "Sub", "Mul"]), *pair[:: pick([1, -1])])
            return g.q(pick([y, g.op("Relu", y)])), channels
        case "join":
            branch = g.q(g.conv(x, channels, filters, 1))
            return g.q(g.op("Concat", branch, x, axis=1)), channels + filters
        case "pool":
            window = {"kernel_shape": [2, 2], "pads": [1, 0, 0, 1]}
            pools = (
                g.op("MaxPool", x, **window),
                g.op("AveragePool", x, count_include_pad=1, **window),
            )
            return g.q(pick(pools)), channels
        case "gate":
            peak = g.q(g.op("GlobalMaxPool", x))
            gate = g.op("HardSigmoid", g.q(g.conv(peak, channels, channels, 1)), alpha=0.25)
            return g.q(g.op("Mul", x, g.q(gate, -6))), channels
        case "pad":
            pads = g.constant([0, 0, 1, 0, 0, 0, 0, 2])
            return g.q(g.op("Pad", x, pads, mode=pick(["constant", "edge"]))), channels
    return g.q(g.op("Resize", x, "", g.constant([1, 1, 1, 2], np.float32))), channels


def random_network(seed, exact):
    g = Qdq(seed, exact)
    channels = g.random.choice([1, 3, 16])
    values = [g.input(2, channels, g.random.randint(1, 7), g.random.randint(1, 9))]
    for _ in range(g.random.randint(1, 5)):
        y, channels = grow(g, values[-1], channels)
        values.append(y)
    outputs = dict.fromkeys([values[-1], g.random.choice(values[-2:])])
    return g.model(*outputs, batch=g.random.choice([None, "batch"])), g.feeds


@pytest.mark.parametrize("first", range(0, 120, 20))
def test_random_networks_are_exact(isa, first):
    for seed in range(first, first + 20):
        model, feeds = random_network(seed, exact=True)
        for actual, expected in zip(run(model, feeds), meaning(model, feeds), strict=True):
            np.testing.assert_array_equal(actual, expected, err_msg=f"seed {seed}")


def test_any_scales_give_the_same_on_every_instruction_set(isa, monkeypatch):
    networks = [random_network(seed, exact=False) for seed in range(40)]
    outputs = [run(*network, threads=2) for network in networks]
    monkeypatch.setenv("SKERRY_ISA", "scalar")
    np.testing.assert_equal([run(*network) for network in networks], outputs)


def between_ends(*ops):
    return ["Quantize", *ops, "Dequantize"]


@pytest.fixture(params=[np.uint8, np.int8])
def g(request):
    graph = Qdq()
    graph.dtype = request.param
    return graph


def test_a_residual_block_is_two_steps(g):
    x = g.input(2, 16, 6, 5)
    y = g.q(g.conv(g.q(g.op("Relu", g.conv(x, 16, 16))), 16, 16))
    y = g.q(g.op("Relu", g.op("Add", x, y)))
    assert g.compiled(y) == between_ends("IntegerConv", "IntegerConv")


def test_silu_is_a_table_in_its_layer(g):
    y = g.q(g.conv(g.input(1, 8, 9, 9), 8, 24))
    y = g.q(g.op("Mul", y, g.q(g.op("Sigmoid", y), -7)))
    assert g.compiled(y) == between_ends("IntegerConv")


def test_squeeze_and_excite_stays_in_bytes(g):
    x = g.q(g.conv(g.input(2, 24, 4, 8), 24, 24, group=24))
    gate = g.q(g.conv(g.q(g.op("GlobalAveragePool", x)), 24, 24, 1))
    y = g.q(g.op("Mul", x, g.q(g.op("Sigmoid", gate), -7)))
    steps = "IntegerConv", "ByteMean", "Quantize", "IntegerConv", "Combine"
    assert g.compiled(y) == between_ends(*steps)


@pytest.mark.parametrize("transposed", [0, 1])
def test_a_classifier_s_head(g, transposed):
    x = g.op("MaxPool", g.input(2, 5, 4, 4), kernel_shape=[2, 2], strides=[2, 2])
    x = g.q(g.op("Flatten", x))
    parameters = g.weights(x, (7, 20) if transposed else (20, 7), 1 - transposed)
    ops = g.compiled(g.op("Gemm", x, *parameters, transB=transposed))
    assert [op for op in ops if op != "Lookup"] == ["Quantize", "Pool", "IntegerConv"]


@pytest.mark.parametrize("kernel", [(2, 2), (3, 4), (5,)])
def test_a_transposed_convolution_multiplies_integers(g, kernel):
    axes = len(kernel)
    x = g.input(2, 6, *(5, 3)[:axes])
    parameters = g.weights(x, (6, 7, *kernel), 1)
    y = g.op("ConvTranspose", x, *parameters, strides=[2] * axes, pads=[1, 0] * axes)
    assert g.compiled(g.q(y)) == between_ends("IntegerConv", "OverlapAdd", "Quantize")


@pytest.mark.parametrize(("group", "axis"), [(2, 1), (1, 0)])
def test_other_transposed_convolutions_run_in_floats(g, group, axis):
    x = g.input(1, 4, 3, 3)
    w = g.constant(g.numbers.integers(-127, 128, (4, 4, 2, 2)), np.int8)
    w = g.op("DequantizeLinear", w, g.constant(g.scale(-7, (4,))), axis=axis)
    assert "IntegerConv" not in g.compiled(g.op("ConvTranspose", x, w, group=group))


@pytest.mark.parametrize(("width", "step"), [(6, "IntegerConv"), (7, "Pool")])
def test_an_average_is_integer_unless_ceil_mode_adds_a_window(g, width, step):
    x = g.input(1, 8, 4, width)
    y = g.op("AveragePool", x, kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1)
    assert step in g.compiled(g.q(y))


def test_weights_with_a_scale_for_each_input_run_in_floats(g):
    x = g.input(3, 40)
    w = g.constant(g.numbers.integers(-127, 128, (40, 9)), np.int8)
    w = g.op("DequantizeLinear", w, g.constant(g.scale(-7, (40,))), axis=0)
    assert g.compiled(g.op("MatMul", x, w)) == [*between_ends(), "Conv"]


@pytest.mark.parametrize("bias", [0.3, 1e4])
def test_a_bias_that_is_no_int32_of_the_sums_keeps_its_value(g, bias):
    x = g.input(4, 2)
    scale = np.float32(16 if bias < 1 else 2**-30)
    w = g.op("DequantizeLinear", g.constant([[1, 0], [0, 0]], np.int8), g.constant(scale))
    y = g.op("Gemm", x, w, g.constant([bias, -bias], np.float32))
    assert "IntegerConv" in g.compiled(g.q(y, -4 if bias < 1 else 8))


@pytest.mark.parametrize("tail", ["nothing", "residual", "activation", "both"])
def test_a_dynamically_quantized_product_is_one_integer_step(tail):
    g = Qdq()
    g.feeds["x"] = g.numbers.standard_normal((2, 5, 48), np.float32)
    g.nodes.append(helper.make_node("DynamicQuantizeLinear", ["x"], ["q", "scale", "zero"]))
    w = g.constant(g.numbers.integers(0, 256, (48, 19)), np.uint8)
    sums = g.op("MatMulInteger", "q", w, "zero", g.constant(117, np.uint8))
    scale = g.op("Mul", "scale", g.constant(g.scale(-7, (19,))))
    y = g.op("Mul", g.op("Cast", sums, to=1), scale)
    y = g.op("Add", y, g.constant(g.scale(0, (19,))))
    if tail in ("residual", "both"):
        g.feeds["skip"] = g.numbers.standard_normal((2, 5, 19), np.float32)
        y = g.op("Add", "skip", y)
    if tail in ("activation", "both"):
        y = g.op("LeakyRelu", y, alpha=0.25)
    assert g.compiled(y) == ["DynamicQuantize", "Expression", "IntegerConv"]


def heads(g, x, perm):
    return g.op("Transpose", g.op("Reshape", x, g.constant([2, -1, 3, 6])), perm=perm)


def test_a_quantized_attention_multiplies_bytes(isa, g):
    q, k, v = (g.input(2, 21, 18) for _ in range(3))
    scores = g.q(g.op("MatMul", heads(g, q, [0, 2, 1, 3]), heads(g, k, [0, 2, 3, 1])), -2)
    y = g.q(g.op("MatMul", g.q(g.op("Relu", scores), -2), heads(g, v, [0, 2, 1, 3])), 0)
    ops = g.compiled(y)
    assert ops.count("ByteMatMul") == 2
    assert (ops.count("Quantize"), ops.count("Dequantize")) == (3, 1)


def test_an_attention_with_float_scores_stays_one_step(g):
    scores = g.op("Softmax", g.op("MatMul", g.input(2, 5, 8), g.input(2, 8, 7)))
    model = g.model(g.op("MatMul", scores, g.input(2, 7, 4)))
    graph = _core.open_bytes(model.SerializeToString(), 1, optimize=True).graph()
    assert "skerry.Attention" in graph
    assert "ByteMatMul" not in graph


@pytest.mark.parametrize("types", [(np.uint8, np.uint8), (np.uint8, np.int8), (np.int8, np.int8)])
@pytest.mark.parametrize("right", [(300, 11), (3, 1, 300, 1), (1, 2, 300, 70)])
def test_an_integer_product_of_two_inputs(isa, types, right):
    g = Qdq()
    shapes = {"a": (3, 2, 5, 300), "b": right, "a_zero": (), "b_zero": ()}
    for (name, shape), dtype in zip(shapes.items(), types * 2, strict=True):
        g.feeds[name] = np.asarray(g.numbers.integers(0, 256, shape)).astype(dtype)
    a, b, a_zero, b_zero = (x.astype(np.int32) for x in g.feeds.values())
    model = make_model(helper.make_node("MatMulInteger", list(shapes), ["y"]), g.feeds)
    engine = _core.open_bytes(model.SerializeToString(), 1, optimize=True)
    assert "ByteMatMul" in engine.graph()
    np.testing.assert_array_equal(engine.run([], g.feeds)[0], (a - a_zero) @ (b - b_zero))


def test_a_qlinear_product_of_two_inputs_is_one_step():
    g = Qdq()
    g.feeds = {"a": (4, 9, 40), "b": (4, 40, 33)}
    g.feeds = {name: g.numbers.integers(0, 256, s, np.uint8) for name, s in g.feeds.items()}
    a, b, y = ((g.constant(g.scale(p)), g.constant(120 + p, np.uint8)) for p in (-4, -6, 0))
    assert g.compiled(g.op("QLinearMatMul", "a", *a, "b", *b, *y)) == ["ByteMatMul"]


@pytest.mark.parametrize("quantized", [False, True])
def test_a_product_of_activations_that_is_too_deep_for_int32(quantized):
    g = Qdq()
    a, b = (g.numbers.integers(200, 256, shape, np.uint8) for shape in [(2, 70_000), (70_000, 3)])
    a[1] //= 3
    g.feeds = {"a": a, "b": b}
    y = g.op("MatMul", *(g.op("DequantizeLinear", x, g.constant(1, np.float32)) for x in "ab"))
    expected = np.float32(np.int64(a) @ b)
    if quantized:
        y = g.op("QuantizeLinear", y, g.constant(2**24, np.float32))
        expected = np.rint(expected / 2**24)
    shapes = {"a": [2, "depth"], "b": ["depth", 3]}
    model = make_model(g.nodes, g.feeds, g.constants, outputs=[y], shapes=shapes)
    np.testing.assert_array_equal(run(model, g.feeds)[0], expected)


@pytest.fixture(params=[np.uint16, np.int16])
def wide(request):
    graph = Qdq()
    graph.dtype = request.param
    return graph


def has_fast_pairs(isa):
    return isa.startswith("avx")


@pytest.mark.parametrize("side", [1, 2, 3])
def test_layers_of_16_bits(isa, wide, side):
    # Values near the zero point keep the float arithmetic of the reference exact.
    x = wide.input(2, 3, 9, 8)
    y = wide.q(wide.op("Relu", wide.conv(x, 3, 20, side, strides=[2, 1])), -6)
    y = wide.q(wide.op("Add", wide.q(wide.conv(y, 20, 20, 1), -6), y), -6)
    assert wide.compiled(y).count("IntegerConv") == 2 * has_fast_pairs(isa)


@pytest.mark.parametrize(("side", "group", "layers"), [(7, 1, 1), (20, 1, 0), (7, 4, 0)])
def test_layers_of_16_bits_stay_in_floats_where_those_are_faster(isa, wide, side, group, layers):
    y = wide.conv(wide.input(1, 4, side, side), 4, 4, group=group)
    assert wide.compiled(y).count("IntegerConv") == layers * has_fast_pairs(isa)


@pytest.mark.parametrize(("depth", "layers"), [(250, 1), (700, 2), (1030, 3), (20_000, 0)])
@pytest.mark.parametrize("dtype", [np.uint16, np.int16])
def test_sums_of_16_bits_are_cut_before_they_could_overflow(isa, dtype, depth, layers):
    g = Qdq()
    w = np.where(np.arange(depth)[:, None] // [1, 2, 5] % 2 == 0, 127, -127).astype(np.int8)
    # Each row drives one column's sum to its end.
    g.feeds["x"] = np.float32(np.concatenate([w.T > 0, w.T < 0]) * 65535)
    grid = g.constant(1, np.float32), g.constant(np.iinfo(dtype).min, dtype)
    x = g.op("DequantizeLinear", g.op("QuantizeLinear", "x", *grid), *grid)
    model = g.model(g.op("MatMul", x, g.op("DequantizeLinear", g.constant(w), grid[0])))
    engine = _core.open_bytes(model.SerializeToString(), 1, optimize=True)
    assert engine.graph().count("IntegerConv(") == layers * has_fast_pairs(isa)
    expected = np.float64(g.feeds["x"]) @ w
    np.testing.assert_allclose(engine.run([], g.feeds)[0], expected, atol=1e-4 * expected.max())


def test_an_integer_product_of_constants_is_folded():
    g = Qdq()
    g.feeds["x"] = g.numbers.integers(-9, 9, (2, 5)).astype(np.float32)
    a = g.constant(g.numbers.integers(0, 256, (2, 7)), np.uint8)
    b = g.constant(g.numbers.integers(0, 256, (7, 5)), np.uint8)
    sums = g.op("Cast", g.op("MatMulInteger", a, b), to=1)
    assert len(g.compiled(g.op("Add", "x", sums))) == 1


@pytest.mark.parametrize(
    "name",
    [
        *(f"mlperf-tiny/{name}.qdq" for name in ("kws", "vww", "resnet8", "autoencoder")),
        "models/micro_kws_qdq",
        "models/micro_kws_qoperator",
    ],
)
def test_real_models_stay_integer(name):
    graph = _core.open_bytes(shared_data(f"{name}.onnx").read_bytes(), 1, optimize=True).graph()
    ops = re.findall(r" = (?:skerry\.(?:Packed)?)?([\w.]+)\(", graph)
    layers = [i for i, op in enumerate(ops) if op == "IntegerConv"]
    assert len(layers) > 1
    assert not {"Conv", "Depthwise"} & set(ops)
    assert "Dequantize" not in ops[: layers[-1]]
