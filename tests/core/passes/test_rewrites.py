"""Each rewrite happens where it should, and leaves the result alone."""

import math
import re

import numpy as np
import pytest

from motifs import convolve
from random_graph import RandomGraph
from skerry import _core


class Example(RandomGraph):
    """Only the inputs are fed, and only the first axis of each may be open."""

    def __init__(self, batch):
        super().__init__(0)
        self.batch = batch

    def noise(self, shape, scale=1.0, fed=0):
        return super().noise(shape, scale, fed=0)

    def ints(self, values):
        return self.constant(values, np.int64)

    def fed(self, *shape):
        x = self.input(self.numbers.standard_normal(shape))
        self.declared[x] = [self.batch or shape[0], *shape[1:]]
        return x

    def conv(self, x, filters=16, side=3, group=1):
        return convolve(self, x, filters, [side] * 2, group, pads=[side // 2] * 4)

    def compiled(self, *outputs):
        """Checks the outputs, and gives the operators that are left, without packing and views."""
        model = _core.open_bytes(self.model(outputs).SerializeToString(), 1, optimize=True)
        for name, actual in zip(outputs, model.run([], self.feeds), strict=True):
            np.testing.assert_allclose(actual, self.values[name], atol=1e-4, strict=True)
        ops = re.findall(r" = (?:skerry\.(?:Packed)?)?([\w.]+)\(", model.graph())
        return [op for op in ops if op not in ("Reshape", "Flatten", "Unsqueeze", "Squeeze")]


@pytest.fixture(params=[None, "batch"], ids=["fixed", "symbolic"])
def g(request):
    return Example(request.param)


def between_transposes(*ops):
    return ["Transpose", *ops, "Transpose"]


def batch_norm(g, x):
    row = g.shape(x)[1:2]
    variance = g.constant(g.numbers.uniform(0.5, 2, row))
    return g.op("BatchNormalization", x, g.noise(row), g.noise(row), g.noise(row), variance)


def test_a_residual_block_is_two_steps(g):
    x = g.fed(2, 16, 6, 5)
    y = batch_norm(g, g.conv(g.op("Relu", batch_norm(g, g.conv(x)))))
    y = g.op("Relu", g.op("Add", x, y))
    assert g.compiled(y) == between_transposes("Conv", "Conv")


def test_a_batch_norm_before_its_layer_joins_it(g):
    y = g.op("MaxPool", g.fed(2, 16, 6, 6), kernel_shape=[2, 2], strides=[2, 2])
    y = g.conv(g.op("Relu", batch_norm(g, y)))
    assert g.compiled(y) == between_transposes("Pool", "Conv")


def test_zeros_fold_into_a_convolution(g):
    y = g.conv(g.op("Pad", g.fed(2, 3, 5, 5), g.ints([0, 0, 1, 0, 0, 0, 2, 1])))
    assert g.compiled(y) == between_transposes("Conv")


def test_zeros_do_not_fold_into_a_max_pool(g):
    x = g.op("Pad", g.input(np.full((1, 1, 4, 4), -1)), g.ints([0, 0, 1, 1] * 2))
    y = g.op("MaxPool", x, kernel_shape=[3, 3], strides=[3, 3])
    assert g.values[y].tolist() == [[[[0, 0], [0, 0]]]]
    assert "Pad" in g.compiled(y)


def test_an_output_keeps_its_negative_values_before_a_relu(g):
    y = g.conv(g.fed(2, 3, 5, 5))
    assert g.values[y].min() < 0
    assert g.compiled(y, g.op("Relu", y)).count("Conv") == 1


def shuffle(g, x):
    y = g.op("Transpose", g.op("Reshape", x, g.ints([0, 2, 8, 6, 5])), perm=[0, 2, 1, 3, 4])
    return g.op("Reshape", y, g.ints([0, 16, 6, 5]))


@pytest.mark.parametrize(
    "move",
    [
        lambda g, x: g.op("Concat", x, g.op("Neg", x), axis=1),
        lambda g, x: g.op("Split", x, axis=1, num_outputs=2, outputs=2)[1],
        lambda g, x: g.op("Slice", x, *map(g.ints, ([1, 2], [9, 5], [1, -1]))),
        lambda g, x: g.op("Pad", x, g.ints([0, 0, 1, 1] * 2), mode="reflect"),
        lambda g, x: g.op("Resize", x, None, g.constant([1, 1, 2, 2])),
        lambda g, x: g.op("Mul", x, g.op("Sigmoid", g.op("GlobalAveragePool", x))),
        lambda g, x: g.op("Sub", x, g.op("ReduceMax", x, g.ints([1]))),
        lambda g, x: g.op("PRelu", x, g.noise([16, 1, 1])),
    ],
    ids=["Concat", "Split", "Slice", "Pad", "Resize", "gate", "Reduce", "PRelu"],
)
def test_images_stay_channels_last_between_layers(g, move):
    ops = g.compiled(g.conv(move(g, g.conv(g.fed(2, 3, 6, 5)))))
    assert "Transpose" not in ops[1:-1]


def test_a_channel_shuffle_moves_its_data_once(g):
    ops = g.compiled(g.conv(shuffle(g, g.conv(g.fed(2, 3, 6, 5)))))
    assert ops == between_transposes("Conv", "Transpose", "Conv")


def test_a_transposition_that_is_its_own_inverse_sinks_once(g):
    y = convolve(g, g.fed(2, 4, 4), 4, [1])
    assert g.compiled(g.op("Sub", y, g.fed(2, 4, 4))).count("Expression") == 1


def gelu(g, x):
    curve = g.op("Add", g.op("Erf", g.op("Div", x, math.sqrt(2))), 1)
    return g.op("Mul", g.op("Mul", x, curve), 0.5)


def gelu_tanh(g, x):
    cubic = g.op("Add", x, g.op("Mul", g.op("Pow", x, 3), 0.044715))
    curve = g.op("Add", g.op("Tanh", g.op("Mul", cubic, math.sqrt(2 / math.pi))), 1)
    return g.op("Mul", g.op("Mul", x, 0.5), curve)


def silu(g, x):
    return g.op("Mul", x, g.op("Sigmoid", x))


def hard_swish(g, x):
    return g.op("Div", g.op("Mul", x, g.op("Clip", g.op("Add", x, 3), 0, 6)), 6)


@pytest.mark.parametrize("activation", [gelu, gelu_tanh, silu, hard_swish])
def test_a_spelled_out_activation_joins_its_layer(g, activation):
    y = g.op("Add", g.op("MatMul", g.fed(2, 5, 8), g.noise([8, 20], 0.3)), g.noise([20]))
    assert g.compiled(activation(g, y)) == ["Conv"]


def test_a_spelled_out_layer_norm_is_one_step(g):
    x = g.fed(2, 5, 24)
    deviation = g.op("Sub", x, g.op("ReduceMean", x, g.ints([-1])))
    variance = g.op("ReduceMean", g.op("Pow", deviation, 2), g.ints([-1]))
    y = g.op("Div", deviation, g.op("Sqrt", g.op("Add", variance, 1e-5)))
    y = g.op("Add", g.op("Mul", y, g.noise([24])), g.noise([24]))
    assert g.compiled(y) == ["LayerNormalization"]


@pytest.mark.parametrize("depth", [1, 8])
def test_attention_reads_its_heads_where_they_lie(g, depth):
    q, k, v = (g.fed(2, 5, 3, depth) for _ in "qkv")
    q, v = (g.op("Transpose", x, perm=[0, 2, 1, 3]) for x in (q, v))
    scores = g.op("MatMul", q, g.op("Transpose", k, perm=[0, 2, 3, 1]))
    y = g.op("MatMul", g.op("Softmax", scores), v)
    assert g.compiled(g.op("Transpose", y, perm=[0, 2, 1, 3])) == ["Attention"]


@pytest.mark.parametrize("filler", [0, 0.5])
def test_attention_takes_in_pytorch_s_guard_for_rows_that_are_all_masked(g, filler):
    q, k, v = g.fed(2, 3, 4), g.fed(2, 4, 19), g.fed(2, 19, 4)
    mask = np.zeros((3, 19))
    mask[0, :5] = mask[1] = -np.inf
    mask[2, 17] = np.nan
    weights = g.op("Softmax", g.op("Add", g.op("MatMul", q, k), g.input(mask)))
    y = g.op("MatMul", g.op("Where", g.op("IsNaN", weights), filler, weights), v)
    assert (g.compiled(y) == ["Attention"]) == (filler == 0)


def test_a_mobile_block_takes_in_its_excitation(g):
    x = g.fed(2, 8, 6, 5)
    y = g.op("Relu", g.conv(g.op("Relu", g.conv(x, 32, side=1)), 32, group=32))
    gate = g.op("Sigmoid", g.conv(g.op("GlobalAveragePool", y), 32, side=1))
    y = g.op("Add", x, g.conv(g.op("Mul", y, gate), 8, side=1))
    assert g.compiled(y) == between_transposes("Conv", "Conv", "ReduceMean", "Conv", "Conv")


def test_shape_arithmetic_leaves_nothing_to_run(g):
    x = g.fed(2, 3, 4)
    shape = g.op("Concat", g.op("Shape", x, end=1), g.ints([-1]), axis=0)
    assert g.compiled(g.op("Reshape", x, shape)) == []
