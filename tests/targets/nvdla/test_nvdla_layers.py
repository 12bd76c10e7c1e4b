"""Each operator that NVDLA takes, in the simulator against ONNX Runtime, and what it refuses."""

import numpy as np
import pytest

from nvdla_support import Network, check, compiled, loadables_of, run_reference

CONVOLUTIONS = {
    "padded": ((5, 9, 11), 13, (3, 3), {"pads": [1, 1, 1, 1]}),
    "strided": ((8, 14, 13), 8, (3, 2), {"strides": [2, 3], "pads": [0, 1, 2, 0]}),
    "same_lower": ((3, 8, 8), 4, (4, 2), {"auto_pad": "SAME_LOWER", "strides": [1, 3]}),
    "dilated": ((9, 17, 15), 10, (3, 3), {"dilations": [4, 2], "pads": [4, 3, 8, 1]}),
    "one_axis": ((6, 50), 20, (5,), {"pads": [2, 2], "strides": [2]}),
    "largest_kernel": ((2, 33, 34), 3, (32, 32), {}),
    "one_position_of_four": ((20, 2, 2), 20, (1, 1), {"strides": [2, 2]}),
    "one_position_and_padding": ((20, 2, 1), 20, (2, 1), {"strides": [3, 1], "pads": [1, 0, 0, 0]}),
    "one_scale": ((7, 5, 5), 9, (3, 3), {"spread": 1}),
    "scales_far_apart": ((32, 6, 6), 40, (3, 3), {"spread": 1e7}),
    "relu6": ((4, 6, 6), 9, (1, 1), {"clamp": (0, 0.6), "grid": (0.01, -20)}),
    "relu_within_the_grid": ((4, 6, 6), 9, (1, 1), {"clamp": "Relu", "grid": (0.02, -9)}),
    "depthwise": ((27, 10, 10), 27, (3, 3), {"group": 27, "pads": [1, 1, 1, 1]}),
    "depthwise_times_three": ((11, 7, 7), 33, (3, 3), {"group": 11}),
    "groups_of_atoms": ((32, 6, 6), 48, (3, 3), {"group": 2}),
    "groups_across_atoms": ((30, 6, 6), 15, (3, 3), {"group": 3}),
    "pointwise_groups": ((150, 3, 3), 100, (1, 1), {"group": 50}),
    "cut_by_height": ((3, 224, 224), 16, (7, 7), {"strides": [2, 2], "pads": [3, 3, 3, 3]}),
    "cut_by_width": ((64, 5, 900), 9, (3, 3), {"pads": [1, 1, 1, 1]}),
    "cut_and_dilated": ((16, 100, 300), 8, (3, 3), {"dilations": [20, 9], "pads": [20, 9, 20, 9]}),
    "weights_stream": ((256, 24, 24), 80, (3, 3), {"pads": [1, 1, 1, 1]}),
    "one_group_of_kernels_fits": ((1200, 4, 4), 20, (3, 3), {}),
    "tall": ((9, 8192, 1), 9, (3, 1), {}),
}


@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_convolutions(tmp_path, name):
    shape, filters, kernel, options = CONVOLUTIONS[name]
    g = Network()
    g.conv(g.feed(1, *shape), filters, *kernel, **options)
    check(g, tmp_path)


def test_a_convolution_differs_only_near_ties(tmp_path):
    g = Network()
    y = g.conv(g.feed(1, 32, 20, 20), 64, 3, 3, spread=100)
    _, (ours,) = compiled(g, [y], tmp_path)
    # A gain of 15 bits moves a result of at most 255 steps by less than 1/128 of a step, and the
    # term of 16 bits by as much. Only results that near a tie, on one side of it, can change.
    assert np.mean(ours != g.values[y]) < 2 / 128


def test_depthwise_weights_grow_by_an_atom_and_not_by_the_channels(tmp_path):
    g = Network()
    g.conv(g.feed(1, 512, 4, 4), 512, 3, 3, group=512)
    assert check(g, tmp_path)["flash_size"] < 2 * 8 * 512 * 9


@pytest.mark.parametrize(
    "shape", [(70,), (50, 4, 4), (3, 20, 40), (5, 66), (256, 6, 6), (9000,)], ids=str
)
def test_dense_layers_read_any_cube(tmp_path, shape):
    g = Network()
    x = g.feed(1, *shape)
    if len(shape) > 1:
        x = g.moved("Flatten", g.layer("Relu", x))
    g.dense(g.dense(x, 21, clamp="Relu"), 10)
    check(g, tmp_path)


def test_other_forms_of_dense_layers(tmp_path):
    g = Network()
    x = g.feed(1, 30)
    x = g.layer("Gemm", x, g.weights((30, 17), axis=1), g.constant([0.3]), alpha=0.7, beta=-2.0)
    x = g.moved("Unsqueeze", x, g.ints([0]))
    x = g.layer("Add", g.op("MatMul", x, g.weights((17, 12), axis=1)), g.noise([12], fed=0))
    g.layer("MatMul", g.layer("Mul", x, g.noise([12], fed=0)), g.weights((12, 5), axis=1))
    check(g, tmp_path)


POOLS = {
    "plain": ((11, 8, 8), [2, 2], {"strides": [2, 2]}),
    "padded": ((20, 9, 9), [3, 3], {"strides": [2, 2], "pads": [1, 1, 1, 1]}),
    "ceil": ((20, 8, 10), [3, 3], {"strides": [2, 2], "ceil_mode": 1}),
    "ceil_and_padded": ((9, 8, 8), [3, 3], {"strides": [2, 2], "ceil_mode": 1, "pads": [1] * 4}),
    "spare_rows": ((9, 12, 13), [3, 2], {"strides": [5, 4]}),
    "strips": ((9, 9, 150), [8, 5], {"pads": [3, 2, 4, 2]}),
    "one_axis": ((12, 301), [4], {"strides": [2], "pads": [1, 2]}),
    "larger_than_the_buffer": ((9, 130, 140), [3, 3], {"pads": [1, 1, 1, 1]}),
}


@pytest.mark.parametrize("keeps_grid", [False, True])
@pytest.mark.parametrize("kind", ["max", "average", "average_with_padding"])
@pytest.mark.parametrize("name", POOLS)
def test_pools(tmp_path, name, kind, keeps_grid):
    shape, kernel, options = POOLS[name]
    if kind != "max":
        options = options | {"count_include_pad": int(kind != "average")}
    g = Network()
    op = "MaxPool" if kind == "max" else "AveragePool"
    (g.moved if keeps_grid else g.layer)(op, g.feed(1, *shape), kernel_shape=kernel, **options)
    check(g, tmp_path)


@pytest.mark.parametrize("op", ["GlobalMaxPool", "GlobalAveragePool"])
@pytest.mark.parametrize("plane", [(1, 1), (7, 7), (14, 14), (25, 5), (31, 29), (100,)], ids=str)
def test_global_pools(tmp_path, op, plane):
    g = Network()
    g.layer(op, g.feed(1, 21, *plane))
    check(g, tmp_path)


@pytest.mark.parametrize("plane", [(56, 56), (37, 41), (300, 250), (4099,)], ids=str)
def test_large_averages_are_rounded_on_the_way(tmp_path, plane):
    g = Network()
    x = g.feed(1, 10, *plane, mean=np.linspace(-3, 3, 10).reshape(-1, *[1] * len(plane)))
    # On this grid, even two roundings that all go one way stay within a step.
    g.layer("GlobalAveragePool", x, grid=(g.grids[x][0] * 1.5, 3))
    g.layer("GlobalMaxPool", x)
    check(g, tmp_path)


def test_an_average_may_be_wider_than_the_pooling_engine(tmp_path):
    g = Network()
    g.layer("AveragePool", g.feed(1, 10, 30, 40), kernel_shape=[13, 20], strides=[4, 5])
    check(g, tmp_path)


@pytest.mark.parametrize("swaps", [False, True])
@pytest.mark.parametrize("op", ["Add", "Sub", "Mul", "Max", "Min"])
def test_arithmetic(tmp_path, op, swaps):
    g = Network()
    x = g.feed(1, 11, 5, 6)
    others = [g.noise(shape, fed=0) for shape in ([], [11, 1, 1], [6], [1, 11, 5, 6])]
    for shape in (1, 11, 5, 6), (1, 11, 1, 1):
        others.append(g.rounded(g.noise(shape, fed=1), (0.03, 0 if op == "Mul" else 17)))
    for other in others:
        g.layer(op, *([other, x] if swaps else [x, other]))
        g.layer(op, x, other, clamp="Relu", grid=(0.02, -30))
    check(g, tmp_path)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_activations(tmp_path, dtype):
    g = Network(dtype=dtype)
    x = g.feed(1, 13, 4, 5)
    g.moved("Relu", x)
    g.layer("Relu", x)
    g.moved("Clip", x, -0.5, 1.5)
    g.layer("Clip", x, None, 0.7)
    g.layer("LeakyRelu", x, alpha=0.2)
    g.layer("PRelu", x, g.noise([13, 1, 1], fed=0))
    g.layer("Identity", x, grid=(0.011, 40))
    check(g, tmp_path)


def bytes_written(report):
    return [layer["estimate"]["ddr_written_bytes"] for layer in report["layers"]]


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("shape", [(12, 6, 6), (16, 100, 100)], ids=str)
def test_a_residual_is_added_before_the_convolution_writes(tmp_path, shape, symmetric):
    g = Network(symmetric=symmetric)
    x = g.feed(1, *shape)
    g.residual(g.conv(x, shape[0], 3, 3, pads=[1] * 4), x, clamp="Relu")
    assert bytes_written(check(g, tmp_path)) == [16 * shape[1] * shape[2], 0]


@pytest.mark.parametrize("options", [{"spread": 1e6}, {"grid": (0.004, -128)}], ids=str)
def test_a_residual_is_added_later_where_that_matters(tmp_path, options):
    """Scales that one unit cannot hold, and a grid that stands for a ReLU."""
    g = Network()
    x = g.feed(1, 16, 6, 6)
    g.residual(g.conv(x, 16, 1, 1, **options), x)
    assert bytes_written(check(g, tmp_path)) == [16 * 36, 16 * 36]


@pytest.mark.parametrize("sizes", [(8, 16, 5), (3, 5, 9), (70, 1, 100), (8,)], ids=str)
@pytest.mark.parametrize("plane", [(), (3, 4)], ids=str)
def test_concatenation(tmp_path, sizes, plane):
    g = Network()
    parts = [g.layer("Relu", g.feed(1, size, *plane)) for size in sizes]
    joined = g.layer("Concat", *parts, axis=1)
    g.moved("Concat", joined, g.feed(1, 8, *plane), joined, parts[0], axis=1)
    check(g, tmp_path)


def test_whole_atoms_are_joined_and_sliced_for_nothing(tmp_path):
    g = Network()
    x = g.feed(1, 4, 5, 5)
    joined = g.moved("Concat", *(g.conv(x, n, 1, 1, grid=(0.03, 2)) for n in (16, 11)), axis=1)
    g.conv(g.moved("Slice", joined, *map(g.ints, ([8], [21], [1]))), 3, 1, 1)
    times = {layer["op"]: layer["estimate"]["ms"] for layer in check(g, tmp_path)["layers"]}
    assert times["Concat"] == times["Slice"] == 0 < times["Conv"]


@pytest.mark.parametrize(
    "bounds", [(8, 19, 1), (3, 90, 1), (-7, 1000, 1), (1, 99, 3), (80, -200, -1)], ids=str
)
def test_slices_of_channels(tmp_path, bounds):
    g = Network()
    start, end, step = bounds
    g.moved("Slice", g.feed(1, 100, 3, 2), *map(g.ints, ([start], [end], [-3], [step])))
    check(g, tmp_path)


def test_reshapes_that_keep_the_order(tmp_path):
    g = Network()
    x = g.conv(g.moved("Reshape", g.feed(1, 120), g.ints([1, 5, 4, 6])), 10, 1, 1)
    x = g.conv(g.moved("Reshape", x, g.ints([1, 10, 24])), 9, 3, pads=[1, 1])
    x = g.moved("Transpose", x, perm=[1, 0, 2])
    g.layer("Reshape", x, g.ints([3, 3, 2, 3, 4]))
    check(g, tmp_path)


def reordered(g, x):
    return g.conv(g.moved("Reshape", g.conv(x, 8, 1, 1), g.ints([1, 32, 20, 20])), 8, 1, 1)


REFUSALS = {
    "weights are not constant": lambda g, x: g.layer("Conv", x, g.feed(4, 8, 1, 1)),
    "kernel is 33 long": lambda g, x: g.conv(x, 2, 33, 1),
    "stride is 9": lambda g, x: g.conv(x, 2, 1, 1, strides=[9, 1]),
    "dilation is 33": lambda g, x: g.conv(x, 2, 2, 1, dilations=[33, 1]),
    "padding is as wide as its kernel": lambda g, x: g.conv(x, 2, 1, 1, pads=[1] * 4),
    "do not fit the convolution buffer": lambda g, _: g.dense(g.feed(1, 15000), 8),
    "multiplies 2 rows": lambda g, _: g.dense(g.feed(2, 9), 8),
    "batch of 2": lambda g, _: g.conv(g.feed(2, 3, 4, 4), 8, 1, 1),
    "no dimension may be over 8192": lambda g, _: g.conv(g.feed(1, 1, 8193), 1, 1),
    "window is 9 long": lambda g, x: g.moved("MaxPool", x, kernel_shape=[9, 9], strides=[2, 2]),
    "window is dilated": lambda g, x: g.moved("MaxPool", x, kernel_shape=[2, 2], dilations=[2, 2]),
    "without a zero point": lambda g, x: g.layer("Mul", x, g.feed(1, 8, 40, 40)),
    "broadcasts a tensor": lambda g, x: g.layer("Add", x, g.feed(1, 1, 40, 40)),
    "scales are too far apart": lambda g, x: g.conv(x, 8, 1, 1, grid=(1e-12, 0)),
    "joins along another axis": lambda g, x: g.moved("Concat", x, x, axis=2),
    "slices another axis": lambda g, x: g.moved("Slice", x, *map(g.ints, ([1], [9], [2]))),
    "reorders numbers": lambda g, x: g.moved("Transpose", x, perm=[0, 2, 3, 1]),
    "wait of up to 500 ms": lambda g, _: g.layer("Softmax", g.feed(1, 9), grid=(1 / 127, 0)),
    "between channels and positions": reordered,
}


@pytest.mark.filterwarnings("ignore:nothing runs on the accelerator")
@pytest.mark.parametrize("reason", REFUSALS)
def test_what_falls_back_says_why_and_still_runs(tmp_path, reason):
    g = Network()
    y = REFUSALS[reason](g, g.feed(1, 8, 40, 40))
    report, (ours,) = compiled(g, [y], tmp_path)
    (fallback,) = report["fallbacks"]
    assert reason in fallback["reason"]
    assert len(loadables_of(report)) == (2 if REFUSALS[reason] is reordered else 0)
    (theirs,) = run_reference(g.model([y]), g.feeds)
    np.testing.assert_allclose(ours, theirs, atol=1.01 * g.grids[y][0], rtol=0)
